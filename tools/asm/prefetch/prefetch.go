// Package prefetch serves the kernels that decode into a batch. No near cache holds that memory, and a
// CPU waits for few missed stores at a time, so each kernel asks for its room before it gets there.
package prefetch

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

const distance = 1024

// Beyond fetches a cache line some way past a place. Past the end of a buffer it does no harm.
func Beyond(place operand.Mem) { build.PREFETCHT0(place.Offset(distance)) }
