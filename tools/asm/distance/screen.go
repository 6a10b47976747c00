package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/routine"
)

// screenRows multiplies six rows of int16s by 16 queries at a time, in twelve running sums. For each row it stores
// a bit for each query whose bound is not above its limit. A panel starts with 16 scales and 16 limits, and a row
// has a scale and a term.
func screenRows() {
	const together = 6
	routine.Begin("screenRows",
		"func(passed *uint16, rows *int16, factors *float32, groups, pairs int, panel *int16, slack float32)")
	passed, rows, factors := routine.Load("passed"), routine.Load("rows"), routine.Load("factors")
	pairs, panel := routine.Load("pairs"), routine.Load("panel")
	stride := build.GP64()
	build.IMUL3Q(operand.Imm(4), pairs, stride)
	repeat("group", routine.Load("groups"), func() {
		sums, queries, later := zeroed(2*together), copyOf(panel), copyOf(rows)
		advance(queries, 128)
		for range together / 2 {
			build.ADDQ(stride, later)
		}
		repeat("pair", copyOf(pairs), func() {
			wanted := []reg.VecVirtual{loaded(at(queries, 0)), loaded(at(queries, 32))}
			for r := range together {
				from := at([]reg.Register{rows, later}[r/3], 0)
				if r%3 > 0 {
					from.Index, from.Scale = stride, uint8(r%3)
				}
				stored, product := build.YMM(), build.YMM()
				build.VBROADCASTSS(from, stored)
				build.VPMADDWD(wanted[0], stored, product)
				build.VPMADDWD(wanted[1], stored, stored)
				build.VPADDD(product, sums[2*r], sums[2*r])
				build.VPADDD(stored, sums[2*r+1], sums[2*r+1])
			}
			advance(queries, 64)
			advance(rows, 4)
			advance(later, 4)
		})
		build.LEAQ(operand.Mem{Base: later, Index: stride, Scale: 2}, rows)
		slack := broadcast("slack")
		for r := range together {
			const notGreater = 0x1A // It is true of a NaN.
			scale, term, bits := build.YMM(), build.YMM(), []reg.GPVirtual{build.GP32(), build.GP32()}
			build.VBROADCASTSS(at(factors, 8*r), scale)
			build.VBROADCASTSS(at(factors, 8*r+4), term)
			for half, bound := range sums[2*r:][:2] {
				build.VCVTDQ2PS(bound, bound)
				build.VADDPS(slack, bound, bound)
				build.VMULPS(at(panel, 32*half), bound, bound)
				build.VFNMADD213PS(term, scale, bound)
				build.VCMPPS(operand.Imm(notGreater), at(panel, 64+32*half), bound, bound)
				build.VMOVMSKPS(bound, bits[half])
			}
			build.SHLL(operand.Imm(8), bits[1])
			build.ORL(bits[1], bits[0])
			build.MOVW(bits[0].As16(), at(passed, 2*r))
		}
		advance(passed, 2*together)
		advance(factors, 8*together)
	})
	end()
}

// skipAbove returns the start of the first eight values of which one is at most the limit, or the end of the last.
func skipAbove() {
	const lessOrEqual = 0x12
	routine.Begin("skipAbove", "func(values *float32, n int, limit float32) int")
	values, limit := routine.Load("values"), broadcast("limit")
	index := build.GP64()
	build.XORQ(index, index)
	whileAtLeast("vector", routine.Load("n"), 8, func() {
		within := loaded(operand.Mem{Base: values, Index: index, Scale: 4})
		build.VCMPPS(operand.Imm(lessOrEqual), limit, within, within)
		build.VTESTPS(within, within)
		build.JNZ(operand.LabelRef("vectorDone"))
		advance(index, 8)
	})
	build.Store(index, build.ReturnIndex(0))
	end()
}

func prefetch() {
	routine.Begin("prefetch", "func(values *uint32)")
	values := routine.Load("values")
	for line := range 3 {
		build.PREFETCHT0(at(values, 64*line))
	}
	build.RET()
}
