package powers

import (
	"math"

	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/mem"
)

// This file has the functions that are put together from others. They are within two or three floats of the nearest.
// Their loops choose by masks, since a branch on a value would be mispredicted.

// mended runs quick on each block, and slow on the values for which that gives no finite result.
//
//go:noinline
func mended(out, values []float64, quick func(results, given []float64), slow func(float64) float64) {
	var room block
	inBlocks(len(out), func(start, end int) {
		results, given := room[:end-start], values[start:end]
		quick(results, given)
		if !allBelow(results, math.Inf(1)) {
			for i, result := range results {
				if !(math.Abs(result) <= math.MaxFloat64) {
					results[i] = slow(given[i])
				}
			}
		}
		copy(out[start:end], results)
	})
}

// ifBelow chooses by the sizes x and limit.
func ifBelow(x, limit, then, otherwise float64) float64 {
	a, b := math.Float64bits(then), math.Float64bits(otherwise)
	return math.Float64frombits(b ^ (a^b)&uint64(int64(math.Float64bits(x)-math.Float64bits(limit))>>63))
}

// Tan is math.Tan of each value.
func Tan(out, values []float64) {
	var cosines block
	mended(out, values, func(results, given []float64) {
		Sin(results, given)
		Cos(cosines[:len(given)], given)
		for i := lanes.Operate('/', results, results, cosines[:]); i < len(results); i++ {
			results[i] /= cosines[i]
		}
	}, math.Tan)
}

// expsOfSizes gives the exponential of each value's size.
func expsOfSizes(results, given []float64) {
	for i, x := range given {
		results[i] = math.Abs(x)
	}
	Exp(results, results)
}

// sinhOf takes a size and its exponential, whose inverse would cancel too much of it near 0.
func sinhOf(x, grown float64) float64 {
	const f3, f5, f7, f9, f11, f13, f15, f17 = 6., 120., 5040., 362880., 39916800., 6227020800., 1307674368000.,
		355687428096000.
	z := x * x
	zz := z * z
	series := 1/f3 + z*(1/f5) + zz*(1/f7+z*(1/f9)+zz*(1/f11+z*(1/f13)+zz*(1/f15+z*(1/f17))))
	return ifBelow(x, 1, x+x*z*series, 0.5*(grown-1/grown))
}

// Sinh is math.Sinh of each value.
func Sinh(out, values []float64) {
	mended(out, values, func(results, given []float64) {
		expsOfSizes(results, given)
		for i, x := range given {
			results[i] = math.Copysign(sinhOf(math.Abs(x), results[i]), x)
		}
	}, math.Sinh)
}

// Cosh is math.Cosh of each value.
func Cosh(out, values []float64) {
	mended(out, values, func(results, given []float64) {
		expsOfSizes(results, given)
		for i, grown := range results {
			results[i] = 0.5 * (grown + 1/grown)
		}
	}, math.Cosh)
}

// Tanh is math.Tanh of each value.
func Tanh(out, values []float64) {
	mended(out, values, func(results, given []float64) {
		expsOfSizes(results, given)
		for i, x := range given {
			grown := results[i]
			results[i] = math.Copysign(2*sinhOf(math.Abs(x), grown)/(grown+1/grown), x)
		}
	}, math.Tanh)
}

// area is an inverse hyperbolic function: a factor times the logarithm of 1 plus an argument, with the value's sign.
// Where it has no result, that logarithm has none.
type area struct {
	argument func(x, size float64) float64
	twin     kernel
	factor   float64
}

//go:noinline
func (a area) each(out, values []float64, slow func(float64) float64) {
	var room block
	mended(out, values, func(results, given []float64) {
		lost, done := room[:len(results)], 0
		if cpu.AVX2 && len(given) >= 4 {
			done = len(given) &^ 3
			a.twin(nil, &results[0], &lost[0], &given[0], done/4)
		}
		for i := done; i < len(given); i++ {
			t := a.argument(given[i], math.Abs(given[i]))
			results[i] = 1 + t
			lost[i] = (t - (results[i] - 1)) / results[i]
		}
		Log(results, results)
		factor, words := a.factor, mem.View[uint64](mem.Bytes(given))[:len(results)]
		for i, logarithm := range results {
			results[i] = math.Float64frombits(math.Float64bits(factor*(logarithm+lost[i])) | words[i]&(1<<63))
		}
	}, slow)
}

