//go:build !amd64

package lanes

// cpu.AVX2 is false here, so these never run.
var (
	add32, subtract32, add64, subtract64, multiply64, quotient64, remainder64    kernel
	addFloat32, subtractFloat32, multiplyFloat32, divideFloat32                  kernel
	addFloat64, subtractFloat64, multiplyFloat64, divideFloat64                  kernel
	roundFloat32, roundFloat64                                                   kernel
	add16, subtract16, multiply16, multiply32, divide32, divide64                kernel
	negate32, negate64, negate128, changeBits, extreme32, extreme64, extreme128  kernel
	rootFloat32, rootFloat64, floorFloat32, floorFloat64                         kernel
	int16ToInt64, int32ToInt64, int32ToFloat64, float32ToFloat64, int64ToFloat64 kernel
	float64ToInt64, float64ToFloat32, int64ToInt32                               kernel
	addScaled128, divideScaled128, rescaleNearest, rescaleDown, rescaleUp        kernel
	rescaleTowardZero, decimalToFloat64, decimalToInt64, int64ToDecimal          kernel
	float64ToDecimal, commonDivisor, eightDigits, float16ToFloat32, hexDigits    kernel
	allASCII, replaceByte                                                        kernel
	multiply128, narrow128, flipCase, atMost32, lookUpBits                       kernel
)
