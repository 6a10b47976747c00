package vector

import (
	"bytes"
	"slices"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index/vector/hnsw"
	"lance_go/engine/internal/kernel/distance"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
)

// model is what training gives: how vectors are shared among partitions, and how each is stored.
//
// It works on points: vectors as float32s, of unit length under cosine, and with a 0 or 1 for each bit
// under hamming. So L2 ranks points rightly for every metric but dot.
type model struct {
	*settings
	centroids tensor
	quantizer quantizer
	codeBytes int // of one row
}

func (m *model) setQuantizer(q quantizer) { m.quantizer, m.codeBytes = q, q.columns().rowBytes() }

// quantizer is one way to store vectors.
type quantizer interface {
	// columns gives the parts of a row's code, as the auxiliary file has them.
	columns() codeColumns
	// encode fills codes, row after row, and may overwrite the rows' points.
	encode(codes []byte, rows *run)
	// prepare readies a partition that was just read for scorers.
	prepare(p *partition)
	scorer(query []float32) scorer
	// screens says that a scorer's span gives only a lower bound on each distance, and its picked the distance.
	screens() bool
	// space measures between a partition's rows.
	space(p *partition) hnsw.Space
	// metadata is what the auxiliary file records, as a JSON object. The codebook may be nil.
	metadata() (fields map[string]any, codebook *pb.Tensor)
	equal(other quantizer) bool
	bytes() int64
}

// scorer measures from one query to the rows of partitions. It is safe from many goroutines.
type scorer interface {
	in(p *partition) rowScorer
	free()
}

// rowScorer measures from one query to the rows of one partition. It is safe from many goroutines.
type rowScorer interface {
	// span measures the rows from first on. First starts a block, and out has room for a whole last one.
	span(out []float32, first int)
	picked(out []float32, rows []uint32)
	free()
}

// plainScorer scores codes that a kernel reads directly.
type plainScorer struct {
	query distance.Query
	width int
}

func (s *plainScorer) in(p *partition) rowScorer { return &plainRows{s, p.codes} }

func (*plainScorer) free() {}

type plainRows struct {
	*plainScorer
	codes []byte
}

func (r *plainRows) span(out []float32, first int) { r.query.Score(out, r.codes[first*r.width:]) }

func (r *plainRows) picked(out []float32, rows []uint32) { r.query.ScorePicked(out, r.codes, rows) }

// partition is the rows that are nearest to one centroid.
type partition struct {
	number int
	ids    []uint64
	codes  []byte      // row after row
	terms  []float32   // of PQ under L2 or cosine: each row's share of a distance that no query changes
	rabit  *rabitRows  // of RaBitQ, once it is prepared
	graph  *hnsw.Graph // or nil
}

func (p *partition) bytes() int64 {
	const fixed = 96
	size := int64(fixed + 8*cap(p.ids) + cap(p.codes) + 4*cap(p.terms))
	if p.rabit != nil {
		size += int64(p.rabit.bytes())
	}
	if p.graph != nil {
		size += p.graph.Bytes()
	}
	return size
}

func (m *model) partitions() int { return int(m.centroids.Shape[0]) }

// equal reports whether codes of one model are codes of the other.
func (m *model) equal(other *model) bool {
	return m.metric == other.metric && m.centroids.equal(other.centroids) && m.quantizer.equal(other.quantizer)
}

// pointDim is the length of a point.
func (s *settings) pointDim() int {
	if s.metric == distance.Hamming {
		return 8 * s.shape.Dim
	}
	return s.shape.Dim
}

// pointMetric is the metric between points.
func (s *settings) pointMetric() distance.Metric {
	if s.metric == distance.Dot {
		return distance.Dot
	}
	return distance.L2
}

// pointScale turns a distance between points into one of the metric: between unit vectors, L2 is twice 1 - cosine.
func (s *settings) pointScale() float32 {
	if s.metric == distance.Cosine {
		return 0.5
	}
	return 1
}

