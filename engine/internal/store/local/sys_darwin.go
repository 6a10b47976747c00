package local

import (
	"os"

	"golang.org/x/sys/unix"

	"lance_go/engine/internal/store"
)

func readIfCached(int, []store.Range, int) (done int, supported bool) { return 0, false }

func readManyInPlace(_ int, ranges []store.Range, _ int64, _ readMode) []store.Range { return ranges }

// readRun reads some of a run, and may wait.
func readRun(fd int, run []store.Range) (int, error) {
	done, err := unix.Pread(fd, run[0].Into, run[0].Offset)
	return max(done, 0), err
}

func inMemory(int) bool { return false }

func openIfCached(string) (fd int, ok bool) { return 0, false }

func fileNames(folder string) (names []string, err error) {
	children, err := os.ReadDir(folder)
	for _, child := range children {
		if !child.IsDir() {
			names = append(names, child.Name())
		}
	}
	return names, err
}

func writeSome(fd int, parts [][]byte) (int, error) { return unix.Write(fd, parts[0]) }

func startWriteback(int, int64, int64) {}

// syncData asks for more than fsync, which here leaves the data in the drive's cache.
func syncData(fd int) error {
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0); err == nil {
		return nil
	}
	return unix.Fsync(fd)
}

func renameExclusive(from, to string) error { return unix.RenamexNp(from, to, unix.RENAME_EXCL) }
