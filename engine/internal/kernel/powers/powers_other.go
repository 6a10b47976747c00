//go:build !amd64

package powers

// cpu.AVX2 is false here, so these never run.
var logsOf, expsOf, scaledSums, wavesOf func(table, a, b, c *float64, turns int)
