package upkeep

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/google/uuid"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/catalog"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/table/indexkind"
	"lance_go/engine/internal/trace"
	"lance_go/engine/internal/txn"
)

// OptimizeOptions says which indices to bring up to date, and how.
type OptimizeOptions struct {
	Names []string `json:"index_names"` // nil for all
	// Merge is how many of the newest segments join the new rows. By default see DueToMerge.
	Merge *uint32 `json:"num_indices_to_merge"`
	// Retrain builds vector indices anew, as one segment.
	Retrain bool `json:"retrain"`
	// Fragments, if not nil, are the ids of the only fragments to add. They get a segment of their own.
	Fragments []uint32 `json:"fragment_ids"`
}

// Optimize makes indices cover every fragment. It returns nil if there is nothing to do.
func Optimize(ctx context.Context, snapshot *table.Snapshot, indices *cache.Cache, options OptimizeOptions) (t *pb.Transaction, err error) {
	w, err := begin(ctx, snapshot, indices)
	if err != nil {
		return nil, err
	}
	defer w.discardOn(ctx, &err)
	var added, removed []*pb.IndexEntry
	for _, x := range w.catalog.Indices {
		if options.Names != nil && !slices.Contains(options.Names, x.Name) {
			continue
		}
		entry, replaced, err := w.optimize(ctx, x, options)
		switch {
		case errs.KindOf(err) == errs.Unsupported:
			x.Warn(ctx, err)
		case err != nil:
			return nil, err
		case entry != nil:
			added, removed = append(added, entry), append(removed, replaced...)
		}
	}
	t = transaction(added, removed)
	change := t.GetCreateIndex()
	if options.Names == nil && options.Fragments == nil {
		err = w.catchUp(ctx, change)
	}
	if err != nil || len(change.Added)+len(change.Removed) == 0 {
		return nil, err
	}
	return t, nil
}

func (w *work) optimize(ctx context.Context, x *catalog.Index, options OptimizeOptions) (added *pb.IndexEntry, removed []*pb.IndexEntry, err error) {
	if x.Kind == nil {
		return nil, nil, x.Problem
	}
	info, live := x.Kind.Info(), x.Live()
	b := build{id: uuid.New(), kind: x.Kind, fresh: x.Uncovered}
	b.job = index.Job{Field: x.Field, Like: x.Segments[len(x.Segments)-1].Segment, Retrain: options.Retrain && info.Family == index.Vector}
	if len(live) > 0 {
		b.job.Like = live[len(live)-1].Segment
	}
	merge := DueToMerge(x)
	switch {
	case options.Fragments != nil:
		wanted := slices.Sorted(slices.Values(options.Fragments))
		b.fresh = slices.DeleteFunc(slices.Clone(b.fresh), func(f *table.Fragment) bool {
			_, found := slices.BinarySearch(wanted, f.ID)
			return !found
		})
		merge, b.job.Retrain = 0, false
	case b.job.Retrain:
		merge = len(live)
	case options.Merge != nil:
		merge = int(*options.Merge)
	}
	if options.Fragments == nil && slices.ContainsFunc(live, lacksDetails) { // pylance refuses to use such a segment beside another.
		merge = len(live)
	}
	b.old = live[max(len(live)-merge, 0):]
	if len(b.fresh) == 0 && (len(b.old) == 0 || len(b.old) == 1 && !b.job.Retrain) {
		return nil, nil, nil
	}
	if len(b.old) > 0 {
		b.job.Like = largest(b.old)
	}
	for _, segment := range x.Segments {
		if len(segment.Fragments) == 0 || slices.Contains(b.old, segment) {
			removed = append(removed, segment.Entry)
		}
	}
	if b.job.Retrain {
		b = b.fromTheTable()
	}
	added, err = w.merge(ctx, x.Name, b)
	return added, removed, err
}

// merge is write, from the table if the old segments cannot give their rows.
func (w *work) merge(ctx context.Context, name string, b build) (*pb.IndexEntry, error) {
	entry, err := w.write(ctx, name, b)
	if errors.Is(err, index.ErrUnmergeable) {
		return w.write(ctx, name, b.fromTheTable())
	}
	return entry, err
}

// lacksDetails reports whether only a segment's files say what kind it is. Its successor's entry will say so too.
func lacksDetails(segment *catalog.Segment) bool { return indexkind.TypeOf(segment.Entry) == "" }

