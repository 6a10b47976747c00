// Command enzstd generates the kernels that find and code zstd's sequences and literals.
package main

//go:generate go run . -pkg enzstd -out ../../../engine/internal/kernel/enzstd/kernels_amd64.s -stubs ../../../engine/internal/kernel/enzstd/kernels_amd64.go

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const vectorBytes = 32

func main() {
	findMatches()
	makeSequences()
	copyLiterals()
	writeSequences()
	writeCodes()
	build.Generate()
}

func indexed(base, index reg.Register, disp int) operand.Mem {
	return operand.Mem{Base: base, Index: index, Scale: 1, Disp: disp}
}
