package distance

import (
	"math"

	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/mem"
)

// inAssembly is how many of n values the assembly takes, eight at a time.
func inAssembly(n int) int {
	if cpu.SIMD {
		return n &^ 7
	}
	return 0
}

// Subtract sets out to values - weight*others.
func Subtract(out, values, others []float32, weight float32) {
	values, others = values[:len(out)], others[:len(out)]
	done := inAssembly(len(out))
	if done > 0 {
		subtract(&out[0], &values[0], &others[0], done, weight)
	}
	for i := done; i < len(out); i++ {
		out[i] = values[i] - weight*others[i]
	}
}

// Multiply scales each value by its factor.
func Multiply(values, factors []float32) {
	factors = factors[:len(values)]
	done := inAssembly(len(values))
	if done > 0 {
		multiply(&values[0], &factors[0], done)
	}
	for i := done; i < len(values); i++ {
		values[i] *= factors[i]
	}
}

// Product is the inner product of two vectors that are not empty.
func Product(a, b []float32) (sum float32) {
	b = b[:len(a)]
	if cpu.SIMD {
		dotFloat32(&sum, 1, &mem.Bytes(a)[0], len(a), &mem.Bytes(b)[0], nil, 1, 0)
		return sum
	}
	return measureFloats(Dot, a, b)
}

// ShortLength is the length that ToShorts gives a vector. The product of two such fits an int32.
const ShortLength = 32000

// ToShorts scales a vector to ShortLength and rounds it. It returns the vector's own length, and the sum of what it
// wrote. A vector whose length is too small or too large for float32 to work out gives zeros, and ok is false.
func ToShorts(out []int16, vector []float32) (length float32, sum int32, ok bool) {
	out = out[:len(vector)]
	square := Product(vector, vector)
	length = float32(math.Sqrt(float64(square)))
	if !(square > 1e-30 && square < 1e37) {
		clear(out)
		return length, 0, false
	}
	done, scale := inAssembly(len(vector)), ShortLength/length
	if done > 0 {
		sum = roundToShorts(&out[0], &vector[0], done, scale)
	}
	for i := done; i < len(vector); i++ {
		out[i] = int16(math.RoundToEven(float64(vector[i] * scale)))
		sum += int32(out[i])
	}
	return length, sum, true
}

// Hadamard applies the Walsh-Hadamard transform, unscaled, to a number of values that is a power of two.
func Hadamard(values []float32) {
	half := 1
	if inAssembly(len(values)) > 0 {
		hadamardOfEights(&values[0], len(values))
		half = 8
	}
	for ; half < len(values); half *= 2 {
		Butterflies(values, half)
	}
}

// Butterflies turns the halves (x, y) of each block of 2*half values into (x + y, x - y).
func Butterflies(values []float32, half int) {
	if blocks := len(values) / (2 * half); blocks > 0 && inAssembly(half) == half {
		butterflies(&values[0], blocks, half)
		return
	}
	for ; len(values) >= 2*half; values = values[2*half:] {
		for i, y := range values[half : 2*half] {
			values[i], values[half+i] = values[i]+y, values[i]-y
		}
	}
}

// Prefetch starts to bring the first few cache lines of some values near.
func Prefetch(values []uint32) {
	if cpu.SIMD && len(values) > 0 {
		prefetch(&values[0])
	}
}

// FirstAtMost returns the position of the first value that is at most a limit, or else the number of values.
func FirstAtMost(values []float32, limit float32) (i int) {
	if inAssembly(len(values)) > 0 {
		i = skipAbove(&values[0], len(values), limit)
	}
	for i < len(values) && !(values[i] <= limit) {
		i++
	}
	return i
}
