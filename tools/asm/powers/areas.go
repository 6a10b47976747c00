package main

import (
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
)

// areas emits the twins of the arguments of the inverse hyperbolic functions. Each reads at c. It writes 1 plus the
// argument at a, and at b what that sum has lost, as a part of it.
func areas() {
	for _, own := range []struct {
		name     string
		argument func(x, size vector) vector
	}{
		{"asinhSums", func(x, size vector) vector {
			square := multiply(x, x)
			return add(size, divide(square, add(number(1), root(add(number(1), square)))))
		}},
		{"acoshSums", func(x, size vector) vector {
			past := subtract(x, number(1))
			return add(past, root(multiply(past, add(size, number(1)))))
		}},
		{"atanhSums", func(_, size vector) vector {
			return divide(add(size, size), subtract(number(1), size))
		}},
	} {
		kernel(own.name, func(_, a, b, c operand.Mem) {
			x := load(c)
			t := own.argument(x, and(x, word(1<<63-1)))
			sum := add(number(1), t)
			build.VMOVDQU(sum, a)
			build.VMOVDQU(divide(subtract(t, subtract(sum, number(1))), sum), b)
		})
	}
}

func root(x vector) vector {
	out := build.YMM()
	build.VSQRTPD(x, out)
	return out
}
