package encode

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

// A page of strings gets a dictionary from this many rows on, if it has fewer distinct values than this.
const smallDictionary = 100

// page20 gathers the buffers that the encodings of a 2.0 page refer to.
type page20 struct {
	*encoder
	buffers []Buffer
}

func (e *encoder) encode20(pieces []arrow.Array) error {
	defer e.keepTemp()
	a, err := e.temp.held(column.Concat(pieces))
	if err != nil {
		return err
	}
	p := &page20{encoder: e}
	var encoding *pb.ArrayEncoding
	switch field := e.Field(); {
	case field.IsPacked() && len(field.Children) > 0, field.IsBlobV1():
		encoding, err = p.packed(a)
	case field.Type.ID() == arrow.STRUCT:
		encoding = &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_Struct{Struct: &pb.Empty{}}}
	case isList(field.Type):
		encoding = p.list(a)
	case field.Type.ID() == arrow.DICTIONARY:
		encoding, err = p.categorical(a.(*array.Dictionary))
	default:
		encoding, err = p.leaf(a, true)
	}
	if err != nil {
		return err
	}
	return e.addPage(a.Len(), "/lance.encodings.ArrayEncoding", encoding, p.buffers)
}

func (p *page20) add(data []byte) *pb.ArrayEncoding_Buffer {
	p.buffers = append(p.buffers, Buffer{data})
	return &pb.ArrayEncoding_Buffer{Index: uint32(len(p.buffers) - 1)}
}

func flat20(bits int, buffer *pb.ArrayEncoding_Buffer) *pb.ArrayEncoding {
	return &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_Flat_{Flat: &pb.ArrayEncoding_Flat{Bits: uint64(bits), Buffer: buffer}}}
}

func nullable20(nullable *pb.ArrayEncoding_Nullable) *pb.ArrayEncoding {
	return &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_Nullable_{Nullable: nullable}}
}

func dense20(values *pb.ArrayEncoding) *pb.ArrayEncoding {
	return nullable20(&pb.ArrayEncoding_Nullable{Kind: &pb.ArrayEncoding_Nullable_Dense_{Dense: &pb.ArrayEncoding_Nullable_Dense{Values: values}}})
}

func fixedList20(t *arrow.FixedSizeListType, items *pb.ArrayEncoding) *pb.ArrayEncoding {
	return &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_FixedList_{FixedList: &pb.ArrayEncoding_FixedList{Dimension: uint32(t.Len()), Items: items}}}
}

func (p *page20) words(v *values) *pb.ArrayEncoding { return dense20(flat20(v.bits, p.add(v.data))) }

func (p *page20) leaf(a arrow.Array, mayCode bool) (*pb.ArrayEncoding, error) {
	if !arrow.IsBaseBinary(a.DataType().ID()) {
		return p.fixed(a), nil
	}
	v, err := p.valuesOf(a)
	if err != nil {
		return nil, err
	}
	validity := p.validityOf(a)
	if mayCode && v.text && v.offsetBytes == 4 && v.count >= smallDictionary {
		if coded := p.buildDictionary(v, smallDictionary, func(distinct int) bool { return distinct < smallDictionary }); coded != nil {
			return p.codedStrings(coded, validity), nil
		}
	}
	return p.binary(v, validity), nil
}

func (p *page20) fixed(a arrow.Array) *pb.ArrayEncoding {
	if nullCount(a) == a.Len() {
		return nullable20(&pb.ArrayEncoding_Nullable{Kind: &pb.ArrayEncoding_Nullable_AllNull{AllNull: &pb.Empty{}}})
	}
	masked := &pb.ArrayEncoding_Nullable_Masked{}
	if validity := p.validityOf(a); validity != nil {
		masked.Validity = flat20(1, p.add(validity))
	}
	if list, ok := a.DataType().(*arrow.FixedSizeListType); ok {
		masked.Values = fixedList20(list, p.fixed(p.temp.hold(column.Child(a, 0))))
	} else {
		v := p.fixedValuesOf(a)
		masked.Values = flat20(v.bits, p.add(v.data))
	}
	if masked.Validity == nil {
		return dense20(masked.Values)
	}
	return nullable20(&pb.ArrayEncoding_Nullable{Kind: &pb.ArrayEncoding_Nullable_Masked_{Masked: masked}})
}

// ends stores where each row ends. That of a null row has a mark added, which is above every end.
func (p *page20) ends(ends []uint64, validity []byte) (encoding *pb.ArrayEncoding, mark uint64) {
	if mark = 1; len(ends) > 0 {
		mark += ends[len(ends)-1]
	}
	if validity != nil {
		for row := range column.ClearBits(validity, len(ends)) {
			ends[row] += mark
		}
	}
	return p.words(fixedValues(mem.Bytes(ends), len(ends), 64)), mark
}

func (p *page20) list(lengths arrow.Array) *pb.ArrayEncoding {
	ends, total := allocWords[uint64](&p.temp, lengths.Len()), uint64(0)
	for row, length := range column.Values[uint64](lengths) {
		if lengths.IsValid(row) {
			total += length
		}
		ends[row] = total
	}
	list := &pb.ArrayEncoding_List{ItemCount: total}
	list.Ends, list.NullMark = p.ends(ends, p.validityOf(lengths))
	return &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_List_{List: list}}
}

