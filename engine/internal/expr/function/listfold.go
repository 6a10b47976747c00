package function

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/mem"
)

// This file has the functions that make one value of a list's items, and the distances between vectors.

func init() {
	defineList("any_value", listFunction{signature: "l", result: anItem, run: ofLists(firstItem)})
	define("array_to_string,list_to_string,array_join,list_join", resolveJoinItems)
	define("array_sum,list_sum", ofVectors(1, summing(false)))
	define("array_avg,list_avg", ofVectors(1, summing(true)))
	define("array_distance,list_distance", ofVectors(2, euclidean.run))
	define("cosine_distance", ofVectors(2, cosine.run))
	define("inner_product,dot_product", ofVectors(2, dot.run))
}

func firstItem(c *Call, l *lists) (arrow.Array, error) {
	valid := column.ValidRows(l.items)
	defer mem.Free(valid)
	return pickItem(c, l.items, func(row int) int {
		from, to := l.at(row)
		if item := firstSet(valid, from, to); item < to {
			return item
		}
		return -1
	})
}

// resolveJoinItems takes a list, a separator, and perhaps a text for null items, which are otherwise left out.
func resolveJoinItems(args []Arg) (*Overload, error) {
	if len(args) == 0 || itemOf(args[0].Type) == nil || !cast.Possible(itemOf(args[0].Type), text) {
		return nil, errArguments
	}
	rest, err := match(args[1:], 1, text, text)
	params := append([]arrow.DataType{listParam(args[0].Type, text)}, rest...)
	return &Overload{Params: params, Result: text, SeesNulls: true, Cost: searchCost, Run: ofLists(joinItems)}, err
}

func joinItems(c *Call, l *lists) (arrow.Array, error) {
	items, separators, nulls := column.TextsOf(l.items), c.bytes(1, ""), c.bytes(2, "")
	valid, validItems := c.presence(), column.ValidRows(l.items)
	defer valid.free()
	defer mem.Free(validItems)
	return texts(c, func(out []byte, row int) ([]byte, error) {
		var separator []byte
		for item, to := l.at(row); item < to && len(out) <= maxValueBytes; item++ {
			if column.Bit(validItems, item) {
				out, separator = mem.AppendShort(mem.AppendShort(out, separator), items.At(item)), separators.At(row)
			} else if valid.has(2, row) {
				out, separator = append(append(out, separator...), nulls.At(row)...), separators.At(row)
			}
		}
		return orNull(out, valid.has(0, row) && valid.has(1, row))
	})
}

// ofVectors resolves a function from lists of numbers to a double. Their items are float32 or else double.
func ofVectors(count int, run runner) resolver {
	return func(args []Arg) (*Overload, error) {
		if len(args) != count {
			return nil, errArguments
		}
		params := make([]arrow.DataType, count)
		for i, arg := range args {
			item := itemOf(arg.Type)
			if item == nil || !cast.ClassOf(item).IsNumber() && item.ID() != arrow.NULL {
				return nil, errArguments
			}
			if item.ID() == arrow.FLOAT16 {
				item = arrow.PrimitiveTypes.Float32
			}
			params[i] = listParam(arg.Type, floatResult(item))
		}
		return &Overload{Params: params, Result: double, Cost: searchCost, Run: run}, nil
	}
}

// summing passes over null items, and gives null if there are no others.
//
//go:noinline
func summing(average bool) runner {
	return ofLists(func(c *Call, l *lists) (arrow.Array, error) {
		values, valid := cast.Widened[float64](l.items), column.ValidRows(l.items)
		defer mem.FreeOf(values)
		defer mem.Free(valid)
		for item := range column.ClearBits(valid, len(values)) {
			values[item] = 0
		}
		out := c.parts(mem.Alloc(8 * c.Rows))
		sums, hasNulls := mem.View[float64](out.Values), l.items.NullN() > 0
		for row := range sums {
			from, to := l.at(row)
			sum, count := 0.0, to-from
			for _, value := range values[from:to] {
				sum += value
			}
			for item := from; hasNulls && item < to; item++ {
				count -= int(bit(!column.Bit(valid, item)))
			}
			if average {
				sum /= float64(count)
			}
			sums[row] = sum
			if count == 0 {
				column.ClearBit(out.Validity, row)
			}
		}
		return out.Array(), nil
	})
}

