package mem

import (
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

const (
	smallestClass = 128
	classCount    = 64 * 8
	sweepInterval = 1500 * time.Millisecond
	// With more than this waiting in the classes, they are emptied before the heap maps more.
	hoardLimit = 16 << 20
	// Emptying them costs less than the page faults of a block of this size.
	largeBlock = 1 << 20
)

// classSize rounds up: to a power of two below a page, and then to whole pages in eight steps a doubling.
func classSize(size int) int {
	if size <= pageSize {
		return max(smallestClass, 1<<bits.Len(uint(size-1)))
	}
	step := max(pageSize, 1<<(bits.Len(uint(size-1))-4))
	return (size + step - 1) &^ (step - 1)
}

// classIndex numbers a class by the top four bits of its size.
func classIndex(size int) int {
	top := bits.Len(uint(size)) - 1
	return top*8 + (size>>(top-3))&7
}

// freeList is a stack, so the block that was touched last is reused first.
type freeList struct {
	sync.Mutex
	blocks [][]byte
	idle   int // how many at the bottom nobody has wanted since the last sweep
	_      [24]byte
}

func (l *freeList) pop() []byte {
	l.Lock()
	defer l.Unlock()
	last := len(l.blocks) - 1
	if last < 0 {
		return nil
	}
	block := l.blocks[last]
	l.blocks, l.idle = l.blocks[:last], min(l.idle, last)
	return block
}

func (l *freeList) push(blocks ...[]byte) {
	l.Lock()
	l.blocks = append(l.blocks, blocks...)
	l.Unlock()
}

// evict appends to out the blocks that stayed idle, or all of them.
func (l *freeList) evict(out [][]byte, all bool) [][]byte {
	l.Lock()
	defer l.Unlock()
	if all {
		l.idle = len(l.blocks)
	}
	out = append(out, l.blocks[:l.idle]...)
	l.blocks = slices.Delete(l.blocks, 0, l.idle)
	l.idle = len(l.blocks)
	return out
}

// shard is the part of the pool that one core mostly uses, so that its locks stay in that core's cache.
type shard struct {
	lists       [classCount]freeList
	outstanding atomic.Int64
	number      int
	_           [48]byte
}

// blockPool keeps free blocks by class.
type blockPool struct {
	shards    []shard
	affinity  sync.Pool // of *shard: the runtime keeps one for each core
	handedOut atomic.Int64
	heap      pageHeap
	sweeping  atomic.Bool
	freed     atomic.Bool // since the last sweep
}

const mostShards = 32

var blocks = func() *blockPool {
	p := &blockPool{shards: make([]shard, min(max(runtime.NumCPU(), 4), mostShards))}
	for i := range p.shards {
		p.shards[i].number = i
	}
	p.affinity.New = func() any { return &p.shards[int(p.handedOut.Add(1))%len(p.shards)] }
	return p
}()

func (p *blockPool) ownShard() *shard {
	own := p.affinity.Get().(*shard)
	p.affinity.Put(own)
	return own
}

func (p *blockPool) outstanding() (bytes int64) {
	for i := range p.shards {
		bytes += p.shards[i].outstanding.Load()
	}
	return bytes
}

func (p *blockPool) get(size int) []byte {
	own := p.ownShard()
	block := p.find(own, size)
	own.outstanding.Add(int64(size))
	return block
}

func (p *blockPool) find(own *shard, size int) []byte {
	class := classIndex(size)
	for i, at := 0, own.number; i < len(p.shards); i++ {
		if block := p.shards[at].lists[class].pop(); block != nil {
			return block
		}
		at++
		if at == len(p.shards) {
			at = 0
		}
	}
	if size >= pageSize {
		return p.pages(size)
	}
	page := p.pages(pageSize)
	own.lists[class].push(slices.Collect(slices.Chunk(page[size:], size))...)
	return page[:size:size]
}

func (p *blockPool) pages(size int) []byte {
	if block := p.heap.reuse(size); block != nil {
		return block
	}
	if hoard := p.heap.lent.Load() - Outstanding(); hoard > hoardLimit || size >= largeBlock && hoard >= int64(size) {
		p.evict(true)
	}
	return p.heap.alloc(size)
}

func (p *blockPool) put(block []byte) {
	own := p.ownShard()
	own.outstanding.Add(-int64(len(block)))
	own.lists[classIndex(len(block))].push(block)
	if !p.freed.Load() {
		p.freed.Store(true)
		p.scheduleSweep()
	}
}

func (p *blockPool) scheduleSweep() {
	if p.sweeping.CompareAndSwap(false, true) {
		time.AfterFunc(sweepInterval, p.sweep)
	}
}

// sweep returns idle memory to the system. It runs only while there may be some.
func (p *blockPool) sweep() {
	active, spared := p.freed.Swap(false), p.heap.lately()
	if !active {
		spared = 0
	}
	p.evict(!active)
	p.heap.scavenge(spared)
	p.sweeping.Store(false)
	if active || p.freed.Load() {
		p.scheduleSweep()
	}
}

// evict moves blocks from the classes to the page heap.
func (p *blockPool) evict(all bool) {
	var evicted [][]byte
	for class := range classCount {
		evicted = evicted[:0]
		for shard := range p.shards {
			evicted = p.shards[shard].lists[class].evict(evicted, all)
		}
		if len(evicted) > 0 && len(evicted[0]) < pageSize {
			p.evictPieces(evicted, class)
			continue
		}
		for _, block := range evicted {
			p.heap.free(block)
		}
	}
}

// evictPieces frees the pages whose every piece is here, and keeps the other pieces.
func (p *blockPool) evictPieces(pieces [][]byte, class int) {
	slices.SortFunc(pieces, func(a, b []byte) int { return int(address(a) - address(b)) })
	perPage := pageSize / len(pieces[0])
	for len(pieces) > 0 {
		page := address(pieces[0]) / pageSize
		if len(pieces) >= perPage && address(pieces[perPage-1])/pageSize == page {
			p.heap.free(unsafe.Slice(unsafe.SliceData(pieces[0]), pageSize))
			pieces = pieces[perPage:]
			continue
		}
		p.shards[0].lists[class].push(pieces[0])
		pieces = pieces[1:]
	}
}

func address(block []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(block))) }
