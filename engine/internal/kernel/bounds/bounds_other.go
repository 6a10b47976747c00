//go:build !amd64

package bounds

// cpu.AVX2 is false here, so these never run.
func lanes8(bounds, values *byte, groups int, always, ifNegative uint64)  { panic("unreachable") }
func lanes16(bounds, values *byte, groups int, always, ifNegative uint64) { panic("unreachable") }
func lanes32(bounds, values *byte, groups int, always, ifNegative uint64) { panic("unreachable") }
func lanes64(bounds, values *byte, groups int, always, ifNegative uint64) { panic("unreachable") }

func text32(bounds, data, offsets *byte, groups int, skip uint64, order *byte) { panic("unreachable") }
func text64(bounds, data, offsets *byte, groups int, skip uint64, order *byte) { panic("unreachable") }
