package local

import (
	"bytes"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"lance_go/engine/internal/store"
)

func dropFromCache(t *testing.T, path string) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

func TestManySmallReadsGiveTheFilesBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	data := make([]byte, 3<<20)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	for _, mode := range []readMode{inPlaceIfCached, inPlace} {
		s := fresh(t, mode)
		require.NoError(t, s.Put(t.Context(), "a", data, store.Replace))
		file, err := s.Open(t.Context(), "a", int64(len(data)))
		require.NoError(t, err)
		defer file.Close()
		var ranges []store.Range
		for round := range 30 {
			ranges = make([]store.Range, 3+random.IntN(300))
			for i := range ranges {
				size := random.IntN(1 << random.IntN(13))
				if random.IntN(200) == 0 {
					size = 300 << 10
				}
				ranges[i] = store.Range{Offset: int64(random.IntN(len(data) - size)), Into: make([]byte, size)}
			}
			if round%3 == 0 {
				dropFromCache(t, s.Locate("a"))
			}
			require.NoError(t, file.Read(t.Context(), ranges...))
			for _, r := range ranges {
				require.True(t, bytes.Equal(data[r.Offset:r.End()], r.Into))
			}
		}
		require.NoError(t, os.Truncate(s.Locate("a"), ranges[0].End()-1))
		require.ErrorContains(t, file.Read(t.Context(), ranges...), "is truncated")
	}
}

func TestARingFillsCachedRangesIfTheSystemAllowsOne(t *testing.T) {
	s := fresh(t, inPlace)
	require.NoError(t, s.Put(t.Context(), "a", []byte("abcdef"), store.Hint))
	fd, err := open(s.Locate("a"), unix.O_RDONLY|unix.O_NONBLOCK)
	require.NoError(t, err)
	defer unix.Close(fd)
	got := make([]byte, 4)
	ranges := []store.Range{{Offset: 3, Into: got[:1]}, {Offset: 0, Into: got[1:2]}, {Offset: 5, Into: got[2:]}}
	left := readManyInPlace(fd, ranges, 4, inPlace)
	if ringsRefused.Load() {
		require.Equal(t, ranges, left)
		return
	}
	require.Equal(t, ranges[2:], left)
	require.Equal(t, "da", string(got[:2]))
}
