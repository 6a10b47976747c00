package mem

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func init() { SetScribbling(true) }

func TestBlocksAreAlignedAndNeverOverlap(t *testing.T) {
	var workers sync.WaitGroup
	for worker := range 4 {
		workers.Go(func() {
			random, held := rand.New(rand.NewPCG(9, uint64(worker))), make([][]byte, 32)
			for range 2000 {
				i := random.IntN(len(held))
				mark := []byte{byte(worker*len(held) + i)}
				assert.Equal(t, len(held[i]), bytes.Count(held[i], mark))
				Free(held[i])
				held[i] = Alloc(random.IntN(1 << random.IntN(18)))
				assert.Zero(t, address(held[i])%64)
				assert.GreaterOrEqual(t, cap(held[i]), len(held[i])+Slack)
				copy(held[i], bytes.Repeat(mark, len(held[i])))
				if random.IntN(500) == 0 {
					blocks.sweep()
				}
			}
			for _, block := range held {
				Free(block)
			}
		})
	}
	workers.Wait()
	require.Zero(t, Outstanding())
}

func TestReserveKeepsTheContent(t *testing.T) {
	var block, want []byte
	for i := range 300 {
		piece := bytes.Repeat([]byte{byte(i)}, i)
		block, want = append(Reserve(block, i), piece...), append(want, piece...)
	}
	require.Equal(t, want, block)
	Free(block)
	require.Zero(t, Outstanding())
}

func TestIdleMemoryLeavesThePool(t *testing.T) {
	for size := 1; size < 8<<20; size *= 3 {
		Free(Alloc(size))
	}
	require.NotZero(t, blocks.heap.lent.Load())
	blocks.sweep()
	blocks.sweep()
	require.Zero(t, blocks.heap.lent.Load())
}

func TestSmallPagesAreTakenOnlyWhileHugeOnesFaultSlowly(t *testing.T) {
	mapping := make([]byte, 2*hugePageSize)
	page := mapping[-address(mapping)%hugePageSize:][:hugePageSize]
	var faults faultTimer
	smallOf := func(pages int, fault time.Duration) (small int) {
		for range pages {
			small += len(faults.prepare(page, func([]byte) time.Duration { return fault })) / hugePageSize
		}
		return small
	}
	require.Zero(t, smallOf(1, slowFault)+smallOf(1, 0)+smallOf(1, slowFault)+smallOf(20, 0))
	require.Equal(t, 2*smallStretch, smallOf(3+2*smallStretch, slowFault))
	require.Zero(t, smallOf(20, 0))
}

func TestFreePagesStayUntilASweepFindsThemUnused(t *testing.T) {
	var h pageHeap
	resident := func() (bytes int) {
		h.scavenge(h.lately())
		for _, a := range h.arenas {
			for _, free := range a.warm {
				bytes += free.end - free.start
			}
		}
		return bytes
	}
	h.free(h.alloc(8 * pageSize))
	require.Equal(t, 8*pageSize, resident())
	h.free(h.alloc(3 * pageSize))
	require.Equal(t, 3*pageSize, resident())
	require.Zero(t, resident())
	require.Empty(t, h.arenas)
}
