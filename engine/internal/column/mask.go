package column

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lance_go/engine/internal/mem"
)

// NewBitmap copies n bits of src, from bit `from`, into a block from mem. A nil src counts as all set.
func NewBitmap(src []byte, from, n int) []byte {
	out := mem.Alloc(BitmapBytes(n))
	switch {
	case src == nil:
		clear(out)
		InvertBits(out, n)
	case from&7 == 0:
		copy(out, src[from>>3:])
		ClearTail(out, n)
	default:
		CopyBits(out, 0, src, from, n)
	}
	return out
}

// ValidRows returns a bitmap from mem of the rows that are not null.
func ValidRows(a arrow.Array) []byte {
	if a.DataType().ID() == arrow.NULL {
		return mem.Zeroed(BitmapBytes(a.Len()))
	}
	bitmap, first := Validity(a)
	return NewBitmap(bitmap, first, a.Len())
}

// TrueRows returns a bitmap from mem of a boolean array's values. That of a null is arbitrary.
func TrueRows(a arrow.Array) []byte {
	s := sourceOf(a.Data())
	return NewBitmap(s.buffer(1), s.first, a.Len())
}

// combineBits sets dst to (dst ^ flipDst) & (src ^ flipSrc), flipped as dst was.
func combineBits(dst, src []byte, flipDst, flipSrc uint64) {
	src = src[:len(dst)]
	le := binary.LittleEndian
	combined := func(dst, src []byte) uint64 { return (le.Uint64(dst)^flipDst)&(le.Uint64(src)^flipSrc) ^ flipDst }
	for ; len(dst) >= 32 && len(src) >= 32; dst, src = dst[32:], src[32:] {
		w, x := combined(dst, src), combined(dst[8:16], src[8:16])
		y, z := combined(dst[16:24], src[16:24]), combined(dst[24:32], src[24:32])
		le.PutUint64(dst, w)
		le.PutUint64(dst[8:16], x)
		le.PutUint64(dst[16:24], y)
		le.PutUint64(dst[24:32], z)
	}
	for ; len(dst) >= 8; dst, src = dst[8:], src[8:] {
		le.PutUint64(dst, combined(dst, src))
	}
	for i := range dst {
		dst[i] = (dst[i]^byte(flipDst))&(src[i]^byte(flipSrc)) ^ byte(flipDst)
	}
}

// AndBits clears the bits of dst that are clear in src.
func AndBits(dst, src []byte) { combineBits(dst, src, 0, 0) }

// AndNotBits clears the bits of dst that are set in src.
func AndNotBits(dst, src []byte) { combineBits(dst, src, 0, ^uint64(0)) }

// OrBits sets the bits of dst that are set in src.
func OrBits(dst, src []byte) { combineBits(dst, src, ^uint64(0), ^uint64(0)) }

// AnyBit reports whether a bitmap has a set bit. Those after its last row must be clear.
func AnyBit(bitmap []byte) bool {
	for len(bitmap) >= 8 && binary.LittleEndian.Uint64(bitmap) == 0 {
		bitmap = bitmap[8:]
	}
	return slices.ContainsFunc(bitmap, func(b byte) bool { return b != 0 })
}

// InvertBits flips the first n bits, and clears the rest of their last byte.
func InvertBits(bitmap []byte, n int) {
	rest := bitmap[:BitmapBytes(n)]
	for ; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, ^binary.LittleEndian.Uint64(rest))
	}
	for i := range rest {
		rest[i] = ^rest[i]
	}
	ClearTail(bitmap, n)
}

// KeepValid clears the bits of the rows that are null.
func KeepValid(bitmap []byte, a arrow.Array) {
	if a.NullN() > 0 {
		valid := ValidRows(a)
		AndBits(bitmap, valid)
		mem.Free(valid)
	}
}

// Masked returns an array with the same values, but null wherever a bit is clear.
func Masked(a arrow.Array, bitmap []byte) arrow.Array {
	data := a.Data()
	if a.DataType().ID() == arrow.NULL || CountBits(bitmap, a.Len()) == a.Len() {
		a.Retain()
		return a
	}
	valid := ValidRows(a)
	defer mem.Free(valid)
	AndBits(valid, bitmap)
	shifted := mem.Zeroed(BitmapBytes(data.Offset() + a.Len()))
	CopyBits(shifted, data.Offset(), valid, 0, a.Len())
	buffers := slices.Clone(data.Buffers())
	buffers[0] = mem.Buffer(shifted)
	defer buffers[0].Release()
	return Adopt(rebuilt(data, a.DataType(), buffers, data.Children(), a.Len()-CountBits(valid, a.Len())))
}

// WithoutNulls returns the rows that are valid.
func WithoutNulls(a arrow.Array) (arrow.Array, error) {
	if a.NullN() == 0 {
		a.Retain()
		return a, nil
	}
	valid, buffers := ValidRows(a), slices.Clone(a.Data().Buffers())
	defer mem.Free(valid)
	buffers[0] = nil // Or Filter would pick the bits too, which are all set.
	bare := Adopt(rebuilt(a.Data(), a.DataType(), buffers, a.Data().Children(), 0))
	defer bare.Release()
	return Filter(bare, valid)
}

func rebuilt(like arrow.ArrayData, t arrow.DataType, buffers []*memory.Buffer, children []arrow.ArrayData, nulls int) *array.Data {
	data := array.NewData(t, like.Len(), buffers, children, nulls, like.Offset())
	if t.ID() == arrow.DICTIONARY {
		data.SetDictionary(like.Dictionary())
	}
	return data
}

// Retyped returns the same buffers as another type that has no children.
func Retyped(a arrow.Array, t arrow.DataType) arrow.Array {
	return Adopt(rebuilt(a.Data(), t, a.Data().Buffers(), nil, a.NullN()))
}

// Member returns a child of a struct array, null wherever the struct is.
func Member(a *array.Struct, i int) arrow.Array {
	valid := ValidRows(a)
	defer mem.Free(valid)
	return Masked(a.Field(i), valid)
}

// Repeat returns n copies of an array's first row.
func Repeat(a arrow.Array, n int) (arrow.Array, error) {
	zeros := mem.Zeroed(4 * n)
	defer mem.Free(zeros)
	return Take(a, mem.View[uint32](zeros))
}

// OnHeap copies an array to the Go heap, where it needs no Release. Such an array must never be exported.
func OnHeap(a arrow.Array) arrow.Array { return array.MakeFromData(onHeap(a.Data())) }

func onHeap(data arrow.ArrayData) arrow.ArrayData {
	buffers := make([]*memory.Buffer, len(data.Buffers()))
	for i, buffer := range data.Buffers() {
		if buffer != nil {
			buffers[i] = memory.NewBufferBytes(slices.Clone(buffer.Bytes()))
		}
	}
	var children []arrow.ArrayData
	for _, child := range data.Children() {
		children = append(children, onHeap(child))
	}
	copied := rebuilt(data, data.DataType(), buffers, children, data.NullN())
	if data.DataType().ID() == arrow.DICTIONARY {
		copied.SetDictionary(onHeap(data.Dictionary()))
	}
	return copied
}
