// Command lanes generates the AVX2 kernels that compute each lane of a vector from the same lane of others.
package main

//go:generate go run . -pkg lanes -out ../../../engine/internal/kernel/lanes/lanes_amd64.s -stubs ../../../engine/internal/kernel/lanes/lanes_amd64.go

import (
	"math"
	"reflect"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/prefetch"
)

type (
	vector  = reg.VecVirtual
	ternary func(operands ...operand.Op)
)

// loop is the state of a kernel. Each turn reads at a and b, and writes one vector.
type loop struct {
	a, b    operand.Mem
	p, q, r vector // the parameters, in each lane of 64 bits
	zero    vector
	second  vector // what a turn writes after its result, if that makes 64 bytes
	lost    vector // a set bit says that some result is wrong
}

func main() {
	integers()
	decimals()
	conversions()
	quotients()
	scaledDecimals()
	signs()
	extremes()
	commonDivisor()
	eightDigits()
	kernel("rootFloat32", 32, 32, func(l *loop) vector { return unary(build.VSQRTPS, l.a) })
	kernel("rootFloat64", 32, 32, func(l *loop) vector { return unary(build.VSQRTPD, l.a) })
	// The floor of a value whose bits of p are flipped, flipped back. That is the ceiling if p has the signs.
	for i, round := range []func(_, _, _ operand.Op){build.VROUNDPS, build.VROUNDPD} {
		kernel([]string{"floorFloat32", "floorFloat64"}[i], 32, 32, func(l *loop) vector {
			whole := build.YMM()
			round(operand.Imm(down), do(build.VPXOR, load(l.a), l.p), whole)
			return do(build.VPXOR, whole, l.p)
		})
	}
	rounding("roundFloat32", build.VMULPS, build.VADDPS, build.VSUBPS, build.VDIVPS, build.VROUNDPS)
	rounding("roundFloat64", build.VMULPD, build.VADDPD, build.VSUBPD, build.VDIVPD, build.VROUNDPD)
	for _, float := range []struct {
		name        string
		instruction ternary
	}{
		{"addFloat32", build.VADDPS}, {"subtractFloat32", build.VSUBPS},
		{"multiplyFloat32", build.VMULPS}, {"divideFloat32", build.VDIVPS},
		{"addFloat64", build.VADDPD}, {"subtractFloat64", build.VSUBPD},
		{"multiplyFloat64", build.VMULPD}, {"divideFloat64", build.VDIVPD},
	} {
		kernel(float.name, 32, 32, func(l *loop) vector { return do(float.instruction, load(l.a), load(l.b)) })
	}
	// p moves the first letter to the least signed byte, q is 26 above that, and r has the bit of the case.
	kernel("flipCase", 32, 32, func(l *loop) vector {
		text := load(l.a)
		l.lose(do(build.VPCMPGTB, l.zero, text))
		letters := do(build.VPCMPGTB, l.q, do(build.VPADDB, text, l.p))
		return do(build.VPXOR, text, do(build.VPAND, letters, l.r))
	})
	kernel("allASCII", 128, 0, func(l *loop) vector {
		half := func(at int) vector { return do(build.VPOR, load(l.a.Offset(at)), load(l.a.Offset(at+32))) }
		l.lose(do(build.VPCMPGTB, l.zero, do(build.VPOR, half(0), half(64))))
		return nil
	})
	// The bytes that are p have the bits of q flipped.
	kernel("replaceByte", 32, 32, func(l *loop) vector {
		text := load(l.a)
		return do(build.VPXOR, text, do(build.VPAND, do(build.VPCMPEQB, text, l.p), l.q))
	})
	kernel("hexDigits", 16, 32, func(l *loop) vector {
		const eachByte = 0x0101_0101_0101_0101
		x := unary(build.VPMOVZXBW, l.a)
		x = do(build.VPOR, shifted(build.VPSRLW, x, 4), shifted(build.VPSLLW, x, 8))
		x = do(build.VPAND, x, word(0x0F*eachByte))
		letters := do(build.VPAND, do(build.VPCMPGTB, x, word(9*eachByte)), word(('a'-'9'-1)*eachByte))
		return do(build.VPADDB, do(build.VPADDB, x, word('0'*eachByte)), letters)
	})
	kernel("atMost32", 32, 0, func(l *loop) vector {
		l.lose(do(build.VPXOR, do(build.VPMAXUD, load(l.a), l.p), l.p))
		return nil
	})
	// b is a table of 256 bits. A byte is written for each vector of codes.
	kernel("lookUpBits", 32, 1, func(l *loop) vector {
		codes, word := load(l.a), build.YMM()
		table := operand.Mem{Base: build.Load(build.Param("b"), build.GP64())}
		build.VPERMD(table, shifted(build.VPSRLD, codes, 5), word)
		return do(build.VPSLLVD, word, do(build.VPANDN, codes, l.p))
	})
	build.Generate()
}

