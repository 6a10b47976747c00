package kmeans

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/kernel/distance"
	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/sched"
)

func TestMain(m *testing.M) { memtest.Main(m) }

// uniform gives points in a unit cube at some offset.
func uniform(rows, dim int, offset float32) Points {
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float32, rows*dim)
	for i := range values {
		values[i] = offset + random.Float32()
	}
	return Dense(values, dim)
}

func squaredGap(a, b []float32) (sum float64) {
	for d := range a {
		sum += math.Pow(float64(a[d]-b[d]), 2)
	}
	return sum
}

// A square cut into k equal squares has a mean loss of 1/(6k), which the best cut beats by 4% only.
func TestTrainingComesCloseToTheBestLoss(t *testing.T) {
	for _, c := range []struct {
		k      int
		offset float32
	}{{1, 0}, {16, 0}, {64, 5000}, {mostAtOnce + 88, 0}} {
		points := uniform(12001, 2, c.offset)
		centroids, err := Train(t.Context(), points, Options{K: c.k, Iterations: 50})
		require.NoError(t, err)
		require.Len(t, centroids, 2*c.k)
		ids, loss := make([]uint32, points.Rows), 0.0
		NewAssigner(distance.L2, centroids, 2).Assign(ids, points.Values)
		for r, id := range ids {
			loss += squaredGap(points.Row(r), centroids[2*id:]) / float64(points.Rows)
		}
		require.InEpsilon(t, 1/(6*float64(c.k)), loss, 0.15, "%+v", c)
	}
}

func TestThreadsDoNotChangeTheResult(t *testing.T) {
	var results [][]float32
	for _, threads := range []int{1, 5} {
		previous := sched.Configure(sched.Settings{CPUThreads: threads})
		centroids, err := Train(t.Context(), uniform(9000, 140, 0).Dims(3, 133), Options{K: 70, Iterations: 4})
		sched.Configure(previous)
		require.NoError(t, err)
		results = append(results, centroids)
	}
	require.Equal(t, results[0], results[1])
}

func TestClustersAreOfLikeSizeInManyDimensions(t *testing.T) {
	const k = 16
	points := uniform(1600, 600, 0)
	centroids, err := Train(t.Context(), points, Options{K: k, Iterations: 50, Even: true})
	require.NoError(t, err)
	ids, sizes := make([]uint32, points.Rows), make([]int, k)
	NewAssigner(distance.L2, centroids, points.Dim).Assign(ids, points.Values)
	for _, id := range ids {
		sizes[id]++
	}
	require.Greater(t, slices.Min(sizes), 15, sizes)
	require.Less(t, slices.Max(sizes), 3*points.Rows/k, sizes)
}

func TestDotGivesUnitCentroids(t *testing.T) {
	centroids, err := Train(t.Context(), uniform(300, 5, 2), Options{Metric: distance.Dot, K: 6, Iterations: 10})
	require.NoError(t, err)
	for c := range 6 {
		require.InDelta(t, 1, distance.SquaredLength(centroids[5*c:][:5]), 1e-5)
	}
}

func TestFewerDistinctPointsThanCentroids(t *testing.T) {
	for _, k := range []int{7, mostAtOnce + 1} {
		values := make([]float32, 600)
		for i := range values {
			values[i] = float32(i % 3)
		}
		centroids, err := Train(t.Context(), Dense(values, 1), Options{K: k, Iterations: 50})
		require.NoError(t, err)
		require.Subset(t, []float32{0, 1, 2}, centroids)
		require.Subset(t, centroids, []float32{0, 1, 2})
	}
}

func TestTrainingStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Train(ctx, uniform(9000, 40, 0), Options{K: 70, Iterations: 50})
	require.ErrorIs(t, err, context.Canceled)
}
