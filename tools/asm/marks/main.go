// Command marks generates the AVX2 kernels that give each byte of a text a bit, and list the bits that are set.
package main

//go:generate go run . -pkg marks -out ../../../engine/internal/kernel/marks/marks_amd64.s -stubs ../../../engine/internal/kernel/marks/marks_amd64.go

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	keepSet()
	indexSet()
	markProbes()
	positions()
	build.Generate()
}

func start(name, signature string) {
	build.TEXT(name, build.NOSPLIT, signature)
	build.Pragma("noescape")
}

func load(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

func spread(word reg.Register) reg.VecVirtual {
	wide := build.YMM()
	build.VMOVQ(word, wide.AsX())
	build.VPBROADCASTQ(wide.AsX(), wide)
	return wide
}

func constant(bits uint64) reg.VecVirtual {
	word := build.GP64()
	build.MOVQ(operand.U64(bits), word)
	return spread(word)
}

// members returns what gives the bits of 32 bytes of text. A byte's low nibble picks a byte of the set, from its
// second half if the top bit is set, and the other three bits pick a bit of that.
func members() func(text operand.Mem) reg.GPVirtual {
	set, low, high := operand.Mem{Base: load("set")}, build.YMM(), build.YMM()
	build.VBROADCASTI128(set, low)
	build.VBROADCASTI128(set.Offset(16), high)
	top, nibble, powers := constant(0x8080808080808080), constant(0x0F0F0F0F0F0F0F0F), constant(0x8040201008040201)
	return func(text operand.Mem) reg.GPVirtual {
		bytes, row, other, bits := build.YMM(), build.YMM(), build.YMM(), build.GP64()
		build.VMOVDQU(text, bytes)
		build.VPSHUFB(bytes, low, row)
		build.VPXOR(bytes, top, other)
		build.VPSHUFB(other, high, other)
		build.VPOR(other, row, row)
		build.VPSRLW(operand.Imm(4), bytes, bytes)
		build.VPAND(nibble, bytes, bytes)
		build.VPSHUFB(bytes, powers, bytes)
		build.VPAND(bytes, row, row)
		build.VPCMPEQB(bytes, row, row)
		build.VPMOVMSKB(row, bits.As32())
		return bits
	}
}

// eachWord emits a loop that makes a word of bits from 64 bytes, and stores it or ANDs it.
func eachWord(text reg.Register, store func(bits, to operand.Op), bitsAt func(operand.Mem) reg.GPVirtual) {
	words, count := load("words"), load("count")
	build.Label("word")
	first, second := bitsAt(operand.Mem{Base: text}), bitsAt(operand.Mem{Base: text, Disp: 32})
	build.SHLQ(operand.Imm(32), second)
	build.ORQ(second, first)
	store(first, operand.Mem{Base: words})
	build.ADDQ(operand.Imm(64), text)
	build.ADDQ(operand.Imm(8), words)
	build.DECQ(count)
	build.JNZ(operand.LabelRef("word"))
	build.VZEROUPPER()
	build.RET()
}

func keepSet() {
	start("keepSet", "func(words *uint64, text *byte, count int, set *byte)")
	eachWord(load("text"), build.ANDQ, members())
}

// indexSet searches a multiple of 32 bytes, and returns their number if none is in the set.
func indexSet() {
	start("indexSet", "func(text *byte, size int, set *byte) int")
	text, size, at, bitsAt := load("text"), load("size"), build.GP64(), members()
	build.XORQ(at, at)
	build.Label("vector")
	bits := bitsAt(operand.Mem{Base: text, Index: at, Scale: 1})
	build.TESTQ(bits, bits)
	build.JNZ(operand.LabelRef("found"))
	build.ADDQ(operand.Imm(32), at)
	build.CMPQ(at, size)
	build.JL(operand.LabelRef("vector"))
	build.JMP(operand.LabelRef("done"))
	build.Label("found")
	build.TZCNTQ(bits, bits)
	build.ADDQ(bits, at)
	build.Label("done")
	build.Store(at, build.ReturnIndex(0))
	build.VZEROUPPER()
	build.RET()
}

// markProbes marks where the text has the first byte of a needle, and those at the distances middle and last.
func markProbes() {
	start("markProbes", "func(words *uint64, text *byte, count int, needle *byte, middle, last int)")
	needle, zero := load("needle"), build.GP64()
	build.XORQ(zero, zero)
	distances, wanted := []reg.Register{zero, load("middle"), load("last")}, []reg.VecVirtual(nil)
	for i, distance := range distances {
		wanted = append(wanted, build.YMM())
		build.VPBROADCASTB(operand.Mem{Base: needle, Index: distance, Scale: 1}, wanted[i])
	}
	eachWord(load("text"), build.MOVQ, func(text operand.Mem) reg.GPVirtual {
		all, one, bits := build.YMM(), build.YMM(), build.GP64()
		build.VPCMPEQB(text, wanted[0], all)
		for i, distance := range distances[1:] {
			build.VPCMPEQB(text.Idx(distance, 1), wanted[i+1], one)
			build.VPAND(one, all, all)
		}
		build.VPMOVMSKB(all, bits.As32())
		return bits
	})
}

// positions writes a group at a time, since too many cost less than a branch on their number.
func positions() {
	const group = 8
	start("positions", "func(out *uint32, words *uint64, count int, first int)")
	out, words, count, first := load("out"), load("words"), load("count"), load("first")
	word, next := build.GP64(), build.GP64()
	build.Label("word")
	build.MOVQ(operand.Mem{Base: words}, word)
	build.POPCNTQ(word, next)
	build.JZ(operand.LabelRef("next"))
	build.LEAQ(operand.Mem{Base: out, Index: next, Scale: 4}, next)
	build.Label("group")
	for i := range group {
		at := build.GP64()
		build.TZCNTQ(word, at)
		build.ADDQ(first, at)
		build.MOVL(at.As32(), operand.Mem{Base: out, Disp: 4 * i})
		build.BLSRQ(word, word)
	}
	build.ADDQ(operand.Imm(4*group), out)
	build.CMPQ(out, next)
	build.JB(operand.LabelRef("group"))
	build.MOVQ(next, out)
	build.Label("next")
	build.ADDQ(operand.Imm(64), first)
	build.ADDQ(operand.Imm(8), words)
	build.DECQ(count)
	build.JNZ(operand.LabelRef("word"))
	build.RET()
}
