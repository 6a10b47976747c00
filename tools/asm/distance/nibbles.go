package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/routine"
)

// constant declares 32 bytes, and loads them.
func constant(name string, byteAt func(i int) byte) reg.VecVirtual {
	from, declared := constants[name]
	if !declared {
		from = build.GLOBL(name, build.RODATA|build.NOPTR)
		for word := range 4 {
			var value uint64
			for i := range 8 {
				value |= uint64(byteAt(8*word+i)) << (8 * i)
			}
			build.DATA(8*word, operand.U64(value))
		}
		constants[name] = from
	}
	return loaded(from)
}

var constants = map[string]operand.Mem{}

func shorts(name string, shortAt func(i int) int16) reg.VecVirtual {
	return constant(name, func(i int) byte { return byte(shortAt(i/2) >> (8 * (i % 2))) })
}

// signTables writes, for every four values, the sums of all 16 choices of their signs, plus 128.
func signTables() {
	const largest = 31
	routine.Begin("signTables", "func(tables *byte, values *int16, width int, factor int32)")
	tables, values, factor, zero := routine.Load("tables"), routine.Load("values"), build.YMM(), zeroed(1)[0]
	build.VMOVD(build.Load(build.Param("factor"), build.GP32()), factor.AsX())
	build.VPBROADCASTW(factor.AsX(), factor)
	high := shorts("largest", func(int) int16 { return largest })
	low := shorts("least", func(int) int16 { return -largest })
	middle := constant("middle", func(int) byte { return 128 })
	var choices [4]reg.VecVirtual // from eight values and then their negatives
	for bit := range choices {
		choices[bit] = constant(fmt.Sprint("choice", bit), func(i int) byte {
			return byte(i/16*4 + bit + 8*(^i>>bit&1))
		})
	}
	repeat("byte", routine.Load("width"), func() {
		both, other, sums := build.YMM(), build.YMM(), build.YMM()
		build.VBROADCASTI128(at(values, 0), both)
		build.VPMULHRSW(factor, both, both)
		build.VPMINSW(high, both, both)
		build.VPMAXSW(low, both, both)
		build.VPSUBW(both, zero, other)
		build.VPACKSSWB(other, both, both)
		build.VMOVDQA(middle, sums)
		for _, choice := range choices {
			build.VPSHUFB(choice, both, other)
			build.VPADDB(other, sums, sums)
		}
		build.VMOVDQU(sums, at(tables, 0))
		advance(values, 16)
		advance(tables, 32)
	})
	end()
}

// addNibbles looks up 64 nibbles with two shuffles. It adds bytes as 16-bit pairs, and keeps the sum of the odd
// ones apart, from which that of the even ones follows.
func addNibbles() {
	routine.Begin("addNibbles", "func(sums *float32, blocks *byte, n, stride int, tables *byte, width int)")
	out, blocks, stride := routine.Load("sums"), routine.Load("blocks"), routine.Load("stride")
	tables, width := routine.Load("tables"), routine.Load("width")
	nibble := constant("nibble", func(int) byte { return 0x0F })
	repeat("block", routine.Load("n"), func() {
		sums, codes, table := zeroed(4), copyOf(blocks), copyOf(tables)
		left := copyOf(width)
		positions := func(label string, count int) {
			whileAtLeast(label, left, count, func() {
				build.PREFETCHT0(at(codes, 1024))
				for i := range count {
					entries, low, high := loaded(at(table, 32*i)), loaded(at(codes, 32*i)), build.YMM()
					build.VPSRLW(operand.Imm(4), low, high)
					for half, found := range []reg.VecVirtual{low, high} {
						build.VPAND(nibble, found, found)
						build.VPSHUFB(found, entries, found)
						build.VPADDW(found, sums[2*half], sums[2*half])
						build.VPSRLW(operand.Imm(8), found, found)
						build.VPADDW(found, sums[2*half+1], sums[2*half+1])
					}
				}
				advance(codes, 32*count)
				advance(table, 32*count)
			})
		}
		positions("wide", 2)
		positions("tail", 1)
		for i, sum := range sums {
			low, high := build.YMM(), build.YMM()
			if i%2 == 0 {
				build.VPSLLW(operand.Imm(8), sums[i+1], high)
				build.VPSUBW(high, sum, sum)
			}
			build.VEXTRACTI128(operand.Imm(1), sum, high.AsX())
			build.VPMOVZXWD(sum.AsX(), low)
			build.VPMOVZXWD(high.AsX(), high)
			build.VPADDD(high, low, low)
			build.VCVTDQ2PS(low, low)
			build.VADDPS(at(out, 32*i), low, low)
			build.VMOVUPS(low, at(out, 32*i))
		}
		advance(out, 128)
		build.ADDQ(stride, blocks)
	})
	end()
}

