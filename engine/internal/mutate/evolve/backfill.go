package evolve

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file/filewriter"
	"lance_go/engine/internal/fragment"
	"lance_go/engine/internal/fragment/fragmentwriter"
	"lance_go/engine/internal/mutate/members"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/trace"
)

// A long run of deleted rows is filled in steps of about this size.
const fillerBytes = 8 << 20

// mostGatheredBytes bounds what all the new columns gather for their pages.
const mostGatheredBytes = 128 << 20

// backfill cuts a stream of rows into one new file for each fragment of a scope.
type backfill struct {
	Scope
	fields   *schema.Schema
	writer   *fragmentwriter.Writer
	physical bool                  // the stream has deleted rows too
	fitted   map[int]*addedMembers // by their place among the fields

	next        int // the fragment being written
	dead        *rowid.Deletions
	live, place int64 // rows of it that came, and that were written
	done, total int64
}

func (s Scope) backfill(fields *schema.Schema, format schema.Format, physical bool) *backfill {
	options := fragmentwriter.Options{MaxRows: fragmentwriter.NoRowLimit}
	options.Format, options.CacheBytes = format, min(fragmentwriter.SmallPages(fields.Fields), mostGatheredBytes)
	b := &backfill{Scope: s, fields: fields, physical: physical, writer: fragmentwriter.New(s.Snapshot.Store, fields, options)}
	for _, fragment := range s.Fragments {
		b.total += b.rowsOf(fragment)
	}
	return b
}

// fitMembers finds the fields whose new members must fit the stored rows, given the schema that has them.
func (b *backfill) fitMembers(all *schema.Schema) {
	b.fitted = map[int]*addedMembers{}
	for i, field := range b.fields.Fields {
		if whole := all.Field(field.Name); mustFit(whole, field, b.Snapshot.Schema) {
			b.fitted[i] = &addedMembers{members.Overlay{Whole: whole, Part: field}, b.Snapshot.Schema.Field(field.Name)}
		}
	}
}

func (b *backfill) rowsOf(fragment *table.Fragment) int64 {
	if b.physical {
		return fragment.PhysicalRows
	}
	return fragment.LiveRows
}

func (b *backfill) write(ctx context.Context, batch arrow.RecordBatch) (err error) {
	b.done += batch.NumRows()
	if b.done > b.total {
		return errs.Invalid.Errorf("the new columns have more rows than the %d that they are for", b.total)
	}
	for start := int64(0); start < batch.NumRows(); {
		for b.rowsOf(b.Fragments[b.next]) == 0 {
			b.next++
		}
		fragment := b.Fragments[b.next]
		if b.live == 0 && !b.physical {
			if b.dead, err = b.Snapshot.Deletions(ctx, fragment.Wire); err != nil {
				return err
			}
		}
		rows := min(batch.NumRows()-start, b.rowsOf(fragment)-b.live)
		if err := b.writeWithin(ctx, fragment, batch.NewSlice(start, start+rows)); err != nil {
			return err
		}
		start += rows
		if b.live == b.rowsOf(fragment) {
			b.next, b.live, b.place = b.next+1, 0, 0
			if err := b.writer.EndFragment(ctx); err != nil {
				return err
			}
		}
	}
	trace.Progress(ctx, "Writing columns", b.done, b.total)
	return nil
}

// writeWithin takes over rows of one fragment, and writes them with the deleted rows that follow each.
func (b *backfill) writeWithin(ctx context.Context, fragment *table.Fragment, rows arrow.RecordBatch) error {
	defer rows.Release()
	b.live += rows.NumRows()
	if b.dead == nil && len(b.fitted) == 0 {
		return b.writer.Write(ctx, rows)
	}
	stored, err := filewriter.Conform(b.fields, rows)
	if err != nil {
		return err
	}
	defer stored.Release()
	end := fragment.PhysicalRows
	if b.live < fragment.LiveRows {
		end = int64(b.dead.NthLive(uint32(b.live)))
	}
	step, passed := max(fillerBytes/(column.RowBytes(stored)+8), 1), uint32(0)
	for b.place < end {
		picks := make([]column.Pick, min(end-b.place, step))
		for i := range picks {
			if b.dead.Has(uint32(b.place)) {
				picks[i] = column.Pick{Array: 1, Row: max(passed, 1) - 1}
			} else {
				picks[i].Row, passed = passed, passed+1
			}
			b.place++
		}
		if err := b.writePicks(ctx, stored, int(b.place)-len(picks), picks); err != nil {
			return err
		}
	}
	return nil
}

// writePicks writes physical rows from first on, in several steps if the stored members beside them are large.
func (b *backfill) writePicks(ctx context.Context, rows arrow.RecordBatch, first int, picks []column.Pick) error {
	columns, fields := make([]arrow.Array, rows.NumCols()), rows.Schema().Fields()
	defer column.Release(columns)
	for i := range columns {
		var err error
		columns[i], err = b.spread(ctx, i, rows.Column(i), first, picks)
		if half := len(picks) / 2; half > 0 && fragment.TooLarge(err) {
			if err := b.writePicks(ctx, rows, first, picks[:half]); err != nil {
				return err
			}
			return b.writePicks(ctx, rows, first+half, picks[half:])
		}
		if err != nil {
			return err
		}
		fields[i].Type = columns[i].DataType()
	}
	spread := array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(len(picks)))
	defer spread.Release()
	return b.writer.Write(ctx, spread)
}

// spread gives a deleted row, which is a pick of array 1, the value of a live neighbour. That is
// always allowed and encodes well, but where a value may be long a null is cheaper.
func (b *backfill) spread(ctx context.Context, i int, values arrow.Array, first int, picks []column.Pick) (arrow.Array, error) {
	added, field := b.fitted[i], b.fields.Fields[i]
	if added == nil && field.Nullable && mayBeLong(field) {
		return gatherOrNull(values, picks)
	}
	if added == nil {
		return column.Gather([]arrow.Array{values, values}, picks)
	}
	reader, err := fragment.Open(ctx, b.Snapshot, b.Fragments[b.next], []*schema.Field{added.old}, fragment.Options{})
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	if len(picks) > 1 {
		ctx = fragment.WithAllowance(ctx, fillerBytes)
	}
	return added.spread(ctx, reader, first, values, picks)
}

func mayBeLong(field *schema.Field) bool {
	id := field.Type.ID()
	return arrow.IsBaseBinary(id) || id == arrow.LIST || id == arrow.LARGE_LIST || id == arrow.MAP || field.IsBlob()
}

// finish returns the scope's fragments with their new files, which replace any older column of the same field.
func (b *backfill) finish(ctx context.Context) ([]*pb.Fragment, error) {
	if b.done < b.total {
		return nil, errs.Invalid.Errorf("the new columns ended after %d rows, but they are for %d", b.done, b.total)
	}
	written, err := b.writer.Finish(ctx)
	if err != nil {
		return nil, err
	}
	fragments := b.wires()
	for i, fragment := range b.Fragments {
		if b.rowsOf(fragment) > 0 {
			file := written[0].Files[0]
			fragments[i], written = table.CopyFragment(fragment.Wire), written[1:]
			fragments[i].Files = append(slices.Clip(table.WithoutFields(fragment.Wire.Files, file.FieldIds)), file)
		}
	}
	return fragments, nil
}

func (s Scope) wires() []*pb.Fragment {
	fragments := make([]*pb.Fragment, len(s.Fragments))
	for i, fragment := range s.Fragments {
		fragments[i] = fragment.Wire
	}
	return fragments
}
