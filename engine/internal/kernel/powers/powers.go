// Package powers computes logarithms, exponentials, powers and sines, many at a time. They are quicker than those
// of package math, and nearly always give the nearest float. Unusual arguments are left to that package.
// A result may take the place of its argument.
package powers

import (
	"math"
	"math/big"
	"slices"
	"sync"

	"lance_go/engine/internal/kernel/bounds"
	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/mem"
)

const (
	stepBits = 7
	steps    = 1 << stepBits
	// Logarithms are taken of fractions from this one, near the root of a half, up to twice as much.
	// That puts 1 in the middle of a step.
	leastFraction = 0x3FE6_9000_0000_0000

	// ln2High has so few bits that its product with an exponent is exact.
	ln2High = 0x1.62e42fefp-1
	ln2Low  = math.Ln2 - ln2High
)

// A kernel is assembly that goes over the vectors of up to three blocks.
type kernel = func(table, a, b, c *float64, turns int)

// tables has a row for each step from one power of two to the next. The assembly knows the rows' layout.
type tables struct {
	logs [steps]struct{ inverse, high, low float64 } // of the middle of a step: its inverse, and its logarithm
	exps [steps]struct{ value, tail float64 }        // 2 to the step, and its relative error
}

var getTables = sync.OnceValue(func() *tables {
	t := &tables{}
	root := exact(2)
	for range stepBits {
		root.Sqrt(root)
	}
	power := exact(1)
	for i := range steps {
		row := &t.logs[i]
		row.inverse = float64(float32(1 / math.Float64frombits(leastFraction+uint64(2*i+1)<<(51-stepBits))))
		logarithm := exactLog(exact(1).Quo(exact(1), exact(row.inverse)))
		row.high = math.Round(nearest(logarithm)*0x1p33) / 0x1p33
		row.low = nearest(logarithm.Sub(logarithm, exact(row.high)))

		value := nearest(power)
		t.exps[i].value, t.exps[i].tail = value, nearest(exact(0).Sub(power, exact(value)))/value
		power.Mul(power, root)
	}
	return t
})

func exact(x float64) *big.Float { return big.NewFloat(x).SetPrec(128) }

func nearest(x *big.Float) float64 {
	value, _ := x.Float64()
	return value
}

// exactLog sums the series of 2 atanh((x - 1) / (x + 1)), for x near 1.
func exactLog(x *big.Float) *big.Float {
	term := exact(0).Sub(x, exact(1))
	term.Quo(term, exact(0).Add(x, exact(1)))
	square, sum := exact(0).Mul(term, term), exact(0)
	for n := 1.0; n < 40; n += 2 {
		sum.Add(sum, exact(0).Quo(term, exact(n/2)))
		term.Mul(term, square)
	}
	return sum
}

// The functions go over a block in several short loops, whose turns the processor can overlap.
const blockSize = 256

type block = [blockSize]float64

// inBlocks visits the blocks of some values.
func inBlocks(count int, visit func(start, end int)) {
	for start := 0; start < count; start += blockSize {
		visit(start, min(start+blockSize, count))
	}
}

// isUsual reports whether a float is positive, finite and normal.
func isUsual(x float64) bool { return math.Float64bits(x)-1<<52 < 0x7FE<<52 }

// logsOf gives the logarithm of each usual size as a sum of two floats, with about 68 bits.
func (t *tables) logsOf(highs, lows *block, values []float64) {
	if cpu.AVX2 { // The last vector may reach past the values, so it reads them from a block.
		copy(highs[:], values)
		logsOf(&t.logs[0].inverse, &highs[0], &lows[0], &highs[0], (len(values)+3)/4)
		return
	}
	for i, x := range values[:min(len(values), blockSize)] {
		past := math.Float64bits(x)&^(1<<63) - leastFraction
		exponent, row := float64(int64(past)>>52), &t.logs[past>>(52-stepBits)%steps]
		// The fraction over the middle of its step is 1 + r + rest.
		// The inverse has 24 bits, so both products are exact.
		fraction := leastFraction + past&(1<<52-1)
		upper := math.Float64frombits(fraction &^ (1<<27 - 1))
		first, second := float64(upper*row.inverse)-1, float64((math.Float64frombits(fraction)-upper)*row.inverse)
		r := first + second
		rest := first - r + second
		// The large terms are added with their rounding errors kept.
		short := math.Float64frombits(math.Float64bits(r) &^ (1<<27 - 1))
		half := float64(0.5 * short * short)
		whole := exponent*ln2High + row.high
		linear := whole + r
		high := linear - half
		lost := (whole - linear + r) + (linear - high - half) - 0.5*(r-short)*(r+short)
		square := r * r
		series := (1./3 - r/4) + square*((1./5-r*(1./6))+square*(1./7-r/8))
		highs[i], lows[i] = high, (exponent*ln2Low+row.low)+(rest-rest*r)+lost+square*r*series
	}
}

