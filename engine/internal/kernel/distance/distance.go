// Package distance holds the loops of vector search: distances from one query to many rows, the nearest
// centroid of many points, the tables of product quantisation, and the rotation and codes of RaBitQ.
package distance

import (
	"math"
	"math/bits"
	"unsafe"

	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/mem"
)

// Metric is a kind of distance. Its numbers are those of an index's details.
type Metric uint8

// The metrics.
const (
	L2      Metric = iota // the squared Euclidean distance
	Cosine                // 1 - cosine; NaN for a vector of zeros
	Dot                   // 1 - the inner product
	Hamming               // the number of differing bits
)

func (m Metric) String() string { return [...]string{"l2", "cosine", "dot", "hamming"}[m] }

type rowKernel func(out *float32, n int, query *byte, dim int, rows *byte, picks *uint32, scale, bias float32)

// Query measures the distance from one vector to stored rows. A row's distance does not depend on the
// rows around it. A Query is safe from many goroutines.
type Query struct {
	metric      Metric
	element     Element
	dim         int
	vector      []byte // float64s for Float64 rows, bytes if integer, else float32s
	integer     bool
	kernel      rowKernel
	scale, bias float32
}

// NewQuery prepares a vector for L2, Cosine or Dot against floats, or for L2 or Dot against Uint8.
// It may keep the vector.
func NewQuery(metric Metric, element Element, vector []float32) Query {
	q := Query{metric: metric, element: element, dim: len(vector), kernel: floatKernels[element][metric], scale: -1, bias: 1}
	switch metric {
	case L2:
		q.scale, q.bias = 1, 0
	case Cosine:
		vector = append([]float32(nil), vector...)
		Normalize(vector)
	}
	q.vector = mem.Bytes(vector)
	if element == Float64 {
		q.vector = Float64.Narrow(vector)
	}
	return q
}

// The assembly adds squared bytes in 32 bits.
const mostSquaredBytes = 1 << 16

// NewByteQuery prepares bytes for L2 or Hamming against bytes. It keeps the vector.
func NewByteQuery(metric Metric, vector []byte) Query {
	q := Query{metric: metric, element: Uint8, dim: len(vector), vector: vector, integer: true, scale: 1}
	switch {
	case metric == Hamming:
		q.kernel = hammingBytes
	case len(vector) > mostSquaredBytes:
	case cpu.AVX512:
		q.kernel = l2BytesWide
	default:
		q.kernel = l2Bytes
	}
	return q
}

// Rescaled returns a query whose distances are scale*d + bias.
func (q Query) Rescaled(scale, bias float32) Query {
	q.scale, q.bias = q.scale*scale, q.bias*scale+bias
	return q
}

// Aim replaces the vector by another in the form of the rows, which must need no preparing: bytes for
// a query of bytes, or float32s for L2 or Dot. It is far cheaper than a new Query.
func (q *Query) Aim(row []byte) { q.vector = row[:len(q.vector)] }

// Score fills out with the distances to the first len(out) rows.
func (q *Query) Score(out []float32, rows []byte) {
	if len(out) > 0 {
		_ = rows[len(out)*q.dim*q.element.Size()-1]
		q.score(out, rows, nil)
	}
}

// ScorePicked sets out[i] to the distance to row picks[i].
func (q *Query) ScorePicked(out []float32, rows []byte, picks []uint32) {
	if len(picks) == 0 {
		return
	}
	_ = rows[(int(largest(picks))+1)*q.dim*q.element.Size()-1]
	q.score(out[:len(picks)], rows, picks)
}

func (q *Query) score(out []float32, rows []byte, picks []uint32) {
	if cpu.SIMD && q.kernel != nil {
		q.kernel(&out[0], len(out), &q.vector[0], q.dim, &rows[0], unsafe.SliceData(picks), q.scale, q.bias)
		return
	}
	scoreInGo(*q, out, rows, picks)
}

// scoreInGo takes a copy, or its closures would send every caller's Query to the heap.
func scoreInGo(q Query, out []float32, rows []byte, picks []uint32) {
	measure, stride := q.twin(), q.dim*q.element.Size()
	for i := range out {
		row := i
		if picks != nil {
			row = int(picks[i])
		}
		out[i] = measure(rows[row*stride:][:stride])*q.scale + q.bias
		if q.metric == Cosine {
			out[i] = max(out[i], 0)
		}
	}
}

// twin returns the Go form of the kernel, for one row.
func (q *Query) twin() func(row []byte) float32 {
	switch {
	case q.integer:
		return func(row []byte) float32 { return measureBytes(q.metric, q.vector, row) }
	case q.element == Float64:
		return func(row []byte) float32 {
			return measureFloats(q.metric, mem.View[float64](q.vector), mem.View[float64](row))
		}
	case q.element == Float32:
		return func(row []byte) float32 {
			return measureFloats(q.metric, mem.View[float32](q.vector), mem.View[float32](row))
		}
	}
	widened := make([]float32, q.dim)
	return func(row []byte) float32 {
		q.element.Widen(widened, row)
		return measureFloats(q.metric, mem.View[float32](q.vector), widened)
	}
}

func measureFloats[F float32 | float64](metric Metric, query, row []F) float32 {
	row = row[:len(query)]
	var sum, square F
	if metric == L2 {
		for i, wanted := range query {
			sum += (row[i] - wanted) * (row[i] - wanted)
		}
		return float32(sum)
	}
	for i, wanted := range query {
		sum += row[i] * wanted
		square += row[i] * row[i]
	}
	if metric == Cosine {
		sum *= F(math.Sqrt(float64(square))) / square
	}
	return float32(sum)
}

func measureBytes(metric Metric, query, row []byte) float32 {
	row = row[:len(query)]
	total := 0
	for i, wanted := range query {
		if metric == Hamming {
			total += bits.OnesCount8(row[i] ^ wanted)
		} else {
			gap := int(row[i]) - int(wanted)
			total += gap * gap
		}
	}
	return float32(total)
}

// SquaredLength is the sum of a vector's squares. It is finite if and only if every value is.
func SquaredLength(vector []float32) float64 {
	var a, b, c, d float64
	for ; len(vector) >= 4; vector = vector[4:] {
		a += float64(vector[0]) * float64(vector[0])
		b += float64(vector[1]) * float64(vector[1])
		c += float64(vector[2]) * float64(vector[2])
		d += float64(vector[3]) * float64(vector[3])
	}
	for _, value := range vector {
		a += float64(value) * float64(value)
	}
	return a + b + c + d
}

// Normalize scales a vector to unit length, and reports whether it has a length to scale.
func Normalize(vector []float32) bool {
	square := SquaredLength(vector)
	if square == 0 || !(square <= math.MaxFloat64) {
		return false
	}
	scale := 1 / math.Sqrt(square)
	for i, value := range vector {
		vector[i] = float32(float64(value) * scale)
	}
	return true
}

var floatKernels = [...][3]rowKernel{
	Float16:  {L2: l2Float16, Cosine: cosineFloat16, Dot: dotFloat16},
	Float32:  {L2: l2Float32, Cosine: cosineFloat32, Dot: dotFloat32},
	Float64:  {L2: l2Float64, Cosine: cosineFloat64, Dot: dotFloat64},
	Uint8:    {L2: l2Uint8, Dot: dotUint8},
	BFloat16: {L2: l2BFloat16, Cosine: cosineBFloat16, Dot: dotBFloat16},
}
