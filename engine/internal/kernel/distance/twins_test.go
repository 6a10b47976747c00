package distance

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// requireTwinsAgree compares what the assembly and the Go twins compute from the same random numbers.
func requireTwinsAgree(t *testing.T, compute func(random *rand.Rand) any) {
	var results []any
	everyWay(t, func(_ *testing.T, random *rand.Rand) { results = append(results, compute(random)) })
	for _, result := range results {
		require.Equal(t, results[len(results)-1], result)
	}
}

func TestTwinsSumTheSameNibbles(t *testing.T) {
	requireTwinsAgree(t, func(random *rand.Rand) any {
		var results []any
		for _, width := range []int{1, 3, 256, 513} {
			shorts, tables, sums := make([]int16, 8*width), make([]byte, 32*width), make([]float32, 3*BlockRows)
			for i := range shorts {
				shorts[i] = int16(random.IntN(2*ShortLength+1)-ShortLength) >> random.IntN(10)
			}
			SignTables(tables, shorts)
			for _, entries := range [][]byte{tables, slices.Repeat([]byte{math.MaxUint8}, len(tables))} {
				SumNibbles(sums, octets(random, len(sums)*width), entries)
				results = append(results, entries, slices.Clone(sums))
			}
		}
		return results
	})
}

func TestTwinsAgreeOnBytesOfEveryLength(t *testing.T) {
	requireTwinsAgree(t, func(random *rand.Rand) any {
		var results []float32
		for dim := 1; dim <= 330; dim++ {
			q, rows, out := NewByteQuery(L2, octets(random, dim)), octets(random, 5*dim), make([]float32, 8)
			q.Score(out[:5], rows)
			q.ScorePicked(out[5:], rows, []uint32{4, 0, 2})
			results = append(results, out...)
		}
		return results
	})
}

func TestTwinsAgreeOnTheLargestSumsOfIntegers(t *testing.T) {
	requireTwinsAgree(t, func(*rand.Rand) any {
		out, full := make([]float32, 3), slices.Repeat([]byte{math.MaxUint8}, 1<<19)
		for i, metric := range []Metric{L2, Hamming} {
			q := NewByteQuery(metric, make([]byte, mostSquaredBytes))
			q.Score(out[i:i+1], full)
		}
		l := Levels{Dim: 1 << 18, LowBits: 8}
		query := slices.Repeat([]int16{-ShortLength >> 9}, l.QuerySize())
		l.Prepare(query)
		l.Multiply(out[2:], query, full, []uint32{0}, 1, 0)
		return out
	})
}

func TestTwinsAgreeOnValuesThatAreNotFinite(t *testing.T) {
	requireTwinsAgree(t, func(random *rand.Rand) any {
		var results []any
		const dim = 23 // long enough for each loop of a kernel
		for _, odd := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
			for at := range dim {
				query, row, out := floats(random, dim), floats(random, dim), make([]float32, 1)
				row[at] = float32(odd)
				results = append(results, FirstAtMost(row, -9))
				for _, element := range []Element{Float16, Float32, Float64, BFloat16} {
					for _, metric := range []Metric{L2, Cosine, Dot} {
						q := NewQuery(metric, element, query)
						q.Score(out, element.Narrow(row))
						results = append(results, fmt.Sprint(out))
					}
				}
			}
		}
		return results
	})
}
