package main

import (
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// These are those of package powers.
const (
	rightHigh   = 0x1.921fb544p0
	rightMiddle = 0x1.0b4611a6p-34
	rightLow    = math.Pi/2 - rightHigh - rightMiddle
)

// waves reads at b, and writes at a. The table has the number of right angles to go ahead by.
func waves(table, a, b, _ operand.Mem) {
	angle := load(b)
	rounded := add(times(angle, 2/math.Pi), number(rounder))
	count := subtract(rounded, number(rounder))
	rough, middle := subtract(angle, times(count, rightHigh)), times(count, rightMiddle)
	near := subtract(rough, middle)
	tail := subtract(subtract(subtract(rough, near), middle), times(count, rightLow))
	x := add(near, tail)
	low, quadrant := add(subtract(near, x), tail), addWords(rounded, spread(table))

	const f4, f6, f8, f10, f12, f14, f16 = 24., 720., 40320., 3628800., 479001600., 87178291200., 20922789888000.
	z := multiply(x, x)
	zz, half := multiply(z, z), times(z, 0.5)
	series := func(last vector, pairs ...[2]float64) vector { // from the highest power down
		for _, pair := range pairs {
			last = add(add(times(z, pair[1]), number(pair[0])), multiply(zz, last))
		}
		return last
	}
	odd := series(subtract(times(z, 1/f16/17), number(1/f14/15)),
		[2]float64{-1 / f10 / 11, 1 / f12 / 13}, [2]float64{-1 / f6 / 7, 1 / f8 / 9}, [2]float64{-1. / 6, 1 / f4 / 5})
	even := series(number(1/f16),
		[2]float64{1 / f12, -1 / f14}, [2]float64{1 / f8, -1 / f10}, [2]float64{1 / f4, -1 / f6})
	first := subtract(number(1), half)
	sine := add(x, add(multiply(multiply(x, z), odd), multiply(low, first)))
	lost := subtract(subtract(number(1), first), half)
	cosine := add(first, add(lost, subtract(multiply(zz, even), multiply(x, low))))
	build.VBLENDVPD(shiftLeft(quadrant, 63), cosine, sine, sine)
	build.VXORPD(shiftLeft(shiftRight(quadrant, 1), 63), sine, sine)
	build.VMOVDQU(sine, a)
}

// angles reads the rises at b and the runs at c, and writes at a. The table has the angle of each step of the slope.
func angles(table, a, b, c operand.Mem) {
	const slopeSteps, lowOfRight, sign = 16, math.Pi/2 - 0x1.921fb54442d18p0, 1 << 63
	choose := func(mask, then, otherwise vector) vector {
		out := build.YMM()
		build.VBLENDVPD(mask, then, otherwise, out)
		return out
	}
	y, x := load(b), load(c)
	rise, run := and(y, word(sign-1)), and(x, word(sign-1))
	steep := subtractWords(run, rise)
	slope := divide(choose(steep, run, rise), choose(steep, rise, run))
	rounded := add(slope, number(rounder/slopeSteps))
	step := subtract(rounded, number(rounder/slopeSteps))
	rest := divide(subtract(slope, step), add(number(1), multiply(slope, step)))
	z := multiply(rest, rest)
	zz := multiply(z, z)
	series := add(subtract(times(z, 1./5), number(1./3)),
		multiply(zz, subtract(subtract(times(z, 1./9), number(1./7)), times(zz, 1./11))))
	ofStep, _ := gather(rowsOf(table, and(rounded, word(2*slopeSteps-1))), 0)
	angle := xor(add(ofStep, add(rest, multiply(multiply(rest, z), series))), and(xor(steep, x), word(sign)))
	rights := choose(steep, number(1), choose(x, number(2), number(0)))
	build.VMOVDQU(or(add(times(rights, math.Pi/2), add(angle, times(rights, lowOfRight))), and(y, word(sign))), a)
}
