package function

import (
	"math/bits"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/divide"
	"lance_go/engine/internal/kernel/lanes"
)

var errNegativeShift = errs.Invalid.Errorf("cannot shift by a negative number of bits")

func runWhole[T whole](o operator, c *Call) (arrow.Array, error) {
	refuse := func(_, b T) (T, error) {
		switch {
		case b == 0 && (o.symbol == '/' || o.symbol == '%'):
			return 0, errDivideByZero
		case b < 0 && (o.symbol == '<' || o.symbol == '>'):
			return 0, errNegativeShift
		}
		return 0, overflow(c.Result)
	}
	if o.wraps {
		refuse = nil
	}
	kernel := wholeKernel(o.symbol, laneOf[T](c.Args[1]))
	return byBlocks(c, func(out, a, b []T) bool {
		done := lanes.Operate(o.symbol, out, a, b)
		return kernel(out[done:], a[done:], b[done:])
	}, refuse)
}

func wholeKernel[T whole](symbol byte, right lane[T]) blockKernel[T, T, T] {
	switch symbol {
	case '+':
		return add[T]
	case '-':
		return subtract[T]
	case '*':
		return multiply[T]
	case '/', '%':
		if divisor := int64(right.values[0]); right.mask == 0 && divisor > 0 {
			return byConstant[T](divide.New(divisor), symbol == '%')
		}
		return dividing[T](symbol == '%')
	}
	return bitwise[T](symbol)
}

//go:noinline
func byConstant[T whole](by divide.By, remainder bool) blockKernel[T, T, T] {
	general := dividing[T](remainder)
	return func(out, a, b []T) bool {
		done, by := lanes.Divide(out, a, by.Divisor, remainder), by // The copy stays in registers.
		done += lanes.DivideEach(out[done:], a[done:], b[done:], remainder)
		out, a = out[done:], a[done:len(out)]
		var all T
		if remainder {
			for i, x := range a {
				out[i], all = x-T(by.Truncate(int64(x))*by.Divisor), all|x
			}
		} else {
			for i, x := range a {
				out[i], all = T(by.Truncate(int64(x))), all|x
			}
		}
		return isSigned[T]() || int64(all) >= 0 || general(out, a, b)
	}
}

//go:noinline
func dividing[T whole](remainder bool) blockKernel[T, T, T] {
	return func(out, a, b []T) bool {
		a, b, ok := a[:len(out)], b[:len(out)], true
		for i := lanes.DivideEach(out, a, b, remainder); i < len(out); i++ {
			switch x, y := a[i], b[i]; {
			case y == 0:
				out[i], ok = 0, false
			case remainder:
				out[i] = x % y
			default:
				quotient := x / y
				out[i], ok = quotient, ok && x&y&quotient >= 0 // The least integer has no opposite.
			}
		}
		return ok
	}
}

//go:noinline
func bitwise[T whole](symbol byte) blockKernel[T, T, T] {
	return func(out, a, b []T) bool {
		a, b = a[:len(out)], b[:len(out)]
		var counts, lost T
		switch symbol {
		case '&':
			for i := range out {
				out[i] = a[i] & b[i]
			}
		case '|':
			for i := range out {
				out[i] = a[i] | b[i]
			}
		case '^':
			for i := range out {
				out[i] = a[i] ^ b[i]
			}
		case '<':
			for i := range out {
				shifted := a[i] << uint64(b[i])
				out[i], counts, lost = shifted, counts|b[i], lost|(shifted>>uint64(b[i])^a[i])
			}
		default:
			for i := range out {
				out[i], counts = a[i]>>uint64(b[i]), counts|b[i]
			}
		}
		return counts >= 0 && lost == 0
	}
}

func isSigned[T whole]() bool { return ^T(0) < 0 }

func topBitClear[T whole](word T) bool { return word>>(8*unsafe.Sizeof(word)-1) == 0 }

func add[T whole](out, a, b []T) bool {
	a, b = a[:len(out)], b[:len(out)]
	var lost T // Its top bit gathers the overflows.
	for i := range out {
		x, y := a[i], b[i]
		sum := x + y
		if isSigned[T]() {
			lost |= (x ^ sum) & (y ^ sum)
		} else {
			lost |= x&y | (x|y)&^sum
		}
		out[i] = sum
	}
	return topBitClear(lost)
}

func subtract[T whole](out, a, b []T) bool {
	a, b = a[:len(out)], b[:len(out)]
	var lost T
	for i := range out {
		x, y := a[i], b[i]
		difference := x - y
		if isSigned[T]() {
			lost |= (x ^ y) & (x ^ difference)
		} else {
			lost |= y&^x | difference&^(x^y)
		}
		out[i] = difference
	}
	return topBitClear(lost)
}

// multiply works in twice the width, and checks that the upper half only extends the lower.
func multiply[T whole](out, a, b []T) bool {
	a, b = a[:len(out)], b[:len(out)]
	var lost uint64
	for i := range out {
		x, y := uint64(a[i]), uint64(b[i])
		if unsafe.Sizeof(out[0]) < 8 {
			out[i] = T(x * y)
			lost |= x*y ^ uint64(T(x*y))
			continue
		}
		high, low := bits.Mul64(x, y)
		if isSigned[T]() {
			high -= signs(x)&y + signs(y)&x + signs(low)
		}
		out[i] = T(low)
		lost |= high
	}
	return lost == 0
}

// signs is all ones for a negative number, and zero for any other.
func signs(word uint64) uint64 { return uint64(int64(word) >> 63) }
