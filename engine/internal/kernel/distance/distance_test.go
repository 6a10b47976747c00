package distance

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/kernel/cpu"
)

// everyWay runs a test on the assembly, where the machine has it, and on the Go twins.
func everyWay(t *testing.T, test func(t *testing.T, random *rand.Rand)) {
	defer func(wide, avx2, simd bool) { cpu.AVX512, cpu.AVX2, cpu.SIMD = wide, avx2, simd }(cpu.AVX512, cpu.AVX2, cpu.SIMD)
	run := func(name string) { t.Run(name, func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, 2))) }) }
	if cpu.AVX512 {
		run("wide")
		cpu.AVX512 = false
	}
	run("default")
	cpu.AVX2, cpu.SIMD = false, false
	run("go")
}

func floats(random *rand.Rand, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return values
}

func octets(random *rand.Rand, n int) []byte {
	values := make([]byte, n)
	for i := range values {
		values[i] = byte(random.Uint32())
	}
	return values
}

func widened(element Element, stored []byte) []float32 {
	values := make([]float32, len(stored)/element.Size())
	element.Widen(values, stored)
	return values
}

func model(metric Metric, query, row []float32) float64 {
	var gaps, product, queryLength, rowLength, differing float64
	for i := range query {
		a, b := float64(query[i]), float64(row[i])
		gaps, product, queryLength, rowLength = gaps+(a-b)*(a-b), product+a*b, queryLength+a*a, rowLength+b*b
		differing += float64(bits.OnesCount8(byte(a) ^ byte(b)))
	}
	return [...]float64{L2: gaps, Cosine: 1 - product/math.Sqrt(queryLength*rowLength), Dot: 1 - product, Hamming: differing}[metric]
}

func checkQuery(t *testing.T, q Query, query []float32, stored []byte) {
	const rows, guard = 6, -7
	dim, values := len(query), widened(q.element, stored)
	out := []float32{rows: guard}
	q.Score(out[:rows], stored)
	for r := range rows {
		want := model(q.metric, query, values[r*dim:][:dim])
		require.InDelta(t, want, out[r], 2e-3+1e-5*math.Abs(want), "%v on element %d, %d dimensions", q.metric, q.element, dim)
	}
	require.EqualValues(t, guard, out[rows])
	picked := []float32{5: guard}
	q.ScorePicked(picked, stored, []uint32{5, 0, 3, 3, 1})
	require.Equal(t, []float32{out[5], out[0], out[3], out[3], out[1], guard}, picked)
	require.Panics(t, func() { q.ScorePicked(picked, stored, []uint32{rows}) })
	require.Panics(t, func() { q.Score(out, stored) })
}

func TestDistancesAtEveryLength(t *testing.T) {
	everyWay(t, func(t *testing.T, random *rand.Rand) {
		for dim := 1; dim <= 80; dim++ {
			query, codes, binary := floats(random, dim), octets(random, 6*dim), octets(random, dim)
			for _, element := range []Element{Float16, Float32, Float64, BFloat16} {
				for _, metric := range []Metric{L2, Cosine, Dot} {
					checkQuery(t, NewQuery(metric, element, query), query, element.Narrow(floats(random, 6*dim)))
				}
			}
			checkQuery(t, NewQuery(L2, Uint8, query), query, codes)
			checkQuery(t, NewQuery(Dot, Uint8, query), query, codes)
			checkQuery(t, NewByteQuery(L2, binary), widened(Uint8, binary), codes)
			checkQuery(t, NewByteQuery(Hamming, binary), widened(Uint8, binary), codes)
		}
	})
}

func TestCosineIsNeverNegativeAndNaNWithoutADirection(t *testing.T) {
	everyWay(t, func(t *testing.T, random *rand.Rand) {
		out := make([]float32, 3)
		for range 100 {
			vector := floats(random, 3)
			q := NewQuery(Cosine, Float32, vector)
			q.Score(out, Float32.Narrow(append(vector, 0, 0, 0, 1e-30, 0, 0)))
			require.GreaterOrEqual(t, out[0], float32(0))
			require.True(t, math.IsNaN(float64(out[1])) && math.IsNaN(float64(out[2])), out)
		}
	})
}

