package engine

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"

	"lance_go/engine/internal/commit"
	"lance_go/engine/internal/mutate/edit"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/records"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/spill"
	"lance_go/engine/internal/table"
)

// RowCounts says how many rows an operation touched.
type RowCounts struct {
	Inserted int64 `json:"num_inserted_rows"`
	Updated  int64 `json:"num_updated_rows"`
	Deleted  int64 `json:"num_deleted_rows"`
}

// Update says which rows get which values.
type Update struct {
	Values      map[string]string // SQL by top-level column; each sees the row as it was
	Where       *Filter           // nil for every row
	FileVersion string            // of the new files; by default the table's
}

// MergeInsert says how the rows of a source join those of the table. A key with a null matches nothing.
// An upsert has Matched set to UpdateMatched, and Insert.
type MergeInsert struct {
	On        []string // the columns of the key; none for the table's primary key
	Matched   MatchAction
	Condition *string // SQL over source.x and target.x that limits UpdateMatched
	// Values, if not nil, is what UpdateMatched sets: SQL over source.x and target.x, by column. The source may then
	// have columns that the table lacks. Otherwise a matched row gets the source's own values.
	Values map[string]string
	Insert bool // add the source's rows that match none
	// DeleteUnmatched, if not nil, deletes the table's rows that pass it and match none.
	DeleteUnmatched *Filter

	NoIndex     bool   // find the keys by a scan, even if they have an index
	InPlace     bool   // replace the source's columns inside their fragments, rather than move whole rows
	FileVersion string // of the new files; by default the table's
	// TargetBases and TargetAllBases say where new fragments go, as in WriteOptions.
	TargetBases    []string
	TargetAllBases *bool
	// Resident says that the caller holds the whole source in memory anyway. It is then not spooled to disk.
	Resident bool
}

// MatchAction is what a MergeInsert does with a row of the table whose key is in the source.
type MatchAction string

// The actions. The zero value is KeepMatched.
const (
	KeepMatched   = MatchAction(edit.KeepMatched)
	UpdateMatched = MatchAction(edit.UpdateMatched)
	DeleteMatched = MatchAction(edit.DeleteMatched)
	FailOnMatch   = MatchAction(edit.FailOnMatch)
)

func (m MergeInsert) internal() edit.Merge {
	return edit.Merge{
		On: m.On, Matched: edit.Action(m.Matched), Condition: m.Condition, Values: m.Values, Insert: m.Insert,
		DeleteUnmatched: (*query.Filter)(m.DeleteUnmatched),
		NoIndex:         m.NoIndex, InPlace: m.InPlace, FileVersion: m.FileVersion, Resident: m.Resident,
	}
}

type editor func(context.Context, query.Source) (*pb.Transaction, edit.Counts, error)

func (d *Dataset) edit(ctx context.Context, retry Retry, run editor) (*Dataset, RowCounts, error) {
	var counts edit.Counts
	build := func(ctx context.Context, snapshot *table.Snapshot) (t *pb.Transaction, err error) {
		t, counts, err = run(ctx, d.at(snapshot).source())
		return t, err
	}
	next, err := d.change(sched.WithOperation(ctx), retry, build)
	return next, RowCounts(counts), err
}

// Delete deletes the rows that pass a filter. It makes a version even if none does.
func (d *Dataset) Delete(ctx context.Context, filter Filter, retry Retry) (*Dataset, RowCounts, error) {
	return d.edit(ctx, retry, func(ctx context.Context, source query.Source) (*pb.Transaction, edit.Counts, error) {
		return edit.Delete(ctx, source, query.Filter(filter))
	})
}

// Update gives rows new values, and moves them to the end. It makes no version if there are none.
func (d *Dataset) Update(ctx context.Context, update Update, retry Retry) (*Dataset, RowCounts, error) {
	where := (*query.Filter)(update.Where)
	return d.edit(ctx, retry, edit.Update{Values: update.Values, Where: where, FileVersion: update.FileVersion}.Run)
}

