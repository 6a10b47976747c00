//go:build !amd64

package marks

// cpu.AVX2 is false here, so these never run.
var (
	keepSet    func(words *uint64, text *byte, count int, set *byte)
	indexSet   func(text *byte, size int, set *byte) int
	markProbes func(words *uint64, text *byte, count int, needle *byte, middle, last int)
	positions  func(out *uint32, words *uint64, count int, first int)
)
