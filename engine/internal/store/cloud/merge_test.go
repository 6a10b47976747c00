//go:build !nocloud

package cloud

import (
	"bytes"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/store"
)

func TestManyRequestsAreJoinedOnlyOnAFastLine(t *testing.T) {
	data := noise(8 << 20)
	var requests atomic.Int32
	b := mocked(serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		serveBytes(w, r, data)
	}))["s3"]
	// read asks for some rows 300 KB apart, on a line with 25 ms of latency.
	read := func(b target, rows int, bytesPerSecond int64) int32 {
		s := b.fresh(t)
		s.client.pace = pace{}
		s.client.pace.observe(25*time.Millisecond, time.Second, bytesPerSecond)
		file, err := s.Open(t.Context(), "a", int64(len(data)))
		require.NoError(t, err)
		ranges := make([]store.Range, rows)
		for i := range ranges {
			ranges[i] = store.Range{Offset: int64(i) * 300_000, Into: make([]byte, 100)}
		}
		require.NoError(t, file.Read(t.Context(), ranges...))
		for _, r := range ranges {
			require.True(t, bytes.Equal(data[r.Offset:r.End()], r.Into))
		}
		return requests.Swap(0)
	}
	const fast, slow = 80e6, 2e6
	require.EqualValues(t, 3, read(b, 21, fast))
	require.EqualValues(t, 21, read(b, 21, slow))
	require.EqualValues(t, fewRequests, read(b, fewRequests, fast))
	require.EqualValues(t, 21, read(b.with("merge_gap_bytes", "4096"), 21, fast))
	require.EqualValues(t, 1, read(b.with("merge_gap_bytes", "400000"), 21, slow))
}
