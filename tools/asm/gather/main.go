// Command gather generates the kernels that copy picked values. Those that take eight at a time stop before
// the first group that holds a pick out of range, and return how many picks they have served.
package main

//go:generate go run . -pkg gather -out ../../../engine/internal/kernel/gather/gather_amd64.s -stubs ../../../engine/internal/kernel/gather/gather_amd64.go

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/prefetch"
)

const (
	group        = 8
	vectorBytes  = 32
	paddedShift  = 5  // log2 of the size of a Padded
	lengthOffset = 28 // of Padded.Length
)

func main() {
	words(4)
	words(8)
	words(16)
	short(16, build.XMM)
	short(32, build.YMM)
	variable()
	pieces()
	falls()
	add()
	setBits()
	build.Generate()
}

func load(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

func broadcast(name string) reg.VecVirtual {
	wide := build.YMM()
	build.VMOVD(build.Load(build.Param(name), build.GP32()), wide.AsX())
	build.VPBROADCASTD(wide.AsX(), wide)
	return wide
}

// eachGroup emits the loop. Body runs for each group whose picks, plus shift if any, are at most `last`.
func eachGroup(shift reg.Register, body func(pick func(i int) operand.Mem, done reg.Register)) {
	picks, count, last, done := load("picks"), load("count"), broadcast("last"), build.GP64()
	build.XORQ(done, done)
	pick := func(i int) operand.Mem { return operand.Mem{Base: picks, Index: done, Scale: 4, Disp: 4 * i} }

	build.Label("group")
	chosen := build.YMM()
	build.VMOVDQU(pick(0), chosen)
	if shift != nil {
		build.VPADDD(shift, chosen, chosen)
	}
	build.VPMAXUD(last, chosen, chosen)
	build.VPXOR(last, chosen, chosen)
	build.VPTEST(chosen, chosen)
	build.JNZ(operand.LabelRef("end"))
	body(pick, done)
	build.ADDQ(operand.Imm(group), done)
	build.CMPQ(done, count)
	build.JB(operand.LabelRef("group"))

	build.Label("end")
	build.Store(done, build.ReturnIndex(0))
	build.VZEROUPPER()
	build.RET()
}

func words(width int) {
	build.TEXT(fmt.Sprintf("gather%d", 8*width), build.NOSPLIT, "func(to, from *byte, picks *uint32, count int, shift, last uint32) int")
	build.Pragma("noescape")
	to, from, shift := load("to"), load("from"), build.Load(build.Param("shift"), build.GP32())
	move, register := build.MOVQ, func() reg.Register { return build.GP64() }
	if width == 4 {
		move, register = build.MOVL, func() reg.Register { return build.GP32() }
	}
	eachGroup(broadcast("shift"), func(pick func(int) operand.Mem, done reg.Register) {
		if width == 16 {
			pairs(to, from, shift, pick)
			return
		}
		prefetch.Beyond(operand.Mem{Base: to, Index: done, Scale: uint8(width)})
		for i := range group {
			at, value := build.GP64(), register()
			build.MOVL(pick(i), at.As32())
			build.ADDL(shift, at.As32())
			move(operand.Mem{Base: from, Index: at, Scale: uint8(width)}, value)
			move(value, operand.Mem{Base: to, Index: done, Scale: uint8(width), Disp: width * i})
		}
	})
}

// pairs copies a group of values that are too wide for an address to scale by, and moves `to` past them.
func pairs(to, from, shift reg.Register, pick func(int) operand.Mem) {
	prefetch.Beyond(operand.Mem{Base: to})
	prefetch.Beyond(operand.Mem{Base: to, Disp: 64})
	for i := range group {
		at, value := build.GP64(), build.XMM()
		build.MOVL(pick(i), at.As32())
		build.ADDL(shift, at.As32())
		build.ADDQ(at, at)
		build.VMOVDQU(operand.Mem{Base: from, Index: at, Scale: 8}, value)
		build.VMOVDQU(value, operand.Mem{Base: to, Disp: 16 * i})
	}
	build.ADDQ(operand.U32(16*group), to)
}

// add stores count offsets, a whole number of groups, each with a shift added.
func add() {
	build.TEXT("addToAll", build.NOSPLIT, "func(to, from *uint32, count int, shift uint32)")
	build.Pragma("noescape")
	to, from, count, shift, sum := load("to"), load("from"), load("count"), broadcast("shift"), build.YMM()

	build.Label("group")
	build.VPADDD(operand.Mem{Base: from}, shift, sum)
	build.VMOVDQU(sum, operand.Mem{Base: to})
	build.ADDQ(operand.Imm(vectorBytes), from)
	build.ADDQ(operand.Imm(vectorBytes), to)
	build.SUBQ(operand.Imm(group), count)
	build.JA(operand.LabelRef("group"))
	build.VZEROUPPER()
	build.RET()
}

// short loads a whole group before it stores any of it, for the reason that the FSST kernels give.
// It moves so many bytes of each value.
func short(width int, vector func() reg.VecVirtual) {
	build.TEXT(fmt.Sprint("gatherShort", width), build.NOSPLIT, "func(out *byte, at uint32, ends *uint32, from *byte, picks *uint32, count int, last uint32) int")
	build.Pragma("noescape")
	next, from, ends, position := load("out"), load("from"), load("ends"), broadcast("at")
	eachGroup(nil, func(pick func(int) operand.Mem, done reg.Register) {
		var values, lengths [group]reg.Register
		sums, shifted, wide := build.XMM(), build.XMM(), build.YMM()
		build.VPXOR(sums, sums, sums)
		for i := range group {
			at := build.GP64()
			length := operand.Mem{Base: from, Index: at, Scale: 1, Disp: lengthOffset}
			values[i], lengths[i] = vector(), at
			build.MOVL(pick(i), at.As32())
			build.SHLQ(operand.Imm(paddedShift), at)
			build.VMOVDQU(operand.Mem{Base: from, Index: at, Scale: 1}, values[i])
			build.VPINSRB(operand.Imm(uint64(i)), length, sums, sums)
			build.MOVBQZX(length, at)
		}
		for _, bits := range []uint64{8, 16, 32} {
			build.VPSLLQ(operand.Imm(bits), sums, shifted)
			build.VPADDB(shifted, sums, sums)
		}
		build.VPMOVZXBD(sums, wide)
		build.VPADDD(position, wide, wide)
		build.VMOVDQU(wide, operand.Mem{Base: ends, Index: done, Scale: 4})
		prefetch.Beyond(operand.Mem{Base: ends, Index: done, Scale: 4})
		prefetch.Beyond(operand.Mem{Base: next})
		build.VPSHUFD(operand.Imm(0xFF), wide, wide)
		build.VPERMQ(operand.Imm(0xFF), wide, position)
		for i := range group {
			build.VMOVDQU(values[i], operand.Mem{Base: next})
			build.ADDQ(lengths[i], next)
		}
	})
}

// variable copies whole vectors, since too much costs less than a branch on the length. It stops before a
// value that ends past a limit, and checks nothing else.
func variable() {
	build.TEXT("gatherVariable", build.NOSPLIT, "func(out *byte, at uint32, ends *uint32, from *byte, limit int, offsets, picks *uint32, count int, shift uint32) int")
	build.Pragma("noescape")
	out, ends, from, offsets, picks, count := load("out"), load("ends"), load("from"), load("offsets"), load("picks"), load("count")
	at, end, start, done, bytes := build.GP64(), build.GP64(), build.GP64(), build.GP64(), build.YMM()
	shift := build.Load(build.Param("shift"), build.GP32())
	build.Load(build.Param("at"), end.As32())
	limit := load("limit")
	build.XORQ(done, done)

	build.Label("value")
	build.MOVL(end.As32(), at.As32())
	build.MOVL(operand.Mem{Base: picks, Index: done, Scale: 4}, start.As32())
	build.ADDL(shift, start.As32())
	build.MOVL(operand.Mem{Base: offsets, Index: start, Scale: 4, Disp: 4}, end.As32())
	build.MOVL(operand.Mem{Base: offsets, Index: start, Scale: 4}, start.As32())
	build.CMPQ(end, limit)
	build.JA(operand.LabelRef("end"))
	build.SUBQ(start, end)
	build.ADDQ(at, end)
	build.MOVL(end.As32(), operand.Mem{Base: ends, Index: done, Scale: 4})

	build.Label("vector")
	build.VMOVDQU(operand.Mem{Base: from, Index: start, Scale: 1}, bytes)
	build.VMOVDQU(bytes, operand.Mem{Base: out, Index: at, Scale: 1})
	build.ADDQ(operand.Imm(vectorBytes), start)
	build.ADDQ(operand.Imm(vectorBytes), at)
	build.CMPQ(at, end)
	build.JB(operand.LabelRef("vector"))
	build.INCQ(done)
	build.CMPQ(done, count)
	build.JB(operand.LabelRef("value"))

	build.Label("end")
	build.Store(done, build.ReturnIndex(0))
	build.VZEROUPPER()
	build.RET()
}

// falls reports whether any of count offsets, a whole number of groups, is above the one after it.
func falls() {
	build.TEXT("falls", build.NOSPLIT, "func(offsets *uint32, count int) bool")
	build.Pragma("noescape")
	offsets, count := load("offsets"), load("count")
	next, larger, differences, found := build.YMM(), build.YMM(), build.YMM(), build.GP8()
	build.VPXOR(differences, differences, differences)

	build.Label("group")
	build.VMOVDQU(operand.Mem{Base: offsets, Disp: 4}, next)
	build.VPMAXUD(operand.Mem{Base: offsets}, next, larger)
	build.VPXOR(next, larger, larger)
	build.VPOR(larger, differences, differences)
	build.ADDQ(operand.Imm(vectorBytes), offsets)
	build.SUBQ(operand.Imm(group), count)
	build.JA(operand.LabelRef("group"))

	build.VPTEST(differences, differences)
	build.SETNE(found)
	build.Store(found, build.ReturnIndex(0))
	build.VZEROUPPER()
	build.RET()
}

// setBits lists the set bits of some words a byte at a time, from a table of each byte's, and returns their number.
func setBits() {
	build.TEXT("setBits", build.NOSPLIT, "func(to *uint32, bitmap *byte, words int, places *byte) int")
	build.Pragma("noescape")
	to, bitmap, words, places := load("to"), load("bitmap"), load("words"), load("places")
	count, word, first, eights := build.GP64(), build.GP64(), build.YMM(), build.YMM()
	build.MOVL(operand.U32(group), word.As32())
	build.VMOVD(word.As32(), eights.AsX())
	build.VPBROADCASTD(eights.AsX(), eights)
	build.VPXOR(first, first, first)
	build.XORQ(count, count)

	build.Label("word")
	build.MOVQ(operand.Mem{Base: bitmap}, word)
	build.TESTQ(word, word)
	build.JZ(operand.LabelRef("empty"))
	var found, counts [8]reg.Register
	for i := range found {
		one := build.GP64()
		found[i], counts[i] = build.YMM(), one
		build.MOVBLZX(operand.Mem{Base: bitmap, Disp: i}, one.As32())
		build.VPMOVZXBD(operand.Mem{Base: places, Index: one, Scale: 8}, found[i])
		build.VPADDD(first, found[i], found[i])
		build.VPADDD(eights, first, first)
		build.POPCNTL(one.As32(), one.As32())
	}
	for i := range found {
		build.VMOVDQU(found[i], operand.Mem{Base: to, Index: count, Scale: 4})
		build.ADDQ(counts[i], count)
	}

	build.Label("next")
	build.ADDQ(operand.Imm(8), bitmap)
	build.DECQ(words)
	build.JNZ(operand.LabelRef("word"))
	build.Store(count, build.ReturnIndex(0))
	build.VZEROUPPER()
	build.RET()

	build.Label("empty")
	skipped := build.YMM()
	build.VPSLLD(operand.Imm(3), eights, skipped)
	build.VPADDD(skipped, first, first)
	build.JMP(operand.LabelRef("next"))
}
