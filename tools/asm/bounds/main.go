// Command bounds generates the AVX2 kernels that find the least and the greatest of some words.
package main

//go:generate go run . -pkg bounds -out ../../../engine/internal/kernel/bounds/bounds_amd64.s -stubs ../../../engine/internal/kernel/bounds/bounds_amd64.go

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// vectors is how many a group has. Each has bounds of its own, so that no comparison waits for another.
const vectors = 4

type instruction func(...operand.Op)

func main() {
	byExtremes := func(lesser, greater instruction) func(key, least, greatest reg.VecVirtual) {
		return func(key, least, greatest reg.VecVirtual) {
			lesser(key, least, least)
			greater(key, greatest, greatest)
		}
	}
	lanes("lanes8", build.VPCMPGTB, byExtremes(build.VPMINSB, build.VPMAXSB))
	lanes("lanes16", build.VPCMPGTW, byExtremes(build.VPMINSW, build.VPMAXSW))
	lanes("lanes32", build.VPCMPGTD, byExtremes(build.VPMINSD, build.VPMAXSD))
	lanes("lanes64", build.VPCMPGTQ, widenQuads)
	text("text32", 4, build.MOVLQSX, func(from, to operand.Op) { build.VPMOVSXDQ(from, to) })
	text("text64", 8, build.MOVQ, build.VMOVDQU)
	build.Generate()
}

func widenQuads(key, least, greatest reg.VecVirtual) {
	beyond := build.YMM()
	build.VPCMPGTQ(key, least, beyond)
	build.VBLENDVPD(beyond, key, least, least)
	build.VPCMPGTQ(greatest, key, beyond)
	build.VBLENDVPD(beyond, key, greatest, greatest)
}

func spread(name string) reg.VecVirtual {
	narrow, wide := build.XMM(), build.YMM()
	build.VMOVQ(build.Load(build.Param(name), build.GP64()), narrow)
	build.VPBROADCASTQ(narrow, wide)
	return wide
}

func lanes(name string, exceeds instruction, widen func(key, least, greatest reg.VecVirtual)) {
	build.TEXT(name, build.NOSPLIT, "func(bounds, values *byte, groups int, always, ifNegative uint64)")
	build.Doc(name+" stores a vector of the least keys of each lane, and then one of the greatest.",
		"A group is 128 bytes.")
	build.Pragma("noescape")
	bounds := build.Load(build.Param("bounds"), build.GP64())
	values := build.Load(build.Param("values"), build.GP64())
	groups := build.Load(build.Param("groups"), build.GP64())
	always, ifNegative := spread("always"), spread("ifNegative")
	zeros := build.YMM()
	build.VPXOR(always, always, zeros)
	keyAt := func(vector int) reg.VecVirtual {
		key, sign := build.YMM(), build.YMM()
		build.VPXOR(operand.Mem{Base: values, Disp: 32 * vector}, always, key)
		exceeds(key, zeros, sign)
		build.VPAND(ifNegative, sign, sign)
		build.VPXOR(sign, key, key)
		return key
	}
	var least, greatest [vectors]reg.VecVirtual
	for i := range vectors {
		least[i], greatest[i] = keyAt(i), build.YMM()
		build.VMOVDQA(least[i], greatest[i])
	}

	build.Label("group")
	for i := range vectors {
		widen(keyAt(i), least[i], greatest[i])
	}
	build.ADDQ(operand.U32(32*vectors), values)
	build.DECQ(groups)
	build.JNZ(operand.LabelRef("group"))

	for i := 1; i < vectors; i++ {
		widen(least[i], least[0], greatest[0])
		widen(greatest[i], least[0], greatest[0])
	}
	build.VMOVDQU(least[0], operand.Mem{Base: bounds})
	build.VMOVDQU(greatest[0], operand.Mem{Base: bounds, Disp: 32})
	build.VZEROUPPER()
	build.RET()
}
