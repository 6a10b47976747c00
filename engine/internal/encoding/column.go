package encoding

import (
	"context"
	"fmt"
	"iter"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/store"
)

// Column is one column of an open file.
type Column struct {
	Pages     []Page
	Object    store.Object
	Scattered Scattered
	InMemory  bool         // the file is small, and is read whole
	Remote    bool         // few large reads are best
	Cache     *cache.Cache // for what a decoder must know of a page before it can read any row
	Key       cache.Key    // of page 0, with the file's location as its Name; each later page adds one to Part
	Number    int
	File      File
}

// File is what holds a column.
type File interface {
	Column(number int) (*Column, error)
	// ReadAhead may fetch some parts of a remote file together, so that reads inside them need no request.
	ReadAhead(ctx context.Context, parts []Buffer) error
}

// Scattered is a cheaper way to read rows that lie far apart, which checks less. The zero value is none.
type Scattered struct {
	Object store.Object
	Always bool // even a span counts as such rows
}

// Source returns what to read some rows from. Whatever is kept for later calls must come from Object instead.
func (c *Column) Source(rows Rows) store.Object {
	if c.Scattered.Object != nil && (c.Scattered.Always || !rows.IsSpan()) {
		return c.Scattered.Object
	}
	return c.Object
}

// Columns finds the column of a field by its id. It returns nil for a field that has none.
type Columns func(id int32) (*Column, error)

// Field reads the rows of one top-level field. It is safe from many goroutines.
type Field interface {
	// Read returns an owned array. With keepCodes, values that are stored as a dictionary may come as a
	// dictionary array that must not leave the engine.
	Read(ctx context.Context, rows Rows, keepCodes bool) (arrow.ArrayData, error)
	// StoredBytes is the size of all its pages.
	StoredBytes() int
}

// Constant is a Field that may store one string of bytes for all its rows.
type Constant interface {
	// Constant returns that string, which a cache shares and nobody may change, or nil if the rows must be read.
	Constant(ctx context.Context) ([]byte, error)
}

// NullFree is a Field whose pages may say that they have no nulls.
type NullFree interface {
	// LacksNulls reports whether some rows are known, without reading them, not to be null.
	LacksNulls(ctx context.Context, rows Rows) (bool, error)
}

// Placer is a Field of fixed width that can read each row to a slot of the caller's choice.
type Placer interface {
	// Place reports false, and reads nothing, unless the rows are stored just as Arrow holds them, without nulls.
	Place(ctx context.Context, rows Rows, out []byte, slots []uint32) (bool, error)
}

// Blame adds the file and the column to an error that their bytes caused.
func (c *Column) Blame(name string, err error) error {
	if err == nil {
		return nil
	}
	switch kind := errs.KindOf(err); {
	case errs.FileOf(err) != "":
		return err
	case kind == errs.Corrupt:
		return errs.InFile(c.Key.Name, fmt.Errorf("column %q of %s is damaged: %w", name, c.Key.Name, err))
	case kind == errs.Unsupported || kind == errs.Internal:
		return errs.InFile(c.Key.Name, fmt.Errorf("cannot read column %q of %s: %w", name, c.Key.Name, err))
	}
	return err
}

// Disown trades a reference to an array for one to its data.
func Disown(a arrow.Array) arrow.ArrayData {
	data := a.Data()
	data.Retain()
	a.Release()
	return data
}

// Page is a run of a column's rows. Its buffers are known to lie inside the file.
type Page struct {
	FirstRow, Rows int
	Buffers        []Buffer
	Descriptor     []byte // a serialised ArrayEncoding or PageLayout
}

// Rows is the length of the column.
func (c *Column) Rows() int {
	if len(c.Pages) == 0 {
		return 0
	}
	last := &c.Pages[len(c.Pages)-1]
	return last.FirstRow + last.Rows
}

// StoredBytes is the size of the column's pages.
func (c *Column) StoredBytes() (total int) {
	for i := range c.Pages {
		for _, buffer := range c.Pages[i].Buffers {
			total += buffer.Size
		}
	}
	return total
}

// PageKey names a page in the cache.
func (c *Column) PageKey(page int) cache.Key {
	return cache.Key{Kind: c.Key.Kind, Name: c.Key.Name, Part: c.Key.Part + int64(page), Edition: c.Key.Edition}
}

// Prepared returns what a decoder must know of a page, through the cache unless the file is in memory.
func Prepared[V any](ctx context.Context, c *Column, key cache.Key, prepare func() (V, int64, error)) (V, error) {
	if c.InMemory {
		prepared, _, err := prepare()
		return prepared, err
	}
	return cache.Get(ctx, c.Cache, key, prepare)
}

// Check refuses rows that the column lacks.
func (c *Column) Check(rows Rows) error {
	if rows.Len() > 0 && (rows.Start() < 0 || rows.End() > c.Rows()) {
		return errs.Corrupt.Errorf("row %d is wanted, but there are only %d", rows.End()-1, c.Rows())
	}
	return nil
}

// Split visits each page that holds some of the rows, with those rows counted from the page's first.
// The rows must have passed Check.
func (c *Column) Split(rows Rows) iter.Seq2[int, Rows] {
	return func(yield func(page int, rows Rows) bool) {
		for rows.Len() > 0 {
			index := sort.Search(len(c.Pages), func(i int) bool { return c.Pages[i].FirstRow > rows.Start() }) - 1
			page := &c.Pages[index]
			var inside Rows
			inside, rows = rows.Cut(page.FirstRow + page.Rows)
			if !yield(index, inside.From(page.FirstRow)) {
				return
			}
		}
	}
}
