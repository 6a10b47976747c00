//go:build !amd64

package runes

// cpu.AVX2 is false here, so these never run.
var (
	spellDigits func(slots *byte, extents *uint8, numbers *uint64, count int)
	readNumbers func(numbers *uint64, forms *uint8, text *byte, starts *uint32, count int)
)
