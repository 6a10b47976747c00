package spill

import (
	"bytes"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/column/columntest"
)

func TestACutoffAdmitsJustTheRowsBeforeIt(t *testing.T) {
	const floats = `"NaN", "-Inf", "+Inf", 0, -0.0, 1e-45, -1.5, 2, 3e38`
	const wide = `"-36893488147419103232", "-1", "0", "1", "9223372036854775808", "18446744073709551617", "7", "7"`
	for kind, values := range map[arrow.DataType]string{
		arrow.FixedWidthTypes.Boolean:            `true, false, true`,
		arrow.PrimitiveTypes.Int8:                `-128, -1, 0, 127`,
		arrow.PrimitiveTypes.Int32:               `-2147483648, -1, 0, 2147483647`,
		arrow.PrimitiveTypes.Uint32:              `0, 1, 2147483648, 4294967295`,
		arrow.PrimitiveTypes.Int64:               `"-9223372036854775808", -1, 0, "9223372036854775807"`,
		arrow.PrimitiveTypes.Uint64:              `0, 1, "9223372036854775808", "18446744073709551615"`,
		arrow.PrimitiveTypes.Float32:             floats,
		arrow.PrimitiveTypes.Float64:             floats,
		&arrow.Decimal128Type{Precision: 38}:     wide,
		&arrow.Decimal256Type{Precision: 70}:     wide,
		arrow.BinaryTypes.String:                 `"", "\u0000", "a", "a\u0000", "eight by", "eight bytes", "中文"`,
		arrow.BinaryTypes.LargeString:            `"", "a", "eight bytes"`,
		&arrow.FixedSizeBinaryType{ByteWidth: 2}: `"AAA=", "AAE=", "//8="`,
	} {
		whole := columntest.FromJSON(kind, "[null, null, "+values+", "+values+"]")
		a := array.NewSlice(whole, 1, int64(whole.Len()))
		columns := arrow.NewSchema([]arrow.Field{{Type: kind, Nullable: true}}, nil)
		batch := array.NewRecordBatch(columns, []arrow.Array{a}, int64(a.Len()))
		for variant := range 8 {
			key := Key{Descending: variant&1 != 0, NullsFirst: variant&2 != 0}
			checkCutoffs(t, batch, []Key{key, key}[:1+variant/4])
		}
		batch.Release()
		column.Release([]arrow.Array{a, whole})
	}
}

// checkCutoffs tries each row as the last one wanted. Its equals are admitted only if another key follows.
func checkCutoffs(t *testing.T, batch arrow.RecordBatch, keys []Key) {
	encoder, err := KeysOf(batch, keys)
	require.NoError(t, err)
	defer encoder.Close()
	rows := int(batch.NumRows())
	for last := range rows {
		var cutoff Cutoff
		first := batch.NewSlice(0, int64(last+1))
		require.NoError(t, cutoff.moveTo(first, keys))
		first.Release()
		admitted := make([]byte, column.BitmapBytes(rows), 64)
		cutoff.Admit(batch.Column(0), admitted)
		bound, _ := encoder.Append(nil, last)
		for row := range rows {
			key, _ := encoder.Append(nil, row)
			order := bytes.Compare(key, bound)
			if column.Bit(admitted, row) != (order < 0 || order == 0 && len(keys) > 1) {
				t.Fatalf("row %d against row %d of %v by %+v", row, last, batch.Column(0), keys)
			}
		}
	}
}
