//go:build !amd64

package radix

// cpu.AVX2 is false here, so these never run.
var (
	countVectors func(out *byte, turns int, first *[32]byte, step uint64)
	flipVectors  func(out, in *uint64, turns int, bits uint64)
	joinVectors  func(out, in *uint64, turns int, base, shift, least uint64)
	placeVectors func(out *uint64, turns int, first *[4]uint64, step, least, dropped, shift uint64)
)
