package mem

import (
	"sync/atomic"
	"time"
)

// A virtual machine that has handed its free memory back to the host gets huge pages from it slowly: more slowly than
// as many small ones. So a heap that is growing large times some of its faults, and takes small pages while that is so.
const (
	// Below this, memory is mostly used many times, and huge pages pay for any fault.
	timedFrom = 128 << 20
	// Filling a huge page's worth of small ones takes about this long. A quick huge one takes a tenth.
	slowFault = 1800 * time.Microsecond
	// So many huge pages' worth are small, before another fault is timed.
	smallStretch = 15
)

type faultTimer struct {
	slow      atomic.Int32 // timed faults in a row
	smallLeft atomic.Int32
}

// prepare chooses the pages for the huge ones that start in a fresh block. The block may never be filled, so it
// touches only the first.
func (f *faultTimer) prepare(block []byte, touch func([]byte) time.Duration) (small []byte) {
	first := int(-address(block) % hugePageSize)
	if first >= len(block) {
		return nil
	}
	if f.smallLeft.Load() <= 0 {
		if touch(block[first:]) < slowFault {
			f.slow.Store(0)
		} else if f.slow.Add(1) >= 2 {
			f.smallLeft.Store(smallStretch)
		}
		first += hugePageSize
	}
	if first >= len(block) || f.smallLeft.Load() <= 0 {
		return nil
	}
	f.smallLeft.Add(-int32((len(block) - first + hugePageSize - 1) / hugePageSize))
	return block[first:]
}