type metric uint8

const (
	euclidean metric = iota
	cosine
	dot
)

// run gives null for a vector that has a null item, and for the cosine of one of zeros.
func (m metric) run(c *Call) (arrow.Array, error) {
	a, b := listsOf(c.Args[0]), listsOf(c.Args[1])
	defer a.free()
	defer b.free()
	switch narrowA, narrowB := a.items.DataType().ID() == arrow.FLOAT32, b.items.DataType().ID() == arrow.FLOAT32; {
	case narrowA && narrowB:
		return measure[float32, float32](c, m, a, b)
	case narrowA:
		return measure[float32, float64](c, m, a, b)
	case narrowB:
		return measure[float32, float64](c, m, b, a)
	}
	return measure[float64, float64](c, m, a, b)
}

// vectors reads lists of floats.
type vectors[T fractional] struct {
	*lists
	values []T
	nulls  []byte // from mem, if there are any
}

func vectorsOf[T fractional](l *lists) vectors[T] {
	v := vectors[T]{lists: l, values: column.Values[T](l.items)}
	if l.items.NullN() > 0 {
		v.nulls = column.ValidRows(l.items)
		column.InvertBits(v.nulls, l.items.Len())
	}
	return v
}

func (v vectors[T]) vector(row int) (values []T, complete bool) {
	from, to := v.at(row)
	return v.values[from:to], v.nulls == nil || firstSet(v.nulls, from, to) == to
}

func measure[A, B fractional](c *Call, m metric, first, second *lists) (arrow.Array, error) {
	left, right := vectorsOf[A](first), vectorsOf[B](second)
	defer mem.Free(left.nulls)
	defer mem.Free(right.nulls)
	return words(c, func(row int) (float64, error) {
		a, completeA := left.vector(row)
		b, completeB := right.vector(row)
		switch {
		case !completeA || !completeB:
			return 0, errNull
		case len(a) != len(b):
			return 0, errs.Invalid.Errorf("one vector has %d items and the other %d", min(len(a), len(b)),
				max(len(a), len(b)))
		case m == euclidean:
			return math.Sqrt(squaredDistance(a, b)), nil
		case m == dot:
			return dotProduct(a, b), nil
		}
		lengths := math.Sqrt(dotProduct(a, a)) * math.Sqrt(dotProduct(b, b))
		return orNull(1-dotProduct(a, b)/lengths, lengths != 0)
	})
}

// dotProduct keeps four sums, so that an addition need not wait for the one before. Converting a product keeps arm64
// from fusing it with the addition, so every machine gives the same result.
func dotProduct[A, B fractional](a []A, b []B) float64 {
	product := func(x A, y B) float64 { return float64(float64(x) * float64(y)) }
	var s0, s1, s2, s3 float64
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1 = s0+product(a[0], b[0]), s1+product(a[1], b[1])
		s2, s3 = s2+product(a[2], b[2]), s3+product(a[3], b[3])
	}
	for i, x := range a {
		s0 += product(x, b[i])
	}
	return s0 + s1 + s2 + s3
}

func squaredDistance[A, B fractional](a []A, b []B) float64 {
	square := func(x A, y B) float64 { return float64((float64(x) - float64(y)) * (float64(x) - float64(y))) }
	var s0, s1, s2, s3 float64
	for ; len(a) >= 4 && len(b) >= 4; a, b = a[4:], b[4:] {
		s0, s1, s2, s3 = s0+square(a[0], b[0]), s1+square(a[1], b[1]), s2+square(a[2], b[2]), s3+square(a[3], b[3])
	}
	for i, x := range a {
		s0 += square(x, b[i])
	}
	return s0 + s1 + s2 + s3
}
