package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/prefetch"
	"lance_go/tools/asm/routine"
)

// Where the fields of a state and of a sequence lie.
const (
	moveField, extraField, nextField, leastField          = 0, 1, 2, 4
	literalsField, matchField, offsetField, sequenceBytes = 0, 4, 8, 12
)

const (
	mostMoveBits = 9 + 9 + 8
	newOffset    = 5 // this value or more is no recent offset
)

// reader holds a word of the stream, of which the lowest `left` bits are still to be read.
type reader struct{ from, word, left reg.GPVirtual }

// refill leaves 56 bits or more.
func (r reader) refill() {
	bytes := build.GP64()
	build.MOVQ(r.left, bytes)
	build.SHRQ(operand.Imm(3), bytes)
	build.LEAQ(operand.Mem{Base: r.from, Index: bytes, Scale: 1, Disp: -7}, r.from)
	build.ORL(operand.Imm(56), r.left.As32())
	build.CMPQ(r.from, routine.Place("data"))
	build.JB(operand.LabelRef("damaged"))
	build.MOVQ(operand.Mem{Base: r.from}, r.word)
}

// take reads as many bits as a byte says.
func (r reader) take(count operand.Mem) reg.GPVirtual {
	width, value := build.GP64(), build.GP64()
	build.MOVBLZX(count, width.As32())
	build.SUBQ(width, r.left)
	build.SHRXQ(r.left, r.word, value)
	build.BZHIQ(width, value, value)
	return value
}

// recentMoves has a row for each value of an offset. It is a shuffle of the three recent offsets and that value,
// and then what to add.
func recentMoves() operand.Mem {
	rows := build.GLOBL("recentMoves", build.RODATA|build.NOPTR)
	for value, row := range [newOffset + 1]struct {
		lanes [4]uint32
		added int32
	}{
		1: {lanes: [4]uint32{0, 1, 2}}, 2: {lanes: [4]uint32{1, 0, 2}}, 3: {lanes: [4]uint32{2, 0, 1}},
		4: {[4]uint32{0, 0, 1}, -1}, newOffset: {[4]uint32{3, 0, 1}, 1 - newOffset},
	} {
		for i, lane := range row.lanes {
			build.DATA(32*value+4*i, operand.U32(0x03020100+0x04040404*lane))
		}
		build.DATA(32*value+16, operand.U64(uint32(row.added)))
		build.DATA(32*value+24, operand.U64(0))
	}
	return rows
}

// readSequences returns the position after them, or -1.
func readSequences() {
	moves := recentMoves()
	routine.Begin("readSequences", "func(out *uint32, count int, table *uint64, states, recent *uint32, data *byte, at int) int")
	out, table, rows, recent := routine.Load("out"), routine.Load("table"), build.GP64(), build.XMM()
	build.LEAQ(moves, rows)
	build.VMOVDQU(operand.Mem{Base: routine.Load("recent")}, recent)
	literals, offsets, matches, saved := build.GP64(), build.GP64(), build.GP64(), routine.Load("states")
	states := [...]reg.GPVirtual{literals, offsets, matches}
	for i, state := range states {
		build.MOVL(operand.Mem{Base: saved, Disp: 4 * i}, state.As32())
	}
	field := func(state reg.Register, at int) operand.Mem {
		return operand.Mem{Base: table, Index: state, Scale: 8, Disp: at}
	}
	r := reader{routine.Load("at"), build.GP64(), routine.Load("at")}
	build.SARQ(operand.Imm(3), r.from)
	build.ADDQ(routine.Place("data"), r.from)
	build.ANDL(operand.Imm(7), r.left.As32())
	number := func(state reg.Register) reg.GPVirtual {
		value := r.take(field(state, extraField))
		build.ADDL(field(state, leastField), value.As32())
		return value
	}

	build.Label("sequence")
	r.refill()
	offset := number(offsets)
	build.MOVL(number(matches).As32(), operand.Mem{Base: out, Disp: matchField})
	count := number(literals)
	build.MOVL(count.As32(), operand.Mem{Base: out, Disp: literalsField})
	build.CMPQ(r.left, operand.Imm(mostMoveBits))
	build.JL(operand.LabelRef("short"))

	build.Label("move")
	for _, state := range []reg.GPVirtual{literals, matches, offsets} {
		moved := r.take(field(state, moveField))
		build.MOVWLZX(field(state, nextField), state.As32())
		build.ADDQ(moved, state)
	}

	build.Comment("Which recent offset is meant is hard to guess, so no branch depends on it")
	build.VPINSRD(operand.Imm(3), offset.As32(), recent, recent)
	build.CMPL(count.As32(), operand.Imm(1))
	build.ADCL(operand.Imm(0), offset.As32())
	build.MOVL(operand.U32(newOffset), count.As32())
	build.CMPL(offset.As32(), count.As32())
	build.CMOVLHI(count.As32(), offset.As32())
	build.SHLL(operand.Imm(5), offset.As32())
	build.VPSHUFB(operand.Mem{Base: rows, Index: offset, Scale: 1}, recent, recent)
	build.VPADDD(operand.Mem{Base: rows, Index: offset, Scale: 1, Disp: 16}, recent, recent)
	build.VMOVD(recent, operand.Mem{Base: out, Disp: offsetField})
	build.ADDQ(operand.Imm(sequenceBytes), out)
	build.DECQ(routine.Place("count"))
	build.JNZ(operand.LabelRef("sequence"))

	build.VMOVDQU(recent, operand.Mem{Base: routine.Load("recent")})
	saved = routine.Load("states")
	for i, state := range states {
		build.MOVL(state.As32(), operand.Mem{Base: saved, Disp: 4 * i})
	}
	build.SUBQ(routine.Place("data"), r.from)
	build.LEAQ(operand.Mem{Base: r.left, Index: r.from, Scale: 8}, r.left)
	routine.Give(r.left)

	build.Label("short")
	build.TESTQ(r.left, r.left)
	build.JS(operand.LabelRef("damaged"))
	r.refill()
	build.JMP(operand.LabelRef("move"))
	giveAt("damaged", -1)
}