func integers() {
	for _, width := range []struct {
		name                 string
		add, subtract, shift ternary
		sign                 uint64
	}{
		{"16", build.VPADDW, build.VPSUBW, build.VPSRLW, 15}, {"32", build.VPADDD, build.VPSUBD, build.VPSRLD, 31},
		{"64", build.VPADDQ, build.VPSUBQ, build.VPSRLQ, 63},
	} {
		kernel("add"+width.name, 32, 32, func(l *loop) vector {
			x, y := load(l.a), load(l.b)
			sum := do(width.add, x, y)
			l.lose(shifted(width.shift, do(build.VPAND, do(build.VPXOR, x, sum), do(build.VPXOR, y, sum)), width.sign))
			return sum
		})
		kernel("subtract"+width.name, 32, 32, func(l *loop) vector {
			x, y := load(l.a), load(l.b)
			rest := do(width.subtract, x, y)
			l.lose(shifted(width.shift, do(build.VPAND, do(build.VPXOR, x, y), do(build.VPXOR, x, rest)), width.sign))
			return rest
		})
	}
	kernel("multiply16", 32, 32, func(l *loop) vector {
		x, y := load(l.a), load(l.b)
		product := do(build.VPMULLW, x, y)
		l.lose(do(build.VPXOR, do(build.VPMULHW, x, y), shifted(build.VPSRAW, product, 15)))
		return product
	})
	// A product that is small enough as a float, whatever its rounding, fits.
	kernel("multiply32", 32, 32, func(l *loop) vector {
		const twice = 1<<32 + 1
		x, y := load(l.a), load(l.b)
		rough := do(build.VMULPS, unary(build.VCVTDQ2PS, x), unary(build.VCVTDQ2PS, y))
		size := do(build.VPAND, rough, word(twice*(1<<31-1)))
		l.lose(do(build.VPCMPGTD, size, word(twice*uint64(math.Float32bits(2e9)))))
		return do(build.VPMULLD, x, y)
	})
	// p is 2^31, so adding it clears the upper half of a value that fits the lower.
	kernel("multiply64", 32, 32, func(l *loop) vector {
		x, y := load(l.a), load(l.b)
		l.lose(shifted(build.VPSRLQ, do(build.VPOR, do(build.VPADDQ, x, l.p), do(build.VPADDQ, y, l.p)), 32))
		return do(build.VPMULDQ, x, y)
	})
	// Values of 31 bits are multiplied by p and shifted by q. r is the divisor.
	quotient := func(l *loop, x vector) vector {
		l.lose(shifted(build.VPSRLQ, x, 31))
		return do(build.VPSRLVQ, do(build.VPMULUDQ, x, l.p), l.q)
	}
	kernel("quotient64", 32, 32, func(l *loop) vector { return quotient(l, load(l.a)) })
	kernel("remainder64", 32, 32, func(l *loop) vector {
		x := load(l.a)
		return do(build.VPSUBQ, x, do(build.VPMULUDQ, quotient(l, x), l.r))
	})
}

