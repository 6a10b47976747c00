// Command fsst generates the kernel that expands FSST codes, a block of 32 at a time.
//
// A CPU with speculative store bypass off, as most cloud hosts have it, lets no load pass a store
// whose address is still unknown. So vector instructions work out where each symbol goes a block
// ahead, and what is left for each code is a look-up and a store.
package main

//go:generate go run . -pkg fsst -out ../../../engine/internal/kernel/fsst/expand_amd64.s -stubs ../../../engine/internal/kernel/fsst/expand_amd64.go

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/prefetch"
)

const (
	stepsOffset = 2 * 256 * 8 // of Table.steps
	block       = 32
	half        = block / 2
	group       = 8
)

type expander struct {
	table, out, codes, marks reg.Register
	at                       reg.GPVirtual
	// For each code of a block, where its text starts and ends in its half's. Both are bytes on the stack.
	starts, ends operand.Mem
	// For each code, its symbol's place in the table. These are 16-bit words on the stack.
	places operand.Mem
	// Constants, and of the block that was placed last: its codes, and which are escapes or come after one.
	ones, sixteens, placed, escapes, escaped reg.VecVirtual
	// Whether any code has been both.
	both reg.VecVirtual
}

func main() {
	build.TEXT("expandBlocks", build.NOSPLIT, "func(table *uint64, out *byte, at uint32, codes *byte, blocks int, marks *uint32) (end uint32, misled bool)")
	build.Pragma("noescape")
	e := expander{at: build.GP64(), starts: build.AllocLocal(block), ends: build.AllocLocal(block)}
	e.table = build.Load(build.Param("table"), build.GP64())
	e.out = build.Load(build.Param("out"), build.GP64())
	e.codes = build.Load(build.Param("codes"), build.GP64())
	e.marks = build.Load(build.Param("marks"), build.GP64())
	build.Load(build.Param("at"), e.at.As32())
	blocks := build.Load(build.Param("blocks"), build.GP64())
	e.ones, e.sixteens, e.escapes = everyByte(1), everyByte(16), everyByte(0)
	e.places, e.placed, e.escaped, e.both = build.AllocLocal(2*block), build.YMM(), build.YMM(), everyByte(0)
	e.place(0)

	build.Label("block")
	e.index()
	// Only these four have a second byte that can be read alone.
	places := [...]struct{ word, low, high reg.Register }{
		{reg.RAX, reg.AL, reg.AH}, {reg.RBX, reg.BL, reg.BH}, {reg.RCX, reg.CL, reg.CH}, {reg.RDX, reg.DL, reg.DH},
	}
	for i, p := range places {
		build.MOVQ(e.starts.Offset(group*i), p.word)
	}
	bases := e.mark()
	e.place(block)
	for i, p := range places {
		var symbols [group]reg.Register
		for j := range symbols {
			symbols[j] = build.XMM()
			build.MOVWLZX(e.places.Offset(2*(group*[...]int{0, 2, 1, 3}[i]+j)), reg.ESI)
			build.VMOVQ(operand.Mem{Base: e.table, Index: reg.RSI, Scale: 8}, symbols[j])
		}
		for j, symbol := range symbols {
			if j > 0 && j%2 == 0 {
				build.SHRQ(operand.Imm(16), p.word)
			}
			build.MOVBLZX([]reg.Register{p.low, p.high}[j%2], reg.ESI)
			build.VMOVQ(symbol, operand.Mem{Base: bases[group*i/half], Index: reg.RSI, Scale: 1})
		}
	}
	build.ADDQ(operand.Imm(block), e.codes)
	build.ADDQ(operand.U32(4*block), e.marks)
	build.DECQ(blocks)
	build.JNZ(operand.LabelRef("block"))

	build.Store(e.at.As32(), build.Return("end"))
	build.VPTEST(e.both, e.both)
	build.SETNE(reg.AL)
	build.Store(reg.AL, build.Return("misled"))
	build.VZEROUPPER()
	build.RET()
	build.Generate()
}

