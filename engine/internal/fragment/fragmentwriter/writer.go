// Package fragmentwriter writes a stream of batches as new fragments of one data file each.
package fragmentwriter

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"math"
	"path"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file/filewriter"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/table"
)

const (
	// DefaultMaxRows is the size of a fragment unless another is asked for.
	DefaultMaxRows = 1 << 20
	// NoRowLimit, as Options.MaxRows, puts all rows in one fragment, as far as the format allows.
	NoRowLimit = math.MaxUint32

	// A large batch is taken in steps of this size, which bounds what converting it needs.
	stepBytes = 256 << 20
	// However small MaxBytes is, a file gets this many rows, or leastFileBytes if that is less.
	leastFileRows  = 1024
	leastFileBytes = 8 << 20
	// How many full files may still be on their way to the store while the next is written.
	mostFinishing = 2
)

// Options are the choices for a write. The zero value is the default.
type Options struct {
	filewriter.Options
	MaxRows  int64 // of one fragment
	MaxBytes int64 // of one data file, roughly; 0 for no limit
	// Full, if not 0, is how many fragments get MaxRows. Later ones get a row fewer.
	Full int64
	// Targets, if there are any, take the data files in turn, in place of the table's own folder.
	Targets []Target
	// NameSuffix follows the random part of each data file's name.
	NameSuffix string
	// Watch, if set, hears of each fragment before its file is made, and again once that is complete.
	Watch func(ctx context.Context, fragment *pb.Fragment, complete bool) error
}

// Target is a folder for data files.
type Target struct {
	Base   *uint32 // nil for the table's own
	Folder store.File
}

// FormatOf returns the format in which a table's new data files are written.
func FormatOf(snapshot *table.Snapshot) (schema.Format, error) {
	return schema.ParseFormat(snapshot.FileVersion())
}

// Writer is for one goroutine at a time. After an error, only Abort may be called.
type Writer struct {
	store   store.Store
	fields  *schema.Schema
	options Options

	files     []*dataFile
	current   *dataFile // the last of files, while it takes rows
	finishing int       // files before this one are known to be complete
}

type dataFile struct {
	at       store.File
	writer   *filewriter.Writer
	fragment *pb.Fragment
	maxRows  int64
	fed      int64 // bytes of Arrow data
	checkAt  int64 // when fed reaches this, the file may be full
	finished *sched.Future
	created  []string // set once they are complete
}

// New starts a write of some fields of a table, which keep their ids. It touches no file yet.
func New(in store.Store, fields *schema.Schema, options Options) *Writer {
	if options.MaxRows <= 0 {
		options.MaxRows = DefaultMaxRows
	}
	if options.MaxBytes <= 0 {
		options.MaxBytes = math.MaxInt64
	}
	options.MaxRows, options.Zones, options.Checksums = min(options.MaxRows, NoRowLimit), true, true
	return &Writer{store: in, fields: fields, options: options}
}

