// Package file reads one Lance data file of format 2.0, 2.1 or 2.2.
package file

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	v20 "lance_go/engine/internal/encoding/v20"
	v21 "lance_go/engine/internal/encoding/v21"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
)

// Reader is an open file. It is safe from many goroutines.
type Reader struct {
	meta     *metadata
	object   store.Object
	location string
	edition  uint64
	remote   bool
	cache    *cache.Cache

	whole     bool         // it is read in one call
	ahead     *aheadObject // nil unless each read is a request
	sums      *sumTable    // nil if it has no checksums
	scattered encoding.Scattered
}

// Demand says how many of a file's bytes will be wanted.
type Demand int

// The demands.
const (
	Sparse Demand = iota
	Dense
	Entire
)

// Either may be added to a demand, if that column of the file is wanted and has narrow values.
const (
	FirstColumn Demand = 4 << iota
	LastColumn
)

// Up to these sizes a file is read in one call, which costs less than the many that its columns would take.
var (
	localWhole  = [...]int64{Sparse: 0, Dense: 128 << 10, Entire: 128 << 10}
	remoteWhole = [...]int64{Sparse: 128 << 10, Dense: 1 << 20, Entire: 8 << 20}
)

// What a reader keeps of its own file when there is no shared cache.
const privateCacheBytes = 32 << 20

// Open reads a file's metadata and schema. Size may be store.UnknownSize, and metadataCache nil.
func Open(ctx context.Context, in store.Store, path string, size int64, metadataCache *cache.Cache) (*Reader, error) {
	return OpenEdition(ctx, in, path, 0, size, metadataCache)
}

