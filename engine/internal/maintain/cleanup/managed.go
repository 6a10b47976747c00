package cleanup

import (
	"context"
	"fmt"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/fragment"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/table"
)

// readManagedBlobs adds the objects that the blobs of a version name. It reads each fragment's files once for all
// versions, and so counts deleted rows too: their blobs go after a compaction, as any others do.
func (r *references) readManagedBlobs(ctx context.Context, in table.Table, file *table.ManifestFile) (err error) {
	if file.Manifest.ReaderFlags&table.FlagManagedBlobs == 0 {
		return nil
	}
	if branch := file.Manifest.GetBranch(); branch != in.BranchName() {
		if in, err = in.OnBranch(ctx, branch); err != nil {
			return err
		}
	}
	snapshot, err := in.NewSnapshot(ctx, table.NewestFirst, file)
	if err != nil {
		return err
	}
	var blobFields []int32
	for field := range snapshot.Schema.All() {
		if field.IsBlobV2() {
			blobFields = append(blobFields, field.ID)
		}
	}
	for _, f := range snapshot.Fragments {
		key := fmt.Sprint(blobFields)
		for _, entry := range f.Wire.Files {
			key += fmt.Sprint(snapshot.DataFile(entry).Location(), entry.FieldIds)
		}
		if !r.claim(key) {
			continue
		}
		err := query.ManagedBlobs(ctx, snapshot, f, true, func(blob fragment.ManagedBlob) {
			r.mutex.Lock()
			defer r.mutex.Unlock()
			if blob.Own || r.anyBase {
				r.paths[blob.Path] = true
			}
		})
		// Of a version that goes, another cleanup may have taken the files. Of one that stays, all blobs must be known.
		if err != nil && (r.anyBase || errs.KindOf(err) != errs.NotFound) {
			return err
		}
	}
	return nil
}

// claim reports whether a fragment is yet to be read, which it then is no longer.
func (r *references) claim(key string) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	seen := r.fragments[key]
	r.fragments[key] = true
	return !seen
}
