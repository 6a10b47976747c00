package decimal

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/holiman/uint256"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
)

// maxExponent is that of the greatest power of ten in 256 bits.
const maxExponent = 77

var powers = func() (table [maxExponent + 1]uint256.Int) {
	table[0].SetOne()
	for i := 1; i < len(table); i++ {
		table[i].Mul(&table[i-1], uint256.NewInt(10))
	}
	return table
}()

// Wide holds the digits of any decimal. A method that changes one reports whether the result fits.
type Wide struct {
	size     uint256.Int
	negative bool
}

// Wide widens a value.
func (x Int128) Wide() Wide {
	size := x.Abs()
	return Wide{uint256.Int{size.Low, uint64(size.High)}, x.High < 0}
}

// Int128 returns the low bits.
func (w *Wide) Int128() Int128 {
	low := Int128{w.size[0], int64(w.size[1])}
	if w.negative {
		return low.Signed(-1)
	}
	return low
}

// IsZero reports whether the value is 0.
func (w *Wide) IsZero() bool { return w.size.IsZero() }

// Fits reports whether the value has no more than so many digits.
func (w *Wide) Fits(precision int32) bool { return w.size.Lt(&powers[min(precision, maxExponent)]) }

// Negate changes the sign.
func (w *Wide) Negate() { w.negative = !w.negative }

// Abs drops the sign.
func (w *Wide) Abs() { w.negative = false }

// Append adds so many zeros to the digits.
func (w *Wide) Append(zeros int32) bool {
	if zeros == 0 || zeros > maxExponent {
		return zeros == 0 || w.IsZero()
	}
	_, overflow := w.size.MulOverflow(&w.size, &powers[zeros])
	return !overflow
}

// Drop removes so many digits, and reports whether they were all zero.
func (w *Wide) Drop(digits int32, mode Rounding) (exact bool) {
	if digits == 0 {
		return true
	}
	var rest, half uint256.Int
	if digits > maxExponent {
		rest, w.size = w.size, rest
		half.SetAllOne()
	} else {
		w.size.DivMod(&w.size, &powers[digits], &rest)
		half.Rsh(&powers[digits], 1)
	}
	if rest.IsZero() {
		return true
	}
	if mode == Nearest && !rest.Lt(&half) || mode == Down && w.negative || mode == Up && !w.negative {
		w.size.AddUint64(&w.size, 1)
	}
	return false
}

// Add adds another value.
func (w *Wide) Add(other *Wide) bool {
	switch {
	case w.negative == other.negative:
		_, overflow := w.size.AddOverflow(&w.size, &other.size)
		return !overflow
	case w.size.Lt(&other.size):
		w.size.Sub(&other.size, &w.size)
		w.Negate()
	default:
		w.size.Sub(&w.size, &other.size)
	}
	return true
}

// Multiply multiplies by another value, and truncates so many digits of the product.
func (w *Wide) Multiply(other *Wide, dropped int32) bool {
	w.negative = w.negative != other.negative
	if dropped == 0 {
		_, overflow := w.size.MulOverflow(&w.size, &other.size)
		return !overflow
	}
	_, overflow := w.size.MulDivOverflow(&w.size, &other.size, &powers[min(dropped, maxExponent)])
	w.Drop(max(dropped-maxExponent, 0), TowardZero)
	return !overflow
}

// Divide appends zeros, or drops digits if that number is negative, and divides by a value that is not 0.
func (w *Wide) Divide(other *Wide, zeros int32) bool {
	w.negative = w.negative != other.negative
	w.Drop(max(-zeros, 0), TowardZero)
	if !w.Append(max(zeros-maxExponent, 0)) {
		return false
	}
	_, overflow := w.size.MulDivOverflow(&w.size, &powers[min(max(zeros, 0), maxExponent)], &other.size)
	return !overflow
}

// Remainder keeps the sign of w.
func (w *Wide) Remainder(other *Wide) { w.size.Mod(&w.size, &other.size) }

// Float returns the nearest float.
func (w *Wide) Float() float64 {
	var top, again uint256.Int
	shift := max(w.size.BitLen()-63, 0)
	top.Rsh(&w.size, uint(shift))
	if !again.Lsh(&top, uint(shift)).Eq(&w.size) {
		top[0] |= 1 // So a value just past a tie rounds up.
	}
	size := float64(int64(top[0])) * math.Float64frombits(uint64(1023+shift)<<52)
	if w.negative {
		return -size
	}
	return size
}

// AlmostHalf carries a float to the next whole number exactly if its fraction is at least a half.
const AlmostHalf = 0.5 - 0x1p-54

