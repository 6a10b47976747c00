package spill

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
)

// sorting says how to sort rows that are in memory, and in what batches to give them.
type sorting struct {
	schema     *arrow.Schema
	keys       []Key
	limit      int64
	batchRows  int
	batchBytes int64
}

// sort returns the first rows of some borrowed batches, as owned ones.
func (s sorting) sort(ctx context.Context, batches []arrow.RecordBatch) (sorted []arrow.RecordBatch, err error) {
	order, err := Order(ctx, batches, s.keys)
	if err != nil {
		return nil, err
	}
	defer mem.FreeOf(order)
	homes, firsts, rowBytes := mem.AllocOf[uint32](len(order)), make([]uint32, len(batches)), make([]int64, len(batches))
	defer mem.FreeOf(homes)
	first := 0
	for i, batch := range batches {
		rows := int(batch.NumRows())
		for row := range rows {
			homes[first+row] = uint32(i)
		}
		firsts[i], rowBytes[i], first = uint32(first), column.BatchBytes(batch)/int64(rows), first+rows
	}
	wanted := order[:min(int64(len(order)), s.limit)]
	picks := make([]column.Pick, 0, min(len(wanted), s.batchRows))
	for len(wanted) > 0 {
		picks = picks[:min(len(wanted), s.batchRows)]
		size := int64(0)
		for i, row := range wanted[:len(picks)] {
			home := homes[row]
			picks[i], size = column.Pick{Array: home, Row: row - firsts[home]}, size+rowBytes[home]
			if size > s.batchBytes {
				picks = picks[:i+1]
				break
			}
		}
		batch, err := s.gather(ctx, batches, picks)
		// Fewer rows may fit in 32-bit offsets, or in a dictionary's keys.
		for len(picks) > 1 && errors.Is(err, column.ErrOverflow) {
			picks = picks[:len(picks)/2]
			batch, err = s.gather(ctx, batches, picks)
		}
		if err != nil {
			releaseAll(sorted)
			return nil, err
		}
		sorted, wanted = append(sorted, batch), wanted[len(picks):]
	}
	return sorted, nil
}

func (s sorting) gather(ctx context.Context, batches []arrow.RecordBatch, picks []column.Pick) (arrow.RecordBatch, error) {
	const worthSpreading = 1 << 16 // values
	columns, each := make([]arrow.Array, s.schema.NumFields()), sched.InTurn
	if len(picks)*len(columns) >= worthSpreading {
		each = sched.Each
	}
	err := each(ctx, len(columns), func(_ context.Context, i int) (err error) {
		sources := make([]arrow.Array, len(batches))
		for at, batch := range batches {
			sources[at] = batch.Column(i)
		}
		columns[i], err = column.Gather(sources, picks)
		return err
	})
	if err != nil {
		column.Release(columns)
		return nil, err
	}
	return column.BuildBatch(s.schema, len(picks), func(i int) (arrow.Array, error) { return columns[i], nil })
}

// slices is sort for one batch that is in order already.
func (s sorting) slices(batch arrow.RecordBatch) (parts []arrow.RecordBatch) {
	rows, step := min(batch.NumRows(), s.limit), int64(s.batchRows)
	for start := int64(0); start < rows; start += step {
		parts = append(parts, batch.NewSlice(start, min(start+step, rows)))
	}
	return parts
}