func everyByte(value uint32) reg.VecVirtual {
	word, vector := build.GP32(), build.YMM()
	build.MOVL(operand.U32(value), word)
	build.VMOVD(word, vector.AsX())
	build.VPBROADCASTB(vector.AsX(), vector)
	return vector
}

// index fills places for the block that was placed last. Its second and third groups change places.
func (e expander) index() {
	high, words := build.YMM(), build.YMM()
	build.VPAND(e.escapes, e.escaped, words)
	build.VPOR(words, e.both, e.both)
	build.VPAND(e.ones, e.escaped, high)
	build.VPUNPCKLBW(high, e.placed, words)
	build.VMOVDQU(words, e.places)
	build.VPUNPCKHBW(high, e.placed, words)
	build.VMOVDQU(words, e.places.Offset(block))
}

// mark stores the block's marks and moves `at` past it. It returns where the text of each half goes.
func (e expander) mark() (bases [2]reg.Register) {
	for h := range bases {
		first := build.YMM()
		bases[h] = build.GP64()
		build.LEAQ(operand.Mem{Base: e.out, Index: e.at, Scale: 1}, bases[h])
		prefetch.Beyond(operand.Mem{Base: bases[h]})
		build.VMOVD(e.at.As32(), first.AsX())
		build.VPBROADCASTD(first.AsX(), first)
		for code := h * half; code < (h+1)*half; code += group {
			marks := build.YMM()
			build.VPMOVZXBD(e.starts.Offset(code), marks)
			build.VPADDD(first, marks, marks)
			build.VMOVDQU(marks, operand.Mem{Base: e.marks, Disp: 4 * code})
		}
		build.MOVBLZX(e.ends.Offset((h+1)*half-1), reg.ESI)
		build.ADDQ(reg.RSI, e.at)
	}
	return bases
}

// place fills starts and ends for the block that lies so many codes ahead.
func (e expander) place(ahead int) {
	lengths, sums, shifted := e.lengths(ahead), build.YMM(), build.YMM()
	build.VMOVDQA(lengths, sums)
	for bytes := uint64(1); bytes < half; bytes *= 2 {
		build.VPSLLDQ(operand.Imm(bytes), sums, shifted)
		build.VPADDB(shifted, sums, sums)
	}
	build.VMOVDQU(sums, e.ends)
	build.VPSUBB(lengths, sums, sums)
	build.VMOVDQU(sums, e.starts)
}

// lengths looks up the length of each code's text, as Table.steps explains.
func (e expander) lengths(ahead int) reg.VecVirtual {
	codes, index, lengths, scratch, all := e.placed, build.YMM(), build.YMM(), build.YMM(), build.YMM()
	build.VMOVDQU(operand.Mem{Base: e.codes, Disp: ahead}, codes)
	build.VPSLLW(operand.Imm(7), e.ones, scratch)
	build.VPANDN(codes, scratch, index)
	for row := range 8 {
		found := lengths
		if row > 0 {
			found = scratch
			build.VPSUBB(e.sixteens, index, index)
		}
		build.VBROADCASTI128(operand.Mem{Base: e.table, Disp: stepsOffset + 16*row}, found)
		build.VPSHUFB(index, found, found)
		if row > 0 {
			build.VPXOR(found, lengths, lengths)
		}
	}
	build.VPSRLW(operand.Imm(4), lengths, scratch)
	build.VPBLENDVB(codes, scratch, lengths, lengths)
	build.VPSUBB(e.ones, e.sixteens, scratch)
	build.VPAND(scratch, lengths, lengths)

	build.Comment("The byte after an escape stands for itself")
	build.VPCMPEQB(all, all, all)
	build.VPCMPEQB(all, codes, all)
	build.VPERM2I128(operand.Imm(0x21), all, e.escapes, scratch)
	build.VPALIGNR(operand.Imm(15), scratch, all, e.escaped)
	build.VMOVDQA(all, e.escapes)
	build.VPBLENDVB(e.escaped, e.ones, lengths, lengths)
	return lengths
}
