package v21

import (
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/codec"
	"lance_go/engine/internal/encoding/repdef"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
)

// fullZip is a page of wide values. For each level it holds a control word, rep << defBits | def,
// and then the value if the level has a slot. A variable-width value comes behind its length, and
// has neither when it is null. Unless all rows have one size, a second buffer says where each starts.
type fullZip struct {
	data, index encoding.Buffer
	shape       *repdef.Shape
	values      codec.Value
	defBits     uint32
	// In bytes. One of valueSize and lengthWidth is 0, and so is indexWidth without an index.
	controlWidth, valueSize, lengthWidth, indexWidth int

	// Takes read the index a row at a time until that has cost as much as reading it all. Then it is kept.
	indexReads atomic.Int64
	keptIndex  atomic.Pointer[[]byte]
}

const mostKeptIndexBytes = 8 << 20

var errZip = errs.Corrupt.Errorf("a row does not fill the bytes that its page gives it")

func isWidth(bytes int) bool { return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8 }

func (p *page) loadFullZip(buffers []encoding.Buffer, descriptor *pb.PageLayout_FullZip) (err error) {
	l := &fullZip{defBits: descriptor.DefBits, valueSize: (int(descriptor.GetValueBits()) + 7) / 8, lengthWidth: int(descriptor.GetLengthBits() / 8)}
	if l.shape, err = repdef.NewShape(descriptor.Layers); err != nil {
		return err
	}
	if l.values, err = codec.NewValue(descriptor.Values); err != nil {
		return err
	}
	if descriptor.RepBits > 16 || descriptor.DefBits > 16 || (descriptor.RepBits > 0) != (l.shape.MaxRep > 0) {
		return repdef.ErrBadLevels
	}
	if l.controlWidth = int(descriptor.RepBits+descriptor.DefBits+7) / 8; l.controlWidth == 3 {
		l.controlWidth = 4
	}
	indexed := l.shape.MaxRep > 0 || l.lengthWidth > 0
	if len(buffers) == 0 || indexed && len(buffers) < 2 {
		return errBuffers
	}
	if l.data = buffers[0]; indexed {
		l.index, l.indexWidth = buffers[1], buffers[1].Size/(p.rows+1)
		if !isWidth(l.indexWidth) || l.lengthWidth > 0 && !isWidth(l.lengthWidth) {
			return errZip
		}
	} else if rowSize := l.controlWidth + l.valueSize; rowSize > 0 && l.data.Size/rowSize < p.rows {
		return errZip
	}
	if !indexed && l.controlWidth == 0 && codec.PlainBits(l.values) == 8*l.valueSize {
		p.plain, p.plainBits = l.data, 8*l.valueSize
	}
	p.layout, p.shape, p.dataBytes, p.defers = l, l.shape, l.data.Size, codec.CanDefer(l.values)
	if p.slots = min(int(descriptor.Slots), l.data.Size); l.index.Size <= mostKeptIndexBytes {
		p.heldBytes += l.index.Size
	}
	return nil
}

func (l *fullZip) queueIndex(out *output, p *part) (err error) {
	if p.wholeIndex = l.keptIndex.Load(); l.indexWidth == 0 || p.wholeIndex != nil {
		return nil
	}
	for start, end := range p.rows.Runs() {
		out.reads.Wanted.Add(start*l.indexWidth, (end+1)*l.indexWidth)
	}
	if l.index.Size > mostKeptIndexBytes || l.indexReads.Add(int64(len(out.reads.Wanted)))*encoding.CheapGap < int64(l.index.Size) {
		p.index, err = out.reads.Queue(l.index)
		return err
	}
	whole := make([]byte, l.index.Size)
	p.wholeIndex, out.reads.Wanted = &whole, append(out.reads.Wanted[:0], encoding.Extent{End: len(whole)})
	out.reads.QueueInto(l.index, whole)
	return nil
}

func (l *fullZip) queue(out *output, p *part) (err error) {
	if p.wholeIndex != nil && l.keptIndex.Load() == nil {
		l.keptIndex.Store(p.wholeIndex)
	}
	if l.indexWidth == 0 {
		out.reads.Wanted.AddScaled(p.rows, l.controlWidth+l.valueSize)
	} else if err := l.addIndexed(&out.reads.Wanted, p); err != nil {
		return err
	}
	p.fetched, err = out.reads.Queue(l.data)
	return err
}

func (l *fullZip) addIndexed(wanted *encoding.Extents, p *part) error {
	index := p.index
	for firstRow, endRow := range p.rows.Runs() {
		if p.wholeIndex != nil {
			index = (*p.wholeIndex)[firstRow*l.indexWidth:]
		}
		last := (endRow - firstRow) * l.indexWidth
		start, end := codec.Uint(index, l.indexWidth), codec.Uint(index[last:], l.indexWidth)
		if start > end || end > uint64(l.data.Size) {
			return errZip
		}
		wanted.Add(int(start), int(end))
		index = index[last+l.indexWidth:]
	}
	return nil
}

