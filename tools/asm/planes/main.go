// Command planes generates the kernels that join words from planes of their bytes, and split them into those.
//
// Sixteen words fill as many vectors as they have bytes. Zipping the first half of those vectors with the second
// moves the top bit of each byte's place to the bottom, so a few rounds of that turn either order into the other.
package main

//go:generate go run . -pkg planes -out ../../../engine/internal/kernel/planes/planes_amd64.s -stubs ../../../engine/internal/kernel/planes/planes_amd64.go

import (
	"fmt"
	"math/bits"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const group = 16

func main() {
	for _, width := range []int{4, 8} {
		transpose(fmt.Sprint("join", 8*width), width, true)
		transpose(fmt.Sprint("split", 8*width), width, false)
	}
	build.Generate()
}

func transpose(name string, width int, joins bool) {
	build.TEXT(name, build.NOSPLIT, "func(words, planes *byte, stride, groups int)")
	build.Pragma("noescape")
	load := func(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }
	words, stride, groups, done := load("words"), load("stride"), load("groups"), build.GP64()
	from, to, plane := make([]operand.Mem, width), make([]operand.Mem, width), load("planes")
	for i := range width {
		if i > 0 {
			next := build.GP64()
			build.LEAQ(operand.Mem{Base: plane, Index: stride, Scale: 1}, next)
			plane = next
		}
		from[i] = operand.Mem{Base: plane, Index: done, Scale: 1}
		to[i] = operand.Mem{Base: words, Index: done, Scale: uint8(width), Disp: group * i}
	}
	rounds := bits.TrailingZeros(uint(width))
	if !joins {
		from, to, rounds = to, from, bits.TrailingZeros(group)
	}
	build.XORQ(done, done)

	build.Label("group")
	vectors := make([]reg.VecVirtual, width)
	for i := range vectors {
		vectors[i] = build.XMM()
		build.VMOVDQU(from[i], vectors[i])
	}
	for range rounds {
		var zipped []reg.VecVirtual
		for i, first := range vectors[:width/2] {
			low, high := build.XMM(), build.XMM()
			build.VPUNPCKLBW(vectors[i+width/2], first, low)
			build.VPUNPCKHBW(vectors[i+width/2], first, high)
			zipped = append(zipped, low, high)
		}
		vectors = zipped
	}
	for i, vector := range vectors {
		build.VMOVDQU(vector, to[i])
	}
	build.ADDQ(operand.Imm(group), done)
	build.DECQ(groups)
	build.JNZ(operand.LabelRef("group"))
	build.RET()
}
