package engine

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/table"
)

// A metadata cache smaller than this is not searched for replaced files.
const leastBytesToSweep = 2 << 20

// newestVersions remembers the newest version that a session has seen of each table.
type newestVersions struct {
	mutex  sync.Mutex
	tables *simplelru.LRU[string, *seenVersion]
}

type seenVersion struct {
	version  uint64
	time     time.Time
	segments []*pb.IndexEntry
	sweptAt  int64 // the bytes in the metadata cache after the table's last sweep
}

// forgetReplaced takes out of the caches what a newly seen version has replaced. Nothing else would until the caches
// were full. A reader of an older version loads it again.
func (s *Session) forgetReplaced(snapshot *table.Snapshot) {
	n, cached := &s.newest, s.metadata.Stats().Bytes
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.tables == nil {
		if len(snapshot.Indices) == 0 && cached < leastBytesToSweep/2 {
			return
		}
		const mostTables = 4096
		n.tables, _ = simplelru.NewLRU[string, *seenVersion](mostTables, nil) // It fails only on a size below 1.
	}
	location := snapshot.Store.Locate("")
	seen, known := n.tables.Get(location)
	if !known {
		n.tables.Add(location, &seenVersion{snapshot.Version(), snapshot.Time(), snapshot.Indices, cached})
		return
	}
	// A table that was made again in place has lower versions, but later times.
	if snapshot.Version() <= seen.version && !snapshot.Time().After(seen.time) {
		return
	}
	forgetSegments(s.indices, snapshot, seen.segments)
	*seen = seenVersion{snapshot.Version(), snapshot.Time(), snapshot.Indices, min(seen.sweptAt, cached)}
	// A sweep visits every entry, so it waits until the cache has doubled.
	if cached >= max(leastBytesToSweep, 2*seen.sweptAt) {
		forgetFiles(s.metadata, snapshot)
		seen.sweptAt = s.metadata.Stats().Bytes
	}
}

// forgetSegments forgets those of some index segments that a snapshot no longer has.
func forgetSegments(in *cache.Cache, snapshot *table.Snapshot, segments []*pb.IndexEntry) {
	kept := map[string]bool{}
	for _, entry := range snapshot.Indices {
		kept[string(entry.Uuid.GetValue())] = true
	}
	replaced := locations{}
	for _, entry := range segments {
		if !kept[string(entry.Uuid.GetValue())] {
			replaced[snapshot.Resolve(table.IndexRef(entry)).Location()] = true
		}
	}
	if len(replaced) > 0 {
		in.Forget(replaced.hold)
	}
}

// forgetFiles forgets the files in a table's own folders that a snapshot does not name.
func forgetFiles(in *cache.Cache, snapshot *table.Snapshot) {
	named := locations{}
	for ref := range snapshot.Refs() {
		named[snapshot.Resolve(ref).Location()] = true
	}
	folders := convertAll([]string{table.DataFolder, table.DeletionsFolder, table.IndicesFolder}, snapshot.Store.Locate)
	in.Forget(func(key cache.Key) bool {
		own := slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(key.Name, folder+"/") })
		return own && !named.hold(key)
	})
}

// locations is a set of files and folders.
type locations map[string]bool

// hold reports whether an entry is of one of the files, or of a file in one of the folders.
func (l locations) hold(key cache.Key) bool {
	return l[key.Name] || l[key.Name[:max(strings.LastIndexByte(key.Name, '/'), 0)]]
}
