package function

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/mem"
)

// Go inlines nothing into the closures of a function that is itself inlined. So in this package, a function that
// returns a closure with a loop over rows is marked go:noinline.

// Call is one run of an overload.
type Call struct {
	Args   []arrow.Array // a constant has one row, but never all of them
	Rows   int
	Result arrow.DataType
	Wanted []byte       // a bitmap: the other rows come out null, and raise no error
	Yield  func() error // lets a function whose rows may take long be interrupted
}

// errNull is what a row's function gives for a null result.
var errNull = column.ErrNull

func orNull[T any](value T, ok bool) (T, error) {
	if !ok {
		return value, errNull
	}
	return value, nil
}

// lane reads a fixed-width argument.
type lane[T any] struct {
	values []T
	mask   int
}

func laneOf[T any](a arrow.Array) lane[T] { return lane[T]{column.Values[T](a), column.RowMask(a)} }

func (l lane[T]) at(row int) T { return l.values[row&l.mask] }

// Kernels go a block at a time, so that a constant is a slice like any other operand.
const blockRows = 512

// blocks returns a lane that has a whole block of values from any row on.
func (l lane[T]) blocks(rows int) lane[T] {
	if l.mask == 0 {
		l.values = slices.Repeat(l.values, min(rows, blockRows))
	}
	return l
}

func (l lane[T]) from(row int) []T { return l.values[row&l.mask:] }

// bytes reads a text or binary argument, or gives a default if the call does not have it.
func (c *Call) bytes(i int, absent string) *column.Texts {
	if i >= len(c.Args) {
		return column.OneText(absent)
	}
	texts := column.TextsOf(c.Args[i])
	if c.Args[i].Len() < c.Rows && len(texts.At(0)) < mem.Slack {
		return column.OneText(string(texts.At(0)))
	}
	return texts
}

// integers reads an integer argument, or gives a default if the call does not have it.
func (c *Call) integers(i int, absent int64) lane[int64] {
	if i >= len(c.Args) {
		return lane[int64]{values: []int64{absent}}
	}
	return laneOf[int64](c.Args[i])
}

// validRows returns a bitmap from mem of the rows in which an argument is not null.
func validRows(a arrow.Array, rows int) []byte {
	if a.Len() == rows {
		return column.ValidRows(a)
	}
	if a.NullN() > 0 {
		return mem.Zeroed(column.BitmapBytes(rows))
	}
	return column.NewBitmap(nil, 0, rows)
}

// presence is validRows for each argument of a function that sees nulls.
type presence [][]byte

func (c *Call) presence() presence {
	valid := make(presence, len(c.Args))
	for i, arg := range c.Args {
		valid[i] = validRows(arg, c.Rows)
	}
	return valid
}

func (p presence) has(i, row int) bool { return i < len(p) && column.Bit(p[i], row) }

func (p presence) free() {
	for _, bitmap := range p {
		mem.Free(bitmap)
	}
}

// parts starts a result whose values are a block from mem.
func (c *Call) parts(values []byte) column.Parts {
	return column.Parts{Type: c.Result, Rows: c.Rows, Validity: column.NewBitmap(c.Wanted, 0, c.Rows), Values: values}
}

// allRows takes over a value for every row, wanted or not, as the result.
func (c *Call) allRows(values []byte) (arrow.Array, error) {
	parts := c.parts(values)
	return parts.Array(), nil
}

func alloc[T any](n int) []T { return mem.View[T](mem.Alloc(n * int(unsafe.Sizeof(*new(T))))) }

// mapped computes every row, wanted or not, from the only argument that is not a constant.
func mapped[In, Out any](c *Call, i int, kernel func(out []Out, in []In)) (arrow.Array, error) {
	out := alloc[Out](c.Rows)
	kernel(out, column.Values[In](c.Args[i]))
	return c.allRows(mem.Bytes(out))
}

// apply is the loop of a kernel. The compiler inlines it, and the function with it.
func apply[In, Out any](out []Out, in []In, compute func(In) Out) {
	for i, value := range in[:len(out)] {
		out[i] = compute(value)
	}
}

// A blockKernel fills out from two operands that are at least as long, and reports whether all results are right.
type blockKernel[A, B, Out any] func(out []Out, a []A, b []B) (ok bool)

