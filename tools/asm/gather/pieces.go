package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/prefetch"
)

// These are those of package gather.
const (
	sourceShift = 40
	pieceBytes  = 16
	moveBytes   = 2 * vectorBytes
)

// pieces copies a whole move for each short piece, and loads four of those before it stores any, for the reason that
// the FSST kernels give. It stops at a piece that has less than a move after it, in its source or in the output.
func pieces() {
	const together = 4
	build.TEXT("gatherPieces", build.NOSPLIT,
		"func(out *byte, room int, sources *[]byte, sourceCount int, pieces *int, count int) (left, roomLeft int)")
	build.Pragma("noescape")
	out, room, sources, sourceCount := load("out"), load("room"), load("sources"), load("sourceCount")
	piece, count, mask := operand.Mem{Base: load("pieces")}, load("count"), build.GP64()
	build.MOVQ(operand.U64(1<<sourceShift-1), mask)
	locate := func(piece operand.Mem, size operand.Op, outside string) operand.Mem {
		source, start, end := build.GP64(), build.GP64(), build.GP64()
		build.MOVQ(piece, start)
		build.MOVQ(start, source)
		build.SHRQ(operand.Imm(sourceShift), source)
		build.ANDQ(mask, start)
		build.CMPQ(source, sourceCount)
		build.JAE(operand.LabelRef(outside))
		build.LEAQ(operand.Mem{Base: source, Index: source, Scale: 2}, source)
		header := operand.Mem{Base: sources, Index: source, Scale: 8}
		build.LEAQ(operand.Mem{Base: start, Disp: moveBytes}, end)
		if size != nil {
			build.ADDQ(size, end)
		}
		build.CMPQ(end, header.Offset(16)) // its capacity
		build.JA(operand.LabelRef(outside))
		build.ADDQ(header, start)
		return operand.Mem{Base: start}
	}
	read := func(from operand.Mem) [2]reg.Register {
		halves := [2]reg.Register{build.YMM(), build.YMM()}
		build.VMOVDQU(from, halves[0])
		build.VMOVDQU(from.Offset(vectorBytes), halves[1])
		return halves
	}
	write := func(halves [2]reg.Register, to reg.Register) {
		build.VMOVDQU(halves[0], operand.Mem{Base: to})
		build.VMOVDQU(halves[1], operand.Mem{Base: to, Disp: vectorBytes})
	}
	advance := func(n uint64) {
		build.ADDQ(operand.Imm(n*pieceBytes), piece.Base)
		build.SUBQ(operand.Imm(n), count)
		build.JNZ(operand.LabelRef("group"))
	}

	build.Label("group")
	build.CMPQ(count, operand.Imm(together))
	build.JB(operand.LabelRef("one"))
	build.CMPQ(room, operand.U32(together*moveBytes))
	build.JB(operand.LabelRef("one"))
	var sizes [together]reg.Register
	var values [together][2]reg.Register
	for i := range sizes {
		sizes[i] = build.GP64()
		build.MOVQ(piece.Offset(i*pieceBytes+8), sizes[i])
		build.CMPQ(sizes[i], operand.Imm(moveBytes))
		build.JA(operand.LabelRef("one"))
		values[i] = read(locate(piece.Offset(i*pieceBytes), nil, "one"))
	}
	prefetch.Beyond(operand.Mem{Base: out})
	prefetch.Beyond(operand.Mem{Base: out, Disp: 64})
	for i, size := range sizes {
		write(values[i], out)
		build.ADDQ(size, out)
		build.SUBQ(size, room)
	}
	advance(together)
	build.JMP(operand.LabelRef("end"))

	build.Label("one")
	size, to := build.GP64(), build.GP64()
	build.MOVQ(piece.Offset(8), size)
	build.CMPQ(size, room)
	build.JA(operand.LabelRef("end"))
	build.LEAQ(operand.Mem{Base: size, Disp: moveBytes}, to)
	build.CMPQ(to, room)
	build.JA(operand.LabelRef("end"))
	from := locate(piece, size, "end")
	build.MOVQ(out, to)
	build.ADDQ(size, out)
	build.SUBQ(size, room)
	build.Label("move")
	prefetch.Beyond(operand.Mem{Base: to})
	write(read(from), to)
	build.ADDQ(operand.Imm(moveBytes), from.Base)
	build.ADDQ(operand.Imm(moveBytes), to)
	build.CMPQ(to, out)
	build.JB(operand.LabelRef("move"))
	advance(1)

	build.Label("end")
	build.Store(count, build.Return("left"))
	build.Store(room, build.Return("roomLeft"))
	build.VZEROUPPER()
	build.RET()
}
