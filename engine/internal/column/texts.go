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

// equalTo compares sizes and the last 8 bytes at once. That settles a short value without a branch on the result.
func equalTo[O offset](s Strings[O], value []byte, bitmap []byte) {
	var padded [8]byte
	kept := min(len(value), 8)
	copy(padded[8-kept:], value[len(value)-kept:])
	tail, mask := binary.LittleEndian.Uint64(padded[:]), ^(^uint64(0) >> (8 * kept))
	clear(bitmap)
	start, long := s.Offsets[0], len(value) > 8
	for first := 1; first < len(s.Offsets); first += 8 {
		var eight uint64
		for place, end := range s.Offsets[first:min(first+8, len(s.Offsets))] {
			differs := uint64(int(end-start) ^ len(value))
			if end >= 8 {
				differs |= binary.LittleEndian.Uint64(s.Data[end-8:end])&mask ^ tail
			}
			if (long || end < 8) && differs == 0 && !bytes.Equal(s.Data[start:end], value) {
				differs = 1
			}
			eight, start = eight|((differs|-differs)>>63^1)<<(place&7), end
		}
		bitmap[first/8] = byte(eight)
	}
}

// headBytes is how much of a text its head has. Below those comes its size, or one more than this if it is longer.
const headBytes = 7

// IsWholeHead reports whether only one text has a head.
func IsWholeHead(head uint64) bool { return uint8(head) <= headBytes }

// Heads returns a word for each of so many rows, in a block from mem. Those that differ order as their texts do.
func (t *Texts) Heads(rows int) []uint64 {
	out := mem.AllocOf[uint64](rows)
	switch {
	case t.mask == 0:
		head := HeadOf(t.At(0))
		for row := range out {
			out[row] = head
		}
	case t.wide != nil:
		headsOf(out, t.Data, t.wide)
	default:
		headsOf(out, t.Data, t.narrow)
	}
	return out
}

// HeadOf is Heads for one text.
func HeadOf(text []byte) uint64 {
	var padded [8]byte
	copy(padded[:headBytes], text)
	return binary.BigEndian.Uint64(padded[:]) | uint64(min(len(text), headBytes+1))
}

// headMasks has the bits of each size of text.
var headMasks = func() (masks [16]uint64) {
	for size := range masks {
		masks[size] = ^(^uint64(0) >> (8 * min(size, headBytes)))
	}
	return masks
}()

func headsOf[O offset](out []uint64, data []byte, offsets []O) {
	for len(out) > 0 && int(offsets[len(out)-1])+8 > cap(data) { // A word from these would reach past the buffer.
		last := len(out) - 1
		out[last], out = HeadOf(data[offsets[last]:offsets[last+1]]), out[:last]
	}
	start := int(offsets[0])
	for row, end := range offsets[1:][:len(out)] {
		size := uint64(int(end) - start)
		size += (headBytes + 1 - size) & uint64(int64(headBytes+1-size)>>63)
		out[row], start = binary.BigEndian.Uint64(data[start:start+8])&headMasks[size&15]|size, int(end)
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
