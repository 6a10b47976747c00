package v01

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/memory"
)

func TestMain(m *testing.M) { memtest.Main(m) }

// The files that pylance writes are read by the Python tests. This one, built by hand, seeds the fuzzer.
// It has two equal batches of three rows, and doubles as the manifest that holds the dictionary.
func sample(t testing.TB) ([]byte, *schema.Field) {
	var file []byte
	add := func(length int, data []byte) page {
		file = append(file, data...)
		return page{int64(len(file) - len(data)), int64(length)}
	}
	text := func() page {
		at := add(0, []byte("aé")).position
		return add(3, mem.Bytes([]int64{at, at + 1, at + 1, at + 3}))
	}
	entries := text()
	batch := func() []page {
		return []page{
			{}, text(), add(4, mem.Bytes([]int32{0, 2, 2, 3})), add(3, []byte{0b101}),
			add(3, mem.Bytes([]int16{1, 2, 3, 4, 5, 6})), add(3, []byte{2, 0, 0}),
		}
	}
	var table []page
	for first, second, i := batch(), batch(), 0; i < len(first); i++ {
		table = append(table, first[i], second[i])
	}
	footer, _ := proto.Marshal(&pb.LegacyFooter{BatchStarts: []int32{0, 3, 6}, PageTablePosition: uint64(add(0, mem.Bytes(table)).position)})
	position := add(0, append(binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), footer...)).position
	file = append(binary.LittleEndian.AppendUint64(file, uint64(position)), "\x00\x00\x02\x00LANC"...)

	coded := &pb.Field{Id: 7, ParentId: 2, Name: "d", LogicalType: "dict:string:int8:false", Nullable: true}
	extra, _ := proto.Marshal(&pb.LegacyField{Dictionary: &pb.LegacyField_Dictionary{Position: entries.position, Length: entries.length}})
	coded.ProtoReflect().SetUnknown(extra)
	s, err := schema.FromWire([]*pb.Field{
		{Id: 2, ParentId: -1, Name: "all", LogicalType: "struct"},
		{Id: 3, ParentId: 2, Name: "s", LogicalType: "string", Nullable: true},
		{Id: 4, ParentId: 2, Name: "l", LogicalType: "list"},
		{Id: 5, ParentId: 4, Name: "item", LogicalType: "bool"},
		{Id: 6, ParentId: 2, Name: "v", LogicalType: "fixed_size_list:int16:2"},
		coded,
	}, nil)
	require.NoError(t, err)
	return file, s.Fields[0]
}

func read(t *testing.T, file []byte, field *schema.Field, rows encoding.Rows) (arrow.Array, error) {
	in := memory.New("memory://old")
	require.NoError(t, in.Put(t.Context(), "a.lance", file, store.Replace))
	r, err := Open(t.Context(), in, "a.lance", store.UnknownSize, []int32{2, 3, 4, 5, 6, 7}, cache.New(0, 0))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	dictionaries, err := ReadDictionaries(t.Context(), in, "a.lance", store.UnknownSize, []*schema.Field{field})
	if err != nil {
		return nil, err
	}
	defer dictionaries.Release()
	return r.Read(t.Context(), field, rows, dictionaries)
}

func TestReadsChosenRows(t *testing.T) {
	file, field := sample(t)
	rows := []string{
		`{"d":"é","l":[true,false],"s":"a","v":[1,2]}`, `{"d":"a","l":[],"s":null,"v":[3,4]}`, `{"d":"a","l":[true],"s":"é","v":[5,6]}`,
	}
	for choice := range 1 << 6 {
		var picks []uint32
		var expected []string
		for row := range column.SetBits([]byte{byte(choice)}, 6) {
			picks, expected = append(picks, uint32(row)), append(expected, rows[row%3])
		}
		got, err := read(t, file, field, encoding.Picked(picks, 0))
		require.NoError(t, err)
		text, _ := got.MarshalJSON()
		got.Release()
		require.JSONEq(t, "["+strings.Join(expected, ",")+"]", string(text))
	}
}

func FuzzFile(f *testing.F) {
	file, field := sample(f)
	for at := range file {
		flipped := append([]byte(nil), file...)
		flipped[at] ^= 1 << (at % 8)
		f.Add(flipped)
	}
	f.Add(file[:20])
	f.Fuzz(func(t *testing.T, file []byte) {
		memtest.Modest(t)
		for _, rows := range []encoding.Rows{encoding.Span(0, 6), encoding.Picked([]uint32{0, 2, 4}, 0)} {
			got, err := read(t, file, field, rows)
			if err != nil {
				require.Equal(t, errs.Corrupt, errs.KindOf(err), "%v", err)
				require.ErrorContains(t, err, "a.lance")
				continue
			}
			require.Equal(t, rows.Len(), got.Len())
			require.NoError(t, array.ValidateFull(got))
			got.Release()
		}
	})
}
