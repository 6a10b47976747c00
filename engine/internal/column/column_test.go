package column_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/column/columntest"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem/memtest"
)

func TestMain(m *testing.M) { memtest.Main(m) }

// owned renders a result and releases it.
func owned(t *testing.T) func(arrow.Array, error) []string {
	return func(a arrow.Array, err error) []string {
		require.NoError(t, err)
		defer a.Release()
		require.NoError(t, array.ValidateFull(a))
		return columntest.Rows(a)
	}
}

func TestOperationsAgreeWithRowByRow(t *testing.T) {
	for _, dataType := range columntest.Types {
		t.Run(dataType.String(), func(t *testing.T) {
			random, rows := rand.New(rand.NewPCG(1, 2)), owned(t)
			for range 20 {
				arrays := make([]arrow.Array, 3)
				models, all := make([][]string, 3), []string{}
				for i := range arrays {
					arrays[i] = columntest.Random(random, dataType, 1+random.IntN(200))
					models[i] = columntest.Rows(arrays[i])
					all = append(all, models[i]...)
				}
				require.Equal(t, all, rows(column.Concat(arrays)))
				require.Equal(t, models[0], rows(column.Copy(arrays[0])))

				var indices []uint32
				var picks []column.Pick
				taken, gathered := []string{}, []string{}
				for range random.IntN(100) {
					i := random.IntN(3)
					row, other := random.IntN(len(models[0])), random.IntN(len(models[i]))
					indices, taken = append(indices, uint32(row)), append(taken, models[0][row])
					picks = append(picks, column.Pick{Array: uint32(i), Row: uint32(other)})
					gathered = append(gathered, models[i][other])
				}
				require.Equal(t, taken, rows(column.Take(arrays[0], indices)))
				require.Equal(t, gathered, rows(column.Gather(arrays, picks)))

				bitmap, kept := make([]byte, column.BitmapBytes(len(models[0]))), []string{}
				share := []float64{0, 0.3, 0.98, 1}[random.IntN(4)]
				for row, value := range models[0] {
					if random.Float64() < share {
						column.SetBit(bitmap, row)
						kept = append(kept, value)
					}
				}
				require.Equal(t, kept, rows(column.Filter(arrays[0], bitmap)))
				column.Release(arrays)
			}
			require.Equal(t, []string{"null", "null"}, rows(column.Nulls(dataType, 2), nil))
		})
	}
}

func TestDictionariesRoundTripAndOverflow(t *testing.T) {
	small := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	var coded []arrow.Array
	defer func() { column.Release(coded) }()
	for part := range 2 {
		words := []string{"null"}
		for i := range 128 {
			words = append(words, fmt.Sprintf(`"%d"`, i+part))
		}
		plain := columntest.FromJSON(small.ValueType, "["+strings.Join(words, ",")+"]")
		defer plain.Release()
		encoded, err := column.Encode(plain, small)
		require.NoError(t, err)
		coded = append(coded, encoded)
		require.Equal(t, columntest.Rows(plain), owned(t)(column.Decode(encoded)))
	}
	_, err := column.Concat(coded)
	require.ErrorIs(t, err, column.ErrOverflow)
}

func TestOffsetsOverflowBeforeAnythingIsCopied(t *testing.T) {
	long := columntest.FromJSON(arrow.BinaryTypes.String, `["`+strings.Repeat("x", 1<<20)+`"]`)
	defer long.Release()
	_, err := column.Take(long, make([]uint32, 2048))
	require.ErrorIs(t, err, column.ErrOverflow)
	_, err = column.Gather([]arrow.Array{long}, make([]column.Pick, 2048))
	require.ErrorIs(t, err, column.ErrOverflow)
	_, err = column.Take(long, []uint32{1})
	require.ErrorIs(t, err, errs.OutOfRange)
}

func TestBytesCountsOnlyTheSlice(t *testing.T) {
	lists := columntest.FromJSON(arrow.ListOf(arrow.BinaryTypes.String), `[["aaaa"], ["b", "cc"], ["dddd"]]`)
	defer lists.Release()
	middle := array.NewSlice(lists, 1, 2)
	defer middle.Release()
	require.EqualValues(t, 4+2*4+3, column.Bytes(middle))
}

func TestATallyCountsASharedDictionaryOnce(t *testing.T) {
	words := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int16, ValueType: arrow.BinaryTypes.String}
	var (
		tally column.Tally
		sizes []int64
	)
	for range 2 {
		coded := columntest.FromJSON(words, `["one", "two", "one", "two"]`)
		defer coded.Release()
		batch := array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Type: words}}, nil), []arrow.Array{coded}, 4)
		defer batch.Release()
		sizes = append(sizes, tally.Add(batch), tally.Add(batch))
	}
	const keys, entries = 4 * 2, 2*4 + len("onetwo")
	require.Equal(t, []int64{int64(keys + entries), keys, int64(keys + entries), keys}, sizes)
}
