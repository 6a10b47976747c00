// Package decimal computes with the digits of decimals: in 64 and 128 bits where they fit, and otherwise in 256.
package decimal

import (
	"math"
	"math/bits"

	"lance_go/engine/internal/kernel/lanes"
)

// Int128 is laid out as a value of decimal128.
type Int128 struct {
	Low  uint64
	High int64
}

// From64 widens an integer.
func From64(value int64) Int128 { return Int128{uint64(value), value >> 63} }

// Excess is zero if the value fits 64 bits.
func (x Int128) Excess() int64 { return x.High ^ int64(x.Low)>>63 }

// Clamped returns the nearest value of 64 bits.
func (x Int128) Clamped() int64 {
	if x.Excess() != 0 {
		return math.MaxInt64 ^ x.High>>63
	}
	return int64(x.Low)
}

// Clamp fills out with the nearest values of 64 bits, and reports whether those are the same.
func Clamp(out []int64, values []Int128) (exact bool) {
	var excess int64
	for i := lanes.Narrow128(out, values); i < len(out); i++ {
		out[i], excess = values[i].Clamped(), excess|values[i].Excess()
	}
	return excess == 0
}

// Product never overflows.
func Product(a, b int64) Int128 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return Int128{low, int64(high) - a>>63&b - b>>63&a}
}

// Times wraps.
func (x Int128) Times(y Int128) Int128 {
	high, low := bits.Mul64(x.Low, y.Low)
	return Int128{low, int64(high) + x.High*int64(y.Low) + int64(x.Low)*y.High}
}

// Size bounds some values. That of none is zero.
type Size struct{ low, high uint64 }

// With takes in a value.
func (s Size) With(x Int128) Size {
	sign := x.High >> 63
	return Size{s.low | (x.Low ^ uint64(sign)), s.high | uint64(x.High^sign)}
}

// Bits returns an n for which every value lies from -2^n to 2^n.
func (s Size) Bits() int {
	if s.high != 0 {
		return 64 + bits.Len64(s.high)
	}
	return bits.Len64(s.low)
}

// Add wraps.
func (x Int128) Add(y Int128) Int128 {
	low, carry := bits.Add64(x.Low, y.Low, 0)
	high, _ := bits.Add64(uint64(x.High), uint64(y.High), carry)
	return Int128{low, int64(high)}
}

// Sub wraps.
func (x Int128) Sub(y Int128) Int128 {
	low, borrow := bits.Sub64(x.Low, y.Low, 0)
	high, _ := bits.Sub64(uint64(x.High), uint64(y.High), borrow)
	return Int128{low, int64(high)}
}

// Signed negates the value if sign is -1, and keeps it if that is 0.
func (x Int128) Signed(sign int64) Int128 {
	return Int128{x.Low ^ uint64(sign), x.High ^ sign}.Sub(Int128{uint64(sign), sign})
}

// Abs drops the sign.
func (x Int128) Abs() Int128 { return x.Signed(x.High >> 63) }

// Below is 1 if x is less than y, and otherwise 0.
func (x Int128) Below(y Int128) uint64 {
	_, borrow := bits.Sub64(x.Low, y.Low, 0)
	_, borrow = bits.Sub64(uint64(x.High)^1<<63, uint64(y.High)^1<<63, borrow)
	return borrow
}

// Quotient truncates. The divisor is not zero.
func (x Int128) Quotient(divisor int64) Int128 {
	size, by := x.Abs(), uint64(max(divisor, -divisor))
	var high, rest uint64
	if size.High != 0 {
		high, rest = uint64(size.High)/by, uint64(size.High)%by
	}
	low, _ := bits.Div64(rest, size.Low, by)
	return Int128{low, int64(high)}.Signed((x.High ^ divisor) >> 63)
}

// Float returns the nearest float.
func (x Int128) Float() float64 {
	if x.Excess() == 0 {
		return float64(int64(x.Low))
	}
	size := x.Abs()
	// The top 63 bits are enough, with the lowest set if any below them is, so that a value past a tie rounds up.
	shift := uint(bits.Len64(uint64(size.High)) + 1)
	top, lost := size.Low>>shift|uint64(size.High)<<(64-shift), size.Low<<(64-shift)
	if shift > 64 {
		top = 1 << 62
	}
	return float64(int64(top|(lost|-lost)>>63)) * math.Float64frombits(uint64(1023+shift)<<52|uint64(x.High)&(1<<63))
}

// MaxSmall is the most digits that 64 bits always hold.
const MaxSmall = 18

// Small returns 10 to a power from 0 to MaxSmall.
func Small(exponent int32) int64 { return int64(powers[exponent][0]) }

// Limit returns the least value that has more digits than a precision of at most 38.
func Limit(precision int32) Int128 { return Int128{powers[precision][0], int64(powers[precision][1])} }
