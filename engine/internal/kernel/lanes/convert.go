package lanes

import "math"

// This file has conversions, and what decimals do by way of doubles. Those take digits below 2^51.

const largestWhole = 0x1p51

// Convert is Go's conversion. It takes no integer that does not fit, and no float that would become infinite.
func Convert[To, From any](out []To, a []From) (done int) {
	switch any((func(From) To)(nil)).(type) {
	case func(int16) int64:
		return run(int16ToInt64, out, a, a, 0, 0, 0)
	case func(int32) int64:
		return run(int32ToInt64, out, a, a, 0, 0, 0)
	case func(int32) float64:
		return run(int32ToFloat64, out, a, a, 0, 0, 0)
	case func(float32) float64:
		return run(float32ToFloat64, out, a, a, 0, 0, 0)
	case func(int64) float64:
		return run(int64ToFloat64, out, a, a, 0, 0, 0)
	case func(float64) int64:
		return run(float64ToInt64, out, a, a, 0, 0, 0)
	case func(int64) int32:
		return run(int64ToInt32, out, a, a, 0, 0, 0)
	case func(float64) float32:
		return runFours(float64ToFloat32, out, a, a, 0, 0, 0)
	case func(int64) int64, func(float64) float64, func(float32) float32:
		return copy(out, any(a).([]To))
	}
	return 0
}

// Halves widens floats of 16 bits.
func Halves(out []float32, a []uint16) (done int) { return run(float16ToFloat32, out, a, a, 0, 0, 0) }

// Hex spells each byte in two digits.
func Hex(out [][2]byte, s []byte) (done int) { return run(hexDigits, out, s, s, 0, 0, 0) }

func double(n int64) uint64 { return math.Float64bits(float64(n)) }

// AddScaled128 multiplies each side by a factor first. Here and below, a factor is a power of ten or its negative.
func AddScaled128[T Wide](out, a, b []T, factorA, factorB int64) (done int) {
	return runFours(addScaled128, out, a, b, double(factorA), double(factorB), 0)
}

// DivideScaled128 multiplies a by a factor first, and truncates.
func DivideScaled128[T Wide](out, a, b []T, factor int64) (done int) {
	return runFours(divideScaled128, out, a, b, double(factor), 0, 0)
}

// Rounding says where a value goes that lies between two others.
type Rounding uint8

// The roundings.
const (
	Nearest Rounding = iota // a half goes away from zero
	Down
	Up
	TowardZero
)

// Rescale128 divides, rounds and multiplies. It takes the values whose result has a size below a limit. out is not a.
func Rescale128[T Wide](out, a []T, divisor, factor, limit int64, mode Rounding) (done int) {
	if divisor > largestWhole {
		return 0
	}
	k := [...]kernel{rescaleNearest, rescaleDown, rescaleUp, rescaleTowardZero}[mode]
	return runFours(k, out, a, a, double(divisor), double(factor), double(min(limit, largestWhole)))
}

// From128 divides by a factor. An integer is truncated.
func From128[To int64 | float64, T Wide](out []To, a []T, factor int64) (done int) {
	k := decimalToInt64
	if _, float := any(out).([]float64); float {
		k = decimalToFloat64
	}
	return run(k, out, a, a, double(factor), 0, 0)
}

// To128 multiplies by a factor, and rounds to the nearest. It takes the values whose result has a size below a limit.
func To128[T Wide, From int64 | float64](out []T, a []From, factor, limit int64) (done int) {
	k := int64ToDecimal
	if _, float := any(a).([]float64); float {
		k = float64ToDecimal
	}
	return runFours(k, out, a, a, double(factor), 0, double(min(limit, largestWhole)))
}
