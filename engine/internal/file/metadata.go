package file

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file/annex"
	"lance_go/engine/internal/file/checksum"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
)

// metadata is the end of a file. It is shared through the cache, and parses each part on first use.
//
//	pages | global buffers | a ColumnMetadata a column | column table | global buffer table | footer
//
// Each table is (u64 position, u64 size) pairs. The footer is:
//
//	u64 first ColumnMetadata | u64 column table | u64 buffer table | u32 buffers | u32 columns | u16 major | u16 minor | "LANC"
type metadata struct {
	format        schema.Format
	size          int
	tail          []byte // the file's last bytes
	globalBuffers []encoding.Buffer
	columns       []columnMetadata
	annex         annex.Annex
	checksums     *checksum.Layout // nil if it has none
	sums          []uint32         // the whole table, if it came with the metadata

	described      atomic.Bool
	descriptorOnce sync.Once
	schema         *schema.Schema
	rows           int64
	descriptorErr  error
}

type columnMetadata struct {
	stored []byte
	pages  atomic.Pointer[[]encoding.Page]
}

const (
	footerSize = 40
	magic      = "LANC"
	// The first read guesses this much, which holds the metadata of most files.
	localTail = 4 << 10
	// An annex has a few bytes for each column and each blob file.
	largestAnnex = 256 << 20
	// A page that claims more rows is damaged. The bound keeps sums and products from overflowing.
	mostRows = 1 << 40
)

// RemoteTail is how much of a file's end is first read on a remote store.
const RemoteTail = 64 << 10

func damaged(format string, args ...any) error { return errs.Corrupt.Errorf(format, args...) }

var formats = map[[2]uint16]schema.Format{{0, 3}: schema.Format20, {2, 0}: schema.Format20, {2, 1}: schema.Format21, {2, 2}: schema.Format22}

func readMetadata(ctx context.Context, object store.Object, remote bool) (*metadata, error) {
	size, guess := int(object.Size()), localTail
	if remote {
		guess = RemoteTail
	}
	if size < footerSize {
		return nil, damaged("it has only %d bytes", size)
	}
	guessed := encoding.Buffer{Offset: max(0, size-guess), Size: min(size, guess)}
	loaded, err := encoding.Load(ctx, object, guessed)
	if err != nil {
		return nil, err
	}
	defer loaded.Free()
	m := &metadata{size: size, tail: loaded[0]}
	footer := m.tail[len(m.tail)-footerSize:]
	if string(footer[36:]) != magic {
		return nil, damaged("it does not end as a Lance file does")
	}
	version := [2]uint16{binary.LittleEndian.Uint16(footer[32:]), binary.LittleEndian.Uint16(footer[34:])}
	var known bool
	if m.format, known = formats[version]; !known {
		return nil, errs.Unsupported.Errorf("its file version %d.%d is not supported: 2.0, 2.1 and 2.2 are", version[0], version[1])
	}
	words, counts := mem.View[uint64](footer), mem.View[uint32](footer[24:])
	start := min(words[0], words[1], words[2])
	if start > uint64(size-footerSize) {
		return nil, damaged("its footer points past its end")
	}
	// What the descriptor is likely to need comes along, since it lies just before.
	if missing := guessed.Offset - int(start); missing > 0 {
		before := min(guessed.Offset, missing+guess)
		m.tail = mem.Alloc(before + guessed.Size)
		defer mem.Free(m.tail)
		copy(m.tail[before:], loaded[0])
		if err := object.Read(ctx, store.Range{Offset: int64(guessed.Offset - before), Into: m.tail[:before]}); err != nil {
			return nil, err
		}
	}
	if m.globalBuffers, err = m.table(words[2], counts[0]); err != nil {
		return nil, err
	}
	columns, err := m.table(words[1], counts[1])
	if err != nil {
		return nil, err
	}
	if len(m.globalBuffers) == 0 {
		return nil, damaged("it has no schema")
	}
	if place := annexPlace(m.globalBuffers[0], int(start)); place.Size > 0 && place.Size <= largestAnnex {
		if err := m.readAnnex(ctx, object, place); err != nil {
			return nil, err
		}
	}
	if first := m.globalBuffers[0]; m.held(first) != nil {
		start = min(start, uint64(first.Offset))
	}
	m.tail = append([]byte(nil), m.tail[len(m.tail)-(size-int(start)):]...) // No page's bytes may be cached.
	m.columns = make([]columnMetadata, len(columns))
	for i, place := range columns {
		if m.columns[i].stored = m.held(place); m.columns[i].stored == nil {
			return nil, damaged("the metadata of column %d is misplaced", i)
		}
	}
	return m, nil
}

// annexPlace returns the room between the descriptor and the metadata of the columns. Other writers leave none.
func annexPlace(descriptor encoding.Buffer, firstColumn int) encoding.Buffer {
	end := descriptor.Offset + descriptor.Size
	end += -end & (annex.Alignment - 1)
	return encoding.Buffer{Offset: end, Size: firstColumn - end}
}

