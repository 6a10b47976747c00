//go:build !amd64

package powers

// cpu.AVX2 is false here, so these never run.
var logsOf, expsOf, scaledSums, wavesOf, slopesToAngles func(table, a, b, c *float64, turns int)
