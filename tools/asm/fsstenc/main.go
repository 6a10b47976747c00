// Command fsstenc generates the kernels that join values, compress several stretches of the text side by side,
// and cut the result into values.
package main

//go:generate go run . -pkg fsstenc -out ../../../engine/internal/kernel/fsst/fsstenc/encode_amd64.s -stubs ../../../engine/internal/kernel/fsst/fsstenc/encode_amd64.go

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// The layout of fsstenc's lookup and lane.
const (
	hashBits   = 11
	hashFactor = 0x9E3779<<8 - 1<<32
	longMasks  = 8 << hashBits
	longSteps  = 16 << hashBits
	shortSteps = 20 << hashBits
	laneCount  = 5
	laneBytes  = 16
	separator  = 0xFE
)

// lane holds addresses, not indices: there are no registers left for the bases.
type lane struct{ text, codes reg.GPVirtual }

func main() {
	joinValues()
	encodeLanes()
	separate()
	build.Generate()
}

// joinValues copies some values, each with a separator after it. It reads and writes up to 64 bytes past each,
// so that few are long enough to need a branch.
func joinValues() {
	build.TEXT("joinValues", build.NOSPLIT, "func(joined, text *byte, offsets *uint32, values int)")
	build.Pragma("noescape")
	joined, text, offsets, values := load("joined"), load("text"), load("offsets"), load("values")
	at, end := build.GP64(), build.GP64()

	build.Label("value")
	build.MOVL(operand.Mem{Base: offsets}, at.As32())
	build.MOVL(operand.Mem{Base: offsets, Disp: 4}, end.As32())
	build.Label("block")
	for _, half := range []int{0, 32} {
		bytes := build.YMM()
		build.VMOVDQU(operand.Mem{Base: text, Index: at, Scale: 1, Disp: half}, bytes)
		build.VMOVDQU(bytes, operand.Mem{Base: joined, Disp: half})
	}
	build.ADDQ(operand.Imm(64), joined)
	build.ADDQ(operand.Imm(64), at)
	build.CMPQ(at, end)
	build.JB(operand.LabelRef("block"))

	build.SUBQ(at, end)
	build.LEAQ(operand.Mem{Base: joined, Index: end, Scale: 1, Disp: 1}, joined)
	build.MOVB(operand.Imm(separator), operand.Mem{Base: joined, Disp: -1})
	build.ADDQ(operand.Imm(4), offsets)
	build.DECQ(values)
	build.JNZ(operand.LabelRef("value"))
	build.VZEROUPPER()
	build.RET()
}

func load(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

func encodeLanes() {
	build.TEXT("encodeLanes", build.NOSPLIT, "func(table *uint64, codes, text *byte, lanes *int, steps int)")
	build.Pragma("noescape")
	var lanes [laneCount]lane
	for i := range lanes {
		lanes[i] = lane{build.GP64(), build.GP64()}
	}
	eachCursor(lanes, func(cursor reg.GPVirtual, saved operand.Mem, base reg.Register) {
		build.MOVQ(saved, cursor)
		build.ADDQ(base, cursor)
	})
	table := build.Load(build.Param("table"), build.GP64())

	build.Label("step")
	for _, l := range lanes {
		step(l, table)
	}
	build.DECQ(argument("steps"))
	build.JNZ(operand.LabelRef("step"))

	eachCursor(lanes, func(cursor reg.GPVirtual, saved operand.Mem, base reg.Register) {
		build.SUBQ(base, cursor)
		build.MOVQ(cursor, saved)
	})
	build.RET()
}

func argument(name string) operand.Mem {
	basic, err := build.Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

func eachCursor(lanes [laneCount]lane, visit func(cursor reg.GPVirtual, saved operand.Mem, base reg.Register)) {
	saved := build.Load(build.Param("lanes"), build.GP64())
	for field, name := range []string{"text", "codes"} {
		base := build.Load(build.Param(name), build.GP64())
		for i, l := range lanes {
			visit([]reg.GPVirtual{l.text, l.codes}[field], operand.Mem{Base: saved, Disp: i*laneBytes + 8*field}, base)
		}
	}
}

// step encodes one symbol, without a branch.
func step(l lane, table reg.Register) {
	word, slot, found := build.GP64(), build.GP64(), build.GP64()
	build.MOVQ(operand.Mem{Base: l.text}, word)
	build.IMUL3L(operand.I32(hashFactor), word.As32(), slot.As32())
	build.SHRL(operand.Imm(32-hashBits), slot.As32())
	build.MOVWLZX(word.As16(), found.As32())
	build.MOVL(operand.Mem{Base: table, Index: found, Scale: 4, Disp: shortSteps}, found.As32())
	build.XORQ(operand.Mem{Base: table, Index: slot, Scale: 8}, word)
	build.TESTQ(word, operand.Mem{Base: table, Index: slot, Scale: 8, Disp: longMasks})
	build.CMOVLEQ(operand.Mem{Base: table, Index: slot, Scale: 4, Disp: longSteps}, found.As32())

	build.MOVW(found.As16(), operand.Mem{Base: l.codes})
	build.RORXL(operand.Imm(16), found.As32(), slot.As32())
	build.SHRL(operand.Imm(24), found.As32())
	build.ADDQ(found, l.text)
	build.ANDL(operand.Imm(3), slot.As32())
	build.ADDQ(slot, l.codes)
}

// separate copies the codes of some values, leaves out the separator after each, and notes where each ends.
// It reads and writes up to 32 bytes past the last.
func separate() {
	build.TEXT("separate", build.NOSPLIT, "func(out *byte, filled int, codes *byte, ends *uint32, values int)")
	build.Pragma("noescape")
	out, filled, codes, ends, values := load("out"), load("filled"), load("codes"), load("ends"), load("values")
	found, separators, block := build.GP64(), build.YMM(), build.YMM()
	build.MOVL(operand.U32(separator), found.As32())
	build.VMOVD(found.As32(), separators.AsX())
	build.VPBROADCASTB(separators.AsX(), separators)

	build.Label("block")
	build.VMOVDQU(operand.Mem{Base: codes}, block)
	build.VMOVDQU(block, operand.Mem{Base: out, Index: filled, Scale: 1})
	build.VPCMPEQB(separators, block, block)
	build.VPMOVMSKB(block, found.As32())
	build.TZCNTL(found.As32(), found.As32())
	build.JCC(operand.LabelRef("value"))
	build.ADDQ(operand.Imm(32), codes)
	build.ADDQ(operand.Imm(32), filled)
	build.JMP(operand.LabelRef("block"))

	build.Label("value")
	build.LEAQ(operand.Mem{Base: codes, Index: found, Scale: 1, Disp: 1}, codes)
	build.ADDQ(found, filled)
	build.MOVL(filled.(reg.GPVirtual).As32(), operand.Mem{Base: ends})
	build.ADDQ(operand.Imm(4), ends)
	build.DECQ(values)
	build.JNZ(operand.LabelRef("block"))
	build.VZEROUPPER()
	build.RET()
}
