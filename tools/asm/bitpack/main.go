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
	unpack(16, 4, build.VPSRLW, build.VPSLLW, build.VPBROADCASTW)
	unpack(32, 5, build.VPSRLD, build.VPSLLD, build.VPBROADCASTD)
	unpack(64, 6, build.VPSRLQ, build.VPSLLQ, build.VPBROADCASTQ)
	build.Generate()
}

type instruction func(...operand.Op)

// unpack emits one loop for every width: the shift counts are in registers, and each row is joined
// from two packed words whether or not it straddles them, so nothing branches.
func unpack(bits, log2Bits int, shiftRight, shiftLeft, broadcast instruction) {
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

	build.Comment("The words that hold the row's first and last bit")
	low, high := build.GP64(), build.GP64()
	build.MOVQ(firstBit, low)
	build.LEAQ(operand.Mem{Base: firstBit, Index: width, Scale: 1, Disp: -1}, high)
	for _, word := range []operand.Op{low, high} {
		build.SHRQ(operand.Imm(uint64(log2Bits)), word)
		build.SHLQ(operand.Imm(7), word)
		build.ADDQ(packed, word)
	}

	count, right, left := build.GP64(), build.XMM(), build.XMM()
	build.MOVQ(firstBit, count)
	build.ANDQ(operand.Imm(uint64(bits-1)), count)
	build.VMOVQ(count, right)
	build.NEGQ(count)
	build.ADDQ(operand.Imm(uint64(bits)), count)
	build.VMOVQ(count, left)

	var rows []operand.Op
	for at := 0; at < rowBytes; at += 32 {
		values, rest := build.YMM(), build.YMM()
		build.VMOVDQU(operand.Mem{Base: low, Disp: at}, values)
		build.VMOVDQU(operand.Mem{Base: high, Disp: at}, rest)
		shiftRight(right, values, values)
		shiftLeft(left, rest, rest)
		build.VPOR(rest, values, values)
		build.VPAND(mask, values, values)
		rows = append(rows, values)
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

	build.ADDQ(width, firstBit)
	build.INCQ(row)
	build.CMPQ(row, operand.Imm(uint64(bits)))
	build.JB(operand.LabelRef("row"))
	build.VZEROUPPER()
	build.RET()
}
