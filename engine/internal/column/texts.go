package column

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/mem"
)

// Texts reads the rows of a string or binary array of any kind of offsets, without a call a row.
// An array of one row has that value in every row.
type Texts struct {
	Data   []byte
	narrow []int32
	wide   []int64
	mask   int
}

// TextsOf views a string, binary or fixed-size binary array.
func TextsOf(a arrow.Array) *Texts {
	t := &Texts{mask: RowMask(a)}
	switch kind, width := layoutOf(a.DataType()); kind {
	case bytesLayout:
		rows := StringsOf[int32](a)
		t.narrow, t.Data = rows.Offsets, rows.Data
	case largeBytesLayout:
		rows := StringsOf[int64](a)
		t.wide, t.Data = rows.Offsets, rows.Data
	default:
		s := sourceOf(a.Data())
		t.wide, t.Data = make([]int64, a.Len()+1), s.buffer(1)
		for row := range t.wide {
			t.wide[row] = int64((s.first + row) * width)
		}
	}
	return t
}

// OneText has one value in every row, with room after it for a kernel to read past its end.
func OneText(value string) *Texts {
	return &Texts{Data: append(make([]byte, 0, len(value)+mem.Slack), value...), wide: []int64{0, int64(len(value))}}
}

// RowMask is what to AND a row with to find it in an array that may be a constant of one row.
func RowMask(a arrow.Array) int {
	if a.Len() == 1 {
		return 0
	}
	return -1
}

// IsConstant reports whether all rows are the same one.
func (t *Texts) IsConstant() bool { return t.mask == 0 }

// At returns the bytes of a row.
func (t *Texts) At(row int) []byte {
	row &= t.mask
	if t.wide != nil {
		return t.Data[t.wide[row]:t.wide[row+1]]
	}
	return t.Data[t.narrow[row]:t.narrow[row+1]]
}

// Start returns where a row of the array itself starts in Data. The row after the last starts where that ends.
func (t *Texts) Start(row int) int {
	if t.wide != nil {
		return int(t.wide[row])
	}
	return int(t.narrow[row])
}

// All returns the bytes of all rows.
func (t *Texts) All() []byte { return t.Data[t.Start(0):t.Start(len(t.narrow)+len(t.wide)-1)] }

// EqualTo fills a bitmap with the array's own rows that have a value.
func (t *Texts) EqualTo(value []byte, bitmap []byte) {
	if t.wide != nil {
		equalTo(Strings[int64]{t.wide, t.Data}, value, bitmap)
	} else {
		equalTo(Strings[int32]{t.narrow, t.Data}, value, bitmap)
	}
}

// equalTo compares sizes and the last 8 bytes at once, with one branch that is rarely taken.
func equalTo[O offset](s Strings[O], value []byte, bitmap []byte) {
	var padded [8]byte
	kept := min(len(value), 8)
	copy(padded[8-kept:], value[len(value)-kept:])
	tail, mask := binary.LittleEndian.Uint64(padded[:]), ^(^uint64(0) >> (8 * kept))
	clear(bitmap)
	start := s.Offsets[0]
	for row, end := range s.Offsets[1:] {
		differs := uint64(int(end-start) ^ len(value))
		if end >= 8 {
			differs |= binary.LittleEndian.Uint64(s.Data[end-8:end])&mask ^ tail
		}
		if differs == 0 && bytes.Equal(s.Data[start:end], value) {
			SetBit(bitmap, row)
		}
		start = end
	}
}

// Offsets returns the array's offsets, counted from its first row, in a block from mem.
func (t *Texts) Offsets() []byte {
	if t.wide != nil {
		return rebased(t.wide)
	}
	return rebased(t.narrow)
}

func rebased[O offset](offsets []O) []byte {
	out, first := mem.AllocOf[O](len(offsets)), offsets[0]
	if first == 0 {
		copy(out, offsets)
		return mem.Bytes(out)
	}
	for i, at := range offsets {
		out[i] = at - first
	}
	return mem.Bytes(out)
}

// ErrNull is what a function that computes a row gives for a null.
var ErrNull = errors.New("null")

// A Speller gives the bytes of a row. It may append them to room, which is empty, or return any others.
type Speller func(room []byte, row int) ([]byte, error)

// Spell fills in the offsets and bytes of a string or binary array, for the rows that are set in its Validity.
// It starts with space for so many bytes. More than `most` in a value, or than `total` in all, are ErrOverflow.
func (p *Parts) Spell(space, most, total int, spell Speller) error {
	p.Bytes = mem.Alloc(space)[:0]
	if kind, _ := layoutOf(p.Type); kind == largeBytesLayout {
		return spellRows(p, allocOffsets[int64](p), most, total, spell)
	}
	return spellRows(p, allocOffsets[int32](p), most, min(total, 1<<31-1), spell)
}

func spellRows[O offset](p *Parts, ends []O, most, total int, spell Speller) error {
	// Short values are copied in one move of this size. The room has at least as much to spare.
	const short = 32
	data, size, valid := p.Bytes[:cap(p.Bytes)-mem.Slack], 0, p.Validity
	for row := range ends {
		if !Bit(valid, row) {
			ends[row] = O(size)
			continue
		}
		value, err := spell(data[size:size:len(data)], row)
		if err != nil {
			if !errors.Is(err, ErrNull) {
				return err
			}
			ClearBit(valid, row)
			value = nil
		}
		end := size + len(value)
		if len(value) > most || end > total {
			return overflow(p.Type)
		}
		switch {
		case len(value) == 0:
		case end > len(data):
			p.Bytes = append(mem.Reserve(p.Bytes[:size], 2*len(value)), value...)
			data = p.Bytes[:cap(p.Bytes)-mem.Slack]
		case &value[0] == &data[size]:
		case len(value) <= short && cap(value) >= short:
			mem.Move32(data[size:size+short], value[:short])
		default:
			copy(data[size:], value)
		}
		ends[row], size = O(end), end
	}
	p.Bytes = p.Bytes[:size]
	return nil
}
