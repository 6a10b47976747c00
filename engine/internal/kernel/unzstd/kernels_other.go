//go:build !amd64

package unzstd

// cpu.AVX2 is false here, so these never run.
func decodeWeights(out *byte, table *uint64, a, b uint64, data *byte, start, at int) int {
	panic("unreachable")
}
func decodeStream(out *byte, count int, table *uint16, log int, data *byte, at int) int {
	panic("unreachable")
}
func decodeFour(out *byte, share, rounds int, table *uint16, log int, data *byte, streams *int) bool {
	panic("unreachable")
}
func readSequences(out *uint32, count int, table *uint64, states, recent *uint32, data *byte, at int) int {
	panic("unreachable")
}
func copySequences(out *byte, at, end int, literals *byte, size int, batch *uint32, count int) (done, made, used int) {
	panic("unreachable")
}
