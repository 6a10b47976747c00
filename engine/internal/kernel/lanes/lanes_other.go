//go:build !amd64

package lanes

// cpu.AVX2 is false here, so these never run.
var (
	add32, subtract32, add64, subtract64, multiply64, quotient64, remainder64 kernel
	addFloat32, subtractFloat32, multiplyFloat32, divideFloat32               kernel
	addFloat64, subtractFloat64, multiplyFloat64, divideFloat64               kernel
	roundFloat32, roundFloat64                                                kernel
	allASCII, replaceByte                                                     kernel
	multiply128, narrow128, flipCase, atMost32, lookUpBits                    kernel
)
