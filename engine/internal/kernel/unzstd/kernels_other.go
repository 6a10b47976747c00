//go:build !amd64

package unzstd

// cpu.AVX2 is false here, so these never run.
var (
	decodeWeights func(out *byte, table *uint64, a, b uint64, data *byte, start, at int) int
	decodeStream  func(out *byte, count int, table *uint16, log int, data *byte, at int) int
	decodeFour    func(out *byte, share, rounds int, table *uint16, log int, data *byte, streams *int) bool
	readSequences func(out *uint32, count int, table *uint64, states, recent *uint32, data *byte, at int) int
	copySequences func(out *byte, at, end int, literals *byte, size int, batch *uint32, count int) (done, made, used int)
)
