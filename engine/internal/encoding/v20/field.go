// Package v20 reads the pages of format 2.0, in which every field has a column and a list's holds its offsets.
package v20

import (
	"context"
	"math"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/codec"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
)

// node reads one field. A struct needs no column: it has no validity here.
type node struct {
	field    *schema.Field
	column   *encoding.Column
	children []*node
	split    *node // see IsSplit

	unpackedOnce sync.Once
	unpacked     *cache.Cache // compressed buffers, which a scan meets again with each batch
}

// Open prepares to read a field.
func Open(field *schema.Field, columns encoding.Columns) (encoding.Field, error) {
	return open(field, columns)
}

func open(field *schema.Field, columns encoding.Columns) (n *node, err error) {
	n = &node{field: field}
	if n.column, err = columns(field.ID); err == nil && IsSplit(field, n.column) {
		err = n.openSplit()
	}
	if err != nil || field.IsLeaf() {
		return n, err
	}
	n.children = make([]*node, len(field.Children))
	for i, child := range field.Children {
		if n.children[i], err = open(child, columns); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func (n *node) StoredBytes() (total int) {
	if n.split != nil {
		return n.split.StoredBytes()
	}
	if n.column != nil {
		total = n.column.StoredBytes()
	}
	for _, child := range n.children {
		total += child.StoredBytes()
	}
	return total
}

func (n *node) Read(ctx context.Context, rows encoding.Rows, _ bool) (data arrow.ArrayData, err error) {
	kind := n.field.Type
	switch members, isStruct := kind.(*arrow.StructType); {
	case isStruct && (n.children != nil || members.NumFields() == 0):
		return n.readStruct(ctx, rows)
	case n.split != nil:
		return n.readSplit(ctx, rows)
	case n.column == nil:
		return encoding.Disown(column.Nulls(kind, rows.Len())), nil
	}
	if err = n.column.Check(rows); err == nil {
		data, err = n.readPages(ctx, rows)
	}
	return data, n.column.Blame(n.field.Name, err)
}

func (n *node) readStruct(ctx context.Context, rows encoding.Rows) (arrow.ArrayData, error) {
	children := make([]arrow.ArrayData, len(n.children))
	err := sched.InTurn(ctx, len(children), func(ctx context.Context, i int) (err error) {
		children[i], err = n.children[i].Read(ctx, rows, false)
		return err
	})
	if err != nil {
		values.Release(children)
		return nil, err
	}
	return values.NewData(n.field.Type, rows.Len(), &values.Mask{}, children), nil
}

// readPages reads far pages side by side, at the cost of a copy, where each would wait for a request.
func (n *node) readPages(ctx context.Context, rows encoding.Rows) (arrow.ArrayData, error) {
	read := n.readLeaf
	if n.children != nil {
		read = n.readList
	}
	var parts []encoding.Rows
	if n.column.Remote && n.field.Type.ID() != arrow.DICTIONARY {
		for number, inside := range n.column.Split(rows) {
			parts = append(parts, inside.From(-n.column.Pages[number].FirstRow))
		}
	}
	if len(parts) < 2 {
		return read(ctx, rows)
	}
	arrays := make([]arrow.Array, len(parts))
	defer column.Release(arrays)
	err := sched.InTurn(ctx, len(parts), func(ctx context.Context, i int) error {
		data, err := read(ctx, parts[i])
		if err == nil {
			arrays[i] = column.Adopt(data)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	joined, err := column.Concat(arrays)
	if err != nil {
		return nil, err
	}
	return encoding.Disown(joined), nil
}

func (n *node) readLeaf(ctx context.Context, rows encoding.Rows) (arrow.ArrayData, error) {
	dst, valid := values.NewBuilder(n.field.Type, rows.Len()), &values.Mask{}
	defer dst.Free()
	defer valid.Free()
	allowance := values.AllowanceOf(ctx)
	dst.Restrict(allowance)
	if err := dst.CheckRoom(rows.Len()); err != nil {
		return nil, err
	}
	for number, inside := range n.column.Split(rows) {
		p, err := n.page(ctx, number, rows)
		if err == nil {
			err = p.decode(ctx, p.descriptor, inside, target{dst, valid, 0, 1})
		}
		if err != nil {
			return nil, err
		}
	}
	if dst.Count != rows.Len() {
		return nil, codec.ErrMismatch
	}
	if err := allowance.Spend(dst.Bytes()); err != nil {
		return nil, err
	}
	return dst.Finish(valid)
}

func (n *node) readList(ctx context.Context, rows encoding.Rows) (arrow.ArrayData, error) {
	if id := n.field.Type.ID(); id != arrow.LIST && id != arrow.LARGE_LIST {
		return nil, errs.Unsupported.Errorf("format 2.0 cannot hold a %s", n.field.Type)
	}
	firstItems, err := n.firstItems(ctx)
	if err != nil {
		return nil, err
	}
	var valid values.Mask
	defer valid.Free()
	valid.SetUpTo(rows.Len())
	offsets := make([]uint32, rows.Len()+1)
	items := ranges{ends: offsets[1:], valid: &valid}
	for number, inside := range n.column.Split(rows) {
		p, err := n.page(ctx, number, rows)
		if err != nil {
			return nil, err
		}
		list, first := p.descriptor.GetList(), firstItems[number]
		ends := storedEnds{list.GetEnds(), list.GetNullMark(), first, firstItems[number+1] - first}
		if err := p.addRanges(ctx, &items, ends, inside); err != nil {
			return nil, err
		}
	}
	if items.total > min(math.MaxInt32, values.AllowanceOf(ctx).Left()) {
		return nil, values.ErrTooLarge
	}
	chosen, ok := items.extents.Rows()
	if !ok {
		return nil, values.ErrTooLarge
	}
	child, err := n.children[0].Read(ctx, chosen, false)
	if err != nil {
		return nil, err
	}
	pooled := append(mem.AllocOf[uint32](len(offsets))[:0], offsets...)
	return values.NewData(n.field.Type, rows.Len(), &valid, []arrow.ArrayData{child},
		values.OffsetBuffer(pooled, n.field.Type.ID() == arrow.LARGE_LIST)), nil
}

// firstItems returns the child's row at which the items of each page start, and then their end.
func (n *node) firstItems(ctx context.Context) ([]int, error) {
	key := cache.Key{Kind: "first items", Name: n.column.Key.Name, Part: n.column.Key.Part, Edition: n.column.Key.Edition}
	return cache.Get(ctx, n.column.Cache, key, func() ([]int, int64, error) {
		first := make([]int, 1, len(n.column.Pages)+1)
		for i := range n.column.Pages {
			descriptor, err := parseDescriptor(n.column.Pages[i].Descriptor)
			if err != nil {
				return nil, 0, err
			}
			list := descriptor.GetList()
			if list == nil || list.ItemCount > math.MaxUint32 {
				return nil, 0, codec.ErrMismatch
			}
			first = append(first, first[i]+int(list.ItemCount))
		}
		items := n.children[0]
		for items.children != nil && items.field.Type.ID() == arrow.STRUCT {
			items = items.children[0]
		}
		if items.column != nil && items.column.Rows() < first[len(first)-1] {
			return nil, 0, errs.Corrupt.Errorf("its lists have more items than are stored")
		}
		return first, int64(64 + 8*len(first)), nil
	})
}
