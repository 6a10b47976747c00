//go:build !amd64

package radix

// cpu.AVX2 is false here, so these never run.
func countVectors(out *byte, turns int, first *[32]byte, step uint64)   { panic("unreachable") }
func flipVectors(out, in *uint64, turns int, bits uint64)               { panic("unreachable") }
func joinVectors(out, in *uint64, turns int, base, shift, least uint64) { panic("unreachable") }
func placeVectors(out *uint64, turns int, first *[4]uint64, step, least, dropped, shift uint64) {
	panic("unreachable")
}
