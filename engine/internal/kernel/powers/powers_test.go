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
	Pow(got, bases, exponents)
	cpu.AVX2 = false
	Pow(want, bases, exponents)
	require.InEpsilonSlice(t, want, got, 3e-16)
}
