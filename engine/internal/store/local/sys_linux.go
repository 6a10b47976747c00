package local

import (
	"encoding/binary"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"lance_go/engine/internal/store"
)

// A raw system call spares the scheduler's bookkeeping, but holds up a collection while it runs.
const longestRawRead = 256 << 10

func readIfCached(fd int, run []store.Range, size int) (done int, supported bool) {
	done, errno := preadv2(fd, run, unix.RWF_NOWAIT, size <= longestRawRead)
	return done, errno != unix.EOPNOTSUPP && errno != unix.ENOSYS && errno != unix.EPERM && errno != unix.EINVAL
}

// readRun reads some of a run, and may wait.
func readRun(fd int, run []store.Range) (int, error) {
	if len(run) == 1 {
		done, err := unix.Pread(fd, run[0].Into, run[0].Offset)
		return max(done, 0), err
	}
	var vectors [mostParts]unix.Iovec
	describe(vectors[:], run)
	done, _, errno := unix.Syscall6(unix.SYS_PREADV,
		uintptr(fd), uintptr(unsafe.Pointer(&vectors)), uintptr(len(run)), uintptr(run[0].Offset), 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(done), nil
}

func preadv2(fd int, run []store.Range, flags uintptr, raw bool) (int, unix.Errno) {
	var (
		vectors [mostParts]unix.Iovec
		done    uintptr
		errno   unix.Errno
	)
	describe(vectors[:], run)
	count, offset := uintptr(len(run)), uintptr(run[0].Offset)
	if raw {
		done, _, errno = unix.RawSyscall6(unix.SYS_PREADV2, uintptr(fd), uintptr(unsafe.Pointer(&vectors)), count, offset, 0, flags)
	} else {
		done, _, errno = unix.Syscall6(unix.SYS_PREADV2, uintptr(fd), uintptr(unsafe.Pointer(&vectors)), count, offset, 0, flags)
	}
	if errno != 0 {
		return 0, errno
	}
	return int(done), 0
}

func describe(vectors []unix.Iovec, run []store.Range) {
	for i, r := range run {
		vectors[i] = unix.Iovec{Base: unsafe.SliceData(r.Into), Len: uint64(len(r.Into))}
	}
}

func inMemory(fd int) bool {
	var status unix.Statfs_t
	return unix.Fstatfs(fd, &status) == nil && (status.Type == unix.TMPFS_MAGIC || status.Type == unix.RAMFS_MAGIC)
}

// resolveCached is RESOLVE_CACHED of Linux 5.12: fail rather than read a folder from its device.
const resolveCached = 0x20

var noCachedOpen atomic.Bool

func openIfCached(path string) (fd int, ok bool) {
	if noCachedOpen.Load() {
		return 0, false
	}
	// Without O_NONBLOCK, a ring would hand reads of a file in memory to another thread.
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NONBLOCK, Resolve: resolveCached})
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM) {
		noCachedOpen.Store(true)
	}
	return fd, err == nil
}

var listingBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// fileNames makes one string of each batch that the kernel returns, and cuts the names out of it:
//
//	| inode u64 | cookie u64 | record length u16 | type u8 | name | NUL | padding |
func fileNames(folder string) (names []string, err error) {
	fd, err := open(folder, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	buffer := listingBuffers.Get().(*[64 << 10]byte)
	defer listingBuffers.Put(buffer)
	for {
		size, err := uninterrupted(func() (int, error) { return unix.Getdents(fd, buffer[:]) })
		if size <= 0 {
			return names, err
		}
		text := string(buffer[:size])
		for at := 0; at < size; at += int(binary.NativeEndian.Uint16(buffer[at+16:])) {
			name, _, _ := strings.Cut(text[at+19:], "\x00")
			if kind := buffer[at+18]; kind != unix.DT_DIR && (kind != unix.DT_UNKNOWN || !isFolder(fd, name)) {
				names = append(names, name)
			}
		}
	}
}

func isFolder(parent int, name string) bool {
	var status unix.Stat_t
	return unix.Fstatat(parent, name, &status, 0) == nil && status.Mode&unix.S_IFMT == unix.S_IFDIR
}

func writeSome(fd int, parts [][]byte) (int, error) {
	const mostVectors = 1024
	return unix.Writev(fd, parts[:min(len(parts), mostVectors)])
}

// startWriteback lets the device work while we encode, so that little is left for the final sync.
func startWriteback(fd int, offset, size int64) {
	_ = unix.SyncFileRange(fd, offset, size, unix.SYNC_FILE_RANGE_WRITE)
}

func syncData(fd int) error { return unix.Fdatasync(fd) }

func renameExclusive(from, to string) error {
	return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
}
