//go:build !amd64

package runs

// cpu.AVX2 is false here, so these never run.
func expand8(out *byte, size int, values, lengths *byte, count int) int  { panic("unreachable") }
func expand16(out *byte, size int, values, lengths *byte, count int) int { panic("unreachable") }
func expand32(out *byte, size int, values, lengths *byte, count int) int { panic("unreachable") }
func expand64(out *byte, size int, values, lengths *byte, count int) int { panic("unreachable") }
