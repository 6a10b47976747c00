package clone

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/fragment"
	"lance_go/engine/internal/fragment/fragmentwriter"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/table"
)

// managedBlobs lists the objects that the live rows' managed blobs lie in. It also returns the fragments that name
// some by the id of a base, whose files cannot be copied as they are.
func managedBlobs(ctx context.Context, source *table.Snapshot) (files []copied, tied []*table.Fragment, err error) {
	origins := map[string]string{}
	for _, f := range source.Fragments {
		var namesBase bool
		var clash error
		err := query.ManagedBlobs(ctx, source, f, false, func(blob fragment.ManagedBlob) {
			namesBase = namesBase || blob.NamesBase
			if origin, seen := origins[blob.Path]; !seen {
				origins[blob.Path] = blob.Location()
				files = append(files, copied{blob.File, blob.Path, table.DataType})
			} else if origin != blob.Location() {
				clash = errs.Unsupported.Errorf("two of its bases have a file named %s", blob.Path)
			}
		})
		if err == nil && !namesBase && f.LiveRows < f.PhysicalRows { // Cleanups resolve those of deleted rows too.
			err = query.ManagedBlobs(ctx, source, f, true, func(blob fragment.ManagedBlob) {
				namesBase = namesBase || blob.NamesBase
			})
		}
		if err != nil {
			return nil, nil, err
		}
		if clash != nil {
			return nil, nil, clash
		}
		if namesBase {
			tied = append(tied, f)
		}
	}
	return files, tied, nil
}

// localizeAll gives some fragments new files in the clone and in its manifest. It returns those, even with an error,
// and the source without the files that they replace.
func localizeAll(ctx context.Context, source *table.Snapshot, tied []*table.Fragment, clone *pb.Manifest,
	to store.Store,
) (written []*pb.DataFile, rest *table.Snapshot, err error) {
	left := table.CopyManifest(source.Manifest)
	left.Fragments = slices.Clone(left.Fragments)
	for i, wire := range left.Fragments {
		if len(tied) == 0 || tied[0].Wire.Id != wire.Id {
			continue
		}
		kept, file, err := localized(ctx, source, tied[0], to)
		if err != nil {
			return written, nil, err
		}
		tied, written, left.Fragments[i] = tied[1:], append(written, file), table.CopyFragment(wire)
		left.Fragments[i].Files, clone.Fragments[i].Files = kept, []*pb.DataFile{file}
		for _, entry := range kept {
			entry = proto.CloneOf(entry)
			entry.BaseId = nil
			clone.Fragments[i].Files = append(clone.Fragments[i].Files, entry)
		}
	}
	rest = source.WithCache(source.Cache)
	rest.ManifestFile = &table.ManifestFile{Manifest: left, Indices: source.Indices}
	return written, rest, nil
}

// localized writes the columns of a fragment to a new file of the clone, in which no managed blob names a base.
// The rows keep their places, so indices and deletions hold. It returns the files of the source that the fragment
// still needs, and the new one.
func localized(ctx context.Context, source *table.Snapshot, f *table.Fragment, to store.Store,
) (kept []*pb.DataFile, written *pb.DataFile, err error) {
	options := fragmentwriter.Options{MaxRows: fragmentwriter.NoRowLimit}
	options.Format, options.Managed.Localize = schema.Format22, true
	request := query.Request{Fragments: []*table.Fragment{f}, WithDeleted: true, WithRowID: true}
	request.BatchBytes = store.CopyBytes
	plan, err := query.PrepareRewrite(ctx, query.Source{Snapshot: source}, request)
	if err != nil {
		return nil, nil, err
	}
	made, err := fragmentwriter.Run(ctx, to, source.Schema, options, func(w *fragmentwriter.Writer) error {
		return plan.Run(ctx).Drain(ctx, func(batch arrow.RecordBatch) error { return w.WriteWithDeleted(ctx, batch) })
	})
	if err != nil {
		return nil, nil, err
	}
	var ids []int32
	for field := range source.Schema.All() {
		ids = append(ids, field.ID)
	}
	// What is left are dropped columns, and the rows' lineage, whose ids are negative.
	kept = slices.DeleteFunc(table.WithoutFields(f.Wire.Files, ids), func(file *pb.DataFile) bool {
		return !slices.ContainsFunc(file.FieldIds, func(id int32) bool { return id < table.ReplacedFieldID })
	})
	return kept, made[0].Files[0], nil
}