func TestHalvesRoundToNearestEven(t *testing.T) {
	for half := range uint16(0x7BFF) {
		low, high := fromHalf(half), fromHalf(half+1)
		middle := (low + high) / 2
		got := [...]uint16{toHalf(-low), toHalf(math.Nextafter32(middle, low)), toHalf(middle), toHalf(math.Nextafter32(middle, high))}
		if want := [...]uint16{half | 0x8000, half, half + half&1, half + 1}; got != want {
			require.Equal(t, want, got)
		}
	}
	require.Equal(t, []float32{0x1p-24, 1, 65504}, []float32{fromHalf(1), fromHalf(0x3C00), fromHalf(0x7BFF)})
	require.True(t, math.IsInf(float64(fromHalf(toHalf(1e6))), 1))
	require.True(t, math.IsNaN(float64(fromHalf(toHalf(float32(math.NaN()))))))
}

func TestNearestCentroid(t *testing.T) {
	everyWay(t, func(t *testing.T, random *rand.Rand) {
		var packed Centroids
		for range 200 {
			dim, count, rows := 1+random.IntN(19), 1+random.IntN(14), 1+random.IntN(TileRows)
			metric := []Metric{L2, Dot}[random.IntN(2)]
			centroids, points, tile := floats(random, count*dim), floats(random, rows*dim), floats(random, TileRows*dim)
			packed.Pack(metric, append(centroids, centroids...), dim)
			FillTile(tile, points, make([]float32, dim))
			var ids [TileRows]uint32
			var scores [TileRows]float32
			packed.Nearest(&ids, &scores, tile)
			for p := range rows {
				point, least := points[p*dim:][:dim], math.Inf(1)
				for c := range count {
					least = min(least, model(metric, point, centroids[c*dim:]))
				}
				require.Less(t, int(ids[p]), count, "the first among equals")
				require.InDelta(t, least, model(metric, point, centroids[int(ids[p])*dim:]), 1e-4)
				if metric == L2 {
					require.InDelta(t, least, 2*float64(scores[p])+SquaredLength(point), 1e-4)
				}
			}
		}
	})
}

func TestTables(t *testing.T) {
	everyWay(t, func(t *testing.T, random *rand.Rand) {
		for width := 1; width <= 40; width++ {
			weights, tables, table := floats(random, width), floats(random, width*TableSize), floats(random, TableSize)
			FillTable(table, weights, tables)
			codes, start, out := octets(random, 5*width), floats(random, 5), []float32{5: -7}
			LookUp(out[:5], start, codes, tables, 2, 1)
			for r := range 5 {
				entry, sum := int(codes[r*width]), float64(start[r])
				var weighted float64
				for b, code := range codes[r*width:][:width] {
					sum += float64(tables[b*TableSize+int(code)])
					weighted += float64(weights[b] * tables[b*TableSize+entry])
				}
				require.InDelta(t, max(sum+2, 1), out[r], 1e-4)
				require.InDelta(t, weighted, table[entry], 1e-4)
			}
			require.EqualValues(t, -7, out[5])
		}
	})
}

func BenchmarkKernels(b *testing.B) {
	const rows, dim = 1024, 128
	random := rand.New(rand.NewPCG(1, 2))
	values, codes, out := floats(random, rows*dim), octets(random, rows*dim), make([]float32, rows)
	run := func(name string, rows int, kernel func()) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				kernel()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
	stored, exact, quantised := Float32.Narrow(values), NewQuery(L2, Float32, values[:dim]), NewByteQuery(L2, codes[:dim])
	run("l2", rows, func() { exact.Score(out, stored) })
	run("sq", rows, func() { quantised.Score(out, codes) })
	run("pq16", rows, func() { LookUp(out, values, codes, values[:16*TableSize], 0, 0) })
	var packed Centroids
	var ids [TileRows]uint32
	var scores [TileRows]float32
	for name, dim := range map[string]int{"nearest256x8": 8, "nearest256x128": dim} {
		packed.Pack(L2, values[:256*dim], dim)
		run(name, TileRows, func() { packed.Nearest(&ids, &scores, values) })
	}
}
