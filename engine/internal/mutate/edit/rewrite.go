package edit

import (
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/commit"
	"lance_go/engine/internal/fragment/fragmentwriter"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/spill"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/trace"
)

// writerOptions serves a file of some fields. It takes the table's file version unless another is named.
func writerOptions(ctx context.Context, snapshot *table.Snapshot, fields []*schema.Field, version string,
) (options fragmentwriter.Options, err error) {
	options.CacheBytes = min(spill.BudgetOf(ctx).Buffer(), fragmentwriter.SmallPages(fields))
	options.External.Bases = snapshot.BlobBases(snapshot.Manifest.BasePaths)
	options.Managed.Find = snapshot.ManagedBlob
	if version == "" {
		options.Format, err = fragmentwriter.FormatOf(snapshot)
	} else {
		options.Format, err = schema.ParseFormat(version)
	}
	if err == nil && version != "" {
		err = snapshot.Schema.Check(options.Format)
	}
	return options, err
}

// rewriter puts rows into new fragments: first those that move, and then those that are new.
type rewriter struct {
	*fragmentwriter.Writer
	snapshot *table.Snapshot
	dead     *marks
	moved    int64
	ids      []uint64 // of the rows that have moved to the last fragment
	encoded  [][]byte // those of the fragments before it
}

// rewrite runs fill, and returns an update that adds the rows that it wrote and deletes those that it marked.
func rewrite(ctx context.Context, snapshot *table.Snapshot, version string, targets []fragmentwriter.Target,
	fill func(*rewriter) error,
) (*pb.Update, error) {
	options, err := writerOptions(ctx, snapshot, snapshot.Schema.Fields, version)
	if err != nil {
		return nil, err
	}
	options.Targets = targets
	r, update := &rewriter{snapshot: snapshot, dead: newMarks(snapshot)}, &pb.Update{}
	var deleting *sched.Future // It waits for the store while the last rows are encoded.
	update.New, err = fragmentwriter.Run(ctx, snapshot.Store, snapshot.Schema, options, func(w *fragmentwriter.Writer) error {
		r.Writer = w
		if err := fill(r); err != nil {
			return err
		}
		deleting = sched.Go(ctx, func(ctx context.Context) (err error) {
			update.Updated, update.RemovedIds, err = r.dead.writeDeletions(ctx)
			return err
		})
		return nil
	})
	if deleting != nil {
		err = cmp.Or(err, deleting.Wait(ctx))
	}
	if err != nil {
		commit.Discard(ctx, snapshot, updating(update))
		return nil, err
	}
	if len(r.ids) > 0 {
		r.encoded = append(r.encoded, rowid.EncodeSequence(r.ids))
	}
	for i, ids := range r.encoded {
		update.New[i].RowIds = ids
	}
	return update, nil
}

// move writes the new values of the rows at some addresses, which keep their ids.
func (r *rewriter) move(ctx context.Context, values arrow.RecordBatch, addresses []uint64) error {
	var sequence *rowid.Sequence
	for i, address := range addresses {
		r.dead.add(address)
		if !r.snapshot.StableRowIDs() {
			continue
		}
		fragment, offset := rowid.Split(address)
		if i == 0 || address>>32 != addresses[i-1]>>32 {
			var err error
			if sequence, err = r.snapshot.Fragment(uint64(fragment)).RowIDs(ctx); err != nil {
				return err
			}
		}
		r.ids = append(r.ids, 0)
		sequence.Fill(r.ids[len(r.ids)-1:], offset)
		if len(r.ids) == fragmentwriter.DefaultMaxRows {
			r.encoded, r.ids = append(r.encoded, rowid.EncodeSequence(r.ids)), r.ids[:0]
		}
	}
	r.moved += int64(len(addresses))
	trace.Progress(ctx, "Updating rows", r.moved, 0)
	return r.Write(ctx, values)
}
