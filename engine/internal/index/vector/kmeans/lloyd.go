package kmeans

import (
	"context"
	"math"
	"math/rand/v2"

	"lance_go/engine/internal/kernel/distance"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
)

// lloyd is one run of Lloyd's algorithm. Only the points that change sides touch the running sums.
type lloyd struct {
	Options
	Points
	random    *rand.Rand
	origin    []float32
	tiles     []float32 // the points less the origin
	centroids []float32 // less the origin
	packed    distance.Centroids
	owners    []uint32 // each point's centroid in the sums, or unowned
	nearest   []uint32
	movers    []int // the points for which those two differ
	sums      []float64
	counts    []int
}

const unowned = math.MaxUint32

func newLloyd(points Points, options Options) *lloyd {
	padded := (points.Rows + tileRows - 1) / tileRows * tileRows
	l := &lloyd{
		Options: options, Points: points, random: rand.New(rand.NewPCG(uint64(points.Rows), uint64(options.K))),
		origin: make([]float32, points.Dim), tiles: mem.AllocOf[float32](padded * points.Dim),
		owners: mem.AllocOf[uint32](padded), nearest: mem.AllocOf[uint32](padded),
		sums: make([]float64, options.K*points.Dim), counts: make([]int, options.K),
	}
	clear(l.tiles[(padded-tileRows)*l.Dim:])
	for r := range l.Rows {
		l.owners[r] = unowned
	}
	return l
}

// eachSlab shares work on so many points out by dimensions, which leaves each sum in the order of the points.
func (l *lloyd) eachSlab(ctx context.Context, rows int, work func(first, count int)) error {
	const leastDims, leastValues = 32, 1 << 17
	slabs := max(min(l.Dim/leastDims, rows*l.Dim/leastValues, sched.Threads()), 1)
	return sched.Each(ctx, slabs, func(_ context.Context, i int) error {
		first := i * l.Dim / slabs
		work(first, (i+1)*l.Dim/slabs-first)
		return nil
	})
}

// begin fills the tiles, and chooses the first centroids.
func (l *lloyd) begin(ctx context.Context) error {
	err := l.eachSlab(ctx, l.Rows, func(first, count int) {
		points := l.Dims(first, count)
		origin := originOf(l.Metric, points)
		copy(l.origin[first:], origin)
		for r := range l.Rows {
			lane := l.lane(r)[first*tileRows:]
			for d, value := range points.Row(r) {
				lane[d*tileRows] = value - origin[d]
			}
		}
	})
	l.centroids = shifted(l.Start, l.origin, -1)
	if l.Start == nil {
		l.centroids = make([]float32, l.K*l.Dim)
		for c, r := range l.random.Perm(l.Rows)[:l.K] {
			l.moveTo(c, r)
		}
	}
	return err
}

func (l *lloyd) free() {
	mem.FreeOf(l.tiles)
	mem.FreeOf(l.owners)
	mem.FreeOf(l.nearest)
}

// lane holds value d of point r at d*tileRows.
func (l *lloyd) lane(r int) []float32 { return l.tiles[r/tileRows*tileRows*l.Dim+r%tileRows:] }

// run spends the first rounds, in which centroids move far, on a quarter of the points.
func (l *lloyd) run(ctx context.Context) error {
	const quarter, enoughForEach, earlyRounds, settledShare = 4, 32, 10, 0.015
	if err := l.begin(ctx); err != nil {
		return err
	}
	every := 1
	if l.Start == nil && l.Rows/quarter >= enoughForEach*max(l.K, tileRows) {
		every = quarter
	}
	for round := range l.Iterations {
		if 2*(round+1) > l.Iterations {
			every = 1
		}
		if err := l.assign(ctx, every); err != nil {
			return err
		}
		moved, err := l.account(ctx, every)
		if err != nil {
			return err
		}
		mended := l.update()
		if l.Even && l.Start == nil && round < min(earlyRounds, l.Iterations-2) {
			mended = l.replaceSmall(l.Rows/every) || mended
		}
		if !mended && float64(moved) <= settledShare*float64(l.Rows/every) || moved == 0 {
			if every == 1 {
				break
			}
			every = 1
		}
	}
	return nil
}

