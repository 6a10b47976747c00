package edit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/mutate/joinkey"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/spill"
)

func (j *join) act(ctx context.Context, batch arrow.RecordBatch, p pairs) (err error) {
	if j.Matched == FailOnMatch {
		return errs.Invalid.Errorf("merge insert failed: found a matching row with the key %s", j.describeKey(batch, p.rows[0]))
	}
	if j.condition != nil {
		p, err = j.passing(ctx, batch, p)
		if err != nil || len(p.rows) == 0 {
			return err
		}
	}
	for i, address := range p.addresses {
		if j.claimed.add(address) {
			return ambiguous(j.describeKey(batch, p.rows[i]))
		}
	}
	if j.Matched == DeleteMatched {
		j.counts.Deleted += int64(len(p.rows))
		return nil
	}
	values, err := takeRows(ctx, batch, p.rows)
	if err != nil {
		return err
	}
	defer values.Release()
	j.counts.Updated += values.NumRows()
	return j.updateWhole(ctx, values, p.addresses)
}

func takeRows(ctx context.Context, batch arrow.RecordBatch, rows []uint32) (arrow.RecordBatch, error) {
	inOrder := true
	for i, row := range rows {
		inOrder = inOrder && row == rows[0]+uint32(i)
	}
	if inOrder {
		return batch.NewSlice(int64(rows[0]), int64(rows[0])+int64(len(rows))), nil
	}
	return mapColumns(ctx, batch, func(a arrow.Array) (arrow.Array, error) { return column.Take(a, rows) })
}

// mapColumns works on the columns of a batch side by side. It has one at least.
func mapColumns(ctx context.Context, batch arrow.RecordBatch, apply func(arrow.Array) (arrow.Array, error)) (arrow.RecordBatch, error) {
	columns := make([]arrow.Array, batch.NumCols())
	defer column.Release(columns)
	err := sched.Each(ctx, len(columns), func(_ context.Context, i int) (err error) {
		columns[i], err = apply(batch.Column(i))
		return err
	})
	if err != nil {
		return nil, err
	}
	return array.NewRecordBatch(batch.Schema(), columns, int64(columns[0].Len())), nil
}