// Round is math.Round without its branches. The conversion keeps arm64 from fusing a caller's product with the sum.
func Round(x float64) float64 { return math.Trunc(float64(x) + math.Copysign(AlmostHalf, x)) }

// FromFloat returns the nearest digits of a scale.
func FromFloat(value float64, scale int32) (w Wide, ok bool) {
	scaled := value * math.Pow10(int(scale))
	if math.Abs(scaled) < 1<<52 { // Rounding the product makes 1.555 the half that it was written as.
		return From64(int64(math.Round(scaled))).Wide(), true
	}
	if math.IsNaN(value) || math.Abs(value) > 1e76 || math.Abs(scaled) > 1e76 || scale > maxExponent {
		return w, false
	}
	fraction, exponent := math.Frexp(value)
	w, exponent = From64(int64(fraction*(1<<53))).Wide(), exponent-53
	w.size.Lsh(&w.size, uint(max(exponent, 0)))
	if exponent < 0 { // One bit too many is kept, for the rounding.
		var divisor uint256.Int
		divisor.Lsh(&powers[0], uint(min(-exponent-1, 255)))
		w.size.MulDivOverflow(&w.size, &powers[max(scale, 0)], &divisor)
		w.size.Rsh(w.size.AddUint64(&w.size, 1), uint(1+max(-exponent-256, 0)))
	} else {
		w.Append(max(scale, 0))
	}
	w.Drop(max(-scale, 0), Nearest)
	return w, true
}

// Column is the values of a decimal array. An array of one row has that value in every row.
type Column struct {
	Bytes []byte
	Width int
	mask  int
}

// ColumnOf views a decimal array.
func ColumnOf(a arrow.Array) Column {
	width := a.DataType().(arrow.FixedWidthDataType).Bytes()
	values := a.Data().Buffers()[1].Bytes()[a.Data().Offset()*width:][:a.Len()*width]
	return Column{values, width, column.RowMask(a)}
}

// NewColumn makes room for rows of so many bytes in a block from mem.
func NewColumn(rows, width int) Column { return Column{mem.Alloc(rows * width), width, -1} }

// Narrowed returns a copy with 16 bytes a row in a block from mem, if every value of a column of 32 fits 64 bits.
func (c Column) Narrowed() (_ Column, ok bool) {
	values := mem.View[[4]int64](c.Bytes)
	out := Column{mem.Alloc(16 * len(values)), 16, c.mask}
	var excess int64
	narrow := out.Int128s()[:len(values)]
	for row := range values {
		value := &values[row]
		sign := value[0] >> 63
		narrow[row], excess = From64(value[0]), excess|(value[1]^sign)|(value[2]^sign)|(value[3]^sign)
	}
	if excess != 0 {
		mem.Free(out.Bytes)
		return Column{}, false
	}
	return out, true
}

// Widened returns a copy with 32 bytes a row in a block from mem, of a column of 16.
func (c Column) Widened() Column {
	out := Column{mem.Alloc(2 * len(c.Bytes)), 32, c.mask}
	wide := mem.View[[4]int64](out.Bytes)
	for row, value := range c.Int128s() {
		to := &wide[row]
		to[0], to[1], to[2], to[3] = int64(value.Low), value.High, value.High>>63, value.High>>63
	}
	return out
}

// From returns the rows from `first` on.
func (c Column) From(first int) Column { return Column{c.Bytes[first*c.Width:], c.Width, c.mask} }

// Int128s views a column of 16 bytes a row.
func (c Column) Int128s() []Int128 { return mem.View[Int128](c.Bytes) }

// At reads a row.
func (c Column) At(row int) (w Wide) {
	row &= c.mask
	switch c.Width {
	case 4:
		return From64(int64(mem.View[int32](c.Bytes)[row])).Wide()
	case 8:
		return From64(mem.View[int64](c.Bytes)[row]).Wide()
	case 16:
		return c.Int128s()[row].Wide()
	}
	w.size = mem.View[uint256.Int](c.Bytes)[row]
	w.negative = w.size.Sign() < 0
	w.size.Abs(&w.size)
	return w
}

// Set writes a value that fits.
func (c Column) Set(row int, w *Wide) {
	switch c.Width {
	case 4:
		mem.View[int32](c.Bytes)[row] = int32(w.Int128().Low)
	case 8:
		mem.View[int64](c.Bytes)[row] = int64(w.Int128().Low)
	case 16:
		c.Int128s()[row] = w.Int128()
	default:
		slot := &mem.View[uint256.Int](c.Bytes)[row]
		*slot = w.size
		if w.negative {
			slot.Neg(slot)
		}
	}
}
