package clone

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"lance_go/engine/internal/commit"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/trace"
	"lance_go/engine/internal/txn"
)

// So many files are copied at once, each through a buffer of store.CopyBytes.
const lanes = 8

// copied is a file, and its path in the clone.
type copied struct {
	from store.File
	path string
	kind table.FileType
}

// Deep starts a table with a copy of every file that a version needs. If it fails, it leaves none.
func Deep(ctx context.Context, source *table.Snapshot, target table.Table) (*table.Snapshot, error) {
	ctx = sched.WithOperation(ctx)
	if err := checkTarget(ctx, source, target); err != nil {
		return nil, err
	}
	blobs, tied, err := managedBlobs(ctx, source)
	if err != nil {
		return nil, failed("clone", source, err)
	}
	hasBlobs := len(query.BlobColumns(source.Schema)) > 0
	// Blobs that were written as URIs stay where they are, and may be named by a base that is no table.
	bases := slices.DeleteFunc(basesOf(source), func(base *pb.BasePath) bool { return base.IsTableRoot || !hasBlobs })
	var landed *table.Snapshot
	state := txn.DeepClone(stateOf(source), bases)
	rewritten, untouched, err := localizeAll(ctx, source, tied, state.Manifest, target.Store)
	var files []copied
	if err == nil {
		files, err = filesOf(ctx, untouched, hasBlobs)
	}
	if err == nil {
		files = withoutRepeats(append(files, blobs...))
		err = copyAll(ctx, files, target.Store)
	}
	if err == nil && hasBlobs {
		err = source.CheckStillThere(ctx) // No manifest lists blob files, so a cleanup could have taken some unseen.
	}
	if err == nil {
		landed, err = commit.Clone(ctx, target, source.Naming, state, record(source, false))
	}
	// Another clone of the same source, if it came first, has the same names.
	ctx = context.WithoutCancel(ctx)
	if err != nil && !errors.Is(err, commit.ErrUnknownOutcome) && commit.CheckVacant(ctx, target) == nil {
		for _, file := range rewritten {
			commit.DiscardDataFile(ctx, target, file)
		}
		for _, file := range files {
			table.Discard(ctx, target.Store, file.kind, file.path)
		}
		_ = target.Store.Prune(ctx, "") // An empty folder does no harm.
	}
	return landed, failed("clone", source, err)
}

// withoutRepeats drops the managed blobs that lie beside a data file, and so are listed with that too.
func withoutRepeats(files []copied) []copied {
	seen := map[string]bool{}
	return slices.DeleteFunc(files, func(file copied) bool {
		repeated := seen[file.path]
		seen[file.path] = true
		return repeated
	})
}

// filesOf lists the data, blob, deletion and index files of a version.
func filesOf(ctx context.Context, source *table.Snapshot, hasBlobs bool) ([]copied, error) {
	var files, folders []copied
	origins := map[string]table.Ref{}
	for ref := range source.Refs() {
		if other, seen := origins[ref.Path()]; seen && other != ref {
			return nil, errs.Unsupported.Errorf("two of its bases have a file named %s", ref.Path())
		} else if seen {
			continue
		}
		origins[ref.Path()] = ref
		switch from := source.Resolve(ref); ref.Folder {
		case table.DeletionsFolder:
			files = append(files, copied{from, ref.Path(), table.DeletionType})
		case table.IndicesFolder:
			folders = append(folders, copied{from, ref.Path(), table.IndexType})
		case table.DataFolder:
			files = append(files, copied{from, ref.Path(), table.DataType})
			if hasBlobs {
				from.Path = strings.TrimSuffix(from.Path, ".lance")
				folders = append(folders, copied{from, strings.TrimSuffix(ref.Path(), ".lance"), table.DataType})
			}
		}
	}
	inside := make([][]copied, len(folders))
	err := sched.InTurn(ctx, len(folders), func(ctx context.Context, i int) error {
		folder := folders[i]
		entries, err := folder.from.In.Walk(ctx, folder.from.Path)
		for _, entry := range entries {
			from := store.File{In: folder.from.In, Path: entry.Path, Size: entry.Size}
			inside[i] = append(inside[i], copied{from, folder.path + entry.Path[len(folder.from.Path):], folder.kind})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	files = append(files, slices.Concat(inside...)...)
	return files, checkIndexFiles(source, files)
}

// checkIndexFiles makes sure that the listings found the files that the indices name.
func checkIndexFiles(source *table.Snapshot, files []copied) error {
	found := map[string]bool{}
	for _, file := range files {
		found[file.path] = true
	}
	for _, entry := range source.Indices {
		for _, file := range entry.Files {
			if ref := table.IndexRef(entry); !found[ref.Path()+"/"+file.Name] {
				return errs.NotFound.Errorf("%s was not found", source.Resolve(ref).Child(file.Name).Location())
			}
		}
	}
	return nil
}

func copyAll(ctx context.Context, files []copied, to store.Store) error {
	var next, done atomic.Int64
	return sched.InTurn(ctx, min(lanes, len(files)), func(ctx context.Context, _ int) error {
		for i := next.Add(1) - 1; i < int64(len(files)); i = next.Add(1) - 1 {
			if err := files[i].copy(ctx, to); err != nil {
				next.Store(int64(len(files)))
				return err
			}
			trace.Progress(ctx, "Copying files", done.Add(1), int64(len(files)))
		}
		return nil
	})
}

func (c copied) copy(ctx context.Context, to store.Store) error {
	object, err := c.from.Open(ctx)
	if err != nil {
		return err
	}
	defer object.Close()
	writer, err := to.Create(ctx, c.path)
	if errs.KindOf(err) == errs.Exists { // An interrupted clone left it.
		if err := to.Delete(ctx, c.path); err != nil {
			return err
		}
		writer, err = to.Create(ctx, c.path)
	}
	if err != nil {
		return err
	}
	defer writer.Abort()
	if err := store.Copy(ctx, writer, object, 0, object.Size()); err != nil {
		return err
	}
	table.Audit(ctx, to, table.Created, c.kind, c.path)
	return nil
}