// eightDigits splits each number in two halves, and all halves again, and again.
func eightDigits() {
	const eachByte, eachWord, eachHalf = 0x0101_0101_0101_0101, 0x0001_0001_0001_0001, 0x0000_0001_0000_0001
	kernel("eightDigits", 32, 32, func(l *loop) vector {
		x := load(l.a)
		l.lose(shifted(build.VPSRLQ, do(build.VPOR, x, do(build.VPSUBQ, word(1e8-1), x)), 63))
		halve := func(quotient vector, multiply, shiftLeft ternary, divisor, bits uint64) {
			rest := do(build.VPSUBD, x, do(multiply, quotient, word(divisor)))
			x = do(build.VPOR, quotient, shifted(shiftLeft, rest, bits))
		}
		halve(shifted(build.VPSRLQ, do(build.VPMULUDQ, x, word(0xD1B71759)), 45), build.VPMULUDQ, build.VPSLLQ, 1e4, 32)
		hundreds := shifted(build.VPSRLW, do(build.VPMULHUW, x, word(5243*eachHalf)), 3)
		halve(hundreds, build.VPMULLW, build.VPSLLD, 100*eachHalf, 16)
		halve(do(build.VPMULHUW, x, word(6554*eachWord)), build.VPMULLW, build.VPSLLW, 10*eachWord, 8)
		return do(build.VPOR, x, word('0'*eachByte))
	})
}

// signs negates integers where they are negative, or everywhere if p has all bits set.
func signs() {
	negated := func(l *loop, x vector, greater, subtract ternary) vector {
		sign := do(build.VPOR, do(greater, l.zero, x), l.p)
		changed := do(subtract, do(build.VPXOR, x, sign), sign)
		l.lose(do(greater, l.zero, do(build.VPAND, x, changed))) // Only the least integer stays negative.
		return changed
	}
	greater32, greater64 := build.VPCMPGTD, build.VPCMPGTQ
	kernel("negate32", 32, 32, func(l *loop) vector { return negated(l, load(l.a), greater32, build.VPSUBD) })
	kernel("negate64", 32, 32, func(l *loop) vector { return negated(l, load(l.a), greater64, build.VPSUBQ) })
	kernel("negate128", 64, 64, func(l *loop) vector {
		return l.wide(negated(l, l.narrow(l.a), greater64, build.VPSUBQ))
	})
	// This is for floats. It clears the bits of p, and then flips those of q.
	kernel("changeBits", 32, 32, func(l *loop) vector { return do(build.VPXOR, do(build.VPANDN, l.p, load(l.a)), l.q) })
}

// extremes pick the greater integer, or the lesser if p has all bits set.
func extremes() {
	pick := func(l *loop, x, y vector, greater ternary) vector {
		return do(build.VPXOR, x, do(build.VPAND, do(build.VPXOR, x, y), do(build.VPXOR, do(greater, y, x), l.p)))
	}
	kernel("extreme32", 32, 32, func(l *loop) vector { return pick(l, load(l.a), load(l.b), build.VPCMPGTD) })
	kernel("extreme64", 32, 32, func(l *loop) vector { return pick(l, load(l.a), load(l.b), build.VPCMPGTQ) })
	kernel("extreme128", 64, 64, func(l *loop) vector {
		return l.wide(pick(l, l.narrow(l.a), l.narrow(l.b), build.VPCMPGTQ))
	})
}

// rounding scales by p, moves q away from zero, truncates, and scales back. r has the bit of the sign.
func rounding(name string, multiply, add, subtract, divide ternary, round func(_, _, _ operand.Op)) {
	kernel(name, 32, 32, func(l *loop) vector {
		scaled, whole := do(multiply, load(l.a), l.p), build.YMM()
		l.lose(do(subtract, scaled, scaled)) // That is 0 for a finite value.
		round(operand.Imm(towardZero), do(add, scaled, do(build.VPOR, do(build.VPAND, scaled, l.r), l.q)), whole)
		return do(divide, whole, l.p)
	})
}

