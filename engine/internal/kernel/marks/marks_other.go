//go:build !amd64

package marks

// cpu.AVX2 is false here, so these never run.
func keepSet(words *uint64, text *byte, count int, set *byte) { panic("unreachable") }
func indexSet(text *byte, size int, set *byte) int            { panic("unreachable") }
func markProbes(words *uint64, text *byte, count int, needle *byte, middle, last int) {
	panic("unreachable")
}
func positions(out *uint32, words *uint64, count int, first int) { panic("unreachable") }
