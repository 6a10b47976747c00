package function

import (
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/decimal"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/mem"
)

func init() {
	define("floor", rounding(decimal.Down))
	define("ceil,ceiling", rounding(decimal.Up))
	define("trunc", rounding(decimal.TowardZero))
	define("round", rounding(decimal.Nearest))
}

// rounding resolves a function of a number and, but for floor and ceil, perhaps the places to keep.
func rounding(mode decimal.Rounding) resolver {
	return func(args []Arg) (*Overload, error) {
		params, err := match(args, 1, double, integer)
		if err != nil || len(args) == 2 && (mode == decimal.Down || mode == decimal.Up) {
			return nil, errArguments
		}
		t := args[0].Type
		overload := &Overload{Params: params, Result: t, Cost: 2}
		switch {
		case cast.ClassOf(t) == cast.Decimal:
			params[0] = t
			return overload, roundDecimals(overload, mode, args[1:])
		case cast.ClassOf(t) == cast.Integer && mode == decimal.Nearest:
			params[0], overload.Run = t, roundIntegers
		case t.ID() == arrow.FLOAT32:
			params[0], overload.Run = t, roundFloats[float32](mode)
		default:
			overload.Result, overload.Run = double, roundFloats[float64](mode)
		}
		return overload, nil
	}
}

func roundWhole[T fractional](out, in []T, mode decimal.Rounding) {
	switch mode {
	case decimal.Down:
		done := lanes.Floors(out, in, false)
		apply(out[done:], in[done:], func(x T) T { return T(math.Floor(float64(x))) })
	case decimal.Up:
		done := lanes.Floors(out, in, true)
		apply(out[done:], in[done:], func(x T) T { return T(math.Ceil(float64(x))) })
	default:
		roundScaled(out, in, 1, mode)
	}
}

//go:noinline
func roundFloats[T fractional](mode decimal.Rounding) runner {
	lowest := int64(-308)
	if unsafe.Sizeof(T(0)) == 4 {
		lowest = -37
	}
	return func(c *Call) (arrow.Array, error) {
		if len(c.Args) == 1 {
			return mapped(c, 0, func(out, in []T) { roundWhole(out, in, mode) })
		}
		return byBlocks(c, func(out, in []T, places []int64) bool {
			for start, end := 0, 0; start < len(out); start = end {
				if c.Args[1].Len() == 1 {
					end = len(out)
				}
				for end < len(out) && places[end] == places[start] {
					end++
				}
				roundScaled(out[start:end], in[start:], T(math.Pow10(int(max(places[start], lowest)))), mode)
			}
			return true
		}, nil)
	}
}

// roundScaled rounds to the nearest or toward zero. It keeps a value that is too large to scale, since that has no such
// places.
func roundScaled[T fractional](out, in []T, scale T, mode decimal.Rounding) {
	var nudge float64
	if mode == decimal.Nearest {
		nudge = decimal.AlmostHalf
	}
	for i := lanes.Round(out, in, scale, mode == decimal.Nearest); i < len(out); i++ {
		scaled := float64(in[i] * scale)
		if math.Abs(scaled) <= math.MaxFloat64 {
			out[i] = T(math.Trunc(scaled+math.Copysign(nudge, scaled))) / scale
		} else {
			out[i] = in[i]
		}
	}
}

// roundDecimals finishes an overload. Only round gives a type with fewer places.
func roundDecimals(overload *Overload, mode decimal.Rounding, places []Arg) error {
	from := overload.Result.(arrow.DecimalType)
	to, kept := from, min(from.GetScale(), 0)
	if len(places) > 0 {
		if places[0].Constant == nil || places[0].Type.ID() != arrow.INT64 {
			return errs.Invalid.Errorf("a decimal must be rounded to a constant number of places")
		}
		kept = int32(min(max(column.Values[int64](places[0].Constant)[0], -100), int64(from.GetScale())))
	}
	if mode == decimal.Nearest {
		to = cast.DecimalOf(from.GetPrecision(), max(kept, 0))
	}
	change := decimal.Rescale{Drop: from.GetScale() - kept, Zeros: to.GetScale() - kept, Mode: mode}
	change.Precision, overload.Result = to.GetPrecision(), to
	overload.Run = func(c *Call) (arrow.Array, error) {
		out, fits := decimal.NewColumn(c.Rows, cast.Bits(to)/8), true
		change.Run(out, decimal.ColumnOf(c.Args[0]), func(row int) { fits = fits && !column.Bit(c.Wanted, row) })
		if !fits {
			mem.Free(out.Bytes)
			return nil, overflow(to)
		}
		return c.allRows(out.Bytes)
	}
	return nil
}

func roundIntegers(c *Call) (arrow.Array, error) {
	places, wideType := c.integers(1, 0), cast.DecimalOf(38, 0)
	if places.mask == 0 && places.at(0) >= 0 {
		return column.Blend(c.Result, c.Rows, []column.Choice{{Values: c.Args[0], Rows: c.Wanted}})
	}
	wide, err := cast.To(c.Args[0], wideType, cast.Options{})
	if err != nil {
		return nil, err
	}
	defer wide.Release()
	values := laneOf[decimal.Int128](wide)
	rounded, _ := words(&Call{Rows: c.Rows, Result: wideType, Wanted: c.Wanted}, func(row int) (decimal.Int128, error) {
		digits, zeros := values.at(row).Wide(), -int32(min(max(places.at(row), -30), 0))
		decimal.Rescale{Drop: zeros, Zeros: zeros, Precision: 38}.Apply(&digits)
		return digits.Int128(), nil
	})
	defer rounded.Release()
	return cast.To(rounded, c.Result, cast.Options{})
}
