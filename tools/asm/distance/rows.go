package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/routine"
)

// eachRow writes a kernel that stores scale*measure(row)+bias for each row, or each picked row.
// measure may use up its three registers, and leaves a float32 in the low lane of its result.
func eachRow(name string, elementSize int, floored bool, measure func(query, row, left reg.Register) reg.Register) {
	routine.Begin(name, "func(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)")
	out, n, query, dim, rows, picks := routine.Load("out"), routine.Load("n"), routine.Load("query"), routine.Load("dim"), routine.Load("rows"), routine.Load("picks")
	scale, bias := build.Load(build.Param("scale"), build.XMM()), build.Load(build.Param("bias"), build.XMM())
	stride, row := build.GP64(), copyOf(rows)
	build.IMUL3Q(operand.Imm(uint64(elementSize)), dim, stride)

	locate := func(pick int, into reg.Register) {
		number := build.GP64()
		build.MOVL(at(picks, 4*pick), number.As32())
		build.IMULQ(stride, number)
		build.LEAQ(operand.Mem{Base: rows, Index: number, Scale: 1}, into)
	}
	// Picked rows lie far apart, so each is fetched some rows ahead. The CPU follows a very long one by itself.
	const ahead, mostFetched = 2, 1024
	fetch := func(label string, pick int) {
		build.CMPQ(n, operand.Imm(uint64(pick)))
		build.JLE(operand.LabelRef(label + "Done"))
		locate(pick, row)
		left := build.GP64()
		build.MOVQ(operand.U32(mostFetched), left)
		build.CMPQ(stride, left)
		build.CMOVQLT(stride, left)
		build.PREFETCHT0(operand.Mem{Base: row, Index: left, Scale: 1, Disp: -1})
		build.Label(label)
		build.PREFETCHT0(at(row, 0))
		advance(row, 64)
		build.SUBQ(operand.Imm(64), left)
		build.JG(operand.LabelRef(label))
		build.Label(label + "Done")
	}
	build.TESTQ(picks, picks)
	build.JZ(operand.LabelRef("row"))
	for pick := range ahead {
		fetch(fmt.Sprint("first", pick), pick)
	}
	repeat("row", n, func() {
		build.TESTQ(picks, picks)
		build.JZ(operand.LabelRef("measure"))
		fetch("fetch", ahead)
		locate(0, row)
		advance(picks, 4)

		build.Label("measure")
		result := measure(copyOf(query), row, copyOf(dim))
		build.VFMADD213SS(bias, scale, result)
		if floored {
			build.Comment("Rounding must not go below zero. A NaN stays")
			build.VMAXSS(result, zeroed(1)[0].AsX(), result)
		}
		build.VMOVSS(result, at(out, 0))
		advance(out, 4)
	})
	end()
}

// arithmetic holds the instructions for float32 or for float64 lanes.
type arithmetic struct {
	size                   int
	add, subtract          func(...operand.Op)
	multiplyAdd            func(...operand.Op)
	root, divide, multiply func(...operand.Op)
	loadOne                func(...operand.Op)
}

var (
	singles = arithmetic{4, build.VADDPS, build.VSUBPS, build.VFMADD231PS, build.VSQRTSS, build.VDIVSS, build.VMULSS, build.VMOVSS}
	doubles = arithmetic{8, build.VADDPD, build.VSUBPD, build.VFMADD231PD, build.VSQRTSD, build.VDIVSD, build.VMULSD, build.VMOVSD}
)

var integers = arithmetic{size: 4, add: build.VPADDD}

// total adds up every lane of sums.
func (a arithmetic) total(sums []reg.VecVirtual) reg.Register {
	for half := len(sums) / 2; half > 0; half /= 2 {
		for i := range half {
			a.add(sums[i+half], sums[i], sums[i])
		}
	}
	low, high := sums[0].AsX(), build.XMM()
	build.VEXTRACTF128(operand.Imm(1), sums[0], high)
	a.add(high, low, low)
	build.VMOVHLPS(low, low, high)
	a.add(high, low, low)
	if a.size == 4 {
		build.VMOVSHDUP(low, high)
		a.add(high, low, low)
	}
	return low
}

