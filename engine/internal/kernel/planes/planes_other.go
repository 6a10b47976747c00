//go:build !amd64

package planes

// cpu.AVX2 is false here, so these never run.
var join32, join64, split32, split64 kernel
