//go:build !amd64

package bounds

// cpu.AVX2 is false here, so these never run.
var lanes8, lanes16, lanes32, lanes64 func(bounds, values *byte, groups int, always, ifNegative uint64)

var text32, text64 func(bounds, data, offsets *byte, groups int, skip uint64, order *byte)
