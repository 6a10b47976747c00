package table

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"iter"
	"math"
	"math/bits"
	"net/url"
	"path"
	"strings"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/store"
)

// This file alone knows where the files that a manifest names lie. Everything else compares their Refs, or
// asks the Table for a store.File.

// Ref is how a manifest names a file, or the folder of an index. Equal Refs in any versions of a table are the
// same file. The zero value names none.
type Ref struct {
	Folder, Name string
	base         uint64 // the id of a base plus 1, or 0 for the table's own folder
}

func newRef(folder, name string, base *uint32) Ref {
	if base == nil {
		return Ref{Folder: folder, Name: name}
	}
	return Ref{folder, name, uint64(*base) + 1}
}

// DataRef names a data file.
func DataRef(entry *pb.DataFile) Ref { return newRef(DataFolder, entry.Path, entry.BaseId) }

// HasDeletionFile reports whether a fragment has dead rows that the manifest does not hold itself.
func HasDeletionFile(fragment *pb.Fragment) bool {
	return fragment.GetDeletions() != nil && fragment.Deletions.Inline == nil
}

// DeletionRef names the deletion file of a fragment. It is zero if there is none.
func DeletionRef(fragment *pb.Fragment) Ref {
	if !HasDeletionFile(fragment) {
		return Ref{}
	}
	return deletionRef(fragment)
}

// deletionRef also gives a name to inline deletions, for the cache.
func deletionRef(fragment *pb.Fragment) Ref {
	entry, suffix := fragment.Deletions, "bin"
	if entry.Format == pb.DeletionFile_ARROW {
		suffix = "arrow"
	}
	name := fmt.Sprintf("%d-%d-%d.%s", fragment.Id, entry.ReadVersion, entry.Id, suffix)
	return newRef(DeletionsFolder, name, entry.BaseId)
}

// IndexRef names the folder of an index segment.
func IndexRef(entry *pb.IndexEntry) Ref { return IndexRefOf(UUID(entry.Uuid).String(), entry.BaseId) }

// IndexRefOf is IndexRef for a UUID that is already text.
func IndexRefOf(uuid string, base *uint32) Ref { return newRef(IndicesFolder, uuid, base) }

// TransactionRef names a transaction file.
func TransactionRef(name string) Ref { return Ref{Folder: TransactionsFolder, Name: name} }

// SameFile reports whether two entries name one data file.
func SameFile(a, b *pb.DataFile) bool { return DataRef(a) == DataRef(b) }

// Own reports whether the file lies in the table's own folder, and not in a base.
func (r Ref) Own() bool { return r.base == 0 }

// Path is where the file lies below the folder of a table.
func (r Ref) Path() string { return r.Folder + "/" + r.Name }

// Refs visits what a version needs: its transaction, data and deletion files, and the folders of its indices.
func (f *ManifestFile) Refs() iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		name := f.Manifest.TransactionFile
		more := name == "" || yield(TransactionRef(name))
		for _, entry := range f.Indices {
			more = more && yield(IndexRef(entry))
		}
		for _, fragment := range f.Manifest.Fragments {
			if HasDeletionFile(fragment) {
				more = more && yield(deletionRef(fragment))
			}
			for _, entry := range fragment.Files {
				more = more && yield(DataRef(entry))
			}
		}
	}
}

// CheckBase makes sure that the table has the base with some id. Nil is its own folder.
func (t Table) CheckBase(id *uint32) error {
	if id != nil && t.bases[*id].store == nil {
		return errs.Corrupt.Errorf("it lies outside the table, in the unknown base %d", *id)
	}
	return nil
}

// baseOf is for a Ref whose base has passed CheckBase.
func (t Table) baseOf(ref Ref) base {
	if !ref.Own() {
		if b, ok := t.bases[uint32(ref.base-1)]; ok {
			return b
		}
	}
	return base{store: t.Store, isTable: true}
}

// Resolve finds a file or folder. Its size is unknown.
func (t Table) Resolve(ref Ref) store.File {
	b := t.baseOf(ref)
	if !b.isTable {
		return store.File{In: b.store, Path: ref.Name, Size: store.UnknownSize}
	}
	return store.File{In: b.store, Path: ref.Path(), Size: store.UnknownSize}
}

