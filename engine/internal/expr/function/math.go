package function

import (
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/kernel/powers"
	"lance_go/engine/internal/mem"
)

func init() {
	for name, compute := range map[string]func(float64) float64{
		"cbrt": math.Cbrt, "cot": func(x float64) float64 { return 1 / math.Tan(x) },
	} {
		define(name, ofFloat(throughDoubles(each(compute)), each(compute)))
	}
	for name, kernel := range map[string]func(out, in []float64){
		"ln": powers.Log, "log2": powers.Log2, "log10": powers.Log10, "exp": powers.Exp,
		"sin": powers.Sin, "cos": powers.Cos, "tan": powers.Tan,
		"asin": powers.Asin, "acos": powers.Acos, "atan": powers.Atan,
		"sinh": powers.Sinh, "cosh": powers.Cosh, "tanh": powers.Tanh,
		"asinh": powers.Asinh, "acosh": powers.Acosh, "atanh": powers.Atanh,
		"degrees": degrees, "radians": radians, "signum": signums,
	} {
		define(name, ofFloat(throughDoubles(kernel), kernel))
	}
	define("sqrt", ofFloat(squareRoots[float32], squareRoots[float64]))
	define("log", resolveLog)
	define("power,pow", plain(double, func(c *Call) (arrow.Array, error) {
		return byBlocks(c, func(out, bases, exponents []float64) bool {
			powers.Pow(out, bases, exponents)
			return true
		}, nil)
	}, 0, double, double))
	define("atan2", withDoubles(ofTwoFloats(math.Atan2), func(c *Call) (arrow.Array, error) {
		return byBlocks(c, func(out, ys, xs []float64) bool { powers.Atan2(out, ys, xs); return true }, nil)
	}))
	define("nanvl", func(args []Arg) (*Overload, error) {
		overload, err := ofTwoFloats(nil)(args)
		overload.Run = replaceNaNs
		return overload, err
	})
	define("isnan", plain(boolean, func(c *Call) (arrow.Array, error) {
		return c.allRows(nanRows(c.Args[0], c.Rows))
	}, 0, double))
	define("iszero", plain(boolean, func(c *Call) (arrow.Array, error) {
		out := mem.Alloc(column.BitmapBytes(c.Rows))
		compare.Floats(out, column.Values[float64](c.Args[0]), 0, 0)
		return c.allRows(out)
	}, 0, double))
	define("gcd", ofTwoIntegers(greatestDivisors))
	define("lcm", ofTwoIntegers(leastMultiples))
	define("factorial", plain(integer, factorial, 0, integer))
	define("pi", plain(double, func(c *Call) (arrow.Array, error) {
		return words(c, func(int) (float64, error) { return math.Pi, nil })
	}, 0))
	define("random,rand", func(args []Arg) (*Overload, error) {
		_, err := match(args, 0)
		return &Overload{Result: double, Volatile: true, Run: func(c *Call) (arrow.Array, error) {
			return words(c, func(int) (float64, error) { return rand.Float64(), nil })
		}}, err
	})
}

func replaceNaNs(c *Call) (arrow.Array, error) {
	nans, others := nanRows(c.Args[0], c.Rows), column.NewBitmap(c.Wanted, 0, c.Rows)
	defer mem.Free(nans)
	defer mem.Free(others)
	column.AndBits(nans, others)
	column.AndNotBits(others, nans)
	choices := []column.Choice{{Values: c.Args[0], Rows: others}, {Values: c.Args[1], Rows: nans}}
	return column.Blend(c.Result, c.Rows, choices[:1+min(column.CountBits(nans, c.Rows), 1)])
}

func degrees(out, in []float64) {
	apply(out, in, func(x float64) float64 { return x * (180 / math.Pi) })
}
func radians(out, in []float64) {
	apply(out, in, func(x float64) float64 { return x * (math.Pi / 180) })
}

func signums(out, in []float64) {
	apply(out, in, func(x float64) float64 {
		if x == 0 || math.IsNaN(x) {
			return x + 0 // That is 0 for -0.
		}
		return math.Copysign(1, x)
	})
}

// floatResult keeps float32, and makes every other number a double.
func floatResult(t arrow.DataType) arrow.DataType {
	if t.ID() == arrow.FLOAT32 {
		return t
	}
	return double
}

// each makes a kernel of a function that takes longer than a call.
//
//go:noinline
func each(compute func(float64) float64) func(out, in []float64) {
	return func(out, in []float64) { apply(out, in, compute) }
}

// throughDoubles makes a kernel of float32 from one of doubles that can work in place.
//
//go:noinline
func throughDoubles(kernel func(out, in []float64)) func(out, in []float32) {
	return func(out, in []float32) {
		room := mem.AllocOf[float64](blockRows)
		defer mem.FreeOf(room)
		for start := 0; start < len(out); start += blockRows {
			wide := room[:min(blockRows, len(out)-start)]
			done := lanes.Convert(wide, in[start:])
			apply(wide[done:], in[start+done:], func(x float32) float64 { return float64(x) })
			kernel(wide, wide)
			narrow := out[start:][:len(wide)]
			done = lanes.Convert(narrow, wide)
			apply(narrow[done:], wide[done:], func(x float64) float32 { return float32(x) })
		}
	}
}

