package function

import (
	"bytes"
	"cmp"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/decimal"
	"lance_go/engine/internal/expr/syntax"
	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/mem"
)

// Orders is a set of the outcomes of comparing two values.
type Orders uint8

// The outcomes.
const (
	Less Orders = 1 << iota
	Equal
	Greater
)

// Comparisons gives the outcomes for which each operator holds.
var Comparisons = map[string]Orders{
	"<": Less, "=": Equal, ">": Greater, "<=": Less | Equal, ">=": Greater | Equal, "!=": Less | Greater,
}

// IEEE goes before a comparison for the variant in which NaN is unequal to everything, and has no order.
const IEEE = "ieee "

// Swapped returns the outcomes with the two sides exchanged.
func (o Orders) Swapped() Orders { return o&Equal | o&Less<<2 | o&Greater>>2 }

func init() {
	for name, orders := range Comparisons {
		define(name, comparing(2, boolean, false, orders.run))
		define(IEEE+name, comparing(2, boolean, false, orders.runIEEE))
	}
	define(syntax.Distinct, comparing(2, boolean, true, distinct))
	define("nullif", comparing(2, nil, true, nullIf))
	define("greatest", comparing(0, nil, true, Greater.extreme))
	define("least", comparing(0, nil, true, Less.extreme))
}

// comparing resolves a function of `count` arguments, or any number if 0, that meet in one type.
// That is also the type of a nil result.
func comparing(count int, result arrow.DataType, seesNulls bool, run runner) resolver {
	return func(args []Arg) (*Overload, error) {
		params, err := common(args)
		if err != nil || len(args) == 0 || count != 0 && len(args) != count ||
			cast.ClassOf(params[0]) == cast.Interval {
			return nil, errArguments
		}
		return &Overload{
			Params: params, Result: cmp.Or(result, params[0]), Run: run, SeesNulls: seesNulls, Cost: 2,
		}, nil
	}
}

func (o Orders) run(c *Call) (arrow.Array, error) {
	return c.allRows(o.rows(c.Args[0], c.Args[1], c.Rows))
}

// rows returns a bitmap from mem of the rows in which two arrays of one type stand in one of the orders.
// Either may be a constant. What it says of nulls is arbitrary.
func (o Orders) rows(a, b arrow.Array, rows int) []byte {
	out := mem.Alloc(column.BitmapBytes(rows))
	switch o {
	case Less, Equal:
		relation{out, rows, o == Equal}.fill(a, b)
	case Greater:
		relation{out, rows, false}.fill(b, a)
	default:
		mem.Free(out)
		out = (o ^ (Less | Equal | Greater)).rows(a, b, rows)
		column.InvertBits(out, rows)
	}
	return out
}

// relation fills a bitmap with the rows in which one array is less than another, or else equal to it.
type relation struct {
	out   []byte
	rows  int
	equal bool
}

func (r relation) fill(a, b arrow.Array) {
	switch t := a.DataType(); {
	case r.rows == 0:
	case t.ID() == arrow.NULL:
		clear(r.out)
	case t.ID() == arrow.FLOAT32:
		relateArrays[float32](r, a, b)
	case t.ID() == arrow.FLOAT64:
		relateArrays[float64](r, a, b)
	case t.ID() == arrow.BOOL || t.ID() == arrow.FLOAT16:
		left, right := orderWords(a), orderWords(b)
		relate(r, left, right)
		mem.FreeOf(left.values)
		mem.FreeOf(right.values)
	case column.HasOrderWords(t):
		r.ofIntegers(a, b)
	case t.ID() == arrow.DECIMAL128:
		r.ofDecimals(laneOf[decimal.Int128](a), laneOf[decimal.Int128](b))
	case cast.ClassOf(t).IsBytes() && r.equal && a.Len() == r.rows && b.Len() == 1:
		column.TextsOf(a).EqualTo(column.TextsOf(b).At(0), r.out)
	case cast.ClassOf(t) == cast.List && column.HasOrderWords(cast.Item(t)):
		r.ofLists(a, b)
	case cast.ClassOf(t).IsBytes():
		r.ofTexts(column.TextsOf(a), column.TextsOf(b))
	default:
		left, right := keysOf(a), keysOf(b)
		r.ofTexts(column.TextsOf(left), column.TextsOf(right))
		left.Release()
		right.Release()
	}
}

// orderWords returns a block from mem.
func orderWords(a arrow.Array) lane[uint64] {
	words := mem.AllocOf[uint64](a.Len())
	column.OrderWords(a, words)
	return lane[uint64]{words, column.RowMask(a)}
}

