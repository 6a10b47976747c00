// Command unzstd generates the kernels that decode zstd's literals and sequences. Each does what its Go twin does.
// A position counts the bits of the frame that lie below it. No kernel loads from before the frame's start.
package main

//go:generate go run . -pkg unzstd -out ../../../engine/internal/kernel/unzstd/kernels_amd64.s -stubs ../../../engine/internal/kernel/unzstd/kernels_amd64.go

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"

	"lance_go/tools/asm/routine"
)

func main() {
	decodeWeights()
	decodeStream()
	decodeFour()
	readSequences()
	copySequences()
	build.Generate()
}

// giveAt returns a constant from a label.
func giveAt(label string, value int32) {
	build.Label(label)
	result := build.GP64()
	build.MOVQ(operand.I32(value), result)
	routine.Give(result)
}

// below loads a word that has the 57 bits below a position at its top, or else jumps to "damaged".
func below(word reg.GPVirtual, data reg.Register, at operand.Op) {
	shift := build.GP64()
	build.MOVQ(at, shift)
	build.LEAQ(operand.Mem{Base: shift, Disp: 7 - 64}, word)
	build.SARQ(operand.Imm(3), word)
	build.JS(operand.LabelRef("damaged"))
	build.NEGL(shift.As32())
	build.ANDL(operand.Imm(7), shift.As32())
	build.SHLXQ(shift, operand.Mem{Base: data, Index: word, Scale: 1}, word)
}
