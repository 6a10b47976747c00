// Command bitpack generates the AVX2 kernels that unpack groups of 1024 words.
package main

//go:generate go run . -pkg bitpack -out ../../../engine/internal/kernel/bitpack/unpack_amd64.s -stubs ../../../engine/internal/kernel/bitpack/unpack_amd64.go

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

const rowBytes = 128 // one word of every lane

func main() {
	unpack(16, build.VPSRLW, build.VPSLLW, build.VPBROADCASTW)
	unpack(32, build.VPSRLD, build.VPSLLD, build.VPBROADCASTD)
	unpack(64, build.VPSRLQ, build.VPSLLQ, build.VPBROADCASTQ)
	build.Generate()
}

type instruction func(...operand.Op)

// unpack emits one loop for every width: the shift counts are in registers. Which rows straddle two packed words
// depends on the width alone, so a CPU soon learns that branch.
func unpack(bits int, shiftRight, shiftLeft, broadcast instruction) {
	build.TEXT(fmt.Sprintf("unpack%d", bits), build.NOSPLIT, "func(out, packed *byte, width int, mask uint64, rowStarts *uint16)")
	build.Pragma("noescape")
	out := build.Load(build.Param("out"), build.GP64())
	packed := build.Load(build.Param("packed"), build.GP64())
	width := build.Load(build.Param("width"), build.GP64())
	rowStarts := build.Load(build.Param("rowStarts"), build.GP64())
	narrowMask, mask := build.XMM(), build.YMM()
	build.VMOVQ(build.Load(build.Param("mask"), build.GP64()), narrowMask)
	broadcast(narrowMask, mask)

	row, firstBit, start := build.GP64(), build.GP64(), build.GP64()
	next := build.GP64()
	build.LEAQ(operand.Mem{Base: out, Disp: bits * rowBytes}, next)
	build.XORQ(start, start)
	build.XORQ(row, row)
	build.XORQ(firstBit, firstBit)
	build.Label("row")

	count, rows := build.XMM(), make([]operand.Op, rowBytes/32)
	build.VMOVQ(firstBit, count)
	for i := range rows {
		rows[i] = build.YMM()
		build.VMOVDQU(operand.Mem{Base: packed, Disp: 32 * i}, rows[i])
		shiftRight(count, rows[i], rows[i])
	}
	build.ADDQ(width, firstBit)
	build.CMPQ(firstBit, operand.Imm(uint64(bits)))
	build.JB(operand.LabelRef("whole"))
	build.ADDQ(operand.U32(rowBytes), packed)
	build.SUBQ(operand.Imm(uint64(bits)), firstBit)
	build.JZ(operand.LabelRef("whole"))
	taken := build.GP64()
	build.MOVQ(width, taken)
	build.SUBQ(firstBit, taken)
	build.VMOVQ(taken, count)
	for i, values := range rows {
		rest := build.YMM()
		build.VMOVDQU(operand.Mem{Base: packed, Disp: 32 * i}, rest)
		shiftLeft(count, rest, rest)
		build.VPOR(rest, values, values)
	}

	build.Label("whole")
	for _, values := range rows {
		build.VPAND(mask, values, values)
	}

	build.Comment("The next row's place is loaded first, since a store to an unknown address may hold loads back")
	place := build.GP64()
	build.LEAQ(operand.Mem{Base: out, Index: start, Scale: uint8(bits / 8)}, place)
	build.MOVWQZX(operand.Mem{Base: rowStarts, Index: row, Scale: 2, Disp: 2}, start)
	for i, values := range rows {
		build.VMOVDQU(values, operand.Mem{Base: place, Disp: 32 * i})
	}

	build.Comment("Rows are stored out of order, which no CPU foresees, so the next group's room is fetched now")
	for line := 0; line < rowBytes; line += 64 {
		build.PREFETCHT0(operand.Mem{Base: next, Disp: line})
	}
	build.ADDQ(operand.U32(rowBytes), next)

	build.INCQ(row)
	build.CMPQ(row, operand.Imm(uint64(bits)))
	build.JB(operand.LabelRef("row"))
	build.VZEROUPPER()
	build.RET()
}
