package decimal

import (
	"math/bits"

	"lance_go/engine/internal/kernel/divide"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/mem"
)

// Rounding says where a value goes that lies between two others.
type Rounding = lanes.Rounding

// The roundings.
const Nearest, Down, Up, TowardZero = lanes.Nearest, lanes.Down, lanes.Up, lanes.TowardZero

// Rescale drops some digits, and then appends some zeros.
type Rescale struct {
	Drop, Zeros int32
	Mode        Rounding
	Precision   int32 // the most digits of a result
	Exact       bool  // a digit that is dropped must be zero
}

// Between returns the change from one scale to another.
func Between(from, to, precision int32) Rescale {
	return Rescale{Drop: max(from-to, 0), Zeros: max(to-from, 0), Precision: precision}
}

// Apply changes one value, and reports whether it has a result.
func (r Rescale) Apply(w *Wide) bool {
	exact := w.Drop(r.Drop, r.Mode)
	return (exact || !r.Exact) && w.Append(r.Zeros) && w.Fits(r.Precision)
}

// Run changes every row of out, which may be in. It calls reject for those that have no result.
func (r Rescale) Run(out, in Column, reject func(row int)) {
	wide := func(row int) {
		w := in.At(row)
		if !r.Apply(&w) {
			w = Wide{}
			reject(row)
		}
		out.Set(row, &w)
	}
	if in.Width == 32 {
		if narrow, ok := in.Narrowed(); ok {
			defer mem.Free(narrow.Bytes)
			in = narrow
		}
	}
	if in.Width != 16 || out.Width != 16 || len(in.Bytes) != len(out.Bytes) || max(r.Drop, r.Zeros) > MaxSmall {
		for row := range len(out.Bytes) / out.Width {
			wide(row)
		}
		return
	}
	by, factor, limit, results := divide.New(Small(r.Drop)), Small(r.Zeros), Limit(r.Precision), out.Int128s()
	// A value goes up if its remainder is at least this: first for those that are positive, then for the others.
	step := by.Divisor
	upFrom := [...][2]int64{Nearest: {(step + 1) / 2, step/2 + 1}, Down: {step, step}, Up: {1, 1},
		TowardZero: {step, 1}}[r.Mode]
	var lost int64
	if r.Exact {
		lost = -1
	}
	values, done := in.Int128s(), 0
	if len(values) > 0 && &values[0] != &results[0] && (!r.Exact || r.Drop == 0) {
		done = lanes.Rescale128(results, values, step, factor, Small(min(r.Precision, MaxSmall)), r.Mode)
	}
	for room := 126 - bits.Len64(uint64(factor)); r.Drop == 0 && done < len(values); done++ {
		value := values[done]
		if result := value.Times(From64(factor)); (Size{}).With(value).Bits() <= room && result.Abs().Below(limit) != 0 {
			results[done] = result
		} else {
			wide(done)
		}
	}
	for row := done; row < len(values); row++ {
		value := values[row]
		small := int64(value.Low)
		steps := by.Floor(small)
		rest := small - steps*step
		result := Product(steps+1+(rest-upFrom[value.Low>>63])>>63, factor)
		if value.Excess() != 0 {
			result, rest = value.rescaled(uint64(step), uint64(factor), &upFrom)
		}
		if rest < 0 || rest&lost != 0 || result.Abs().Below(limit) == 0 {
			wide(row)
		} else {
			results[row] = result
		}
	}
}

// rescaled is a turn of Run's loop for a value beyond 64 bits. The remainder is negative if the result is too large.
func (x Int128) rescaled(step, factor uint64, upFrom *[2]int64) (result Int128, rest int64) {
	// The floor of a negative quotient is the complement of that of the complement.
	sign := uint64(x.High >> 63)
	high := (uint64(x.High) ^ sign) / step
	low, left := bits.Div64((uint64(x.High)^sign)%step, x.Low^sign, step)
	rest = int64(left ^ sign + step&sign)
	result = Int128{low ^ sign, int64(high ^ sign)}.Add(From64(1 + (rest-upFrom[sign&1])>>63))
	if bits.Len64(high)+bits.Len64(factor) > 62 {
		return result, -1
	}
	carry, low := bits.Mul64(result.Low, factor)
	return Int128{low, result.High*int64(factor) + int64(carry)}, rest
}
