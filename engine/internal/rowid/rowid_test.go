package rowid

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/pb"
)

func TestMain(m *testing.M) { memtest.Main(m) }

func seeds(test func(*rand.Rand)) {
	for seed := range uint64(200) {
		test(rand.New(rand.NewPCG(seed, 1)))
	}
}

// thinned returns the numbers below n that survive a loss rate of its own choosing, and the others.
func thinned(random *rand.Rand, n int) (kept, lost []uint32) {
	rate := []float64{0, 0.01, 0.5, 0.98, 1}[random.IntN(5)]
	for i := range uint32(n) {
		if random.Float64() < rate {
			lost = append(lost, i)
		} else {
			kept = append(kept, i)
		}
	}
	return kept, lost
}

func TestDeletionsAgreeWithLists(t *testing.T) {
	seeds(func(random *rand.Rand) {
		rows := 1 + random.IntN(500)
		live, dead := thinned(random, rows)
		set := DeletionsOf(dead)
		require.Equal(t, dead, set.AppendDead(nil))
		require.EqualValues(t, len(dead), set.Len())
		for n, offset := range live {
			require.Equal(t, offset, set.NthLive(uint32(n)))
			require.Equal(t, offset-uint32(n), set.Before(offset))
			require.False(t, set.Has(offset))
		}
		start := uint32(random.IntN(rows))
		end := start + uint32(random.IntN(rows-int(start)+1))
		inside := slices.DeleteFunc(slices.Clone(live), func(offset uint32) bool { return offset < start || offset >= end })
		require.Equal(t, append([]uint32{7}, inside...), set.AppendLive([]uint32{7}, start, end))

		_, more := thinned(random, random.IntN(500))
		other, both := DeletionsOf(more), slices.Concat(dead, more)
		slices.Sort(both)
		both = slices.Compact(both)
		require.Equal(t, both, set.Union(other).AppendDead(nil))
		require.Equal(t, len(both) < len(dead)+len(more), set.Overlaps(other))
		require.EqualValues(t, len(both)-len(more), set.Without(other).Len())
	})
}

func randomIDs(random *rand.Rand) (ids []uint64) {
	for _, block := range random.Perm(1 + random.IntN(5)) {
		kept, _ := thinned(random, random.IntN(1000))
		if random.IntN(4) == 0 {
			random.Shuffle(len(kept), func(i, j int) { kept[i], kept[j] = kept[j], kept[i] })
		}
		for _, id := range kept {
			ids = append(ids, uint64(block*block*block)<<28+uint64(block)*1000+uint64(id))
		}
	}
	return ids
}

type column interface {
	Fill(dst []uint64, start uint32)
	Pick(dst []uint64, offsets []uint32)
}

func requireColumn(t *testing.T, random *rand.Rand, expected []uint64, actual column) {
	start := random.IntN(len(expected) + 1)
	filled := make([]uint64, random.IntN(len(expected)-start+1))
	actual.Fill(filled, uint32(start))
	require.True(t, slices.Equal(expected[start:][:len(filled)], filled))

	offsets, _ := thinned(random, len(expected))
	for range min(20, len(expected)) {
		offsets = append(offsets, uint32(random.IntN(len(expected))))
	}
	picked := make([]uint64, len(offsets))
	actual.Pick(picked, offsets)
	require.True(t, slices.EqualFunc(offsets, picked, func(offset uint32, value uint64) bool { return expected[offset] == value }))
}

func TestSequencesRoundTripAndFindLiveRows(t *testing.T) {
	seeds(func(random *rand.Rand) {
		ids := randomIDs(random)
		cut := random.IntN(len(ids) + 1)
		encoded := append(EncodeSequence(ids[:cut]), EncodeSequence(ids[cut:])...)
		sequence, err := DecodeSequence(encoded, int64(len(ids)))
		require.NoError(t, err)
		requireColumn(t, random, ids, sequence)

		live, dead := thinned(random, len(ids))
		index := NewIndex([]Member{{1, sequence, DeletionsOf(dead)}, {2, sequence, DeletionsOf(live)}})
		for fragment, offsets := range [][]uint32{1: live, 2: dead} {
			for _, offset := range offsets {
				if address, ok := index.Find(ids[offset]); !ok || address != Address(uint32(fragment), offset) {
					t.Fatalf("id %d is at %x", ids[offset], address)
				}
			}
		}
		for id := range uint64(100) {
			_, ok := index.Find(id)
			require.Equal(t, slices.Contains(ids, id), ok)
		}
	})
}

func TestVersionsRoundTrip(t *testing.T) {
	seeds(func(random *rand.Rand) {
		var (
			built    Versions
			expected []uint64
		)
		for range 1 + random.IntN(20) {
			version, rows := uint64(random.IntN(4)), random.IntN(30)
			built.Append(version, int64(rows))
			expected = append(expected, slices.Repeat([]uint64{version}, rows)...)
		}
		decoded, err := DecodeVersions(built.Encode(), int64(len(expected)))
		require.NoError(t, err)
		requireColumn(t, random, expected, decoded)
	})
}

func TestDamagedSequencesAreRefusedOrUsable(t *testing.T) {
	seeds(func(random *rand.Rand) {
		ids := append(randomIDs(random), 1<<50)
		for range 20 {
			encoded := EncodeSequence(ids)
			encoded[random.IntN(min(len(encoded), 30))] = byte(random.Uint32())
			sequence, err := DecodeSequence(encoded, int64(len(ids)))
			if err != nil {
				require.ErrorIs(t, err, errs.Corrupt)
				continue
			}
			sequence.Fill(make([]uint64, len(ids)), 0)
		}
	})
}

func TestVersionsAreReadFromEveryKindOfSpan(t *testing.T) {
	spans := []*pb.IdSegment{
		rangeSegment(0, 3), listSegment([]uint64{3, 4}), rangeSegment(9, 9), denseSegment([]uint64{5, 7, 8}),
	}
	var wire pb.VersionSequence
	for i, span := range spans {
		wire.Runs = append(wire.Runs, &pb.VersionSequence_Run{Span: span, Version: uint64(300 * i)})
	}
	data, got := marshal(&wire), make([]uint64, 8)
	versions, err := DecodeVersions(data, 8)
	require.NoError(t, err)
	versions.Fill(got, 0)
	require.Equal(t, []uint64{0, 0, 0, 300, 300, 900, 900, 900}, got)
	for cut := 1; cut < len(data); cut++ {
		_, err = DecodeVersions(data[:cut], 8)
		require.ErrorIs(t, err, errs.Corrupt)
	}
}

func FuzzSequences(f *testing.F) {
	for seed := range uint64(8) {
		ids := randomIDs(rand.New(rand.NewPCG(seed, 1)))
		f.Add(EncodeSequence(ids), uint16(len(ids)))
	}
	f.Add(EncodeVersion(3, 10), uint16(10))
	f.Fuzz(func(t *testing.T, data []byte, rows uint16) {
		memtest.Modest(t)
		values := make([]uint64, rows)
		if versions, err := DecodeVersions(data, int64(rows)); err == nil {
			versions.Fill(values, 0)
		}
		sequence, err := DecodeSequence(data, int64(rows))
		if err != nil {
			require.ErrorIs(t, err, errs.Corrupt)
			return
		}
		sequence.Fill(values, 0)
		index := NewIndex([]Member{{IDs: sequence}})
		for _, id := range values {
			if address, ok := index.Find(id); !ok || values[address] != id {
				t.Fatalf("id %d is not at %d", id, address)
			}
		}
	})
}