// toPoint converts a stored vector, and reports whether an index can hold it.
func (s *settings) toPoint(point []float32, stored []byte) bool {
	if s.metric == distance.Hamming {
		unpackBits(point, stored)
		return true
	}
	s.shape.Element.Widen(point, stored)
	if s.metric == distance.Cosine {
		return distance.Normalize(point)
	}
	return finite(point)
}

// queryPoint converts a checked query for any metric but hamming.
func (s *settings) queryPoint(query []float32) []float32 {
	if s.metric == distance.Cosine {
		query = slices.Clone(query)
		distance.Normalize(query)
	}
	return query
}

func unpackBits(point []float32, stored []byte) {
	for i := range point {
		point[i] = float32(stored[i/8] >> (i % 8) & 1)
	}
}

// packBits rounds points to bits, and gives the bytes that they make.
func packBits(points []float32) []float32 {
	packed := make([]float32, len(points)/8)
	for i, value := range points {
		if value > 0.5 {
			packed[i/8] += float32(int(1) << (i % 8))
		}
	}
	return packed
}

// centroidPoints returns the centroids as points.
func (m *model) centroidPoints() []float32 {
	if m.metric != distance.Hamming {
		return m.centroids.values
	}
	points := make([]float32, 8*len(m.centroids.Data))
	unpackBits(points, m.centroids.Data)
	return points
}

// centroidDistances fills out with the distance from a query to each centroid.
func (m *model) centroidDistances(out, query []float32) {
	if m.metric == distance.Hamming {
		q := m.shape.query(m.metric, query)
		q.Score(out, m.centroids.Data)
		return
	}
	q := distance.NewQuery(m.pointMetric(), distance.Float32, m.queryPoint(query))
	q.Score(out, mem.Bytes(m.centroids.values))
}

// tensor is a matrix as a file stores it, and as float32s.
type tensor struct {
	*pb.Tensor
	values []float32
}

// newTensor rounds rows of dim values to an element, so that a build uses what its readers will see.
func newTensor(shape Shape, values []float32) (tensor, error) {
	t, err := parseTensor(&pb.Tensor{
		Element: uint32(shape.Element), Shape: []uint32{uint32(len(values) / shape.Dim), uint32(shape.Dim)}, Data: shape.Element.Narrow(values),
	}, shape.Dim)
	if err != nil || !finite(t.values) {
		return t, errs.Invalid.Errorf("the centroids or the codebook do not fit the column's type, %s: scale the vectors down", shape.arrowType())
	}
	return t, nil
}

func parseTensor(wire *pb.Tensor, dim int) (tensor, error) {
	element := distance.Element(wire.GetElement())
	if wire.GetElement() < uint32(distance.Float16) || wire.Element > uint32(distance.Uint8) {
		return tensor{}, errs.Unsupported.Errorf("its model is stored in an old form or an unknown type")
	}
	rowBytes := dim * element.Size()
	if len(wire.Shape) != 2 || wire.Shape[0] == 0 || int(wire.Shape[1]) != dim ||
		len(wire.Data)%rowBytes != 0 || len(wire.Data)/rowBytes != int(wire.Shape[0]) {
		return tensor{}, errs.Corrupt.Errorf("a tensor of shape %v and %d bytes does not hold vectors of %d values", wire.Shape, len(wire.Data), dim)
	}
	if element == distance.Float32 {
		return tensor{wire, mem.View[float32](wire.Data)}, nil
	}
	t := tensor{wire, make([]float32, len(wire.Data)/element.Size())}
	element.Widen(t.values, wire.Data)
	return t, nil
}

func (t tensor) row(i int) []float32 { return t.values[i*int(t.Shape[1]):][:t.Shape[1]] }

func (t tensor) equal(other tensor) bool {
	return t.Element == other.Element && bytes.Equal(t.Data, other.Data)
}

func (t tensor) bytes() int64 {
	if distance.Element(t.Element) == distance.Float32 {
		return int64(len(t.Data))
	}
	return int64(len(t.Data) + 4*len(t.values))
}
