package column

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/errs"
)

// BuildBatch makes a batch whose column i is the owned array that build returns.
func BuildBatch(schema *arrow.Schema, rows int, build func(i int) (arrow.Array, error)) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, schema.NumFields())
	defer Release(columns)
	for i := range columns {
		var err error
		if columns[i], err = build(i); err != nil {
			return nil, err
		}
	}
	return array.NewRecordBatch(schema, columns, int64(rows)), nil
}

// FilterBatch is Filter for every column.
func FilterBatch(batch arrow.RecordBatch, bitmap []byte) (arrow.RecordBatch, error) {
	rows := int(batch.NumRows())
	count := CountBits(bitmap, rows)
	if count == rows {
		batch.Retain()
		return batch, nil
	}
	kept := selectionOf(bitmap, rows, count)
	defer kept.free()
	return BuildBatch(batch.Schema(), count, func(i int) (arrow.Array, error) { return kept.apply(batch.Column(i)) })
}

// GatherBatches is Gather for every column of batches with one schema.
func GatherBatches(batches []arrow.RecordBatch, from []Pick) (arrow.RecordBatch, error) {
	return combine(batches, len(from), func(arrays []arrow.Array) (arrow.Array, error) { return Gather(arrays, from) })
}

// GatherInParts lends visit what GatherBatches gives, in several batches if the rows do not fit one.
func GatherInParts(batches []arrow.RecordBatch, from []Pick, visit func(arrow.RecordBatch) error) error {
	for step := len(from); len(from) > 0; {
		step = min(step, len(from))
		batch, err := GatherBatches(batches, from[:step])
		if errors.Is(err, ErrOverflow) && step > 1 {
			step /= 2
			continue
		}
		if err != nil {
			return err
		}
		err = visit(batch)
		batch.Release()
		if err != nil {
			return err
		}
		from, step = from[step:], 2*step
	}
	return nil
}

// ConcatBatches is Concat for every column of batches with one schema.
func ConcatBatches(batches []arrow.RecordBatch) (arrow.RecordBatch, error) {
	rows := 0
	for _, batch := range batches {
		rows += int(batch.NumRows())
	}
	return combine(batches, rows, Concat)
}

func combine(batches []arrow.RecordBatch, rows int, join func([]arrow.Array) (arrow.Array, error)) (arrow.RecordBatch, error) {
	if len(batches) == 0 {
		return nil, errs.Internal.Errorf("no batches to combine")
	}
	arrays := make([]arrow.Array, len(batches))
	return BuildBatch(batches[0].Schema(), rows, func(i int) (arrow.Array, error) {
		for at, batch := range batches {
			arrays[at] = batch.Column(i)
		}
		return join(arrays)
	})
}
