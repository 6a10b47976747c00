package lanes

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/kernel/cpu"
)

type wide struct {
	Low  uint64
	High int64
}

func (w wide) exact() *big.Int {
	high := new(big.Int).Lsh(big.NewInt(w.High), 64)
	return high.Add(high, new(big.Int).SetUint64(w.Low))
}

// check runs a function on values of all sizes, and requires that what it says it has done is right.
func check[In, Out any](
	t *testing.T, value func(int64) In, do func(out []Out, a, b []In) int, right func(Out, In, In) bool,
) {
	random, total := rand.New(rand.NewPCG(1, 2)), 0
	for round := range 3000 {
		n, shift := round%40, []int{0, 1, 12, 13, 14, 31, 32, 33, 48, 50, 57, 60}[random.IntN(12)]
		a, b, out := make([]In, n), make([]In, n), make([]Out, n+4)
		sign := -random.Int64N(2) | math.MaxInt64>>shift
		for i := range n {
			a[i], b[i] = value(int64(random.Uint64())>>shift&sign), value(int64(random.Uint64())>>shift)
		}
		done := do(out[:n], a, b)
		for i := range done {
			if !right(out[i], a[i], b[i]) {
				t.Fatalf("%v and %v give %v", a[i], b[i], out[i])
			}
		}
		require.Equal(t, make([]Out, 4), out[n:])
		total += done
	}
	require.Equal(t, cpu.AVX2, total > 3000)
}

func checkIntegers[T int16 | int32 | int64](t *testing.T, symbol byte, exact func(z, a, b *big.Int) *big.Int) {
	check(t, func(x int64) T { return T(x) }, func(out, a, b []T) int { return Operate(symbol, out, a, b) },
		func(out, a, b T) bool {
			return exact(new(big.Int), big.NewInt(int64(a)), big.NewInt(int64(b))).Cmp(big.NewInt(int64(out))) == 0
		})
}

func checkFloats[T float32 | float64](t *testing.T) {
	for i, symbol := range []byte("+-*/") {
		check(t, func(x int64) T { return T(x) + 0.5 }, func(out, a, b []T) int { return Operate(symbol, out, a, b) },
			func(out, a, b T) bool { return out == [...]T{a + b, a - b, a * b, a / b}[i] })
	}
}

func TestArithmetic(t *testing.T) {
	checkIntegers[int16](t, '+', (*big.Int).Add)
	checkIntegers[int16](t, '-', (*big.Int).Sub)
	checkIntegers[int16](t, '*', (*big.Int).Mul)
	checkIntegers[int32](t, '*', (*big.Int).Mul)
	checkIntegers[int32](t, '+', (*big.Int).Add)
	checkIntegers[int32](t, '-', (*big.Int).Sub)
	checkIntegers[int64](t, '+', (*big.Int).Add)
	checkIntegers[int64](t, '-', (*big.Int).Sub)
	checkIntegers[int64](t, '*', (*big.Int).Mul)
	checkFloats[float32](t)
	checkFloats[float64](t)
	for _, by := range []int64{1, 2, 7, 1000, 1<<30 + 1, 1<<31 - 1} {
		check(t, same, func(out, a, _ []int64) int { return Divide(out, a, by, false) },
			func(out, a, _ int64) bool { return out == a/by })
		check(t, same, func(out, a, _ []int64) int { return Divide(out, a, by, true) },
			func(out, a, _ int64) bool { return out == a%by })
	}
	check(t, widen, Multiply128, func(out, a, b wide) bool {
		return out.exact().Cmp(new(big.Int).Mul(a.exact(), b.exact())) == 0
	})
	check(t, widen, func(out []int64, a, _ []wide) int { return Narrow128(out, a) },
		func(out int64, a, _ wide) bool { return a.exact().Cmp(big.NewInt(out)) == 0 })
}

func same(x int64) int64 { return x }

// widen gives a few values that do not fit 64 bits.
func widen(x int64) wide { return wide{uint64(x), x>>63 ^ max(x%300-298, 0)} }

func checkSigned[T int32 | int64](t *testing.T) {
	value := func(x int64) T { return T(x) }
	for _, flag := range []bool{false, true} {
		check(t, value, func(out, a, b []T) int { return DivideEach(out, a, b, flag) },
			func(out, a, b T) bool { return flag && out == a%b || !flag && out == a/b })
		check(t, value, func(out, a, _ []T) int { return Negate(out, a, flag) },
			func(out, a, _ T) bool { return flag && out == -a || !flag && out == max(a, -a) })
		check(t, value, func(out, a, b []T) int { return Extreme(out, a, b, flag) },
			func(out, a, b T) bool { return flag && out == max(a, b) || !flag && out == min(a, b) })
	}
	least, out := slices.Repeat([]T{-1 << 31}, 8), make([]T, 8)
	if least[0]<<1 != 0 {
		least[3] <<= 16
		least[3] <<= 16
	}
	require.Zero(t, Negate(out, least, false)+DivideEach(out, least, slices.Repeat([]T{-1}, 8), false))
}