func decimals() {
	// spreadSign fills each value of 128 bits with the sign of one of its words of 32.
	spreadSign := func(x vector, word uint64) vector {
		out := build.YMM()
		build.VPSHUFD(operand.Imm(0x55*word), shifted(build.VPSRAD, x, 31), out)
		return out
	}
	blend := func(x, signs vector, wordsOfSigns uint64) vector {
		out := build.YMM()
		build.VPBLENDD(operand.Imm(wordsOfSigns), signs, x, out)
		return out
	}
	kernel("multiply128", 32, 32, func(l *loop) vector {
		x, y := load(l.a), load(l.b)
		for _, factor := range []vector{x, y} {
			l.lose(do(build.VPXOR, factor, blend(factor, spreadSign(factor, 0), 0xEE)))
		}
		product := do(build.VPMULDQ, x, y)
		return blend(product, spreadSign(product, 1), 0xCC)
	})
	kernel("narrow128", 64, 32, func(l *loop) vector { return inOrder(l.narrow(l.a)) })
}

func load(from operand.Mem) vector {
	out := build.YMM()
	build.VMOVDQU(from, out)
	return out
}

// do returns x and y under an instruction, in the order of Intel's manual. avo's functions have two signatures.
func do[F ~func(...operand.Op) | func(_, _, _ operand.Op)](instruction F, x, y vector) vector {
	out := build.YMM()
	emit(instruction, y, x, out)
	return out
}

func emit(instruction any, operands ...operand.Op) {
	values := make([]reflect.Value, len(operands))
	for i, own := range operands {
		values[i] = reflect.ValueOf(own)
	}
	reflect.ValueOf(instruction).Call(values)
}

func shifted(instruction ternary, x vector, count uint64) vector {
	out := build.YMM()
	instruction(operand.Imm(count), x, out)
	return out
}

func (l *loop) lose(bits vector) { build.VPOR(bits, l.lost, l.lost) }

func spread(name string) vector {
	narrow, wide := build.XMM(), build.YMM()
	build.VMOVQ(build.Load(build.Param(name), build.GP64()), narrow)
	build.VPBROADCASTQ(narrow, wide)
	return wide
}

// kernel emits a loop whose turns read and write so many bytes. One byte takes the signs of 8 words of 32 bits.
func kernel(name string, read, written uint64, turn func(*loop) vector) {
	build.TEXT(name, build.NOSPLIT, "func(out, a, b *byte, turns int, p, q, r uint64) (ok bool)")
	build.Pragma("noescape")
	pointer := func(name string) operand.Mem { return operand.Mem{Base: build.Load(build.Param(name), build.GP64())} }
	out, turns := pointer("out"), build.Load(build.Param("turns"), build.GP64())
	l := &loop{a: pointer("a"), b: pointer("b"), p: spread("p"), q: spread("q"), r: spread("r")}
	l.zero, l.lost = do(build.VPXOR, l.p, l.p), do(build.VPXOR, l.p, l.p)

	build.Label("turn")
	switch result := turn(l); written {
	case 64:
		build.VMOVDQU(l.second, out.Offset(32))
		fallthrough
	case 16, 32:
		prefetch.Beyond(out)
		build.VMOVDQU(result, out)
	case 1:
		signs := build.GP32()
		build.VMOVMSKPS(result, signs)
		build.MOVB(signs.As8(), out)
	}
	build.ADDQ(operand.U32(read), l.a.Base)
	build.ADDQ(operand.U32(read), l.b.Base)
	build.ADDQ(operand.Imm(written), out.Base)
	build.DECQ(turns)
	build.JNZ(operand.LabelRef("turn"))

	ok := build.GP8()
	build.VPTEST(l.lost, l.lost)
	build.SETEQ(ok)
	build.Store(ok, build.ReturnIndex(0))
	build.VZEROUPPER()
	build.RET()
}
