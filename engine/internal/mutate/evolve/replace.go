package evolve

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/fragment/fragmentwriter"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
)

// Patch is a fragment with a new file for some of its columns.
type Patch struct {
	Fragment *pb.Fragment
	FieldIDs []int32
	Offsets  *roaring.Bitmap // of the rows that got new values
}

// patcher gets a row of the source, or nulls, for each live row of a fragment.
type patcher struct {
	rows    *backfill
	old     *query.Plan
	offsets *roaring.Bitmap
	live    uint64 // rows so far
}

// Replace is Joined for columns that a fragment already has. A row without a match keeps its values.
// If it fails, it leaves no file.
func Replace(ctx context.Context, in query.Source, f *table.Fragment, source column.BatchReader, leftOn, rightOn string,
) (patch Patch, err error) {
	ctx = sched.WithOperation(ctx)
	scope, fields := Scope{in, []*table.Fragment{f}}, &schema.Schema{}
	request := query.Request{Stored: true, Blobs: query.BlobBytes}
	for _, given := range source.Schema().Fields() {
		if given.Name == rightOn {
			continue
		}
		field := in.Snapshot.Schema.Field(given.Name)
		if field == nil {
			return patch, errs.Invalid.Errorf("the column %q of the data does not exist in the table", given.Name)
		}
		fields.Fields = append(fields.Fields, field)
		request.Columns = append(request.Columns, query.Column{Name: field.Name})
	}
	if len(fields.Fields) == 0 {
		return patch, errs.Invalid.Errorf("the data has no column besides its key %q", rightOn)
	}
	format, err := fragmentwriter.FormatOf(in.Snapshot)
	if err != nil {
		return patch, err
	}
	p := &patcher{rows: scope.backfill(fields, format, false), offsets: roaring.New()}
	p.old, err = scope.plan(ctx, request)
	if err != nil {
		return patch, err
	}
	defer func() {
		if patch.Fragment == nil {
			p.rows.writer.Abort(ctx)
		}
	}()
	flagged := flaggedRows{source, withFlag(source.Schema())}
	err = joinRows(ctx, scope, flagged, leftOn, rightOn, func(*arrow.Schema) error { return nil }, p.write)
	if err != nil {
		return patch, err
	}
	written, err := p.rows.finish(ctx)
	if err != nil {
		return patch, err
	}
	patch = Patch{Fragment: written[0], Offsets: p.offsets}
	for field := range fields.All() {
		patch.FieldIDs = append(patch.FieldIDs, field.ID)
	}
	return patch, nil
}

func (p *patcher) write(ctx context.Context, joined arrow.RecordBatch) error {
	dead, err := p.rows.Snapshot.Deletions(ctx, p.rows.Fragments[0].Wire)
	if err != nil {
		return err
	}
	matched := joined.Column(int(joined.NumCols()) - 1)
	positions, done := make([]uint64, matched.Len()), 0
	for i := range positions {
		positions[i] = p.live + uint64(i)
		if matched.IsValid(i) {
			p.offsets.Add(dead.NthLive(uint32(positions[i])))
		}
	}
	p.live += uint64(len(positions))
	return p.old.Take(ctx, query.Positions, positions).Drain(ctx, func(old arrow.RecordBatch) error {
		given := joined.NewSlice(int64(done), int64(done)+old.NumRows())
		defer given.Release()
		done += int(old.NumRows())
		mixed, err := p.mix(old, given)
		if err != nil {
			return err
		}
		defer mixed.Release()
		return p.rows.write(ctx, mixed)
	})
}

// mix takes the rows that matched from the given batch, and the others from the old one.
func (p *patcher) mix(old, given arrow.RecordBatch) (arrow.RecordBatch, error) {
	matched, picks := given.Column(int(given.NumCols())-1), make([]column.Pick, old.NumRows())
	for row := range picks {
		picks[row].Row = uint32(row)
		if matched.IsValid(row) {
			picks[row].Array = 1
		}
	}
	return column.BuildBatch(old.Schema(), len(picks), func(i int) (arrow.Array, error) {
		values, err := cast.To(given.Column(i), old.Column(i).DataType(), cast.Options{Lossless: true})
		if err != nil {
			return nil, errs.Invalid.Errorf("the column %q: %w", old.ColumnName(i), err)
		}
		defer values.Release()
		return column.Gather([]arrow.Array{old.Column(i), values}, picks)
	})
}

// flaggedRows adds a last column without nulls, which after a join tells a match of nulls from no match.
type flaggedRows struct {
	column.BatchReader
	schema *arrow.Schema
}

func withFlag(source *arrow.Schema) *arrow.Schema {
	flag := arrow.Field{Name: "_matched", Type: arrow.PrimitiveTypes.Uint8, Nullable: true}
	for source.HasField(flag.Name) {
		flag.Name += "_"
	}
	return arrow.NewSchema(append(source.Fields(), flag), nil)
}

func (f flaggedRows) Schema() *arrow.Schema { return f.schema }

func (f flaggedRows) Next(ctx context.Context) (arrow.RecordBatch, error) {
	batch, err := f.BatchReader.Next(ctx)
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	flags := column.FromValues(arrow.PrimitiveTypes.Uint8, make([]uint8, batch.NumRows()))
	defer flags.Release()
	return array.NewRecordBatch(f.schema, append(slices.Clone(batch.Columns()), flags), batch.NumRows()), nil
}
