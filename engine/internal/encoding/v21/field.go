package v21

import (
	"context"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/repdef"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
)

// tree reads the leaves of one field, and nests them again.
type tree struct {
	root   node
	leaves []*leaf
	spread bool // the leaves lie in several files
	// Most fields have one leaf, which comes in the tree's own allocation.
	first     leaf
	onlyFirst [1]*leaf
}

// node takes its offsets and validity from the first leaf below it that is stored in each file.
type node struct {
	field    *schema.Field
	children []node
	witness
	others []witness // from further files
}

// witness is the layer of a leaf that describes a node.
type witness struct {
	leaf  int // -1 if there is none, and so the field is null
	layer int // in that leaf
	// stride is the layer's entries for each of the node's values: a fixed-size list of N structs
	// repeats its own levels and all outer ones N times.
	stride int
}

var errLeavesDisagree = errs.Corrupt.Errorf("its nesting does not match the rows or the columns beside it")

// Open prepares to read a field.
func Open(field *schema.Field, columns encoding.Columns) (encoding.Field, error) {
	t := &tree{}
	t.leaves = t.onlyFirst[:0]
	var err error
	t.root, err = t.add(field, columns)
	return t, err
}

func isList(t arrow.DataType) bool {
	return t.ID() == arrow.LIST || t.ID() == arrow.LARGE_LIST || t.ID() == arrow.MAP
}

func (t *tree) add(field *schema.Field, columns encoding.Columns) (node, error) {
	n := node{field: field, witness: witness{leaf: -1, stride: 1}}
	if field.IsLeaf() {
		stored, err := columns(field.ID)
		if stored != nil {
			l := &t.first
			if n.leaf = len(t.leaves); n.leaf > 0 {
				l = new(leaf)
			}
			l.Column, l.field, l.isList, l.scale = stored, field, onlyItem[:], 1
			t.leaves = append(t.leaves, l)
		}
		return n, err
	}
	first, repeats := len(t.leaves), 1
	if fixed, ok := field.Type.(*arrow.FixedSizeListType); ok {
		repeats = int(fixed.Len())
	}
	for _, child := range field.Children {
		below, err := t.add(child, columns)
		if err != nil {
			return n, err
		}
		n.children = append(n.children, below)
		t.addWitness(&n, below.witness, repeats)
		for _, other := range below.others {
			t.addWitness(&n, other, repeats)
		}
	}
	for _, l := range t.leaves[first:] {
		l.isList, l.scale = append(l.isList, isList(field.Type)), min(l.scale*repeats, math.MaxInt32)
	}
	return n, nil
}

// addWitness gives a node the witness of one of its children, unless it has one from that file.
func (t *tree) addWitness(n *node, below witness, repeats int) {
	if below.leaf < 0 {
		return
	}
	sameFile := func(w witness) bool { return t.leaves[w.leaf].Key.Name == t.leaves[below.leaf].Key.Name }
	own := witness{below.leaf, below.layer + 1, min(below.stride*repeats, math.MaxInt32)}
	switch {
	case n.leaf < 0:
		n.witness = own
	case sameFile(n.witness) || slices.ContainsFunc(n.others, sameFile):
		return
	default:
		n.others, t.spread = append(n.others, own), true
	}
	if isList(n.field.Type) {
		t.leaves[own.leaf].givesOffsets = true
	}
}

// onlyItem has no spare capacity, so appending to it copies.
var onlyItem [1]bool

func (t *tree) StoredBytes() (total int) {
	for _, l := range t.leaves {
		total += l.StoredBytes()
	}
	return total
}

func (t *tree) Read(ctx context.Context, rows encoding.Rows, keepCodes bool) (arrow.ArrayData, error) {
	if len(t.leaves) == 1 {
		out := newOutput()
		defer out.free()
		if err := t.readLeaf(ctx, 0, out, rows, keepCodes && t.root.children == nil); err != nil {
			return nil, err
		}
		return t.assemble(&t.root, []*output{out}, rows.Len(), nil)
	}
	outputs := make([]*output, len(t.leaves))
	for i := range outputs {
		outputs[i] = newOutput()
		defer outputs[i].free()
	}
	err := sched.InTurn(ctx, len(outputs), func(ctx context.Context, i int) error { return t.readLeaf(ctx, i, outputs[i], rows, false) })
	if err != nil {
		return nil, err
	}
	if t.spread {
		for i, out := range outputs {
			inheritNulls(&out.nesting, t.leaves[i].isList)
		}
	}
	return t.assemble(&t.root, outputs, rows.Len(), nil)
}

