package edit

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/file/filewriter"
	"lance_go/engine/internal/mutate/joinkey"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/spill"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/trace"
)

// Staged is the source of a merge, kept so that the merge can run again after a conflict.
type Staged struct {
	given    *arrow.Schema
	rows     *spill.Spool
	keyBytes int64 // what a hash table of its keys would take
}

// Stage checks a merge against a snapshot, and reads all of its source. Close the result.
func (m Merge) Stage(ctx context.Context, snapshot *table.Snapshot, source column.BatchReader) (*Staged, error) {
	plan, err := m.bind(snapshot, source.Schema())
	if err != nil {
		return nil, err
	}
	s, budget := &Staged{given: source.Schema()}, spill.BudgetOf(ctx)
	var rows int64
	add := func(given, stored arrow.RecordBatch) error {
		if s.rows == nil {
			s.rows = spill.NewSpool(stored.Schema(), budget.Buffer())
		}
		for _, i := range plan.sourceKeys {
			s.keyBytes += column.Share(stored.Column(i))
		}
		s.keyBytes += joinkey.RowBytes * stored.NumRows()
		if m.Resident {
			s.rows.Widen(sharedBytes(given, stored))
		}
		return s.rows.Add(ctx, stored)
	}
	err = column.EachBatch(ctx, source, func(batch arrow.RecordBatch) error {
		rows += batch.NumRows()
		trace.Progress(ctx, "Reading the source", rows, 0)
		return eachSlice(batch, budget.Batch(), func(slice arrow.RecordBatch) error {
			stored, err := plan.conform(slice)
			if err != nil {
				return err
			}
			defer stored.Release()
			return add(slice, stored)
		})
	})
	if s.rows == nil {
		s.rows = spill.NewSpool(s.given, 0)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// conform returns a batch of the source as it is staged.
func (p *mergePlan) conform(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	fields := &schema.Schema{Fields: p.given}
	if len(p.extra) == 0 {
		return filewriter.Conform(fields, batch)
	}
	known, extra := selectColumns(batch, fields, true), selectColumns(batch, fields, false)
	defer known.Release()
	defer extra.Release()
	stored, err := filewriter.Conform(fields, known)
	if err != nil {
		return nil, err
	}
	defer stored.Release()
	return sideBySide(stored, extra), nil
}

// selectColumns returns those columns of a batch that a schema has, or those that it lacks.
func selectColumns(batch arrow.RecordBatch, in *schema.Schema, has bool) arrow.RecordBatch {
	var fields []arrow.Field
	var columns []arrow.Array
	for i, field := range batch.Schema().Fields() {
		if (in.Field(field.Name) != nil) == has {
			fields, columns = append(fields, field), append(columns, batch.Column(i))
		}
	}
	return batchOf(fields, columns, batch.NumRows())
}

// sharedBytes measures the columns of a stored batch that are still those of the given one, and no copies.
func sharedBytes(given, stored arrow.RecordBatch) (bytes int64) {
	for i, a := range stored.Columns() {
		at := given.Schema().FieldIndices(stored.ColumnName(i))
		if len(at) == 1 && sameBuffers(given.Column(at[0]).Data(), a.Data()) {
			bytes += column.Bytes(a)
		}
	}
	return bytes
}

func sameBuffers(a, b arrow.ArrayData) bool {
	return slices.Equal(a.Buffers(), b.Buffers()) && slices.EqualFunc(a.Children(), b.Children(), sameBuffers)
}

// eachSlice visits a batch in parts of about so many bytes.
func eachSlice(batch arrow.RecordBatch, bytes int64, visit func(arrow.RecordBatch) error) error {
	rows := batch.NumRows()
	step := bytes/(column.RowBytes(batch)+joinkey.RowBytes) + 1
	for start := int64(0); start < rows; start += step {
		slice := batch.NewSlice(start, min(start+step, rows))
		err := visit(slice)
		slice.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// Close frees the source's memory and temporary files.
func (s *Staged) Close() { s.rows.Close() }

// sideBySide returns a batch with the columns of two.
func sideBySide(left, right arrow.RecordBatch) arrow.RecordBatch {
	fields := slices.Concat(left.Schema().Fields(), right.Schema().Fields())
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), slices.Concat(left.Columns(), right.Columns()), left.NumRows())
}
