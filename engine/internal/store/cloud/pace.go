//go:build !nocloud

package cloud

import (
	"sync"
	"time"
)

const (
	// A shorter body may have come with its header, and shows nothing of the rate.
	shortestTimed = 128 << 10
	// About what one connection to a bucket in its own region has: 25 ms at 80 MB/s.
	assumedReach = 2 << 20
	longestReach = 4 << 20
	// The weight of the latest reply in the averages.
	recency = 1.0 / 16
)

// pace learns how a bucket's latency compares with its bandwidth. The rates are those of single connections, so they
// fall when many share a narrow line.
type pace struct {
	mutex                sync.Mutex
	wait, bytes, seconds float64 // moving averages: until a reply's header, and of its body
}

func (p *pace) observe(wait, transfer time.Duration, bytes int64) {
	if bytes < shortestTimed {
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	weight := recency
	if p.bytes == 0 {
		weight = 1
	}
	p.wait += weight * (wait.Seconds() - p.wait)
	p.bytes += weight * (float64(bytes) - p.bytes)
	p.seconds += weight * (transfer.Seconds() - p.seconds)
}

// reach is how many bytes arrive in the time that a request waits for its first.
func (p *pace) reach() int64 {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.seconds == 0 {
		return assumedReach
	}
	return int64(min(p.wait*p.bytes/p.seconds, longestReach))
}
