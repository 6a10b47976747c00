//go:build !amd64

package enzstd

// cpu.AVX2 is false here, so these never run.
func findMatches(lanes *byte) int { panic("unreachable") }
func makeSequences(out *uint64, matches *uint32, count int, base *byte, start int, book *byte) {
	panic("unreachable")
}
func copyLiterals(out *byte, sequences *uint64, matches *uint32, count int, base *byte, start int, counts *uint32) int {
	panic("unreachable")
}
func writeSequences(out *byte, sequences *uint64, count int, tables, states *uint32) int {
	panic("unreachable")
}
func writeCodes(out, literals *byte, count int, codes *uint16) int { panic("unreachable") }