func checkConversion[To, From int16 | int32 | int64 | float32 | float64](t *testing.T, value func(int64) From) {
	check(t, value, func(out []To, a, _ []From) int { return Convert(out, a) },
		func(out To, a, _ From) bool {
			return out == To(a) && math.Abs(float64(out)-float64(a)) < 1+math.Abs(float64(a))/1e7
		})
}

func TestSignsAndConversions(t *testing.T) {
	checkSigned[int32](t)
	checkSigned[int64](t)
	check(t, same, CommonDivisors, func(out, a, b int64) bool {
		return out == new(big.Int).GCD(nil, nil, big.NewInt(a), big.NewInt(b)).Int64()
	})
	check(t, same, func(out []uint64, a, _ []int64) int { return EightDigits(out, a) },
		func(out uint64, a, _ int64) bool {
			return string(binary.LittleEndian.AppendUint64(nil, out)) == fmt.Sprintf("%08d", a)
		})
	quarter := func(x int64) float64 { return float64(x) / 4 }
	checkConversion[int64](t, func(x int64) int16 { return int16(x) })
	checkConversion[int64](t, func(x int64) int32 { return int32(x) })
	checkConversion[float64](t, func(x int64) int32 { return int32(x) })
	checkConversion[float64](t, func(x int64) float32 { return float32(x) })
	checkConversion[float64](t, same)
	checkConversion[int32](t, same)
	checkConversion[int64](t, quarter)
	checkConversion[float32](t, func(x int64) float64 { return float64(x) * 1e25 })
	for _, up := range []bool{false, true} {
		check(t, quarter, func(out, a, _ []float64) int { return Floors(out, a, up) },
			func(out, a, _ float64) bool { return up && out == math.Ceil(a) || !up && out == math.Floor(a) })
	}
}

func TestScaledDecimals(t *testing.T) {
	times := func(w wide, factor int64) *big.Int { return new(big.Int).Mul(w.exact(), big.NewInt(factor)) }
	is := func(w wide, want *big.Int) bool { return w.exact().Cmp(want) == 0 }
	check(t, widen, func(out, a, b []wide) int { return AddScaled128(out, a, b, 1, -100) },
		func(out, a, b wide) bool { return is(out, new(big.Int).Add(a.exact(), times(b, -100))) })
	check(t, widen, func(out, a, b []wide) int { return DivideScaled128(out, a, b, 10) },
		func(out, a, b wide) bool { return is(out, new(big.Int).Quo(times(a, 10), b.exact())) })
	check(t, widen, func(out, a, _ []wide) int { return Negate(out, a, true) },
		func(out, a, _ wide) bool { return is(out, times(a, -1)) })
	check(t, widen, func(out, a, b []wide) int { return Extreme(out, a, b, true) },
		func(out, a, b wide) bool {
			return out == a && a.exact().Cmp(b.exact()) >= 0 || out == b && a.exact().Cmp(b.exact()) < 0
		})
	for mode := range TowardZero + 1 {
		check(t, widen, func(out, a, _ []wide) int { return Rescale128(out, a, 10, 100, 1e15, mode) },
			func(out, a, _ wide) bool {
				x := int64(a.Low)
				want := [...]int64{x + 5*(x>>63|1), x - 9&(x>>63), x + 9&^(x>>63), x}[mode] / 10 * 100
				return a.exact().IsInt64() && is(out, big.NewInt(want)) && max(want, -want) < 1e15
			})
	}
	check(t, widen, func(out []int64, a, _ []wide) int { return From128(out, a, 100) },
		func(out int64, a, _ wide) bool { return a.exact().IsInt64() && out == int64(a.Low)/100 })
	check(t, widen, func(out []float64, a, _ []wide) int { return From128(out, a, 100) },
		func(out float64, a, _ wide) bool { return a.exact().IsInt64() && out == float64(int64(a.Low))/100 })
	check(t, same, func(out []wide, a, _ []int64) int { return To128(out, a, 100, 1e18) },
		func(out wide, a, _ int64) bool { return is(out, new(big.Int).Mul(big.NewInt(a), big.NewInt(100))) })
	check(t, func(x int64) float64 { return float64(x) / 40 },
		func(out []wide, a, _ []float64) int { return To128(out, a, 10, 1e18) },
		func(out wide, a, _ float64) bool { return is(out, big.NewInt(int64(math.Round(a*10)))) })
}

func TestCodes(t *testing.T) {
	check(t, func(x int64) uint32 { return uint32(x) }, func(_, a, _ []uint32) int { return AtMost(a, 8191) },
		func(_, a, _ uint32) bool { return a <= 8191 })
	random, table, codes := rand.New(rand.NewPCG(3, 4)), [32]byte{}, make([]uint32, 1003)
	for i := range codes {
		table[i%32], codes[i] = byte(random.Uint32()), random.Uint32N(256)
	}
	bitmap := make([]byte, len(codes)/8)
	for i := range LookUpBits(bitmap, codes, &table) {
		require.Equal(t, table[codes[i]/8]>>(codes[i]%8)&1, bitmap[i/8]>>(i%8)&1)
	}
}
