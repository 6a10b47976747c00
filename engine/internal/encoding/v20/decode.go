package v20

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/codec"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/fsst"
	"lance_go/engine/internal/pb"
)

// target is where a subtree's values go. Inside fixed-size lists a row has several, and valid is theirs.
type target struct {
	*values.Builder
	valid         *values.Mask
	depth, perRow int
}

func (p page) decode(ctx context.Context, descriptor *pb.ArrayEncoding, rows encoding.Rows, dst target) error {
	kind := descriptor.GetKind()
	if _, coded := kind.(*pb.ArrayEncoding_Dictionary_); dst.IsCoded() && !coded && descriptor.GetNullable() == nil {
		return codec.ErrMismatch
	}
	switch kind := kind.(type) {
	case *pb.ArrayEncoding_Flat_:
		return p.decodeFlat(ctx, kind.Flat, rows, dst)
	case *pb.ArrayEncoding_Nullable_:
		return p.decodeNullable(ctx, kind.Nullable, rows, dst)
	case *pb.ArrayEncoding_FixedList_:
		perRow := codec.ItemsPerRow(dst.Type, dst.depth)
		if perRow == 0 || perRow != dst.perRow*int(kind.FixedList.Dimension) {
			return codec.ErrMismatch
		}
		return p.decode(ctx, kind.FixedList.Items, rows, target{dst.Builder, &dst.ItemMasks[dst.depth], dst.depth + 1, perRow})
	case *pb.ArrayEncoding_Binary_:
		return p.decodeBinary(ctx, kind.Binary, rows, dst)
	case *pb.ArrayEncoding_FixedBinary_:
		return p.decodeFixedBinary(ctx, kind.FixedBinary, rows, dst)
	case *pb.ArrayEncoding_Fsst_:
		return p.decodeSymbols(ctx, kind.Fsst, rows, dst)
	case *pb.ArrayEncoding_Dictionary_:
		return p.decodeCodes(ctx, kind.Dictionary, rows, dst)
	case *pb.ArrayEncoding_Packed_:
		return p.decodePacked(ctx, kind.Packed, rows, dst)
	}
	return errs.Unsupported.Errorf("a page has an encoding that is unknown, or wrong for its type")
}

func (p page) decodeFlat(ctx context.Context, flat *pb.ArrayEncoding_Flat, rows encoding.Rows, dst target) error {
	if dst.Bits == 0 || flat.Bits != uint64(dst.Bits/dst.perRow) {
		return codec.ErrMismatch
	}
	b, err := p.buffer(ctx, flat.Buffer, flat.Compression)
	if err != nil {
		return err
	}
	if dst.Bits%8 == 0 && (rows.IsSpan() || dst.Bits > denseGapBits) {
		extents := rows.Scaled(dst.Bits / 8)
		if err := b.Holds(extents); err != nil {
			return err
		}
		return b.gatherInto(ctx, extents, dst.Grow(rows.Len()))
	}
	return b.eachRun(ctx, rows, dst.Bits, func(from []byte, rows encoding.Rows) error {
		dst.AppendFixed(from, rows)
		return nil
	})
}

func (p page) decodeNullable(ctx context.Context, nullable *pb.ArrayEncoding_Nullable, rows encoding.Rows, dst target) error {
	if dense := nullable.GetDense(); dense != nil {
		return p.decode(ctx, dense.Values, rows, dst)
	}
	dst.valid.SetUpTo(dst.Count * dst.perRow)
	if nullable.GetAllNull() != nil {
		dst.valid.Repeat(false, rows.Len()*dst.perRow)
		dst.AppendBlank(rows.Len())
		return nil
	}
	flat := nullable.GetMasked().GetValidity().GetFlat()
	if flat.GetBits() != 1 {
		return codec.ErrMismatch
	}
	b, err := p.buffer(ctx, flat.Buffer, flat.Compression)
	if err != nil {
		return err
	}
	err = b.eachRun(ctx, rows, dst.perRow, func(from []byte, rows encoding.Rows) error {
		dst.valid.AppendRows(from, dst.perRow, rows)
		return nil
	})
	if err != nil {
		return err
	}
	return p.decode(ctx, nullable.GetMasked().Values, rows, dst)
}

// flatOf looks through a Nullable without nulls.
func flatOf(descriptor *pb.ArrayEncoding) *pb.ArrayEncoding_Flat {
	switch nullable := descriptor.GetNullable(); {
	case nullable.GetDense() != nil:
		return nullable.GetDense().Values.GetFlat()
	case nullable.GetMasked() != nil:
		return nullable.GetMasked().Values.GetFlat()
	}
	return descriptor.GetFlat()
}