// Asinh is math.Asinh of each value.
func Asinh(out, values []float64) {
	argument := func(x, size float64) float64 { return size + x*x/(1+math.Sqrt(1+x*x)) }
	area{argument, asinhSums, 1}.each(out, values, math.Asinh)
}

// Acosh is math.Acosh of each value.
func Acosh(out, values []float64) {
	argument := func(x, size float64) float64 { return x - 1 + math.Sqrt((x-1)*(size+1)) }
	area{argument, acoshSums, 1}.each(out, values, math.Acosh)
}

// Atanh is math.Atanh of each value.
func Atanh(out, values []float64) {
	argument := func(_, size float64) float64 { return 2 * size / (1 - size) }
	area{argument, atanhSums, 0.5}.each(out, values, math.Atanh)
}

const slopeSteps = 16

// slopeAngles has the angle of each step of the slopes from 0 to 1.
var slopeAngles = func() (angles [2*slopeSteps + 1]float64) {
	for i := range slopeSteps + 1 {
		angles[i] = math.Atan(float64(i) / slopeSteps)
	}
	return angles
}()

// anglesOf is Atan2, but gives NaN where both sides are zero or infinite. Either may be the results.
func anglesOf(results, ys, xs []float64) {
	const rounder, lowOfRight = 0x1.8p52 / slopeSteps, math.Pi/2 - 0x1.921fb54442d18p0
	ys, xs = ys[:len(results)], xs[:len(results)]
	done := 0
	if cpu.AVX2 && len(results) >= 4 {
		done = len(results) &^ 3
		slopesToAngles(&slopeAngles[0], &results[0], &ys[0], &xs[0], done/4)
	}
	for i := done; i < len(results); i++ {
		x, y := math.Float64bits(xs[i]), math.Float64bits(ys[i])
		run, rise := x&^(1<<63), y&^(1<<63)
		slope := math.Float64frombits(min(run, rise)) / math.Float64frombits(max(run, rise))
		rounded := slope + rounder
		step := rounded - rounder
		rest := (slope - step) / (1 + slope*step)
		z := rest * rest
		series := z*(1./5) - 1./3 + z*z*(z*(1./9)-1./7-z*z*(1./11))
		angle := slopeAngles[math.Float64bits(rounded)%(2*slopeSteps)] + (rest + rest*z*series)
		// The angle is measured from the nearest axis, which is so many right angles from the first.
		steep, backward := (run-rise)>>63, x>>63
		rights := float64(int64(steep + 2*(backward&^steep)))
		angle = math.Float64frombits(math.Float64bits(angle) ^ (steep^backward)<<63)
		results[i] = math.Copysign(rights*(math.Pi/2)+(angle+rights*lowOfRight), ys[i])
	}
}

// Atan2 is math.Atan2 of each pair. out is neither of them.
func Atan2(out, ys, xs []float64) {
	anglesOf(out, ys, xs)
	for i, angle := range out {
		if math.IsNaN(angle) {
			out[i] = math.Atan2(ys[i], xs[i])
		}
	}
}

// Atan is math.Atan of each value.
func Atan(out, values []float64) {
	mended(out, values, func(results, given []float64) {
		for i := range results {
			results[i] = 1
		}
		anglesOf(results, given, results)
	}, math.Atan)
}

// otherSides gives the other side of a right triangle whose longest is 1.
func otherSides(results, given []float64) {
	for i, x := range given {
		results[i] = (1 - x) * (1 + x)
	}
	for i := lanes.Roots(results, results); i < len(results); i++ {
		results[i] = math.Sqrt(results[i])
	}
}

// Asin is math.Asin of each value.
func Asin(out, values []float64) {
	mended(out, values, func(results, given []float64) {
		otherSides(results, given)
		anglesOf(results, given, results)
	}, math.Asin)
}

// Acos is math.Acos of each value, but keeps its digits near 1.
func Acos(out, values []float64) {
	mended(out, values, func(results, given []float64) {
		otherSides(results, given)
		anglesOf(results, results, given)
	}, math.Acos)
}