func (p *page20) binary(v *values, validity []byte) *pb.ArrayEncoding {
	if p.hints.compression == "fsst" {
		v = p.withFSST(v)
	}
	binary, ends := &pb.ArrayEncoding_Binary{}, allocWords[uint64](&p.temp, v.count)
	widenOffsets(ends, v.offsets[1:], -v.offsets[0])
	binary.Ends, binary.NullMark = p.ends(ends, validity)
	if general := p.hints.general(); general != nil && v.size() > 0 {
		compressed := p.temp.buffer(v.size() / 2)
		general.compress(compressed, v.span(0, v.count))
		binary.Data = flat20(8, p.add(compressed.bytes))
		binary.Data.GetFlat().Compression = &pb.ArrayEncoding_Compression{Scheme: p.hints.compression}
	} else {
		binary.Data = flat20(8, p.add(v.span(0, v.count)))
	}
	encoding := &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_Binary_{Binary: binary}}
	if fsst := v.codec.GetFsst(); fsst != nil {
		return &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_Fsst_{Fsst: &pb.ArrayEncoding_Fsst{Binary: encoding, Table: fsst.Table}}}
	}
	return encoding
}

func dictionary20(codes, entries *pb.ArrayEncoding, count int) *pb.ArrayEncoding {
	return &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_Dictionary_{Dictionary: &pb.ArrayEncoding_Dictionary{Codes: codes, Entries: entries, EntryCount: uint32(count)}}}
}

// codedStrings has one byte a row: 0 for a null, or its entry's number plus one.
func (p *page20) codedStrings(coded *dictionary, validity []byte) *pb.ArrayEncoding {
	codes := mem.View[uint32](coded.codes.data)
	for row := range codes {
		if codes[row]++; validity != nil && !column.Bit(validity, row) {
			codes[row] = 0
		}
	}
	p.dictionaryBytes = coded.entries.size() + 8*coded.entries.count
	return dictionary20(p.words(fixedValues(p.temp.own(narrowed(codes, 8)), len(codes), 8)), p.binary(coded.entries, nil), coded.entries.count)
}

// categorical stores an Arrow dictionary. Its keys have no nulls, so null rows point at an added entry.
func (p *page20) categorical(coded *array.Dictionary) (*pb.ArrayEncoding, error) {
	signed := arrow.IsSignedInteger(coded.DataType().(*arrow.DictionaryType).IndexType.ID())
	most := 1 << min(keyBits(coded)-count(signed), 32)
	if entries := coded.Data().Dictionary(); coded.NullN() == 0 && entries.Len() <= most && p.isPlain(coded) {
		return p.coded(p.fixedValuesOf(p.temp.hold(keysOf(coded))), p.temp.hold(array.MakeFromData(entries)))
	}
	c, err := p.categoriesOf(coded, most-count(coded.NullN() > 0))
	if err != nil {
		return nil, err
	}
	if c.validity != nil && column.CountBits(c.validity, len(c.keys)) < len(c.keys) {
		if c.entries.Len() >= most {
			return nil, errs.Invalid.Errorf("with an entry for nulls, the dictionary is %w of type %s", column.ErrOverflow, coded.DataType())
		}
		for row := range column.ClearBits(c.validity, len(c.keys)) {
			c.keys[row] = uint32(c.entries.Len())
		}
		null := p.temp.hold(column.Nulls(c.entries.DataType(), 1))
		if c.entries, err = p.temp.held(column.Concat([]arrow.Array{c.entries, null})); err != nil {
			return nil, err
		}
	}
	return p.coded(fixedValues(p.temp.own(narrowed(c.keys, keyBits(coded))), len(c.keys), keyBits(coded)), c.entries)
}

func (p *page20) coded(keys *values, entries arrow.Array) (*pb.ArrayEncoding, error) {
	codes := p.words(keys)
	stored, err := p.leaf(entries, false)
	p.dictionaryBytes = Page{Buffers: p.buffers[1:]}.size()
	return dictionary20(codes, stored, entries.Len()), err
}

// packed stores the rows of a packed struct, or blob descriptors, where a null has the position 1.
func (p *page20) packed(a arrow.Array) (*pb.ArrayEncoding, error) {
	validity := p.validityOf(a)
	rows, err := p.packedValues(a, validity)
	if err != nil {
		return nil, err
	}
	if validity != nil {
		words := mem.View[uint64](rows.data)
		for row := range column.ClearBits(validity, a.Len()) {
			words[2*row], words[2*row+1] = 1, 0
		}
	}
	packed := &pb.ArrayEncoding_Packed{Buffer: p.add(rows.data)}
	for _, member := range a.DataType().(*arrow.StructType).Fields() {
		packed.Children = append(packed.Children, packedMember20(member.Type))
	}
	return &pb.ArrayEncoding{Kind: &pb.ArrayEncoding_Packed_{Packed: packed}}, nil
}

func packedMember20(t arrow.DataType) *pb.ArrayEncoding {
	if list, ok := t.(*arrow.FixedSizeListType); ok {
		return dense20(fixedList20(list, packedMember20(list.Elem())))
	}
	bits, _ := schema.FixedBits(t)
	return dense20(flat20(bits, &pb.ArrayEncoding_Buffer{}))
}