func (p page) bytesOf(ctx context.Context, descriptor *pb.ArrayEncoding, dst target) (buffer, error) {
	flat := flatOf(descriptor)
	if flat == nil || !dst.IsVariable() {
		return buffer{}, codec.ErrMismatch
	}
	return p.buffer(ctx, flat.Buffer, flat.Compression)
}

// appendBytes reads the bytes of values whose ends are already appended.
func appendBytes(ctx context.Context, from buffer, extents encoding.Extents, dst target) error {
	if err := from.Holds(extents); err != nil {
		return err
	}
	if err := dst.Reserve(extents.Total()); err != nil {
		return err
	}
	kept := len(dst.Data)
	dst.Data = dst.Data[:kept+extents.Total()]
	return from.gatherInto(ctx, extents, dst.Data[kept:])
}

func (p page) decodeBinary(ctx context.Context, binary *pb.ArrayEncoding_Binary, rows encoding.Rows, dst target) error {
	data, err := p.bytesOf(ctx, binary.Data, dst)
	if err != nil {
		return err
	}
	if p.areDense(rows, data.Size) {
		return p.pickBinary(ctx, binary, rows, dst)
	}
	found := ranges{total: len(dst.Data), valid: dst.valid, row: dst.Count}
	found.ends = dst.GrowEnds(rows.Len())
	dst.valid.SetUpTo(dst.Count)
	if err := p.addRanges(ctx, &found, storedEnds{binary.Ends, binary.NullMark, 0, data.Size}, rows); err != nil {
		return err
	}
	return appendBytes(ctx, data, found.extents, dst)
}

// areDense reports whether picks of a page with so many bytes lie so close that reading all between them is quicker.
func (p page) areDense(rows encoding.Rows, bytes int) bool {
	const mostBytesEach = 1024
	rowBytes := 8 + bytes/max(p.column.Pages[p.number].Rows, 1)
	return !rows.IsSpan() && rows.Len() > 1 && rowBytes <= mostBytesEach*rows.Len()/(rows.End()-rows.Start())
}

func (p page) pickBinary(ctx context.Context, binary *pb.ArrayEncoding_Binary, rows encoding.Rows, dst target) error {
	span := encoding.Span(rows.Start(), rows.End())
	all := target{values.NewBuilder(arrow.BinaryTypes.LargeBinary, span.Len()), &values.Mask{}, 0, 1}
	defer all.Free()
	defer all.valid.Free()
	if err := p.decodeBinary(ctx, binary, span, all); err != nil {
		return err
	}
	rows = rows.From(span.Start())
	dst.valid.SetUpTo(dst.Count + rows.Len())
	for i := range rows.Len() {
		if all.valid.IsNull(rows.At(i)) {
			dst.valid.Unset(dst.Count + i)
		}
	}
	return dst.AppendVariable(all.Data, all.Offsets(), rows)
}

func (p page) decodeFixedBinary(ctx context.Context, fixed *pb.ArrayEncoding_FixedBinary, rows encoding.Rows, dst target) error {
	data, err := p.bytesOf(ctx, fixed.Data, dst)
	if err != nil {
		return err
	}
	at := uint32(len(dst.Data))
	for i, ends := 0, dst.GrowEnds(rows.Len()); i < len(ends); i++ {
		at += fixed.Width
		ends[i] = at
	}
	return appendBytes(ctx, data, rows.Scaled(int(fixed.Width)), dst)
}

// decodeApart decodes into a new builder of another type, and passes the nulls on to dst.
func (p page) decodeApart(ctx context.Context, descriptor *pb.ArrayEncoding, rows encoding.Rows, kind arrow.DataType, dst target) (*values.Builder, error) {
	apart := target{values.NewBuilder(kind, rows.Len()), &values.Mask{}, 0, 1}
	defer apart.valid.Free()
	if err := p.decode(ctx, descriptor, rows, apart); err != nil {
		apart.Free()
		return nil, err
	}
	dst.valid.SetUpTo(dst.Count + apart.Count)
	for i := range apart.valid.Nulls() {
		dst.valid.Unset(dst.Count + i)
	}
	return apart.Builder, nil
}

