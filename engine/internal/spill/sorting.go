package spill

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/sched"
)

// sorting says how to sort rows that are in memory, and in what batches to give them.
type sorting struct {
	schema     *arrow.Schema
	keys       []Key
	limit      int64
	batchRows  int
	batchBytes int64
	stepBytes  int64 // about the most that one core sorts at a time
}

// sort returns the first rows of some borrowed batches, as owned ones.
func (s sorting) sort(ctx context.Context, batches []arrow.RecordBatch) ([]arrow.RecordBatch, error) {
	o := newOrderer(ctx, countRows(batches))
	defer o.free()
	o.wanted = int(min(int64(len(o.rows)), s.limit))
	columns := s.columnsOf(batches)
	defer columns.release()
	if err := o.load(columns, s.keys, nil); err != nil {
		return nil, err
	}
	if err := o.sort(); err != nil {
		return nil, err
	}
	return s.reorder(ctx, batches, columns, o.rows[:o.wanted])
}

// columns holds the parts of each column of some rows.
type columns [][]arrow.Array

func (s sorting) columnsOf(batches []arrow.RecordBatch) columns {
	all := make(columns, s.schema.NumFields())
	for number := range all {
		all[number] = columnOf(batches, number)
		for _, part := range all[number] {
			part.Retain()
		}
	}
	return all
}

func (c columns) release() {
	for _, parts := range c {
		column.Release(parts)
	}
}

func columnOf(batches []arrow.RecordBatch, number int) []arrow.Array {
	parts := make([]arrow.Array, len(batches))
	for i, batch := range batches {
		parts[i] = batch.Column(number)
	}
	return parts
}

func countRows(batches []arrow.RecordBatch) (rows int) {
	for _, batch := range batches {
		rows += int(batch.NumRows())
	}
	return rows
}

// reorder returns some rows of borrowed batches, which are counted through them all, as owned batches.
func (s sorting) reorder(ctx context.Context, batches []arrow.RecordBatch, from columns, order []uint32,
) ([]arrow.RecordBatch, error) {
	rows, bytes := countRows(batches), int64(1)
	for _, batch := range batches {
		bytes += column.OwnBytes(batch, batch.NumRows())
	}
	step := int(min(int64(s.batchRows), s.batchBytes/(bytes/int64(rows)+1)+1))
	if len(order) == rows && 2*rows >= step*len(batches) && slices.IsSorted(order) {
		return cutInto(batches, int64(step)), nil
	}
	for ; ; step /= 2 { // Fewer rows may fit in 32-bit offsets, or in a dictionary's keys.
		reordered, err := s.take(ctx, from, slices.Collect(slices.Chunk(order, step)))
		if step == 1 || !errors.Is(err, column.ErrOverflow) {
			return reordered, err
		}
	}
}

func cutInto(batches []arrow.RecordBatch, step int64) (parts []arrow.RecordBatch) {
	for _, batch := range batches {
		for start := int64(0); start < batch.NumRows(); start += step {
			parts = append(parts, batch.NewSlice(start, min(start+step, batch.NumRows())))
		}
	}
	return parts
}

// take makes a batch of each list of rows. It goes column by column, so that its source stays in the cache.
func (s sorting) take(ctx context.Context, from columns, lists [][]uint32) ([]arrow.RecordBatch, error) {
	const worthSpreading = 1 << 16 // values
	columns, each := make(columns, len(from)), sched.InTurn
	if len(lists)*len(lists[0])*len(from) >= worthSpreading {
		each = sched.Each
	}
	err := each(ctx, len(from), func(_ context.Context, i int) (err error) {
		columns[i], err = column.TakeAcross(from[i], lists)
		return err
	})
	if err != nil {
		columns.release()
		return nil, err
	}
	taken := make([]arrow.RecordBatch, len(lists))
	for at, list := range lists {
		taken[at], _ = column.BuildBatch(s.schema, len(list), func(i int) (arrow.Array, error) {
			return columns[i][at], nil
		})
	}
	return taken, nil
}
