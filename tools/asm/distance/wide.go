package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/routine"
)

// The kernels of this file are AVX-512 forms of the two that index builds spend most time in. They give the same bits.

// nearestInTileWide has all 16 points in one vector, so it takes two groups at a time to have eight running sums.
// A last group on its own is taken twice, which changes nothing.
func nearestInTileWide() {
	const group, lessThan = 4, 0x11
	routine.Begin("nearestInTileWide", "func(ids *uint32, scores *float32, tile *float32, dim int, packed *float32, groups int)")
	ids, scores, tile, dim, groups := routine.Load("ids"), routine.Load("scores"), routine.Load("tile"), routine.Load("dim"), routine.Load("groups")
	packed, groupBytes := [2]reg.Register{routine.Load("packed"), build.GP64()}, build.GP64()
	build.IMUL3Q(operand.Imm(4*group), dim, groupBytes)
	advance(groupBytes, 2*4*group)
	best, bestID := build.ZMM(), build.ZMM()
	build.VMOVUPS(at(scores, 0), best)
	build.VPXORD(bestID, bestID, bestID)
	advanceBoth := func(bytes int) {
		advance(packed[0], bytes)
		advance(packed[1], bytes)
	}
	var sums [2 * group]reg.VecVirtual
	ofCentroid := func(c, row int) operand.Mem { return at(packed[c/group], 4*(group*row+c%group)) }

	build.Label("groups")
	build.LEAQ(at(packed[0], 0).Idx(groupBytes, 1), packed[1])
	build.CMPQ(groups, operand.Imm(1))
	build.CMOVQEQ(packed[0], packed[1])
	for c := range sums {
		sums[c] = build.ZMM()
		build.VBROADCASTSS(ofCentroid(c, 0), sums[c])
	}
	advanceBoth(4 * group)
	points, left := copyOf(tile), copyOf(dim)
	dimensions := func(label string, count int) {
		whileAtLeast(label, left, count, func() {
			for d := range count {
				values := build.ZMM()
				build.VMOVUPS(at(points, 64*d), values)
				for c, sum := range sums {
					build.VFNMADD231PS_BCST(ofCentroid(c, d), values, sum)
				}
			}
			advance(points, 64*count)
			advanceBoth(4 * group * count)
		})
	}
	dimensions("wide", 4)
	dimensions("tail", 1)
	for c, sum := range sums {
		wins := build.K()
		build.VCMPPS(operand.Imm(lessThan), best, sum, wins)
		build.VMINPS(best, sum, best)
		build.VPBROADCASTD(ofCentroid(c, 0), wins, bestID)
	}
	build.LEAQ(at(packed[1], 4*group), packed[0])
	build.SUBQ(operand.Imm(2), groups)
	build.JG(operand.LabelRef("groups"))

	build.VMOVUPS(best, at(scores, 0))
	build.VMOVDQU32(bestID, at(ids, 0))
	end()
}

// squaredBytesWide multiplies bytes directly, but one factor has a sign. So it takes gap*(gap-128) - gap*(-128).
func squaredBytesWide(query, row, left reg.Register) reg.GPVirtual {
	const unroll = 2
	var sums [2 * unroll]reg.VecVirtual
	for i := range sums {
		sums[i] = build.ZMM()
		build.VPXORD(sums[i], sums[i], sums[i])
	}
	signs, word, ahead := build.ZMM(), build.GP64(), scanAhead()
	build.MOVL(operand.U32(0x80808080), word.As32())
	build.VPBROADCASTD(word.As32(), signs)
	add := func(v int, load func(from operand.Mem, into reg.VecVirtual)) {
		wanted, stored, gaps := build.ZMM(), build.ZMM(), build.ZMM()
		build.PREFETCHT0(at(row, 64*v).Idx(ahead, 1))
		load(at(query, 64*v), wanted)
		load(at(row, 64*v), stored)
		build.VPSUBUSB(wanted, stored, gaps)
		build.VPSUBUSB(stored, wanted, stored)
		build.VPORD(stored, gaps, gaps)
		build.VPXORD(signs, gaps, stored)
		build.VPDPBUSD(stored, gaps, sums[2*v])
		build.VPDPBUSD(signs, gaps, sums[2*v+1])
	}
	vectors := func(label string, count int) {
		whileAtLeast(label, left, 64*count, func() {
			for v := range count {
				add(v, func(from operand.Mem, into reg.VecVirtual) { build.VMOVDQU8(from, into) })
			}
			advance(row, 64*count)
			advance(query, 64*count)
		})
	}
	vectors("wider", unroll)
	vectors("wide", 1)
	whileAtLeast("tail", left, 1, func() {
		rest := build.K()
		build.MOVQ(operand.I32(-1), word)
		build.BZHIQ(left, word, word)
		build.KMOVQ(word, rest)
		add(0, func(from operand.Mem, into reg.VecVirtual) { build.VMOVDQU8_Z(from, rest, into) })
		build.ADDQ(left, row)
		build.XORQ(left, left)
	})
	build.VPADDD(sums[2], sums[0], sums[0])
	build.VPADDD(sums[3], sums[1], sums[1])
	build.VPSUBD(sums[1], sums[0], sums[0])
	low, high, total := build.YMM(), build.YMM(), build.GP64()
	build.VEXTRACTI64X4(operand.Imm(0), sums[0], low)
	build.VEXTRACTI64X4(operand.Imm(1), sums[0], high)
	build.VMOVD(integers.total([]reg.VecVirtual{low, high}), total.As32())
	return total
}
