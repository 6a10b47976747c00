// Package cleanup removes old versions of a table, and the files that only they need.
//
// Manifests go first, so no version is ever left without its files. What must stay is worked out
// afterwards, from the manifests that are then there: that includes whatever was committed meanwhile.
package cleanup

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/trace"
)

// A file that no version names may belong to a writer at work, until it is this old.
const longestWrite = 7 * day

// Writers wait while so many manifests are removed.
const manifestsPerLock = 256

type sweep struct {
	table.Table
	*remover
	naming table.Naming
	policy Policy
	now    time.Time

	expired []uint64        // the versions that the policy lets go, ascending
	unused  map[uint64]bool // the starts of branches that have none of those versions' files any longer
	notes   []string        // on the expired versions that clones keep
}

func newSweep(snapshot *table.Snapshot, policy Policy) *sweep {
	return &sweep{
		Table: snapshot.Table, remover: newRemover(snapshot.Store, policy), naming: snapshot.Naming, policy: policy,
		now: time.Now(),
	}
}

// Run cleans a table up. It spares the snapshot's version and all later ones.
func Run(ctx context.Context, snapshot *table.Snapshot, policy Policy) (Stats, error) {
	if err := policy.check(); err != nil {
		return Stats{}, err
	}
	ctx = sched.WithOperation(ctx)
	s := newSweep(snapshot, policy)
	err := s.run(ctx, snapshot.Version())
	for _, note := range s.notes {
		trace.Warn(ctx, trace.FileAudit, slog.String("mode", "kept_for_clone"), slog.String("path", s.Store.Locate("")),
			slog.String("note", note))
	}
	if err != nil {
		err = fmt.Errorf("cannot clean up %s: %w", s.Store.Locate(""), err)
	}
	return s.stats, err
}

func (s *sweep) run(ctx context.Context, current uint64) error {
	// Listed before any manifest is read, so that a file is never judged without the version that added it.
	files, err := listFiles(ctx, s.Store)
	if err != nil {
		return err
	}
	if err := s.findExpired(ctx, current); err != nil {
		return err
	}
	if s.policy.Branches {
		if err := s.cleanBranches(ctx); err != nil {
			return err
		}
	}
	chosen, err := s.choose(ctx)
	if err != nil || len(chosen) == 0 && s.policy.OnlyIfExpired {
		return err
	}
	verified, err := s.namedBy(ctx, chosen)
	if err != nil {
		return err
	}
	if err := s.removeManifests(ctx, chosen, files); err != nil {
		return err
	}
	needed, err := s.needed(ctx, nil)
	if err != nil {
		return err
	}
	return s.removeAll(ctx, s.garbage(files, verified, needed))
}

// garbage picks the files that no version needs. The removed versions named the verified ones.
func (s *sweep) garbage(files []store.Entry, verified, needed *references) (garbage []removal) {
	for _, file := range files {
		kind, owner := classify(file.Path)
		switch {
		// A managed blob may name a file beside a data file that is gone.
		case owner == "" || needed.paths[owner] || needed.paths[file.Path]:
		case verified.paths[owner] || verified.paths[file.Path]:
			garbage = append(garbage, removal{file, kind, table.Deleted})
		case s.policy.DeleteUnverified || s.now.Sub(file.Modified) > longestWrite:
			garbage = append(garbage, removal{file, kind, table.DeletedUnverified})
		}
	}
	return garbage
}

func convert[From, To any](from []From, each func(From) To) []To {
	to := make([]To, len(from))
	for i, item := range from {
		to[i] = each(item)
	}
	return to
}

// findExpired asks the policy about every version before the current one.
func (s *sweep) findExpired(ctx context.Context, current uint64) error {
	history, err := s.History(ctx)
	if err != nil {
		return err
	}
	slices.Sort(history.Versions)
	versions := make([]version, len(history.Versions))
	err = sched.Each(ctx, len(versions), func(ctx context.Context, i int) error {
		file, err := s.ReadOutline(ctx, history.Naming.Path(history.Versions[i]))
		if errs.KindOf(err) == errs.NotFound {
			return nil // Another cleanup took it.
		} else if err != nil {
			return err
		}
		versions[i] = version{history.Versions[i], file.Time()}
		return table.CheckWritable(file.Manifest) // It may need files in ways that we do not know.
	})
	if versions = slices.DeleteFunc(versions, func(v version) bool { return v.number == 0 }); err != nil {
		return err
	}
	if len(versions) == 0 {
		return fmt.Errorf("the table %w", table.ErrNoTable)
	}
	s.naming = history.Naming
	s.expired = slices.DeleteFunc(s.policy.expired(versions, s.now), func(n uint64) bool { return n >= current })
	return nil
}

// choose returns the versions to remove, oldest first.
func (s *sweep) choose(ctx context.Context) ([]uint64, error) {
	held, err := s.readPins(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.checkTags(held); err != nil {
		return nil, err
	}
	if err := s.findUnusedStarts(ctx, held); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(s.expired), func(number uint64) bool { return s.keeps(held, number) }), nil
}

