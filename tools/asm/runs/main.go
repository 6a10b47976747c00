// Command runs generates the AVX2 kernels that expand runs of equal values.
package main

//go:generate go run . -pkg runs -out ../../../engine/internal/kernel/runs/expand_amd64.s -stubs ../../../engine/internal/kernel/runs/expand_amd64.go

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"

	"lance_go/tools/asm/prefetch"
)

func main() {
	expand(1, build.VPBROADCASTB)
	expand(2, build.VPBROADCASTW)
	expand(4, build.VPBROADCASTD)
	expand(8, build.VPBROADCASTQ)
	build.Generate()
}

// expand stores 64 bytes at a time, so that most runs need no loop. Each length is loaded a run
// early: the next address is then known before the stores, and they hold no load back.
func expand(width int, broadcast func(...operand.Op)) {
	build.TEXT(fmt.Sprintf("expand%d", 8*width), build.NOSPLIT, "func(out *byte, size int, values, lengths *byte, count int) int")
	build.Pragma("noescape")
	out := build.Load(build.Param("out"), build.GP64())
	size := build.Load(build.Param("size"), build.GP64())
	values := build.Load(build.Param("values"), build.GP64())
	lengths := build.Load(build.Param("lengths"), build.GP64())
	count := build.Load(build.Param("count"), build.GP64())
	run, at, end, length, last, pattern := build.GP64(), build.GP64(), build.GP64(), build.GP64(), build.GP64(), build.YMM()
	build.XORQ(run, run)
	build.XORQ(at, at)
	build.LEAQ(operand.Mem{Base: count, Disp: -1}, last)
	build.MOVBQZX(operand.Mem{Base: lengths}, length)

	build.Label("run")
	broadcast(operand.Mem{Base: values, Index: run, Scale: uint8(width)}, pattern)
	build.LEAQ(operand.Mem{Base: at, Index: length, Scale: uint8(width)}, end)
	build.CMPQ(end, size)
	build.CMOVQHI(size, end)
	build.INCQ(run)
	build.MOVQ(run, length)
	build.CMPQ(length, last)
	build.CMOVQHI(last, length)
	build.MOVBQZX(operand.Mem{Base: lengths, Index: length, Scale: 1}, length)

	build.Label("store")
	prefetch.Beyond(operand.Mem{Base: out, Index: at, Scale: 1})
	build.VMOVDQU(pattern, operand.Mem{Base: out, Index: at, Scale: 1})
	build.VMOVDQU(pattern, operand.Mem{Base: out, Index: at, Scale: 1, Disp: 32})
	build.ADDQ(operand.Imm(64), at)
	build.CMPQ(at, end)
	build.JB(operand.LabelRef("store"))
	build.MOVQ(end, at)
	build.CMPQ(run, count)
	build.JB(operand.LabelRef("run"))

	build.Store(at, build.ReturnIndex(0))
	build.VZEROUPPER()
	build.RET()
}
