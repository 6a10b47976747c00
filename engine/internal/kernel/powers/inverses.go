package powers

import (
	"math"

	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/kernel/lanes"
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

// divide works in place, as roots does.
func divide(values, by []float64) {
	for i := lanes.Operate('/', values, values, by); i < len(values); i++ {
		values[i] /= by[i]
	}
}

func roots(values []float64) {
	for i := lanes.Roots(values, values); i < len(values); i++ {
		values[i] = math.Sqrt(values[i])
	}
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
		divide(results, cosines[:])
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

// logsOfOnePlus turns each t into log(1 + t) times a factor, with the sign of its given value.
func logsOfOnePlus(results, given []float64, factor float64) {
	var room, logs block
	sums := room[:len(results)]
	for i, t := range results {
		sum := 1 + t
		sums[i], results[i] = sum, t-(sum-1) // That is what the sum has lost.
	}
	Log(logs[:len(sums)], sums)
	divide(results, sums)
	for i, x := range given[:len(results)] {
		results[i] = math.Copysign(factor*(logs[uint8(i)]+results[i]), x)
	}
}

// Asinh is math.Asinh of each value.
func Asinh(out, values []float64) {
	var room block
	mended(out, values, func(results, given []float64) {
		results, below := results[:len(given)], room[:len(given)]
		for i, x := range given {
			results[i], below[i] = x*x, 1+x*x
		}
		roots(below)
		for i := range below {
			below[i]++
		}
		divide(results, below)
		for i, x := range given {
			results[i] += math.Abs(x)
		}
		logsOfOnePlus(results, given, 1)
	}, math.Asinh)
}

// Acosh is math.Acosh of each value.
func Acosh(out, values []float64) {
	mended(out, values, func(results, given []float64) {
		for i, x := range given {
			results[i] = (x - 1) * (math.Abs(x) + 1) // It is negative for all that has no result.
		}
		roots(results)
		for i, x := range given {
			results[i] += x - 1
		}
		logsOfOnePlus(results, given, 1)
	}, math.Acosh)
}

// Atanh is math.Atanh of each value.
func Atanh(out, values []float64) {
	mended(out, values, func(results, given []float64) {
		for i, x := range given {
			size := math.Abs(x)
			results[i] = ifBelow(size, 1, 2*size+2*size*size/(1-size), math.NaN())
		}
		logsOfOnePlus(results, given, 0.5)
	}, math.Atanh)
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
	roots(results)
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
