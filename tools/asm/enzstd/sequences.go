package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/routine"
)

// Where the fields of a sequence, of the code book and of a table lie.
const (
	extraField, symbolsField, widthField, literalsField, sequenceBytes = 0, 8, 11, 12, 16
	literalWidths, matchWidths, literalSymbols, matchSymbols           = 0, 64, 128, 128 + 1<<17
	biasField, firstField, statesField, tableBytes                     = 0, 4, 512, 512 + 2*512
)

// The order of a sequence's symbols, and of the tables.
const (
	literalsTable = iota
	offsetsTable
	matchesTable
)

// makeSequences lengthens each match by the equal bytes before it, up to eight, and splits its numbers into symbols
// and extra bits. Places count from base, and the block begins at start.
func makeSequences() {
	routine.Begin("makeSequences", "func(out *uint64, matches *uint32, count int, base *byte, start int, book *byte)")
	out, matches, base, done, book, recent := routine.Load("out"), routine.Load("matches"), routine.Load("base"), routine.Load("start"), routine.Load("book"), build.GP64()
	one := build.GP64()
	build.MOVL(operand.U32(1), one.As32())
	build.XORL(recent.As32(), recent.As32())
	least := func(a, b reg.GPVirtual) {
		build.CMPL(b.As32(), a.As32())
		build.CMOVLHI(a.As32(), b.As32())
	}

	build.Label("sequence")
	at, offset, length, source, before, literals := build.GP64(), build.GP64(), build.GP64(), build.GP64(), build.GP64(), build.GP64()
	build.MOVL(operand.Mem{Base: matches, Disp: startField}, at.As32())
	build.MOVWLZX(operand.Mem{Base: matches, Disp: backField}, offset.As32())
	build.MOVWLZX(operand.Mem{Base: matches, Disp: lengthField}, length.As32())
	build.ORL(operand.I32(-1<<16), offset.As32())
	build.LEAL(indexed(at, offset, 0), source.As32())
	build.MOVQ(indexed(base, at, -8), before)
	build.XORQ(indexed(base, source, -8), before)
	build.LZCNTQ(before, before)
	build.SHRL(operand.Imm(3), before.As32())
	build.MOVL(at.As32(), literals.As32())
	build.SUBL(done.As32(), literals.As32())
	build.LEAL(indexed(at, length, 0), done.As32())
	build.SUBQ(routine.Place("start"), source)
	least(literals, source)
	least(source, before)
	build.ADDL(before.As32(), length.As32())
	build.SUBL(before.As32(), literals.As32())
	build.MOVL(literals.As32(), operand.Mem{Base: out, Disp: literalsField})

	build.Comment("The offset's value is 1 if it is that of the sequence before, which only a sequence with literals can say")
	value := build.GP64()
	build.CMOVLEQ(one.As32(), recent.As32())
	build.MOVL(operand.U32(3), value.As32())
	build.SUBL(offset.As32(), value.As32())
	build.CMPL(offset.As32(), recent.As32())
	build.CMOVLEQ(one.As32(), value.As32())
	build.MOVL(offset.As32(), recent.As32())
	width := build.GP64()
	build.LZCNTL(value.As32(), width.As32())
	build.XORL(operand.Imm(31), width.As32())
	build.MOVB(width.As8(), operand.Mem{Base: out, Disp: symbolsField + offsetsTable})
	build.BZHIL(width.As32(), value.As32(), value.As32())
	put := func(number reg.GPVirtual, table, symbols, widths int) {
		symbol := build.GP64()
		build.MOVBLZX(indexed(book, number, symbols), symbol.As32())
		build.MOVB(symbol.As8(), operand.Mem{Base: out, Disp: symbolsField + table})
		build.MOVBLZX(indexed(book, symbol, widths), symbol.As32())
		build.BZHIL(symbol.As32(), number.As32(), number.As32())
		build.SHLXQ(symbol, value, value)
		build.ORQ(number, value)
		build.ADDL(symbol.As32(), width.As32())
	}
	build.SUBL(operand.Imm(3), length.As32())
	put(length, matchesTable, matchSymbols, matchWidths)
	put(literals, literalsTable, literalSymbols, literalWidths)
	build.MOVQ(value, operand.Mem{Base: out, Disp: extraField})
	build.MOVB(width.As8(), operand.Mem{Base: out, Disp: widthField})
	build.ADDQ(operand.Imm(matchBytes), matches)
	build.ADDQ(operand.Imm(sequenceBytes), out)
	build.DECQ(routine.Place("count"))
	build.JNZ(operand.LabelRef("sequence"))
	build.RET()
}

