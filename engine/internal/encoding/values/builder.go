// Package values collects what the decoders produce for one leaf column, in the pooled buffers that
// its Arrow array will own.
package values

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/schema"
)

// ErrTooLarge says that the rows asked for do not fit one array, or their Allowance. Fewer rows may.
var ErrTooLarge = errs.Unsupported.Errorf("a value is too large for an Arrow array")

// ErrBadOffsets says that offsets do not describe values.
var ErrBadOffsets = errs.Corrupt.Errorf("a value's offsets run backwards or past their buffer")

// No guess reserves more than this. Past it, buffers grow as values really come.
const mostGuessedBytes = 256 << 20

// Builder gathers values of one type. Which fields it uses depends on the type.
type Builder struct {
	Type  arrow.DataType
	Count int
	// Bits is the size of a fixed-width value. A fixed-size list counts as one wide value.
	Bits int
	// Data holds fixed-width values of whole bytes, the bytes of variable-width ones, or 32-bit codes.
	Data []byte
	// ItemMasks holds the validity of a fixed-size list's items, the outermost depth first.
	ItemMasks []Mask
	// Members are the children of a packed struct.
	Members []*Builder

	variable bool
	flags    Mask     // fixed-width values that are not whole bytes
	offsets  []uint32 // Count+1 of them, if variable
	limit    int      // on len(Data), if variable
	room     int      // see Restrict
	entries  *entries // if the type is a dictionary
}

// NewBuilder returns a builder that expects about `rows` values.
func NewBuilder(t arrow.DataType, rows int) *Builder {
	b := new(Builder)
	b.Start(t, rows)
	return b
}

// Start makes a new builder in the place of one that holds no memory.
func (b *Builder) Start(t arrow.DataType, rows int) {
	*b = Builder{Type: t, room: math.MaxInt}
	switch t := t.(type) {
	case *arrow.StructType:
		for i := range t.NumFields() {
			b.Members = append(b.Members, NewBuilder(t.Field(i).Type, rows))
		}
	case *arrow.DictionaryType:
		b.Bits, b.entries = 32, &entries{ordered: t.Ordered}
	case arrow.BinaryDataType:
		b.variable, b.limit = true, math.MaxInt32
		if arrow.IsLargeBinaryLike(t.ID()) {
			b.limit = math.MaxUint32
		}
		b.offsets = append(mem.AllocOf[uint32](min(rows, mostGuessedBytes/4) + 1)[:0], 0)
	default:
		b.Bits, _ = schema.FixedBits(t)
		for list, ok := t.(*arrow.FixedSizeListType); ok; list, ok = list.Elem().(*arrow.FixedSizeListType) {
			b.ItemMasks = append(b.ItemMasks, Mask{})
		}
	}
	if b.Bits > 0 && b.Bits%8 == 0 {
		b.Data = mem.Alloc(min(rows, mostGuessedBytes/(b.Bits/8)) * (b.Bits / 8))[:0]
	}
}

// Free releases whatever Finish has not handed over.
func (b *Builder) Free() {
	mem.Free(b.Data)
	mem.FreeOf(b.offsets)
	b.Data, b.offsets = nil, nil
	b.flags.Free()
	for i := range b.ItemMasks {
		b.ItemMasks[i].Free()
	}
	for _, member := range b.Members {
		member.Free()
	}
	b.entries.free()
	b.entries = nil
}

// IsVariable reports whether the values are strings or bytes of any length.
func (b *Builder) IsVariable() bool { return b.variable }

// Grow adds n fixed-width values of whole bytes, and returns them for the caller to fill.
func (b *Builder) Grow(n int) []byte {
	kept := len(b.Data)
	b.Data, b.Count = mem.Extend(b.Data, n*(b.Bits/8)), b.Count+n
	return b.Data[kept:]
}

// AppendFixed appends the chosen rows of from, which must hold them.
func (b *Builder) AppendFixed(from []byte, rows encoding.Rows) {
	switch width := b.Bits / 8; {
	case b.Bits%8 != 0:
		b.flags.AppendRows(from, b.Bits, rows)
		b.Count += rows.Len()
	case rows.IsSpan():
		copy(b.Grow(rows.Len()), from[rows.Start()*width:])
	default:
		picks, shift := rows.Picks()
		gather.Fixed(b.Grow(len(picks)), from, width, picks, shift)
	}
}