func (m *metadata) readAnnex(ctx context.Context, object store.Object, at encoding.Buffer) (err error) {
	stored := slices.Clone(m.held(at))
	if stored == nil {
		stored = make([]byte, at.Size)
		if err := object.Read(ctx, store.Range{Offset: int64(at.Offset), Into: stored}); err != nil {
			return err
		}
	}
	m.annex, err = annex.Parse(stored, uint64(at.Offset))
	if err != nil {
		return err
	}
	return m.checkMetadata(at.Offset + at.Size)
}

// Each page and each column names the type of its encoding.
const pageMark = "/lance.encodings"

// bytes estimates what the metadata holds once every column is parsed.
func (m *metadata) bytes() int64 {
	held := 512 + cap(m.tail) + cap(m.annex) + 4*len(m.sums)
	return int64(held + 40*len(m.columns) + 64*bytes.Count(m.tail, []byte(pageMark)))
}

// held returns a buffer's bytes if they lie in the tail, or else nil.
func (m *metadata) held(buffer encoding.Buffer) []byte {
	if at := buffer.Offset - (m.size - len(m.tail)); at >= 0 {
		return m.tail[at : at+buffer.Size]
	}
	return nil
}

func (m *metadata) buffer(offset, size uint64) (encoding.Buffer, error) {
	if offset > uint64(m.size) || size > uint64(m.size)-offset {
		return encoding.Buffer{}, damaged("%d bytes at offset %d lie past its end", size, offset)
	}
	return encoding.Buffer{Offset: int(offset), Size: int(size)}, nil
}

func (m *metadata) table(offset uint64, count uint32) ([]encoding.Buffer, error) {
	place, err := m.buffer(offset, 16*uint64(count))
	if err != nil {
		return nil, err
	}
	pairs, buffers := mem.View[uint64](m.held(place)), make([]encoding.Buffer, count)
	for i := range buffers {
		if buffers[i], err = m.buffer(pairs[2*i], pairs[2*i+1]); err != nil {
			return nil, err
		}
	}
	return buffers, nil
}

func (m *metadata) parseDescriptor(stored []byte) {
	if m.checksums != nil && checksum.Of(stored) != m.checksums.Descriptor {
		m.descriptorErr = damaged("its schema does not match its checksum")
		return
	}
	var descriptor pb.FileDescriptor
	if err := proto.Unmarshal(stored, &descriptor); err != nil || descriptor.Rows > mostRows {
		m.descriptorErr = damaged("its schema cannot be parsed")
		return
	}
	m.rows = int64(descriptor.Rows)
	m.schema, m.descriptorErr = schema.FromWire(descriptor.Schema.GetFields(), descriptor.Schema.GetMetadata())
}

// pages parses a pb.ColumnMetadata by hand, which spares a wide or fragmented table a dozen allocations a page.
func (m *metadata) pages(column int) ([]encoding.Page, error) {
	c := &m.columns[column]
	if pages := c.pages.Load(); pages != nil {
		return *pages, nil
	}
	const pageField = 2
	count := 0
	for fields := (pb.Fields{Rest: c.stored}); fields.Next(); {
		if fields.Number() == pageField && len(fields.Bytes) > 0 {
			count++
		}
	}
	pages, first, fields := make([]encoding.Page, 0, count), 0, pb.Fields{Rest: c.stored}
	for fields.Next() {
		if fields.Number() != pageField {
			continue
		}
		page, err := m.parsePage(fields.Bytes)
		if err != nil {
			return nil, err
		}
		if page.FirstRow, first = first, first+page.Rows; first > mostRows {
			return nil, errPage
		}
		if page.Rows > 0 {
			pages = append(pages, page)
		}
	}
	if fields.Failed {
		return nil, errPage
	}
	c.pages.Store(&pages)
	return pages, nil
}

var errPage = damaged("the list of a column's pages cannot be parsed")

func (m *metadata) parsePage(stored []byte) (page encoding.Page, err error) {
	offsets, sizes, fields := make([]uint64, 0, 8), make([]uint64, 0, 8), pb.Fields{Rest: stored}
	for fields.Next() {
		switch fields.Number() {
		case 1:
			offsets = fields.AppendNumbers(offsets)
		case 2:
			sizes = fields.AppendNumbers(sizes)
		case 3:
			page.Rows = int(min(fields.Value, mostRows+1))
		case 4: // EncodingBox.direct, Direct.content, Any.value
			page.Descriptor = pb.FieldOf(pb.FieldOf(pb.FieldOf(fields.Bytes, 2), 1), 2)
		}
	}
	if fields.Failed || len(offsets) != len(sizes) {
		return page, errPage
	}
	page.Buffers = make([]encoding.Buffer, len(offsets))
	for i := 0; i < len(offsets) && err == nil; i++ {
		page.Buffers[i], err = m.buffer(offsets[i], sizes[i])
	}
	return page, err
}