// CheckMergeKeys reports whether the table can be merged on some columns, or without any on its primary key.
func (d *Dataset) CheckMergeKeys(on []string) error {
	_, err := edit.Merge{On: on}.Keys(d.snapshot.Schema)
	return err
}

// staging reads a merge's source, and lends `use` a way to run it on any version.
func (d *Dataset) staging(ctx context.Context, asked MergeInsert, data array.RecordReader, use func(editor) error,
) (err error) {
	if err := commit.CheckWritable(d.snapshot, false); err != nil {
		return err
	}
	merge := asked.internal()
	where := WriteOptions{TargetBases: asked.TargetBases, TargetAllBases: asked.TargetAllBases}
	merge.Targets, err = d.targets(ctx, d.snapshot.Manifest.BasePaths, where)
	if err != nil {
		return err
	}
	stream, err := records.FromReader(data)
	if err != nil {
		return err
	}
	staged, err := merge.Stage(ctx, d.snapshot, stream)
	if err != nil {
		return err
	}
	defer staged.Close()
	return use(func(ctx context.Context, source query.Source) (*pb.Transaction, edit.Counts, error) {
		return merge.Run(ctx, source, staged)
	})
}

// MergeInsert updates, inserts and deletes rows by key, in one version.
func (d *Dataset) MergeInsert(ctx context.Context, merge MergeInsert, data array.RecordReader, retry Retry,
) (next *Dataset, counts RowCounts, err error) {
	ctx, end := spill.WithBudget(ctx)
	defer end()
	err = d.staging(ctx, merge, data, func(run editor) (err error) {
		next, counts, err = d.edit(ctx, retry, run)
		return err
	})
	return next, counts, err
}

// PrepareMergeInsert writes the files of a merge, and returns the transaction for Commit. A trial removes them again.
func (d *Dataset) PrepareMergeInsert(ctx context.Context, merge MergeInsert, data array.RecordReader, trial bool,
) (t *Transaction, counts RowCounts, err error) {
	ctx, end := spill.WithBudget(ctx)
	defer end()
	err = d.staging(ctx, merge, data, func(run editor) error {
		wire, touched, err := run(sched.WithOperation(ctx), d.source())
		if err != nil {
			return err
		}
		counts = RowCounts(touched)
		if trial {
			commit.Discard(ctx, d.snapshot, wire)
		}
		wire.ReadVersion, wire.Uuid = d.Version(), uuid.NewString()
		t, err = describeTransaction(wire)
		return err
	})
	return t, counts, err
}

// ExplainMergeInsert describes how a source with some schema would be merged.
func (d *Dataset) ExplainMergeInsert(merge MergeInsert, source *arrow.Schema) (string, error) {
	return merge.internal().Explain(d.snapshot, source)
}

// DeleteFromFragment writes a deletion file, and commits nothing. It returns the fragment without the rows
// that pass a filter, or nil if it has no others.
func (d *Dataset) DeleteFromFragment(ctx context.Context, id uint64, filter Filter) (*FragmentMetadata, error) {
	return d.shrinkFragment(id, func(f *table.Fragment) (*pb.Fragment, error) {
		return edit.DeleteFrom(ctx, d.source(), f, query.Filter(filter))
	})
}

// DeleteOffsets is DeleteFromFragment for rows that are given by their places in the fragment's files.
func (d *Dataset) DeleteOffsets(ctx context.Context, id uint64, offsets []uint64) (*FragmentMetadata, error) {
	return d.shrinkFragment(id, func(f *table.Fragment) (*pb.Fragment, error) {
		return edit.DeleteOffsets(ctx, d.snapshot, f, offsets)
	})
}

func (d *Dataset) shrinkFragment(id uint64, shrink func(*table.Fragment) (*pb.Fragment, error),
) (*FragmentMetadata, error) {
	if err := commit.CheckWritable(d.snapshot, false); err != nil {
		return nil, err
	}
	fragment, err := d.Fragment(id)
	if err != nil {
		return nil, err
	}
	left, err := shrink(fragment.stored)
	if left == nil {
		return nil, err
	}
	return new(describeFragment(left)), nil
}
