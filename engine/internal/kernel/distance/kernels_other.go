//go:build !amd64

package distance

// cpu.AVX2 is false here, so these never run.
var (
	screenRows                 func(passed *uint16, rows *int16, factors *float32, groups, pairs int, panel *int16, slack float32)
	lookUp16, lookUp4, lookUp1 func(out, start *float32, n int, codes *byte, stride int, tables *float32, bias, floor float32)
)