// keysOf returns a binary array that orders as another does.
func keysOf(a arrow.Array) arrow.Array {
	out, encode := column.Parts{Type: arrow.BinaryTypes.LargeBinary, Rows: a.Len()}, column.KeyEncoder(a)
	out.Validity = column.ValidRows(a)
	// Neither the keys nor their size can be refused.
	_ = out.Spell(32*a.Len(), math.MaxInt, math.MaxInt, func(room []byte, row int) ([]byte, error) {
		return encode(room, row), nil
	})
	return out.Array()
}

func (r relation) ofIntegers(a, b arrow.Array) {
	switch t := a.DataType(); {
	case t.ID() == arrow.UINT8:
		relateArrays[uint8](r, a, b)
	case t.ID() == arrow.UINT16:
		relateArrays[uint16](r, a, b)
	case t.ID() == arrow.UINT32:
		relateArrays[uint32](r, a, b)
	case t.ID() == arrow.UINT64:
		relateArrays[uint64](r, a, b)
	case cast.Bits(t) == 8:
		relateArrays[int8](r, a, b)
	case cast.Bits(t) == 16:
		relateArrays[int16](r, a, b)
	case cast.Bits(t) == 32:
		relateArrays[int32](r, a, b)
	default:
		relateArrays[int64](r, a, b)
	}
}

func relateArrays[T compare.Number](r relation, a, b arrow.Array) {
	relate(r, laneOf[T](a), laneOf[T](b))
}

func relate[T compare.Number](r relation, a, b lane[T]) {
	kernel := compare.Less[T]
	if r.equal {
		kernel = compare.Equal[T]
	}
	a, b = a.blocks(r.rows), b.blocks(r.rows)
	for start := 0; start < r.rows; start += blockRows {
		kernel(r.out[start/8:], a.from(start)[:min(blockRows, r.rows-start)], b.from(start))
	}
}

func (r relation) ofDecimals(a, b lane[decimal.Int128]) {
	left, right := mem.AllocOf[int64](len(a.values)), mem.AllocOf[int64](len(b.values))
	defer mem.FreeOf(left)
	defer mem.FreeOf(right)
	if decimal.Clamp(left, a.values) && decimal.Clamp(right, b.values) {
		relate(r, lane[int64]{left, a.mask}, lane[int64]{right, b.mask})
		return
	}
	for at := range r.out {
		var set byte
		for row := min(8*at+8, r.rows) - 1; row >= 8*at; row-- {
			x, y := a.at(row), b.at(row)
			if r.equal {
				set = 2*set + bit((x.Low^y.Low)|uint64(x.High^y.High) == 0)
			} else {
				set = 2*set + byte(x.Below(y))
			}
		}
		r.out[at] = set
	}
}

// ofLists takes lists of numbers or times, in which null comes last.
func (r relation) ofLists(a, b arrow.Array) {
	left, right := listsOf(a), listsOf(b)
	defer left.free()
	defer right.free()
	x, y := itemOrderOf(left.items), itemOrderOf(right.items)
	defer x.free()
	defer y.free()
	clear(r.out)
	for row := range r.rows {
		i, endX := left.at(row)
		j, endY := right.at(row)
		order := 0
		for ; order == 0 && i < endX && j < endY; i, j = i+1, j+1 {
			first, second := x.isValid(uint32(i)), y.isValid(uint32(j))
			order = int(bit(second)) - int(bit(first))
			if first && second {
				order = cmp.Compare(x.words[i], y.words[j])
			}
		}
		if order == 0 {
			order = (endX - i) - (endY - j)
		}
		r.out[row>>3] |= bit(r.equal && order == 0 || !r.equal && order < 0) << (row & 7)
	}
}

// ofTexts compares heads, and whole texts only where those are long and have the same.
func (r relation) ofTexts(a, b *column.Texts) {
	left, right := a.Heads(r.rows), b.Heads(r.rows)
	defer mem.FreeOf(left)
	defer mem.FreeOf(right)
	tied := mem.Alloc(len(r.out))
	defer mem.Free(tied)
	compare.Equal(tied, left, right)
	if r.equal {
		copy(r.out, tied)
	} else {
		compare.Less(r.out, left, right)
	}
	for row := range column.SetBits(tied, r.rows) {
		if column.IsWholeHead(left[row]) {
			continue
		}
		order := bytes.Compare(a.At(row), b.At(row))
		r.out[row>>3] &^= 1 << (row & 7)
		r.out[row>>3] |= bit(r.equal && order == 0 || !r.equal && order < 0) << (row & 7)
	}
}

