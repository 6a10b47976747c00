package filewriter

import (
	"context"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
)

// Managed says what becomes of the blobs that name an object of the table by its path. The zero value refuses new
// ones, and keeps those that are carried.
type Managed struct {
	// Find returns the object at a path below a base, or for nil below the table's own folder.
	Find func(base *uint32, path string) (store.File, error)
	// InBase says that the data file lies in a base. A path without an id would then be looked for there.
	InBase bool
	// Localize drops the ids of bases, for a table that has copies of all the objects.
	Localize bool
}

// checkManaged refuses a new managed blob whose bytes are not there, or which a cleanup would not know to keep.
func (b *blobWriter) checkManaged(ctx context.Context, value *blob) error {
	if b.options.Managed.Find == nil {
		return errs.Invalid.Errorf("a managed blob can be written only by an append, an overwrite or a merge_insert")
	}
	if !b.takesManaged {
		return errs.Invalid.Errorf("a managed blob needs the table's schema metadata %s=true", schema.ManagedBlobsKey)
	}
	var base *uint32
	if value.kind == schema.BlobManagedInBase {
		base = &value.id
	}
	file, err := b.options.Managed.Find(base, value.uri)
	if err != nil {
		return err
	}
	return b.checkWritten(ctx, file, value)
}

// place makes the descriptions fit where the data file lies.
func (m Managed) place(blobs []blob) error {
	for i := range blobs {
		switch value := &blobs[i]; {
		case value.kind == schema.BlobManagedInBase && m.Localize:
			value.kind, value.id = schema.BlobManaged, 0
		case value.kind == schema.BlobManaged && m.InBase:
			return errs.Invalid.Errorf("the managed blob %q lies in the table's own folder, so its row cannot be "+
				"written to a base", value.uri)
		}
	}
	return nil
}
