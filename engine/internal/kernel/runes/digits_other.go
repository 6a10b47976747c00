//go:build !amd64

package runes

// cpu.AVX2 is false here, so these never run.
func spellDigits(slots *byte, extents *uint8, numbers *uint64, count int) { panic("unreachable") }
func readNumbers(numbers *uint64, forms *uint8, text *byte, starts *uint32, count int) {
	panic("unreachable")
}
