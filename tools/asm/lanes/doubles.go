package main

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// This file converts numbers, and computes with integers and decimals by way of doubles. Below 2^51 those hold them
// exactly, and a quotient is never rounded across a whole number.

const (
	largestWhole = 0x1p51
	rounder      = 0x1.8p52 // Its low bits hold any whole number below largestWhole that is added to it.
	signBit      = 1 << 63

	// The modes of VROUNDPD.
	down, up, towardZero = 0b1001, 0b1010, 0b1011
)

var constants = map[uint64]operand.Mem{}

// word has some bits in every lane of 64.
func word(bits uint64) vector {
	if _, known := constants[bits]; !known {
		constants[bits] = build.ConstData(fmt.Sprintf("bits%016x", bits), operand.U64(bits))
	}
	return unary(build.VPBROADCASTQ, constants[bits])
}

func number(x float64) vector { return word(math.Float64bits(x)) }

func unary[F ~func(...operand.Op) | func(_, _ operand.Op)](instruction F, x operand.Op) vector {
	out := build.YMM()
	emit(instruction, x, out)
	return out
}

// halved applies an instruction whose result has 16 bytes.
func halved(instruction ternary, x vector) vector {
	out := build.XMM()
	instruction(x, out)
	return out
}

func rounded(x vector, mode uint64) vector {
	out := build.YMM()
	build.VROUNDPD(operand.Imm(mode), x, out)
	return out
}

// nudged moves x away from zero.
func nudged(x, by vector) vector {
	return do(build.VADDPD, x, do(build.VPOR, do(build.VPAND, x, word(signBit)), by))
}

// inOrder swaps the middle lanes, as unpacking does.
func inOrder(x vector) vector {
	out := build.YMM()
	build.VPERMQ(operand.Imm(0xD8), x, out)
	return out
}

// below requires the size of x to be less than a limit, so it is not NaN.
func (l *loop) below(x, limit vector) vector {
	const notLess = 0x15
	outside := build.YMM()
	build.VCMPPD(operand.Imm(notLess), limit, do(build.VPAND, x, word(signBit-1)), outside)
	l.lose(outside)
	return x
}

func (l *loop) doubles(integers vector) vector {
	l.lose(shifted(build.VPSRLQ, do(build.VPADDQ, integers, word(1<<51)), 52))
	return do(build.VSUBPD, do(build.VPADDQ, integers, number(rounder)), number(rounder))
}

// integers takes whole doubles, and a limit of at most largestWhole.
func (l *loop) integers(doubles, limit vector) vector {
	return do(build.VPSUBQ, do(build.VADDPD, l.below(doubles, limit), number(rounder)), number(rounder))
}

func (l *loop) truncated(doubles vector) vector {
	return l.integers(rounded(doubles, towardZero), number(largestWhole))
}

// narrow reads four values of 128 bits that fit 64, with the middle two swapped.
func (l *loop) narrow(from operand.Mem) vector {
	x, y := load(from), load(from.Offset(32))
	lows := do(build.VPUNPCKLQDQ, x, y)
	l.lose(do(build.VPXOR, do(build.VPUNPCKHQDQ, x, y), l.signs(lows)))
	return lows
}

func (l *loop) signs(x vector) vector { return do(build.VPCMPGTQ, l.zero, x) }

// wide is the inverse of narrow, as the result of a turn.
func (l *loop) wide(lows vector) vector {
	signs := l.signs(lows)
	l.second = do(build.VPUNPCKHQDQ, lows, signs)
	return do(build.VPUNPCKLQDQ, lows, signs)
}

func conversions() {
	kernel("int16ToInt64", 8, 32, func(l *loop) vector { return unary(build.VPMOVSXWQ, l.a) })
	kernel("int32ToInt64", 16, 32, func(l *loop) vector { return unary(build.VPMOVSXDQ, l.a) })
	kernel("int32ToFloat64", 16, 32, func(l *loop) vector { return unary(build.VCVTDQ2PD, l.a) })
	kernel("float32ToFloat64", 16, 32, func(l *loop) vector { return unary(build.VCVTPS2PD, l.a) })
	kernel("float16ToFloat32", 16, 32, func(l *loop) vector { return unary(build.VCVTPH2PS, l.a) })
	kernel("int64ToFloat64", 32, 32, func(l *loop) vector { return l.doubles(load(l.a)) })
	kernel("float64ToInt64", 32, 32, func(l *loop) vector { return l.truncated(load(l.a)) })
	kernel("float64ToFloat32", 32, 16, func(l *loop) vector {
		return halved(build.VCVTPD2PSY, l.below(load(l.a), number(math.MaxFloat32)))
	})
	kernel("int64ToInt32", 64, 32, func(l *loop) vector {
		x, y, lows := load(l.a), load(l.a.Offset(32)), build.YMM()
		bias := word(1 << 31)
		l.lose(shifted(build.VPSRLQ, do(build.VPOR, do(build.VPADDQ, x, bias), do(build.VPADDQ, y, bias)), 32))
		build.VSHUFPS(operand.Imm(0x88), y, x, lows)
		return inOrder(lows)
	})
}

