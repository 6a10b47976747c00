package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// text makes a kernel for offsets of some size. It loads the words one by one, as gathers are slow on many CPUs.
func text(name string, size int, loadOffset func(from, to operand.Op), loadOffsets func(from, to operand.Op)) {
	build.TEXT(name, build.NOSPLIT, "func(bounds, data, offsets *byte, groups int, skip uint64, order *byte)")
	build.Doc(name+" stores a vector of the least keys of each lane, and then one of the greatest.",
		"A group is 8 values. A key is a value's word from skip on, shuffled by order, with its top bit flipped.")
	build.Pragma("noescape")
	data := build.Load(build.Param("data"), build.GP64())
	offsets := build.Load(build.Param("offsets"), build.GP64())
	groups := build.Load(build.Param("groups"), build.GP64())
	build.ADDQ(build.Load(build.Param("skip"), build.GP64()), data)
	skip, order, ones, top := spread("skip"), build.YMM(), build.YMM(), build.YMM()
	build.VBROADCASTI128(operand.Mem{Base: build.Load(build.Param("order"), build.GP64())}, order)
	build.VPCMPEQQ(skip, skip, ones)
	build.VPSLLQ(operand.U8(63), ones, top)
	pairAt := func(value int) reg.VecVirtual {
		pair, first, second := build.YMM(), build.GP64(), build.GP64()
		loadOffset(operand.Mem{Base: offsets, Disp: size * value}, first)
		loadOffset(operand.Mem{Base: offsets, Disp: size * (value + 1)}, second)
		build.VMOVQ(operand.Mem{Base: data, Index: first, Scale: 1}, pair.AsX())
		build.VPINSRQ(operand.U8(1), operand.Mem{Base: data, Index: second, Scale: 1}, pair.AsX(), pair.AsX())
		return pair
	}
	keyAt := func(value int) reg.VecVirtual {
		key, start, length, positive := pairAt(value), build.YMM(), build.YMM(), build.YMM()
		build.VINSERTI128(operand.U8(1), pairAt(value+2).AsX(), key, key)
		loadOffsets(operand.Mem{Base: offsets, Disp: size * value}, start)
		loadOffsets(operand.Mem{Base: offsets, Disp: size * (value + 1)}, length)
		build.VPADDQ(skip, start, start)
		build.VPCMPGTQ(start, length, positive)
		build.VPSUBQ(start, length, length)
		build.VPAND(positive, length, length)
		build.VPSLLQ(operand.U8(3), length, length)
		build.VPSLLVQ(length, ones, length)
		build.VPANDN(key, length, key)
		build.VPSHUFB(order, key, key)
		build.VPXOR(top, key, key)
		return key
	}
	var least, greatest [2]reg.VecVirtual
	for i := range least {
		least[i], greatest[i] = build.YMM(), build.YMM()
		build.VPXOR(top, ones, least[i])
		build.VMOVDQA(top, greatest[i])
	}

	build.Label("group")
	for i := range least {
		widenQuads(keyAt(4*i), least[i], greatest[i])
	}
	build.ADDQ(operand.U32(8*size), offsets)
	build.DECQ(groups)
	build.JNZ(operand.LabelRef("group"))

	widenQuads(least[1], least[0], greatest[0])
	widenQuads(greatest[1], least[0], greatest[0])
	bounds := build.Load(build.Param("bounds"), build.GP64())
	build.VMOVDQU(least[0], operand.Mem{Base: bounds})
	build.VMOVDQU(greatest[0], operand.Mem{Base: bounds, Disp: 32})
	build.VZEROUPPER()
	build.RET()
}
