package filewriter

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding/encode"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file/zones"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

// node is a field of the file, with the column that it owns, if any.
type node struct {
	field    *schema.Field
	column   *pending
	children []*node
}

// pending is a column with the rows that are in no page yet.
type pending struct {
	*encode.Column
	format     schema.Format
	pieces     []arrow.Array
	bytes      int64
	leafBytes  int64
	structRows int   // pylance reads the column of a struct in format 2.0 only if it has exactly one page
	borrowed   int   // how many of the last pieces are slices of the caller's batches
	borrowedAt int64 // Writer.fed when the first of them came
	pages      []*pb.Page
	length     uint64
	zoned      bool
	zones      zones.List // of the pages
}

// ofStruct reports whether the column is one that format 2.0 gives a struct, and that holds only its length.
func (c *pending) ofStruct() bool {
	field := c.Field()
	return c.format == schema.Format20 && field.Type.ID() == arrow.STRUCT && (!field.IsPacked() || len(field.Children) == 0)
}

// plan gives out the columns: in format 2.0 to every field, and later to the leaves.
func (w *Writer) plan(path []*schema.Field) (*node, error) {
	n := &node{field: path[len(path)-1]}
	if n.field.IsLeaf() || w.format == schema.Format20 {
		encoder, err := encode.NewColumn(path, w.format)
		if err != nil {
			return nil, err
		}
		n.column = &pending{Column: encoder, format: w.format, zoned: w.zoned && zones.Suit(path)}
		w.columns = append(w.columns, n.column)
	}
	if n.field.IsLeaf() {
		return n, nil
	}
	for _, field := range n.field.Children {
		child, err := w.plan(append(slices.Clip(path), field))
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	return n, nil
}

// distribute hands each column below a field its piece of an array, as encode.Column.Encode wants it.
func (w *Writer) distribute(ctx context.Context, n *node, a arrow.Array, parents []arrow.Array) (err error) {
	if n.field.IsBlob() {
		if a, err = w.blobs.describe(ctx, n.field, a); err != nil {
			return fmt.Errorf("column %q: %w", n.column.Name(), err)
		}
		defer a.Release()
	} else if !n.accepts(a.DataType()) {
		return errs.Invalid.Errorf("the column %q has the type %s in the file, but %s in the data", n.field.Name, n.field.Type, a.DataType())
	}
	switch {
	case w.format == schema.Format20 && n.column.ofStruct():
		n.column.structRows += a.Len()
	case w.format == schema.Format20 && len(n.children) > 0:
		return w.distributeLists(ctx, n, a)
	case w.format == schema.Format20:
		a.Retain()
		return w.add(ctx, n.column, a)
	case n.column != nil:
		return w.add(ctx, n.column, nest(a, parents))
	}
	for i := 0; i < len(n.children) && err == nil; i++ {
		child := column.Child(a, i)
		err = w.distribute(ctx, n.children[i], child, append(parents, a))
		child.Release()
	}
	return err
}

func (n *node) accepts(t arrow.DataType) bool {
	want := n.field.Type
	if coded, ok := t.(*arrow.DictionaryType); ok && want.ID() == arrow.DICTIONARY {
		wanted := want.(*arrow.DictionaryType)
		return arrow.TypeEqual(coded.IndexType, wanted.IndexType) && arrow.TypeEqual(coded.ValueType, wanted.ValueType)
	}
	return t == want || column.SameLayout(t, want) || len(n.children) > 0 && t.ID() == want.ID() && sameShape(t, want)
}

// sameShape compares two nested types of one kind, but not their children.
func sameShape(a, b arrow.DataType) bool {
	if list, ok := a.(*arrow.FixedSizeListType); ok {
		return list.Len() == b.(*arrow.FixedSizeListType).Len()
	}
	return a.(arrow.NestedType).NumFields() == b.(arrow.NestedType).NumFields()
}

func (w *Writer) distributeLists(ctx context.Context, n *node, lists arrow.Array) error {
	lengths, validity := column.Lengths(lists), column.CopyValidity(lists)
	parts := column.Parts{Type: arrow.PrimitiveTypes.Int64, Rows: lists.Len(), Values: mem.Bytes(lengths), Validity: validity}
	items, err := column.Items(lists, lengths, validity)
	if err != nil {
		parts.Free()
		return err
	}
	defer items.Release()
	if err := w.add(ctx, n.column, parts.Array()); err != nil {
		return err
	}
	return w.distribute(ctx, n.children[0], items, nil)
}

// nest wraps a leaf in the nulls and list lengths of its parents. Maps become lists.
func nest(a arrow.Array, parents []arrow.Array) arrow.Array {
	a.Retain()
	for _, parent := range slices.Backward(parents) {
		var t arrow.DataType
		switch own := parent.DataType().(type) {
		case *arrow.StructType:
			t = arrow.StructOf(arrow.Field{Type: a.DataType(), Nullable: true})
		case *arrow.FixedSizeListType:
			t = arrow.FixedSizeListOf(own.Len(), a.DataType())
		case *arrow.LargeListType:
			t = arrow.LargeListOf(a.DataType())
		default:
			t = arrow.ListOf(a.DataType())
		}
		child := a
		a = column.WithChildren(parent, t, child)
		child.Release()
	}
	return a
}

// add takes over an array, and cuts as many pages as it fills.
func (w *Writer) add(ctx context.Context, c *pending, a arrow.Array) error {
	defer a.Release()
	for start := 0; start < a.Len(); {
		end, scale := a.Len(), c.scaleFor(a)
		size, leafSize := scale.weigh(start, end)
		if size >= w.pageBytes && c.bytes >= w.pageBytes/2 {
			end, size, leafSize = start, 0, 0 // A page within one batch needs no copy.
		} else if rows := w.longPage(c, a, start, size); rows > 0 {
			end = start + rows
			size, leafSize = scale.weigh(start, end)
		} else if c.bytes+size > w.pageBytes*3/2 {
			end = start + sort.Search(end-start, func(rows int) bool {
				size, _ := scale.weigh(start, start+rows+1)
				return c.bytes+size > w.pageBytes
			})
			if len(c.pieces) == 0 {
				end = max(end, start+1)
			}
			size, leafSize = scale.weigh(start, end)
		}
		if end > start {
			if c.borrowed++; c.borrowed == 1 {
				c.borrowedAt = w.fed
			}
			c.pieces, c.bytes, c.leafBytes = append(c.pieces, slice(a, start, end)), c.bytes+size, c.leafBytes+leafSize
		}
		// Nesting shrinks far more than values do, so a page of little else would be too small to be worth it.
		if start = end; end < a.Len() || c.leafBytes >= w.cacheBytes || c.bytes >= max(w.cacheBytes, 8*leastPageBytes) {
			if err := w.cut(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// longPage returns how many rows from start on should share a page so as to share its dictionary, or 0.
// All those rows have some size.
func (w *Writer) longPage(c *pending, a arrow.Array, start int, size int64) int {
	if len(c.pieces) > 0 || size <= w.pageBytes*3/2 {
		return 0
	}
	rows := (a.Len() - start) / int((size-1)/longPageBytes+1)
	page := slice(a, start, start+rows)
	defer page.Release()
	if size = column.Bytes(page); size <= w.pageBytes || size > longPageBytes*3/2 || !c.SharesEntries(page, int(size/w.pageBytes)) {
		return 0
	}
	return rows
}

func slice(a arrow.Array, start, end int) arrow.Array {
	if end-start == a.Len() {
		a.Retain()
		return a
	}
	return array.NewSlice(a, int64(start), int64(end))
}

func (w *Writer) cut(ctx context.Context, c *pending) error {
	if len(c.pieces) == 0 {
		return nil
	}
	size := c.bytes
	return w.queue.add(ctx, cutPage{column: c, pieces: c.take()}, size)
}

func (c *pending) take() (pieces []arrow.Array) {
	pieces, c.pieces, c.bytes, c.leafBytes, c.borrowed = c.pieces, nil, 0, 0, 0
	return pieces
}

// unpin replaces the borrowed pieces by a copy.
func (c *pending) unpin() error {
	kept := len(c.pieces) - c.borrowed
	copied, err := deepCopy(c.pieces[kept:])
	if err != nil {
		return fmt.Errorf("column %q: %w", c.Name(), err)
	}
	column.Release(c.pieces[kept:])
	clear(c.pieces[kept:])
	c.pieces, c.borrowed = append(c.pieces[:kept], copied), 0
	return nil
}

// deepCopy joins some pieces in buffers of their own, a dictionary's values included.
func deepCopy(pieces []arrow.Array) (copied arrow.Array, err error) {
	if len(pieces) == 1 {
		copied, err = column.Copy(pieces[0])
	} else {
		copied, err = column.Concat(pieces)
	}
	if err != nil {
		return nil, err
	}
	defer copied.Release()
	if leaf := leafOf(copied); leaf.DataType().ID() == arrow.DICTIONARY {
		shared := array.MakeFromData(leaf.Dictionary())
		defer shared.Release()
		entries, err := column.Copy(shared)
		if err != nil {
			return nil, err
		}
		defer entries.Release()
		leaf.(*array.Data).SetDictionary(entries.Data())
	}
	return array.MakeFromData(copied.Data()), nil
}
