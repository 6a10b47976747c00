// Package filewriter writes one data file from a stream of batches, in bounded memory.
//
// Each column gathers rows until it has a page's worth. Pages are encoded side by side, and reach the
// file in the order in which they were cut, while later ones are still being encoded.
package filewriter

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding/encode"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
)

const (
	defaultPageBytes = encode.PageBytes
	longPageBytes    = 4 * defaultPageBytes
	// By default all columns together gather no more than this, unless each would get under leastPageBytes.
	defaultCacheBytes = 192 << 20
	leastPageBytes    = 128 << 10
	mostPageBytes     = 1 << 30
	// A slice keeps its whole batch alive, so a column copies its rows once this much has been written after them.
	mostPinnedBytes = 32 << 20
	// Tiny batches weigh more than their bytes.
	mostPinnedBatches = 1024
)

// Options are the choices for one file. The zero value is the default.
type Options struct {
	Format schema.Format
	// CacheBytes is how much Arrow data all columns together gather before they cut pages.
	CacheBytes int64
	// MaxPageBytes bounds an encoded page without its dictionary, unless a single row is larger.
	MaxPageBytes int64
	// PreparedBlobs lets a blob describe bytes that the caller has written beside the data file.
	PreparedBlobs bool
	// PackBytes is the size at which a file of shared blobs is closed. It beats the field's metadata.
	PackBytes int64
	// External says what becomes of a blob that is given as a URI.
	External External
	// Managed says what becomes of a blob that names an object of the table.
	Managed Managed
	// Resident says that the batches stay in memory anyway, so that copying their rows would free nothing.
	Resident bool
	// Zones records the range of values in each run of rows, by which scans skip some.
	Zones bool
	// Checksums lets readers notice any change to the file, or to its blob files.
	Checksums bool
}

// Summary is what a manifest needs to know about a file.
type Summary struct {
	Rows, Size, MetadataSize int64
	FieldIDs, Columns        []int32
}

// Writer is for one goroutine at a time. After an error, only Abort may be called.
type Writer struct {
	schema   *schema.Schema
	format   schema.Format
	resident bool
	zoned    bool
	metadata map[string]string
	roots    []*node
	columns  []*pending
	output   *output
	queue    queue
	blobs    blobWriter

	cacheBytes, pageBytes int64
	rows, fed             int64
	tally                 column.Tally
	globals               []extent
}

// Create starts a file. Field metadata under "lance-encoding:" picks encodings. Defer Abort.
func Create(ctx context.Context, in store.Store, path string, fields *schema.Schema, options Options) (*Writer, error) {
	if err := fields.Check(options.Format); err != nil {
		return nil, err
	}
	w := &Writer{schema: fields, format: options.Format, resident: options.Resident, zoned: options.Zones}
	for _, field := range fields.Fields {
		root, err := w.plan([]*schema.Field{field})
		if err != nil {
			return nil, err
		}
		w.roots = append(w.roots, root)
	}
	w.sizePages(options)
	file, err := in.Create(ctx, path)
	if err != nil {
		return nil, err
	}
	w.output = newOutput(file, options.Checksums)
	w.queue.output = w.output
	w.blobs = blobWriter{store: in, dataPath: path, output: w.output, options: options}
	w.blobs.takesManaged = w.schema.Metadata[schema.ManagedBlobsKey] == "true"
	return w, nil
}

func (w *Writer) sizePages(options Options) {
	columns := int64(max(len(w.columns), 1))
	w.cacheBytes = min(defaultPageBytes, max(defaultCacheBytes/columns, leastPageBytes))
	if options.CacheBytes > 0 {
		w.cacheBytes = min(max(options.CacheBytes/columns, 1), max(4*defaultPageBytes, options.MaxPageBytes), mostPageBytes)
	}
	// A small cache says when to write, not how finely to cut a batch that is in memory anyway.
	w.pageBytes = max(w.cacheBytes, defaultPageBytes)
	for _, c := range w.columns {
		c.MaxPageBytes = int(options.MaxPageBytes)
	}
}