func squareRoots[T fractional](out, in []T) {
	done := lanes.Roots(out, in)
	apply(out[done:], in[done:], func(x T) T { return T(math.Sqrt(float64(x))) })
}

func ofFloat(narrow func(out, in []float32), wide func(out, in []float64)) resolver {
	return func(args []Arg) (*Overload, error) {
		if _, err := match(args, 0, double); err != nil {
			return nil, err
		}
		t := floatResult(args[0].Type)
		return &Overload{Params: []arrow.DataType{t}, Result: t, Cost: rowCost,
			Run: func(c *Call) (arrow.Array, error) {
				if t.ID() == arrow.FLOAT32 {
					return mapped(c, 0, narrow)
				}
				return mapped(c, 0, wide)
			}}, nil
	}
}

// ofTwoFloats gives a double, unless both arguments are float32.
func ofTwoFloats(compute func(a, b float64) float64) resolver {
	return func(args []Arg) (*Overload, error) {
		overload, err := plain(double, eachPair[float64](compute), 0, double, double)(args)
		if err == nil && args[0].Type.ID() == arrow.FLOAT32 && args[1].Type.ID() == arrow.FLOAT32 {
			t := args[0].Type
			overload.Params, overload.Result, overload.Run = []arrow.DataType{t, t}, t, eachPair[float32](compute)
		}
		return overload, err
	}
}

//go:noinline
func eachPair[T fractional](compute func(a, b float64) float64) runner {
	return func(c *Call) (arrow.Array, error) {
		return byBlocks(c, func(out, a, b []T) bool {
			for i := range out {
				out[i] = T(compute(float64(a[i]), float64(b[i])))
			}
			return true
		}, nil)
	}
}

// withDoubles gives a function of two floats a quicker way for doubles.
func withDoubles(resolve resolver, run runner) resolver {
	return func(args []Arg) (*Overload, error) {
		overload, err := resolve(args)
		if err == nil && overload.Result.ID() == arrow.FLOAT64 {
			overload.Run = run
		}
		return overload, err
	}
}

// resolveLog takes a base first, or else uses 10.
func resolveLog(args []Arg) (*Overload, error) {
	if len(args) == 2 {
		byLogs := ofTwoFloats(func(base, x float64) float64 { return math.Log(x) / math.Log(base) })
		return withDoubles(byLogs, logsToBase)(args)
	}
	return resolvers["log10"](args)
}

func logsToBase(c *Call) (arrow.Array, error) {
	bases := mem.AllocOf[float64](c.Args[0].Len())
	defer mem.FreeOf(bases)
	powers.Log(bases, column.Values[float64](c.Args[0]))
	values := mem.AllocOf[float64](c.Args[1].Len())
	defer mem.FreeOf(values)
	powers.Log(values, column.Values[float64](c.Args[1]))
	out, above, below := mem.AllocOf[float64](c.Rows), column.RowMask(c.Args[1]), column.RowMask(c.Args[0])
	for row := range out {
		out[row] = values[row&above] / bases[row&below]
	}
	return c.allRows(mem.Bytes(out))
}

// ofTwoIntegers resolves a function whose kernel fails only by overflow.
func ofTwoIntegers(kernel blockKernel[int64, int64, int64]) resolver {
	return plain(integer, func(c *Call) (arrow.Array, error) {
		return byBlocks(c, kernel, func(_, _ int64) (int64, error) { return 0, overflow(c.Result) })
	}, 0, integer, integer)
}

func sizeOf(n int64) uint64 { return uint64(max(n, -n)) }

func greatestDivisors(out, a, b []int64) bool {
	var all int64
	for i := lanes.CommonDivisors(out, a, b); i < len(out); i++ {
		out[i] = int64(greatestDivisor(sizeOf(a[i]), sizeOf(b[i])))
		all |= out[i]
	}
	return all >= 0
}

func leastMultiples(out, a, b []int64) bool {
	greatestDivisors(out, a, b)
	var lost uint64
	for i, divisor := range out {
		high, low := bits.Mul64(sizeOf(a[i])/max(uint64(divisor), 1), sizeOf(b[i]))
		out[i], lost = int64(low), lost|high|low>>63
	}
	return lost == 0
}

func greatestDivisor(a, b uint64) uint64 {
	if a == 0 || b == 0 {
		return a | b
	}
	twos := bits.TrailingZeros64(a | b)
	for a >>= bits.TrailingZeros64(a); b != 0; {
		b >>= bits.TrailingZeros64(b)
		a, b = min(a, b), max(a, b)-min(a, b)
	}
	return a << twos
}

func factorial(c *Call) (arrow.Array, error) {
	values, table := c.integers(0, 0), [21]int64{1}
	for n := 1; n < len(table); n++ {
		table[n] = table[n-1] * int64(n)
	}
	return words(c, func(row int) (int64, error) {
		switch n := values.at(row); {
		case n < 0:
			return 0, errs.Invalid.Errorf("a negative number has no factorial")
		case n < int64(len(table)):
			return table[n], nil
		}
		return 0, overflow(c.Result)
	})
}
