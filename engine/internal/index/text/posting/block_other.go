//go:build !amd64

package posting

// cpu.AVX2 is false here, so these never run.
func unpackAVX2(values *[128]uint32, packed *byte, width, mask uint32) { panic("unreachable") }
func accumulateAVX2(gaps *[128]uint32, first uint32)                   { panic("unreachable") }
func weighAVX2(weights *[128]float32, frequencies, lengths *[128]uint32, meanLength float32) {
	panic("unreachable")
}