func (o Orders) runIEEE(c *Call) (arrow.Array, error) {
	out := o.rows(c.Args[0], c.Args[1], c.Rows)
	if cast.ClassOf(c.Args[0].DataType()) != cast.Float {
		return c.allRows(out)
	}
	for _, arg := range c.Args {
		nans := nanRows(arg, c.Rows)
		if o == Less|Greater {
			column.OrBits(out, nans)
		} else {
			column.AndNotBits(out, nans)
		}
		mem.Free(nans)
	}
	return c.allRows(out)
}

// nanRows returns a bitmap from mem.
func nanRows(floats arrow.Array, rows int) []byte {
	values, out := cast.Widened[float64](floats), mem.Zeroed(column.BitmapBytes(rows))
	defer mem.FreeOf(values)
	if len(values) == rows {
		compare.Floats(out, values, math.Inf(-1), math.Inf(1))
	} else if !math.IsNaN(values[0]) {
		return out
	}
	column.InvertBits(out, rows)
	return out
}

// sameRows returns a bitmap from mem of the rows in which two arrays are equal, where null is a value like others.
func sameRows(a, b arrow.Array, rows int) []byte {
	same := Equal.rows(a, b, rows)
	if a.NullN() == 0 && b.NullN() == 0 {
		return same
	}
	valid := presence{validRows(a, rows), validRows(b, rows)}
	defer valid.free()
	column.AndBits(same, valid[0])
	column.AndBits(same, valid[1])
	column.OrBits(valid[0], valid[1])
	column.InvertBits(valid[0], rows)
	column.OrBits(same, valid[0])
	return same
}

func distinct(c *Call) (arrow.Array, error) {
	differs := sameRows(c.Args[0], c.Args[1], c.Rows)
	column.InvertBits(differs, c.Rows)
	return c.allRows(differs)
}

func nullIf(c *Call) (arrow.Array, error) {
	differs := sameRows(c.Args[0], c.Args[1], c.Rows)
	defer mem.Free(differs)
	column.InvertBits(differs, c.Rows)
	return column.Blend(c.Result, c.Rows, []column.Choice{{Values: c.Args[0], Rows: differs}})
}

// extreme picks the argument that stands in this order to all others that are not null.
func (o Orders) extreme(c *Call) (best arrow.Array, err error) {
	if len(c.Args) == 1 {
		return column.Blend(c.Result, c.Rows, []column.Choice{{Values: c.Args[0], Rows: c.Wanted}})
	}
	best = c.Args[0]
	best.Retain()
	for i := 1; i < len(c.Args) && err == nil; i++ {
		old := best
		best, err = o.better(c, old, c.Args[i])
		old.Release()
	}
	return best, err
}

// betterOf is better for signed integers without nulls.
func betterOf[T any](o Orders, c *Call, old, challenger arrow.Array, less func(a, b T) bool) (arrow.Array, error) {
	pair := &Call{Args: []arrow.Array{old, challenger}, Rows: c.Rows, Result: c.Result, Wanted: c.Wanted}
	return byBlocks(pair, func(out, a, b []T) bool {
		for i := lanes.Extreme(out, a, b, o == Greater); i < len(out); i++ {
			out[i] = [2]T{a[i], b[i]}[bit(less(a[i], b[i]) == (o == Greater))]
		}
		return true
	}, nil)
}

func (o Orders) better(c *Call, old, challenger arrow.Array) (arrow.Array, error) {
	switch t := c.Result; {
	case old.NullN()+challenger.NullN() > 0:
	case t.ID() == arrow.INT32 || t.ID() == arrow.DATE32:
		return betterOf(o, c, old, challenger, cmp.Less[int32])
	case t.ID() == arrow.INT64 || t.ID() == arrow.TIMESTAMP:
		return betterOf(o, c, old, challenger, cmp.Less[int64])
	case t.ID() == arrow.DECIMAL128:
		return betterOf(o, c, old, challenger, func(a, b decimal.Int128) bool { return a.Below(b) == 1 })
	}
	wins, valid := o.rows(challenger, old, c.Rows), presence{validRows(old, c.Rows), validRows(challenger, c.Rows)}
	defer mem.Free(wins)
	defer valid.free()
	column.AndBits(wins, valid[1])
	keeps := valid[0]
	column.AndNotBits(keeps, wins)
	column.AndNotBits(valid[1], keeps)
	return column.Blend(c.Result, c.Rows, []column.Choice{{Values: old, Rows: keeps},
		{Values: challenger, Rows: valid[1]}})
}