// quotients divide each value by its own divisor. p has all bits set for the remainder, and q is the limit.
func quotients() {
	result := func(l *loop, x, y vector) vector {
		quotient, out := l.below(rounded(do(build.VDIVPD, x, y), towardZero), l.q), build.YMM()
		build.VBLENDVPD(l.p, do(build.VSUBPD, x, do(build.VMULPD, quotient, y)), quotient, out)
		return out
	}
	kernel("divide32", 16, 16, func(l *loop) vector {
		return halved(build.VCVTTPD2DQY, result(l, unary(build.VCVTDQ2PD, l.a), unary(build.VCVTDQ2PD, l.b)))
	})
	kernel("divide64", 32, 32, func(l *loop) vector {
		return l.integers(result(l, l.doubles(load(l.a)), l.doubles(load(l.b))), l.q)
	})
}

// commonDivisor is Euclid's method with the nearest quotients, on two vectors so that their divisions overlap.
func commonDivisor() {
	const nearest, isEqual = 0b1000, 0
	kernel("commonDivisor", 64, 64, func(l *loop) vector {
		var xs, ys [2]vector
		for i := range xs {
			xs[i], ys[i] = l.doubles(load(l.a.Offset(32*i))), l.doubles(load(l.b.Offset(32*i)))
		}
		build.VPTEST(l.lost, l.lost)
		build.JNZ(operand.LabelRef("found"))
		build.Label("step")
		for i, x := range xs {
			y, done, rest := ys[i], build.YMM(), rounded(do(build.VDIVPD, x, ys[i]), nearest)
			build.VCMPPD(operand.Imm(isEqual), l.zero, y, done)
			build.VFNMADD213PD(x, y, rest)
			build.VBLENDVPD(done, x, y, x)
			build.VPANDN(rest, done, y)
		}
		left := do(build.VPOR, ys[0], ys[1])
		build.VPTEST(word(signBit-1), left)
		build.JNZ(operand.LabelRef("step"))
		build.Label("found")
		size := func(x vector) vector { return l.integers(do(build.VPAND, x, word(signBit-1)), number(largestWhole)) }
		l.second = size(xs[1])
		return size(xs[0])
	})
}

func scaledDecimals() {
	digits := func(l *loop, from operand.Mem) vector { return l.doubles(l.narrow(from)) }
	scaled := func(l *loop, from operand.Mem, by vector) vector {
		return l.below(do(build.VMULPD, digits(l, from), by), number(largestWhole))
	}
	kernel("addScaled128", 64, 64, func(l *loop) vector {
		return l.wide(l.integers(do(build.VADDPD, scaled(l, l.a, l.p), scaled(l, l.b, l.q)), number(largestWhole)))
	})
	kernel("divideScaled128", 64, 64, func(l *loop) vector {
		return l.wide(l.truncated(do(build.VDIVPD, scaled(l, l.a, l.p), digits(l, l.b))))
	})
	// These divide by p, round, and multiply by q. r is the limit.
	for _, mode := range []struct {
		name  string
		round uint64
	}{{"Nearest", towardZero}, {"Down", down}, {"Up", up}, {"TowardZero", towardZero}} {
		kernel("rescale"+mode.name, 64, 64, func(l *loop) vector {
			x := digits(l, l.a)
			if mode.name == "Nearest" {
				x = nudged(x, do(build.VMULPD, l.p, number(0.5)))
			}
			return l.wide(l.integers(do(build.VMULPD, rounded(do(build.VDIVPD, x, l.p), mode.round), l.q), l.r))
		})
	}
	// These have the power of ten in p, and any limit in r.
	kernel("decimalToFloat64", 64, 32, func(l *loop) vector { return inOrder(do(build.VDIVPD, digits(l, l.a), l.p)) })
	kernel("decimalToInt64", 64, 32, func(l *loop) vector {
		return inOrder(l.truncated(do(build.VDIVPD, digits(l, l.a), l.p)))
	})
	kernel("int64ToDecimal", 32, 64, func(l *loop) vector {
		return l.wide(inOrder(l.integers(do(build.VMULPD, l.doubles(load(l.a)), l.p), l.r)))
	})
	kernel("float64ToDecimal", 32, 64, func(l *loop) vector {
		nearest := rounded(nudged(do(build.VMULPD, load(l.a), l.p), word(math.Float64bits(0.5)-1)), towardZero)
		return l.wide(inOrder(l.integers(nearest, l.r)))
	})
}
