package encode

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

// values are the slots of a page without their nulls, and the codec that names them as they are.
type values struct {
	count int
	codec *pb.Codec
	data  []byte

	bits  int        // of each fixed-width value, from bit 0 of data on
	masks []itemMask // of a fixed-size list, outermost first

	offsets     []uint32 // into data, for variable-width values
	offsetBytes int      // how wide the file has them
	text        bool
}

// itemMask is the validity of one depth of a fixed-size list.
type itemMask struct {
	bitmap   []byte
	perValue int
}

func (v *values) variable() bool { return v.offsets != nil }

// scalar reports whether the values are not made of parts.
func (v *values) scalar() bool { return v.codec.GetFlat() != nil || v.codec.GetVariable() != nil }

// words reports whether the values are of a size that bit packing and runs take.
func (v *values) words() bool {
	return v.codec.GetFlat() != nil && (v.bits == 8 || v.bits == 16 || v.bits == 32 || v.bits == 64)
}

// at returns a value of whole bytes.
func (v *values) at(i int) []byte { return v.span(i, i+1) }

// span returns the bytes of the values from start up to end.
func (v *values) span(start, end int) []byte {
	if v.variable() {
		return v.data[v.offsets[start]:v.offsets[end]]
	}
	return v.data[start*v.bits/8 : end*v.bits/8]
}

func (v *values) size() int { return len(v.span(0, v.count)) }

// stretchEnd returns where a run of values ends that takes at most so many bytes, or else is one value.
func (v *values) stretchEnd(start int, bytes uint32) int {
	past, _ := slices.BinarySearch(v.offsets[start+1:v.count+1], v.offsets[start]+min(bytes, ^v.offsets[start]))
	return start + max(past, 1)
}

func (v *values) longest() int {
	if !v.variable() {
		return v.bits / 8
	}
	var longest uint32
	for i, end := range v.offsets[1:] {
		longest = max(longest, end-v.offsets[i])
	}
	return int(longest)
}

func fixedValues(data []byte, count, bits int) *values {
	return &values{count: count, codec: flatCodec(bits), data: data, bits: bits}
}

// Encodings make values a little longer at worst, and positions within a page must still fit 32 bits.
const mostVariableBytes = math.MaxUint32 - 1<<28

// valuesOf views an array that is neither a dictionary nor nested, fixed-size lists aside.
func (e *encoder) valuesOf(a arrow.Array) (*values, error) {
	switch id := a.DataType().ID(); id {
	case arrow.STRING, arrow.BINARY:
		view := column.StringsOf[int32](a)
		offsets := mem.View[uint32](mem.Bytes(view.Offsets))
		return &values{count: a.Len(), codec: variableCodec(4), data: view.Data, offsets: offsets, offsetBytes: 4, text: id == arrow.STRING}, nil
	case arrow.LARGE_STRING, arrow.LARGE_BINARY:
		view := column.StringsOf[int64](a)
		first, last := view.Offsets[0], view.Offsets[a.Len()]
		if last-first > mostVariableBytes {
			return nil, errs.Invalid.Errorf("a row of %d bytes is too large for anything but a blob column", last-first)
		}
		offsets := allocWords[uint32](&e.temp, a.Len()+1)
		for i, at := range view.Offsets {
			offsets[i] = uint32(at - first)
		}
		return &values{count: a.Len(), codec: variableCodec(8), data: view.Data[first:], offsets: offsets, offsetBytes: 8, text: id == arrow.LARGE_STRING}, nil
	}
	return e.fixedValuesOf(a), nil
}

// withEmptyNulls leaves out the bytes that Arrow lets a null keep, such as those of a value that was masked.
func (e *encoder) withEmptyNulls(v *values, present []byte) *values {
	if column.NullsAreEmpty(v.offsets, present) {
		return v
	}
	kept, slots := *v, column.AllocIndices(present, v.count)
	defer mem.FreeOf(slots)
	ends := mem.AllocOf[uint32](len(slots) + 1)
	defer mem.FreeOf(ends)
	ends[0], kept.data = 0, gather.Variable(e.temp.alloc(v.size())[:0], ends[1:], v.data, v.offsets, slots, 0)
	kept.offsets = allocWords[uint32](&e.temp, v.count+1)
	kept.offsets[0] = 0
	for slot, passed := 0, 0; slot < v.count; slot++ {
		passed += int(present[slot>>3] >> (slot & 7) & 1)
		kept.offsets[slot+1] = ends[passed]
	}
	return &kept
}

func (e *encoder) fixedValuesOf(a arrow.Array) *values {
	bits, _ := schema.FixedBits(a.DataType())
	switch list, isList := a.DataType().(*arrow.FixedSizeListType); {
	case isList:
		return e.fixedListValues(a, int(list.Len()))
	case bits == 0 || a.Len() == 0:
		return fixedValues(nil, a.Len(), bits)
	case bits == 1:
		return fixedValues(e.bitsFrom(a.Data().Buffers()[1].Bytes(), a.Data().Offset(), a.Len()), a.Len(), 1)
	}
	return fixedValues(a.Data().Buffers()[1].Bytes()[a.Data().Offset()*bits/8:][:a.Len()*bits/8], a.Len(), bits)
}

func (e *encoder) fixedListValues(list arrow.Array, dimension int) *values {
	items := e.temp.hold(column.Child(list, 0))
	v, validity := e.fixedValuesOf(items), e.validityOf(items)
	if nullCount(items) == items.Len() && items.DataType().ID() != arrow.FIXED_SIZE_LIST && e.format != schema.Format20 && !e.Field().IsPacked() {
		v = &values{codec: constantCodec()}
	}
	if validity != nil {
		v.masks = append([]itemMask{{validity, 1}}, v.masks...)
	}
	for i := range v.masks {
		v.masks[i].perValue *= dimension
	}
	v.count, v.bits, v.codec = list.Len(), v.bits*dimension, fixedListCodec(dimension, v.codec, validity != nil)
	return v
}

func (e *encoder) bitsFrom(bitmap []byte, first, count int) []byte {
	aligned := e.temp.alloc(column.BitmapBytes(count))
	column.CopyBits(aligned, 0, bitmap, first, count)
	return aligned
}

// validityOf returns a bitmap that starts at bit 0, or nil if no row is null.
func (e *encoder) validityOf(a arrow.Array) []byte {
	switch nullCount(a) {
	case 0:
		return nil
	case a.Len():
		return e.temp.zeroed(column.BitmapBytes(a.Len()))
	}
	return e.temp.own(column.CopyValidity(a))
}

func nullCount(a arrow.Array) int {
	if a.DataType().ID() == arrow.NULL {
		return a.Len()
	}
	return a.NullN()
}
