package table

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/memory"
)

func TestMain(m *testing.M) { memtest.Main(m) }

func sampleManifest(version uint64, fragments int) *pb.Manifest {
	manifest := &pb.Manifest{
		Version: version, Fields: []*pb.Field{{Name: "id", ParentId: -1, LogicalType: "int64"}},
		DataFormat: &pb.Manifest_DataFormat{Name: "lance", Version: "2.2"}, Config: map[string]string{"k": "v"},
	}
	for i := range fragments {
		file := &pb.DataFile{Path: fmt.Sprintf("%050d.lance", i), FieldIds: []int32{0, -2, 300}, Columns: []int32{0, 1, 2}, Major: 2, Minor: 2, Size: 1 << 20}
		manifest.Fragments = append(manifest.Fragments, &pb.Fragment{Id: uint64(i), PhysicalRows: 1000, Files: []*pb.DataFile{file}})
	}
	return manifest
}

func variedManifest() *pb.Manifest {
	manifest := sampleManifest(1, 4)
	manifest.Fields = append(manifest.Fields,
		&pb.Field{Name: "名", Id: 1, ParentId: -1, LogicalType: "string", Nullable: true, OldEncoding: 2, Metadata: map[string][]byte{"k": {0xFF}, "": nil}},
		&pb.Field{Name: "key", Id: 2, ParentId: -1, LogicalType: "int8", Metadata: map[string][]byte{"k": {1}}, PrimaryKey: true})
	fragments := manifest.Fragments
	fragments[0].RowIds, fragments[0].CreatedAt = rowid.EncodeRange(5, 1000), rowid.EncodeVersion(1, 1000)
	fragments[1] = WithInlineDeletions(fragments[1], rowid.DeletionsOf([]uint32{7}))
	fragments[2].ProtoReflect().SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, 16, protowire.BytesType), []byte("new")))
	fragments[3].Files = append(fragments[3].Files, &pb.DataFile{Path: "é", FieldIds: []int32{1}, Columns: []int32{0}, Major: 2, MetadataSize: 9})
	return manifest
}

func emptyTable() Table {
	return Table{Store: memory.New("memory://t"), Cache: cache.New(cache.Unbounded, 1<<20)}
}

func put(t testing.TB, in Table, naming Naming, manifest *pb.Manifest) {
	_, data, err := EncodeManifest(manifest, nil, nil)
	require.NoError(t, err)
	require.NoError(t, in.Store.Put(t.Context(), naming.Path(manifest.Version), data, store.Replace))
}

func FuzzParserAgreesWithTheLibrary(f *testing.F) {
	seed, err := proto.Marshal(variedManifest())
	require.NoError(f, err)
	f.Add(seed)
	f.Add(slices.Concat(seed, seed))
	f.Fuzz(func(t *testing.T, data []byte) {
		memtest.Modest(t)
		var ours, theirs pb.Manifest
		failure, expected := parseWhole(data, &ours), proto.Unmarshal(data, &theirs)
		require.Equal(t, expected == nil, failure == nil)
		require.True(t, failure != nil || proto.Equal(&ours, &theirs))
	})
}

func FuzzOpeningNeverPanics(f *testing.F) {
	_, seed, err := EncodeManifest(variedManifest(), []*pb.IndexEntry{{Name: "index"}}, []byte{8, 1})
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		memtest.Modest(t)
		s, err := emptyTable().open(t.Context(), NewestFirst, 1, data)
		if err != nil {
			require.NotEqual(t, errs.Internal, errs.KindOf(err))
			require.ErrorContains(t, err, "memory://t")
			return
		}
		_, _ = s.TransactionOf(t.Context(), s.ManifestFile)
		for _, fragment := range s.Fragments {
			require.Same(t, fragment, s.Fragment(uint64(fragment.ID)))
			_, _ = s.Deletions(t.Context(), fragment.Wire)
			_, _ = fragment.RowIDs(t.Context())
			_, _ = fragment.CreatedAt(t.Context())
		}
	})
}

