package expr

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/column/columntest"
	"lance_go/engine/internal/expr/cast"
)

// randomDecimals returns a column whose digits are of all sizes up to a precision.
func randomDecimals(t *testing.T, random *rand.Rand, name string, rows int) (arrow.Field, arrow.Array, []*big.Rat) {
	precision := []int32{4, 15, 19, 30, 38, 38, 60, 76}[random.IntN(8)]
	kind := cast.DecimalOf(precision, random.Int32N(precision+1))
	texts, exact := make([]string, rows), make([]*big.Rat, rows)
	longest := min(precision, []int32{18, 76, 76}[random.IntN(3)]) // Some columns fit 64 bits, whatever their type.
	for row := range texts {
		digits := []string{"", "-"}[random.IntN(2)]
		for range 1 + random.Int32N(longest) {
			digits += string("0599123"[random.IntN(7)])
		}
		exact[row] = cast.ParseNumber(fmt.Sprint(digits, "e", -kind.GetScale()))
		texts[row] = strconv.Quote(exact[row].FloatString(int(kind.GetScale())))
	}
	written := columntest.FromJSON(arrow.BinaryTypes.String, "["+strings.Join(texts, ",")+"]")
	defer written.Release()
	values, err := cast.To(written, kind, cast.Options{Lossless: true})
	require.NoError(t, err)
	return arrow.Field{Name: name, Type: kind}, values, exact
}

func truncated(x *big.Rat, places int32) *big.Rat {
	scaled := new(big.Rat).Mul(x, cast.PowerOfTen(places))
	return scaled.Quo(new(big.Rat).SetInt(new(big.Int).Quo(scaled.Num(), scaled.Denom())), cast.PowerOfTen(places))
}

func rounded(x *big.Rat, places int32) *big.Rat {
	half := big.NewRat(int64(x.Sign()), 2)
	return truncated(half.Add(x, half.Mul(half, cast.PowerOfTen(-places))), places)
}

// exactDecimals gives the results of some SQL before they are cut to their type's scale.
var exactDecimals = map[string]func(z, a, b *big.Rat) *big.Rat{
	"a + b": (*big.Rat).Add, "a - b": (*big.Rat).Sub, "a * b": (*big.Rat).Mul, "a / b": (*big.Rat).Quo,
	"a % b": func(z, a, b *big.Rat) *big.Rat {
		return z.Sub(a, z.Mul(b, truncated(z.Quo(a, b), 0)))
	},
	"-a":                        func(z, a, _ *big.Rat) *big.Rat { return z.Neg(a) },
	"abs(a)":                    func(z, a, _ *big.Rat) *big.Rat { return z.Abs(a) },
	"ceil(a)":                   func(z, a, _ *big.Rat) *big.Rat { return z.SetInt(ceiling(a)) },
	"floor(a)":                  func(z, a, _ *big.Rat) *big.Rat { return z.Neg(z.SetInt(ceiling(z.Neg(a)))) },
	"trunc(a, 1)":               func(_, a, _ *big.Rat) *big.Rat { return truncated(a, 1) },
	"round(a, 2)":               func(_, a, _ *big.Rat) *big.Rat { return rounded(a, 2) },
	"round(a, -1)":              func(_, a, _ *big.Rat) *big.Rat { return rounded(a, -1) },
	"a::decimal(20, 3)":         func(_, a, _ *big.Rat) *big.Rat { return rounded(a, 3) },
	"a::string::decimal(38, 5)": func(_, a, _ *big.Rat) *big.Rat { return rounded(a, 5) },
	"a::decimal(38, 20)":        func(_, a, _ *big.Rat) *big.Rat { return rounded(a, 20) },
	"greatest(a, -a)":           func(z, a, _ *big.Rat) *big.Rat { return z.Abs(a) },
}

func TestDecimalsAreExactOrRefused(t *testing.T) {
	const rows = 20
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		fieldA, a, exactA := randomDecimals(t, random, "a", rows)
		fieldB, b, exactB := randomDecimals(t, random, "b", rows)
		fields := arrow.NewSchema([]arrow.Field{fieldA, fieldB}, nil)
		for text, compute := range exactDecimals {
			e, err := bindSQL(text, fields, Bind)
			require.NoError(t, err)
			kind := e.typ.(arrow.DecimalType)
			for row := range rows {
				if exactB[row].Sign() == 0 {
					continue
				}
				want := truncated(compute(new(big.Rat), exactA[row], exactB[row]), kind.GetScale())
				fits := new(big.Rat).Abs(want).Cmp(cast.PowerOfTen(kind.GetPrecision()-kind.GetScale())) < 0
				live, v := make([]byte, column.BitmapBytes(rows)), evaluator{columns: []arrow.Array{a, b}, rows: rows}
				column.SetBit(live, row)
				got, err := v.value(e, live)
				about := []any{"%s for %s and %s, as %s", text, cast.Describe(a, row), cast.Describe(b, row), kind}
				if err != nil { // The operands of a remainder must fit one scale.
					require.True(t, !fits || text == "a % b" &&
						max(cast.Bits(fieldA.Type), cast.Bits(fieldB.Type)) == 256, about...)
					continue
				}
				require.Equal(t, want.FloatString(int(kind.GetScale())), cast.Describe(got, row), about...)
				require.True(t, fits, about...)
				got.Release()
			}
		}
		doubles, err := cast.To(a, arrow.PrimitiveTypes.Float64, cast.Options{})
		require.NoError(t, err)
		for row, got := range column.Values[float64](doubles) {
			scale := fieldA.Type.(arrow.DecimalType).GetScale()
			digits, _ := new(big.Rat).Mul(exactA[row], cast.PowerOfTen(scale)).Float64()
			require.Equal(t, digits/math.Pow10(int(scale)), got)
		}
		doubles.Release()
		bound := exactA[0].FloatString(80)
		e, err := bindSQL("a >= "+bound, fields, BindFilter)
		require.NoError(t, err)
		passing, err := matches(t, e, []arrow.Array{a, b}, rows)
		require.NoError(t, err)
		for row, value := range exactA {
			require.Equal(t, value.Cmp(exactA[0]) >= 0, slices.Contains(passing, uint32(row)), bound)
		}
		column.Release([]arrow.Array{a, b})
	}
}
