package distance

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHadamardIsItsMatrix(t *testing.T) {
	everyWay(t, func(t *testing.T, random *rand.Rand) {
		for n := 1; n <= 128; n *= 2 {
			values, want := floats(random, n+1), make([]float32, n+1)
			for i := range n * n {
				want[i/n] += values[i%n] * float32(1-2*(bits.OnesCount(uint(i/n&(i%n)))%2))
			}
			want[n] = values[n]
			Hadamard(values[:n])
			require.InDeltaSlice(t, want, values, 1e-4)
		}
	})
}

func TestLoopsOverFloatsAtEveryLength(t *testing.T) {
	everyWay(t, func(t *testing.T, random *rand.Rand) {
		for n := 1; n < 40; n++ {
			a, b, out, shorts := floats(random, n), floats(random, n), make([]float32, n+1), make([]int16, n+1)
			Subtract(out[:n], a, b, 3)
			Multiply(out[:n], b)
			length, sum, ok := ToShorts(shorts, a)
			require.True(t, ok)
			require.InEpsilon(t, math.Sqrt(SquaredLength(a)), length, 1e-5)
			for i := range n {
				require.InDelta(t, (a[i]-3*b[i])*b[i], out[i], 1e-4)
				require.InDelta(t, a[i]/length*ShortLength, shorts[i], 0.51)
				require.Equal(t, slices.IndexFunc(a, func(v float32) bool { return v <= a[i] }), FirstAtMost(a, a[i]))
				sum -= int32(shorts[i])
			}
			require.True(t, sum == 0 && out[n] == 0 && shorts[n] == 0)
			require.Equal(t, n, FirstAtMost(a, -9))
		}
	})
}

func TestSignsAreMultipliedInBlocks(t *testing.T) {
	everyWay(t, func(t *testing.T, random *rand.Rand) {
		const rows = 50
		for _, width := range []int{1, 2, 7, 300} {
			codes, blocks, shorts := octets(random, rows*width), make([]byte, 64*width), make([]int16, 8*width)
			PackBlocks(blocks, codes, rows, width, width)
			unpacked, tables, sums := make([]byte, len(codes)), make([]byte, 32*width), floats(random, 64)
			UnpackBlocks(unpacked, blocks, rows, width)
			require.Equal(t, codes, unpacked)
			ToShorts(shorts, floats(random, 8*width))
			unit, middle := SignTables(tables, shorts)
			SumNibbles(sums, blocks, tables)
			ones := slices.Repeat([]float32{1}, rows)
			weights := Weights{Middle: middle, Sum: unit, Term: 5e4, Error: 2e4, Bias: -3e4, Floor: -ShortLength}
			weights.Apply(sums[:rows], ones, ones, ones)
			for row := range rows {
				want := 0
				for d, value := range shorts {
					want += int(value) * (int(codes[row*width+d/8]>>(d%8)&1)*2 - 1)
				}
				require.InDelta(t, max(want, -ShortLength), sums[row], 0.15*ShortLength)
			}
		}
	})
}

func TestLevelsOfEveryWidth(t *testing.T) {
	everyWay(t, func(t *testing.T, random *rand.Rand) {
		for lowBits := range 9 {
			for _, dim := range []int{8, 32, 104} {
				l, top, low := Levels{dim, lowBits}, octets(random, dim/8), octets(random, 128)
				query, rows, want := slices.Repeat([]int16{77}, l.QuerySize()), make([]byte, 2*l.RowBytes()), 0
				ToShorts(query[QueryHead:], floats(random, dim))
				l.Prepare(query)
				for d := range low {
					low[d] &= byte(1<<lowBits - 1)
				}
				for d := range dim {
					want += int(query[QueryHead+d]) * (int(top[d/8]>>(d%8)&1)<<lowBits + int(low[d]))
				}
				l.Pack(rows[l.RowBytes():], top, low)
				out := []float32{2: -7}
				l.Multiply(out, query, rows, []uint32{1, 0}, 2, 3)
				require.InDeltaSlice(t, []float32{float32(2*want + 3), 3, -7}, out, 16)
			}
		}
	})
}

func TestAScreenPassesEveryPairWithinItsLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const count, rank = 100, 5
	for _, metric := range []Metric{L2, Cosine, Dot} {
		for _, dim := range []int{1, 2, 9, 200} {
			rows, queries := floats(random, count*dim), slices.Collect(slices.Chunk(floats(random, 21*dim), dim))
			clear(rows[:dim])
			rows[dim], rows[2*dim] = 1e30, float32(math.NaN())
			stored := Float32.Narrow(rows)
			distances, limits := make([][]float32, len(queries)), make([]float32, len(queries))
			for i, query := range queries {
				q := NewQuery(metric, Float32, query)
				distances[i] = make([]float32, count)
				q.Score(distances[i], stored)
				limits[i] = slices.Sorted(slices.Values(distances[i][3:]))[rank]
			}
			passed := map[[2]int]bool{}
			limit := func(query int) float32 { return limits[query] }
			pass := func(query, row int) { passed[[2]int{query, row}] = true }
			NewScreen(metric, queries).Run(Float32, stored, limit, pass)
			for i := range len(queries) * count {
				query, row := i/count, i%count
				require.True(t, !(distances[query][row] <= limits[query]) || passed[[2]int{query, row}])
			}
			if dim > 2 && WorthScreening(metric, Float32, len(queries)) {
				require.Less(t, len(passed), len(queries)*(rank+6))
			}
		}
	}
}