// weighSums is the assembly of Weights.Apply.
func weighSums() {
	routine.Begin("weighSums", "func(sums, terms, scales, errors *float32, n int, weights *float32)")
	sums, terms, scales, errors := routine.Load("sums"), routine.Load("terms"), routine.Load("scales"), routine.Load("errors")
	from := routine.Load("weights")
	var weights [6]reg.VecVirtual
	for i := range weights {
		weights[i] = build.YMM()
		build.VBROADCASTSS(at(from, 4*i), weights[i])
	}
	middle, sum, term, fault, bias, floor := weights[0], weights[1], weights[2], weights[3], weights[4], weights[5]
	eachVector(routine.Load("n"), func(floats func(reg.Register) operand.Mem, _ reg.Register) {
		values := loaded(floats(sums))
		build.VSUBPS(middle, values, values)
		build.VMULPS(sum, values, values)
		build.VFMADD132PS(floats(scales), bias, values)
		build.VFMADD231PS(floats(terms), term, values)
		build.VFNMADD231PS(floats(errors), fault, values)
		build.VMAXPS(values, floor, values)
		build.VMOVUPS(values, floats(sums))
	})
	end()
}

// levelKernel multiplies a query of int16s by rows of levels. Package distance draws a row.
func levelKernel(lowBits int) {
	groupBytes := 4 + 4*lowBits
	eachRow(fmt.Sprint("dotLevels", lowBits), 1, false, func(query, row, left reg.Register) reg.Register {
		sums, top := zeroed(2), build.YMM()
		bits := shorts("bits", func(i int) int16 { return int16(1) << i })
		var nibble reg.VecVirtual
		if lowBits == 4 {
			nibble = shorts("shortNibble", func(int) int16 { return 0x0F })
		}
		build.VPBROADCASTW(at(query, 0), top)
		advance(query, 32)
		whileAtLeast("group", left, groupBytes, func() {
			low := []reg.VecVirtual{build.YMM(), build.YMM()}
			switch lowBits {
			case 4:
				build.VPMOVZXBW(at(row, 4), low[0])
				build.VPSRLW(operand.Imm(4), low[0], low[1])
				build.VPAND(nibble, low[0], low[0])
			case 8:
				build.VPMOVZXBW(at(row, 4), low[0])
				build.VPMOVZXBW(at(row, 20), low[1])
			}
			for half, sum := range sums {
				levels := build.YMM()
				build.VPBROADCASTW(at(row, 2*half), levels)
				build.VPAND(bits, levels, levels)
				build.VPCMPEQW(bits, levels, levels)
				build.VPAND(top, levels, levels)
				if lowBits > 0 {
					build.VPOR(low[half], levels, levels)
				}
				build.VPMADDWD(at(query, 32*half), levels, levels)
				build.VPADDD(levels, sum, sum)
			}
			advance(row, groupBytes)
			advance(query, 64)
		})
		for _, sum := range sums {
			build.VCVTDQ2PS(sum, sum)
		}
		return singles.total(sums)
	})
}
