package evolve

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/mutate/joinkey"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/spill"
)

// hold takes over a batch of the right side. Once those would not fit beside their hash table, all go to the sorter.
func (j *join) hold(ctx context.Context, batch arrow.RecordBatch) (err error) {
	const leastBytes = 16 << 10 // Each batch slows every look-up a little, however few its rows.
	j.held = append(j.held, batch)
	tableBytes := column.Share(batch.Column(0)) + joinkey.RowBytes*batch.NumRows()
	j.heldBytes += max(column.BatchBytes(batch)+tableBytes, leastBytes)
	if j.heldBytes <= spill.BudgetOf(ctx).Half() {
		return nil
	}
	defer j.dropHeld()
	for i := 0; i < len(j.held) && err == nil; i++ {
		err = j.right.addBatch(ctx, j.held[i])
	}
	return err
}

func (j *join) dropHeld() {
	for _, batch := range j.held {
		batch.Release()
	}
	j.held = nil
}

// hashed finds the values for a key. Rows are numbered as in its table, and row 0 is all null.
type hashed struct {
	table   *joinkey.Table
	nullKey uint32
	batches []arrow.RecordBatch // of values
	picks   []column.Pick       // by row
	bytes   []int64             // of a row, by batch
}

// byHashing joins the held batches to the keys that a plan reads.
func (j *join) byHashing(ctx context.Context, plan *query.Plan, write func(context.Context, arrow.RecordBatch) error,
) error {
	var keys joinkey.List
	defer keys.Free()
	for _, batch := range j.held {
		if err := keys.Add(batch.Columns()[:1]); err != nil {
			return err
		}
	}
	h := &hashed{table: joinkey.NewTable(&keys), picks: make([]column.Pick, 0, len(keys.Words)+1)}
	defer h.free()
	h.add(j.fields, j.nulls)
	for _, batch := range j.held {
		first := len(h.picks)
		h.add(j.fields, batch.Columns()[1:])
		for row := first; row < len(h.picks); row++ {
			isNull := !column.Bit(keys.Present, row-1)
			if h.table.Next[row-1] != 0 || isNull && h.nullKey != 0 {
				return j.duplicate(batch, row-first)
			} else if isNull {
				h.nullKey = uint32(row)
			}
		}
	}
	return plan.Run(ctx).Drain(ctx, func(stored arrow.RecordBatch) error {
		left, err := cast.To(stored.Column(0), j.keyType, cast.Options{})
		if err != nil {
			return err
		}
		defer left.Release()
		return h.lookUp(ctx, left, func(values arrow.RecordBatch) error { return write(ctx, values) })
	})
}

func (h *hashed) add(fields []arrow.Field, values []arrow.Array) {
	rows := values[0].Len()
	for row := range rows {
		h.picks = append(h.picks, column.Pick{Array: uint32(len(h.batches)), Row: uint32(row)})
	}
	batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), values, int64(rows))
	h.batches, h.bytes = append(h.batches, batch), append(h.bytes, column.RowBytes(batch))
}

// lookUp lends out the values for some keys in steps, since many may repeat one large value.
func (h *hashed) lookUp(ctx context.Context, left arrow.Array, use func(arrow.RecordBatch) error) error {
	var keys joinkey.List
	defer keys.Free()
	if err := keys.Add([]arrow.Array{left}); err != nil {
		return err
	}
	found := h.table.Probe(&keys)
	defer mem.FreeOf(found)
	for row := range column.ClearBits(keys.Present, len(found)) {
		found[row] = h.nullKey
	}
	picks := mem.View[column.Pick](mem.Alloc(8 * len(found)))
	defer mem.Free(mem.Bytes(picks))
	for i, row := range found {
		picks[i] = h.picks[row]
	}
	for start, end := 0, 0; start < len(picks); start = end {
		for room := spill.BudgetOf(ctx).Batch(); end < len(picks) && room > 0; end++ {
			room -= h.bytes[picks[end].Array]
		}
		if err := column.GatherInParts(h.batches, picks[start:end], use); err != nil {
			return err
		}
	}
	return nil
}

func (h *hashed) free() {
	h.table.Free()
	for _, batch := range h.batches {
		batch.Release()
	}
}
