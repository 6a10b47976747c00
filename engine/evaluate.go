package engine

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/records"
	"lance_go/engine/internal/sched"
)

// Evaluate computes an SQL expression for rows that belong to no table. It returns a batch of one column for each
// of theirs, which the caller releases.
func Evaluate(ctx context.Context, sql string, data array.RecordReader) (*arrow.Schema, []arrow.RecordBatch, error) {
	stream, err := records.FromReader(data)
	if err != nil {
		return nil, nil, err
	}
	tree, err := expr.ParseSQL(sql)
	if err != nil {
		return nil, nil, err
	}
	bound, err := expr.Bind(tree, stream.Schema())
	if err != nil {
		return nil, nil, err
	}
	layout := arrow.NewSchema([]arrow.Field{{Name: "value", Type: bound.Field().Type, Nullable: true}}, nil)
	var results []arrow.RecordBatch
	err = column.EachBatch(ctx, stream, func(batch arrow.RecordBatch) error {
		return sched.Compute(ctx, func(ctx context.Context) error {
			values, err := bound.Eval(ctx, batch.Columns(), int(batch.NumRows()))
			if err != nil {
				return err
			}
			defer values.Release()
			results = append(results, array.NewRecordBatch(layout, []arrow.Array{values}, batch.NumRows()))
			return nil
		})
	})
	if err != nil {
		for _, batch := range results {
			batch.Release()
		}
		return nil, nil, err
	}
	return layout, results, nil
}
