package deletionfile

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/rowid"
)

func TestMain(m *testing.M) { memtest.Main(m) }

func arrowFile(t testing.TB, offsets []uint32, options ...ipc.Option) []byte {
	schema := arrow.NewSchema([]arrow.Field{{Name: "row_id", Type: arrow.PrimitiveTypes.Uint32}}, nil)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	var file bytes.Buffer
	writer, err := ipc.NewFileWriter(&file, append(options, ipc.WithSchema(schema))...)
	require.NoError(t, err)
	for _, part := range [][]uint32{offsets[len(offsets)/2:], offsets[:len(offsets)/2]} {
		builder.Field(0).(*array.Uint32Builder).AppendValues(part, nil)
		require.NoError(t, writer.Write(builder.NewRecordBatch()))
	}
	require.NoError(t, writer.Close())
	return file.Bytes()
}

type encoded struct {
	data   []byte
	decode func([]byte, int64) (*rowid.Deletions, error)
}

func everyForm(t testing.TB, offsets []uint32) []encoded {
	withoutRuns, err := roaring.BitmapOf(offsets...).ToBytes()
	require.NoError(t, err)
	return []encoded{
		{EncodeBitmap(rowid.DeletionsOf(offsets)), DecodeBitmap},
		{withoutRuns, DecodeBitmap},
		{arrowFile(t, offsets), DecodeArrow},
		{arrowFile(t, offsets, ipc.WithZstd()), DecodeArrow},
		{arrowFile(t, offsets, ipc.WithLZ4()), DecodeArrow},
		{arrowFile(t, offsets, ipc.WithZstd(), ipc.WithMinSpaceSavings(0.99)), DecodeArrow},
	}
}

func TestEveryFormDecodes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, rows := range []uint32{1, 100, 1 << 16, 70_001, 300_000} {
		for _, flip := range []float64{0, 0.001, 0.5} {
			var offsets []uint32
			dead := true
			for offset := range rows {
				if dead = dead != (random.Float64() < flip); dead && (offset>>16 != 1 || offset%50 == 0) {
					offsets = append(offsets, offset)
				}
			}
			for _, form := range everyForm(t, offsets) {
				decoded, err := form.decode(form.data, int64(rows))
				require.NoError(t, err)
				require.True(t, slices.Equal(offsets, decoded.AppendDead(nil)))
			}
		}
	}
}

func TestDamageNeverPanics(t *testing.T) {
	offsets := []uint32{1, 2, 3, 4, 5, 6, 7, 8, 9, 500, 70_000}
	for _, form := range everyForm(t, offsets) {
		_, err := form.decode(form.data, 1000)
		require.ErrorContains(t, err, "of a fragment of 1000 rows")
		for at := range form.data {
			_, err := form.decode(form.data[:at], 80_000)
			require.Error(t, err)
			for _, value := range []byte{0, 0x7F, 0xFF} {
				damaged := slices.Clone(form.data)
				damaged[at] = value
				if decoded, err := form.decode(damaged, 80_000); err == nil {
					require.LessOrEqual(t, decoded.End(), int64(80_000))
				}
			}
		}
	}
}

func FuzzBothForms(f *testing.F) {
	for _, form := range everyForm(f, []uint32{1, 2, 3, 4, 5, 500, 70_000}) {
		f.Add(form.data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		memtest.Modest(t)
		for _, decode := range []func([]byte, int64) (*rowid.Deletions, error){DecodeArrow, DecodeBitmap} {
			if decoded, err := decode(data, 80_000); err == nil {
				require.LessOrEqual(t, decoded.End(), int64(80_000))
			}
		}
	})
}