func (j *join) describeKey(batch arrow.RecordBatch, row uint32) string {
	parts := make([]string, len(j.keys))
	for i, key := range j.keys {
		value := cast.Describe(batch.Column(j.sourceKeys[i]), int(row))
		parts[i] = key.Name + " = " + strings.ToValidUTF8(value[:min(len(value), 200)], "?")
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// passing returns the pairs for which the condition holds.
func (j *join) passing(ctx context.Context, batch arrow.RecordBatch, p pairs) (kept pairs, err error) {
	values, err := takeRows(ctx, batch, p.rows)
	if err != nil {
		return kept, err
	}
	defer values.Release()
	request := computing(ctx, j.compared)
	err = j.withTarget(ctx, values, p.addresses, request, func(values, target arrow.RecordBatch, first int) error {
		sides, rows := []arrow.Array{sourceSide: asStruct(values), targetSide: asStruct(target)}, int(values.NumRows())
		defer column.Release(sides)
		holds := mem.Alloc(column.BitmapBytes(rows))
		defer mem.Free(holds)
		if err := j.condition.Match(ctx, sides, rows, holds); err != nil {
			return err
		}
		for i := range column.SetBits(holds, rows) {
			kept.rows, kept.addresses = append(kept.rows, p.rows[first+i]), append(kept.addresses, p.addresses[first+i])
		}
		return nil
	})
	return kept, err
}

func asStruct(batch arrow.RecordBatch) arrow.Array {
	parts := column.Parts{Type: arrow.StructOf(batch.Schema().Fields()...), Rows: int(batch.NumRows())}
	for _, a := range batch.Columns() {
		a.Data().Retain()
		parts.Children = append(parts.Children, a.Data())
	}
	return parts.Array()
}

// withTarget visits values in parts, each with some columns of the table's rows at their addresses.
func (j *join) withTarget(ctx context.Context, values arrow.RecordBatch, addresses []uint64, request query.Request,
	visit func(values, target arrow.RecordBatch, first int) error,
) error {
	if len(request.Columns) == 0 {
		return visit(values, array.NewRecordBatch(arrow.NewSchema(nil, nil), nil, values.NumRows()), 0)
	}
	plan, err := query.PrepareRewrite(ctx, j.rows, request)
	if err != nil {
		return err
	}
	var done int64
	return plan.Take(ctx, query.Addresses, addresses).Drain(ctx, func(target arrow.RecordBatch) error {
		part, first := values.NewSlice(done, done+target.NumRows()), int(done)
		defer part.Release()
		done += target.NumRows()
		return visit(part, target, first)
	})
}

func (j *join) deleteUnmatched(ctx context.Context) error {
	if j.DeleteUnmatched == nil {
		return nil
	}
	return eachMatch(ctx, j.source, j.source.Snapshot.Fragments, *j.DeleteUnmatched, func(rows rowid.Selected) {
		for _, offset := range rows.Offsets {
			if address := rowid.Address(rows.Fragment, offset); !j.matched.has(address) {
				j.claimed.add(address)
				j.counts.Deleted++
			}
		}
	})
}

// insertFresh writes the source's rows that matched nothing, with nulls for the columns that it lacks.
func (j *join) insertFresh(ctx context.Context, r *rewriter) error {
	if !j.Insert || column.CountBits(j.fresh, int(j.staged.rows.Rows())) == 0 {
		return nil
	}
	if at := slices.IndexFunc(j.missing, func(f *schema.Field) bool { return !f.Nullable }); at >= 0 {
		name := j.missing[at].Name
		return errs.Invalid.Errorf("cannot insert rows: the source lacks the column %q, which is not nullable", name)
	}
	if err := schema.CheckMissing(j.supplied, j.given); err != nil {
		return fmt.Errorf("cannot insert rows: %w", err)
	}
	absent, first := arrow.NewSchema(asRead(j.missing), nil), 0
	return j.staged.rows.Each(ctx, func(batch arrow.RecordBatch) error {
		wanted := column.NewBitmap(j.fresh, first, int(batch.NumRows()))
		defer mem.Free(wanted)
		first += int(batch.NumRows())
		supplied := batchOf(batch.Schema().Fields()[:len(j.supplied)], batch.Columns(), batch.NumRows())
		defer supplied.Release()
		values, err := mapColumns(ctx, supplied, func(a arrow.Array) (arrow.Array, error) { return column.Filter(a, wanted) })
		if err != nil {
			return err
		}
		defer values.Release()
		j.counts.Inserted += values.NumRows()
		if err := j.listKeys(values); err != nil {
			return err
		}
		return insertWithNulls(ctx, r, values, absent)
	})
}

// listKeys notes the keys of some inserted rows, until there are too many.
func (j *join) listKeys(rows arrow.RecordBatch) (err error) {
	const step = mostListedKeys / 4
	for done := int64(0); err == nil && done < rows.NumRows() && len(j.listed) <= mostListedKeys; done += step {
		part := rows.NewSlice(done, min(done+step, rows.NumRows()))
		j.listed, err = joinkey.AppendLasting(j.listed, j.keysOf(part))
		part.Release()
	}
	return err
}

// keysOf borrows the key columns of a batch of the source.
func (j *join) keysOf(batch arrow.RecordBatch) []arrow.Array {
	keys := make([]arrow.Array, len(j.sourceKeys))
	for i, at := range j.sourceKeys {
		keys[i] = batch.Column(at)
	}
	return keys
}

func insertWithNulls(ctx context.Context, r *rewriter, values arrow.RecordBatch, absent *arrow.Schema) error {
	var nullBytes int64 // A null vector is as large as any other.
	for _, field := range absent.Fields() {
		bits, _ := schema.FixedBits(field.Type)
		nullBytes += int64(cmp.Or(bits/8, 8))
	}
	step := spill.BudgetOf(ctx).Batch()/max(nullBytes, 1) + 1
	for start := int64(0); start < values.NumRows(); start += step {
		part := values.NewSlice(start, min(start+step, values.NumRows()))
		nulls, _ := column.BuildBatch(absent, int(part.NumRows()), func(i int) (arrow.Array, error) {
			return column.Nulls(absent.Field(i).Type, int(part.NumRows())), nil
		})
		whole := sideBySide(part, nulls)
		err := r.Write(ctx, whole)
		part.Release()
		nulls.Release()
		whole.Release()
		if err != nil {
			return err
		}
	}
	return nil
}