// expsOf takes sums of two floats. Its results are right within mostExponent of 0.
func (t *tables) expsOf(out *block, highs []float64, lows *block) {
	if cpu.AVX2 {
		copy(out[:], highs)
		expsOf(&t.exps[0].value, &out[0], &out[0], &lows[0], (len(highs)+3)/4)
		return
	}
	const rounder = 0x1.8p52 // Adding it leaves a whole number in the low bits.
	for i, high := range highs[:min(len(highs), blockSize)] {
		rounded := float64(high*(steps/math.Ln2)) + rounder
		count, whole := math.Float64bits(rounded), rounded-rounder
		r := high - whole*(ln2High/steps) - whole*(ln2Low/steps) + lows[i]
		row, square := &t.exps[count%steps], r*r
		scale := math.Float64frombits(math.Float64bits(row.value) + count>>stepBits<<52)
		out[i] = scale + scale*(row.tail+r+square*((0.5+r*(1./6))+square*(1./24+r*(1./120))))
	}
}

const mostExponent = 660

// Log is math.Log of each value.
func Log(out, values []float64) { scaledLog(out, values, 1, 0) }

// Log2 is math.Log2 of each value.
func Log2(out, values []float64) {
	const first = 0x1.71547652b82fep0
	scaledLog(out, values, first, math.Log2E-first)
}

// Log10 is math.Log10 of each value, but exact for powers of ten.
func Log10(out, values []float64) {
	const first = 0x1.bcb7b1526e50ep-2
	scaledLog(out, values, first, math.Log10E-first)
}

// scaledLog multiplies logarithms by the sum of two floats.
func scaledLog(out, values []float64, first, second float64) {
	var highs, lows block
	inBlocks(len(out), func(start, end int) {
		getTables().logsOf(&highs, &lows, values[start:end])
		results, given := highs[:end-start], values[start:end]
		if factors := [2]float64{first, second}; cpu.AVX2 {
			scaledSums(&factors[0], &highs[0], &highs[0], &lows[0], (len(results)+3)/4)
		} else {
			for i, high := range results {
				results[i] = math.FMA(high, first, lows[i]*first+high*second)
			}
		}
		if !allUsual(given) {
			for i, x := range given {
				if !isUsual(x) {
					results[i] = math.Log(x) * first
				}
			}
		}
		copy(out[start:end], results)
	})
}

func extremes(values []float64) (least, greatest float64) {
	low, high := bounds.Words(mem.View[int64](mem.Bytes(values)), bounds.Float)
	return math.Float64frombits(uint64(low)), math.Float64frombits(uint64(high))
}

func allUsual(values []float64) bool {
	least, greatest := extremes(values)
	return isUsual(least) && isUsual(greatest)
}

// allBelow reports whether no value is NaN, or has a size of at least a limit.
func allBelow(values []float64, limit float64) bool {
	least, greatest := extremes(values)
	return least > -limit && greatest < limit
}

// Exp is math.Exp of each value.
func Exp(out, values []float64) {
	var results, zeros block
	inBlocks(len(out), func(start, end int) {
		getTables().expsOf(&results, values[start:end], &zeros)
		if !allBelow(values[start:end], mostExponent) {
			for i, x := range values[start:end] {
				if !(math.Abs(x) < mostExponent) {
					results[i] = math.Exp(x)
				}
			}
		}
		copy(out[start:end], results[:])
	})
}

// Pow is math.Pow of each pair.
func Pow(out, bases, exponents []float64) {
	var highs, lows, results block
	inBlocks(len(out), func(start, end int) {
		xs, ys := bases[start:end], exponents[start:end]
		if !slices.ContainsFunc(ys, func(y float64) bool { return y != 2 }) {
			for i, x := range xs {
				out[start+i] = x * x
			}
			return
		}
		getTables().logsOf(&highs, &lows, xs)
		for i, y := range ys {
			high := highs[i] + lows[i]
			product := float64(y * high)
			highs[i], lows[i] = product, y*(highs[i]-high+lows[i])+math.FMA(y, high, -product)
		}
		getTables().expsOf(&results, highs[:len(xs)], &lows)
		for i, x := range xs {
			if !isUsual(x) || ys[i] == 2 || !(math.Abs(highs[i]) < mostExponent) {
				results[i] = unusualPower(x, ys[i], highs[i], results[i])
			}
		}
		copy(out[start:end], results[:])
	})
}

// unusualPower takes the power of x's size, and its logarithm.
func unusualPower(x, y, logarithm, power float64) float64 {
	switch {
	case y == 2:
		return x * x
	case !isUsual(math.Abs(x)) || !(math.Abs(logarithm) < mostExponent):
		return math.Pow(x, y)
	case y != math.Trunc(y) || math.Abs(y) > 1<<53:
		return math.Pow(x, y)
	}
	return float64(1-2*(int64(y)&1)) * power
}