// byBlocks computes every row of two arguments, wanted or not. Only a block that fails is looked at again, since the
// slot of a null or of a row that a filter has dropped may hold anything. mend gets the wanted rows that fail.
func byBlocks[A, B, Out any](
	c *Call, kernel blockKernel[A, B, Out], mend func(A, B) (Out, error),
) (arrow.Array, error) {
	left, right := laneOf[A](c.Args[0]).blocks(c.Rows), laneOf[B](c.Args[min(1, len(c.Args)-1)]).blocks(c.Rows)
	out := alloc[Out](c.Rows)
	for start := 0; start < c.Rows; start += blockRows {
		block, a, b := out[start:min(start+blockRows, c.Rows)], left.from(start), right.from(start)
		if kernel(block, a, b) || mend == nil {
			continue
		}
		for i := range block {
			if !column.Bit(c.Wanted, start+i) || kernel(block[i:i+1], a[i:], b[i:]) {
				continue
			}
			var err error
			block[i], err = mend(a[i], b[i])
			if err != nil {
				mem.Free(mem.Bytes(out))
				return nil, err
			}
		}
	}
	return c.allRows(mem.Bytes(out))
}

// words builds a fixed-width result from the wanted rows alone, for functions that may fail or take long.
func words[T any](c *Call, compute func(row int) (T, error)) (arrow.Array, error) {
	values := alloc[T](c.Rows)
	out := c.parts(mem.Bytes(values))
	defer out.Free()
	clear(out.Values)
	valid := out.Validity
	for row := range values {
		if !column.Bit(valid, row) {
			continue
		}
		value, err := compute(row)
		switch {
		case err == nil:
			values[row] = value
		case errors.Is(err, errNull):
			column.ClearBit(valid, row)
		default:
			return nil, err
		}
	}
	return out.Array(), nil
}

// counts is words for a result of 32 or 64 bits.
func counts(c *Call, compute func(row int) (int64, error)) (arrow.Array, error) {
	wide, err := words(&Call{Rows: c.Rows, Result: integer, Wanted: c.Wanted}, compute)
	if err != nil {
		return nil, err
	}
	defer wide.Release()
	if cast.Bits(c.Result) == 64 {
		return column.Retyped(wide, c.Result), nil
	}
	narrow, err := cast.To(wide, c.Result, cast.Options{})
	if err != nil {
		return nil, overflow(c.Result)
	}
	return narrow, nil
}

// bools is words for a boolean result.
func bools(c *Call, compute func(row int) (bool, error)) (arrow.Array, error) {
	out := c.parts(mem.Zeroed(column.BitmapBytes(c.Rows)))
	defer out.Free()
	for row := range column.SetBits(c.Wanted, c.Rows) {
		holds, err := compute(row)
		switch {
		case err == nil:
			out.Values[row>>3] |= bit(holds) << (row & 7)
		case errors.Is(err, errNull):
			column.ClearBit(out.Validity, row)
		default:
			return nil, err
		}
	}
	return out.Array(), nil
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// maxValueBytes bounds a value that a function makes, and maxResultBytes all those of one call.
const (
	maxValueBytes  = 1 << 28
	maxResultBytes = 1<<31 - 1
)

var errTooLong = errs.Invalid.Errorf("the result is %w: a function may make %d MiB a value, and 2 GiB a batch",
	column.ErrOverflow, maxValueBytes>>20)

// texts is words for a text or binary result.
func texts(c *Call, spell column.Speller) (arrow.Array, error) {
	out, space := c.parts(nil), 0
	defer out.Free()
	for _, arg := range c.Args {
		if arrow.IsBaseBinary(arg.DataType().ID()) && arg.Len() == c.Rows {
			space += min(len(column.TextsOf(arg).All()), 64*c.Rows)
		}
	}
	if err := out.Spell(max(space, 8*c.Rows), maxValueBytes, maxResultBytes, spell); err != nil {
		return nil, asTooLong(err)
	}
	return out.Array(), nil
}

// addChild hands an owned array over to a nested result.
func addChild(out *column.Parts, child arrow.Array) {
	child.Data().Retain()
	out.Children = append(out.Children, child.Data())
	child.Release()
}
