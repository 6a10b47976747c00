package cast

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/decimal"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

func scaleOf(t arrow.DataType) int32 { return t.(arrow.DecimalType).GetScale() }

func (j *job) toDecimal() {
	t := j.out.Type.(arrow.DecimalType)
	out := decimal.NewColumn(j.out.Rows, Bits(t)/8)
	j.out.Values = out.Bytes
	precision, scale := t.GetPrecision(), t.GetScale()
	store := func(row int, digits *decimal.Wide, ok bool) bool {
		if !ok || !digits.Fits(precision) {
			return false
		}
		out.Set(row, digits)
		return true
	}
	// Most values take a shorter way, through 64 bits.
	var small []decimal.Int128
	limit := decimal.Small(min(precision, decimal.MaxSmall))
	if out.Width == 16 {
		small = out.Int128s()
	}
	switch j.from {
	case Text:
		clear(out.Bytes)
		j.readNumbers(func(first int, digits []uint64, forms []runes.Form) {
			storeDecimals(small[min(first, len(small)):], digits, forms, t)
		}, func(row int, text []byte) bool {
			digits, exact, ok := decimal.Parse(text, scale)
			return store(row, &digits, ok && (exact || !j.Lossless))
		})
	case Float:
		floats, free := viewed[float64](j.in, arrow.FLOAT64)
		defer free()
		factor, most, done := math.Pow10(int(scale)), float64(min(limit, 1<<52)), toSmall(small, floats, t)
		clear(out.Bytes[done*out.Width:])
		j.eachFrom(done, func(row int) bool {
			if digits := decimal.Round(floats[row] * factor); small != nil && math.Abs(digits) < most {
				small[row] = decimal.From64(int64(digits))
				return true
			}
			digits, ok := decimal.FromFloat(floats[row], scale)
			return store(row, &digits, ok)
		})
	case Decimal:
		j.rescale(out, decimal.ColumnOf(j.in), scaleOf(j.in.DataType()), 0)
	default:
		j.integersToDecimals(out)
	}
}

// toSmall converts the leading values that vectors can take, and returns their number.
func toSmall[From int64 | float64](out []decimal.Int128, values []From, t arrow.DecimalType) (done int) {
	if t.GetScale() < 0 || t.GetScale() > decimal.MaxSmall {
		return 0
	}
	return lanes.To128(out, values, decimal.Small(t.GetScale()), decimal.Small(min(t.GetPrecision(), decimal.MaxSmall)))
}

// fromSmall is the inverse of toSmall.
func fromSmall[To int64 | float64](out []To, a arrow.Array) (done int) {
	scale := scaleOf(a.DataType())
	if a.DataType().ID() != arrow.DECIMAL128 || scale < 0 || scale > decimal.MaxSmall {
		return 0
	}
	return lanes.From128(out, column.Values[decimal.Int128](a), decimal.Small(scale))
}

// rescale takes the rows from `first` on.
func (j *job) rescale(out, in decimal.Column, scale int32, first int) {
	t := j.out.Type.(arrow.DecimalType)
	change := decimal.Between(scale, t.GetScale(), t.GetPrecision())
	change.Exact = j.Lossless
	change.Run(out.From(first), in.From(first), func(row int) { j.reject(first + row) })
}

func (j *job) integersToDecimals(out decimal.Column) {
	in := out
	if out.Width != 16 {
		in = decimal.NewColumn(j.out.Rows, 16)
		defer mem.Free(in.Bytes)
	}
	integers, free := viewed[int64](j.in, arrow.INT64)
	defer free()
	t, digits, signed, done := j.out.Type.(arrow.DecimalType), in.Int128s(), int64(-1), 0
	if j.in.DataType().ID() == arrow.UINT64 {
		signed = 0
	} else if out.Width == 16 {
		done = toSmall(digits, integers, t)
	}
	for row := done; row < len(integers); row++ {
		digits[row] = decimal.Int128{Low: uint64(integers[row]), High: integers[row] >> 63 & signed}
	}
	if out.Width != 16 || t.GetScale() != 0 || t.GetPrecision() < AsDecimal(j.in.DataType()).GetPrecision() {
		j.rescale(out, in, 0, done)
	}
}

// wholeDecimals drops fractions, and returns a block from mem.
func (j *job) wholeDecimals(unsigned bool) []int64 {
	wide, done := mem.AllocOf[int64](j.out.Rows), 0
	if !unsigned && !j.Lossless {
		done = fromSmall(wide, j.in)
	}
	digits := decimal.NewColumn(j.out.Rows-done, 16)
	defer mem.Free(digits.Bytes)
	change := decimal.Between(scaleOf(j.in.DataType()), 0, 20)
	change.Mode, change.Exact = decimal.TowardZero, j.Lossless
	change.Run(digits, decimal.ColumnOf(j.in).From(done), func(row int) { j.reject(done + row) })
	for row, value := range digits.Int128s() {
		wide[done+row] = int64(value.Low)
		if unsigned && value.High != 0 || !unsigned && value.Excess() != 0 {
			j.reject(done + row)
		}
	}
	return wide
}

// decimalsAsFloats divides the nearest float of the digits by the power of ten, as pylance does.
func decimalsAsFloats(a arrow.Array) []float64 {
	in, out, scale := decimal.ColumnOf(a), mem.AllocOf[float64](a.Len()), int(scaleOf(a.DataType()))
	divisor, factor := math.Pow10(max(scale, 0)), math.Pow10(max(-scale, 0))
	if in.Width == 32 {
		if narrow, ok := in.Narrowed(); ok {
			defer mem.Free(narrow.Bytes)
			in = narrow
		}
	}
	if in.Width == 16 {
		for row, values := fromSmall(out, a), in.Int128s(); row < len(values); row++ {
			value := values[row]
			digits := float64(int64(value.Low))
			if value.Excess() != 0 {
				digits = value.Float()
			}
			out[row] = digits / divisor * factor
		}
		return out
	}
	for row := range out {
		digits := in.At(row)
		out[row] = digits.Float() / divisor * factor
	}
	return out
}

// decimalSpeller gives all places of the scale.
//
//go:noinline
func decimalSpeller(a arrow.Array) column.Speller {
	in, scale := decimal.ColumnOf(a), scaleOf(a.DataType())
	return func(out []byte, row int) ([]byte, error) {
		digits := in.At(row)
		return digits.AppendText(out, scale), nil
	}
}
