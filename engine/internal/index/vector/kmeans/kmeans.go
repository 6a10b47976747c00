// Package kmeans trains centroids and assigns points to them. The same input gives the same result on
// any number of threads.
package kmeans

import (
	"context"
	"math"

	"lance_go/engine/internal/kernel/distance"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
)

const tileRows = distance.TileRows

// Points are finite vectors, each of which starts Stride values after the one before.
type Points struct {
	Values            []float32
	Rows, Dim, Stride int
}

// Dense views vectors that lie end to end.
func Dense(values []float32, dim int) Points { return Points{values, len(values) / dim, dim, dim} }

// Row returns one point.
func (p Points) Row(r int) []float32 { return p.Values[r*p.Stride:][:p.Dim] }

// Dims narrows the points to some of their dimensions.
func (p Points) Dims(first, count int) Points {
	return Points{p.Values[first:], p.Rows, count, p.Stride}
}

// Options says what to train.
type Options struct {
	Metric     distance.Metric // L2, or Dot for centroids of unit length
	K          int             // at least 1, and at most the number of points
	Iterations int             // at most
	Start      []float32       // the centroids to start from, if not random points
	Even       bool            // spend no centroid on a handful of points, even at some cost in loss
}

// Above this many centroids, training goes by groups, since each round costs points × centroids.
const mostAtOnce = 512

// Train returns K centroids, end to end.
func Train(ctx context.Context, points Points, options Options) ([]float32, error) {
	if options.K > mostAtOnce && options.Start == nil {
		var err error
		if options.Start, err = trainByGroups(ctx, points, options); err != nil {
			return nil, err
		}
		options.Iterations = min(options.Iterations, 2) // They mend the borders between groups.
	}
	l := newLloyd(points, options)
	defer l.free()
	if err := l.run(ctx); err != nil {
		return nil, err
	}
	return shifted(l.centroids, l.origin, 1), nil
}

// trainByGroups cuts the points into about √K groups, and gives each its share of the centroids.
func trainByGroups(ctx context.Context, points Points, options Options) ([]float32, error) {
	coarse := options
	coarse.K = int(math.Sqrt(float64(options.K)))
	l := newLloyd(points, coarse)
	err := l.run(ctx)
	groups := make([][]int, coarse.K)
	for r := 0; r < points.Rows && err == nil; r++ {
		groups[l.owners[r]] = append(groups[l.owners[r]], r)
	}
	l.free()
	if err != nil {
		return nil, err
	}
	firsts, rows := make([]int, len(groups)+1), 0
	for g, members := range groups {
		rows += len(members)
		firsts[g+1] = rows * options.K / points.Rows
	}
	centroids := make([]float32, options.K*points.Dim)
	return centroids, sched.Each(ctx, len(groups), func(ctx context.Context, g int) error {
		fine := options
		if fine.K = firsts[g+1] - firsts[g]; fine.K == 0 {
			return nil
		}
		members := mem.AllocOf[float32](len(groups[g]) * points.Dim)
		defer mem.FreeOf(members)
		for i, r := range groups[g] {
			copy(members[i*points.Dim:], points.Row(r))
		}
		l := newLloyd(Dense(members, points.Dim), fine)
		defer l.free()
		err := l.run(ctx)
		copy(centroids[firsts[g]*points.Dim:], shifted(l.centroids, l.origin, 1))
		return err
	})
}
