package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"lance_go/tools/asm/routine"
)

// So many Huffman codes fit a word, beside the bits that wait.
const codesAtOnce = 5

// writeCodes codes one literal or more from the last to the first, and returns how many bits that took.
func writeCodes() {
	routine.Begin("writeCodes", "func(out, literals *byte, count int, codes *uint16) int")
	w, literals, left, codes := newWriter(routine.Load("out")), routine.Load("literals"), routine.Load("count"), routine.Load("codes")
	write := func(count int) {
		for i := range count {
			value, width := build.GP64(), build.GP64()
			build.MOVBLZX(indexed(literals, left, -1-i), value.As32())
			build.MOVWLZX(operand.Mem{Base: codes, Index: value, Scale: 4, Disp: 2}, width.As32())
			build.MOVWLZX(operand.Mem{Base: codes, Index: value, Scale: 4}, value.As32())
			w.put(value, width)
		}
		w.flush()
		build.SUBQ(operand.Imm(uint64(count)), left)
	}
	build.JMP(operand.LabelRef("next"))
	build.Label("several")
	write(codesAtOnce)
	build.Label("next")
	build.CMPQ(left, operand.Imm(codesAtOnce))
	build.JA(operand.LabelRef("several"))
	build.Label("one")
	write(1)
	build.JNZ(operand.LabelRef("one"))
	w.finish()
}
