package column

import (
	"math"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/errs"
	gatherkernel "lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/mem"
)

// Take returns the rows at the given indices, which may repeat and come in any order.
func Take(a arrow.Array, indices []uint32) (arrow.Array, error) {
	if err := checkIndices(indices, a.Len()); err != nil {
		return nil, err
	}
	return adopted(take(sourceOf(a.Data()), indices))
}

func checkIndices(indices []uint32, rows int) error {
	if !gatherkernel.Below(indices, rows) {
		return errs.OutOfRange.Errorf("row %d is out of range for %d rows", slices.Max(indices), rows)
	}
	return nil
}

// Filter returns the rows whose bit is set.
func Filter(a arrow.Array, bitmap []byte) (arrow.Array, error) {
	count := CountBits(bitmap, a.Len())
	if count == a.Len() {
		a.Retain()
		return a, nil
	}
	kept := selectionOf(bitmap, a.Len(), count)
	defer kept.free()
	return kept.apply(a)
}

// selection is the set bits of a bitmap: as runs if those are long, and else one by one.
type selection struct {
	indices []uint32
	runs    []span
	rows    int
}

const longRun = 24

func selectionOf(bitmap []byte, n, count int) selection {
	if (n-count+1)*longRun > count {
		return selection{indices: Indices(bitmap, n, mem.AllocOf[uint32](count)[:0])}
	}
	runs, start := make([]span, 0, n-count+1), 0
	for gap := range ClearBits(bitmap, n) {
		runs, start = appendSpan(runs, span{0, start, gap - start}), gap+1
	}
	return selection{runs: appendSpan(runs, span{0, start, n - start}), rows: count}
}

func (s selection) apply(a arrow.Array) (arrow.Array, error) {
	if s.runs != nil {
		return adopted(copySpans([]source{sourceOf(a.Data())}, s.runs, s.rows))
	}
	return adopted(take(sourceOf(a.Data()), s.indices))
}

func (s selection) free() { mem.FreeOf(s.indices) }

func take(s source, indices []uint32) (arrow.ArrayData, error) {
	kind, width := layoutOf(s.data.DataType())
	if kind == fixedListLayout || (kind == listLayout || kind == largeListLayout) && !hasShortLists(s, kind) {
		spans := make([]span, 0, len(indices))
		for _, row := range indices {
			spans = appendSpan(spans, span{0, int(row), 1})
		}
		return copySpans([]source{s}, spans, len(indices))
	}
	out := Parts{Type: s.data.DataType(), Rows: len(indices)}
	if validity := s.validity(); validity != nil {
		out.Validity = takeBits(validity, s.first, indices)
	}
	var err error
	switch kind {
	case nullLayout:
	case bitLayout:
		out.Values = takeBits(s.buffer(1), s.first, indices)
	case dictionaryLayout:
		out.Dictionary = s.data.Dictionary()
		out.Dictionary.Retain()
		fallthrough
	case fixedLayout:
		out.Values = takeFixed(s, width, indices)
		out.clearNullSlots(width)
	case bytesLayout:
		err = takeShortOffsets(&out, s, indices)
	case largeBytesLayout:
		err = takeBytes[int64](&out, s, indices)
	case listLayout:
		err = takeLists[int32](&out, s, indices)
	case largeListLayout:
		err = takeLists[int64](&out, s, indices)
	case structLayout:
		for i := 0; i < len(s.data.Children()) && err == nil; i++ {
			err = out.addChild(take(s.child(i, 1), indices))
		}
	default:
		err = unsupported(out.Type)
	}
	return out.finish(err)
}

// hasShortLists reports whether taking the items one by one is quicker than copying each list.
func hasShortLists(s source, kind layout) bool {
	const short = 8
	rows := s.data.Offset() + s.data.Len() - s.first
	if rows <= 0 {
		return false
	}
	from, to, _ := s.extent(kind, 0, rows)
	return to-from <= short*rows && to <= math.MaxInt32
}

func takeLists[O offset](out *Parts, s source, indices []uint32) error {
	offsets, ends, total := wordsOf[O](s), allocOffsets[O](out), 0
	for i, row := range indices {
		total += int(offsets[row+1] - offsets[row])
		ends[i] = O(total)
	}
	if !fits[O](total) {
		return overflow(out.Type)
	}
	items := mem.AllocOf[uint32](total)
	defer mem.FreeOf(items)
	at := 0
	for i, row := range indices {
		CountInto(items, at, int(ends[i]), uint32(offsets[row]))
		at = int(ends[i])
	}
	return out.addChild(take(s.child(0, 0), items))
}

