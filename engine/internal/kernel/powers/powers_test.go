package powers

import (
	"cmp"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/kernel/cpu"
)

func of(compute func(out, values []float64), x float64) float64 {
	values := []float64{x}
	compute(values, values)
	return values[0]
}

func pow(x, y float64) float64 {
	return of(func(out, bases []float64) { Pow(out, bases, []float64{y}) }, x)
}

func TestResultsAreWithinAStepOfPackageMaths(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	odd := []float64{0, math.Copysign(0, -1), 1, -1, 3, -3, 0.5, 1e-300, 1e300, 705, math.Inf(1), math.Inf(-1),
		math.NaN()}
	for i := range 100_000 {
		x, y := math.Exp2(random.NormFloat64()*math.Exp2(float64(random.IntN(30)-25))), 3*random.NormFloat64()
		if i < len(odd)*len(odd) {
			x, y = odd[i%len(odd)], odd[i/len(odd)]
		}
		for which, pair := range [][2]float64{
			{of(Log, x), math.Log(x)}, {of(Log2, x), math.Log(x) / math.Ln2}, {of(Log10, x), math.Log(x) / math.Ln10},
			{of(Exp, y*50), math.Exp(y * 50)}, {pow(x, y), math.Pow(x, y)},
		} {
			tolerance := [...]float64{3e-16, 5e-16, 5e-16, 5e-16, 1e-13}[which]
			if cmp.Compare(pair[0], pair[1]) != 0 && !(math.Abs(pair[0]/pair[1]-1) < tolerance) {
				t.Fatalf("function %d of %v and %v gives %v", which, x, y, pair)
			}
		}
	}
}

func TestWavesAreWithinAStepOfPackageMaths(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	angles := []float64{0, math.Copysign(0, -1), 1e-300, -5e-324, 1e22, math.Inf(1), math.NaN()}
	for range 100_000 {
		angles = append(angles, random.NormFloat64()*math.Exp2(float64(random.IntN(32)-10)))
	}
	sines, cosines := make([]float64, len(angles)), make([]float64, len(angles))
	Sin(sines, angles)
	Cos(cosines, angles)
	for i, x := range angles {
		for _, pair := range [][2]float64{{sines[i], math.Sin(x)}, {cosines[i], math.Cos(x)}} {
			if cmp.Compare(pair[0], pair[1]) != 0 && !(math.Abs(pair[0]/pair[1]-1) < 5e-16) {
				t.Fatalf("the angle %v gives %v", x, pair)
			}
		}
	}
	require.True(t, math.Signbit(sines[1]))
	// Little is left of these once the right angles are taken away.
	require.Equal(t, 1.2246467991473532e-16, of(Sin, math.Pi))
	require.Equal(t, 6.123233995736766e-17, of(Cos, math.Pi/2))
}

func TestComposedFunctionsAreWithinAFewStepsOfPackageMaths(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	odd := []float64{0, math.Copysign(0, -1), 1, -1, 3, 1e-300, -5e-324, -1e20, 1e200, -1e300, 709.5, 711, math.Inf(1),
		math.Inf(-1), math.NaN()}
	xs, ys := make([]float64, 50_000), make([]float64, 50_000)
	for i := range xs {
		xs[i], ys[i] = random.NormFloat64()*math.Exp2(float64(random.IntN(16)-10)), random.NormFloat64()
		if i < len(odd)*len(odd) {
			xs[i], ys[i] = odd[i%len(odd)], odd[i/len(odd)]
		}
	}
	got := make([]float64, len(xs))
	check := func(name string, want func(i int) float64) {
		for i, result := range got {
			own := want(i)
			if !(math.IsNaN(own) && math.IsNaN(result)) && math.Float64bits(own) != math.Float64bits(result) &&
				!(math.Abs(result/own-1) < 1e-15) {
				t.Fatalf("%s of %v and %v is %v, not %v", name, xs[i], ys[i], result, own)
			}
		}
	}
	// Package math loses digits in these three, near 0 or 1.
	tan := func(x float64) float64 { return math.Sin(x) / math.Cos(x) }
	side := func(x float64) float64 { return math.Sqrt((1 - x) * (1 + x)) }
	asin := func(x float64) float64 { return math.Atan2(x, side(x)) }
	acos := func(x float64) float64 { return math.Atan2(side(x), x) }
	for name, pair := range map[string]struct {
		many func(out, values []float64)
		one  func(float64) float64
	}{
		"tan": {Tan, tan}, "sinh": {Sinh, math.Sinh}, "cosh": {Cosh, math.Cosh}, "tanh": {Tanh, math.Tanh},
		"asinh": {Asinh, math.Asinh}, "acosh": {Acosh, math.Acosh}, "atanh": {Atanh, math.Atanh},
		"atan": {Atan, math.Atan}, "asin": {Asin, asin}, "acos": {Acos, acos},
	} {
		pair.many(got, xs)
		check(name, func(i int) float64 { return pair.one(xs[i]) })
	}
	Atan2(got, ys, xs)
	check("atan2", func(i int) float64 { return math.Copysign(math.Atan2(ys[i], xs[i]), ys[i]) })
	require.Equal(t, []float64{math.Pi / 4, math.Pi / 2, math.Pi}, []float64{of(Atan, 1), of(Asin, 1), of(Acos, -1)})
}

func TestExactResultsAreExact(t *testing.T) {
	for n := -300; n < 300; n++ {
		require.Equal(t, float64(n), of(Log2, math.Ldexp(1, n)))
		require.Equal(t, float64(n), of(Log10, math.Pow10(n)))
	}
	for base := -300.0; base < 300; base++ {
		require.Equal(t, math.Abs(base), pow(base*base, 0.5))
		for n, power := 1.0, base; math.Abs(power) < 1<<53 && n < 60; n, power = n+1, power*base {
			require.Equal(t, power, pow(base, n))
		}
	}
}

func TestTheAssemblyAgreesWithGo(t *testing.T) {
	random, bases, exponents := rand.New(rand.NewPCG(3, 4)), make([]float64, 1001), make([]float64, 1001)
	for i := range bases {
		bases[i], exponents[i] = random.ExpFloat64(), 20*random.NormFloat64()
	}
	defer func(was bool) { cpu.AVX2 = was }(cpu.AVX2)
	got, want := make([]float64, len(bases)), make([]float64, len(bases))
	assembly := cpu.AVX2
	for _, compute := range []func(out []float64){
		func(out []float64) { Pow(out, bases, exponents) }, func(out []float64) { Log10(out, bases) },
		func(out []float64) { Sin(out, exponents) }, func(out []float64) { Cos(out, exponents) },
		func(out []float64) { Atan2(out, bases, exponents) }, func(out []float64) { Atan(out, exponents) },
		func(out []float64) { Asinh(out, exponents) },
	} {
		cpu.AVX2 = assembly
		compute(got)
		cpu.AVX2 = false
		compute(want)
		require.InEpsilonSlice(t, want, got, 3e-16)
	}
}
