package encode

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

// fullZip writes each level as a control word and then, if it has a slot, its value: the item bitmaps
// and bytes of a fixed-width one, or the length and bytes of a variable-width one that is not null.
func (e *encoder) fullZip(s *shredded, v *values) (err error) {
	if v.variable() && v.scalar() {
		v, err = e.perValue(v)
		if err != nil {
			return err
		}
	}
	layout := zipLayout(s, v)
	if s.rep == nil && s.def == nil && !v.variable() && v.masks == nil {
		e.keep(v.data)
		return e.layoutPage(s.length, layout, Buffer{v.span(0, v.count)})
	}
	defBits := bits.Len(uint(s.maxDef))
	controlBytes := (bits.Len(uint(s.maxRep)) + defBits + 7) / 8
	z := zipper{lending: true, buffer: e.out.buffer(s.count*(controlBytes+v.offsetBytes) + v.size()*count(v.size() < 2*borrowedBytes*v.count))}
	positions, gaps, slot := allocWords[int64](&e.temp, s.length+1)[:0], s.gaps, 0
	for level := range s.count {
		rep, def := 0, 0
		if s.rep != nil {
			rep = int(s.rep[level])
		}
		if s.def != nil {
			def = int(s.def[level])
		}
		if rep == s.maxRep {
			positions = append(positions, int64(z.size()))
		}
		z.word(rep<<defBits|def, controlBytes)
		if len(gaps) > 0 && int(gaps[0]) == level {
			gaps = gaps[1:]
			continue
		}
		for _, mask := range v.masks {
			writeBits(z.buffer, mask.bitmap, slot*mask.perValue, mask.perValue)
		}
		if value := v.at(slot); !v.variable() || def == 0 {
			z.word(len(value), v.offsetBytes)
			z.add(value)
		}
		slot++
	}
	if len(z.borrowed) > 0 {
		e.keep(v.data)
	}
	if s.rep == nil && !v.variable() {
		return e.layoutPage(s.length, layout, z.finish())
	}
	return e.layoutPage(s.length, layout, z.finish(), Buffer{e.narrowest(append(positions, int64(z.size())))})
}

// narrowest stores ascending positions in as few bytes as the last needs: 1, 2, 4 or 8.
func (e *encoder) narrowest(positions []int64) []byte {
	width := 1
	for width < 8 && positions[len(positions)-1]>>(8*width) != 0 {
		width *= 2
	}
	out := e.out.buffer(width * len(positions))
	for _, position := range positions {
		out.word(int(position), width)
	}
	return out.bytes
}

func zipLayout(s *shredded, v *values) *pb.PageLayout {
	layout := &pb.PageLayout_FullZip{
		RepBits: uint32(bits.Len(uint(s.maxRep))), DefBits: uint32(bits.Len(uint(s.maxDef))),
		Levels: uint32(s.count), Slots: uint32(s.slots()), Values: v.codec, Layers: s.layers,
	}
	if v.variable() {
		layout.Width = &pb.PageLayout_FullZip_LengthBits{LengthBits: uint32(8 * v.offsetBytes)}
	} else {
		valueBits := v.bits
		for _, mask := range v.masks {
			valueBits += 8 * column.BitmapBytes(mask.perValue)
		}
		layout.Width = &pb.PageLayout_FullZip_ValueBits{ValueBits: uint32(valueBits)}
	}
	return &pb.PageLayout{Kind: &pb.PageLayout_FullZip_{FullZip: layout}}
}

func (c *Column) hasWideVectors(t arrow.DataType) bool {
	valueBits, _ := schema.FixedBits(t)
	return t.ID() == arrow.FIXED_SIZE_LIST && valueBits >= 8*wideBytes && valueBits%8 == 0 && c.hints.layout != "miniblock"
}

// borrowVectors makes a page straight from pieces of wide fixed-size lists without nulls, if they are that.
func (e *encoder) borrowVectors(pieces []arrow.Array) (done bool, err error) {
	if !e.hasWideVectors(pieces[0].DataType()) {
		return false, nil
	}
	var (
		v     *values
		parts Buffer
		rows  int
	)
	for _, piece := range pieces {
		if v = e.fixedValuesOf(piece); v.masks != nil || piece.NullN() > 0 {
			return false, nil
		}
		piece.Retain()
		parts, rows = append(parts, v.data), rows+e.temp.hold(piece).Len()
	}
	e.keepTemp()
	return true, e.layoutPage(rows, zipLayout(&shredded{count: rows, layers: []pb.Layer{pb.Layer_ITEM}}, v), parts)
}
