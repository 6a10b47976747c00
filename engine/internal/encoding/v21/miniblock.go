package v21

import (
	"context"
	"errors"
	"sort"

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
	data         encoding.Buffer
	chunks       []chunk
	shape        *repdef.Shape
	rep, def     codec.Block // nil without such levels
	values       codec.Chunk
	buffers      int            // of values, in each chunk
	windowed     codec.Windowed // nil unless the values are
	sizeWidth    int
	dictionary   *values.Dictionary
	codeType     arrow.DataType
	chunksPerRow float64
}

type chunk struct {
	offset, firstRow  int
	size, slots, rows int32 // rows counts every row that it has a part of
	continues         bool  // its first row began in an earlier chunk
}

func (c *chunk) endRow() int { return c.firstRow + int(c.rows) }

const (
	mostChunkSlots   = 1 << 20
	mostValueBuffers = 80
	// A dictionary's entries are distinct, so even compressed each takes a good part of a bit.
	mostEntriesPerByte = 1024
)

var (
	errChunkTable = errs.Corrupt.Errorf("a page's chunks do not add up to its rows and bytes")
	errChunk      = errs.Corrupt.Errorf("a chunk's header does not match its size")
)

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
	if err := l.readChunkTable(loaded[0], descriptor.Slots); err != nil {
		return err
	}
	rows := int(descriptor.Slots)
	if l.rep != nil {
		rows = l.readRowIndex(mem.View[uint64](loaded[len(loaded)-1]), int(descriptor.RowIndexDepth)+1)
	}
	if rows != p.rows {
		return errChunkTable
	}
	l.chunksPerRow = float64(len(l.chunks)-1) / float64(max(l.chunks[len(l.chunks)-1].firstRow, 1))
	if descriptor.Dictionary != nil {
		if err := l.readDictionary(descriptor, loaded[1], entries); err != nil {
			return err
		}
		p.heldBytes += l.dictionary.Bytes()
	}
	p.layout, p.shape, p.dictionary = l, l.shape, l.dictionary
	p.slots, p.dataBytes, p.heldBytes = int(descriptor.Slots), l.data.Size, p.heldBytes+32*len(l.chunks)
	return nil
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

func (l *miniBlock) readChunkTable(table []byte, allSlots uint64) error {
	l.chunks = make([]chunk, len(table)/l.sizeWidth)
	offset, first := 0, 0
	for i := range l.chunks {
		word := codec.Uint(table[i*l.sizeWidth:], l.sizeWidth)
		size, slots := int(word>>4+1)*8, uint64(1)<<(word&15)
		if i == len(l.chunks)-1 {
			slots = allSlots - uint64(first)
		}
		if slots > mostChunkSlots || size > min(l.data.Size-offset, 1<<30) {
			return errChunkTable
		}
		l.chunks[i] = chunk{offset: offset, firstRow: first, size: int32(size), slots: int32(slots), rows: int32(slots)}
		offset, first = offset+size, first+int(slots)
	}
	if uint64(first) != allSlots {
		return errChunkTable
	}
	// A window leaves its chunk's header unread, so the table alone must account for every byte.
	if l.rep == nil && l.def == nil && l.buffers == 1 && offset == l.data.Size {
		l.windowed, _ = l.values.(codec.Windowed)
	}
	return nil
}

// readRowIndex returns the number of rows, or -1 for an index that makes no sense.
func (l *miniBlock) readRowIndex(index []uint64, stride int) (rows int) {
	if stride < 2 || len(index) < stride*len(l.chunks) {
		return -1
	}
	goesOn := false
	for i := range l.chunks {
		c, ended := &l.chunks[i], int(min(index[i*stride], mostChunkSlots))
		c.firstRow, c.rows, c.continues = rows, int32(ended), goesOn
		if goesOn = index[i*stride+1] > 0; goesOn {
			c.rows++
		}
		if rows += ended; c.rows == 0 {
			return -1
		}
	}
	if goesOn {
		return -1
	}
	return rows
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

// chunkOf returns the first chunk that holds a part of a row. Chunks are mostly alike, so it starts
// from a guess: a plain search would miss the cache at every step.
func (l *miniBlock) chunkOf(row int) int {
	count := len(l.chunks)
	guess := min(int(float64(row)*l.chunksPerRow), count-1)
	low, high := guess, guess+1
	for step := 1; low > 0 && l.chunks[low-1].endRow() > row; step *= 4 {
		low, high = max(low-step, 0), low
	}
	for step := 1; l.chunks[high-1].endRow() <= row; step *= 4 {
		low, high = high, min(high+step, count)
	}
	return low + sort.Search(high-1-low, func(i int) bool { return l.chunks[low+i].endRow() > row })
}

// eachChunk visits the chunks that hold a part of some rows, with those rows counted from the chunk's first.
func (l *miniBlock) eachChunk(rows encoding.Rows, visit func(*chunk, encoding.Rows) error) error {
	for chunks := l.chunks; rows.Len() > 0; chunks = chunks[1:] {
		if chunks[0].endRow() <= rows.Start() {
			chunks = l.chunks[l.chunkOf(rows.Start()):]
		}
		c := &chunks[0]
		inside, rest := rows.Cut(c.endRow())
		if len(chunks) > 1 && chunks[1].continues {
			_, rest = rows.Cut(chunks[1].firstRow)
		}
		if err := visit(c, inside.From(c.firstRow)); err != nil {
			return err
		}
		rows = rest
	}
	return nil
}

// A chunk without levels has a header of this size.
const plainHeader = 8

// needed returns the bytes of a chunk that some rows need, and whether they are only a window of its values.
func (l *miniBlock) needed(c *chunk, rows encoding.Rows) (_ encoding.Extent, windowed bool) {
	if l.windowed != nil {
		if window, ok := l.windowed.Window(int(c.size)-plainHeader, int(c.slots), rows); ok {
			return encoding.Extent{Start: plainHeader + window.Start, End: plainHeader + window.End}, true
		}
	}
	return encoding.Extent{End: int(c.size)}, false
}

func (l *miniBlock) queue(reads *encoding.Reads, rows encoding.Rows, _ []byte) ([]byte, error) {
	_ = l.eachChunk(rows, func(c *chunk, rows encoding.Rows) error {
		needed, _ := l.needed(c, rows)
		reads.Wanted.Add(c.offset+needed.Start, c.offset+needed.End)
		return nil
	})
	return reads.Queue(l.data)
}

func (l *miniBlock) decode(out *output, fetched []byte, rows encoding.Rows) error {
	d := &out.chunks
	d.miniBlock, d.values, d.nesting, d.into = l, l.values, &out.nesting, out.values
	defer d.free()
	var symbols *fsst.Table
	if !rows.IsSpan() && l.dictionary == nil {
		d.values, symbols = codec.Symbols(l.values)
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
	err := l.eachChunk(rows, func(c *chunk, rows encoding.Rows) error {
		needed, windowed := l.needed(c, rows)
		stored := fetched[:needed.End-needed.Start]
		if fetched = fetched[len(stored):]; !windowed {
			return d.decode(c, stored, rows)
		}
		out.nesting.Slots += rows.Len()
		return l.windowed.AppendWindow(d.into, stored, int(c.size)-plainHeader, rows)
	})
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