// namedBy returns the files that some versions name.
func (s *sweep) namedBy(ctx context.Context, versions []uint64) (*references, error) {
	named := &references{}
	_, err := named.read(ctx, s.own(convert(versions, s.naming.Path)))
	return named, err
}

func manifestSizes(files []store.Entry) map[string]int64 {
	sizes := map[string]int64{}
	for _, file := range files {
		if strings.HasPrefix(file.Path, table.VersionsFolder) {
			sizes[file.Path] = file.Size
		}
	}
	return sizes
}

func (s *sweep) removalOf(version uint64, sizes map[string]int64) removal {
	name := s.naming.Path(version)
	return removal{store.Entry{Path: name, Size: sizes[name]}, table.ManifestType, table.Deleted}
}

func (s *sweep) removeManifests(ctx context.Context, chosen []uint64, files []store.Entry) error {
	sizes, perLock := manifestSizes(files), manifestsPerLock
	if s.policy.RateLimit != nil {
		perLock = min(perLock, 1+*s.policy.RateLimit/10)
	}
	removeUnpinned := func(numbers []uint64) error {
		defer s.LockHistory(ctx)()
		held, err := s.readPins(ctx) // A tag may have come since.
		if err != nil {
			return err
		}
		// pylance would count up from its hint, and stop at the gap.
		if err := s.Store.Delete(ctx, table.HintPath); err != nil {
			return err
		}
		var manifests []removal
		for _, number := range numbers {
			if !s.keeps(held, number) {
				manifests = append(manifests, s.removalOf(number, sizes))
			}
		}
		return s.removeAll(ctx, manifests)
	}
	for numbers := range slices.Chunk(chosen, perLock) {
		if err := removeUnpinned(numbers); err != nil {
			return err
		}
	}
	if len(chosen) == 0 {
		return nil
	}
	return s.SyncHistory(ctx)
}

// needed returns what the versions that are left name: detached ones, and those of other branches, too.
// It takes some versions for removed already.
func (s *sweep) needed(ctx context.Context, without []uint64) (*references, error) {
	needed, seen := &references{anyBase: true}, map[string]bool{}
	for _, number := range without {
		seen[s.Store.Locate(s.naming.Path(number))] = true
	}
	for {
		entries, err := s.Store.Walk(ctx, table.VersionsFolder)
		if err != nil {
			return nil, err
		}
		own := slices.DeleteFunc(convert(entries, func(e store.Entry) string { return e.Path }), isNoManifest)
		if len(own) == 0 {
			return nil, fmt.Errorf("the table %w", table.ErrNoTable)
		}
		if err := s.checkClones(ctx, own); err != nil {
			return nil, err
		}
		others, err := s.manifestsOfBranches(ctx)
		if err != nil {
			return nil, err
		}
		unread := slices.DeleteFunc(append(s.own(own), others...), func(m manifest) bool {
			location := m.in.Store.Locate(m.path)
			was := seen[location]
			seen[location] = true
			return was
		})
		// If one has vanished, another cleanup has run, and the version that it spared may not be in our list.
		if vanished, err := needed.read(ctx, unread); err != nil || !vanished {
			return needed, err
		}
	}
}

func isNoManifest(name string) bool { return !isManifest(name) }

// manifest is where the file of a version lies.
type manifest struct {
	in   *table.Table
	path string
}

func (s *sweep) own(paths []string) []manifest {
	return convert(paths, func(path string) manifest { return manifest{&s.Table, path} })
}

// references is a set of the paths that some versions name: files, managed blobs, and the folders of indices.
type references struct {
	// anyBase takes a file in any base for one of ours, which can only keep too many. The base of a branch points
	// here, but by a path that may be relative, or from before a move.
	anyBase bool

	mutex     sync.Mutex
	paths     map[string]bool
	fragments map[string]bool // whose managed blobs are among the paths
}

func (r *references) read(ctx context.Context, manifests []manifest) (vanished bool, err error) {
	if r.paths == nil {
		r.paths, r.fragments = map[string]bool{}, map[string]bool{}
	}
	err = sched.Each(ctx, len(manifests), func(ctx context.Context, i int) error {
		file, err := manifests[i].in.ReadManifest(ctx, manifests[i].path)
		if err == nil {
			err = table.CheckWritable(file.Manifest)
		}
		if err == nil {
			if err := r.readManagedBlobs(ctx, *manifests[i].in, file); err != nil {
				return err
			}
		}
		r.mutex.Lock()
		defer r.mutex.Unlock()
		if errs.KindOf(err) == errs.NotFound {
			vanished = true
			return nil
		} else if err != nil {
			return err
		}
		for ref := range file.Refs() {
			if ref.Own() || r.anyBase {
				r.paths[path.Clean(ref.Path())] = true
			}
		}
		return nil
	})
	return vanished, err
}
