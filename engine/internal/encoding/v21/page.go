// Package v21 reads the pages of formats 2.1 and 2.2, in which each leaf's column carries its own nesting.
package v21

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/codec"
	"lance_go/engine/internal/encoding/repdef"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/store"
)

// layout reads the rows of one page. It is safe from many goroutines, and all of it is on the Go heap.
type layout interface {
	// queueIndex queues the part's index: the bytes that say where its rows lie, if it takes any.
	queueIndex(out *output, p *part) error
	// queue does the same for the bytes of the rows, given those.
	queue(out *output, p *part) error
	// decode appends the rows, given their bytes.
	decode(out *output, p *part) error
}

// part is the rows wanted of one page.
type part struct {
	number         int
	rows           encoding.Rows
	page           *page
	index, fetched []byte  // pooled
	wholeIndex     *[]byte // in place of index
	visits         []visit
}

// indexless is the queueIndex of a layout that knows where its rows lie.
type indexless struct{}

func (indexless) queueIndex(*output, *part) error { return nil }

// page is what must be known of a page before any of its rows can be read.
type page struct {
	layout
	number     int
	shape      *repdef.Shape
	dictionary *values.Dictionary
	rows       int
	slots      int
	dataBytes  int  // that all rows take
	heldBytes  int  // that the page takes in memory
	defers     bool // it may leave its values in output.deferred
	// plain is the buffer of values that are stored just as Arrow holds them, if plainBits is not 0.
	plain     encoding.Buffer
	plainBits int
}

// pageBytes is what any page takes in the cache. An FSST table takes up to three times what it does in the descriptor.
const pageBytes = 680

var errBuffers = errs.Corrupt.Errorf("a page lacks a buffer that its layout needs")

// loadPage prepares a page whose dictionary, if any, has entries of that type. The rows will be read next.
func loadPage(ctx context.Context, c *encoding.Column, stored *encoding.Page, entries arrow.DataType,
	rows encoding.Rows,
) (*page, error) {
	descriptor, err := parseDescriptor(stored.Descriptor)
	if err != nil {
		return nil, err
	}
	if c.Remote && descriptor.GetMiniBlock() != nil {
		if err := c.File.ReadAhead(ctx, likelyParts(stored, rows)); err != nil {
			return nil, err
		}
	}
	p := &page{rows: stored.Rows, slots: stored.Rows, heldBytes: pageBytes + 3*len(stored.Descriptor)}
	return p, p.load(ctx, c.Object, stored.Buffers, descriptor, entries)
}

func (p *page) load(ctx context.Context, object store.Object, buffers []encoding.Buffer, descriptor *pb.PageLayout, entries arrow.DataType) (err error) {
	switch kind := descriptor.GetKind().(type) {
	case *pb.PageLayout_MiniBlock_:
		return p.loadMiniBlock(ctx, object, buffers, kind.MiniBlock, entries)
	case *pb.PageLayout_FullZip_:
		return p.loadFullZip(buffers, kind.FullZip)
	case *pb.PageLayout_Constant_:
		return p.loadConstant(ctx, object, buffers, kind.Constant, entries)
	case *pb.PageLayout_Blob_:
		if err := p.load(ctx, object, buffers, kind.Blob.Descriptors, entries); err != nil {
			return err
		}
		inner := p.shape
		if p.shape, err = repdef.NewShape(kind.Blob.Layers); err == nil && (p.shape.MaxRep > 0 || inner.MaxRep > 0 || inner.MaxDef > 0) {
			return errs.Unsupported.Errorf("blobs inside a list")
		}
		p.layout, p.plainBits = blobs{p.layout, p.shape}, 0
		return err
	}
	return errs.Unsupported.Errorf("an unknown page layout")
}

// blobs holds a position and a size a row. Where the size is 0, the position carries the levels.
type blobs struct {
	layout
	shape *repdef.Shape
}

func (l blobs) decode(out *output, p *part) error {
	members, first := out.values.Members, out.values.Count
	if len(members) != 2 || members[0].Bits != 64 || members[1].Bits != 64 {
		return codec.ErrMismatch
	}
	pairs := newOutput()
	defer pairs.free()
	pairs.values = out.values
	pairs.nesting.Start(onlyItem[:])
	if err := l.layout.decode(pairs, p); err != nil {
		return err
	}
	positions, sizes := mem.View[uint64](members[0].Data)[first:], mem.View[uint64](members[1].Data)[first:]
	def := make([]uint16, len(sizes))
	for i, size := range sizes {
		if size == 0 {
			def[i] = uint16(positions[i] >> 16)
		}
	}
	out.nesting.AppendFlat(l.shape, def, encoding.Span(0, len(def)))
	return nil
}

// decodePlain lets a layout that has no dictionary serve a column of dictionary type.
func (p *page) decodePlain(out *output, wanted *part) error {
	coded := out.values
	out.values = values.NewBuilder(coded.EntryType(), 0)
	plain := out.values
	defer plain.Free()
	err := p.decode(out, wanted)
	if out.values = coded; err != nil {
		return err
	}
	return coded.AppendDistinct(plain)
}

// append decodes rows, having checked that the page belongs to such a column as out.
func (p *page) append(out *output, wanted *part) error {
	switch _, valueless := p.layout.(*constant); {
	case !out.nesting.Fits(p.shape):
		return repdef.ErrBadLevels
	case p.dictionary != nil && !p.dictionary.Serves(out.values):
		return codec.ErrMismatch
	case p.dictionary == nil && out.values.IsCoded() && !valueless:
		return p.decodePlain(out, wanted)
	}
	return p.decode(out, wanted)
}