func (p page) decodeSymbols(ctx context.Context, symbols *pb.ArrayEncoding_Fsst, rows encoding.Rows, dst target) error {
	table, err := fsst.ParseTable(symbols.Table)
	if err != nil {
		return err
	}
	if table == nil {
		return p.decode(ctx, symbols.Binary, rows, dst)
	}
	codes, err := p.decodeApart(ctx, symbols.Binary, rows, arrow.BinaryTypes.LargeBinary, dst)
	if err != nil {
		return err
	}
	defer codes.Free()
	return codec.ExpandSymbols(dst.Builder, table, codes.Data, codes.Offsets())
}

// dictionary is a page's entries without the null ones, and what each stored code means among them.
type dictionary struct {
	*values.Dictionary
	meanings []int32 // -1 for null
}

func (p page) dictionary(ctx context.Context, stored *pb.ArrayEncoding_Dictionary, dst target) (*dictionary, error) {
	key := p.column.PageKey(p.number)
	key.Kind, p.source = "dictionary", p.column.Object
	return cache.Get(ctx, p.column.Cache, key, func() (*dictionary, int64, error) {
		all := target{values.NewBuilder(dst.EntryType(), 0), &values.Mask{}, 0, 1}
		defer all.Free()
		defer all.valid.Free()
		if stored.Entries.GetDictionary() != nil || all.Members != nil || int64(stored.EntryCount) > 1024*p.column.Object.Size() {
			return nil, 0, codec.ErrMismatch
		}
		if stored.EntryCount > 0 {
			if err := p.decode(ctx, stored.Entries, encoding.Span(0, int(stored.EntryCount)), all); err != nil {
				return nil, 0, err
			}
		}
		d := &dictionary{}
		if !dst.IsCoded() { // Where the writer chose the dictionary, code 0 is null.
			d.meanings = append(d.meanings, -1)
		}
		var kept []uint32
		for i := range all.Count {
			if d.meanings = append(d.meanings, -1); !all.valid.IsNull(i) {
				d.meanings[len(d.meanings)-1], kept = int32(len(kept)), append(kept, uint32(i))
			}
		}
		present := values.NewBuilder(all.Type, len(kept))
		defer present.Free()
		err := present.AppendCodes(values.NewDictionary(all.Builder), kept)
		d.Dictionary = values.NewDictionary(present)
		return d, int64(d.Bytes() + 4*len(d.meanings)), err
	})
}

func (p page) decodeCodes(ctx context.Context, stored *pb.ArrayEncoding_Dictionary, rows encoding.Rows, dst target) error {
	codeType := values.CodeType(int(flatOf(stored.Codes).GetBits()))
	if stored.Codes.GetNullable().GetAllNull() != nil {
		codeType = arrow.PrimitiveTypes.Uint32
	}
	if codeType == nil || dst.depth > 0 {
		return codec.ErrMismatch
	}
	d, err := p.dictionary(ctx, stored, dst)
	if err != nil {
		return err
	}
	if !d.Serves(dst.Builder) {
		return codec.ErrMismatch
	}
	read, err := p.decodeApart(ctx, stored.Codes, rows, codeType, dst)
	if err != nil {
		return err
	}
	defer read.Free()
	codes := read.Codes()
	if err := d.translate(codes, dst); err != nil {
		return err
	}
	if d.Count == 0 {
		dst.AppendBlank(len(codes))
		return nil
	}
	return dst.AppendCodes(d.Dictionary, codes)
}

// translate turns stored codes, which are about to be appended, into those of the entries.
func (d *dictionary) translate(codes []uint32, dst target) error {
	meanings := d.meanings
	for i, code := range codes {
		known := int(code) < len(meanings)
		if known && meanings[code] >= 0 {
			codes[i] = uint32(meanings[code])
			continue
		}
		if !known && !dst.valid.IsNull(dst.Count+i) {
			return values.ErrBadCode
		}
		codes[i] = 0
		dst.valid.Unset(dst.Count + i)
	}
	return nil
}

func (p page) decodePacked(ctx context.Context, packed *pb.ArrayEncoding_Packed, rows encoding.Rows, dst target) error {
	memberBits := make([]uint64, len(dst.Members))
	for i, member := range dst.Members {
		memberBits[i] = uint64(member.Bits)
	}
	decoder, err := codec.NewFixedStruct(memberBits)
	if err != nil || len(packed.Children) != len(memberBits) {
		return codec.ErrMismatch
	}
	b, err := p.buffer(ctx, packed.Buffer, nil)
	if err != nil {
		return err
	}
	_, bits := decoder.Layout()
	return b.eachRun(ctx, rows, bits, func(from []byte, rows encoding.Rows) error {
		return decoder.Append(dst.Builder, [][]byte{from}, rows.End(), rows)
	})
}
