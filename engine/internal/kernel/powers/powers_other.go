//go:build !amd64

package powers

// cpu.AVX2 is false here, so these never run.
var logsOf, expsOf, scaledSums, wavesOf, slopesToAngles, asinhSums, acoshSums, atanhSums kernel
