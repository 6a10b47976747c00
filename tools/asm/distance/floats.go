package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/routine"
)

// The kernels of this file take whole vectors of eight floats. Go does what is left over.

func broadcast(name string) reg.VecVirtual {
	all := build.YMM()
	build.VBROADCASTSS(build.Load(build.Param(name), build.XMM()), all)
	return all
}

func loaded(from operand.Mem) reg.VecVirtual {
	values := build.YMM()
	build.VMOVUPS(from, values)
	return values
}

// eachVector runs body for every eight of n floats, with the index of the first.
func eachVector(n reg.Register, body func(floats func(base reg.Register) operand.Mem, index reg.Register)) {
	index := build.GP64()
	build.XORQ(index, index)
	whileAtLeast("vector", n, 8, func() {
		body(func(base reg.Register) operand.Mem { return operand.Mem{Base: base, Index: index, Scale: 4} }, index)
		advance(index, 8)
	})
}

func subtract() {
	routine.Begin("subtract", "func(out, values, others *float32, n int, weight float32)")
	out, values, others, weight := routine.Load("out"), routine.Load("values"), routine.Load("others"), broadcast("weight")
	eachVector(routine.Load("n"), func(floats func(reg.Register) operand.Mem, _ reg.Register) {
		gaps := loaded(floats(values))
		build.VFNMADD231PS(floats(others), weight, gaps)
		build.VMOVUPS(gaps, floats(out))
	})
	end()
}

func multiply() {
	routine.Begin("multiply", "func(values, factors *float32, n int)")
	values, factors := routine.Load("values"), routine.Load("factors")
	eachVector(routine.Load("n"), func(floats func(reg.Register) operand.Mem, _ reg.Register) {
		products := loaded(floats(values))
		build.VMULPS(floats(factors), products, products)
		build.VMOVUPS(products, floats(values))
	})
	end()
}

// roundToShorts returns the sum of what it stores.
func roundToShorts() {
	routine.Begin("roundToShorts", "func(out *int16, values *float32, n int, scale float32) int32")
	out, values, scale, sums := routine.Load("out"), routine.Load("values"), broadcast("scale"), zeroed(1)
	eachVector(routine.Load("n"), func(floats func(reg.Register) operand.Mem, index reg.Register) {
		whole, high := build.YMM(), build.XMM()
		build.VMULPS(floats(values), scale, whole)
		build.VCVTPS2DQ(whole, whole)
		build.VPADDD(whole, sums[0], sums[0])
		build.VEXTRACTI128(operand.Imm(1), whole, high)
		build.VPACKSSDW(high, whole.AsX(), high)
		build.VMOVDQU(high, operand.Mem{Base: out, Index: index, Scale: 2})
	})
	total := build.GP32()
	build.VMOVD(integers.total(sums), total)
	build.Store(total, build.ReturnIndex(0))
	end()
}

// hadamardOfEights does the three stages of the transform that stay inside a vector.
func hadamardOfEights() {
	routine.Begin("hadamardOfEights", "func(values *float32, n int)")
	values := routine.Load("values")
	eachVector(routine.Load("n"), func(floats func(reg.Register) operand.Mem, _ reg.Register) {
		own, partner, sums := loaded(floats(values)), build.YMM(), build.YMM()
		stage := func(secondOfEachPair uint64) {
			build.VADDPS(own, partner, sums)
			build.VSUBPS(own, partner, own)
			build.VBLENDPS(operand.Imm(secondOfEachPair), own, sums, own)
		}
		build.VPERMILPS(operand.Imm(0b10_11_00_01), own, partner)
		stage(0b10101010)
		build.VPERMILPS(operand.Imm(0b01_00_11_10), own, partner)
		stage(0b11001100)
		build.VPERM2F128(operand.Imm(1), own, own, partner)
		stage(0b11110000)
		build.VMOVUPS(own, floats(values))
	})
	end()
}

// butterflies turns the halves (x, y) of each block into (x + y, x - y).
func butterflies() {
	routine.Begin("butterflies", "func(values *float32, blocks, half int)")
	values, half := routine.Load("values"), routine.Load("half")
	second := operand.Mem{Base: values, Index: half, Scale: 4}
	repeat("block", routine.Load("blocks"), func() {
		whileAtLeast("vector", copyOf(half), 8, func() {
			x, y, sums := loaded(at(values, 0)), loaded(second), build.YMM()
			build.VADDPS(y, x, sums)
			build.VSUBPS(y, x, x)
			build.VMOVUPS(sums, at(values, 0))
			build.VMOVUPS(x, second)
			advance(values, 32)
		})
		build.LEAQ(second, values)
	})
	end()
}
