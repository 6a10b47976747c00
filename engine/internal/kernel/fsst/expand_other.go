//go:build !amd64

package fsst

// cpu.AVX2 and cpu.AVX512 are false here, so these never run.
func expandBlocks(table *uint64, out *byte, at uint32, codes *byte, blocks int, marks *uint32) (end uint32, misled bool) {
	panic("unreachable")
}
func expandWide(planes, out *byte, at uint32, codes *byte, count int, marks *uint32) uint32 {
	panic("unreachable")
}
