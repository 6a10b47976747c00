package mem

import (
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"lance_go/engine/internal/errs"
)

// The Go runtime ends the process when it cannot grow its heap or start a thread. So under a limit
// such as `ulimit -v`, this much is left to it, and work that would eat into that fails instead.
const runtimeReserve = 192 << 20

// footprint counts the bytes that `ulimit -v` and `ulimit -d` each limit.
type footprint struct{ addresses, data uint64 }

// limits is nil while the process has neither limit.
var limits atomic.Pointer[footprint]

func init() { noteLimits() }

func noteLimits() {
	found := footprint{limitOn(unix.RLIMIT_AS), limitOn(unix.RLIMIT_DATA)}
	if min(found.addresses, found.data) >= math.MaxInt64 {
		limits.Store(nil)
		return
	}
	limits.Store(&found)
}

func limitOn(resource int) uint64 {
	var limit unix.Rlimit
	if unix.Getrlimit(resource, &limit) != nil {
		return math.MaxUint64
	}
	return limit.Cur
}

// CheckRoom fails if the process is so near its limit that it should take on no more work. Without a
// limit it costs nothing.
func CheckRoom() error { return checkRoomFor(0) }

func checkRoomFor(size int) error {
	if limit := limits.Load(); limit != nil && !limit.hasRoomFor(size+runtimeReserve) {
		return errs.IO.Errorf("out of memory: the process has reached its limit (see `ulimit -v` and `ulimit -d`)")
	}
	return nil
}

// hasRoomFor would rather ask the system than try a mapping, which for a moment takes the room from other threads.
func (limit *footprint) hasRoomFor(size int) bool {
	used, err := currentFootprint()
	if err != nil {
		return canMap(size) // macOS has no /proc.
	}
	return used.addresses+uint64(size) <= limit.addresses && used.data+uint64(size) <= limit.data
}

func currentFootprint() (footprint, error) {
	pages, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return footprint{}, err
	}
	var addresses, data, other uint64
	_, err = fmt.Sscan(string(pages), &addresses, &other, &other, &other, &other, &data)
	page := uint64(unix.Getpagesize())
	return footprint{addresses * page, data * page}, err
}

// Two trials at once would need twice the room.
var oneTrial sync.Mutex

func canMap(size int) bool {
	oneTrial.Lock()
	defer oneTrial.Unlock()
	trial, err := reserve(size)
	return err == nil && unix.Munmap(trial) == nil
}

// reserve maps pages that take no memory until they are touched.
func reserve(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
}
