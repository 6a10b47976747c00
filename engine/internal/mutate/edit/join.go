package edit

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/query"
)

// A transaction lists the keys that it inserts, up to so many. Without a list it conflicts with every other.
const mostListedKeys = 1 << 14

// join is one run of a merge.
type join struct {
	*mergePlan
	source query.Source
	rows   query.Source // the same, for reading more than keys
	staged *Staged
	counts Counts

	claimed *marks   // the table's rows that a row of the source updates or deletes
	matched *marks   // those that any matches, if that matters
	fresh   []byte   // a bitmap, from mem, of the source's rows that match none
	listed  []uint64 // the lasting words of their keys, once they are inserted
	// repeated, if not nil, is the first of those rows whose key a later one has too.
	repeated *uint64
	// update takes the source's values for the rows at some addresses.
	update func(values arrow.RecordBatch, addresses []uint64) error
}

// Run merges a staged source into a snapshot. There is a transaction even if no row changes.
func (m Merge) Run(ctx context.Context, source query.Source, staged *Staged) (*pb.Transaction, Counts, error) {
	plan, err := m.bind(source.Snapshot, staged.given)
	if err != nil {
		return nil, Counts{}, err
	}
	j := &join{
		mergePlan: plan, source: source, rows: forWholeRows(ctx, source), staged: staged,
		claimed: newMarks(source.Snapshot), matched: newMarks(source.Snapshot),
	}
	defer func() { mem.Free(j.fresh) }()
	run := j.moveRows
	if m.InPlace {
		run = j.replaceColumns
	}
	update, err := run(ctx)
	if err != nil {
		return nil, Counts{}, err
	}
	return updating(update), j.counts, nil
}

func (j *join) moveRows(ctx context.Context) (*pb.Update, error) {
	update, err := rewrite(ctx, j.source.Snapshot, j.FileVersion, j.Targets, func(r *rewriter) error {
		j.claimed = r.dead
		j.update = func(values arrow.RecordBatch, addresses []uint64) error {
			request := reading(ctx, j.missing)
			return j.withTarget(ctx, values, addresses, request, func(values, rest arrow.RecordBatch, first int) error {
				whole := sideBySide(values, rest)
				defer whole.Release()
				return r.move(ctx, whole, addresses[first:][:whole.NumRows()])
			})
		}
		if j.assigned != nil {
			j.update = func(values arrow.RecordBatch, addresses []uint64) error { return j.assign(ctx, r, values, addresses) }
		}
		if err := j.matchAll(ctx); err != nil {
			return err
		}
		if err := j.checkNewKeys(ctx); err != nil {
			return err
		}
		if err := j.deleteUnmatched(ctx); err != nil {
			return err
		}
		return j.insertFresh(ctx, r)
	})
	if err != nil {
		return nil, err
	}
	changed := j.supplied
	if j.assigned != nil {
		changed = j.assigned.changed
	}
	update.ChangedFieldIds = fieldIDs[uint32](changed)
	if j.counts.Inserted > 0 {
		update.ChangedFieldIds, update.InsertedKeys = fieldIDs[uint32](j.source.Snapshot.Schema.Fields), j.insertedKeys()
	}
	return update, nil
}

// assign moves the rows at some addresses, with the values that the merge computes from them and from the source's.
func (j *join) assign(ctx context.Context, r *rewriter, values arrow.RecordBatch, addresses []uint64) error {
	kept := len(j.assigned.kept)
	request := readingAndComputing(ctx, j.assigned.kept, j.inputs)
	return j.withTarget(ctx, values, addresses, request, func(values, read arrow.RecordBatch, first int) error {
		inputs := batchOf(asRead(j.inputs), read.Columns()[kept:], values.NumRows())
		defer inputs.Release()
		sides := []arrow.Array{sourceSide: asStruct(values), targetSide: asStruct(inputs)}
		defer column.Release(sides)
		whole, err := j.assigned.apply(ctx, read.Columns(), sides, values.NumRows())
		if err != nil {
			return err
		}
		defer whole.Release()
		return r.move(ctx, whole, addresses[first:][:whole.NumRows()])
	})
}

// batchOf gives some borrowed columns the names of some fields, which it changes.
func batchOf(fields []arrow.Field, columns []arrow.Array, rows int64) arrow.RecordBatch {
	for i := range fields {
		fields[i].Type = columns[i].DataType()
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns[:len(fields)], rows)
}

func (j *join) insertedKeys() *pb.InsertedKeys {
	inserted := &pb.InsertedKeys{}
	for _, key := range j.keys {
		inserted.FieldIds = append(inserted.FieldIds, key.ID)
	}
	if len(j.listed) <= mostListedKeys {
		slices.Sort(j.listed)
		inserted.Set = &pb.InsertedKeys_Hashes_{Hashes: &pb.InsertedKeys_Hashes{Values: j.listed}}
	}
	return inserted
}
