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
	if err := o.load(batches, s.keys, nil); err != nil {
		return nil, err
	}
	if err := o.sort(); err != nil {
		return nil, err
	}
	return s.reorder(ctx, batches, o.rows[:o.wanted])
}

func countRows(batches []arrow.RecordBatch) (rows int) {
	for _, batch := range batches {
		rows += int(batch.NumRows())
	}
	return rows
}

// reorder returns some rows of borrowed batches, which are counted through them all, as owned batches.
func (s sorting) reorder(ctx context.Context, batches []arrow.RecordBatch, order []uint32) ([]arrow.RecordBatch, error) {
	rows, bytes := countRows(batches), int64(1)
	for _, batch := range batches {
		bytes += column.BatchBytes(batch)
	}
	step := int(min(int64(s.batchRows), s.batchBytes/(bytes/int64(rows)+1)+1))
	if len(order) == rows && 2*rows >= step*len(batches) && slices.IsSorted(order) {
		return cutInto(batches, int64(step)), nil
	}
	for ; ; step /= 2 { // Fewer rows may fit in 32-bit offsets, or in a dictionary's keys.
		reordered, err := s.take(ctx, batches, slices.Collect(slices.Chunk(order, step)))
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
func (s sorting) take(ctx context.Context, batches []arrow.RecordBatch, lists [][]uint32) ([]arrow.RecordBatch, error) {
	const worthSpreading = 1 << 16 // values
	columns, each := make([][]arrow.Array, s.schema.NumFields()), sched.InTurn
	if len(lists)*len(lists[0])*len(columns) >= worthSpreading {
		each = sched.Each
	}
	err := each(ctx, len(columns), func(_ context.Context, i int) (err error) {
		columns[i], err = column.TakeAcross(columnOf(batches, i), lists)
		return err
	})
	if err != nil {
		column.Release(slices.Concat(columns...))
		return nil, err
	}
	taken := make([]arrow.RecordBatch, len(lists))
	for at, list := range lists {
		taken[at], _ = column.BuildBatch(s.schema, len(list), func(i int) (arrow.Array, error) { return columns[i][at], nil })
	}
	return taken, nil
}
