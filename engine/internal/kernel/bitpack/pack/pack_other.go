//go:build !amd64

package pack

// cpu.AVX2 is false here, so these never run.
func pack16(out, words *byte, width int, rowStarts *uint16) { panic("unreachable") }
func pack32(out, words *byte, width int, rowStarts *uint16) { panic("unreachable") }
func pack64(out, words *byte, width int, rowStarts *uint16) { panic("unreachable") }
func unite(words *byte, size int) uint64                    { panic("unreachable") }
