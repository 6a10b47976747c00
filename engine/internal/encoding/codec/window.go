package codec

import (
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/kernel/bitpack"
)

// Windowed is a Chunk of one buffer in which the size alone says where each value lies, so that a few
// rows need only a few bytes. That size, `padded`, is rounded up to 8 bytes.
type Windowed interface {
	// Window returns the bytes that hold some of n values, unless that would spare little.
	Window(padded, n int, rows encoding.Rows) (window encoding.Extent, ok bool)
	// AppendWindow appends the rows, given those bytes and where they start.
	AppendWindow(dst *values.Builder, window []byte, start, padded int, rows encoding.Rows) error
}

func (c flat) Window(padded, n int, rows encoding.Rows) (encoding.Extent, bool) {
	width := c.bits / 8
	window := encoding.Extent{Start: rows.Start() * width, End: rows.End() * width}
	return window, 4*(rows.End()-rows.Start()) <= n && c.bits%8 == 0 && padded == (n*width+7)&^7
}

func (c flat) AppendWindow(dst *values.Builder, window []byte, _, _ int, rows encoding.Rows) error {
	if dst.Bits != c.bits {
		return ErrMismatch
	}
	dst.AppendFixed(window, rows.From(rows.Start()))
	return nil
}

// Narrower groups, and those of which more rows are wanted, are read whole at no more cost.
const leastWindowedWidth, mostWindowedRows = 4, 8

func (c packedInline) Window(padded, n int, rows encoding.Rows) (encoding.Extent, bool) {
	width, word := padded/bitpack.PackedBytes(1), c.bits/8
	if rows.Len() > mostWindowedRows || n > bitpack.GroupSize || width < leastWindowedWidth || width > c.bits ||
		padded != bitpack.PackedBytes(width)+8 {
		return encoding.Extent{}, false
	}
	start, end := c.extent(width, rows)
	return encoding.Extent{Start: word + start, End: word + end}, rows.Len() == 1 || 4*(end-start) <= padded
}

// extent returns the bytes of a group that hold some rows. Those of neighbours mostly lie together.
func (c packedInline) extent(width int, rows encoding.Rows) (start, end int) {
	start, end = bitpack.Window(c.bits, width, rows.Start())
	if lanes := bitpack.GroupSize / c.bits; rows.Start()^(rows.End()-1) < lanes { // They are in neighbouring words.
		return start, end + (rows.End()-1-rows.Start())*c.bits/8
	}
	for i := 1; i < rows.Len(); i++ {
		from, to := bitpack.Window(c.bits, width, rows.At(i))
		start, end = min(start, from), max(end, to)
	}
	return start, end
}

func (c packedInline) AppendWindow(dst *values.Builder, window []byte, start, padded int, rows encoding.Rows) error {
	if dst.Bits != c.bits {
		return ErrMismatch
	}
	appendEach(dst, window, start-c.bits/8, padded/bitpack.PackedBytes(1), rows)
	return nil
}
