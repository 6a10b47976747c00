package vector

import (
	"math"
	"slices"

	"lance_go/engine/internal/index/vector/kmeans"
	extremes "lance_go/engine/internal/kernel/bounds"
	"lance_go/engine/internal/kernel/distance"
	"lance_go/engine/internal/mem"
)

// A model is trained for the ordinary rows. Outliers are still indexed, though with poor codes. Vectors of zeros,
// which often stand for rows that failed to embed, may be most of a table, and so have no say in what is ordinary.

func isZero(point []float32) bool {
	return !slices.ContainsFunc(point, func(value float32) bool { return value != 0 })
}

func quantile(sorted []float32, share float64) float64 {
	return float64(sorted[int(share*float64(len(sorted)-1)+0.5)])
}

// dropOutliers removes the points that lie very far from the others, as long as that leaves so many. One of them
// would drag a centroid away, and take the precision of all distances with it.
func dropOutliers(points kmeans.Points, fewest int) kmeans.Points {
	const pointsForCentre, ordinaryShare, fence = 63, 0.9, 100 // The fence is in squared distances.
	var others []uint32
	for r := range points.Rows {
		if !isZero(points.Row(r)) {
			others = append(others, uint32(r))
		}
	}
	if len(others) == 0 {
		return points
	}
	centre, values := make([]float32, points.Dim), make([]float32, min(pointsForCentre, len(others)))
	for d := range centre {
		for i := range values {
			values[i] = points.Row(int(others[i*len(others)/len(values)]))[d]
		}
		slices.Sort(values)
		centre[d] = values[len(values)/2]
	}
	distances, fromCentre := make([]float32, len(others)), distance.NewQuery(distance.L2, distance.Float32, centre)
	fromCentre.ScorePicked(distances, mem.Bytes(points.Values), others)
	limit := fence * quantile(slices.Sorted(slices.Values(distances)), ordinaryShare)
	var outliers []int
	for i, d := range distances {
		if float64(d) > limit {
			outliers = append(outliers, int(others[i]))
		}
	}
	if limit == 0 || points.Rows-len(outliers) < fewest {
		return points
	}
	for _, r := range slices.Backward(outliers) {
		points.Rows--
		copy(points.Row(r), points.Row(points.Rows))
	}
	points.Values = points.Values[:points.Rows*points.Dim]
	return points
}

// boundsOf gives the range of the points' values, less those of the few rows that would stretch it far.
func boundsOf(points kmeans.Points) bounds {
	var lows, highs []float32 // The lows are negated, so that both ends are treated alike.
	for r := range points.Rows {
		least, greatest := extremes.Words(mem.View[int32](mem.Bytes(points.Row(r))), extremes.Float)
		low, high := math.Float32frombits(uint32(least)), math.Float32frombits(uint32(greatest))
		if low != 0 || high != 0 {
			lows, highs = append(lows, -low), append(highs, high)
		}
	}
	if len(lows) == 0 {
		return bounds{}
	}
	slices.Sort(lows)
	slices.Sort(highs)
	const most, nearlyAll = 0.95, 0.999
	width := quantile(highs, most) + quantile(lows, most)
	end := func(sorted []float32) float64 {
		fence := min(quantile(sorted, most)+4*width, quantile(sorted, nearlyAll)+width/2)
		for width > 0 && float64(sorted[len(sorted)-1]) > fence {
			sorted = sorted[:len(sorted)-1]
		}
		return float64(sorted[len(sorted)-1])
	}
	return bounds{0 - end(lows), end(highs)}
}
