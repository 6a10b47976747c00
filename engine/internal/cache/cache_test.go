package cache

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/mem/memtest"
)

func TestMain(m *testing.M) { memtest.Main(m) }

func put(t *testing.T, c *Cache, part, bytes int64) (loaded bool) {
	value, err := Get(t.Context(), c, Key{Part: part}, func() (int64, int64, error) {
		loaded = true
		return part, bytes, nil
	})
	require.NoError(t, err)
	require.Equal(t, part, value)
	return loaded
}

func TestTheLeastRecentlyUsedEntryGoesFirst(t *testing.T) {
	for name, c := range map[string]*Cache{"entries": New(2, Unbounded), "bytes": New(Unbounded, 25)} {
		var loads []bool
		for _, part := range []int64{1, 2, 1, 3, 1, 2} {
			loads = append(loads, put(t, c, part, 10))
		}
		require.Equal(t, []bool{true, true, false, true, false, true}, loads, name)
		require.Equal(t, Stats{Entries: 2, Bytes: 20, Hits: 2, Misses: 4, Evictions: 2}, c.Stats(), name)
	}
}

func TestAFailedLoadIsNotRemembered(t *testing.T) {
	c, cause := New(1, Unbounded), errors.New("no")
	_, err := Get(t.Context(), c, Key{Part: 1}, func() (int64, int64, error) { return 0, 0, cause })
	require.ErrorIs(t, err, cause)
	require.True(t, put(t, c, 1, 1))
}

func TestThreadsThatMissTogetherLoadOnce(t *testing.T) {
	const threads = 8
	c := New(1, Unbounded)
	var loads atomic.Int32
	var workers sync.WaitGroup
	for range threads {
		workers.Go(func() {
			value, err := Get(t.Context(), c, Key{}, func() (string, int64, error) {
				for loads.Add(1); c.Stats().Hits+c.Stats().Misses < threads; {
				}
				return "loaded", 1, nil
			})
			assert.NoError(t, err)
			assert.Equal(t, "loaded", value)
		})
	}
	workers.Wait()
	require.EqualValues(t, 1, loads.Load())
}

func TestARingEvictsOnlyItsOwnEntries(t *testing.T) {
	c := New(Unbounded, Unbounded)
	put(t, c, 0, 10)
	ctx := WithRing(t.Context(), c, 30)
	for part := range int64(9) {
		_, err := Get(ctx, c, Key{Part: part + 1}, func() (int64, int64, error) { return part + 1, 10, nil })
		require.NoError(t, err)
	}
	require.EqualValues(t, 40, c.Stats().Bytes)
	require.Equal(t, []bool{false, false, true}, []bool{put(t, c, 0, 10), put(t, c, 9, 10), put(t, c, 1, 10)})
}
