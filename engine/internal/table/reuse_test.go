package table

import (
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid"
)

func sized(rows uint64, ids ...uint64) (fragments []*pb.ReuseGroup_Fragment) {
	for _, id := range ids {
		fragments = append(fragments, &pb.ReuseGroup_Fragment{Id: id, PhysicalRows: rows})
	}
	return fragments
}

// sampleHistory makes fragment 2 of some rows of 0 and 1, and then 3 and 4 of some rows of that.
func sampleHistory() *pb.ReuseHistory {
	first, _ := roaring64.BitmapOf(rowid.Address(0, 1), rowid.Address(1, 0), rowid.Address(1, 2)).ToBytes()
	second, _ := roaring64.BitmapOf(rowid.Address(2, 0), rowid.Address(2, 2)).ToBytes()
	return &pb.ReuseHistory{Compactions: []*pb.ReuseHistory_Compaction{
		{Groups: []*pb.ReuseGroup{{Survivors: first, Old: sized(3, 0, 1), New: sized(3, 2)}}},
		{Groups: []*pb.ReuseGroup{{Survivors: second, Old: sized(3, 2), New: sized(1, 3, 4)}}},
	}}
}

func detailsOf(history *pb.ReuseHistory) []byte {
	details, _ := proto.Marshal(&pb.ReuseDetails{Place: &pb.ReuseDetails_Inline{Inline: history}})
	return details
}

// withReuse opens a table that has the fragments 3 and 4, and a segment for each list of covered ones.
func withReuse(t *testing.T, details []byte, version int32, covered ...[]uint32) (*Snapshot, *Reuse) {
	file := &ManifestFile{Manifest: sampleManifest(1, 5)}
	file.Manifest.Fragments = file.Manifest.Fragments[3:]
	for _, ids := range covered {
		file.Indices = append(file.Indices, WithCoverage(&pb.IndexEntry{FieldIds: []int32{0}}, roaring.BitmapOf(ids...)))
	}
	entry := &pb.IndexEntry{Name: ReuseName, Details: &pb.Any{Value: details}, IndexVersion: &version}
	file.Indices = append(file.Indices, entry)
	s, err := emptyTable().NewSnapshot(t.Context(), NewestFirst, file)
	require.NoError(t, err)
	reuse, err := s.Reuse(t.Context())
	require.NoError(t, err)
	return s, reuse
}

func TestAddressesAndCoverageFollowEachCompaction(t *testing.T) {
	s, reuse := withReuse(t, detailsOf(sampleHistory()), 0, []uint32{0, 1}, []uint32{2}, []uint32{1}, []uint32{4})
	for i, expected := range [][]uint32{{3, 4}, {3, 4}, {}, {4}} {
		covered, err := Coverage(s.Indices[i])
		require.NoError(t, err)
		require.ElementsMatch(t, expected, covered.ToArray())
	}
	at := rowid.Address
	addresses := []uint64{at(0, 0), at(0, 1), at(0, 2), at(1, 0), at(1, 2), at(2, 2), at(3, 0), rowid.Gone}
	reuse.Moves.Apply(addresses)
	gone := uint64(rowid.Gone)
	require.Equal(t, []uint64{gone, at(3, 0), gone, gone, at(4, 0), at(4, 0), at(3, 0), gone}, addresses)
}

func TestAHistoryThatCannotBeFollowedIsAProblem(t *testing.T) {
	for message, spoil := range map[string]func(*pb.ReuseHistory){
		"fragment 0 cannot be in it":   func(h *pb.ReuseHistory) { h.Compactions[1].Groups[0].New[0].Id = 0 },
		"cannot be rewritten as":       func(h *pb.ReuseHistory) { h.Compactions[1].Groups[0].New[0].PhysicalRows = 2 },
		"had no row 2":                 func(h *pb.ReuseHistory) { h.Compactions[1].Groups[0].Old[0].PhysicalRows = 2 },
		"list of rows is malformed":    func(h *pb.ReuseHistory) { h.Compactions[1].Groups[0].Survivors[0] = 9 },
		"a kind that is not supported": func(h *pb.ReuseHistory) { h.ProtoReflect().SetUnknown([]byte{2<<3 | pb.Delimited, 0}) },
	} {
		history := sampleHistory()
		spoil(history)
		_, reuse := withReuse(t, detailsOf(history), 0, []uint32{0, 1})
		require.ErrorContains(t, reuse.Problem, message)
	}
	s, reuse := withReuse(t, detailsOf(sampleHistory()), 1, []uint32{0, 1})
	require.ErrorContains(t, reuse.Problem, "version 1 of the fragment-reuse index")
	require.Error(t, CheckSystemIndices(s.Indices))
}

func FuzzReuseDetails(f *testing.F) {
	f.Add(detailsOf(sampleHistory()))
	f.Fuzz(func(t *testing.T, details []byte) {
		memtest.Modest(t)
		_, reuse := withReuse(t, details, 0, []uint32{0, 1})
		addresses := []uint64{rowid.Address(0, 1), rowid.Address(1, 2), rowid.Address(2, 0)}
		reuse.Moves.Apply(addresses)
		for _, address := range addresses {
			require.False(t, reuse.Moves.Moved(uint32(address>>32)))
		}
	})
}