// OpenEdition is Open for a path that may hold different files over time. The cache keeps their editions apart.
func OpenEdition(ctx context.Context, in store.Store, path string, edition uint64, size int64,
	metadataCache *cache.Cache,
) (*Reader, error) {
	r, err := open(ctx, in, path, edition, size, metadataCache, Dense)
	if err != nil {
		return nil, err
	}
	if _, err := r.Schema(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// OpenColumns is Open for a caller that knows which column holds what, and so needs neither Rows nor
// the file's own schema.
func OpenColumns(ctx context.Context, in store.Store, path string, size int64, metadataCache *cache.Cache, demand Demand) (*Reader, error) {
	return open(ctx, in, path, 0, size, metadataCache, demand)
}

func open(ctx context.Context, in store.Store, path string, edition uint64, size int64, metadataCache *cache.Cache,
	demand Demand,
) (*Reader, error) {
	object, err := in.Open(ctx, path, size)
	if err != nil {
		return nil, err
	}
	r := &Reader{object: object, location: in.Locate(path), edition: edition, remote: in.Remote(), cache: metadataCache}
	if r.cache == nil {
		r.cache = cache.New(cache.Unbounded, privateCacheBytes)
	}
	share := demand &^ (FirstColumn | LastColumn)
	if size := object.Size(); size <= localWhole[share] || r.remote && size <= remoteWhole[share] {
		r.object, r.whole = &wholeObject{Object: object, location: r.location}, true
	} else if r.remote && !store.IsKeptOnDisk(object) {
		r.ahead = &aheadObject{Object: object}
		r.object = r.ahead
	}
	key := cache.Key{Kind: "file", Name: r.location, Edition: edition}
	r.meta, err = cache.Get(ctx, r.cache, key, func() (*metadata, int64, error) {
		if r.ahead != nil {
			if err := r.ahead.holdEnds(ctx, demand); err != nil {
				return nil, 0, err
			}
		}
		meta, err := readMetadata(ctx, r.object, r.remote)
		if err != nil {
			return nil, 0, err
		}
		return meta, meta.bytes(), nil
	})
	if err != nil {
		r.Close()
		return nil, r.blame(err)
	}
	r.startChecking()
	return r, nil
}

func (r *Reader) blame(err error) error {
	switch kind := errs.KindOf(err); {
	case err == nil || errs.FileOf(err) != "":
		return err
	case kind == errs.Corrupt:
		return errs.Damaged(r.location, "%w", err)
	default:
		return errs.InFile(r.location, fmt.Errorf("cannot read %s: %w", r.location, err))
	}
}

// Close ends the reader. No read may be under way.
func (r *Reader) Close() { _ = r.object.Close() }

// Format is the file's version.
func (r *Reader) Format() schema.Format { return r.meta.format }

// Object gives the file's raw bytes, for as long as the reader is open.
func (r *Reader) Object() store.Object { return r.object }

// Rows is the file's length. A reader from OpenColumns must call Schema first.
func (r *Reader) Rows() int64 { return r.meta.rows }

// Schema is the schema that the file was written with.
func (r *Reader) Schema(ctx context.Context) (*schema.Schema, error) {
	m := r.meta
	if !m.described.Load() {
		stored, err := r.GlobalBuffer(ctx, 0)
		if err != nil {
			return nil, err
		}
		m.descriptorOnce.Do(func() { m.parseDescriptor(stored) })
		m.described.Store(true)
	}
	return m.schema, r.blame(m.descriptorErr)
}

// GlobalBuffers says where each global buffer lies. Number 0 is the schema.
func (r *Reader) GlobalBuffers() []encoding.Buffer { return r.meta.globalBuffers }

// GlobalBuffer returns a global buffer on the Go heap.
func (r *Reader) GlobalBuffer(ctx context.Context, i int) ([]byte, error) {
	if i < 0 || i >= len(r.meta.globalBuffers) {
		return nil, r.blame(damaged("it has no global buffer %d", i))
	}
	place := r.meta.globalBuffers[i]
	if held := r.meta.held(place); held != nil {
		return slices.Clone(held), nil
	}
	buffer := make([]byte, place.Size)
	return buffer, r.object.Read(ctx, store.Range{Offset: int64(place.Offset), Into: buffer})
}

// Columns is the number of columns.
func (r *Reader) Columns() int { return len(r.meta.columns) }

// Column returns a column by its number.
func (r *Reader) Column(number int) (*encoding.Column, error) {
	if number < 0 || number >= len(r.meta.columns) {
		return nil, r.blame(damaged("it has no column %d", number))
	}
	pages, err := r.meta.pages(number)
	if err != nil {
		return nil, r.blame(err)
	}
	key := cache.Key{Kind: "page", Name: r.location, Part: int64(number) << 32, Edition: r.edition}
	return &encoding.Column{
		Pages: pages, Object: r.object, Scattered: r.scattered, InMemory: r.whole && !r.remote, Remote: r.remote,
		Cache: r.cache, Key: key, Number: number, File: r,
	}, nil
}

// OpenField prepares to read a field from columns of some format. A blob reads as its description.
func OpenField(format schema.Format, field *schema.Field, columns encoding.Columns) (encoding.Field, error) {
	if field = field.Replace(schema.BlobDescription); format == schema.Format20 {
		return v20.Open(field, columns)
	}
	return v21.Open(field, columns)
}

// columnNumbers numbers the fields that own a column, by their ids, from next on. It returns the number after theirs.
func (r *Reader) columnNumbers(numbers map[int32]int, next int, fields []*schema.Field) int {
	for _, field := range fields {
		if field.IsLeaf() || r.meta.format == schema.Format20 {
			numbers[field.ID] = next
			next++
		}
		if !field.IsLeaf() {
			next = r.columnNumbers(numbers, next, field.Children)
		} else if r.meta.format == schema.Format20 && arrow.IsBaseBinary(field.Type.ID()) {
			if c, err := r.Column(next - 1); err == nil && v20.IsSplit(field, c) {
				next++
			}
		}
	}
	return next
}

// OpenFields prepares to read the named top-level fields, or all if names is nil. A blob reads as its description.
func (r *Reader) OpenFields(ctx context.Context, names []string) (*schema.Schema, []encoding.Field, error) {
	all, err := r.Schema(ctx)
	if err != nil {
		return nil, nil, err
	}
	chosen := &schema.Schema{Fields: slices.Clone(all.Fields), Metadata: all.Metadata}
	if names != nil {
		chosen.Fields = make([]*schema.Field, len(names))
	}
	for i, name := range names {
		if chosen.Fields[i] = all.Field(name); chosen.Fields[i] == nil {
			return nil, nil, errs.NotFound.Errorf("%s has no column %q", r.location, name)
		}
	}
	numbers, opened := map[int32]int{}, make([]encoding.Field, len(chosen.Fields))
	r.columnNumbers(numbers, 0, all.Fields)
	columnOf := func(id int32) (*encoding.Column, error) { return r.Column(numbers[id]) }
	for i := 0; i < len(opened) && err == nil; i++ {
		chosen.Fields[i] = chosen.Fields[i].Replace(schema.BlobDescription)
		opened[i], err = OpenField(r.meta.format, chosen.Fields[i], columnOf)
	}
	return chosen, opened, err
}

// Read returns some rows of the fields that OpenFields takes.
func (r *Reader) Read(ctx context.Context, names []string, rows encoding.Rows) (arrow.RecordBatch, error) {
	chosen, arrays, err := r.ReadColumns(ctx, names, rows)
	if err != nil {
		return nil, err
	}
	defer column.Release(arrays)
	return array.NewRecordBatch(chosen.Arrow(), arrays, int64(rows.Len())), nil
}

// ReadColumns is Read without the cost of a batch. The caller releases the arrays.
func (r *Reader) ReadColumns(ctx context.Context, names []string, rows encoding.Rows) (*schema.Schema, []arrow.Array, error) {
	if rows.Len() > 0 && (rows.Start() < 0 || int64(rows.End()) > r.Rows()) {
		return nil, nil, errs.OutOfRange.Errorf("%s has %d rows, but row %d is wanted", r.location, r.Rows(), rows.End()-1)
	}
	chosen, opened, err := r.OpenFields(ctx, names)
	if err != nil {
		return nil, nil, err
	}
	arrays := make([]arrow.Array, len(opened))
	err = sched.InTurn(sched.WithOperation(ctx), len(arrays), func(ctx context.Context, i int) error {
		data, err := opened[i].Read(ctx, rows, false)
		if err == nil {
			arrays[i] = column.Adopt(data)
		}
		return err
	})
	if err != nil {
		column.Release(arrays)
		return nil, nil, err
	}
	return chosen, arrays, nil
}
