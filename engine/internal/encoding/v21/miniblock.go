package v21

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/codec"
	"lance_go/engine/internal/encoding/repdef"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/fsst"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/store"
)

// miniBlock is a page of small chunks, each of which decodes alone. Its buffers are:
//
//	chunk table   a word a chunk: (bytes/8 - 1) << 4 | log2(slots); the last chunk has the slots left
//	chunks
//	dictionary    if the values are codes
//	row index     if there are lists; two u64 a chunk: rows that end in it, levels of one that goes on
type miniBlock struct {
	indexless
	data       encoding.Buffer
	chunks     chunkTable
	shape      *repdef.Shape
	rep, def   codec.Block // nil without such levels
	values     codec.Chunk
	buffers    int            // of values, in each chunk
	windowed   codec.Windowed // nil unless the values are
	sizeWidth  int
	dictionary *values.Dictionary
	codeType   arrow.DataType
}

const (
	mostValueBuffers = 80
	// A dictionary's entries are distinct, so even compressed each takes a good part of a bit.
	mostEntriesPerByte = 1024
)

var errChunk = errs.Corrupt.Errorf("a chunk's header does not match its size")

func (p *page) loadMiniBlock(ctx context.Context, object store.Object, buffers []encoding.Buffer, descriptor *pb.PageLayout_MiniBlock, entries arrow.DataType) error {
	l, err := newMiniBlock(descriptor)
	if err != nil {
		return err
	}
	wanted := 2
	if descriptor.Dictionary != nil {
		wanted++
	}
	if l.rep != nil {
		wanted++
	}
	if len(buffers) < wanted {
		return errBuffers
	}
	loaded, err := encoding.Load(ctx, object, append(buffers[:1:1], buffers[2:wanted]...)...)
	if err != nil {
		return err
	}
	defer loaded.Free()
	l.data = buffers[1]
	if err = l.chunks.read(loaded[0], l.sizeWidth, descriptor.Slots, l.data.Size); err == nil && l.rep != nil {
		err = l.chunks.readRowIndex(mem.View[uint64](loaded[len(loaded)-1]), int(descriptor.RowIndexDepth)+1)
	}
	if err != nil {
		return err
	}
	if l.chunks.rows() != p.rows {
		return errChunkTable
	}
	// A window leaves its chunk's header unread, so the table alone must account for every byte.
	if l.rep == nil && l.def == nil && l.buffers == 1 && l.chunks.storedBytes() == l.data.Size {
		l.windowed, _ = l.values.(codec.Windowed)
	}
	if descriptor.Dictionary != nil {
		if err := l.readDictionary(descriptor, loaded[1], entries); err != nil {
			return err
		}
		p.heldBytes += l.dictionary.Bytes()
	}
	p.layout, p.shape, p.dictionary = l, l.shape, l.dictionary
	p.slots, p.dataBytes, p.heldBytes = int(descriptor.Slots), l.data.Size, p.heldBytes+l.chunks.heldBytes()
	return nil
}

// Past this, a guess would cost more time than the round trip that it may spare.
const mostGuessedBytes = 1 << 20

// likelyParts returns what prepares a mini-block page, and where some of its rows lie if all are about alike in size.
// It returns nothing if that is too much.
func likelyParts(page *encoding.Page, rows encoding.Rows) []encoding.Buffer {
	if len(page.Buffers) < 2 {
		return nil
	}
	parts, data := append(page.Buffers[:1:1], page.Buffers[2:]...), page.Buffers[1]
	// The margin is a usual chunk, and what rising integers deviate by.
	margin, rowBytes := min(8<<10+data.Size/24, 96<<10), float64(data.Size)/float64(page.Rows)
	total, reached := 0, 0
	for first, last := range rows.Runs() {
		start := max(int(float64(first)*rowBytes)-margin, reached)
		reached = min(int(float64(last)*rowBytes)+margin, data.Size)
		if total += reached - start; total > mostGuessedBytes {
			return nil
		}
		if reached > start {
			parts = append(parts, encoding.Buffer{Offset: data.Offset + start, Size: reached - start})
		}
	}
	return parts
}

func newMiniBlock(descriptor *pb.PageLayout_MiniBlock) (l *miniBlock, err error) {
	l = &miniBlock{sizeWidth: 2, buffers: int(min(descriptor.ValueBuffers, mostValueBuffers))}
	if descriptor.WideSizes {
		l.sizeWidth = 4
	}
	if l.shape, err = repdef.NewShape(descriptor.Layers); err != nil {
		return nil, err
	}
	if l.rep, err = levelCodec(descriptor.Rep, nil); err != nil {
		return nil, err
	}
	if l.def, err = levelCodec(descriptor.Def, nil); err != nil {
		return nil, err
	}
	if (l.rep != nil) != (l.shape.MaxRep > 0) {
		return nil, repdef.ErrBadLevels
	}
	if l.values, err = codec.NewChunk(descriptor.Values); err != nil {
		return nil, err
	}
	if needed, _ := l.values.Layout(); l.buffers < needed {
		return nil, errBuffers
	}
	return l, nil
}

