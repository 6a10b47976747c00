package engine

import (
	"cmp"
	"strings"
	"sync"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/memory"
	"lance_go/engine/internal/table"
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
		s.inMemory[root] = memory.New(root)
	}
	if onBranch {
		return store.Below(s.inMemory[root], table.BranchTreeFolder+"/"+branch)
	}
	return s.inMemory[root]
}
