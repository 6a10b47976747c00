package mem

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"lance_go/engine/internal/errs"
)

const (
	pageSize     = 4 << 10
	hugePageSize = 2 << 20
	arenaSize    = 64 << 20
)

// pageHeap hands out runs of pages, the lowest address first, which keeps the huge pages dense.
type pageHeap struct {
	mutex  sync.Mutex
	arenas []*arena     // by address
	lent   atomic.Int64 // bytes handed out, whether in use or waiting in a class
	peak   int64        // the most that were lent since the last call of lately
	mapped atomic.Int64 // ever
	faults faultTimer
}

// arena is one mapping. A block larger than arenaSize gets one to itself.
type arena struct {
	mapping []byte
	bytes   []byte // the part of mapping that starts on a huge page
	warm    runs   // free, and still resident
	cold    runs   // free, and never touched or given back
}

// reuse returns size bytes of resident memory, or nil.
func (h *pageHeap) reuse(size int) []byte {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.take(size, func(a *arena) *runs { return &a.warm })
}

func (h *pageHeap) take(size int, from func(*arena) *runs) []byte {
	for _, a := range h.arenas {
		if start, ok := from(a).take(size); ok {
			h.peak = max(h.peak, h.lent.Add(int64(size)))
			return a.bytes[start : start+size : start+size]
		}
	}
	return nil
}

func (h *pageHeap) alloc(size int) []byte {
	if block := h.reuse(size); block != nil {
		return block
	}
	block := h.fresh(size)
	if h.lent.Load() > timedFrom {
		if small := h.faults.prepare(block, touch); small != nil {
			askForSmallPages(small)
		}
	}
	return block
}

func (h *pageHeap) fresh(size int) []byte {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for {
		if block := h.take(size, func(a *arena) *runs { return &a.cold }); block != nil {
			return block
		}
		added := mapArena(max(size, arenaSize))
		h.mapped.Add(int64(len(added.bytes)))
		h.arenas = slices.Insert(h.arenas, h.arenasBelow(address(added.bytes)), added)
	}
}

func mapArena(size int) *arena {
	noteLimits()
	if err := checkRoomFor(size); err != nil {
		panic(err)
	}
	mapping, err := reserve(size + hugePageSize)
	if err != nil {
		panic(errs.IO.Errorf("out of memory: cannot map %d bytes: %w", size, err))
	}
	askForHugePages(mapping)
	skip := int(-address(mapping) % hugePageSize)
	return &arena{mapping: mapping, bytes: mapping[skip : skip+size], cold: runs{{0, size}}}
}

// arenasBelow counts the arenas that start at or below an address.
func (h *pageHeap) arenasBelow(at uintptr) int {
	count, _ := slices.BinarySearchFunc(h.arenas, at+1, func(a *arena, at uintptr) int {
		return cmp.Compare(address(a.bytes), at)
	})
	return count
}

func (h *pageHeap) free(block []byte) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	a := h.arenas[h.arenasBelow(address(block))-1]
	start := int(address(block) - address(a.bytes))
	a.warm.add(run{start, start + len(block)})
	h.lent.Add(-int64(len(block)))
}

// lately returns how many of the free bytes have been in use since it was last called.
func (h *pageHeap) lately() int {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	peak := h.peak
	h.peak = h.lent.Load()
	return int(peak - h.peak)
}

// scavenge gives the free pages back to the system, but for so many bytes of those that would be reused first.
func (h *pageHeap) scavenge(spared int) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	systemPage := unix.Getpagesize()
	h.arenas = slices.DeleteFunc(h.arenas, func(a *arena) bool {
		var idle runs
		a.warm, idle, spared = a.warm.cut(spared)
		for _, free := range idle {
			a.cold.add(free)
			// Where the system's pages are larger than ours, only whole ones may go.
			if start, end := (free.start+systemPage-1)&-systemPage, free.end&-systemPage; start < end {
				_ = unix.Madvise(a.bytes[start:end], unix.MADV_DONTNEED) // Failing only keeps the memory.
			}
		}
		if len(idle) > 0 {
			askForHugePages(a.mapping) // Their faults may be quick again.
		}
		return len(a.cold) == 1 && a.cold[0] == run{0, len(a.bytes)} && unix.Munmap(a.mapping) == nil
	})
}

type run struct{ start, end int }

// runs is a sorted set of byte ranges, none of which touch.
type runs []run

func (r *runs) take(size int) (start int, ok bool) {
	for i, free := range *r {
		switch room := free.end - free.start; {
		case room == size:
			*r = slices.Delete(*r, i, i+1)
			return free.start, true
		case room > size:
			(*r)[i].start += size
			return free.start, true
		}
	}
	return 0, false
}

// cut splits the set after so many bytes, and returns how many it was short of that.
func (r runs) cut(size int) (first, rest runs, short int) {
	for _, free := range r {
		middle := min(free.start+size, free.end)
		if middle > free.start {
			first = append(first, run{free.start, middle})
		}
		if middle < free.end {
			rest = append(rest, run{middle, free.end})
		}
		size -= middle - free.start
	}
	return first, rest, size
}

func (r *runs) add(added run) {
	from, _ := slices.BinarySearchFunc(*r, added.start, func(free run, at int) int { return cmp.Compare(free.end, at) })
	to := from
	for ; to < len(*r) && (*r)[to].start <= added.end; to++ {
		added = run{min(added.start, (*r)[to].start), max(added.end, (*r)[to].end)}
	}
	*r = slices.Replace(*r, from, to, added)
}
