package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/routine"
)

const (
	weightsAtOnce = 8
	mostWeights   = 255
	codesAtOnce   = 5
)

// decodeWeights returns how many there are, or 0. It may store two more than the most.
func decodeWeights() {
	routine.Begin("decodeWeights", "func(out *byte, table *uint64, a, b uint64, data *byte, start, at int) int")
	out, table, data, start, at := routine.Load("out"), routine.Load("table"), routine.Load("data"), routine.Load("start"), routine.Load("at")
	states, count, word := [2]reg.GPVirtual{routine.Load("a"), routine.Load("b")}, build.GP64(), build.GP64()
	store := func(i int) {
		weight := build.GP32()
		build.RORXL(operand.Imm(8), states[i%2].As32(), weight)
		build.MOVB(weight.As8(), operand.Mem{Base: out, Index: count, Scale: 1, Disp: i})
	}
	build.XORL(count.As32(), count.As32())

	build.Label("group")
	below(word, data, at)
	for i := range weightsAtOnce {
		state, moved := states[i%2], build.GP64()
		store(i)
		build.MOVBLZX(state.As8(), reg.ECX)
		build.SUBQ(reg.RCX, at)
		build.CMPQ(at, start)
		build.JL(operand.LabelRef(fmt.Sprint("end", i)))
		build.ROLQ(reg.CL, word)
		build.BZHIQ(reg.RCX, word, moved)
		build.SHRL(operand.Imm(16), state.As32())
		build.LEAQ(operand.Mem{Base: table, Index: state, Scale: 8}, state)
		build.MOVL(operand.Mem{Base: state, Index: moved, Scale: 8}, state.As32())
	}
	build.ADDQ(operand.Imm(weightsAtOnce), count)
	build.CMPQ(count, operand.U32(mostWeights))
	build.JB(operand.LabelRef("group"))
	giveAt("damaged", 0)

	for i := range weightsAtOnce {
		build.Label(fmt.Sprint("end", i))
		store(i + 1)
		build.ADDQ(operand.Imm(uint64(i+2)), count)
		build.JMP(operand.LabelRef("end"))
	}
	build.Label("end")
	build.CMPQ(count, operand.U32(mostWeights))
	build.JA(operand.LabelRef("damaged"))
	routine.Give(count)
}

// code is a Huffman table.
type code struct{ table, shift reg.GPVirtual }

func loadCode() code {
	c := code{routine.Load("table"), routine.Load("log")}
	build.NEGQ(c.shift)
	return c
}

// decode takes one code off the top of a word.
func (c code) decode(word reg.GPVirtual, to operand.Mem) {
	entry := build.GP64()
	build.SHRXQ(c.shift, word, entry)
	build.MOVWLZX(operand.Mem{Base: c.table, Index: entry, Scale: 2}, entry.As32())
	build.SHLXQ(entry, word, word)
	build.SHRL(operand.Imm(8), entry.As32())
	build.MOVB(entry.As8(), to)
}

// marked is below, with a bit set that shows how far the word has moved.
func marked(word reg.GPVirtual, data reg.Register, at operand.Op) {
	below(word, data, at)
	build.ORQ(operand.Imm(1), word)
}

func advance(word reg.GPVirtual, at operand.Op) {
	build.TZCNTQ(word, word)
	build.SUBQ(word, at)
}

// decodeStream returns the position after count codes, or -1.
func decodeStream() {
	routine.Begin("decodeStream", "func(out *byte, count int, table *uint16, log int, data *byte, at int) int")
	out, count, data, at, c, word := routine.Load("out"), routine.Load("count"), routine.Load("data"), routine.Load("at"), loadCode(), build.GP64()

	build.Label("round")
	marked(word, data, at)
	for i := range codesAtOnce {
		c.decode(word, operand.Mem{Base: out, Disp: i})
		build.DECQ(count)
		build.JZ(operand.LabelRef("end"))
	}
	advance(word, at)
	build.ADDQ(operand.Imm(codesAtOnce), out)
	build.JMP(operand.LabelRef("round"))

	build.Label("end")
	advance(word, at)
	routine.Give(at)
	giveAt("damaged", -1)
}

// decodeFour works on four streams in turn, whose outputs lie a share apart. Each is a start and a position.
func decodeFour() {
	routine.Begin("decodeFour", "func(out *byte, share, rounds int, table *uint16, log int, data *byte, streams *int) bool")
	out, share, data, streams, c := routine.Load("out"), routine.Load("share"), routine.Load("data"), routine.Load("streams"), loadCode()
	second, sound := build.GP64(), build.GP8()
	build.LEAQ(operand.Mem{Base: out, Index: share, Scale: 1}, second)
	words := [...]reg.GPVirtual{build.GP64(), build.GP64(), build.GP64(), build.GP64()}
	places := [...]operand.Mem{
		{Base: out}, {Base: second}, {Base: out, Index: share, Scale: 2}, {Base: second, Index: share, Scale: 2},
	}
	position := func(i int) operand.Mem { return operand.Mem{Base: streams, Disp: 16*i + 8} }

	build.Label("round")
	for i, word := range words {
		marked(word, data, position(i))
	}
	for step := range codesAtOnce {
		for i, word := range words {
			c.decode(word, places[i].Offset(step))
		}
	}
	for i, word := range words {
		advance(word, position(i))
	}
	build.ADDQ(operand.Imm(codesAtOnce), out)
	build.ADDQ(operand.Imm(codesAtOnce), second)
	build.DECQ(routine.Place("rounds"))
	build.JNZ(operand.LabelRef("round"))

	build.Label("damaged")
	build.SETPL(sound)
	routine.Give(sound)
}
