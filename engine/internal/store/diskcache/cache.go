// Package diskcache keeps copies of remote files that never change, in a folder that a user's processes share.
//
// A remote file is cut into pages, and each run of pagesPerSegment is a sparse local file:
//
//	| 4,088 bytes of the file, padded with zeros | checksum u64 |   one page
//
// The checksum covers the bytes, the file's name and size, and the page's number. So a page proves itself, and
// readers take no lock: a hole, a torn write, a flipped bit or a page of another file is simply a miss. Nothing is
// synced, and no failure of the disk is an error. Writers take turns, to keep the total within its bound.
package diskcache

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store/local"
)

var (
	uuidName     = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	deletionName = regexp.MustCompile(`^_deletions/\d+-\d+-\d{12,}\.(arrow|bin)$`)
)

// isRandom looks for a UUID or a long hexadecimal number. A take asks this of each file, so it must be quick.
func isRandom(name string) bool {
	const leastDigits = 26
	digits := 0
	for i := 0; i < len(name) && digits < leastDigits; i++ {
		if c := name[i]; '0' <= c && c <= '9' || 'a' <= c && c <= 'f' {
			digits++
		} else {
			digits = 0
		}
	}
	return digits == leastDigits || uuidName.MatchString(name)
}

// Immutable reports whether a path of a table always stands for the same bytes. That takes a random name: a table
// may be dropped and made again, and then its manifests, and any file that a user named, come back with other bytes.
func Immutable(name string, size int64) bool {
	if strings.HasPrefix(name, "_indices/") {
		return isRandom(name)
	}
	if suffix := path.Ext(name); suffix == ".lance" || suffix == ".blob" {
		// Outside data/, only a size tells a file that a manifest names from a lone one, which may be overwritten.
		return (size >= 0 || strings.HasPrefix(name, "data/")) && isRandom(name)
	}
	return deletionName.MatchString(name)
}

// Cache is one folder. It holds no descriptor between calls, so it needs no closing.
type Cache struct {
	folder string
	disk   *local.Store
	bound  int64

	writing sync.Mutex
	// touched remembers which segments were marked as used in this minute.
	touched [1024]atomic.Uint64
}

// Open makes a folder of the user's own inside parent. The cache keeps it within so many bytes.
func Open(parent string, bound int64) (*Cache, error) {
	if rest, atHome := strings.CutPrefix(parent, "~/"); atHome && os.Getenv("HOME") != "" {
		parent = filepath.Join(os.Getenv("HOME"), rest)
	}
	disk, err := local.New(filepath.Join(parent, fmt.Sprintf("lance_go-%d", os.Geteuid())))
	if err != nil {
		return nil, err
	}
	c := &Cache{folder: disk.Locate(""), disk: disk, bound: bound}
	err = c.makeFolder()
	if err != nil && !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
		return nil, errs.Invalid.Errorf("cannot use the cache_dir %s: %w", parent, err)
	}
	return c, nil
}

func (c *Cache) makeFolder() error {
	if err := os.MkdirAll(c.folder, 0o700); err != nil {
		return err
	}
	info, err := os.Lstat(c.folder)
	if err != nil {
		return err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a folder of this user", c.folder)
	}
	if info.Mode().Perm() != 0o700 {
		return os.Chmod(c.folder, 0o700)
	}
	return nil
}

// write runs a function that adds up to so many bytes, if there is room for them or room can be made.
func (c *Cache) write(ctx context.Context, size int64, add func()) {
	_ = sched.Wait(ctx, func() error {
		c.writing.Lock()
		defer c.writing.Unlock()
		if size > c.bound || c.makeFolder() != nil { // The user may have cleared the cache.
			return nil
		}
		defer c.disk.Lock(sched.Detach(ctx), "")()
		if c.reserve(size) {
			add()
		}
		return nil
	})
}

// reserve adds to the count of bytes in use, which is never too low. It is kept in a file, twice over to show damage:
//
//	| bytes u64 | the same, inverted u64 |
func (c *Cache) reserve(size int64) bool {
	file, err := os.OpenFile(c.folder+"/used", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return false
	}
	defer file.Close()
	var record [16]byte
	_, _ = file.ReadAt(record[:], 0)
	used := int64(binary.LittleEndian.Uint64(record[:]))
	if used < 0 || ^used != int64(binary.LittleEndian.Uint64(record[8:])) || used > c.bound-size {
		used = c.evict(min(c.bound-size, c.bound-c.bound/10)) // Leaving a tenth free makes this rare.
	}
	binary.LittleEndian.PutUint64(record[:], uint64(used+size))
	binary.LittleEndian.PutUint64(record[8:], ^uint64(used+size))
	_, err = file.WriteAt(record[:], 0)
	return err == nil && used+size <= c.bound
}

// evict removes the segments that were used longest ago, down to a target. It returns the bytes that are left.
func (c *Cache) evict(target int64) (used int64) {
	entries, _ := os.ReadDir(c.folder)
	var segments []fs.FileInfo
	onDisk := func(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), segmentSuffix) {
			segments, used = append(segments, info), used+onDisk(info)
		}
	}
	slices.SortFunc(segments, func(a, b fs.FileInfo) int {
		return cmp.Compare(a.ModTime().UnixNano(), b.ModTime().UnixNano())
	})
	for _, oldest := range segments {
		if used > target && os.Remove(c.folder+"/"+oldest.Name()) == nil {
			used -= onDisk(oldest)
		}
	}
	return used
}
