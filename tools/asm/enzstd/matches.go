package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/routine"
)

const (
	laneCount = 8
	// So many lanes are hashed ahead of their stores, which may hold up any later load.
	lanesAtOnce           = 4
	hashBits              = 13
	leastMatch, mostMatch = 5, 1 << 15
)

// Where the fields of the lanes and of a match lie.
const (
	cursorsField, stridesField, endsField, tablesField = 0, 64, 128, 160
	startField, backField, lengthField, matchBytes     = 0, 4, 6, 8
)

// lane is the registers of one. The cursor has the place of the next byte, and above it that of the next match.
type lane struct {
	number                       int
	base                         reg.GPVirtual
	cursor, hashes, source, same reg.GPVirtual
}

func (l *lane) label(name string) string        { return fmt.Sprint(name, l.number) }
func (l *lane) to(name string) operand.LabelRef { return operand.LabelRef(l.label(name)) }

func (l *lane) field(at, size int) operand.Mem {
	return operand.Mem{Base: l.base, Disp: at + size*l.number}
}

// findMatches takes a step in each lane in turn, until one reaches its end, and returns that lane.
func findMatches() {
	routine.Begin("findMatches", "func(lanes *byte) int")
	base, oneMatch, ended := routine.Load("lanes"), build.AllocLocal(8), build.GP64()
	build.MOVQ(operand.U64(matchBytes<<32), ended)
	build.MOVQ(ended, oneMatch)
	var lanes [laneCount]*lane
	for i := range lanes {
		lanes[i] = &lane{i, base, build.GP64(), build.GP64(), build.GP64(), build.GP64()}
		build.MOVQ(lanes[i].field(cursorsField, 8), lanes[i].cursor)
	}

	build.Label("round")
	for first := 0; first < laneCount; first += lanesAtOnce {
		for _, l := range lanes[first:][:lanesAtOnce] {
			l.hash()
		}
		for _, l := range lanes[first:][:lanesAtOnce] {
			l.lookUp()
			l.step(oneMatch)
		}
	}
	build.JMP(operand.LabelRef("round"))

	for _, l := range lanes {
		l.measureLong()
		build.Label(l.label("ended"))
		build.MOVL(operand.U32(l.number), ended.As32())
		build.JMP(operand.LabelRef("end"))
	}
	build.Label("end")
	for _, l := range lanes {
		build.MOVQ(l.cursor, l.field(cursorsField, 8))
	}
	build.VZEROUPPER()
	routine.Give(ended)
}

// hash folds a word so that the bits from each of its first three bytes on are a hash of five bytes.
// The first is the byte before the cursor.
func (l *lane) hash() {
	build.MOVL(l.cursor.As32(), l.hashes.As32())
	build.MOVQ(indexed(l.base, l.hashes, -1), l.hashes)
	for _, shift := range []uint64{13, 14} {
		moved := build.GP64()
		build.RORXQ(operand.Imm(shift), l.hashes, moved)
		build.XORQ(moved, l.hashes)
	}
}

// lookUp gets the last place that had the cursor's hash. It enters that and both neighbours, which a step passes over.
func (l *lane) lookUp() {
	slot := func(into reg.GPVirtual, nth uint64) operand.Mem {
		build.RORXL(operand.Imm(8*nth), l.hashes.As32(), into.As32())
		build.ANDL(operand.U32(1<<hashBits-1), into.As32())
		return operand.Mem{Base: l.base, Index: into, Scale: 2, Disp: tablesField + l.number*2<<hashBits}
	}
	build.LEAL(operand.Mem{Base: l.cursor, Disp: -1}, l.source.As32())
	build.MOVW(l.source.As16(), slot(l.same, 0))
	own := slot(l.same, 1)
	build.MOVWLZX(own, l.source.As32())
	build.MOVW(l.cursor.As16(), own)
	build.LEAL(operand.Mem{Base: l.cursor, Disp: 1}, l.same.As32())
	build.MOVW(l.same.As16(), slot(l.hashes, 2))
}

// step always stores a match, but the cursor keeps it and passes over its bytes only if it is long enough.
func (l *lane) step(oneMatch operand.Mem) {
	match := l.hashes
	build.MOVQ(l.cursor, match)
	build.SHRQ(operand.Imm(32), match)
	build.SUBL(l.cursor.As32(), l.source.As32())
	build.MOVL(l.cursor.As32(), indexed(l.base, match, startField))
	build.MOVW(l.source.As16(), indexed(l.base, match, backField))
	build.ORL(operand.I32(-1<<16), l.source.As32())
	build.ADDL(l.cursor.As32(), l.source.As32())
	l.compare()
	build.JC(l.to("long"))
	build.Label(l.label("measured"))
	build.MOVW(l.same.As16(), indexed(l.base, match, lengthField))
	build.ORQ(oneMatch, l.same)
	build.CMPL(l.same.As32(), operand.Imm(leastMatch))
	build.CMOVQCS(l.field(stridesField, 8), l.same)
	build.ADDQ(l.same, l.cursor)
	build.CMPL(l.cursor.As32(), l.field(endsField, 4))
	build.JAE(l.to("ended"))
}

// compare counts the equal bytes at the cursor and the source, and sets the carry flag if a whole vector is.
func (l *lane) compare() {
	bytes := build.YMM()
	build.MOVL(l.cursor.As32(), l.same.As32())
	build.VMOVDQU(indexed(l.base, l.same, 0), bytes)
	build.VPCMPEQB(indexed(l.base, l.source, 0), bytes, bytes)
	build.VPMOVMSKB(bytes, l.same.As32())
	build.NOTL(l.same.As32())
	build.TZCNTL(l.same.As32(), l.same.As32())
}

// measureLong follows a match a vector at a time. It moves the cursor meanwhile, since no register is left.
func (l *lane) measureLong() {
	at, saved := l.cursor.As32(), l.field(cursorsField, 8)
	build.Label(l.label("long"))
	build.MOVQ(l.cursor, saved)
	build.Label(l.label("longer"))
	build.ADDL(operand.Imm(vectorBytes), at)
	build.ADDL(operand.Imm(vectorBytes), l.source.As32())
	build.CMPL(at, l.field(endsField, 4))
	build.JAE(l.to("cut"))
	build.LEAL(operand.Mem{Base: l.cursor, Disp: -mostMatch}, l.same.As32())
	build.CMPL(l.same.As32(), saved)
	build.JAE(l.to("cut"))
	l.compare()
	build.JC(l.to("longer"))
	build.ADDL(l.same.As32(), at)
	build.Label(l.label("cut"))
	build.MOVL(at, l.same.As32())
	build.MOVQ(saved, l.cursor)
	build.SUBL(at, l.same.As32())
	build.JMP(l.to("measured"))
}