// CountInto fills a range of a block from mem with the numbers from first on, and may overwrite eight more. Most lists
// are short, so that costs less than a mispredicted end.
func CountInto(block []uint32, at, end int, first uint32) {
	const twice = 1<<32 + 1
	for pair := uint64(first)*twice + 1<<32; ; pair, at = pair+8*twice, at+8 {
		pairs := (*[4]uint64)(unsafe.Pointer((*[8]uint32)(block[at : at+8])))
		pairs[0], pairs[1], pairs[2], pairs[3] = pair, pair+2*twice, pair+4*twice, pair+6*twice
		if at+8 >= end {
			return
		}
	}
}

func takeBits(bitmap []byte, first int, indices []uint32) []byte {
	out := mem.Alloc(BitmapBytes(len(indices)))
	done := 0
	if table := [32]byte{}; first == 0 && len(bitmap) <= len(table) {
		copy(table[:], bitmap)
		done = lanes.LookUpBits(out, indices, &table) / 8
	}
	for i := done; i < len(out); i++ {
		var eight byte
		for place, row := range indices[8*i : min(8*i+8, len(indices))] {
			at := first + int(row)
			eight |= bitmap[at>>3] >> (at & 7) & 1 << (place & 7)
		}
		out[i] = eight
	}
	return out
}

func takeFixed(s source, width int, indices []uint32) []byte {
	out := mem.Alloc(width * len(indices))
	if len(out) > 0 {
		gatherkernel.Fixed(out, s.buffer(1)[s.first*width:], width, indices, 0) // The callers have checked the indices.
	}
	return out
}

// takeFewShort serves where a few short values are each taken many times, as those of a dictionary are.
func takeFewShort(out *Parts, s source, indices []uint32) bool {
	const mostValues, leastUses = 4096, 8
	count := s.data.Offset() + s.data.Len() - s.first
	if count <= 0 || count > min(mostValues, len(indices)/leastUses) ||
		!fits[int32](len(indices)*gatherkernel.ShortValue) {
		return false
	}
	values, longest := Strings[int32]{wordsOf[int32](s), s.buffer(2)}, 0
	padded := make([]gatherkernel.Padded, count)
	for i := range padded {
		longest = max(longest, len(values.At(i)))
		if longest > gatherkernel.ShortValue {
			return false
		}
		padded[i].Length = uint32(copy(padded[i].Bytes[:], values.At(i)))
	}
	ends := mem.View[uint32](mem.Bytes(allocOffsets[int32](out)))
	// The callers have checked the indices.
	out.Bytes, _ = gatherkernel.Short(mem.Alloc(longest * len(indices))[:0], ends, padded, longest, indices)
	return true
}

// takeShortOffsets leaves what the kernel refuses to takeBytes.
func takeShortOffsets(out *Parts, s source, indices []uint32) error {
	offsets, data := wordsOf[uint32](s), s.buffer(2)
	if takeFewShort(out, s, indices) {
		return nil
	}
	total, ok := gatherkernel.Size(offsets, len(data), indices, 0)
	if !ok || !fits[int32](total) || total == 0 {
		return takeBytes[int32](out, s, indices)
	}
	ends := mem.View[uint32](mem.Bytes(allocOffsets[int32](out)))
	out.Bytes = gatherkernel.Variable(mem.Alloc(total)[:0], ends, data, offsets, indices, 0)
	return nil
}

func takeBytes[O offset](out *Parts, s source, indices []uint32) error {
	offsets, data := wordsOf[O](s), s.buffer(2)
	ends, total := allocOffsets[O](out), 0
	for i, row := range indices {
		total += int(offsets[row+1] - offsets[row])
		ends[i] = O(total)
	}
	if !fits[O](total) {
		return overflow(out.Type)
	}
	out.Bytes = mem.Alloc(total)
	padded, at := out.Bytes[:total+mem.Slack], 0
	for i, row := range indices {
		end := int(ends[i])
		copyValue(padded[at:], data[offsets[row]:], end-at)
		at = end
	}
	return nil
}

// copyValue copies n bytes, and maybe some more where that is quicker. dst has slack for those.
func copyValue(dst, src []byte, n int) {
	if n <= 64 && len(src) >= 64 {
		mem.Move32(dst, src)
		mem.Move32(dst[32:], src[32:])
	} else {
		copy(dst, src[:n])
	}
}

// allocOffsets gives out its offsets, and returns those that follow the leading zero.
func allocOffsets[O offset](out *Parts) []O {
	offsets := mem.AllocOf[O](out.Rows + 1)
	offsets[0], out.Values = 0, mem.Bytes(offsets)
	return offsets[1:]
}

func fits[O offset](total int) bool { return int(O(total)) == total }