// assign finds the nearest centroids for one tile in every so many.
func (l *lloyd) assign(ctx context.Context, every int) error {
	const productsAStep = 1 << 23
	l.packed.Pack(l.Metric, l.centroids, l.Dim)
	span := max(1, productsAStep/(tileRows*l.K*l.Dim)) * every * tileRows
	return sched.Each(ctx, (l.Rows+span-1)/span, func(_ context.Context, step int) error {
		var scores [tileRows]float32
		for first := step * span; first < min((step+1)*span, l.Rows); first += every * tileRows {
			l.packed.Nearest((*[tileRows]uint32)(l.nearest[first:]), &scores, l.tiles[first*l.Dim:])
		}
		return nil
	})
}

// account moves the points that assign visited to their new centroids' sums, and counts those that changed.
func (l *lloyd) account(ctx context.Context, every int) (moved int, err error) {
	l.movers = l.movers[:0]
	for first := 0; first < l.Rows; first += every * tileRows {
		for r := first; r < min(first+tileRows, l.Rows); r++ {
			if l.owners[r] != l.nearest[r] {
				l.movers = append(l.movers, r)
			}
		}
	}
	err = l.eachSlab(ctx, len(l.movers), func(first, count int) {
		for _, r := range l.movers {
			lane := l.lane(r)[first*tileRows:]
			if from := l.owners[r]; from != unowned {
				addLane(l.sums[int(from)*l.Dim+first:][:count], lane, -1)
			}
			addLane(l.sums[int(l.nearest[r])*l.Dim+first:][:count], lane, 1)
		}
	})
	for _, r := range l.movers {
		if from := l.owners[r]; from != unowned {
			l.counts[from]--
		}
		l.owners[r] = l.nearest[r]
		l.counts[l.owners[r]]++
	}
	return len(l.movers), err
}

func addLane(sums []float64, lane []float32, weight float64) {
	for d := range sums {
		sums[d] += weight * float64(lane[d*tileRows])
	}
}

// update moves each centroid to the middle of its points. One with no point restarts from a random
// point, which is likeliest to lie in a large cluster; update reports whether that happened.
func (l *lloyd) update() (mended bool) {
	for c, count := range l.counts {
		if count == 0 {
			l.moveTo(c, l.random.IntN(l.Rows))
			mended = true
			continue
		}
		centroid := l.centroids[c*l.Dim:][:l.Dim]
		for d, sum := range l.sums[c*l.Dim:][:l.Dim] {
			centroid[d] = float32(sum / float64(count))
		}
		l.project(centroid)
	}
	return mended
}

// replaceSmall takes the centroid of each very small cluster to split a large one, and reports whether
// there was any. In many dimensions a centroid of few points lies far out, and would never gain more.
func (l *lloyd) replaceSmall(counted int) (replaced bool) {
	const smallShare, nudge = 6, 0.01
	for c, count := range l.counts {
		if count == 0 || count*smallShare*l.K >= counted {
			continue
		}
		r := l.memberOfLargeCluster()
		centroid, large, lane := l.centroids[c*l.Dim:][:l.Dim], l.centroids[int(l.owners[r])*l.Dim:], l.lane(r)
		for d := range centroid {
			centroid[d] = large[d] + nudge*(lane[d*tileRows]-large[d])
		}
		l.project(centroid)
		replaced = true
	}
	return replaced
}

// memberOfLargeCluster draws a few points, and returns the one whose cluster is the largest.
func (l *lloyd) memberOfLargeCluster() (best int) {
	for draws, largest := 3, 0; draws > 0; {
		if r := l.random.IntN(l.Rows); l.owners[r] != unowned {
			if draws--; l.counts[l.owners[r]] > largest {
				best, largest = r, l.counts[l.owners[r]]
			}
		}
	}
	return best
}

func (l *lloyd) moveTo(c, r int) {
	centroid, lane := l.centroids[c*l.Dim:][:l.Dim], l.lane(r)
	for d := range centroid {
		centroid[d] = lane[d*tileRows]
	}
	l.project(centroid)
}

// project keeps a long centroid from drawing every point to itself under Dot.
func (l *lloyd) project(centroid []float32) {
	if l.Metric == distance.Dot {
		distance.Normalize(centroid)
	}
}