// copyLiterals gathers the bytes between the matches, and counts each table's symbols. It returns how many bytes.
func copyLiterals() {
	routine.Begin("copyLiterals", "func(out *byte, sequences *uint64, matches *uint32, count int, base *byte, start int, counts *uint32) int")
	out, sequences, matches, count := routine.Load("out"), routine.Load("sequences"), routine.Load("matches"), routine.Load("count")
	base, from, counts := routine.Load("base"), routine.Load("start"), routine.Load("counts")
	symbols, size, end, length, copied, bytes := build.GP64(), build.GP64(), build.GP64(), build.GP64(), build.GP64(), build.YMM()
	build.MOVQ(operand.Mem{Base: sequences, Disp: symbolsField}, symbols)

	build.Label("sequence")
	build.Comment("The next sequence is loaded ahead of this one's stores, which may hold up any later load")
	next := build.GP64()
	build.MOVQ(operand.Mem{Base: sequences, Disp: sequenceBytes + symbolsField}, next)
	build.MOVL(operand.Mem{Base: matches, Disp: startField}, end.As32())
	build.MOVWLZX(operand.Mem{Base: matches, Disp: lengthField}, length.As32())
	build.VMOVDQU(indexed(base, from, 0), bytes)
	for table := range 3 {
		build.MOVBLZX(symbols.As8(), size.As32())
		build.INCL(operand.Mem{Base: counts, Index: size, Scale: 4, Disp: 256 * table})
		build.SHRQ(operand.Imm(uint64(8+8*(table/2))), symbols)
	}
	build.VMOVDQU(bytes, operand.Mem{Base: out})
	build.CMPL(symbols.As32(), operand.Imm(vectorBytes))
	build.JA(operand.LabelRef("many"))
	build.Label("copied")
	build.ADDQ(symbols, out)
	build.LEAL(indexed(end, length, 0), from.As32())
	build.MOVQ(next, symbols)
	build.ADDQ(operand.Imm(matchBytes), matches)
	build.ADDQ(operand.Imm(sequenceBytes), sequences)
	build.DECQ(count)
	build.JNZ(operand.LabelRef("sequence"))
	build.SUBQ(routine.Place("out"), out)
	build.VZEROUPPER()
	routine.Give(out)

	build.Label("many")
	build.ADDQ(base, from)
	build.MOVL(operand.U32(vectorBytes), copied.As32())
	build.Label("vector")
	build.VMOVDQU(indexed(from, copied, 0), bytes)
	build.VMOVDQU(bytes, indexed(out, copied, 0))
	build.ADDQ(operand.Imm(vectorBytes), copied)
	build.CMPQ(copied, symbols)
	build.JB(operand.LabelRef("vector"))
	build.JMP(operand.LabelRef("copied"))
}

// writeSequences codes them from the last to the first, and returns how many bits that took. It is given the states of
// the last, and leaves those of the first.
func writeSequences() {
	const mostMoveBits = 9 + 8 + 9
	routine.Begin("writeSequences", "func(out *byte, sequences *uint64, count int, tables *uint32, states *uint32) int")
	w, sequence, tables, saved := newWriter(routine.Load("out")), routine.Load("count"), routine.Load("tables"), routine.Load("states")
	var states [3]reg.GPVirtual
	for table := range states {
		states[table] = build.GP64()
		build.MOVL(operand.Mem{Base: saved, Disp: 4 * table}, states[table].As32())
	}
	build.DECQ(sequence)
	build.SHLQ(operand.Imm(4), sequence)
	build.ADDQ(routine.Place("sequences"), sequence)
	extra, extraWidth := build.GP64(), build.GP64()
	build.MOVBLZX(operand.Mem{Base: sequence, Disp: widthField}, extraWidth.As32())
	build.JMP(operand.LabelRef("extra"))

	build.Label("sequence")
	for _, table := range []int{offsetsTable, matchesTable, literalsTable} {
		state, symbol, width, moved := states[table], build.GP64(), build.GP64(), build.GP64()
		field := func(at int) operand.Mem {
			return operand.Mem{Base: tables, Index: symbol, Scale: 8, Disp: table*tableBytes + at}
		}
		build.MOVBLZX(operand.Mem{Base: sequence, Disp: symbolsField + table}, symbol.As32())
		build.MOVL(field(biasField), width.As32())
		build.ADDL(state.As32(), width.As32())
		build.SHRL(operand.Imm(16), width.As32())
		build.BZHIL(width.As32(), state.As32(), moved.As32())
		build.SHRXL(width.As32(), state.As32(), state.As32())
		build.ADDL(field(firstField), state.As32())
		build.MOVWLZX(operand.Mem{Base: tables, Index: state, Scale: 2, Disp: table*tableBytes + statesField}, state.As32())
		w.put(moved, width)
	}
	build.MOVBLZX(operand.Mem{Base: sequence, Disp: widthField}, extraWidth.As32())
	build.CMPL(extraWidth.As32(), operand.Imm(63-7-mostMoveBits))
	build.JA(operand.LabelRef("wide"))
	build.Label("extra")
	build.MOVQ(operand.Mem{Base: sequence, Disp: extraField}, extra)
	w.put(extra, extraWidth)
	w.flush()
	build.SUBQ(operand.Imm(sequenceBytes), sequence)
	build.CMPQ(sequence, routine.Place("sequences"))
	build.JAE(operand.LabelRef("sequence"))

	saved = routine.Load("states")
	for table, state := range states {
		build.MOVL(state.As32(), operand.Mem{Base: saved, Disp: 4 * table})
	}
	w.finish()

	build.Label("wide")
	w.flush()
	build.JMP(operand.LabelRef("extra"))
}