func levelCodec(descriptor *pb.Codec, otherwise codec.Block) (codec.Block, error) {
	if descriptor == nil {
		return otherwise, nil
	}
	return codec.NewBlock(descriptor)
}

func (l *miniBlock) readDictionary(descriptor *pb.PageLayout_MiniBlock, stored []byte, kind arrow.DataType) error {
	decoder, err := codec.NewBlock(descriptor.Dictionary)
	if err != nil {
		return err
	}
	entries := values.NewBuilder(kind, 0)
	defer entries.Free()
	_, codeBits := l.values.Layout()
	if l.codeType = values.CodeType(codeBits); l.codeType == nil || entries.Members != nil ||
		descriptor.DictionarySize > uint64(len(stored)+1)*mostEntriesPerByte {
		return codec.ErrMismatch
	}
	if descriptor.DictionarySize > 0 {
		if err := decoder.Append(entries, stored, int(descriptor.DictionarySize)); err != nil {
			return err
		}
	}
	l.dictionary = values.NewDictionary(entries)
	return nil
}

// A chunk without levels has a header of this size.
const plainHeader = 8

// narrow sets the bytes of a chunk that its visit needs.
func (l *miniBlock) narrow(v *visit) {
	if l.windowed != nil {
		if window, ok := l.windowed.Window(v.size-plainHeader, v.slots, v.wanted); ok {
			v.fetched, v.windowed = encoding.Extent{Start: plainHeader + window.Start, End: plainHeader + window.End}, true
			return
		}
	}
	v.fetched = encoding.Extent{End: v.size}
}

func (l *miniBlock) queue(out *output, p *part) (err error) {
	before := len(out.visits)
	out.visits = l.chunks.appendVisits(out.visits, p.rows)
	p.visits = out.visits[before:]
	for i := range p.visits {
		v := &p.visits[i]
		l.narrow(v)
		out.reads.Wanted.Add(v.offset+v.fetched.Start, v.offset+v.fetched.End)
	}
	p.fetched, err = out.reads.Queue(l.data)
	return err
}

func (l *miniBlock) decode(out *output, p *part) error {
	fetched, rows := p.fetched, p.rows
	d := &out.chunks
	d.miniBlock, d.values, d.nesting, d.into = l, l.values, &out.nesting, out.values
	defer d.free()
	var symbols *fsst.Table
	if !rows.IsSpan() && l.dictionary == nil {
		d.values, symbols = codec.Symbols(l.values)
	} else {
		d.values = out.sieving.Apply(l.values)
	}
	if symbols != nil {
		d.into = out.stage(arrow.BinaryTypes.LargeBinary, rows.Len())
		d.into.Expect(len(fetched))
		defer d.into.Free()
	} else if l.dictionary != nil {
		d.into = out.stage(l.codeType, rows.Len())
		defer d.into.Free()
	}
	first := out.nesting.Slots
	var err error
	for i := 0; i < len(p.visits) && err == nil; i++ {
		v := &p.visits[i]
		stored := fetched[:v.fetched.End-v.fetched.Start]
		if fetched = fetched[len(stored):]; v.windowed {
			out.nesting.Slots += v.wanted.Len()
			err = l.windowed.AppendWindow(d.into, stored, v.fetched.Start-plainHeader, v.size-plainHeader, v.wanted)
		} else {
			err = d.decode(&v.chunk, stored, v.wanted)
		}
		if err == nil && l.rep != nil { // A list may have any number of items.
			err = out.values.CheckRoom(out.nesting.Slots)
		}
	}
	switch {
	case err != nil:
		return err
	case symbols != nil:
		return codec.ExpandSymbols(out.values, symbols, d.into.Data, d.into.Offsets())
	case l.dictionary != nil:
		return l.appendCodes(out, first, d.into.Codes())
	}
	return nil
}

// appendCodes appends the entries for the slots from `first` on.
func (l *miniBlock) appendCodes(out *output, first int, codes []uint32) error {
	if err := out.values.AppendCodes(l.dictionary, codes); !errors.Is(err, values.ErrBadCode) {
		return err
	}
	for i, code := range codes { // The slot of a null may hold any code.
		if int(code) >= l.dictionary.Count {
			if !out.nesting.Masks[0].IsNull(first+i) && !l.shape.HidesSlots() {
				return values.ErrBadCode
			}
			codes[i] = 0
		}
	}
	if l.dictionary.Count == 0 {
		out.values.AppendBlank(len(codes))
		return nil
	}
	return out.values.AppendCodes(l.dictionary, codes)
}
