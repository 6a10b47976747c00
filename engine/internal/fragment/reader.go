// Package fragment reads the files of one fragment as aligned rows.
package fragment

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
)

// Options says how a fragment will be read.
type Options struct {
	Sparse      bool // only a few rows are wanted
	Filtered    bool // a filter picks them
	AllRows     bool // every row is, and there is room for a few megabytes at once
	BlobBytes   bool // blobs come as their values, not as descriptions
	NullDeadIDs bool // the row id of a deleted row is null
}

// Presented returns a field as a Reader gives it.
func (o Options) Presented(field *schema.Field) *schema.Field {
	if o.BlobBytes {
		return field.Replace(schema.BlobBytes)
	}
	return field.Replace(schema.BlobDescription)
}

// Reader reads some fields of a fragment by physical row, deleted or not. It is safe from many goroutines.
type Reader struct {
	snapshot *table.Snapshot
	fragment *table.Fragment
	options  Options
	fields   []*schema.Field
	stored   []encoding.Field // nil for a system column
	files    []dataFile
	legacy   *legacyFiles // in place of files
}

// dataFile is open only if it holds a field that is wanted.
type dataFile struct {
	*file.Reader
	wire    *pb.DataFile
	indices map[int32]int // of each id in wire.FieldIds, if there are many
}

// column returns the number of a field's column, or a negative one if the file has none.
func (f *dataFile) column(id int32) int {
	const few = 32
	ids := f.wire.FieldIds
	if len(ids) > few && f.indices == nil {
		f.indices = make(map[int32]int, len(ids))
		for i, id := range ids {
			f.indices[id] = i
		}
	}
	i, found := f.indices[id]
	if f.indices == nil {
		i = slices.Index(ids, id)
		found = i >= 0
	}
	if !found {
		return -1
	}
	return int(f.wire.Columns[i])
}

// TooLarge reports whether an error says that rows did not fit one array. Fewer rows may.
func TooLarge(err error) bool {
	return errors.Is(err, values.ErrTooLarge) || errors.Is(err, column.ErrOverflow)
}

// Open prepares to read top-level fields of the snapshot's schema, which may lack some members of
// structs, and SystemFields. A field that the fragment does not store reads as null.
func Open(ctx context.Context, snapshot *table.Snapshot, fragment *table.Fragment, fields []*schema.Field, options Options) (*Reader, error) {
	r := &Reader{snapshot: snapshot, fragment: fragment, options: options, fields: fields, stored: make([]encoding.Field, len(fields))}
	open := r.open
	if table.IsLegacy(fragment.Wire) {
		open = r.openLegacy
	}
	if err := open(ctx); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reader) open(ctx context.Context) error {
	r.files = make([]dataFile, len(r.fragment.Wire.Files))
	for i, wire := range r.fragment.Wire.Files {
		r.files[i].wire = wire
	}
	err := r.openFiles(ctx)
	for i := 0; i < len(r.fields) && err == nil; i++ {
		if !isSystem(r.fields[i]) {
			r.stored[i], err = r.openField(r.fields[i])
		}
	}
	return err
}

// holder returns the file that has a field's column, or nil.
func (r *Reader) holder(id int32) (holder *dataFile, column int) {
	for i := len(r.files) - 1; i >= 0 && id >= 0; i-- {
		if column := r.files[i].column(id); column >= 0 {
			return &r.files[i], column
		}
	}
	return nil, 0
}

func (r *Reader) openFiles(ctx context.Context) error {
	var wanted []*dataFile
	columns := 0
	for _, top := range r.fields {
		for field := range top.All() {
			if holder, _ := r.holder(field.ID); holder != nil {
				if columns++; !slices.Contains(wanted, holder) {
					wanted = append(wanted, holder)
				}
			}
		}
	}
	return sched.InTurn(ctx, len(wanted), func(ctx context.Context, i int) (err error) {
		f := wanted[i]
		demand := file.Dense
		if r.options.Sparse || 2*columns <= len(f.wire.FieldIds) {
			demand = file.Sparse
		} else if r.options.AllRows && len(wanted) == 1 && columns == len(f.wire.FieldIds) {
			demand = file.Entire
		}
		if r.snapshot.Remote() {
			demand |= r.wantedEnds(f)
		}
		f.Reader, err = r.snapshot.OpenDataFile(ctx, f.wire, demand)
		if err == nil && (r.options.Sparse || r.options.Filtered) {
			f.ExpectScattered(r.options.Sparse)
		}
		return err
	})
}

// wantedEnds says whether a file's first and last column are wanted, unless their values are known to be wide.
func (r *Reader) wantedEnds(f *dataFile) (ends file.Demand) {
	ids := f.wire.FieldIds
	for _, top := range r.fields {
		for field := range top.All() {
			if bits, _ := schema.FixedBits(field.Type); bits > 128 {
				continue
			}
			if field.ID == ids[0] {
				ends |= file.FirstColumn
			}
			if field.ID == ids[len(ids)-1] {
				ends |= file.LastColumn
			}
		}
	}
	return ends
}

