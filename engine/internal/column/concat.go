package column

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	gatherkernel "lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/mem"
)

// Concat joins arrays of one type end to end. A lone array comes back as it is.
func Concat(arrays []arrow.Array) (arrow.Array, error) {
	if len(arrays) == 1 {
		arrays[0].Retain()
		return arrays[0], nil
	}
	return concat(arrays)
}

// Copy returns an array that has offset 0 and buffers of its own, a dictionary's values aside.
func Copy(a arrow.Array) (arrow.Array, error) { return concat([]arrow.Array{a}) }

func concat(arrays []arrow.Array) (arrow.Array, error) {
	sources, err := sourcesOf(arrays)
	if err != nil {
		return nil, err
	}
	spans, rows := make([]span, 0, len(arrays)), 0
	for i, a := range arrays {
		spans, rows = appendSpan(spans, span{i, 0, a.Len()}), rows+a.Len()
	}
	return adopted(copySpans(sources, spans, rows))
}

// span is consecutive rows of one source. It is never empty.
type span struct{ source, start, rows int }

func appendSpan(spans []span, next span) []span {
	if next.rows == 0 {
		return spans
	}
	if len(spans) > 0 {
		if last := &spans[len(spans)-1]; last.source == next.source && last.start+last.rows == next.start {
			last.rows += next.rows
			return spans
		}
	}
	return append(spans, next)
}

func copySpans(sources []source, spans []span, rows int) (arrow.ArrayData, error) {
	out := Parts{Type: sources[0].data.DataType(), Rows: rows}
	if anyNulls(sources) {
		out.Validity = copyBitSpans(sources, spans, rows, source.validity)
	}
	var err error
	switch kind, width := layoutOf(out.Type); kind {
	case nullLayout:
	case bitLayout:
		out.Values = copyBitSpans(sources, spans, rows, func(s source) []byte { return s.buffer(1) })
	case fixedLayout:
		copyFixedSpans(&out, sources, spans, width)
	case dictionaryLayout:
		copyFixedSpans(&out, sources, spans, width)
		err = uniteDictionaries(&out, sources, spans)
	case bytesLayout, listLayout:
		err = copyVariableSpans[int32](&out, sources, spans)
	case largeBytesLayout, largeListLayout:
		err = copyVariableSpans[int64](&out, sources, spans)
	case fixedListLayout:
		items := make([]span, 0, len(spans))
		for _, run := range spans {
			items = appendSpan(items, span{run.source, run.start * width, run.rows * width})
		}
		err = out.addChild(copySpans(children(sources, 0, width), items, rows*width))
	case structLayout:
		for i := 0; i < len(sources[0].data.Children()) && err == nil; i++ {
			err = out.addChild(copySpans(children(sources, i, 1), spans, rows))
		}
	default:
		err = unsupported(out.Type)
	}
	return out.finish(err)
}

func copyBitSpans(sources []source, spans []span, rows int, bitmap func(source) []byte) []byte {
	out, at := mem.Alloc(BitmapBytes(rows)), 0
	for _, run := range spans {
		s := sources[run.source]
		CopyBits(out, at, bitmap(s), s.first+run.start, run.rows)
		at += run.rows
	}
	return out
}

func copyFixedSpans(out *Parts, sources []source, spans []span, width int) {
	values := make([][]byte, 0, 8)
	for _, s := range sources {
		values = append(values, s.buffer(1))
	}
	out.Values = mem.Alloc(out.Rows * width)[:0]
	for _, run := range spans {
		out.Values = append(out.Values, values[run.source][(sources[run.source].first+run.start)*width:][:run.rows*width]...)
	}
	out.clearNullSlots(width)
}

func shiftOffsets[O offset](to, from []O, shift O) {
	if len(from) >= longRun && unsafe.Sizeof(shift) == 4 {
		gatherkernel.Shift(mem.View[uint32](mem.Bytes(to)), mem.View[uint32](mem.Bytes(from)), uint32(shift))
		return
	}
	for i, end := range from {
		to[i] = end + shift
	}
}

// copyVariableSpans copies strings or lists: first the offsets, and then what they point to.
func copyVariableSpans[O offset](out *Parts, sources []source, spans []span) error {
	ends, total := allocOffsets[O](out), 0
	contents := make([]span, 0, len(spans))
	for _, run := range spans {
		offsets := wordsOf[O](sources[run.source])[run.start:][:run.rows+1]
		shiftOffsets(ends, offsets[1:], O(total)-offsets[0])
		size := int(offsets[run.rows] - offsets[0])
		contents = appendSpan(contents, span{run.source, int(offsets[0]), size})
		ends, total = ends[run.rows:], total+size
	}
	if !fits[O](total) {
		return overflow(out.Type)
	}
	if _, isList := out.Type.(arrow.NestedType); isList {
		return out.addChild(copySpans(children(sources, 0, 0), contents, total))
	}
	out.Bytes = mem.Alloc(total)[:0]
	for _, run := range contents {
		out.Bytes = append(out.Bytes, sources[run.source].buffer(2)[run.start:][:run.rows]...)
	}
	return nil
}
