package mem

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// leaveRoom limits a resource to so many bytes more than are in use, until the test ends.
func leaveRoom(t *testing.T, resource int, room uint64) {
	used, err := currentFootprint()
	require.NoError(t, err)
	var before unix.Rlimit
	require.NoError(t, unix.Getrlimit(resource, &before))
	t.Cleanup(func() {
		require.NoError(t, unix.Setrlimit(resource, &before))
		noteLimits()
	})
	inUse := map[int]uint64{unix.RLIMIT_AS: used.addresses, unix.RLIMIT_DATA: used.data}[resource]
	require.NoError(t, unix.Setrlimit(resource, &unix.Rlimit{Cur: inUse + room, Max: before.Max}))
	noteLimits()
	var after unix.Rlimit
	require.NoError(t, unix.Getrlimit(resource, &after))
	if after == before {
		t.Skip("the system ignores the limit, as qemu does")
	}
}

func TestThreadsThatCheckTheRoomAtOnceAllFindIt(t *testing.T) {
	const room, overHalf = 2 << 30, 1<<30 + 1
	for name, resource := range map[string]int{"addresses": unix.RLIMIT_AS, "data": unix.RLIMIT_DATA} {
		t.Run(name, func(t *testing.T) {
			leaveRoom(t, resource, room)
			assert.Zero(t, refusals(func() bool { return checkRoomFor(overHalf) == nil }))
			assert.Zero(t, refusals(func() bool { return canMap(overHalf) }))
			assert.ErrorContains(t, checkRoomFor(2*room), "ulimit")
			assert.False(t, canMap(2*room))
		})
	}
}

// refusals counts how often a check fails while threads repeat it.
func refusals(check func() bool) int64 {
	var count atomic.Int64
	var workers sync.WaitGroup
	for range 3 {
		workers.Go(func() {
			for range 1000 {
				if !check() {
					count.Add(1)
				}
			}
		})
	}
	workers.Wait()
	return count.Load()
}
