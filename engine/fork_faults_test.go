package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/memory"
	"lance_go/engine/internal/table"
)

const diskURI = "memory://disk"

// placeOn returns a table in a folder of a store that holds several, with caches of its own.
func placeOn(t *testing.T, disk *memory.Store, folder string) Place {
	place := placeIn(t, disk)
	place.uri, place.table.Store = diskURI+"/"+folder, store.Below(disk, folder)
	place.table.Elsewhere = func(_ context.Context, uri string, _ *uint32) (store.Store, error) {
		return store.Below(disk, strings.TrimPrefix(uri, diskURI+"/")), nil
	}
	return place
}

// observeForks describes the table "t", each of its branches, and its clones.
func observeForks(t *testing.T, disk *memory.Store) string {
	source := placeOn(t, disk, "t")
	main, err := source.Checkout(t.Context(), Ref{})
	require.NoError(t, err)
	seen := fmt.Sprint(observePlace(t, source, Ref{}), len(main.Bases()), main.snapshot.Naming)
	branches, err := source.Branches(t.Context())
	require.NoError(t, err)
	for _, name := range slices.Sorted(maps.Keys(branches)) {
		seen += name + observePlace(t, source, Ref{Branch: name})
	}
	for _, folder := range []string{"old", "new"} {
		seen += folder + observePlace(t, placeOn(t, disk, folder), Ref{})
	}
	return seen
}

// cleanUpForks removes all that any of them does not need itself.
func cleanUpForks(t *testing.T, disk *memory.Store) {
	source := placeOn(t, disk, "t")
	branches, err := source.Branches(t.Context())
	require.NoError(t, err)
	for _, name := range append(slices.Collect(maps.Keys(branches)), MainBranch) {
		ds, err := source.Checkout(t.Context(), Ref{Branch: name})
		require.NoError(t, err)
		_, err = ds.Cleanup(t.Context(), CleanupPolicy{Retain: new(1), DeleteUnverified: true})
		require.NoError(t, err)
	}
}

// forkOperation gets the latest version of "t", and the places of other tables.
type forkOperation func(ctx context.Context, d *Dataset, at func(folder string) Place) error

func inPlace(run operation) forkOperation {
	return func(ctx context.Context, d *Dataset, _ func(string) Place) error {
		_, err := run(ctx, d)
		return err
	}
}

func onDev(run operation) forkOperation {
	return inPlace(func(ctx context.Context, d *Dataset) (*Dataset, error) {
		branch, err := d.Checkout(ctx, Ref{Branch: "dev"})
		if err != nil {
			return nil, err
		}
		return run(ctx, branch)
	})
}

func branching(name string) operation {
	return func(ctx context.Context, d *Dataset) (*Dataset, error) { return d.CreateBranch(ctx, name) }
}

func cloning(folder string) forkOperation {
	return func(ctx context.Context, d *Dataset, at func(string) Place) error {
		_, _, err := d.ShallowClone(ctx, at(folder))
		return err
	}
}

var forkKinds = map[string]forkOperation{
	"branch": inPlace(branching("new")), "branch of a branch": onDev(branching("dev/new")),
	"append to a branch": onDev(writing(Append)), "compact a branch": onDev(commitKinds["compact"]),
	"shallow clone": cloning("new"),
	"deep clone": func(ctx context.Context, d *Dataset, at func(string) Place) error {
		branch, err := d.Checkout(ctx, Ref{Branch: "dev"})
		if err == nil {
			_, err = branch.DeepClone(ctx, at("new"))
		}
		return err
	},
	"delete a branch": func(ctx context.Context, d *Dataset, _ func(string) Place) error {
		return d.DeleteBranch(ctx, "dev/leaf")
	},
	"add bases": inPlace(func(ctx context.Context, d *Dataset) (*Dataset, error) {
		return d.AddBases(ctx, []Base{{Path: diskURI + "/second"}}, nil)
	}),
	"write to bases": inPlace(func(ctx context.Context, d *Dataset) (*Dataset, error) {
		return d.Write(ctx, keyedRows(1, 2), WriteOptions{MaxRowsPerFile: 1, TargetAllBases: new(true)})
	}),
	"merge into bases": inPlace(func(ctx context.Context, d *Dataset) (*Dataset, error) {
		merge := MergeInsert{On: []string{"id"}, Matched: UpdateMatched, Insert: true, TargetAllBases: new(false)}
		return withoutCounts(d.MergeInsert(ctx, merge, keyedRows(5, 9), DefaultRetry))
	}),
	"migrate": inPlace(func(ctx context.Context, d *Dataset) (*Dataset, error) { return d.MigrateManifestNames(ctx) }),

	"cleanup": inPlace(commitKinds["cleanup"]), "cleanup of a branch": onDev(commitKinds["cleanup"]),
	"cleanup by expiry": func(ctx context.Context, d *Dataset, _ func(string) Place) error {
		_, err := d.Expire(ctx, Expiry{BeforeVersion: new(uint64(99))}, false)
		return err
	},
	"cleanup after a detached commit": inPlace(func(ctx context.Context, d *Dataset) (*Dataset, error) {
		all := Transaction{ReadVersion: d.Version(), Operation: Operation{Kind: "Delete", Removed: []uint64{0}}}
		return d.Commit(ctx, all, CommitOptions{Detached: true})
	}),
}

