package diskcache

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

const (
	pageSize = 4096
	payload  = pageSize - 8
	// A run is read, checked and copied while it is in the processor's cache.
	pagesPerRun = 64
	// A segment is what is evicted at once.
	pagesPerSegment = 64 * pagesPerRun
	segmentSuffix   = ".pages"
)

// entry is the pages of one remote file, for one goroutine. It keeps the latest segment open.
type entry struct {
	cache *Cache
	stem  string // of its segments' paths
	seed  uint64

	segment int64
	fd      int
}

const noFile = -1

func (c *Cache) entry(key string, size int64) entry {
	name := sha256.Sum256([]byte(strconv.FormatInt(size, 10) + " " + key))
	return entry{
		cache: c, stem: c.folder + "/" + hex.EncodeToString(name[:20]) + "-", seed: binary.LittleEndian.Uint64(name[24:]),
		segment: noFile, fd: noFile,
	}
}

func (e *entry) close() {
	if e.fd != noFile {
		_ = unix.Close(e.fd)
	}
	e.segment, e.fd = noFile, noFile
}

// seek opens the segment of a page, and returns the page's offset in it. An entry reads or writes until it is closed.
func (e *entry) seek(page int64, flags int) (offset int64, ok bool) {
	if segment := page / pagesPerSegment; segment != e.segment {
		e.close()
		e.segment = segment
		path := e.stem + strconv.FormatInt(segment, 10) + segmentSuffix
		if fd, err := unix.Open(path, flags|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o600); err == nil {
			e.fd = fd
			e.touch(path)
		}
	}
	return page % pagesPerSegment * pageSize, e.fd != noFile
}

// touch marks the open segment as used, about once a minute.
func (e *entry) touch(path string) {
	id, minute := e.seed+uint64(e.segment), uint64(time.Now().Unix()/60)
	if e.cache.touched[id%uint64(len(e.cache.touched))].Swap(id^minute) != id^minute {
		_ = unix.Utimes(path, nil)
	}
}

func (e *entry) checksum(page []byte, number int64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	return xxh3.Hash(page[:payload]) ^ (e.seed + uint64(number)*odd)
}

// load fills whole pages of one segment, and reports whether all are sound.
func (e *entry) load(first int64, pages []byte) bool {
	offset, ok := e.seek(first, unix.O_RDONLY)
	if !ok {
		return false
	}
	n, _ := unix.Pread(e.fd, pages, offset)
	return n == len(pages) && e.areSound(first, pages)
}

func (e *entry) areSound(first int64, pages []byte) bool {
	for number := first; len(pages) > 0; number, pages = number+1, pages[pageSize:] {
		if binary.LittleEndian.Uint64(pages[payload:]) != e.checksum(pages, number) {
			return false
		}
	}
	return true
}

// save stores bytes that start at a page, and end at one or with the file. Scratch has room for a run.
func (e *entry) save(first int64, data, scratch []byte) {
	for len(data) > 0 {
		count := min(pagesOf(int64(len(data))), pagesPerRun-first%pagesPerRun)
		for i := range count {
			page := scratch[i*pageSize:][:pageSize]
			n := copy(page[:payload], data)
			clear(page[n:])
			binary.LittleEndian.PutUint64(page[payload:], e.checksum(page, first+i))
			data = data[n:]
		}
		if offset, ok := e.seek(first, unix.O_WRONLY|unix.O_CREAT); ok {
			_, _ = unix.Pwrite(e.fd, scratch[:count*pageSize], offset)
		}
		first += count
	}
}

func pagesOf(size int64) int64 { return (size + payload - 1) / payload }
