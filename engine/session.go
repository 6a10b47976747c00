package engine

import (
	"cmp"
	"strings"
	"sync"
	"sync/atomic"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/memory"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/trace"
)

// The default bounds of a session's caches.
const (
	DefaultIndexCacheBytes    = 6 << 30
	DefaultMetadataCacheBytes = 1 << 30
)

// SessionOptions bounds a session's caches. Nil is the default, and 0 switches a cache off.
type SessionOptions struct {
	IndexCacheBytes      *int64 `json:"index_cache_size_bytes"`
	IndexCacheEntries    *int64 `json:"index_cache_size"`
	MetadataCacheBytes   *int64 `json:"metadata_cache_size_bytes"`
	MetadataCacheEntries *int64 `json:"metadata_cache_size"`
}

// Session holds what datasets may share: the index cache, the metadata cache, and memory:// tables.
type Session struct {
	traffic  trace.Traffic
	indices  *cache.Cache
	metadata *cache.Cache
	newest   newestVersions

	mutex    sync.Mutex
	inMemory map[string]store.Store
}

// NewSession returns a session with empty caches.
func NewSession(options SessionOptions) (*Session, error) {
	indices, err := newCache("index", options.IndexCacheEntries, options.IndexCacheBytes, DefaultIndexCacheBytes)
	if err != nil {
		return nil, err
	}
	metadata, err := newCache("metadata", options.MetadataCacheEntries, options.MetadataCacheBytes, DefaultMetadataCacheBytes)
	if err != nil {
		return nil, err
	}
	return &Session{indices: indices, metadata: metadata}, nil
}

func newCache(name string, entries, bytes *int64, maxBytes int64) (*cache.Cache, error) {
	maxEntries := int64(cache.Unbounded)
	if entries != nil {
		maxEntries = *entries
	}
	if bytes != nil {
		maxBytes = *bytes
	}
	if maxEntries < 0 || maxBytes < 0 {
		return nil, errs.Invalid.Errorf("the size of the %s cache cannot be negative", name)
	}
	return cache.New(int(maxEntries), maxBytes), nil
}

// CacheStats describes one cache.
type CacheStats struct {
	Entries, Bytes          int64 // that it holds now
	Hits, Misses, Evictions int64 // since it was made
}

// IndexCache describes the index cache.
func (s *Session) IndexCache() CacheStats { return CacheStats(s.indices.Stats()) }

// MetadataCache describes the metadata cache.
func (s *Session) MetadataCache() CacheStats { return CacheStats(s.metadata.Stats()) }

// IOStats counts the reads and writes of the stores that were opened with a session.
type IOStats struct {
	Reads        int64 `json:"read_iops"` // after merging; a listing is one
	BytesRead    int64 `json:"read_bytes"`
	Writes       int64 `json:"write_iops"` // small files, and appends to larger ones
	BytesWritten int64 `json:"written_bytes"`
}

// IOStats returns the counts since the last reset, and may reset them.
func (s *Session) IOStats(reset bool) IOStats {
	take := func(count *atomic.Int64) int64 {
		if reset {
			return count.Swap(0)
		}
		return count.Load()
	}
	t := &s.traffic
	return IOStats{take(&t.Reads), take(&t.BytesRead), take(&t.Writes), take(&t.BytesWritten)}
}

// counted returns what a store adds its traffic to. A file may be opened without a session.
func (s *Session) counted() *trace.Traffic {
	if s == nil {
		return nil
	}
	return &s.traffic
}

func (s *Session) memoryStore(uri string) store.Store {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.inMemory == nil {
		s.inMemory = map[string]store.Store{}
	}
	_, name, _ := strings.Cut(uri, "://")
	uri = "memory://" + cmp.Or(strings.Trim(name, "/"), "table")
	root, branch, onBranch := strings.Cut(uri, "/"+table.BranchTreeFolder+"/")
	if s.inMemory[root] == nil {
		created := memory.New(root)
		created.Traffic, s.inMemory[root] = &s.traffic, created
	}
	if onBranch {
		return store.Below(s.inMemory[root], table.BranchTreeFolder+"/"+branch)
	}
	return s.inMemory[root]
}
