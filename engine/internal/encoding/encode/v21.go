package encode

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
)

func (e *encoder) encode21(pieces []arrow.Array) error {
	if done, err := e.borrowVectors(pieces); done {
		return err
	}
	a, err := e.temp.held(column.Concat(pieces))
	if err == nil && e.Field().Type.ID() == arrow.DICTIONARY {
		a, err = e.withPlainNulls(a)
	}
	if err != nil {
		return err
	}
	return e.structural(a)
}

func (e *encoder) structural(a arrow.Array) error {
	s, err := e.shred(a)
	switch field := e.Field(); {
	case err != nil:
		return err
	case field.IsBlobV1():
		return e.blobDescriptors(s)
	case field.Type.ID() == arrow.STRUCT && len(field.Children) == 0:
		return e.memberless(s)
	case !s.hasValue():
		return e.constant(s, nil, 0)
	}
	var (
		v     *values
		coded *dictionary
	)
	switch s.leaf.DataType().ID() {
	case arrow.DICTIONARY:
		coded, err = e.dictionaryOf(s.leaf)
	case arrow.STRUCT:
		v, err = e.packedValues(s.leaf, e.presence(s))
	default:
		v, err = e.valuesOf(s.leaf)
		if err == nil && v.variable() && s.nullSlots {
			v = e.withEmptyNulls(v, e.presence(s))
		}
	}
	if err != nil {
		return err
	}
	if coded == nil {
		if slot := e.constantSlot(s, v); slot >= 0 {
			return e.constant(s, v, slot)
		}
		coded = e.dictionaryPays(v)
	}
	var (
		layout  *pb.PageLayout
		buffers []Buffer
	)
	switch {
	case coded != nil:
		layout, buffers = e.miniBlock(s, coded.codes, coded.entries)
	case e.wantsFullZip(v):
		return e.fullZip(s, v)
	default:
		layout, buffers = e.miniBlock(s, v, nil)
	}
	if layout != nil {
		return e.layoutPage(s.length, layout, buffers...)
	}
	return e.beyondChunks(a, s, v)
}

// beyondChunks writes what does not fit in chunks: too many gaps between two slots, or too wide a value.
func (e *encoder) beyondChunks(a arrow.Array, s *shredded, v *values) error {
	zippable := v != nil && v.zippable()
	if a.Len() == 1 && !zippable {
		return errs.Invalid.Errorf("a row is too large, or has too many null or empty lists, for file format %s", e.format)
	}
	if zippable && (a.Len() == 1 || v.longest() >= wideBytes) {
		return e.fullZip(s, v)
	}
	for _, half := range [][2]int{{0, a.Len() / 2}, {a.Len() / 2, a.Len()}} {
		if err := e.half(array.NewSlice(a, int64(half[0]), int64(half[1]))); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) half(owned arrow.Array) error {
	part := &encoder{Column: e.Column, ctx: e.ctx, out: e.out}
	defer part.temp.Free()
	err := part.structural(part.temp.hold(owned))
	e.dictionaryBytes = max(e.dictionaryBytes, part.dictionaryBytes)
	return err
}

// memberless writes a struct without members. Its page says that all is null, and reads back as valid.
func (e *encoder) memberless(s *shredded) error {
	if s.def != nil {
		return errs.Invalid.Errorf("a struct without members cannot be null, nor be inside a null struct")
	}
	return e.constant(&shredded{length: s.length, layers: []pb.Layer{pb.Layer_ITEM_WITH_NULLS}}, nil, 0)
}

// blobDescriptors writes first-generation blobs, whose nulls are told by a position of their code << 16.
func (e *encoder) blobDescriptors(s *shredded) error {
	pairs, err := e.packedValues(s.leaf, e.presence(s))
	if err != nil {
		return err
	}
	words := mem.View[uint64](pairs.data)
	for row, def := range s.def {
		if def != 0 {
			words[2*row], words[2*row+1] = uint64(def)<<16, 0
		}
	}
	inner, buffers := e.miniBlock(&shredded{count: s.count, layers: []pb.Layer{pb.Layer_ITEM}}, pairs, nil)
	blob := &pb.PageLayout_Blob{Descriptors: inner, Layers: s.layers}
	return e.layoutPage(s.length, &pb.PageLayout{Kind: &pb.PageLayout_Blob_{Blob: blob}}, buffers...)
}
