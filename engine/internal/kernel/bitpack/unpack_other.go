//go:build !amd64

package bitpack

// cpu.AVX2 is false here, so these never run.
func unpack16(out, packed *byte, width int, mask uint64, rowStarts *uint16) { panic("unreachable") }
func unpack32(out, packed *byte, width int, mask uint64, rowStarts *uint16) { panic("unreachable") }
func unpack64(out, packed *byte, width int, mask uint64, rowStarts *uint16) { panic("unreachable") }
