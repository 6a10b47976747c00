// Command powers generates the AVX2 twins of the loops for logarithms, exponentials and sines, step for step.
package main

//go:generate go run . -pkg powers -out ../../../engine/internal/kernel/powers/powers_amd64.s -stubs ../../../engine/internal/kernel/powers/powers_amd64.go

import (
	"fmt"
	"math"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These are those of package powers.
const (
	stepBits      = 7
	steps         = 1 << stepBits
	leastFraction = 0x3FE6_9000_0000_0000
	ln2High       = 0x1.62e42fefp-1
	ln2Low        = math.Ln2 - ln2High
	rounder       = 0x1.8p52
)

type vector = reg.VecVirtual

func main() {
	kernel("logsOf", logs)
	kernel("expsOf", exps)
	kernel("scaledSums", sums)
	kernel("wavesOf", waves)
	kernel("slopesToAngles", angles)
	areas()
	build.Generate()
}

// logs reads at c, and writes at a and b.
func logs(table, a, b, c operand.Mem) {
	past := subtractWords(and(load(c), word(1<<63-1)), word(leastFraction))
	// Or-ing a small integer into 2^52 adds it to that float.
	exponent := subtract(or(shiftRight(addWords(past, word(1023<<52)), 52), number(0x1p52)), number(0x1p52+1023))
	step := and(shiftRight(past, 52-stepBits), word(steps-1))
	rows := rowsOf(table, addWords(step, addWords(step, step)))
	inverse, highOfStep := gather(rows, 0)
	_, lowOfStep := gather(rows, 8)
	fraction := addWords(and(past, word(1<<52-1)), word(leastFraction))
	upper := and(fraction, word(1<<64-1<<27))
	first, second := subtract(multiply(upper, inverse), number(1)), multiply(subtract(fraction, upper), inverse)
	r := add(first, second)
	rest := add(subtract(first, r), second)
	small := add(add(times(exponent, ln2Low), lowOfStep), subtract(rest, multiply(rest, r)))
	short := and(r, word(1<<64-1<<27))
	half := multiply(times(short, 0.5), short)
	whole := add(times(exponent, ln2High), highOfStep)
	linear := add(whole, r)
	high := subtract(linear, half)
	lost := add(add(subtract(whole, linear), r), subtract(subtract(linear, high), half))
	lost = subtract(lost, multiply(times(subtract(r, short), 0.5), add(r, short)))
	square := multiply(r, r)
	term := func(even, odd float64) vector { return subtract(number(even), times(r, odd)) }
	series := add(term(1./3, 1./4), multiply(square, add(term(1./5, 1./6), multiply(square, term(1./7, 1./8)))))
	build.VMOVDQU(high, a)
	build.VMOVDQU(add(add(small, lost), multiply(multiply(square, r), series)), b)
}

// exps reads at b and c, and writes at a.
func exps(table, a, b, c operand.Mem) {
	high := load(b)
	rounded := add(times(high, steps/math.Ln2), number(rounder))
	whole := subtract(rounded, number(rounder))
	r := add(subtract(subtract(high, times(whole, ln2High/steps)), times(whole, ln2Low/steps)), load(c))
	step, square := and(rounded, word(steps-1)), multiply(r, r)
	value, tail := gather(rowsOf(table, addWords(step, step)), 0)
	scale := addWords(value, shiftLeft(shiftRight(rounded, stepBits), 52))
	term := func(even, odd float64) vector { return add(number(even), times(r, odd)) }
	series := multiply(square, add(term(0.5, 1./6), multiply(square, term(1./24, 1./120))))
	build.VMOVDQU(add(scale, multiply(scale, add(add(tail, r), series))), a)
}

// sums multiplies the sum of b and c by that of the table's two floats, and writes at a.
func sums(table, a, b, c operand.Mem) {
	high, first := load(b), spread(table)
	result := add(multiply(load(c), first), multiply(high, spread(table.Offset(8))))
	build.VFMADD231PD(first, high, result)
	build.VMOVDQU(result, a)
}

// kernel emits a loop over the vectors of three blocks.
func kernel(name string, turn func(table, a, b, c operand.Mem)) {
	build.TEXT(name, build.NOSPLIT, "func(table, a, b, c *float64, turns int)")
	build.Pragma("noescape")
	at, turns := build.GP64(), build.Load(build.Param("turns"), build.GP64())
	base := func(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }
	block := func(name string) operand.Mem { return operand.Mem{Base: base(name), Index: at, Scale: 1} }
	table, a, b, c := operand.Mem{Base: base("table")}, block("a"), block("b"), block("c")
	build.XORQ(at, at)
	build.Label("turn")
	turn(table, a, b, c)
	build.ADDQ(operand.Imm(32), at)
	build.DECQ(turns)
	build.JNZ(operand.LabelRef("turn"))
	build.VZEROUPPER()
	build.RET()
}

var constants = map[uint64]operand.Mem{}

// word has some bits in every lane.
func word(bits uint64) vector {
	if _, known := constants[bits]; !known {
		constants[bits] = build.ConstData(fmt.Sprintf("bits%016x", bits), operand.U64(bits))
	}
	return spread(constants[bits])
}

func spread(from operand.Mem) vector {
	out := build.YMM()
	build.VPBROADCASTQ(from, out)
	return out
}

func number(x float64) vector { return word(math.Float64bits(x)) }

func load(from operand.Mem) vector {
	out := build.YMM()
	build.VMOVDQU(from, out)
	return out
}

// rowsOf returns the addresses that lie so many floats into a table.
func rowsOf(table operand.Mem, places vector) (rows [4]operand.Mem) {
	upper := build.XMM()
	build.VEXTRACTI128(operand.Imm(1), places, upper)
	for i, half := range []reg.Register{places.AsX(), upper} {
		first, second := build.GP64(), build.GP64()
		build.VMOVQ(half, first)
		build.VPEXTRQ(operand.Imm(1), half, second)
		rows[2*i], rows[2*i+1] = table.Idx(first, 8), table.Idx(second, 8)
	}
	return rows
}

// gather reads two neighbouring floats of each row. VGATHERQPD is slow on AMD's processors.
func gather(rows [4]operand.Mem, offset int) (firsts, seconds vector) {
	pairs := [2]vector{build.YMM(), build.YMM()}
	for i, pair := range pairs {
		build.VMOVDQU(rows[i].Offset(offset), pair.AsX())
		build.VINSERTI128(operand.Imm(1), rows[i+2].Offset(offset), pair, pair)
	}
	return binary(build.VUNPCKLPD)(pairs[0], pairs[1]), binary(build.VUNPCKHPD)(pairs[0], pairs[1])
}

func binary(instruction func(...operand.Op)) func(x, y vector) vector {
	return func(x, y vector) vector {
		out := build.YMM()
		instruction(y, x, out)
		return out
	}
}

var (
	add, subtract, multiply = binary(build.VADDPD), binary(build.VSUBPD), binary(build.VMULPD)
	addWords, subtractWords = binary(build.VPADDQ), binary(build.VPSUBQ)
	and, or, xor            = binary(build.VANDPD), binary(build.VORPD), binary(build.VXORPD)
	divide                  = binary(build.VDIVPD)
)

func times(x vector, factor float64) vector { return multiply(x, number(factor)) }

func shift(instruction func(...operand.Op)) func(x vector, count uint64) vector {
	return func(x vector, count uint64) vector {
		out := build.YMM()
		instruction(operand.Imm(count), x, out)
		return out
	}
}

var shiftLeft, shiftRight = shift(build.VPSLLQ), shift(build.VPSRLQ)