const vectorBytes = 32

// copyUntil copies whole vectors, and at least one, until `to` has reached an end. It moves both places.
func copyUntil(label string, from, to, end reg.Register) {
	bytes := build.YMM()
	build.Label(label)
	build.VMOVDQU(operand.Mem{Base: from}, bytes)
	build.VMOVDQU(bytes, operand.Mem{Base: to})
	build.ADDQ(operand.Imm(vectorBytes), from)
	build.ADDQ(operand.Imm(vectorBytes), to)
	build.CMPQ(to, end)
	build.JB(operand.LabelRef(label))
}

// copySequences stops before a sequence that passes `end` or the literals' size, or starts before out.
func copySequences() {
	routine.Begin("copySequences", "func(out *byte, at, end int, literals *byte, size int, batch *uint32, count int) (done, made, used int)")
	out, to, limit, literals, lastLiteral := routine.Load("out"), routine.Load("at"), routine.Load("end"), routine.Load("literals"), routine.Load("size")
	batch, left := routine.Load("batch"), routine.Load("count")
	build.ADDQ(out, to)
	build.ADDQ(out, limit)
	build.ADDQ(literals, lastLiteral)
	count, middle, end, source, bytes := build.GP64(), build.GP64(), build.GP64(), build.GP64(), build.YMM()
	field := func(at int) operand.Mem { return operand.Mem{Base: batch, Disp: at} }

	build.Label("sequence")
	build.MOVL(field(literalsField), count.As32())
	build.MOVL(field(matchField), end.As32())
	build.MOVL(field(offsetField), source.As32())
	build.LEAQ(operand.Mem{Base: to, Index: count, Scale: 1}, middle)
	build.ADDQ(middle, end)
	build.CMPQ(end, limit)
	build.JA(operand.LabelRef("end"))
	build.NEGQ(source)
	build.JZ(operand.LabelRef("end"))
	build.ADDQ(middle, source)
	build.CMPQ(source, out)
	build.JL(operand.LabelRef("end"))
	next := build.GP64()
	build.LEAQ(operand.Mem{Base: literals, Index: count, Scale: 1}, next)
	build.CMPQ(next, lastLiteral)
	build.JA(operand.LabelRef("end"))
	prefetch.Beyond(operand.Mem{Base: to})
	build.CMPQ(count, operand.Imm(vectorBytes/2))
	build.JA(operand.LabelRef("many"))
	build.VMOVDQU(operand.Mem{Base: literals}, bytes.AsX())
	build.VMOVDQU(bytes.AsX(), operand.Mem{Base: to})

	build.Label("match")
	build.MOVQ(next, literals)
	build.Comment("One move will do if the match fits it, and does not overlap its source")
	build.MOVL(operand.U32(vectorBytes), count.As32())
	build.CMPL(count.As32(), field(offsetField))
	build.CMOVLHI(field(offsetField), count.As32())
	build.CMPL(count.As32(), field(matchField))
	build.JB(operand.LabelRef("long"))
	build.VMOVDQU(operand.Mem{Base: source}, bytes)
	build.VMOVDQU(bytes, operand.Mem{Base: middle})

	build.Label("copied")
	build.MOVQ(end, to)
	build.ADDQ(operand.Imm(sequenceBytes), batch)
	build.DECQ(left)
	build.JNZ(operand.LabelRef("sequence"))

	build.Label("end")
	done := routine.Load("count")
	build.SUBQ(left, done)
	build.SUBQ(out, to)
	build.SUBQ(routine.Place("literals"), literals)
	build.Store(done, build.Return("done"))
	build.Store(to, build.Return("made"))
	build.Store(literals, build.Return("used"))
	build.VZEROUPPER()
	build.RET()

	copyUntil("many", literals, to, middle)
	build.JMP(operand.LabelRef("match"))

	build.Label("near")
	build.Comment("A pattern is doubled until it fills a vector")
	build.VMOVDQU(operand.Mem{Base: source}, bytes)
	build.VMOVDQU(bytes, operand.Mem{Base: middle})
	build.ADDQ(count, middle)
	build.ADDQ(count, count)
	build.CMPQ(middle, end)
	build.JAE(operand.LabelRef("copied"))
	build.Label("long")
	build.CMPQ(count, operand.Imm(vectorBytes))
	build.JB(operand.LabelRef("near"))
	copyUntil("vector", source, middle, end)
	build.JMP(operand.LabelRef("copied"))
}
