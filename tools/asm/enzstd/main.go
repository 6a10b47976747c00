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

func begin(name, signature string) {
	build.TEXT(name, build.NOSPLIT, signature)
	build.Pragma("noescape")
}

func load(name string) reg.GPVirtual {
	into := build.GP64()
	build.Load(build.Param(name), into)
	return into
}

// place is where an argument lies, for when no register is left to hold it.
func place(name string) operand.Mem {
	basic, err := build.Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

func give(value reg.Register) {
	build.Store(value, build.ReturnIndex(0))
	build.RET()
}

func indexed(base, index reg.Register, disp int) operand.Mem {
	return operand.Mem{Base: base, Index: index, Scale: 1, Disp: disp}
}
