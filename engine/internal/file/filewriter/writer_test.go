package filewriter_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/column"
	"lance_go/engine/internal/column/columntest"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file"
	"lance_go/engine/internal/file/filewriter"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store/memory"
)

func TestMain(m *testing.M) { memtest.Main(m) }

var formats = []schema.Format{schema.Format20, schema.Format21, schema.Format22}

func batchOf(field arrow.Field, a arrow.Array) arrow.RecordBatch {
	defer a.Release()
	return array.NewRecordBatch(arrow.NewSchema([]arrow.Field{field}, nil), []arrow.Array{a}, int64(a.Len()))
}

func create(t *testing.T, in *memory.Store, field arrow.Field, options filewriter.Options) (*filewriter.Writer, error) {
	fields, err := schema.FromArrow(arrow.NewSchema([]arrow.Field{field}, nil))
	require.NoError(t, err)
	return filewriter.Create(t.Context(), in, "f.lance", fields, options)
}

// write takes over the arrays.
func write(t *testing.T, in *memory.Store, field arrow.Field, options filewriter.Options, arrays ...arrow.Array) error {
	defer column.Release(arrays)
	w, err := create(t, in, field, options)
	if err != nil {
		return err
	}
	defer w.Abort(t.Context())
	for _, a := range arrays {
		a.Retain()
		batch := batchOf(field, a)
		err := w.Write(t.Context(), batch)
		batch.Release()
		if err != nil {
			return err
		}
	}
	_, err = w.Finish(t.Context())
	return err
}

func open(t *testing.T, in *memory.Store) *file.Reader {
	reader, err := file.Open(t.Context(), in, "f.lance", -1, cache.New(64, 1<<20))
	require.NoError(t, err)
	t.Cleanup(func() { reader.Close() })
	return reader
}

func TestRandomArraysReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	hints := []string{"", "", "compression=zstd", "compression=lz4", "compression=fsst", "structural-encoding=fullzip"}
	for _, kind := range columntest.Types {
		for round := range 12 {
			format, hint := formats[round%3], hints[random.IntN(len(hints))]
			if format == schema.Format20 && kind.ID() == arrow.STRUCT || format != schema.Format22 && kind.ID() == arrow.MAP {
				continue
			}
			t.Run(fmt.Sprint(kind, format, hint), func(t *testing.T) {
				field := arrow.Field{Name: "c", Type: kind, Nullable: true}
				if key, value, ok := strings.Cut(hint, "="); ok {
					field.Metadata = arrow.MetadataFrom(map[string]string{"lance-encoding:" + key: value})
				}
				var (
					arrays []arrow.Array
					want   []string
				)
				for range 1 + random.IntN(3) {
					a := columntest.Random(random, kind, 1+random.IntN(1<<random.IntN(12)))
					arrays, want = append(arrays, a), append(want, columntest.Rows(a)...)
				}
				in := memory.New("")
				require.NoError(t, write(t, in, field, filewriter.Options{Format: format, MaxPageBytes: int64(random.IntN(2)) << 12}, arrays...))
				got, err := open(t, in).Read(t.Context(), nil, encoding.Span(0, len(want)))
				require.NoError(t, err)
				defer got.Release()
				require.Equal(t, want, columntest.Rows(got.Column(0)))
			})
		}
	}
}

func TestMetadataAndGlobalBuffers(t *testing.T) {
	in := memory.New("")
	w, err := create(t, in, arrow.Field{Name: "c", Type: arrow.PrimitiveTypes.Int8}, filewriter.Options{})
	require.NoError(t, err)
	defer w.Abort(t.Context())
	w.SetMetadata("key", "value")
	number, err := w.AddGlobalBuffer(t.Context(), []byte("extra"))
	require.NoError(t, err)
	_, err = w.Finish(t.Context())
	require.NoError(t, err)

	reader := open(t, in)
	stored, err := reader.GlobalBuffer(t.Context(), number)
	require.NoError(t, err)
	require.Equal(t, "extra", string(stored))
	fields, err := reader.Schema(t.Context())
	require.NoError(t, err)
	require.Equal(t, map[string]string{"key": "value"}, fields.Metadata)
}

func TestNullsThatAFieldCannotHold(t *testing.T) {
	required := arrow.StructOf(arrow.Field{Name: "a", Type: arrow.PrimitiveTypes.Int8})
	for _, c := range []struct {
		field   arrow.Field
		format  schema.Format
		json    string
		problem string
	}{
		{arrow.Field{Name: "c", Type: arrow.PrimitiveTypes.Int8}, schema.Format22, `[1, null]`, `"c" is not nullable`},
		{arrow.Field{Name: "c", Type: required, Nullable: true}, schema.Format22, `[{"a": 1}, null]`, ""},
		{arrow.Field{Name: "c", Type: required, Nullable: true}, schema.Format20, `[{"a": 1}, null]`, "null structs"},
		{arrow.Field{Name: "c", Type: arrow.StructOf(), Nullable: true}, schema.Format22, `[{}, null]`, "without members"},
	} {
		in := memory.New("")
		err := write(t, in, c.field, filewriter.Options{Format: c.format}, columntest.FromJSON(c.field.Type, c.json))
		if c.problem == "" {
			require.NoError(t, err)
			continue
		}
		require.ErrorIs(t, err, errs.Invalid)
		require.ErrorContains(t, err, c.problem)
		left, _ := in.Walk(t.Context(), "")
		require.Empty(t, left)
	}
}

// A narrow column fills no page for a long time, and must not keep the wide batches alive that it came in.
func TestNarrowColumnsLetGoOfTheirBatches(t *testing.T) {
	field := arrow.Field{Name: "c", Type: arrow.PrimitiveTypes.Int64}
	wide := arrow.Field{Name: "wide", Type: &arrow.FixedSizeBinaryType{ByteWidth: 1 << 20}}
	both := arrow.NewSchema([]arrow.Field{field, wide}, nil)
	fields, err := schema.FromArrow(both)
	require.NoError(t, err)
	w, err := filewriter.Create(t.Context(), memory.New(""), "f.lance", fields, filewriter.Options{CacheBytes: 1 << 20})
	require.NoError(t, err)
	defer w.Abort(t.Context())
	var peak int64
	for range 120 {
		block := mem.Buffer(mem.Zeroed(1 << 20))
		columns := []arrow.Array{overBlock(field.Type, block), overBlock(wide.Type, block)}
		batch := array.NewRecordBatch(both, columns, 1)
		require.NoError(t, w.Write(t.Context(), batch))
		batch.Release()
		column.Release(columns)
		block.Release()
		peak = max(peak, mem.Outstanding())
	}
	require.Less(t, peak, int64(80<<20))
}

func overBlock(t arrow.DataType, block *arrowmemory.Buffer) arrow.Array {
	return column.Adopt(array.NewData(t, 1, []*arrowmemory.Buffer{nil, block}, nil, 0, 0))
}
