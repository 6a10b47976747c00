// Package encode turns Arrow arrays into the pages of one column, and chooses their encodings.
//
// Among encodings of about the same size it takes the one that is fastest to read. It does no I/O.
package encode

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

// PageBytes is how much Arrow data a page usually holds.
const PageBytes = 8 << 20

// Column is how one column of a file is to be encoded. It is safe from many goroutines.
type Column struct {
	format schema.Format
	path   []*schema.Field
	hints  hints
	// MaxPageBytes, unless 0, bounds a page without its dictionary, as far as it has more than one row.
	MaxPageBytes int
}

// NewColumn describes the column of the last of some fields, each a child of the one before.
func NewColumn(path []*schema.Field, format schema.Format) (*Column, error) {
	c := &Column{format: format, path: path}
	for _, field := range path {
		if err := c.hints.read(field.Metadata); err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name(), err)
		}
	}
	return c, nil
}

// Field is the field that owns the column.
func (c *Column) Field() *schema.Field { return c.path[len(c.path)-1] }

// Name is the column's dotted path.
func (c *Column) Name() string {
	name := c.path[0].Name
	for _, field := range c.path[1:] {
		name += "." + field.Name
	}
	return name
}

// Buffer is one buffer of a page, in parts that follow one another.
type Buffer [][]byte

// Page is one encoded page.
type Page struct {
	Length   int
	Encoding *pb.Any
	Buffers  []Buffer
}

func (p Page) size() (size int) {
	for _, buffer := range p.Buffers {
		for _, part := range buffer {
			size += len(part)
		}
	}
	return size
}

// Output holds encoded pages until Free, with any array that they point into.
type Output struct {
	Pages []Page
	arena
}

// Encode adds pages for some consecutive pieces of the column: one page, unless that would pass a limit.
//
// From format 2.1 a piece is the top-level array, with each struct above the column cut down to the one
// member that leads to it. In 2.0 it is the field's own array: int64 lengths for a list, and null for
// a struct. A blob's array holds its descriptors.
func (c *Column) Encode(ctx context.Context, out *Output, pieces []arrow.Array) error {
	if err := c.encodeWithinLimit(ctx, out, pieces); err != nil {
		return fmt.Errorf("column %q: %w", c.Name(), err)
	}
	return nil
}

// Joins reports whether Encode starts by copying some pieces into one array.
func (c *Column) Joins(pieces []arrow.Array) bool {
	return len(pieces) > 1 && c.format != schema.Format20 && !c.hasWideVectors(pieces[0].DataType())
}

func (c *Column) encodeWithinLimit(ctx context.Context, out *Output, pieces []arrow.Array) (err error) {
	e := &encoder{Column: c, ctx: ctx, out: &Output{}}
	defer e.temp.Free()
	defer e.out.Free()
	if c.format == schema.Format20 {
		err = e.encode20(pieces)
	} else {
		err = e.encode21(pieces)
	}
	if errors.Is(err, column.ErrOverflow) && (len(pieces) > 1 || pieces[0].Len() > 1) {
		e.temp.Free()
		return c.encodeHalves(ctx, out, pieces)
	}
	if err != nil {
		return err
	}
	largest := 0
	for _, page := range e.out.Pages {
		largest = max(largest, page.size()-e.dictionaryBytes)
	}
	if c.MaxPageBytes == 0 || largest <= c.MaxPageBytes || len(pieces) == 1 && pieces[0].Len() == 1 {
		out.Pages = append(out.Pages, e.out.Pages...)
		out.adopt(&e.out.arena)
		return nil
	}
	e.temp.Free()
	e.out.Free()
	whole, err := out.held(column.Concat(pieces))
	if err != nil {
		return err
	}
	parts := min(largest/c.MaxPageBytes+1, whole.Len())
	for i := 0; i < parts && err == nil; i++ {
		part := array.NewSlice(whole, int64(whole.Len()*i/parts), int64(whole.Len()*(i+1)/parts))
		err = c.encodeWithinLimit(ctx, out, []arrow.Array{out.hold(part)})
	}
	return err
}

// encodeHalves is for pieces that do not fit one page: their dictionaries have more entries than the keys can count.
func (c *Column) encodeHalves(ctx context.Context, out *Output, pieces []arrow.Array) error {
	if len(pieces) == 1 {
		whole, rows := pieces[0], int64(pieces[0].Len())
		pieces = []arrow.Array{out.hold(array.NewSlice(whole, 0, rows/2)), out.hold(array.NewSlice(whole, rows/2, rows))}
	}
	if err := c.encodeWithinLimit(ctx, out, pieces[:len(pieces)/2]); err != nil {
		return err
	}
	return c.encodeWithinLimit(ctx, out, pieces[len(pieces)/2:])
}

// encoder is the state of one call to Encode.
type encoder struct {
	*Column
	ctx  context.Context
	out  *Output
	temp arena
	// dictionaryBytes is what smaller pages would each have to repeat.
	dictionaryBytes int
}

// keepTemp is for a page that points into temporary memory.
func (e *encoder) keepTemp() { e.out.adopt(&e.temp) }

// keep is keepTemp for a page that points only into some bytes: those of one block, or else of an array.
func (e *encoder) keep(data []byte) {
	if at := slices.IndexFunc(e.temp.buffers, func(b *buffer) bool { return b.holds(data) }); at >= 0 {
		e.out.buffers = append(e.out.buffers, e.temp.buffers[at])
		e.temp.buffers = slices.Delete(e.temp.buffers, at, at+1)
	} else {
		e.out.arrays, e.temp.arrays = append(e.out.arrays, e.temp.arrays...), nil
	}
}

func (e *encoder) addPage(length int, typeURL string, encoding proto.Message, buffers []Buffer) error {
	wire, err := proto.Marshal(encoding)
	if err != nil {
		return errs.Internal.Errorf("describing a page: %w", err)
	}
	e.out.Pages = append(e.out.Pages, Page{length, &pb.Any{TypeUrl: typeURL, Value: wire}, buffers})
	return nil
}