// Write adds rows. Columns match the schema by position, and have its storage types, but for blobs: see
// blobWriter. The batch is retained until it is encoded, and may be released on any goroutine.
func (w *Writer) Write(ctx context.Context, batch arrow.RecordBatch) error {
	if int(batch.NumCols()) != len(w.roots) {
		return errs.Invalid.Errorf("the batch has %d columns, and the file %d", batch.NumCols(), len(w.roots))
	}
	if batch.NumRows() == 0 {
		return nil
	}
	for _, c := range w.columns {
		if c.borrowed >= mostPinnedBatches || !w.resident && c.borrowed > 0 && w.fed-c.borrowedAt > mostPinnedBytes {
			err := c.unpin()
			if errors.Is(err, column.ErrOverflow) { // Their dictionaries do not unite, so they will not share a page.
				err = w.cut(ctx, c)
			}
			if err != nil {
				return err
			}
		}
	}
	for i, root := range w.roots {
		if err := checkNulls(root.field, batch.Column(i), root.field.Name, w.format); err != nil {
			return err
		}
		if err := w.distribute(ctx, root, batch.Column(i), nil); err != nil {
			return err
		}
	}
	w.rows, w.fed = w.rows+batch.NumRows(), w.fed+w.tally.Add(batch)
	return nil
}

// Rows is the number of rows given so far.
func (w *Writer) Rows() int64 { return w.rows }

// Flush writes out every row given so far, and returns the size that the file has then.
func (w *Writer) Flush(ctx context.Context) (size int64, err error) {
	if err := w.cutAll(ctx); err != nil {
		return 0, err
	}
	if err := w.queue.drain(ctx); err != nil {
		return 0, err
	}
	return w.output.size, nil
}

// cutAll starts with text, which is the slowest to encode, so that the cores end together. Only a first column of
// numbers goes before it: a remote reader expects that at the start of a small file.
func (w *Writer) cutAll(ctx context.Context) error {
	for i, c := range w.columns {
		kind := c.Field().Type.ID()
		if i == 0 && arrow.IsPrimitive(kind) || arrow.IsBaseBinary(kind) && c.bytes >= leastPageBytes {
			if err := w.cut(ctx, c); err != nil {
				return err
			}
		}
	}
	for _, c := range w.columns {
		if err := w.cut(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// SetMetadata adds an entry to the metadata of the file's schema.
func (w *Writer) SetMetadata(key, value string) {
	if w.metadata == nil {
		w.metadata = map[string]string{}
	}
	w.metadata[key] = value
}

// AddGlobalBuffer stores bytes that belong to no column, and returns their number. The first is 1.
func (w *Writer) AddGlobalBuffer(ctx context.Context, data []byte) (int, error) {
	if err := w.queue.drain(ctx); err != nil {
		return 0, err
	}
	return len(w.globals) + 1, w.output.append(ctx, func(to *appender) error {
		w.globals = append(w.globals, to.add(data))
		return nil
	})
}

// Finish writes the remaining pages and the footer, and makes the file durable.
func (w *Writer) Finish(ctx context.Context) (Summary, error) {
	summary := Summary{Rows: w.rows}
	for _, c := range w.columns {
		if c.ofStruct() {
			c.pieces = []arrow.Array{array.NewNull(c.structRows)}
		}
	}
	if err := w.cutAll(ctx); err != nil {
		return summary, err
	}
	err := w.queue.finish(ctx, func(to *appender) (err error) {
		summary.MetadataSize, err = w.addMetadata(to)
		return err
	})
	if err == nil {
		err = w.blobs.closePack(ctx)
	}
	if err == nil {
		err = w.output.file.Commit(ctx)
	}
	if err != nil {
		return summary, err
	}
	w.blobs.finished = true
	summary.Size = w.output.size
	for i, c := range w.columns {
		summary.FieldIDs, summary.Columns = append(summary.FieldIDs, c.Field().ID), append(summary.Columns, int32(i))
	}
	return summary, nil
}

// BlobFiles lists the files that hold blobs outside the data file.
func (w *Writer) BlobFiles() []string { return w.blobs.paths }

// Abort stops the work and removes what was written. After a successful Finish it does nothing.
func (w *Writer) Abort(ctx context.Context) {
	w.queue.abandon(ctx)
	for _, c := range w.columns {
		column.Release(c.take())
	}
	w.blobs.abort(context.WithoutCancel(ctx))
	w.output.file.Abort()
}
