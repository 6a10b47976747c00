// Command radix generates the AVX2 kernels that make the words of a sort.
package main

//go:generate go run . -pkg radix -out ../../../engine/internal/kernel/radix/words_amd64.s -stubs ../../../engine/internal/kernel/radix/words_amd64.go

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	declare("countVectors", "func(out *byte, turns int, first *[32]byte, step uint64)")
	counter, step := load(pointer("first")), spread("step")
	loop(nil, func(out, _ operand.Mem) {
		build.VMOVDQU(counter, out)
		build.VPADDQ(step, counter, counter)
	})

	declare("flipVectors", "func(out, in *uint64, turns int, bits uint64)")
	bits := spread("bits")
	loop(new(pointer("in")), func(out, in operand.Mem) {
		word := build.YMM()
		build.VPXOR(in, bits, word)
		build.VMOVDQU(word, out)
	})

	declare("joinVectors", "func(out, in *uint64, turns int, base, shift, least uint64)")
	base, shift, least := spread("base"), spread("shift"), spread("least")
	loop(new(pointer("in")), func(out, in operand.Mem) {
		high, low := load(out), load(in)
		build.VPSUBQ(base, high, high)
		build.VPSLLVQ(shift, high, high)
		build.VPSUBQ(least, low, low)
		build.VPOR(low, high, high)
		build.VMOVDQU(high, out)
	})

	declare("placeVectors", "func(out *uint64, turns int, first *[4]uint64, step, least, dropped, shift uint64)")
	counter, step = load(pointer("first")), spread("step")
	least, dropped, shift := spread("least"), spread("dropped"), spread("shift")
	loop(nil, func(out, _ operand.Mem) {
		word := load(out)
		build.VPSUBQ(least, word, word)
		build.VPSRLVQ(dropped, word, word)
		build.VPSLLVQ(shift, word, word)
		build.VPOR(counter, word, word)
		build.VMOVDQU(word, out)
		build.VPADDQ(step, counter, counter)
	})
	build.Generate()
}

func declare(name, signature string) {
	build.TEXT(name, build.NOSPLIT, signature)
	build.Pragma("noescape")
}

func pointer(name string) operand.Mem {
	return operand.Mem{Base: build.Load(build.Param(name), build.GP64())}
}

func load(from operand.Mem) reg.VecVirtual {
	out := build.YMM()
	build.VMOVDQU(from, out)
	return out
}

func spread(name string) reg.VecVirtual {
	narrow, wide := build.XMM(), build.YMM()
	build.VMOVQ(build.Load(build.Param(name), build.GP64()), narrow)
	build.VPBROADCASTQ(narrow, wide)
	return wide
}

// loop ends a kernel. Each turn moves a vector on in the output, and in the input if there is one.
func loop(in *operand.Mem, turn func(out, in operand.Mem)) {
	out, turns := pointer("out"), build.Load(build.Param("turns"), build.GP64())
	build.Label("turn")
	if in == nil {
		turn(out, out)
	} else {
		turn(out, *in)
		build.ADDQ(operand.Imm(32), in.Base)
	}
	build.ADDQ(operand.Imm(32), out.Base)
	build.DECQ(turns)
	build.JNZ(operand.LabelRef("turn"))
	build.VZEROUPPER()
	build.RET()
}
