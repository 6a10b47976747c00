package edit

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/schema"
)

// Update says which rows get which values.
type Update struct {
	Values      map[string]string // SQL by column, or by the dotted path of a member; each sees the row as it was
	Where       *query.Filter     // nil for every row
	FileVersion string            // "" for the table's
}

// readingAndComputing asks for some columns as they are stored, and then for some as expressions take them.
// A column that is both is read once, unless it has blobs.
func readingAndComputing(ctx context.Context, stored, inputs []*schema.Field) query.Request {
	request := reading(ctx, stored)
	for _, input := range computing(ctx, inputs).Columns {
		input.Name += ".input" // No column's name holds a dot.
		request.Columns = append(request.Columns, input)
	}
	return request
}

// Run moves the rows to new fragments. There is no transaction if none passes the filter.
func (u Update) Run(ctx context.Context, source query.Source) (*pb.Transaction, Counts, error) {
	fields := source.Snapshot.Schema.Fields
	a, err := bindAssignments(source.Snapshot.Schema, u.Values, arrow.NewSchema(asRead(fields), nil))
	if err != nil {
		return nil, Counts{}, err
	}
	var inputs []*schema.Field
	var places []int // of those among the fields
	for _, ref := range a.refs() {
		if !slices.Contains(places, ref.Column) {
			inputs, places = append(inputs, fields[ref.Column]), append(places, ref.Column)
		}
	}
	request := readingAndComputing(ctx, a.kept, inputs)
	request.WithRowAddress = true
	if u.Where != nil {
		if err := requireCondition(*u.Where); err != nil {
			return nil, Counts{}, err
		}
		request.Filter = *u.Where
	}
	plan, err := query.PrepareRewrite(ctx, forWholeRows(ctx, source), request)
	if err != nil {
		return nil, Counts{}, err
	}
	var counts Counts
	update, err := rewrite(ctx, source.Snapshot, u.FileVersion, nil, func(r *rewriter) error {
		return plan.Run(ctx).Drain(ctx, func(read arrow.RecordBatch) error {
			scope := make([]arrow.Array, len(fields))
			for i, place := range places {
				scope[place] = read.Column(len(a.kept) + i)
			}
			changed, err := a.apply(ctx, read.Columns(), scope, read.NumRows())
			if err != nil {
				return err
			}
			defer changed.Release()
			counts.Updated += changed.NumRows()
			return r.move(ctx, changed, column.Values[uint64](read.Column(len(request.Columns))))
		})
	})
	if err != nil || counts.Updated == 0 {
		return nil, Counts{}, err
	}
	update.ChangedFieldIds = fieldIDs[uint32](a.changed)
	return updating(update), counts, nil
}