func TestBadManifestsAreRefusedByName(t *testing.T) {
	for message, spoil := range map[string]func(*pb.Manifest){
		"reader feature flag 64":  func(m *pb.Manifest) { m.ReaderFlags = 64 },
		"the unknown base 0":      func(m *pb.Manifest) { m.Fragments[0].Files[0].BaseId = new(uint32(0)) },
		"file version 2.9":        func(m *pb.Manifest) { m.Fragments[0].Files[0].Minor = 9 },
		"lies outside the table":  func(m *pb.Manifest) { m.Fragments[0].Files[0].Path = "../other.lance" },
		"two fragments have":      func(m *pb.Manifest) { m.Fragments[1].Id = 0 },
		"of which 1001 are delet": func(m *pb.Manifest) { m.Fragments[0].Deletions = &pb.DeletionFile{DeletedRows: 1001} },
	} {
		in, manifest := emptyTable(), sampleManifest(1, 2)
		spoil(manifest)
		put(t, in, NewestFirst, manifest)
		_, err := in.Latest(t.Context())
		require.ErrorContains(t, err, message)
	}
}

// paged lists as an object store does, and counts the listings of everything.
type paged struct {
	store.Store
	fullListings int
}

func (p *paged) Names(ctx context.Context, folder string) ([]string, error) {
	p.fullListings++
	return p.Store.Names(ctx, folder)
}

func (p *paged) FirstNames(ctx context.Context, folder string, most int) ([]string, bool, error) {
	names, err := p.Store.Names(ctx, folder)
	slices.Sort(names)
	return names[:min(most, len(names))], len(names) <= most, err
}

func TestOpeningListsOnePageWhereTheNewestSortsFirst(t *testing.T) {
	for naming, fullListings := range map[Naming]int{NewestFirst: 0, PlainNumbers: 1} {
		in := emptyTable()
		listings := &paged{Store: in.Store}
		in.Store = listings
		_, err := in.Latest(t.Context())
		require.ErrorIs(t, err, ErrNoTable)
		for version := range uint64(99) {
			put(t, in, naming, sampleManifest(version+1, 0))
		}
		latest, err := in.Latest(t.Context())
		require.NoError(t, err)
		require.EqualValues(t, 99, latest.Version())
		require.Equal(t, fullListings, listings.fullListings)
	}
}

func TestRefreshNoticesATableRecreatedInPlace(t *testing.T) {
	in := emptyTable()
	put(t, in, NewestFirst, sampleManifest(1, 1))
	first, err := in.Latest(t.Context())
	require.NoError(t, err)
	same, err := first.Refresh(t.Context())
	require.NoError(t, err)
	require.Same(t, first, same)

	put(t, in, NewestFirst, sampleManifest(1, 2))
	recreated, err := first.Refresh(t.Context())
	require.NoError(t, err)
	require.Len(t, recreated.Fragments, 2)
}

func TestDeletionFileMustAgreeWithTheManifest(t *testing.T) {
	in := emptyTable()
	put(t, in, NewestFirst, sampleManifest(1, 1))
	s, err := in.Latest(t.Context())
	require.NoError(t, err)
	fragment, err := s.WriteDeletions(t.Context(), s.Fragments[0].Wire, rowid.DeletionsOf([]uint32{1, 999}))
	require.NoError(t, err)
	dead, err := s.Deletions(t.Context(), fragment)
	require.NoError(t, err)
	require.Equal(t, []uint32{1, 999}, dead.AppendDead(nil))

	fragment.Deletions.DeletedRows++
	_, err = s.Deletions(t.Context(), fragment)
	require.ErrorIs(t, err, errs.Corrupt)
	require.ErrorContains(t, err, DeletionRef(fragment).Path())
}

func BenchmarkOpen(b *testing.B) {
	in := emptyTable()
	put(b, in, NewestFirst, sampleManifest(1, 500))
	for b.Loop() {
		_, err := in.Latest(b.Context())
		require.NoError(b, err)
	}
}
