//go:build !amd64

package gather

// cpu.AVX2 is false here, so these never run.
func gather32(to, from *byte, picks *uint32, count int, shift, last uint32) int { panic("unreachable") }
func gather64(to, from *byte, picks *uint32, count int, shift, last uint32) int { panic("unreachable") }
func gather128(to, from *byte, picks *uint32, count int, shift, last uint32) int {
	panic("unreachable")
}
func addToAll(to, from *uint32, count int, shift uint32) { panic("unreachable") }
func gatherShort16(out *byte, at uint32, ends *uint32, from *byte, picks *uint32, count int, last uint32) int {
	panic("unreachable")
}
func gatherShort32(out *byte, at uint32, ends *uint32, from *byte, picks *uint32, count int, last uint32) int {
	panic("unreachable")
}
func gatherVariable(out *byte, at uint32, ends *uint32, from *byte, limit int, offsets, picks *uint32, count int, shift uint32) int {
	panic("unreachable")
}
func setBits(to *uint32, bitmap *byte, words int, places *byte) int { panic("unreachable") }
func falls(offsets *uint32, count int) bool                         { panic("unreachable") }
func gatherPieces(out *byte, room int, sources *[]byte, sourceCount int, pieces *int, count int) (_, _ int) {
	panic("unreachable")
}
