//go:build !amd64

package levels

// cpu.AVX2 is false here, so this never runs.
func atMostBy32(bitmap *byte, levels *uint16, groups int, limit uint64) { panic("unreachable") }
