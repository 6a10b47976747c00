package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/routine"
)

// writer holds the bits that have not made whole bytes of a stream yet.
type writer struct{ to, word, used reg.GPVirtual }

func newWriter(to reg.GPVirtual) writer {
	w := writer{to, build.GP64(), build.GP64()}
	build.XORL(w.word.As32(), w.word.As32())
	build.XORL(w.used.As32(), w.used.As32())
	return w
}

func (w writer) put(value, width reg.GPVirtual) {
	build.SHLXQ(w.used, value, value)
	build.ORQ(value, w.word)
	build.ADDL(width.As32(), w.used.As32())
}

// flush stores a whole word, and leaves up to seven bits. At most 63 may be waiting.
func (w writer) flush() {
	whole := build.GP64()
	build.MOVQ(w.word, operand.Mem{Base: w.to})
	build.MOVL(w.used.As32(), whole.As32())
	build.ANDL(operand.Imm(56), whole.As32())
	build.ANDL(operand.Imm(7), w.used.As32())
	build.SHRXQ(whole, w.word, w.word)
	build.SHRL(operand.Imm(3), whole.As32())
	build.ADDQ(whole, w.to)
}

// finish stores the bits that wait, and returns how many there are in all behind the argument `out`.
func (w writer) finish() {
	build.MOVQ(w.word, operand.Mem{Base: w.to})
	build.SUBQ(routine.Place("out"), w.to)
	build.LEAQ(operand.Mem{Base: w.used, Index: w.to, Scale: 8}, w.used)
	routine.Give(w.used)
}