func (t *tree) Place(ctx context.Context, rows encoding.Rows, out []byte, slots []uint32) (bool, error) {
	if len(t.leaves) != 1 || t.root.children != nil {
		return false, nil
	}
	l := t.leaves[0]
	placed, err := l.place(ctx, rows, out, slots)
	return placed, l.Blame(l.field.Name, err)
}

func (t *tree) LacksNulls(ctx context.Context, rows encoding.Rows) (bool, error) {
	if t.root.leaf < 0 || t.spread {
		return false, nil
	}
	l := t.leaves[t.root.leaf]
	// Nulls and dictionaries may be null without a level that says so.
	if id := t.root.field.Type.ID(); id == arrow.NULL || id == arrow.DICTIONARY || l.scale != 1 {
		return false, nil
	}
	out := newOutput()
	defer out.free()
	if err := l.findParts(ctx, out, rows); err != nil {
		return false, l.Blame(l.field.Name, err)
	}
	return !slices.ContainsFunc(out.parts, func(p part) bool {
		_, isConstant := p.page.layout.(*constant)
		return p.page.shape.MaxDef > 0 || isConstant
	}), nil
}

func (t *tree) readLeaf(ctx context.Context, i int, out *output, rows encoding.Rows, keepCodes bool) error {
	l := t.leaves[i]
	return l.Blame(l.field.Name, l.read(ctx, out, rows, keepCodes))
}

// assemble builds a node's array. Only a spread tree needs outer, the validity of the struct around each value.
func (t *tree) assemble(n *node, outputs []*output, count int, outer *values.Mask) (arrow.ArrayData, error) {
	if n.leaf < 0 {
		return encoding.Disown(column.Nulls(n.field.Type, count)), nil
	}
	out, blamed := outputs[n.leaf], t.leaves[n.leaf]
	if out.nesting.Entries(n.layer) != count*n.stride || n.children == nil && out.values.Count != count {
		return nil, blamed.Blame(n.field.Name, errLeavesDisagree)
	}
	valid := &out.nesting.Masks[n.layer]
	if n.stride > 1 {
		valid.Thin(n.stride, count*n.stride)
	}
	var inner *values.Mask
	if t.spread {
		if err := n.uniteValidity(valid, outputs, count); err != nil {
			return nil, blamed.Blame(n.field.Name, err)
		}
		inner = n.validityForChildren(valid, count)
		defer inner.Free()
		n.hideInheritedNulls(valid, outer, count)
	}
	if n.children == nil {
		data, err := out.values.Finish(valid)
		return data, blamed.Blame(n.field.Name, err)
	}
	var blocks [][]byte
	below := count
	if fixed, ok := n.field.Type.(*arrow.FixedSizeListType); ok {
		below *= int(fixed.Len())
	} else if isList(n.field.Type) {
		offsets := listOffsets(&out.nesting, n.layer, n.stride)
		if !n.othersHaveOffsets(offsets, outputs) {
			mem.FreeOf(offsets)
			return nil, blamed.Blame(n.field.Name, errLeavesDisagree)
		}
		below = int(offsets[count])
		blocks = append(blocks, values.OffsetBuffer(offsets, n.field.Type.ID() == arrow.LARGE_LIST))
	}
	children := make([]arrow.ArrayData, len(n.children))
	for i := range children {
		var err error
		if children[i], err = t.assemble(&n.children[i], outputs, below, inner); err != nil {
			values.Release(children[:i])
			for _, block := range blocks {
				mem.Free(block)
			}
			return nil, err
		}
	}
	data := values.NewData(n.field.Type, count, valid, children, blocks...)
	if n.field.Type.ID() == arrow.MAP && hasNullKeys(data.Children()[0]) {
		data.Release()
		return nil, blamed.Blame(n.field.Name, errs.Corrupt.Errorf("a map has a null entry or key"))
	}
	return data, nil
}

func hasNullKeys(entries arrow.ArrayData) bool {
	return entries.NullN() != 0 || entries.Children()[0].NullN() != 0
}

func listOffsets(nesting *repdef.Builder, layer, stride int) []uint32 {
	offsets := nesting.TakeOffsets(layer)
	if stride > 1 {
		kept := offsets[:len(offsets)/stride+1]
		for i := range kept {
			kept[i] = offsets[i*stride] / uint32(stride)
		}
		return kept
	}
	return offsets
}