// fromTheTable returns a build that reads the rows of the old segments from the table instead.
func (b build) fromTheTable() build {
	for _, segment := range b.old {
		b.fresh = slices.Concat(b.fresh, segment.Fragments)
	}
	slices.SortFunc(b.fresh, func(x, y *table.Fragment) int { return cmp.Compare(x.ID, y.ID) })
	b.old = nil
	return b
}

// Remap rewrites the segments that hold the addresses of rows that a compaction has moved. The new fragments have
// their final ids. A segment that cannot be rewritten is left out, and so stops covering those rows.
func Remap(ctx context.Context, snapshot *table.Snapshot, indices *cache.Cache, groups []*pb.Rewrite_Group) (remapped []*pb.Rewrite_RemappedIndex, err error) {
	w, err := begin(ctx, snapshot, indices)
	if err != nil {
		return nil, err
	}
	defer w.discardOn(ctx, &err)
	for _, x := range w.catalog.Indices {
		for _, segment := range x.Live() {
			// A segment of stable ids follows its rows by itself, but only if the commit can tell that it is one.
			if txn.HoldsRowIDs(snapshot.Manifest, segment.Entry) {
				continue
			}
			entry, err := w.remap(ctx, x, segment, groups)
			switch {
			case errs.KindOf(err) == errs.Unsupported:
				trace.Warn(ctx, trace.IOEvents,
					slog.String("type", "index_loses_coverage"), slog.String("index_name", x.Name), slog.Any("reason", err))
			case err != nil:
				return nil, err
			case entry != nil:
				remapped = append(remapped, &pb.Rewrite_RemappedIndex{
					Old: segment.Entry.Uuid, New: entry.Uuid, Details: entry.Details, IndexVersion: uint32(*entry.IndexVersion), Files: entry.Files,
				})
			}
		}
	}
	return remapped, nil
}

// remap returns nil if the segment covers no whole group.
func (w *work) remap(ctx context.Context, x *catalog.Index, segment *catalog.Segment, groups []*pb.Rewrite_Group) (*pb.IndexEntry, error) {
	groups = slices.DeleteFunc(slices.Clone(groups), func(group *pb.Rewrite_Group) bool {
		return slices.ContainsFunc(group.Old, func(old *pb.Fragment) bool { return !segment.Covers(uint32(old.Id)) })
	})
	if len(groups) == 0 {
		return nil, nil
	}
	if x.Kind == nil {
		return nil, x.Problem
	}
	// Each way reads more of the table than the one before: the new fragments that have another order, all the new
	// ones, and all that the segment covers.
	job := index.Job{Field: x.Field, Like: segment.Segment}
	b := build{id: uuid.New(), kind: x.Kind, job: job, old: []*catalog.Segment{segment}}
	for _, readsAllNew := range []bool{false, true} {
		b.fresh, b.moved = nil, &rowid.Remap{}
		for _, group := range groups {
			if err := w.follow(ctx, &b, group, readsAllNew || table.Reorders(group.Old, group.New)); err != nil {
				return nil, err
			}
		}
		entry, err := w.write(ctx, x.Name, b)
		if !errors.Is(err, index.ErrUnmergeable) || errs.KindOf(err) == errs.Unsupported {
			return entry, err
		}
	}
	stayed := slices.DeleteFunc(slices.Clone(segment.Fragments), func(f *table.Fragment) bool { return b.moved.Moved(f.ID) })
	b.old, b.fresh = nil, append(stayed, b.fresh...)
	return w.write(ctx, x.Name, b)
}

// follow tells a build where a group's rows went. If it reads them, the old rows leave the index, and the new ones
// are read into it.
func (w *work) follow(ctx context.Context, b *build, group *pb.Rewrite_Group, reads bool) error {
	if reads {
		for _, old := range group.Old {
			b.moved.Drop(uint32(old.Id))
		}
		for _, wire := range group.New {
			b.fresh = append(b.fresh, table.NewFragment(wire))
		}
		return nil
	}
	from, err := w.extents(ctx, group.Old)
	if err != nil {
		return err
	}
	to, err := w.extents(ctx, group.New)
	if err != nil {
		return err
	}
	return b.moved.Add(from, to)
}

func (w *work) extents(ctx context.Context, wire []*pb.Fragment) ([]rowid.Extent, error) {
	fragments := make([]*table.Fragment, len(wire))
	for i := range wire {
		fragments[i] = table.NewFragment(wire[i])
	}
	return catalog.Extents(ctx, w.snapshot.Table, fragments)
}
