package function

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/syntax"
	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/kernel/lanes"
)

func init() {
	for _, op := range []string{"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"} {
		define(op, operator{symbol: op[0]}.resolve)
	}
	define("mod", operator{symbol: '%'}.resolve)
	define(syntax.Negate, signChange{all: true}.resolve)
	define("abs", signChange{}.resolve)

	// Only pyarrow's Expressions call these, whose unchecked functions ask for wrapping by name.
	for _, op := range []string{"+", "-", "*"} {
		define("wrapping "+op, operator{symbol: op[0], wraps: true}.resolve)
	}
	define("wrapping negate", signChange{all: true, wraps: true}.resolve)
	define("wrapping abs", signChange{wraps: true}.resolve)
	define("checked /", operator{symbol: '/', refusesZero: true}.resolve)
}

type (
	whole      = compare.Integer
	fractional interface{ float32 | float64 }
)

var errDivideByZero = errs.Invalid.Errorf("divide by zero")

// operator takes two numbers. An integer that does not fit the result's type is an error.
type operator struct {
	symbol      byte
	wraps       bool // such an integer keeps its low bits instead
	refusesZero bool // a float divided by zero is an error, not infinity
}

func (o operator) bitwise() bool {
	return o.symbol == '&' || o.symbol == '|' || o.symbol == '^' || o.symbol == '<' || o.symbol == '>'
}

func (o operator) resolve(args []Arg) (*Overload, error) {
	if len(args) != 2 {
		return nil, errArguments
	}
	a, b := args[0].Type, args[1].Type
	if cast.ClassOf(a) >= cast.Date || cast.ClassOf(b) >= cast.Date {
		return o.resolveTemporal(args)
	}
	t := cast.Common(a, b)
	if t == nil {
		return nil, errArguments
	}
	switch class := cast.ClassOf(t); {
	case class == cast.Null:
		t = integer
	case !class.IsNumber(), class != cast.Integer && o.bitwise():
		return nil, errArguments
	case class == cast.Decimal:
		return o.resolveDecimal(a, b), nil
	case t.ID() == arrow.FLOAT16:
		t = arrow.PrimitiveTypes.Float32
	}
	return &Overload{Params: []arrow.DataType{t, t}, Result: t, Run: o.run}, nil
}

func (o operator) run(c *Call) (arrow.Array, error) {
	switch c.Result.ID() {
	case arrow.INT8:
		return runWhole[int8](o, c)
	case arrow.INT16:
		return runWhole[int16](o, c)
	case arrow.INT32:
		return runWhole[int32](o, c)
	case arrow.UINT8:
		return runWhole[uint8](o, c)
	case arrow.UINT16:
		return runWhole[uint16](o, c)
	case arrow.UINT32:
		return runWhole[uint32](o, c)
	case arrow.UINT64:
		return runWhole[uint64](o, c)
	case arrow.FLOAT32:
		return runFractional[float32](o, c)
	case arrow.FLOAT64:
		return runFractional[float64](o, c)
	}
	return runWhole[int64](o, c)
}

func runFractional[T fractional](o operator, c *Call) (arrow.Array, error) {
	return byBlocks(c, func(out, a, b []T) bool {
		ok, done := !o.refusesZero || !slices.Contains(b[:len(out)], 0), lanes.Operate(o.symbol, out, a, b)
		out, a, b = out[done:], a[done:len(out)], b[done:len(out)]
		switch o.symbol {
		case '+':
			for i := range out {
				out[i] = a[i] + b[i]
			}
		case '-':
			for i := range out {
				out[i] = a[i] - b[i]
			}
		case '*':
			for i := range out {
				out[i] = a[i] * b[i]
			}
		case '/':
			for i := range out {
				out[i] = a[i] / b[i]
			}
		default:
			for i := range out {
				out[i] = T(remainder(float64(a[i]), float64(b[i])))
			}
		}
		return ok
	}, func(_, _ T) (T, error) { return 0, errDivideByZero })
}

// remainder is math.Mod, which takes a step for each bit of the quotient.
func remainder(a, b float64) float64 {
	size, by := math.Abs(a), math.Abs(b)
	quotient := math.Trunc(size / by)
	if !(quotient < 1<<52) || by > math.MaxFloat64 {
		return math.Mod(a, b)
	}
	rest := math.FMA(-quotient, by, size)
	if rest < 0 { // The division rounded up to a whole number.
		rest = math.FMA(1-quotient, by, size)
	}
	return math.Copysign(rest, a)
}

// signChange negates all values, or only those below zero.
type signChange struct{ all, wraps bool }

func (s signChange) resolve(args []Arg) (*Overload, error) {
	if len(args) != 1 {
		return nil, errArguments
	}
	t := args[0].Type
	switch class := cast.ClassOf(t); {
	case class == cast.Null:
		t = integer
	case t.ID() == arrow.FLOAT16:
		t = arrow.PrimitiveTypes.Float32
	case !class.IsNumber() && class != cast.Duration && (class != cast.Interval || !s.all),
		s.all && arrow.IsUnsignedInteger(t.ID()):
		return nil, errArguments
	}
	return &Overload{Params: []arrow.DataType{t}, Result: t, Run: s.run}, nil
}

func (s signChange) run(c *Call) (arrow.Array, error) {
	switch id := c.Result.ID(); {
	case arrow.IsUnsignedInteger(id):
		c.Args[0].Retain()
		return c.Args[0], nil
	case id == arrow.INTERVAL_MONTH_DAY_NANO:
		spans := laneOf[arrow.MonthDayNanoInterval](c.Args[0])
		return words(c, func(row int) (arrow.MonthDayNanoInterval, error) { return reversed(spans.at(row)) })
	case cast.ClassOf(c.Result) == cast.Decimal:
		return s.ofDecimals(c)
	case id == arrow.FLOAT32:
		return changeSignBits[uint32](s, c, 1<<31)
	case id == arrow.FLOAT64:
		return changeSignBits[uint64](s, c, 1<<63)
	case id == arrow.INT8:
		return negate[int8](s, c)
	case id == arrow.INT16:
		return negate[int16](s, c)
	case id == arrow.INT32:
		return negate[int32](s, c)
	}
	return negate[int64](s, c)
}

func changeSignBits[T uint32 | uint64](s signChange, c *Call, sign T) (arrow.Array, error) {
	flipped := sign * T(bit(s.all))
	cleared := sign ^ flipped
	return mapped(c, 0, func(out, in []T) {
		done := lanes.ChangeBits(out, in, cleared, flipped)
		apply(out[done:], in[done:], func(x T) T { return x&^cleared ^ flipped })
	})
}

func negate[T whole](s signChange, c *Call) (arrow.Array, error) {
	all := -T(bit(s.all))
	return byBlocks(c, func(out, in, _ []T) bool {
		var lost T // Only the least integer stays negative.
		for i := lanes.Negate(out, in, s.all); i < len(out); i++ {
			x := in[i]
			sign := T(int64(x)>>63) | all
			changed := (x ^ sign) - sign
			out[i], lost = changed, lost|x&changed
		}
		return lost >= 0 || s.wraps
	}, func(_, _ T) (T, error) { return 0, overflow(c.Result) })
}