// element says how stored values become lanes. loadOne clears the other lanes.
type element struct {
	name          string
	size          int
	lanes         arithmetic
	load, loadOne func(from operand.Mem, into reg.VecVirtual)
}

func loadWhole(from operand.Mem, into reg.VecVirtual) { build.VMOVUPS(from, into) }

var (
	float32s = element{"Float32", 4, singles, loadWhole, func(from operand.Mem, into reg.VecVirtual) { build.VMOVSS(from, into.AsX()) }}
	float64s = element{"Float64", 8, doubles, loadWhole, func(from operand.Mem, into reg.VecVirtual) { build.VMOVSD(from, into.AsX()) }}
	float16s = element{"Float16", 2, singles,
		func(from operand.Mem, into reg.VecVirtual) { build.VCVTPH2PS(from, into) },
		func(from operand.Mem, into reg.VecVirtual) {
			value := build.GP32()
			build.MOVWLZX(from, value)
			build.VMOVD(value, into.AsX())
			build.VCVTPH2PS(into.AsX(), into)
		},
	}
	bfloat16s = element{"BFloat16", 2, singles,
		func(from operand.Mem, into reg.VecVirtual) {
			build.VPMOVZXWD(from, into)
			build.VPSLLD(operand.Imm(16), into, into)
		},
		func(from operand.Mem, into reg.VecVirtual) {
			value := build.GP32()
			build.MOVWLZX(from, value)
			build.SHLL(operand.Imm(16), value)
			build.VMOVD(value, into.AsX())
		},
	}
	uint8s = element{"Uint8", 1, singles,
		func(from operand.Mem, into reg.VecVirtual) {
			build.VPMOVZXBD(from, into)
			build.VCVTDQ2PS(into, into)
		},
		func(from operand.Mem, into reg.VecVirtual) {
			value := build.GP32()
			build.MOVBLZX(from, value)
			build.VMOVD(value, into.AsX())
			build.VCVTDQ2PS(into, into)
		},
	}
)

const (
	l2     = "l2"
	dot    = "dot"
	cosine = "cosine"
)

func floatKernel(metric string, e element) {
	const unroll = 4
	a := e.lanes
	lanes := 32 / a.size
	eachRow(metric+e.name, e.size, metric == cosine, func(query, row, left reg.Register) reg.Register {
		sums := zeroed(unroll)
		var squares []reg.VecVirtual
		if metric == cosine {
			squares = zeroed(unroll)
		}
		accumulate := func(i int, wanted operand.Op, stored reg.VecVirtual) {
			if metric == l2 {
				a.subtract(wanted, stored, stored)
				wanted = stored
			}
			a.multiplyAdd(wanted, stored, sums[i])
			if metric == cosine {
				a.multiplyAdd(stored, stored, squares[i])
			}
		}
		vectors := func(label string, count int) {
			whileAtLeast(label, left, count*lanes, func() {
				for i := range count {
					stored := build.YMM()
					e.load(at(row, i*lanes*e.size), stored)
					accumulate(i, at(query, 32*i), stored)
				}
				advance(row, count*lanes*e.size)
				advance(query, count*32)
			})
		}
		vectors("wide", unroll)
		vectors("narrow", 1)
		whileAtLeast("tail", left, 1, func() {
			wanted, stored := build.YMM(), build.YMM()
			a.loadOne(at(query, 0), wanted.AsX())
			e.loadOne(at(row, 0), stored)
			accumulate(1, wanted, stored)
			advance(row, e.size)
			advance(query, a.size)
		})
		result := a.total(sums)
		if metric == cosine {
			build.Comment("root/square is 1/root, but NaN for a length of zero or infinity")
			square, root := a.total(squares), build.XMM()
			a.root(square, square, root)
			a.divide(square, root, root)
			a.multiply(root, result, result)
		}
		if a.size == 8 {
			build.VCVTSD2SS(result, result, result)
		}
		return result
	})
}

