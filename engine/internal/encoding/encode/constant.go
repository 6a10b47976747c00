package encode

import (
	"bytes"
	"slices"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

const (
	mostInlineBytes = 32
	mostRawLevels   = 4096
	// Readers keep a constant with the file's metadata.
	mostConstantBytes = 64 << 10
)

func (s *shredded) hasValue() bool { return s.def == nil || slices.Contains(s.def, 0) }

// constantSlot returns a slot whose value all those that are not null have, or -1.
func (e *encoder) constantSlot(s *shredded, v *values) int {
	if e.format != schema.Format22 || !v.scalar() || e.hints.layout != "" {
		return -1
	}
	// Beside a value the levels must stay two bytes each. Chunks pack them, and leave little of these values either.
	if s.rep != nil && s.count > mostRawLevels && (v.words() || v.variable() || v.bits == 1 || v.bits == 128) {
		return -1
	}
	slot := 0
	if s.nullSlots || v.bits == 1 {
		slot = v.commonSlot(e.presence(s))
	} else if !v.allEqual() {
		return -1
	}
	if slot < 0 || len(v.at(slot)) > mostConstantBytes {
		return -1
	}
	return slot
}

// commonSlot returns the first slot that is present, if all others that are have its value, or else -1.
func (v *values) commonSlot(present []byte) int {
	first := -1
	for slot := range v.count {
		switch {
		case present != nil && !column.Bit(present, slot):
		case first < 0:
			first = slot
		case v.bits == 1 && column.Bit(v.data, first) != column.Bit(v.data, slot), v.bits != 1 && !bytes.Equal(v.at(first), v.at(slot)):
			return -1
		}
	}
	return first
}

// allEqual compares the bytes with themselves, one value further on.
func (v *values) allEqual() bool {
	all, width := v.span(0, v.count), len(v.at(0))
	if len(all) != width*v.count || !bytes.Equal(all[width:], all[:len(all)-width]) {
		return false
	}
	for i, offset := range v.offsets {
		if offset != v.offsets[0]+uint32(i*width) {
			return false
		}
	}
	return true
}

// constant writes a page whose slots are null or hold the value of one slot. Without v all are null.
func (e *encoder) constant(s *shredded, v *values, slot int) error {
	layout := &pb.PageLayout_Constant{Layers: s.layers}
	var buffers []Buffer
	switch {
	case v == nil:
	case v.bits == 1:
		layout.Value = []byte{byte(count(column.Bit(v.data, slot)))}
	case !v.variable() && v.bits <= 8*mostInlineBytes:
		layout.Value = v.at(slot)
	default:
		buffers = []Buffer{{e.loneValue(v, slot)}}
	}
	if onlyNulls := v == nil && len(s.layers) == 1; !onlyNulls && (s.rep != nil || s.def != nil) {
		compress := v == nil && e.format == schema.Format22
		var rep, def []byte
		rep, layout.Rep, layout.RepCount = e.levelBlock(s.rep, s.maxRep, compress)
		def, layout.Def, layout.DefCount = e.levelBlock(s.def, s.maxDef, compress)
		buffers = append(buffers, Buffer{rep}, Buffer{def})
	}
	return e.layoutPage(s.length, &pb.PageLayout{Kind: &pb.PageLayout_Constant_{Constant: layout}}, buffers...)
}

// loneValue returns the buffers of an Arrow array of one value, behind their number and their sizes.
func (e *encoder) loneValue(v *values, slot int) []byte {
	value := v.at(slot)
	out := e.out.buffer(len(value) + 32)
	out.word(1+count(v.variable()), 4)
	if v.variable() {
		out.word(2*v.offsetBytes, 4)
	}
	out.word(len(value), 4)
	out.word(0, v.offsetBytes)
	out.word(len(value), v.offsetBytes)
	out.write(value)
	return out.bytes
}

func (e *encoder) levelBlock(levels []uint16, largest int, compress bool) (block []byte, codec *pb.Codec, count uint64) {
	out := e.out.buffer(0)
	if !compress || levels == nil {
		out.write(mem.Bytes(levels))
		return out.bytes, nil, 0
	}
	chosen := e.newLevelCodec(levels, largest, 1)
	chosen.write(out, e.temp.buffer(0), 0, len(levels))
	return out.bytes, chosen.codec, uint64(len(levels))
}
