package powers

import (
	"math"

	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/mem"
)

const (
	// A right angle in three parts. The first two have so few bits that their products with a count of them are exact.
	rightHigh   = 0x1.921fb544p0
	rightMiddle = 0x1.0b4611a6p-34
	rightLow    = math.Pi/2 - rightHigh - rightMiddle
	widestAngle = 1e6
)

// Sin is math.Sin of each value.
func Sin(out, values []float64) { wave(out, values, 0, math.Sin) }

// Cos is math.Cos of each value.
func Cos(out, values []float64) { wave(out, values, 1, math.Cos) }

// wave gives the sine, so many right angles ahead.
func wave(out, values []float64, ahead uint64, unusual func(float64) float64) {
	var results block
	inBlocks(len(out), func(start, end int) {
		given := values[start:end]
		sinesOf(&results, given, ahead)
		for i := firstUnusualAngle(given, 0); i < len(given); i = firstUnusualAngle(given, i+1) {
			results[i] = unusual(given[i])
		}
		copy(out[start:end], results[:])
	})
}

// firstUnusualAngle also finds zeros, for their sign.
//
//go:noinline
func firstUnusualAngle(angles []float64, at int) int {
	for words := mem.View[uint64](mem.Bytes(angles)); at < len(words); at++ {
		if words[at]<<1-1 >= math.Float64bits(widestAngle)<<1 {
			break
		}
	}
	return at
}

// sinesOf sums the series of both sine and cosine, since a branch on the quadrant would cost more.
func sinesOf(results *block, given []float64, ahead uint64) {
	if bits := math.Float64frombits(ahead); cpu.AVX2 {
		copy(results[:], given)
		wavesOf(&bits, &results[0], &results[0], nil, (len(given)+3)/4)
		return
	}
	const rounder = 0x1.8p52
	var lows block
	var quadrants [blockSize]uint64
	given = given[:min(len(given), blockSize)]
	for i, x := range given {
		rounded := float64(x*(2/math.Pi)) + rounder
		count := rounded - rounder
		rough, middle := x-count*rightHigh, count*rightMiddle
		near := rough - middle
		tail := rough - near - middle - count*rightLow
		high := near + tail
		results[i], lows[i], quadrants[i] = high, near-high+tail, math.Float64bits(rounded)+ahead
	}
	for i := range given {
		x, low := results[i], lows[i]
		z := x * x
		zz, half := z*z, float64(0.5*z)
		const f4, f6, f8, f10, f12, f14, f16 = 24., 720., 40320., 3628800., 479001600., 87178291200., 20922789888000.
		odd := z*(1/f4/5) - 1./6 + zz*(z*(1/f8/9)-1/f6/7+zz*(z*(1/f12/13)-1/f10/11+zz*(z*(1/f16/17)-1/f14/15)))
		even := 1/f4 - z*(1/f6) + zz*(1/f8-z*(1/f10)+zz*(1/f12-z*(1/f14)+zz*(1/f16)))
		first := 1 - half
		sine := math.Float64bits(x + (x*z*odd + low*first))
		cosine := math.Float64bits(first + (1 - first - half + (zz*even - x*low)))
		results[i] = math.Float64frombits(sine ^ (sine^cosine)&-(quadrants[i]&1) ^ quadrants[i]>>1<<63)
	}
}