// byteKernel writes a kernel whose query is bytes too.
func byteKernel(name string, measure func(query, row, left reg.Register) reg.GPVirtual) {
	eachRow(name, 1, false, func(query, row, left reg.Register) reg.Register {
		result := zeroed(1)[0].AsX()
		build.VCVTSI2SSQ(measure(query, row, left), result, result)
		return result
	})
}

// eachByte runs body on the pairs of bytes that are left.
func eachByte(query, row, left reg.Register, body func(wanted, stored reg.GPVirtual)) {
	whileAtLeast("tail", left, 1, func() {
		wanted, stored := build.GP64(), build.GP64()
		build.MOVBQZX(at(query, 0), wanted)
		build.MOVBQZX(at(row, 0), stored)
		body(wanted, stored)
		advance(row, 1)
		advance(query, 1)
	})
}

// scanAhead returns how many bytes ahead to fetch. Picked rows have been fetched already.
func scanAhead() reg.Register {
	ahead, picks := build.GP64(), routine.Load("picks")
	build.MOVQ(operand.U32(2048), ahead)
	build.TESTQ(picks, picks)
	build.MOVQ(operand.U32(0), picks)
	build.CMOVQNE(picks, ahead)
	return ahead
}

// squaredBytes adds in 32 bits, which is enough for 65,536 dimensions.
func squaredBytes(query, row, left reg.Register) reg.GPVirtual {
	sums, ahead := zeroed(2), scanAhead()
	evenBytes := shorts("evenBytes", func(int) int16 { return 0xFF })
	vectors := func(label string, count int) {
		whileAtLeast(label, left, 32*count, func() {
			build.PREFETCHT0(at(row, 0).Idx(ahead, 1))
			for v := range count {
				wanted, stored, high := loaded(at(query, 32*v)), loaded(at(row, 32*v)), build.YMM()
				build.VPSUBUSB(wanted, stored, high)
				build.VPSUBUSB(stored, wanted, stored)
				build.VPOR(high, stored, stored)
				build.VPSRLW(operand.Imm(8), stored, high)
				build.VPAND(evenBytes, stored, stored)
				for i, gaps := range []reg.VecVirtual{stored, high} {
					build.VPMADDWD(gaps, gaps, gaps)
					build.VPADDD(gaps, sums[i], sums[i])
				}
			}
			advance(row, 32*count)
			advance(query, 32*count)
		})
	}
	vectors("wider", 2)
	vectors("wide", 1)
	whileAtLeast("narrow", left, 8, func() {
		wanted, stored := build.YMM(), build.YMM()
		build.VPMOVZXBW(at(query, 0), wanted.AsX())
		build.VPMOVZXBW(at(row, 0), stored.AsX())
		build.VPSUBW(wanted, stored, stored)
		build.VPMADDWD(stored, stored, stored)
		build.VPADDD(stored, sums[0], sums[0])
		advance(row, 8)
		advance(query, 8)
	})
	total := build.GP64()
	build.VMOVD(integers.total(sums), total.As32())
	eachByte(query, row, left, func(wanted, stored reg.GPVirtual) {
		build.SUBQ(wanted, stored)
		build.IMULQ(stored, stored)
		build.ADDQ(stored, total)
	})
	return total
}

func differingBits(query, row, left reg.Register) reg.GPVirtual {
	total := build.GP64()
	build.XORQ(total, total)
	count := func(wanted operand.Op, stored reg.GPVirtual) {
		build.XORQ(wanted, stored)
		build.POPCNTQ(stored, stored)
		build.ADDQ(stored, total)
	}
	words := func(label string, n int) {
		whileAtLeast(label, left, 8*n, func() {
			for i := range n {
				stored := build.GP64()
				build.MOVQ(at(row, 8*i), stored)
				count(at(query, 8*i), stored)
			}
			advance(row, 8*n)
			advance(query, 8*n)
		})
	}
	words("wide", 4)
	words("narrow", 1)
	eachByte(query, row, left, func(wanted, stored reg.GPVirtual) { count(wanted, stored) })
	return total
}
