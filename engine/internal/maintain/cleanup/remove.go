package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"lance_go/engine/internal/commit"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/table"
)

// Stats counts what a cleanup removed.
type Stats struct {
	Bytes            int64 `json:"bytes_removed"`
	Versions         int64 `json:"old_versions"`
	DataFiles        int64 `json:"data_files_removed"`
	TransactionFiles int64 `json:"transaction_files_removed"`
	IndexFiles       int64 `json:"index_files_removed"`
	DeletionFiles    int64 `json:"deletion_files_removed"`
	Failed           int64 `json:"failed_deletes"` // a later cleanup tries those again
}

// The kinds of file that are not audited.
const (
	transactionType table.FileType = "transaction"
	otherType       table.FileType = ""
)

func isManifest(name string) bool {
	return path.Base(path.Dir(name)) == table.VersionsFolder && path.Ext(name) == ".manifest" && !strings.HasPrefix(path.Base(name), ".")
}

// classify returns the kind of a file, and the path that a manifest must name for the file to be needed.
// That is empty for a file that is never garbage: a manifest, or something that no writer of tables left.
func classify(name string) (kind table.FileType, owner string) {
	folder, rest, _ := strings.Cut(name, "/")
	switch suffix := path.Ext(name); {
	case isManifest(name):
		return table.ManifestType, ""
	case folder == table.DataFolder && suffix == ".lance":
		return table.DataType, name
	case folder == table.DataFolder && suffix == ".blob" && strings.Contains(rest, "/"):
		return table.DataType, path.Dir(name) + ".lance"
	case folder == table.BlobsFolder && suffix == ".blob":
		return table.DataType, name
	case folder == table.DeletionsFolder && (suffix == ".arrow" || suffix == ".bin"):
		return table.DeletionType, name
	case folder == table.IndicesFolder && strings.Contains(rest, "/"):
		segment, _, _ := strings.Cut(rest, "/")
		return table.IndexType, folder + "/" + segment
	case folder == table.TransactionsFolder && suffix == ".txn":
		return transactionType, name
	case strings.HasPrefix(path.Base(name), ".tmp"):
		return otherType, name
	}
	return otherType, ""
}

type removal struct {
	store.Entry
	kind table.FileType
	mode table.AuditMode
}

type remover struct {
	in    store.Store
	width int           // removals at once; 0 leaves that to the store
	pause time.Duration // between the starts of two removals

	mutex   sync.Mutex
	next    time.Time
	stats   Stats
	failure error
}

func newRemover(in store.Store, policy Policy) *remover {
	r := &remover{in: in}
	if policy.Concurrency != nil {
		r.width = *policy.Concurrency
	}
	if policy.RateLimit != nil {
		r.pause = time.Second / time.Duration(*policy.RateLimit)
	}
	return r
}

// removeAll goes on after a failure, which it counts.
func (r *remover) removeAll(ctx context.Context, files []removal) error {
	gone := r.removeInBatches(ctx, files)
	lanes := len(files)
	if r.width > 0 {
		lanes = min(lanes, r.width)
	}
	err := sched.InTurn(ctx, lanes, func(ctx context.Context, lane int) error {
		for i := lane; i < len(files); i += lanes {
			if err := r.pace(ctx); err != nil {
				return err
			}
			var err error
			if !gone[files[i].Path] {
				err = r.in.Delete(ctx, files[i].Path)
			}
			r.record(ctx, files[i], err)
		}
		return nil
	})
	emptied := map[string]bool{}
	for _, file := range files {
		if folder := path.Dir(file.Path); strings.Contains(folder, "/") && !emptied[folder] {
			emptied[folder], _ = true, r.in.Prune(ctx, folder) // An empty folder does no harm.
		}
	}
	return err
}

// removeInBatches leaves all to single requests if the user has limited those.
func (r *remover) removeInBatches(ctx context.Context, files []removal) (gone map[string]bool) {
	batching, ok := r.in.(interface {
		DeleteBatches(ctx context.Context, paths []string) (gone map[string]bool)
	})
	if !ok || r.pause > 0 || r.width > 0 {
		return nil
	}
	paths := make([]string, len(files))
	for i, file := range files {
		paths[i] = file.Path
	}
	return batching.DeleteBatches(ctx, paths)
}

func (r *remover) pace(ctx context.Context) error {
	if r.pause == 0 {
		return ctx.Err()
	}
	r.mutex.Lock()
	wait := max(0, time.Until(r.next))
	r.next = time.Now().Add(wait + r.pause)
	r.mutex.Unlock()
	return commit.Sleep(ctx, wait)
}

func (r *remover) record(ctx context.Context, file removal, err error) {
	if err == nil && file.kind != transactionType && file.kind != otherType {
		table.Audit(ctx, r.in, file.mode, file.kind, file.Path)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err != nil {
		r.stats.Failed, r.failure = r.stats.Failed+1, err
		return
	}
	r.stats.count(file)
}

func (s *Stats) count(file removal) {
	s.Bytes += file.Size
	switch file.kind {
	case table.ManifestType:
		s.Versions++
	case table.DataType:
		s.DataFiles++
	case table.DeletionType:
		s.DeletionFiles++
	case table.IndexType:
		s.IndexFiles++
	case transactionType:
		s.TransactionFiles++
	}
}

// removeTable removes some files of a table, which are all that it has.
func removeTable(ctx context.Context, in store.Store, entries []store.Entry) error {
	var files, manifests []removal
	for _, entry := range entries {
		if kind, _ := classify(entry.Path); kind == table.ManifestType {
			manifests = append(manifests, removal{entry, kind, table.Deleted})
		} else {
			files = append(files, removal{entry, kind, table.Deleted})
		}
	}
	r := newRemover(in, Policy{})
	for _, group := range [][]removal{files, manifests} { // While a manifest is left, an interrupted drop can be run again.
		if err := cmp.Or(r.removeAll(ctx, group), r.failure); err != nil {
			return fmt.Errorf("cannot drop %s: %w", in.Locate(""), err)
		}
	}
	return in.Prune(ctx, "")
}