// DataFolderOf finds where the data files of a base lie, or for nil the table's own.
func (t Table) DataFolderOf(base *uint32) store.File {
	folder := t.Resolve(newRef(DataFolder, "", base))
	folder.Path = strings.TrimSuffix(folder.Path, "/")
	return folder
}

// Remote reports whether any of the table's files may lie where a request costs milliseconds.
func (t Table) Remote() bool { return t.remoteBase || t.Store.Remote() }

// DataFile finds a data file, with its size if the entry has that.
func (t Table) DataFile(entry *pb.DataFile) store.File {
	resolved := t.Resolve(DataRef(entry))
	resolved.Size = DataSize(entry)
	return resolved
}

// DataSize returns the size that an entry gives for a data file, or store.UnknownSize.
func DataSize(entry *pb.DataFile) int64 {
	if entry.Size == 0 || entry.Size > math.MaxInt64 {
		return store.UnknownSize
	}
	return int64(entry.Size)
}

// OpenDataFile opens a data file of format 2.x, as file.OpenColumns does.
func (t Table) OpenDataFile(ctx context.Context, entry *pb.DataFile, demand file.Demand) (*file.Reader, error) {
	at := t.DataFile(entry)
	return file.OpenColumns(ctx, at.In, at.Path, at.Size, t.Cache, demand)
}

// BlobFolder finds the folder of the blobs that a data file keeps outside itself.
func (t Table) BlobFolder(holder *pb.DataFile) store.File {
	folder := t.Resolve(DataRef(holder))
	folder.Path = strings.TrimSuffix(folder.Path, ".lance")
	return folder
}

// BlobFile finds one file of a BlobFolder by its number.
func (t Table) BlobFile(holder *pb.DataFile, number uint32) store.File {
	return t.BlobFolder(holder).Child(fmt.Sprintf("%032b.blob", bits.Reverse32(number)))
}

// BlobInBase finds a blob that a data file names by its path below a base, or for nil below the file's own.
func (t Table) BlobInBase(holder *pb.DataFile, base *uint32, name string) (store.File, error) {
	base = cmp.Or(base, holder.BaseId)
	if !fs.ValidPath(name) || name == "." {
		return store.File{}, errs.Damaged(t.DataFile(holder).Location(), "the blob %q lies outside the table", name)
	}
	if err := t.CheckBase(base); err != nil {
		return store.File{}, errs.Damaged(t.DataFile(holder).Location(), "the blob %q: %w", name, err)
	}
	return store.File{In: t.baseOf(newRef("", "", base)).store, Path: name, Size: store.UnknownSize}, nil
}

// ManagedBlob finds the object that a new blob names by its path below a base, or for nil below the table's folder.
func (t Table) ManagedBlob(base *uint32, name string) (store.File, error) {
	folder, _, _ := strings.Cut(name, "/")
	if !fs.ValidPath(name) || path.Ext(name) != ".blob" || folder != BlobsFolder && folder != DataFolder {
		return store.File{}, errs.Invalid.Errorf("a managed blob is a file *.blob in %s or %s, not %q",
			BlobsFolder, DataFolder, name)
	}
	if err := t.CheckBase(base); err != nil {
		return store.File{}, errs.Invalid.Errorf("the managed blob %q: %w", name, err)
	}
	return t.BlobInBase(&pb.DataFile{}, base, name)
}

// ExternalBlob finds a blob by its URI. Opened holds the stores of earlier calls, by their URIs.
func (t Table) ExternalBlob(ctx context.Context, uri string, opened map[string]store.Store) (store.File, error) {
	folder, escaped := path.Split(uri)
	name, err := url.PathUnescape(escaped)
	if err != nil || !strings.Contains(folder, "://") {
		err := errs.Unsupported.Errorf("a blob lies outside the table, at %q, which is no absolute URI", uri)
		return store.File{}, err
	}
	if opened[folder] == nil {
		opened[folder], err = t.openFolder(ctx, folder, nil)
	}
	return store.File{In: opened[folder], Path: name, Size: store.UnknownSize}, err
}