func (l *fullZip) decode(out *output, p *part) error {
	fetched, rows := p.fetched, p.rows
	if codec.CanDefer(l.values) && out.values == &out.own && out.own.IsVariable() {
		return l.unzip(&out.nesting, out.values, out.deferred.As(l.values), fetched, rows)
	}
	decoder, symbols := codec.ValueSymbols(l.values)
	if symbols == nil {
		return l.unzip(&out.nesting, out.values, decoder, fetched, rows)
	}
	codes := out.stage(arrow.BinaryTypes.LargeBinary, rows.Len())
	defer codes.Free()
	codes.Expect(len(fetched))
	if err := l.unzip(&out.nesting, codes, decoder, fetched, rows); err != nil {
		return err
	}
	return codec.ExpandSymbols(out.values, symbols, codes.Data, codes.Offsets())
}

func (l *fullZip) unzip(nesting *repdef.Builder, into *values.Builder, decoder codec.Value, fetched []byte, rows encoding.Rows) (err error) {
	if l.shape.MaxRep == 0 && l.controlWidth <= 1 && l.lengthWidth > 0 && codec.IsPlainVariable(decoder) && into.IsVariable() {
		return l.unzipBytes(nesting, into, fetched, rows.Len())
	}
	var rep, def []uint16
	found := 0
	for len(fetched) > 0 || l.indexWidth == 0 && found < rows.Len() {
		var repLevel, defLevel uint16
		if l.controlWidth > 0 {
			if len(fetched) < l.controlWidth {
				return errZip
			}
			word := codec.Uint(fetched, l.controlWidth)
			repLevel, defLevel, fetched = uint16(word>>l.defBits), uint16(word&(1<<l.defBits-1)), fetched[l.controlWidth:]
			rep, def = append(rep, repLevel), append(def, defLevel)
		}
		if l.shape.MaxRep == 0 || repLevel == l.shape.MaxRep {
			found++
		} else if found == 0 {
			return repdef.ErrBadLevels
		}
		if defLevel > l.shape.MaxDef {
			return repdef.ErrBadLevels
		}
		if defLevel <= l.shape.MaxSlotDef {
			if fetched, err = l.appendSlot(into, decoder, fetched, defLevel > 0); err != nil {
				return err
			}
		}
	}
	if found != rows.Len() {
		return errZip
	}
	if l.shape.MaxRep > 0 {
		return nesting.AppendNested(l.shape, rep, def)
	}
	nesting.AppendFlat(l.shape, def, encoding.Span(0, found))
	return nil
}

// unzipBytes is unzip for strings or bytes that are in no list and need no decoding.
func (l *fullZip) unzipBytes(nesting *repdef.Builder, into *values.Builder, fetched []byte, rows int) error {
	var def []uint16
	width, leastBytes := l.lengthWidth, rows*l.lengthWidth
	if l.controlWidth > 0 {
		leastBytes = rows
	}
	if len(fetched) < leastBytes {
		return errZip
	}
	if err := into.ReserveAtMost(len(fetched) - leastBytes); err != nil {
		return err
	}
	if l.controlWidth > 0 {
		def = mem.AllocOf[uint16](rows)
		defer mem.FreeOf(def)
	}
	data, ends := into.Data, into.GrowEnds(rows)
	limit := len(data) + len(fetched) - leastBytes
	for i := range ends {
		if def != nil {
			if len(fetched) == 0 || uint16(fetched[0]) > l.shape.MaxDef {
				return repdef.ErrBadLevels
			}
			def[i], fetched, ends[i] = uint16(fetched[0]), fetched[1:], uint32(len(data))
			if def[i] > 0 {
				continue
			}
		}
		if len(fetched) < width {
			return errZip
		}
		size := codec.Uint(fetched, width)
		if size > uint64(min(len(fetched)-width, limit-len(data))) {
			return errZip
		}
		// Copying more than a short value spares a branch on its size.
		const short = 128
		value, end := fetched[width:], len(data)+int(size)
		if len(value) >= short && cap(data)-len(data) >= short {
			data = append(data, value[:max(size, short)]...)[:end]
		} else {
			data = append(data, value[:size]...)
		}
		ends[i], fetched = uint32(end), value[size:]
	}
	into.Data = data
	if len(fetched) > 0 {
		return errZip
	}
	nesting.AppendFlat(l.shape, def, encoding.Span(0, rows))
	return nil
}

func (l *fullZip) appendSlot(into *values.Builder, decoder codec.Value, from []byte, null bool) (rest []byte, err error) {
	size := uint64(l.valueSize)
	switch {
	case l.lengthWidth == 0:
	case null:
		into.AppendBlank(1)
		return from, nil
	case len(from) < l.lengthWidth:
		return nil, errZip
	default:
		size, from = codec.Uint(from, l.lengthWidth), from[l.lengthWidth:]
	}
	if size > uint64(len(from)) {
		return nil, errZip
	}
	return from[size:], decoder.Append(into, from[:size])
}
