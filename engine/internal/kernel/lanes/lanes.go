// Package lanes does the commonest arithmetic of expressions with vectors.
//
// A function returns how many leading values it has done, and the caller's own loop does the rest. That is none on
// a CPU without AVX2, for a type that has no kernel, and where a value is out of the kernel's range.
package lanes

import (
	"math"
	"math/bits"
	"unsafe"

	"lance_go/engine/internal/kernel/cpu"
)

// A kernel writes 32 bytes or four values a turn, and reports whether all its results are right.
type kernel func(out, a, b *byte, turns int, p, q, r uint64) (ok bool)

const (
	ones        = 0x0101_0101_0101_0101
	vectorBytes = 32
	// Assembly cannot be preempted, so one call takes no more turns than this.
	mostTurns = 1 << 13
)

func address[T any](values []T) *byte { return (*byte)(unsafe.Pointer(unsafe.SliceData(values))) }

// run stops at the first call that fails. b is as long as a.
func run[In, Out any](k kernel, out []Out, a, b []In, p, q, r uint64) (done int) {
	return runBy(vectorBytes/int(unsafe.Sizeof(out[0])), k, out, a, b, p, q, r)
}

func runFours[In, Out any](k kernel, out []Out, a, b []In, p, q, r uint64) (done int) {
	return runBy(4, k, out, a, b, p, q, r)
}

func runBy[In, Out any](each int, k kernel, out []Out, a, b []In, p, q, r uint64) (done int) {
	a, b = a[:len(out)], b[:len(out)]
	for cpu.AVX2 && k != nil && len(out)-done >= each {
		turns := min((len(out)-done)/each, mostTurns)
		if !k(address(out[done:]), address(a[done:]), address(b[done:]), turns, p, q, r) {
			break
		}
		done += turns * each
	}
	return done
}

// Operate takes '+', '-', '*' or '/'. Its results never overflow. For integers, out is neither a nor b.
func Operate[T any](symbol byte, out, a, b []T) (done int) {
	var kernels [4]kernel
	switch any((*T)(nil)).(type) {
	case *int16:
		kernels = [4]kernel{add16, subtract16, multiply16}
	case *int32:
		kernels = [4]kernel{add32, subtract32, multiply32}
	case *int64:
		kernels = [4]kernel{add64, subtract64, multiply64}
	case *float32:
		kernels = [4]kernel{addFloat32, subtractFloat32, multiplyFloat32, divideFloat32}
	case *float64:
		kernels = [4]kernel{addFloat64, subtractFloat64, multiplyFloat64, divideFloat64}
	}
	for i, own := range [4]byte{'+', '-', '*', '/'} {
		if own == symbol {
			return run(kernels[i], out, a, b, 1<<31, 0, 0)
		}
	}
	return 0
}

// Divide gives the quotients or the remainders of integers of 64 bits by a positive divisor.
func Divide[T any](out, a []T, divisor int64, remainder bool) (done int) {
	if unsafe.Sizeof(out[0]) != 8 || divisor >= 1<<31 {
		return 0
	}
	k, shift := quotient64, 31+uint64(bits.Len64(uint64(divisor-1)))
	if remainder {
		k = remainder64
	}
	return run(k, out, a, a, 1<<shift/uint64(divisor)+1, shift, uint64(divisor))
}

// allIf has all bits set, or none.
func allIf(set bool) uint64 {
	if set {
		return math.MaxUint64
	}
	return 0
}

// DivideEach gives the quotients or the remainders of signed integers by their own divisors.
func DivideEach[T any](out, a, b []T, remainder bool) (done int) {
	switch any((*T)(nil)).(type) {
	case *int32:
		return runFours(divide32, out, a, b, allIf(remainder), double(1<<31), 0)
	case *int64:
		return run(divide64, out, a, b, allIf(remainder), double(largestWhole), 0)
	}
	return 0
}

// CommonDivisors gives the greatest common divisors.
func CommonDivisors(out, a, b []int64) (done int) { return runBy(8, commonDivisor, out, a, b, 0, 0, 0) }

// EightDigits spreads each number below 10^8 over the bytes of a word as text, with zeros in front.
func EightDigits(out []uint64, a []int64) (done int) { return run(eightDigits, out, a, a, 0, 0, 0) }

// ofSigned runs the kernel for signed integers of 32, 64 or 128 bits.
func ofSigned[T any](kernels [3]kernel, out, a, b []T, p uint64) (done int) {
	switch unsafe.Sizeof(out[0]) {
	case 4:
		return run(kernels[0], out, a, b, p, 0, 0)
	case 8:
		return run(kernels[1], out, a, b, p, 0, 0)
	case 16:
		return runFours(kernels[2], out, a, b, p, 0, 0)
	}
	return 0
}

