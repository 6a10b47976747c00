package index

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/google/uuid"

	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/table"
)

// Output is the folder of a segment that is being written. It is safe from many goroutines.
type Output struct {
	UUID   uuid.UUID
	Store  store.Store
	Format schema.Format // of the files; set it before the first
	// CacheBytes is how much data a file gathers before it cuts pages, if not the writer's default.
	CacheBytes int64

	mutex sync.Mutex
	files []*pb.IndexEntry_File
}

// SmallCache is a CacheBytes with which pages are encoded while they are in a core's cache, and beside the other work.
const SmallCache = 4 << 20

func (o *Output) path(name string) string { return Folder(o.UUID.String()) + "/" + name }

// Files lists the finished files, by name.
func (o *Output) Files() []*pb.IndexEntry_File {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return slices.SortedFunc(slices.Values(o.files), func(a, b *pb.IndexEntry_File) int { return cmp.Compare(a.Name, b.Name) })
}

// Discard removes the folder, which no manifest may name.
func (o *Output) Discard(ctx context.Context) {
	for _, file := range o.Files() {
		table.Discard(ctx, o.Store, table.IndexType, o.path(file.Name))
	}
	_ = o.Store.Prune(context.WithoutCancel(ctx), Folder(o.UUID.String())) // An empty folder does no harm.
}
