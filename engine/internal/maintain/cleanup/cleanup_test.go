package cleanup

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/commit"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/memory"
	"lance_go/engine/internal/table"
)

func TestThinningKeepsTheNewestOfEachPeriod(t *testing.T) {
	var versions []version // two a day, for ten days
	for i := range 20 {
		versions = append(versions, version{uint64(i + 1), time.Unix(0, 0).Add(time.Duration(i)*day/2 + time.Hour)})
	}
	now := versions[19].time
	policy := Policy{Rules: []Rule{{Age: 2 * day, KeepOnePer: day}, {Age: 7 * day}}}
	require.Equal(t, []uint64{1, 2, 3, 4, 5, 7, 9, 11, 13}, policy.expired(versions, now))
	require.Empty(t, Policy{}.expired(versions, now))
	require.Len(t, Policy{}.expired(versions, now.Add(99*day)), 19)
}

func FuzzDurations(f *testing.F) {
	for text, expected := range map[string]time.Duration{"90s": 90 * time.Second, "20days 5s": 20*day + 5*time.Second, "1h30m": 90 * time.Minute, "": -1, "5": -1, "5 ages": -1} {
		parsed, ok := parseDuration(text)
		require.True(f, ok && parsed == expected || !ok && expected < 0, text)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, _ := parseDuration(text)
		require.GreaterOrEqual(t, parsed, time.Duration(0))
	})
}

// overwritten returns the first and last of three versions, each with one data file of its own.
func overwritten(t *testing.T, in store.Store) (first, last *table.Snapshot) {
	for _, name := range []string{"1.lance", "2.lance", "3.lance"} {
		require.NoError(t, table.WriteNew(t.Context(), in, "data/"+name, []byte("rows")))
		change := &pb.Transaction{Operation: &pb.Transaction_Overwrite{Overwrite: &pb.Overwrite{
			Fragments: []*pb.Fragment{{PhysicalRows: 1, Files: []*pb.DataFile{{Path: name, Major: 2}}}},
		}}}
		var err error
		if last == nil {
			last, err = commit.Create(t.Context(), table.Table{Store: in, Cache: cache.New(0, 0)}, change, commit.Options{})
			first = last
		} else {
			last, err = commit.Commit(t.Context(), last, change, commit.Options{})
		}
		require.NoError(t, err)
	}
	return first, last
}

func TestWhatIsRestoredOrTaggedMeanwhileKeepsItsFiles(t *testing.T) {
	for _, tag := range []bool{false, true} {
		in := memory.New("memory://t")
		first, last := overwritten(t, in)
		var reads atomic.Int32
		in.Inject(func(call memory.Call) memory.Fault {
			if call.Path == first.Naming.Path(1) && reads.Add(1) == 2 { // The version has been chosen, but not yet removed.
				in.Inject(nil)
				if tag {
					require.NoError(t, first.CreateTag(t.Context(), "late", nil))
				} else {
					_, err := commit.Commit(t.Context(), last, &pb.Transaction{Operation: &pb.Transaction_Restore{Restore: &pb.Restore{Version: 1}}}, commit.Options{})
					require.NoError(t, err)
				}
			}
			return memory.None
		})
		_, err := Run(t.Context(), last, Policy{Retain: new(1), Versions: []uint64{1}})
		require.NoError(t, err)
		names, _ := in.Names(t.Context(), "data")
		require.Contains(t, names, "1.lance")
		require.EqualValues(t, 2, reads.Load())
	}
}

func TestAManifestThatCannotBeRemovedKeepsItsFiles(t *testing.T) {
	in := memory.New("memory://t")
	first, last := overwritten(t, in)
	in.Inject(func(call memory.Call) memory.Fault {
		if call.Verb == "delete" && call.Path == first.Naming.Path(1) {
			return memory.Refuse
		}
		return memory.None
	})
	stats, err := Run(t.Context(), last, Policy{Retain: new(1)})
	require.NoError(t, err)
	require.Equal(t, []int64{1, 1, 1}, []int64{stats.Versions, stats.DataFiles, stats.Failed})
	names, _ := in.Names(t.Context(), "data")
	require.ElementsMatch(t, []string{"1.lance", "3.lance"}, names)
}

func TestUnknownFeaturesAreRefused(t *testing.T) {
	for _, flag := range []uint64{4096, 1 << 40} {
		in := memory.New("memory://t")
		_, last := overwritten(t, in)
		_, data, err := table.EncodeManifest(&pb.Manifest{Version: 4, WriterFlags: flag}, nil, nil)
		require.NoError(t, err)
		require.NoError(t, in.Put(t.Context(), last.Naming.Path(4), data, store.Exclusive))
		stats, err := Run(t.Context(), last, Policy{Retain: new(1)})
		require.ErrorIs(t, err, errs.Unsupported)
		require.Zero(t, stats)
	}
}