// Write adds rows. Columns match by name, as in filewriter.Conform, and others are ignored.
func (w *Writer) Write(ctx context.Context, batch arrow.RecordBatch) error {
	rows := batch.NumRows()
	if rows > 0 && len(w.fields.Fields) == 0 {
		return errs.Invalid.Errorf("the data has rows but no columns")
	}
	rowBytes := column.RowBytes(batch)
	for start := int64(0); start < rows; {
		if w.current == nil {
			if err := w.begin(ctx); err != nil {
				return err
			}
		}
		f := w.current
		least := max(min(leastFileRows, leastFileBytes/rowBytes)-f.writer.Rows(), 1)
		step := min(rows-start, f.maxRows-f.writer.Rows(), max(min(f.checkAt-f.fed, stepBytes)/rowBytes+1, least))
		if err := w.feed(ctx, batch, start, start+step); err != nil {
			return err
		}
		start, f.fed = start+step, f.fed+step*rowBytes
		full, err := w.isFull(ctx, f)
		if err == nil && full {
			err = w.EndFragment(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// WriteWithDeleted is Write for stored rows of which some are deleted. Those may have nulls where none is allowed.
// The batch starts with the writer's columns, in their order.
func (w *Writer) WriteWithDeleted(ctx context.Context, batch arrow.RecordBatch) error {
	filled, err := filewriter.FillRequiredColumns(w.fields.Fields, batch)
	if err != nil {
		return err
	}
	defer filled.Release()
	return w.Write(ctx, filled)
}

func (w *Writer) feed(ctx context.Context, batch arrow.RecordBatch, start, end int64) error {
	if end-start < batch.NumRows() {
		batch = batch.NewSlice(start, end)
		defer batch.Release()
	}
	stored, err := filewriter.ConformOnCores(ctx, w.fields, batch)
	if err != nil {
		return err
	}
	defer stored.Release()
	return w.current.writer.Write(ctx, stored)
}

// isFull measures a file only when the data given to it, at the compression so far, could have filled it.
func (w *Writer) isFull(ctx context.Context, f *dataFile) (bool, error) {
	if f.writer.Rows() == f.maxRows || f.fed < f.checkAt {
		return f.writer.Rows() == f.maxRows, nil
	}
	size, err := f.writer.Flush(ctx)
	limit := w.options.MaxBytes
	f.checkAt = f.fed + int64(min(float64(f.fed)/float64(max(size, 1)), 16)*float64(limit-size))
	return size >= limit-limit/16, err
}

func (w *Writer) nextMaxRows() int64 {
	if w.options.Full > 0 && int64(len(w.files)) >= w.options.Full {
		return max(w.options.MaxRows-1, 1)
	}
	return w.options.MaxRows
}

func (w *Writer) begin(ctx context.Context) (err error) {
	var name [20]byte
	_, _ = rand.Read(name[:]) // It never fails.
	stem := hex.EncodeToString(name[:]) + w.options.NameSuffix
	file := &pb.DataFile{Path: stem + ".lance", Major: 2, Minor: uint32(w.options.Format.Minor())}
	f := &dataFile{fragment: &pb.Fragment{Files: []*pb.DataFile{file}}, maxRows: w.nextMaxRows(), checkAt: w.options.MaxBytes}
	f.at = store.File{In: w.store, Path: table.DataRef(file).Path()}
	options := w.options.Options
	if targets := w.options.Targets; len(targets) > 0 {
		target := targets[len(w.files)%len(targets)]
		file.BaseId, f.at = target.Base, store.File{In: target.Folder.In, Path: path.Join(target.Folder.Path, file.Path)}
		options.Managed.InBase = target.Base != nil
	}
	if w.options.Watch != nil {
		if err := w.options.Watch(ctx, f.fragment, false); err != nil {
			return err
		}
	}
	if f.writer, err = filewriter.Create(ctx, f.at.In, f.at.Path, w.fields, options); err != nil {
		return err
	}
	w.files, w.current = append(w.files, f), f
	return nil
}

// EndFragment makes the next row start a new fragment.
func (w *Writer) EndFragment(ctx context.Context) error {
	f := w.current
	if f == nil {
		return nil
	}
	if w.options.Watch != nil {
		return w.finishCurrent(ctx)
	}
	w.current, f.finished = nil, sched.Go(ctx, func(ctx context.Context) error { return w.finishFile(ctx, f) })
	return w.await(ctx, len(w.files)-mostFinishing)
}

func (w *Writer) finishCurrent(ctx context.Context) error {
	f := w.current
	w.current = nil
	if err := w.finishFile(ctx, f); err != nil || w.options.Watch == nil {
		return err
	}
	return w.options.Watch(ctx, f.fragment, true)
}

func (w *Writer) finishFile(ctx context.Context, f *dataFile) error {
	summary, err := f.writer.Finish(ctx)
	if err != nil {
		return err
	}
	file := f.fragment.Files[0]
	file.FieldIds, file.Columns, file.Size, file.MetadataSize = summary.FieldIDs, summary.Columns, uint64(summary.Size), uint64(summary.MetadataSize)
	f.fragment.PhysicalRows = uint64(summary.Rows)
	f.writer, f.created = nil, append([]string{f.at.Path}, f.writer.BlobFiles()...)
	for _, created := range f.created {
		table.Audit(ctx, f.at.In, table.Created, table.DataType, created)
	}
	return nil
}

func (w *Writer) await(ctx context.Context, files int) error {
	for ; w.finishing < files; w.finishing++ {
		if finished := w.files[w.finishing].finished; finished != nil {
			if err := finished.Wait(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Finish completes the files, and returns their fragments, which have no ids yet.
func (w *Writer) Finish(ctx context.Context) ([]*pb.Fragment, error) {
	if w.current != nil {
		if err := w.finishCurrent(ctx); err != nil {
			return nil, err
		}
	}
	if err := w.await(ctx, len(w.files)); err != nil {
		return nil, err
	}
	fragments := make([]*pb.Fragment, len(w.files))
	for i, f := range w.files {
		fragments[i] = f.fragment
	}
	return fragments, nil
}

// Abort removes every file of the write, even after Finish and under a cancelled context.
func (w *Writer) Abort(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	for _, f := range w.files {
		if f.finished != nil {
			_ = f.finished.Wait(ctx)
		}
		if f.writer != nil {
			f.writer.Abort(ctx)
		}
		for _, created := range f.created {
			table.Discard(ctx, f.at.In, table.DataType, created)
		}
		if len(f.created) > 1 {
			_ = f.at.In.Prune(ctx, path.Dir(f.created[1]))
		}
	}
	w.files, w.current, w.finishing = nil, nil, 0
}

// Run lets fill write to a new Writer, and returns its fragments. After a failure or a panic no file is left.
func Run(ctx context.Context, in store.Store, fields *schema.Schema, options Options, fill func(*Writer) error) (fragments []*pb.Fragment, err error) {
	w, done := New(in, fields, options), false
	defer func() {
		if !done {
			w.Abort(ctx)
		}
	}()
	if err = fill(w); err == nil {
		fragments, err = w.Finish(ctx)
	}
	done = err == nil
	return fragments, err
}

// SmallPages is the CacheBytes of a job that reads rows as it writes them. Several pages are being encoded at any time,
// so larger ones would cost it many times more memory.
func SmallPages(fields []*schema.Field) (cacheBytes int64) {
	const pageBytes = 4 << 20
	for field := range (&schema.Schema{Fields: fields}).All() {
		if field.IsLeaf() {
			cacheBytes += pageBytes
		}
	}
	return cacheBytes
}
