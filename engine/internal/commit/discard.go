package commit

import (
	"context"
	"slices"

	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/txn"
)

// Discard removes the files that a transaction would have added to base. What it fails to remove, a cleanup will.
func Discard(ctx context.Context, base *table.Snapshot, t *pb.Transaction) {
	ctx = context.WithoutCancel(ctx)
	known := map[table.Ref]bool{}
	for ref := range base.Refs() {
		known[ref] = true
	}
	// A file in another base may be another table's, unless it is of a fragment that a change of rows has made.
	made := map[*pb.Fragment]bool{}
	for _, fragment := range t.GetUpdate().GetNew() {
		made[fragment] = true
	}
	added := func(ref table.Ref) bool { return ref.Own() && !known[ref] }
	fragments := slices.Concat(txn.FragmentLists(t)...)
	_ = sched.InTurn(ctx, len(fragments), func(ctx context.Context, i int) error {
		if added(table.DeletionRef(fragments[i])) {
			DiscardDeletions(ctx, base.Table, fragments[i])
		}
		for _, entry := range fragments[i].Files {
			if ref := table.DataRef(entry); added(ref) || made[fragments[i]] && !known[ref] {
				DiscardDataFile(ctx, base.Table, entry)
			}
		}
		return nil
	})
	segments := slices.Clone(t.GetCreateIndex().GetAdded())
	for _, remap := range t.GetRewrite().GetIndices() {
		segments = append(segments, &pb.IndexEntry{Uuid: remap.New})
	}
	for _, entry := range segments {
		if ref := table.IndexRef(entry); added(ref) {
			discardFolder(ctx, table.IndexType, base.Resolve(ref))
		}
	}
}

// DiscardDataFile removes a data file that no version lists, and its blobs, in whichever base they lie.
func DiscardDataFile(ctx context.Context, from table.Table, entry *pb.DataFile) {
	file := from.DataFile(entry)
	table.Discard(ctx, file.In, table.DataType, file.Path)
	discardFolder(context.WithoutCancel(ctx), table.DataType, from.BlobFolder(entry))
}

// DiscardDeletions removes the deletion file of a fragment that no version lists. The fragment may be nil.
func DiscardDeletions(ctx context.Context, from table.Table, fragment *pb.Fragment) {
	if table.HasDeletionFile(fragment) && table.DeletionRef(fragment).Own() {
		file := from.Resolve(table.DeletionRef(fragment))
		table.Discard(ctx, file.In, table.DeletionType, file.Path)
	}
}

func discardFolder(ctx context.Context, kind table.FileType, folder store.File) {
	entries, _ := folder.In.Walk(ctx, folder.Path)
	for _, entry := range entries {
		table.Discard(ctx, folder.In, kind, entry.Path)
	}
	if len(entries) > 0 {
		_ = folder.In.Prune(ctx, folder.Path)
	}
}
