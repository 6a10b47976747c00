//go:build !amd64

package gather

// cpu.AVX2 is false here, so these never run.
var (
	gather32, gather64           func(to, from *byte, picks *uint32, count int, shift, last uint32) int
	gather128                    func(to, from *byte, picks *uint32, count int, shift, last uint32) int
	addToAll                     func(to, from *uint32, count int, shift uint32)
	gatherShort16, gatherShort32 func(out *byte, at uint32, ends *uint32, from *byte, picks *uint32, count int, last uint32) int
	gatherVariable               func(out *byte, at uint32, ends *uint32, from *byte, limit int, offsets, picks *uint32, count int, shift uint32) int
	setBits                      func(to *uint32, bitmap *byte, words int, places *byte) int
	falls                        func(offsets *uint32, count int) bool
	gatherPieces                 func(out *byte, room int, sources *[]byte, sourceCount int, pieces *int, count int) (_, _ int)
)