func (r *Reader) openField(top *schema.Field) (encoding.Field, error) {
	var first *dataFile
	for field := range top.All() {
		switch holder, _ := r.holder(field.ID); {
		case first == nil:
			first = holder
		case holder != nil && (holder.Format() == schema.Format20) != (first.Format() == schema.Format20):
			return nil, errs.Unsupported.Errorf("column %q of fragment %d is spread over files of formats %s and %s",
				top.Name, r.fragment.ID, first.Format(), holder.Format())
		}
	}
	format := schema.Format22 // in which a field without a column is null, a struct too
	if first != nil {
		format = first.Format()
	}
	return file.OpenField(format, top, func(id int32) (*encoding.Column, error) {
		if holder, number := r.holder(id); holder != nil {
			return holder.Column(number)
		}
		return nil, nil
	})
}

// Close ends the reader. No read may be under way.
func (r *Reader) Close() {
	if r.legacy != nil {
		r.legacy.close()
		r.legacy = nil
	}
	for i := range r.files {
		if r.files[i].Reader != nil {
			r.files[i].Close()
			r.files[i].Reader = nil
		}
	}
}

// StoredBytes is the size of the i-th field's pages.
func (r *Reader) StoredBytes(i int) int {
	if r.stored[i] == nil {
		return 0
	}
	return r.stored[i].StoredBytes()
}

// Column reads the i-th field. With keepCodes, values that are stored as a dictionary may come as a
// dictionary array, which must not leave the engine.
func (r *Reader) Column(ctx context.Context, i int, rows encoding.Rows, keepCodes bool) (arrow.Array, error) {
	if rows.Len() > 0 && (rows.Start() < 0 || int64(rows.End()) > r.fragment.PhysicalRows) {
		return nil, errs.OutOfRange.Errorf("fragment %d has no row %d", r.fragment.ID, rows.End()-1)
	}
	field := r.fields[i]
	if r.stored[i] == nil {
		return r.systemColumn(ctx, field, rows)
	}
	data, err := r.stored[i].Read(ctx, rows, keepCodes)
	if err != nil {
		return nil, err
	}
	if r.options.BlobBytes {
		return r.loadBlobs(ctx, field, data)
	}
	return column.Adopt(data), nil
}

// Place is encoding.Placer's for the i-th field.
func (r *Reader) Place(ctx context.Context, i int, rows encoding.Rows, out []byte, slots []uint32) (bool, error) {
	if placer, ok := r.stored[i].(encoding.Placer); ok && int64(rows.End()) <= r.fragment.PhysicalRows {
		return placer.Place(ctx, rows, out, slots)
	}
	return false, nil
}

// LacksNulls is encoding.NullFree's for the i-th field.
func (r *Reader) LacksNulls(ctx context.Context, i int, rows encoding.Rows) (bool, error) {
	if field, ok := r.stored[i].(encoding.NullFree); ok && !r.fields[i].IsBlob() {
		return field.LacksNulls(ctx, rows)
	}
	return false, nil
}

// Read reads every field.
func (r *Reader) Read(ctx context.Context, rows encoding.Rows) (arrow.RecordBatch, error) {
	arrays, fields := make([]arrow.Array, len(r.fields)), make([]arrow.Field, len(r.fields))
	defer column.Release(arrays)
	err := sched.InTurn(ctx, len(arrays), func(ctx context.Context, i int) (err error) {
		fields[i] = r.options.Presented(r.fields[i]).Arrow()
		arrays[i], err = r.Column(ctx, i, rows, false)
		return err
	})
	if err != nil {
		return nil, err
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(rows.Len())), nil
}

// Convert rebuilds data of one field as data of another that came from it by Replace. Swap gets each
// part that differs, and returns an owned reference, as Convert does.
func Convert(from, to *schema.Field, data arrow.ArrayData, swap func(*schema.Field, arrow.Array) (arrow.Array, error)) (arrow.ArrayData, error) {
	if from.Type == to.Type {
		data.Retain()
		return data, nil
	}
	if from.IsLeaf() {
		part := array.MakeFromData(data)
		defer part.Release()
		swapped, err := swap(from, part)
		if err != nil {
			return nil, err
		}
		return encoding.Disown(swapped), nil
	}
	children := make([]arrow.ArrayData, len(from.Children))
	defer values.Release(children)
	for i, child := range data.Children() {
		var err error
		if children[i], err = Convert(from.Children[i], to.Children[i], child, swap); err != nil {
			return nil, err
		}
	}
	return array.NewData(to.Type, data.Len(), data.Buffers(), children, data.NullN(), data.Offset()), nil
}
