// Package routine begins and ends a generated function, and reaches its arguments.
package routine

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// Begin starts a function that keeps no pointer.
func Begin(name, signature string) {
	build.TEXT(name, build.NOSPLIT, signature)
	build.Pragma("noescape")
}

// Load puts an argument in a new register.
func Load(name string) reg.GPVirtual {
	into := build.GP64()
	build.Load(build.Param(name), into)
	return into
}

// Place is where an argument lies, for when no register is left to hold it.
func Place(name string) operand.Mem {
	basic, err := build.Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

// Give returns a value.
func Give(value reg.Register) {
	build.Store(value, build.ReturnIndex(0))
	build.RET()
}
