package values

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/mem"
)

// Mask is a growing bitmap. As validity it is written only where there may be nulls: SetUpTo fills the gaps.
type Mask struct {
	bits []byte // the tail of the last byte is clear
	size int
}

// grow adds n clear bits.
func (m *Mask) grow(n int) {
	kept := len(m.bits)
	m.size += n
	m.bits = mem.Extend(m.bits, (m.size+7)/8-kept)
	clear(m.bits[kept:])
}

// Repeat appends one bit n times.
func (m *Mask) Repeat(set bool, n int) {
	m.grow(n)
	if set && n > 0 {
		first, last := (m.size-n)/8, len(m.bits)-1
		m.bits[first] |= 0xFF << ((m.size - n) % 8)
		memory.Set(m.bits[first+1:], 0xFF)
		m.bits[last] &= 0xFF >> (-m.size & 7)
	}
}

// SetUpTo appends set bits until there are n.
func (m *Mask) SetUpTo(n int) {
	if n > m.size {
		m.Repeat(true, n-m.size)
	}
}

// Clear makes bit i, which lies past the end, the last bit and a null.
func (m *Mask) Clear(i int) {
	m.SetUpTo(i)
	m.grow(1)
}

// Unset makes a null of bit i, which the mask already has.
func (m *Mask) Unset(i int) { m.bits[i/8] &^= 1 << (i % 8) }

// Set makes bit i, which the mask already has, valid.
func (m *Mask) Set(i int) { column.SetBit(m.bits, i) }

// And makes a null of every bit that is one in another validity.
func (m *Mask) And(other *Mask) {
	m.SetUpTo(other.size)
	other.SetUpTo(m.size)
	column.AndBits(m.bits, other.bits)
}

// Or keeps only the nulls that another validity has too.
func (m *Mask) Or(other *Mask) {
	m.SetUpTo(other.size)
	other.SetUpTo(m.size)
	column.OrBits(m.bits, other.bits)
}

// IsNull reports whether bit i is clear. Bits past the end count as set.
func (m *Mask) IsNull(i int) bool { return i < m.size && !bitutil.BitIsSet(m.bits, i) }

// Nulls visits the clear bits.
func (m *Mask) Nulls() iter.Seq[int] { return column.ClearBits(m.bits, m.size) }

// AppendBits appends n bits of from, starting at bit `start`.
func (m *Mask) AppendBits(from []byte, start, n int) {
	at := m.size
	m.grow(n)
	if at%8 == 0 && start%8 == 0 {
		whole := copy(m.bits[at/8:], from[start/8:][:n/8]) * 8
		at, start, n = at+whole, start+whole, n-whole
	}
	room := m.bits[:cap(m.bits)]
	for ; n > 0; at, start, n = at+56, start+56, n-56 {
		var word [8]byte
		copy(word[:], from[start/8:])
		piece := binary.LittleEndian.Uint64(word[:]) >> (start % 8) & (1<<min(n, 56) - 1)
		binary.LittleEndian.PutUint64(room[at/8:], uint64(room[at/8])&(1<<(at%8)-1)|piece<<(at%8))
	}
}

// AppendRows appends the chosen rows of a bitmap that has `width` bits a row.
func (m *Mask) AppendRows(from []byte, width int, rows encoding.Rows) {
	if width != 1 || rows.IsSpan() {
		for start, end := range rows.Runs() {
			m.AppendBits(from, start*width, (end-start)*width)
		}
		return
	}
	picks, shift := rows.Picks()
	m.appendPicks(from, picks, shift)
}

func (m *Mask) appendPicks(from []byte, picks []uint32, shift uint32) {
	const piece = 56 // so that it fits a word at any bit of a byte
	at := uint(m.size)
	m.grow(len(picks))
	for some := range slices.Chunk(picks, piece) {
		var word uint64
		for _, pick := range slices.Backward(some) {
			pick += shift
			word = word<<1 | uint64(from[pick/8]>>(pick%8)&1)
		}
		room := m.bits[at/8 : cap(m.bits)]
		binary.LittleEndian.PutUint64(room, uint64(room[0])&(1<<(at%8)-1)|word<<(at%8))
		at += piece
	}
}

// Thin keeps every step-th of the first n bits.
func (m *Mask) Thin(step, n int) {
	var thinned Mask
	for i := 0; i < min(n, m.size); i += step {
		if m.IsNull(i) {
			thinned.Clear(i / step)
		}
	}
	m.Free()
	*m = thinned
}

// Validity hands the mask over as the validity of n values: nil if none is null.
func (m *Mask) Validity(n int) (bitmap []byte, nulls int) {
	if m.size > 0 {
		m.SetUpTo(n)
		if m.bits = m.bits[:(n+7)/8]; n%8 != 0 {
			m.bits[n/8] &= 1<<(n%8) - 1
		}
		nulls = n - bitutil.CountSetBits(m.bits, 0, n)
	}
	if nulls > 0 {
		bitmap, m.bits = m.bits, nil
	}
	m.Free()
	return bitmap, nulls
}

// Free empties the mask.
func (m *Mask) Free() {
	mem.Free(m.bits)
	*m = Mask{}
}