// AppendBlank appends n zeros or empty values, as the slots of nulls.
func (b *Builder) AppendBlank(n int) {
	switch {
	case b.Members != nil:
		for _, member := range b.Members {
			member.AppendBlank(n)
		}
		b.Count += n
	case b.variable:
		// Eight ends are stored at a time, so the last may reach into the block's slack.
		ends, two := mem.View[[4]uint64](mem.Bytes(b.GrowEnds(n)))[:(n+7)/8], uint64(len(b.Data))*(1<<32+1)
		for i := range ends {
			eight := &ends[i]
			eight[0], eight[1], eight[2], eight[3] = two, two, two, two
		}
	case b.Bits%8 != 0:
		b.flags.Repeat(false, n*b.Bits)
		b.Count += n
	case b.Bits == 0:
		b.Count += n
	default:
		clear(b.Grow(n))
	}
}

// GrowEnds adds n variable-width values, and returns their end offsets in Data for the caller to fill.
func (b *Builder) GrowEnds(n int) []uint32 {
	if len(b.offsets)+n+mem.Slack/4 > cap(b.offsets) {
		b.offsets = mem.View[uint32](mem.Reserve(mem.Bytes(b.offsets), 4*n))
	}
	b.offsets, b.Count = b.offsets[:len(b.offsets)+n], b.Count+n
	return b.offsets[len(b.offsets)-n:]
}

// Reserve makes room in Data for exactly `size` more bytes of variable-width values.
func (b *Builder) Reserve(size int) error {
	if len(b.Data)+size > b.limit {
		return ErrTooLarge
	}
	b.Data = mem.Reserve(b.Data, size)
	return nil
}

// ReserveAtMost is Reserve where the true size is known only after decoding. Finish checks that.
func (b *Builder) ReserveAtMost(size int) error {
	if len(b.Data) > b.limit || len(b.Data)+size > math.MaxUint32 {
		return ErrTooLarge
	}
	b.Data = mem.Reserve(b.Data, size)
	return nil
}

// Expect makes room for a guess at the bytes of all variable-width values, so that they need not move.
func (b *Builder) Expect(size int) {
	if b.variable {
		b.Data = mem.Reserve(b.Data, min(size, b.limit, mostGuessedBytes))
	}
}

// EndValue makes one value of the bytes added to Data since the last.
func (b *Builder) EndValue() { b.GrowEnds(1)[0] = uint32(len(b.Data)) }

// AppendValue appends one variable-width value.
func (b *Builder) AppendValue(value []byte) error {
	if err := b.Reserve(len(value)); err != nil {
		return err
	}
	b.Data = append(b.Data, value...)
	b.EndValue()
	return nil
}

// AppendVariable appends the chosen rows, where row i is from[offsets[i]:offsets[i+1]]. It checks the offsets.
func (b *Builder) AppendVariable(from []byte, offsets []uint32, rows encoding.Rows) error {
	if !rows.IsSpan() {
		picks, shift := rows.Picks()
		return b.appendPicks(from, offsets, picks, shift)
	}
	first, last := offsets[rows.Start()], offsets[rows.End()]
	if int(last) > len(from) || !gather.Ascend(offsets[rows.Start():rows.End()+1]) {
		return ErrBadOffsets
	}
	if err := b.Reserve(int(last - first)); err != nil {
		return err
	}
	gather.Shift(b.GrowEnds(rows.Len()), offsets[rows.Start()+1:rows.End()+1], uint32(len(b.Data))-first)
	b.Data = append(b.Data, from[first:last]...)
	return nil
}

func (b *Builder) appendPicks(from []byte, offsets, picks []uint32, shift uint32) error {
	size, ok := gather.Size(offsets, len(from), picks, shift)
	if !ok {
		return ErrBadOffsets
	}
	if err := b.Reserve(size); err != nil {
		return err
	}
	b.Data = gather.Variable(b.Data, b.GrowEnds(len(picks)), from, offsets, picks, shift)
	return nil
}

// Offsets returns the Count+1 offsets of the variable-width values so far.
func (b *Builder) Offsets() []uint32 { return b.offsets }

// Reset empties a builder of fixed-width values, and keeps its room.
func (b *Builder) Reset() { b.Data, b.Count = b.Data[:0], 0 }