// These have no manifest that could tell whether they took effect, and are run again until they have.
var withoutCommit = []string{"delete a branch", "migrate"}

func attemptFork(t *testing.T, from *memory.Store, run forkOperation, n int64, fault func(int64) memory.Fault,
) (disk *memory.Store, reached bool, err error) {
	disk = from.AfterCrash()
	ds := &Dataset{Place: placeOn(t, disk, "t")}
	if opened, err := ds.Checkout(t.Context(), Ref{}); err == nil {
		ds = opened
	}
	calls := failFrom(disk, n, fault)
	err = run(t.Context(), ds, func(folder string) Place { return placeOn(t, disk, folder) })
	disk.Inject(nil)
	return disk, calls.Load() >= n, err
}

func TestEveryCallOfBranchesAndClonesFailsInTurn(t *testing.T) {
	create := inPlace(func(ctx context.Context, d *Dataset) (*Dataset, error) {
		return d.Place.Write(ctx, keyedRows(1, 2, 3, 4), WriteOptions{
			MaxRowsPerFile: 2, InitialBases: []Base{{Path: diskURI + "/first"}},
		})
	})
	prepared, healthy := memory.New(diskURI), once(memory.None)
	for _, step := range []forkOperation{
		create, inPlace(indexing("id")), inPlace(deleting("id = 2")), inPlace(branching("dev")),
		onDev(deleting("id = 4")), onDev(branching("dev/leaf")), onDev(deleting("id = 3")),
		inPlace(deleting("id = 3")), cloning("old"), inPlace(writing(Overwrite)),
	} {
		var err error
		prepared, _, err = attemptFork(t, prepared, step, 1, healthy)
		require.NoError(t, err)
	}
	for name, run := range forkKinds {
		t.Run(name, func(t *testing.T) {
			from := prepared
			if name == "migrate" {
				from = withPlainNames(t, prepared)
			}
			done, _, err := attemptFork(t, from, run, 1, healthy)
			require.NoError(t, err)
			before, after := observeForks(t, from), observeForks(t, done)
			require.Equal(t, strings.HasPrefix(name, "cleanup"), before == after)
			for label, fault := range faults {
				for n, more := int64(1), true; more; n++ {
					var disk *memory.Store
					disk, more, err = attemptFork(t, from, run, n, fault)
					where := fmt.Sprintf("%s at call %d: %v", label, n, err)
					allowed := []string{before}
					if err == nil {
						allowed = []string{after}
					} else if errors.Is(err, ErrUnknownOutcome) || slices.Contains(withoutCommit, name) {
						allowed = append(allowed, after)
					}
					require.False(t, errors.Is(err, ErrInternal), where)
					disk = disk.AfterCrash()
					cleanUpForks(t, disk)
					seen := observeForks(t, disk)
					require.Contains(t, allowed, seen, where)
					// Whatever it left behind must not be in the way. A compaction may have used up some fragment ids.
					if seen != after && name != "compact a branch" {
						disk, _, err = attemptFork(t, disk, run, 1, healthy)
						require.NoError(t, err, where)
						require.Equal(t, after, observeForks(t, disk), where)
					}
				}
			}
		})
	}
}

// withPlainNames returns a copy of the disk in which "t" has the older names of manifests.
func withPlainNames(t *testing.T, disk *memory.Store) *memory.Store {
	disk = disk.AfterCrash()
	at := placeOn(t, disk, "t").table
	versions, err := at.History(t.Context())
	require.NoError(t, err)
	for _, version := range versions.Versions {
		data, err := at.Store.ReadAll(t.Context(), table.NewestFirst.Path(version))
		require.NoError(t, err)
		require.NoError(t, at.Store.Put(t.Context(), table.PlainNumbers.Path(version), data, store.Exclusive))
		require.NoError(t, at.Store.Delete(t.Context(), table.NewestFirst.Path(version)))
	}
	return disk
}

// Without locks, a whole cleanup may come between any two calls of a new branch or clone.
func TestACleanupAtAnyMomentSparesANewBranchOrClone(t *testing.T) {
	from, healthy := memory.New(diskURI), once(memory.None)
	for _, step := range []operation{writing(Create), writing(Overwrite)} {
		from, _, _ = attemptFork(t, from, inPlace(step), 1, healthy)
	}
	for _, fork := range []forkOperation{inPlace(branching("new")), cloning("new")} {
		outcomes := map[bool]int{}
		for n, more := int64(1), true; more; n++ {
			disk := from.AfterCrash()
			first, err := placeOn(t, disk, "t").Checkout(t.Context(), Ref{Version: 1})
			require.NoError(t, err)
			var calls atomic.Int64
			disk.Inject(func(memory.Call) memory.Fault {
				if calls.Add(1) == n {
					cleanUpForks(t, disk)
				}
				return memory.None
			})
			err = fork(t.Context(), first, func(folder string) Place { return placeOn(t, disk, folder) })
			disk.Inject(nil)
			more = calls.Load() >= n
			outcomes[err == nil]++
			cleanUpForks(t, disk)
			require.Equal(t, err == nil, strings.Count(observeForks(t, disk), `"id":1,`) == 2, "call %d: %v", n, err)
		}
		require.Len(t, outcomes, 2)
	}
}
