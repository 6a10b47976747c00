package filewriter

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
)

// Even a small page would use most of so many entries.
const fewEntries = 1 << 16

// scale weighs rows of an array for the page that they would join.
type scale struct {
	array      arrow.Array
	entries    int // of the leaf's dictionary, if it has one
	entryBytes int64
	free       bool // cutting pages sooner would only repeat the dictionary, so it weighs nothing
}

func (c *pending) scaleFor(a arrow.Array) scale {
	leaf := leafOf(a)
	coded, ok := leaf.DataType().(*arrow.DictionaryType)
	if !ok {
		return scale{array: a}
	}
	entries := array.MakeFromData(leaf.Dictionary())
	defer entries.Release()
	s := scale{array: a, entries: entries.Len(), entryBytes: column.Bytes(entries)}
	s.free = (coded.Ordered || s.entries <= fewEntries && s.entryBytes <= longPageBytes) &&
		(len(c.pieces) == 0 || column.SameEntries(leaf, leafOf(c.pieces[len(c.pieces)-1])))
	return s
}

// weigh returns the size of some rows in Arrow, where each slot counts as a byte at least, and that of
// their leaves. A dictionary counts only as far as the rows can use it.
func (s scale) weigh(start, end int) (size, leafSize int64) {
	rows := slice(s.array, start, end)
	size = column.Bytes(rows)
	for len(rows.Data().Children()) == 1 {
		parent := rows
		rows = column.Child(parent, 0)
		parent.Release()
	}
	defer rows.Release()
	var uncounted int64
	switch slots := rows.Len(); {
	case slots > 0 && s.free:
		uncounted = s.entryBytes
	case slots > 0 && slots < s.entries:
		uncounted = s.entryBytes / int64(s.entries) * int64(s.entries-slots)
	}
	return max(size-uncounted, int64(rows.Len()), int64(end-start)), column.Bytes(rows) - uncounted
}

func leafOf(a arrow.Array) arrow.ArrayData {
	leaf := a.Data()
	for len(leaf.Children()) == 1 {
		leaf = leaf.Children()[0]
	}
	return leaf
}
