package expr

import (
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/calendar"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/mem"
)

// location is where a constant falls among the values of a type.
type location struct {
	key   string // of the least value that is not below it, or else just after the greatest
	exact bool
	nan   bool
}

func locate(bound *Expr, t arrow.DataType) (*location, error) {
	switch class, given := cast.ClassOf(t), bound.class(); {
	case class == cast.Bool && given == cast.Bool:
		return &location{key: string(column.KeyEncoder(bound.value)(nil, 0)), exact: true}, nil
	case class.IsBytes() && given.IsBytes():
		return locateBytes(string(column.BytesAt(bound.value)(0)), t), nil
	case class == cast.Float && given.IsNumber():
		return locateFloat(bound, t)
	case t.ID() == arrow.INT64 && bound.typ.ID() == arrow.INT64:
		return &location{key: wordKey(column.SignedWord(column.Values[int64](bound.value)[0])), exact: true}, nil
	case class.IsNumber() && given.IsNumber():
		return locateNumber(bound, t), nil
	case class.IsTemporal() && (given.IsTemporal() || given == cast.Text):
		return locateTime(bound, t)
	}
	return nil, nil
}

func locateBytes(value string, t arrow.DataType) *location {
	fixed, ok := t.(*arrow.FixedSizeBinaryType)
	switch {
	case !ok || len(value) == fixed.ByteWidth:
		return &location{key: value, exact: true}
	case len(value) > fixed.ByteWidth:
		return &location{key: after(value[:fixed.ByteWidth])}
	}
	return &location{key: value + strings.Repeat("\x00", fixed.ByteWidth-len(value))}
}

func floatOf(bound *Expr, t arrow.DataType) (float64, error) {
	if bound.digits == "" {
		t = arrow.PrimitiveTypes.Float64
	}
	rounded, err := castTo(bound, t, cast.Options{})
	switch {
	case err != nil && bound.digits != "": // It lies beyond every finite value of the type.
		rounded = bound
	case err != nil:
		return 0, err
	}
	values := cast.Widened[float64](rounded.value)
	defer mem.FreeOf(values)
	return values[0], nil
}

// locateFloat rounds a number that was written in SQL to the type, so that it finds the value it was stored as.
func locateFloat(bound *Expr, t arrow.DataType) (*location, error) {
	value, err := floatOf(bound, t)
	least := value
	if t.ID() == arrow.FLOAT32 {
		least = float64(ceiling32(value))
	}
	return &location{key: wordKey(column.FloatWord(least)), exact: least == value ||
		math.IsNaN(value), nan: math.IsNaN(value)}, err
}

func ceiling32(value float64) float32 {
	narrow := float32(value)
	if float64(narrow) < value {
		return math.Nextafter32(narrow, float32(math.Inf(1)))
	}
	return narrow
}

func locateNumber(bound *Expr, t arrow.DataType) *location {
	var value *big.Rat
	if bound.digits != "" {
		value = cast.ParseNumber(bound.digits)
	} else {
		value = cast.Exact(bound.value)
	}
	nan := false
	if bound.class() == cast.Float && bound.digits == "" {
		float, _ := floatOf(bound, t)
		if nan = math.IsNaN(float); value == nil {
			value = cast.PowerOfTen(400)
			if float < 0 {
				value.Neg(value)
			}
		} else if cast.ClassOf(t) == cast.Decimal { // 0.1 means the decimal that it is nearest to.
			value = cast.ParseNumber(cast.Describe(bound.value, 0))
		}
	}
	if decimal, ok := t.(arrow.DecimalType); ok {
		value.Mul(value, cast.PowerOfTen(decimal.GetScale()))
	}
	at := locateTicks(value, t)
	at.nan = nan
	return at
}

// ceiling returns the least integer that is not below x.
func ceiling(x *big.Rat) *big.Int {
	whole := new(big.Int).Neg(x.Num())
	return whole.Neg(whole.Div(whole, x.Denom()))
}

// locateTicks takes a number of the steps by which a type that is stored as an integer counts.
func locateTicks(value *big.Rat, t arrow.DataType) *location {
	whole, bits := ceiling(value), uint(cast.Bits(t))
	least, greatest := new(big.Int), big.NewInt(1)
	if arrow.IsUnsignedInteger(t.ID()) {
		greatest.Lsh(greatest, bits)
	} else {
		least.Neg(greatest.Lsh(greatest, bits-1))
	}
	switch greatest.Sub(greatest, big.NewInt(1)); {
	case whole.Cmp(least) < 0:
		return &location{key: ticksKey(least, t)}
	case whole.Cmp(greatest) > 0:
		return &location{key: after(ticksKey(greatest, t))}
	}
	return &location{key: ticksKey(whole, t), exact: value.IsInt()}
}

func ticksKey(ticks *big.Int, t arrow.DataType) string {
	if arrow.IsUnsignedInteger(t.ID()) {
		return wordKey(ticks.Uint64())
	}
	if cast.ClassOf(t) != cast.Decimal {
		return wordKey(column.SignedWord(ticks.Int64()))
	}
	key := make([]byte, cast.Bits(t)/8)
	cast.PutUnscaled(key, ticks)
	slices.Reverse(key)
	key[0] ^= 0x80
	return string(key)
}

// locateTime reads a constant that has no zone as a time in the type's.
func locateTime(bound *Expr, t arrow.DataType) (_ *location, err error) {
	if bound.class() == cast.Text {
		literal := typedText(string(column.BytesAt(bound.value)(0)), cast.ClassOf(t))
		if bound, err = typedConstant(literal); err != nil {
			return nil, err
		}
	}
	source, err := calendar.ClockOf(bound.typ)
	if err != nil {
		return nil, err
	}
	target, err := calendar.ClockOf(t)
	if err != nil {
		return nil, err
	}
	seconds, nanos := source.Split(cast.Exact(bound.value).Num().Int64())
	if !source.Zoned {
		seconds = target.Zone.Instant(seconds)
	}
	return locateInstant(seconds, nanos, t), nil
}

func locateInstant(seconds, nanos int64, t arrow.DataType) *location {
	total := new(big.Int).Mul(big.NewInt(seconds), big.NewInt(1e9))
	return locateTicks(new(big.Rat).SetFrac(total.Add(total, big.NewInt(nanos)), big.NewInt(int64(calendar.Tick(t)))),
		t)
}
