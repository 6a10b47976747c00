package distance

import (
	"math"

	"lance_go/engine/internal/kernel/cpu"
)

// TileRows is the number of points in a tile. A tile holds them side by side, dimension after
// dimension: value d of point p is tile[d*TileRows+p]. So a run of dimensions is a tile too.
const TileRows = 16

// FillTile lays up to TileRows points out in a tile, less an origin. Missing points are zeros.
func FillTile(tile, points, origin []float32) {
	dim := len(origin)
	if len(points) < dim*TileRows {
		clear(tile[:dim*TileRows])
	}
	for p := range min(TileRows, len(points)/dim) {
		lane := tile[p:]
		for d, value := range points[p*dim:][:dim] {
			lane[d*TileRows] = value - origin[d]
		}
	}
}

const centroidGroup = 4

// Centroids finds the nearest of a set of vectors. They are packed in groups of four:
//
//	4 starting scores | 4 values for each dimension | 4 ids
type Centroids struct {
	dim    int
	packed []float32
}

// Pack replaces the centroids, which are measured by L2 or by Dot.
func (c *Centroids) Pack(metric Metric, centroids []float32, dim int) {
	count, groupSize := len(centroids)/dim, centroidGroup*(dim+2)
	groups := (count + centroidGroup - 1) / centroidGroup
	c.dim, c.packed = dim, append(c.packed[:0], make([]float32, groups*groupSize)...)
	for id := range groups * centroidGroup {
		lane := c.packed[id/centroidGroup*groupSize+id%centroidGroup:]
		if id >= count {
			lane[0] = float32(math.Inf(1))
			continue
		}
		centroid := centroids[id*dim:][:dim]
		if metric == L2 {
			lane[0] = float32(SquaredLength(centroid) / 2)
		}
		for d, value := range centroid {
			lane[(d+1)*centroidGroup] = value
		}
		lane[(dim+1)*centroidGroup] = math.Float32frombits(uint32(id))
	}
}

// Nearest gives each point of a tile its nearest centroid c, the first among equals, and a score:
// |c|²/2 - p·c for L2, and -p·c for Dot. The score loses digits far from the origin, so centre the data.
func (c *Centroids) Nearest(ids *[TileRows]uint32, scores *[TileRows]float32, tile []float32) {
	tile = tile[:c.dim*TileRows]
	for p := range scores {
		scores[p] = math.MaxFloat32
	}
	groupSize := centroidGroup * (c.dim + 2)
	if cpu.AVX512 {
		nearestInTileWide(&ids[0], &scores[0], &tile[0], c.dim, &c.packed[0], len(c.packed)/groupSize)
		return
	}
	if cpu.SIMD {
		nearestInTile(&ids[0], &scores[0], &tile[0], c.dim, &c.packed[0], len(c.packed)/groupSize)
		return
	}
	clear(ids[:])
	for group := c.packed; len(group) > 0; group = group[groupSize:] {
		for p := range TileRows {
			s0, s1, s2, s3 := group[0], group[1], group[2], group[3]
			for d := range c.dim {
				value, weights := tile[d*TileRows+p], (*[centroidGroup]float32)(group[(d+1)*centroidGroup:])
				s0, s1, s2, s3 = s0-value*weights[0], s1-value*weights[1], s2-value*weights[2], s3-value*weights[3]
			}
			for i, score := range [...]float32{s0, s1, s2, s3} {
				if score < scores[p] {
					scores[p], ids[p] = score, math.Float32bits(group[groupSize-centroidGroup+i])
				}
			}
		}
	}
}
