package cast

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/decimal"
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
		j.eachText(func(row int, text []byte) bool {
			if digits, ok := decimal.ParseSmall(text, scale); ok && small != nil && max(digits, -digits) < limit {
				small[row] = decimal.From64(digits)
				return true
			}
			digits, exact, ok := decimal.Parse(text, scale)
			return store(row, &digits, ok && (exact || !j.Lossless))
		})
	case Float:
		clear(out.Bytes)
		floats := Widened[float64](j.in)
		defer mem.FreeOf(floats)
		factor, most := math.Pow10(int(scale)), float64(min(limit, 1<<52))
		j.each(func(row int) bool {
			if digits := decimal.Round(floats[row] * factor); small != nil && math.Abs(digits) < most {
				small[row] = decimal.From64(int64(digits))
				return true
			}
			digits, ok := decimal.FromFloat(floats[row], scale)
			return store(row, &digits, ok)
		})
	case Decimal:
		j.rescale(out, decimal.ColumnOf(j.in), scaleOf(j.in.DataType()))
	default:
		j.integersToDecimals(out)
	}
}

func (j *job) rescale(out, in decimal.Column, scale int32) {
	t := j.out.Type.(arrow.DecimalType)
	change := decimal.Between(scale, t.GetScale(), t.GetPrecision())
	change.Exact = j.Lossless
	change.Run(out, in, j.reject)
}

func (j *job) integersToDecimals(out decimal.Column) {
	in := out
	if out.Width != 16 {
		in = decimal.NewColumn(j.out.Rows, 16)
		defer mem.Free(in.Bytes)
	}
	integers, digits, signed := Widened[int64](j.in), in.Int128s(), int64(-1)
	defer mem.FreeOf(integers)
	if j.in.DataType().ID() == arrow.UINT64 {
		signed = 0
	}
	for row, value := range integers {
		digits[row] = decimal.Int128{Low: uint64(value), High: value >> 63 & signed}
	}
	t := j.out.Type.(arrow.DecimalType)
	if out.Width != 16 || t.GetScale() != 0 || t.GetPrecision() < AsDecimal(j.in.DataType()).GetPrecision() {
		j.rescale(out, in, 0)
	}
}

// wholeDecimals drops fractions, and returns a block from mem.
func (j *job) wholeDecimals(unsigned bool) []int64 {
	digits, wide := decimal.NewColumn(j.out.Rows, 16), mem.AllocOf[int64](j.out.Rows)
	defer mem.Free(digits.Bytes)
	change := decimal.Between(scaleOf(j.in.DataType()), 0, 20)
	change.Mode, change.Exact = decimal.TowardZero, j.Lossless
	change.Run(digits, decimal.ColumnOf(j.in), j.reject)
	for row, value := range digits.Int128s() {
		wide[row] = int64(value.Low)
		if unsigned && value.High != 0 || !unsigned && value.Excess() != 0 {
			j.reject(row)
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
		for row, value := range in.Int128s() {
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
		if in.Width == 16 && scale > 0 && scale <= decimal.MaxSmall {
			if digits := in.Int128s()[row]; digits.Excess() == 0 {
				return decimal.AppendSmall(out, int64(digits.Low), scale), nil
			}
		}
		digits := in.At(row)
		return digits.AppendText(out, scale), nil
	}
}
