package vector

import (
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/kernel/distance"
	"lance_go/engine/internal/schema"
)

// Shape is the type of a column of vectors.
type Shape struct {
	Element distance.Element
	Dim     int
	Multi   bool // a row is a list of any number of such vectors
}

var elementTypes = [...]arrow.DataType{
	distance.Float16:  arrow.FixedWidthTypes.Float16,
	distance.Float32:  arrow.PrimitiveTypes.Float32,
	distance.Float64:  arrow.PrimitiveTypes.Float64,
	distance.Uint8:    arrow.PrimitiveTypes.Uint8,
	distance.BFloat16: &arrow.FixedSizeBinaryType{ByteWidth: 2},
}

// ShapeOf returns the shape of the named column, or says why it holds no vectors.
func ShapeOf(name string, t arrow.DataType) (Shape, error) {
	vectors, multi := t, t.ID() == arrow.LIST || t.ID() == arrow.LARGE_LIST
	if multi {
		vectors = t.(arrow.ListLikeType).Elem()
	}
	if list, ok := vectors.(*arrow.FixedSizeListType); ok && list.Len() > 0 {
		if element := elementOf(list.ElemField()); element != 0 {
			return Shape{element, int(list.Len()), multi}, nil
		}
	}
	return Shape{}, errs.Invalid.Errorf("%w: %q is %s, which holds no vectors; store them as a fixed-size list of "+
		"float16, bfloat16, float32, float64 or uint8", index.ErrColumnType, name, t)
}

// elementOf is 0 for a type that no vector holds.
func elementOf(item arrow.Field) distance.Element {
	if schema.IsBFloat16(item) {
		return distance.BFloat16
	}
	for element := distance.Float16; element <= distance.Uint8; element++ {
		if elementTypes[element].ID() == item.Type.ID() {
			return element
		}
	}
	return 0
}

func byteShape(width int) Shape { return Shape{Element: distance.Uint8, Dim: width} }

// Bytes is the size of one vector.
func (s Shape) Bytes() int { return s.Dim * s.Element.Size() }

func (s Shape) arrowType() arrow.DataType {
	return arrow.FixedSizeListOf(int32(s.Dim), elementTypes[s.Element])
}

// array makes a column of vectors that takes over a block from mem.
func (s Shape) array(stored []byte) arrow.Array {
	rows := len(stored) / s.Bytes()
	values := column.Parts{Type: elementTypes[s.Element], Rows: rows * s.Dim, Values: stored}
	return (&column.Parts{Type: s.arrowType(), Rows: rows, Children: []arrow.ArrayData{values.Data()}}).Array()
}

// ParseMetric understands a metric's name in any case.
func ParseMetric(name string) (distance.Metric, error) {
	for metric := range distance.Hamming + 1 {
		if strings.EqualFold(name, metric.String()) || metric == distance.L2 && strings.EqualFold(name, "euclidean") {
			return metric, nil
		}
	}
	return 0, errs.Invalid.Errorf("the metric %q is not supported: use l2, cosine, dot or hamming", name)
}

// DefaultMetric is the metric of a search that names none and uses no index.
func (s Shape) DefaultMetric() distance.Metric {
	if s.Element == distance.Uint8 {
		return distance.Hamming
	}
	return distance.L2
}

// CheckMetric says why a metric does not suit the vectors.
func (s Shape) CheckMetric(metric distance.Metric) error {
	if (metric == distance.Hamming) != (s.Element == distance.Uint8) {
		return errs.Invalid.Errorf("the metric %s does not support vectors of %s: use hamming for uint8, and l2, cosine or dot for floats",
			metric, elementTypes[s.Element])
	}
	return nil
}

// CheckQuery says why a vector cannot be searched for. It returns the vector rounded as the column would store it.
func (s Shape) CheckQuery(metric distance.Metric, query []float32) ([]float32, error) {
	if len(query) != s.Dim {
		return nil, errs.Invalid.Errorf("the query vector has %d values, but the column's have %d: give a vector of that size", len(query), s.Dim)
	}
	if !finite(query) {
		return nil, errs.Invalid.Errorf("the query vector holds NaN, a null or an infinity: replace those with finite numbers")
	}
	switch s.Element {
	case distance.Uint8:
		if slices.ContainsFunc(query, func(v float32) bool { return v < 0 || v > math.MaxUint8 || v != float32(int(v)) }) {
			return nil, errs.Invalid.Errorf("the column holds uint8, so the query vector must hold whole numbers from 0 to 255")
		}
	case distance.Float16:
		rounded := make([]float32, s.Dim)
		s.Element.Widen(rounded, s.Element.Narrow(query))
		if finite(rounded) {
			query = rounded
		}
	}
	if metric == distance.Cosine && distance.SquaredLength(query) == 0 {
		return nil, errs.Invalid.Errorf("the query vector is all zeros, which has no cosine with anything: give another, or use l2")
	}
	return query, nil
}

func finite(values []float32) bool { return distance.SquaredLength(values) <= math.MaxFloat64 }

// query prepares a checked vector for rows of this shape.
func (s Shape) query(metric distance.Metric, vector []float32) distance.Query {
	if metric == distance.Hamming {
		return distance.NewByteQuery(metric, distance.Uint8.Narrow(vector))
	}
	return distance.NewQuery(metric, s.Element, vector)
}

// vectors views a column of vectors.
type vectors struct {
	stored []byte
	absent []int // ascending: the rows that are null or hold a null
}

func (s Shape) view(a arrow.Array) (v vectors) {
	if a.Len() == 0 {
		return v
	}
	list := a.(*array.FixedSizeList)
	values, first := list.ListValues(), list.Offset()*s.Dim
	v.stored = values.Data().Buffers()[1].Bytes()[(values.Data().Offset()+first)*s.Element.Size():][:a.Len()*s.Bytes()]
	holes := values.NullN() > 0
	for r := 0; r < a.Len() && (holes || a.NullN() > 0); r++ {
		null := a.IsNull(r)
		for d := 0; d < s.Dim && holes && !null; d++ {
			null = values.IsNull(first + r*s.Dim + d)
		}
		if null {
			v.absent = append(v.absent, r)
		}
	}
	return v
}
