package mem

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// askForHugePages makes filling fresh memory several times faster. A kernel may refuse.
func askForHugePages(mapping []byte) { _ = unix.Madvise(mapping, unix.MADV_HUGEPAGE) }

func askForSmallPages(mapping []byte) { _ = unix.Madvise(mapping, unix.MADV_NOHUGEPAGE) }

// touch gives the CPU time of the first write to a page, which other work on the core does not lengthen.
func touch(page []byte) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &before)
	page[0] = 0
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &after)
	return time.Duration(after.Nano() - before.Nano())
}
