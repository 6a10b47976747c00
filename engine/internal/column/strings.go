package column

import (
	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/mem"
)

// Strings is a view of the rows of a string or binary array.
type Strings[O offset] struct {
	Offsets []O // one more than there are rows
	Data    []byte
}

// StringsOf views a string or binary array whose offsets have type O.
func StringsOf[O offset](a arrow.Array) Strings[O] {
	if a.Len() == 0 {
		return Strings[O]{Offsets: make([]O, 1)}
	}
	s := sourceOf(a.Data())
	return Strings[O]{wordsOf[O](s)[:a.Len()+1], s.buffer(2)}
}

// At returns the bytes of a row.
func (s Strings[O]) At(row int) []byte { return s.Data[s.Offsets[row]:s.Offsets[row+1]] }

// NullsAreEmpty reports whether no row whose bit is clear has bytes, as Arrow allows. A nil bitmap counts as all set.
func NullsAreEmpty[O offset | uint32](offsets []O, valid []byte) bool {
	if valid == nil {
		return true
	}
	for row := range ClearBits(valid, len(offsets)-1) {
		if offsets[row] != offsets[row+1] {
			return false
		}
	}
	return true
}

// BytesAt returns a function that gives the bytes of a row of a string, binary or fixed-width array.
func BytesAt(a arrow.Array) func(row int) []byte {
	switch kind, width := layoutOf(a.DataType()); kind {
	case bytesLayout:
		return StringsOf[int32](a).At
	case largeBytesLayout:
		return StringsOf[int64](a).At
	default:
		s := sourceOf(a.Data())
		values := s.buffer(1)
		return func(row int) []byte { return values[(s.first+row)*width:][:width] }
	}
}

// StringBuilder builds a string or binary array of a known number of rows. Free it if Array is not reached.
type StringBuilder struct {
	parts Parts
	ends  []int64
	row   int
}

// NewStringBuilder starts an array of a string or binary type.
func NewStringBuilder(t arrow.DataType, rows int) *StringBuilder {
	b := &StringBuilder{parts: Parts{Type: t, Rows: rows, Bytes: mem.Alloc(8 * rows)[:0]}}
	b.ends = allocOffsets[int64](&b.parts)
	return b
}

// Expect makes room for a guess at the bytes of all rows, so that they need not move.
func (b *StringBuilder) Expect(size int) { b.parts.Bytes = mem.Reserve(b.parts.Bytes, size) }

// Append adds a row.
func (b *StringBuilder) Append(value []byte) {
	b.parts.Bytes = append(mem.Reserve(b.parts.Bytes, len(value)), value...)
	b.ends[b.row] = int64(len(b.parts.Bytes))
	b.row++
}

// AppendNull adds a null row.
func (b *StringBuilder) AppendNull() {
	if b.parts.Validity == nil {
		b.parts.Validity = mem.Alloc(BitmapBytes(b.parts.Rows))
		CopyBits(b.parts.Validity, 0, nil, 0, b.parts.Rows)
	}
	ClearBit(b.parts.Validity, b.row)
	b.Append(nil)
}

// Err reports whether the rows so far are already too large for the type.
func (b *StringBuilder) Err() error {
	if !fits[int32](len(b.parts.Bytes)) && !b.large() {
		return overflow(b.parts.Type)
	}
	return nil
}

func (b *StringBuilder) large() bool {
	kind, _ := layoutOf(b.parts.Type)
	return kind == largeBytesLayout
}

// Array ends the builder, once every row has been appended.
func (b *StringBuilder) Array() (arrow.Array, error) {
	if !b.large() {
		narrow := mem.View[int32](b.parts.Values)
		for i, end := range b.ends {
			narrow[i+1] = int32(end)
		}
		b.parts.Values = b.parts.Values[:4*(b.parts.Rows+1)]
	}
	return adopted(b.parts.finish(b.Err()))
}

// Free gives up the builder's memory. After Array it does nothing.
func (b *StringBuilder) Free() { b.parts.Free() }
