// Command distance generates the x86 kernels of vector search.
package main

//go:generate go run . -pkg distance -out ../../../engine/internal/kernel/distance/kernels_amd64.s -stubs ../../../engine/internal/kernel/distance/kernels_amd64.go

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	for _, e := range []element{float16s, float32s, float64s, bfloat16s} {
		floatKernel(l2, e)
		floatKernel(dot, e)
		floatKernel(cosine, e)
	}
	floatKernel(l2, uint8s)
	floatKernel(dot, uint8s)
	byteKernel("l2Bytes", squaredBytes)
	byteKernel("l2BytesWide", squaredBytesWide)
	byteKernel("hammingBytes", differingBits)
	nearestInTile()
	nearestInTileWide()
	fillTable()
	for _, width := range []int{16, 4, 1} {
		lookUp(width)
	}
	subtract()
	multiply()
	roundToShorts()
	hadamardOfEights()
	butterflies()
	signTables()
	addNibbles()
	weighSums()
	for _, lowBits := range []int{0, 4, 8} {
		levelKernel(lowBits)
	}
	screenRows()
	skipAbove()
	prefetch()
	build.Generate()
}

func end() {
	build.VZEROUPPER()
	build.RET()
}

func at(base reg.Register, offset int) operand.Mem { return operand.Mem{Base: base, Disp: offset} }

func advance(pointer reg.Register, bytes int) { build.ADDQ(operand.I32(int32(bytes)), pointer) }

func copyOf(from reg.Register) reg.Register {
	to := build.GP64()
	build.MOVQ(from, to)
	return to
}

func zeroed(n int) []reg.VecVirtual {
	vectors := make([]reg.VecVirtual, n)
	for i := range vectors {
		vectors[i] = build.YMM()
		build.VXORPS(vectors[i], vectors[i], vectors[i])
	}
	return vectors
}

// repeat runs body count times, which is at least once, and uses count up.
func repeat(label string, count reg.Register, body func()) {
	build.Label(label)
	body()
	build.DECQ(count)
	build.JNZ(operand.LabelRef(label))
}

// whileAtLeast runs body and takes step from left, for as long as left has that much.
func whileAtLeast(label string, left reg.Register, step int, body func()) {
	build.CMPQ(left, operand.I32(int32(step)))
	build.JL(operand.LabelRef(label + "Done"))
	build.Label(label)
	body()
	advance(left, -step)
	build.CMPQ(left, operand.I32(int32(step)))
	build.JGE(operand.LabelRef(label))
	build.Label(label + "Done")
}