// Negate negates all signed integers, or only those below zero.
func Negate[T any](out, a []T, all bool) (done int) {
	return ofSigned([3]kernel{negate32, negate64, negate128}, out, a, a, allIf(all))
}

// Extreme picks the greater of two signed integers, or the lesser.
func Extreme[T any](out, a, b []T, greater bool) (done int) {
	return ofSigned([3]kernel{extreme32, extreme64, extreme128}, out, a, b, allIf(!greater))
}

// inEach repeats a value over a word.
func inEach[T uint32 | uint64](value T) uint64 {
	return uint64(value) | uint64(value)<<(8*unsafe.Sizeof(value))
}

// ChangeBits clears some bits of each value, and then flips some.
func ChangeBits[T uint32 | uint64](out, a []T, cleared, flipped T) (done int) {
	return run(changeBits, out, a, a, inEach(cleared), inEach(flipped), 0)
}

// Roots gives square roots.
func Roots[T float32 | float64](out, a []T) (done int) {
	if unsafe.Sizeof(out[0]) == 4 {
		return run(rootFloat32, out, a, a, 0, 0, 0)
	}
	return run(rootFloat64, out, a, a, 0, 0, 0)
}

// Floors rounds floats down, or else up.
func Floors[T float32 | float64](out, a []T, up bool) (done int) {
	if unsafe.Sizeof(out[0]) == 4 {
		return run(floorFloat32, out, a, a, inEach[uint32](1<<31)&allIf(up), 0, 0)
	}
	return run(floorFloat64, out, a, a, 1<<63&allIf(up), 0, 0)
}

// Round scales floats, rounds them to the nearest whole number or else toward zero, and scales them back. A half goes
// away from zero. out is not a.
func Round[T float32 | float64](out, a []T, scale T, nearest bool) (done int) {
	const twice = 1<<32 + 1
	k, factor, nudge, sign := roundFloat64, math.Float64bits(float64(scale)), math.Float64bits(0.5)-1, uint64(1<<63)
	if unsafe.Sizeof(scale) == 4 {
		k, factor = roundFloat32, twice*uint64(math.Float32bits(float32(scale)))
		nudge, sign = twice*uint64(math.Float32bits(0.5)-1), twice<<31
	}
	if !nearest {
		nudge = 0
	}
	return run(k, out, a, a, factor, nudge, sign)
}

// Wide is a signed integer of 128 bits.
type Wide interface {
	~struct {
		Low  uint64
		High int64
	}
}

// Multiply128 takes values that fit 32 bits.
func Multiply128[T Wide](out, a, b []T) (done int) { return run(multiply128, out, a, b, 0, 0, 0) }

// Narrow128 takes values that fit 64 bits.
func Narrow128[T Wide](out []int64, a []T) (done int) { return run(narrow128, out, a, a, 0, 0, 0) }

// FlipCase changes the case of the 26 letters from `first` on, and reports whether what it has done is ASCII.
func FlipCase(out, s []byte, first byte) (done int, ascii bool) {
	out, ascii = out[:len(s)], true
	for cpu.AVX2 && len(s)-done >= vectorBytes {
		turns := min((len(s)-done)/vectorBytes, mostTurns)
		plain := flipCase(&out[done], &s[done], &s[done], turns, ones*uint64(0x80-first), ones*(0x80+26), ones*0x20)
		done, ascii = done+turns*vectorBytes, ascii && plain
	}
	return done, ascii
}

// ASCII reports whether what it has done is ASCII.
func ASCII(s []byte) (done int, ascii bool) {
	const turn = 4 * vectorBytes
	for cpu.AVX2 && len(s)-done >= turn {
		turns := min((len(s)-done)/turn, 64) // It cannot stop early.
		if !allASCII(&s[done], &s[done], &s[done], turns, 0, 0, 0) {
			return done, false
		}
		done += turns * turn
	}
	return done, true
}

// Replace copies bytes, with one in place of another.
func Replace(out, s []byte, old, replacement byte) (done int) {
	return run(replaceByte, out, s, s, ones*uint64(old), ones*uint64(old^replacement), 0)
}

// AtMost does the values that are no greater than a limit.
func AtMost(values []uint32, limit uint32) (done int) {
	return run(atMost32, values, values, values, uint64(limit)<<32|uint64(limit), 0, 0)
}

// LookUpBits gives each code the bit that a table has for it. That of a code past the table is arbitrary.
func LookUpBits(bitmap []byte, codes []uint32, table *[32]byte) (done int) {
	for cpu.AVX2 && len(codes)-done >= 8 {
		turns := min((len(codes)-done)/8, mostTurns)
		lookUpBits(address(bitmap[done/8:][:turns]), address(codes[done:]), &table[0], turns, 31<<32|31, 0, 0)
		done += 8 * turns
	}
	return done
}
