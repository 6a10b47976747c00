//go:build !nocloud

package cloud

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
)

func readTen(ctx context.Context, s *Store) error {
	file, _ := s.Open(ctx, "a", 100)
	return file.Read(ctx, store.Range{Offset: 50, Into: make([]byte, 10)})
}

func TestRefusalsSayWhichTheyAre(t *testing.T) {
	for _, c := range []struct {
		status   int
		code     string
		kind     errs.Kind
		says     string
		attempts int
	}{
		{403, "AccessDenied", errs.IO, "access was denied (HTTP 403 AccessDenied: Refused.)", 1},
		{400, "ExpiredToken", errs.IO, "access was denied", 1},
		{404, "NoSuchBucket", errs.IO, "the bucket bucket does not exist", 1},
		{404, "ContainerNotFound", errs.IO, "the bucket bucket does not exist", 1},
		{404, "NoSuchKey", errs.NotFound, "not found", 1},
		{501, "NotImplemented", errs.IO, "refused", 1},
		{307, "TemporaryRedirect", errs.IO, "refused", 1},
		{500, "InternalError", errs.IO, "in the last of 2 attempts", 2},
		{429, "TooManyRequests", errs.IO, "overloaded", 2},
		{409, "ConditionalRequestConflict", errs.IO, "failed", 2},
	} {
		var attempts atomic.Int32
		for scheme, b := range mocked(serve(t, func(w http.ResponseWriter, _ *http.Request) {
			attempts.Add(1)
			refuse(w, c.status, c.code)
		})) {
			attempts.Store(0)
			s := b.with("client_max_retries", "1").fresh(t)
			err := readTen(t.Context(), s)
			require.Equal(t, c.kind, errs.KindOf(err), "%s: %v", scheme, err)
			require.ErrorContains(t, err, c.says)
			require.ErrorContains(t, err, s.Locate("a"))
			require.NotContains(t, err.Error(), secret)
			require.EqualValues(t, c.attempts, attempts.Load(), "%s: %v", scheme, err)
		}
	}
}

func TestUnreachableEndpoints(t *testing.T) {
	closed, untrusted := httptest.NewServer(nil), httptest.NewTLSServer(nil)
	defer untrusted.Close()
	closed.Close()
	for _, address := range []string{closed.URL, untrusted.URL} {
		for _, b := range mocked(address) {
			_, err := b.fresh(t).Names(t.Context(), "_versions")
			require.ErrorContains(t, err, "the endpoint is unreachable")
			require.Equal(t, errs.IO, errs.KindOf(err))
			require.NotContains(t, err.Error(), "attempts")
			require.NotContains(t, err.Error(), secret)
		}
	}
	for _, b := range mocked(untrusted.URL) {
		require.ErrorIs(t, readTen(t.Context(), b.with("allow_invalid_certificates", "true").fresh(t)), errs.NotFound)
	}
}

func TestPlainHTTPMustBeAllowed(t *testing.T) {
	for _, b := range mocked(serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })) {
		err := readTen(t.Context(), b.with("allow_http", "false").fresh(t))
		require.ErrorIs(t, err, errs.Invalid)
		require.ErrorContains(t, err, "allow_http")
	}
}

func TestSilentServer(t *testing.T) {
	arrived := make(chan struct{}, 100)
	for _, b := range mocked(serve(t, func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		<-r.Context().Done()
	})) {
		err := readTen(t.Context(), b.with("timeout", "20 ms", "client_max_retries", "1").fresh(t))
		require.ErrorContains(t, err, "timed out, in the last of 2 attempts")
		require.Equal(t, errs.IO, errs.KindOf(err))

		ctx, cancel := context.WithCancel(t.Context())
		s := b.fresh(t)
		reading := sched.Go(ctx, func(ctx context.Context) error { return readTen(ctx, s) })
		<-arrived
		cancel()
		require.Equal(t, errs.Cancelled, errs.KindOf(reading.Wait(ctx)))
	}
}

func TestIgnoredRangeIsNotTakenForData(t *testing.T) {
	for _, b := range mocked(serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(noise(100)) })) {
		require.ErrorContains(t, readTen(t.Context(), b.fresh(t)), "ignored the range")
	}
}

func TestConnectionsAreKeptAtFullWidth(t *testing.T) {
	const width, apart = sched.RemoteIODepth, 2 * usualGap
	data := make([]byte, width*apart)
	var together sync.WaitGroup
	var peers sync.Map
	for _, b := range mocked(serve(t, func(w http.ResponseWriter, r *http.Request) {
		peers.Store(r.RemoteAddr, nil)
		together.Done()
		together.Wait()
		serveBytes(w, r, data)
	})) {
		peers.Clear()
		b.Options["hedge_reads"] = "false" // A second copy of a read would be one more connection.
		file, _ := b.with("merge_gap_bytes", "0").fresh(t).Open(t.Context(), "a", int64(len(data)))
		ranges := make([]store.Range, width)
		for i := range ranges {
			ranges[i] = store.Range{Offset: int64(i * apart), Into: make([]byte, 10_000)}
		}
		for range 2 {
			together.Add(width)
			require.NoError(t, file.Read(t.Context(), ranges...))
		}
		connections := 0
		for range peers.Range {
			connections++
		}
		require.Equal(t, width, connections)
	}
}

func TestThrottleNarrowsAndWidens(t *testing.T) {
	var th throttle
	room := func() (n int) {
		for {
			ctx, cancel := context.WithTimeout(t.Context(), 0)
			cancel()
			require.Error(t, th.enter(ctx))
			if n == 1000 || th.width > 0 && th.inFlight == th.width {
				break
			}
			require.NoError(t, th.enter(t.Context()))
			n++
		}
		for range n {
			th.leave(true)
		}
		return n
	}
	require.Equal(t, 1000, room())
	th.narrow()
	th.narrow() // of the same burst
	require.Equal(t, []int{32, 33}, []int{room(), room()})
	for range 9 {
		th.narrowed = time.Now().Add(-narrowingInterval)
		th.narrow()
	}
	require.NoError(t, th.enter(t.Context()))
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	require.ErrorIs(t, th.enter(ctx), context.DeadlineExceeded)
	th.leave(false)
	require.Equal(t, 1, room())
	th.narrowed = time.Now().Add(-2 * calmPeriod)
	require.Equal(t, 1000, room())
}

func TestOverloadNarrowsTheClient(t *testing.T) {
	b := mocked(serve(t, func(w http.ResponseWriter, _ *http.Request) { refuse(w, 503, "SlowDown") }))["s3"]
	s := b.with("client_max_retries", "0").fresh(t)
	require.Error(t, readTen(t.Context(), s))
	require.Equal(t, sched.RemoteIODepth/2, s.client.throttle.width)
}

func TestListingFollowsPages(t *testing.T) {
	s := mocked(serve(t, func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.URL.Query().Get("continuation-token"))
		_, _ = io.WriteString(w, "<ListBucketResult>")
		for i := from; i < from+700; i++ { // A page may be shorter than was asked for.
			fmt.Fprintf(w, "<Contents><Key>%s%d</Key><LastModified>2024-01-01T00:00:00Z</LastModified></Contents>", r.URL.Query().Get("prefix"), i)
		}
		if from < 2000 {
			fmt.Fprintf(w, "<NextContinuationToken>%d</NextContinuationToken>", from+700)
		}
		_, _ = io.WriteString(w, "</ListBucketResult>")
	}))["s3"].fresh(t)
	names, err := s.Names(t.Context(), "f")
	require.NoError(t, err)
	require.Len(t, names, 2800)
	require.Equal(t, "2799", names[2799])
}

func TestS3FollowsTheBucketToItsRegion(t *testing.T) {
	var attempts atomic.Int32
	s := mocked(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if attempts.Add(1); strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/s3/") {
			serveBytes(w, r, noise(100))
			return
		}
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		refuse(w, http.StatusMovedPermanently, "PermanentRedirect")
	}))["s3"].fresh(t)
	require.NoError(t, readTen(t.Context(), s))
	require.NoError(t, readTen(t.Context(), s))
	require.EqualValues(t, 3, attempts.Load())
}

func TestUploadMemoryIsBounded(t *testing.T) {
	arrived := make(chan struct{}, 100)
	s := mocked(serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		arrived <- struct{}{}
		<-r.Context().Done()
	}))["az"].fresh(t)
	ctx, cancel := context.WithCancel(t.Context())
	w, err := s.Create(ctx, "a")
	require.NoError(t, err)
	defer w.Abort()
	block := make([]byte, firstPartSize)
	writing := sched.Go(ctx, func(ctx context.Context) (err error) {
		for err == nil {
			err = w.Write(ctx, block)
		}
		return err
	})
	for range partsInFlight {
		<-arrived
	}
	cancel()
	require.Equal(t, errs.Cancelled, errs.KindOf(writing.Wait(ctx)))
	require.Len(t, w.(*writer).parts, partsInFlight)
}

func TestStepsThatReadOneFileShareARequest(t *testing.T) {
	// With one token and one thread, the order of the steps does not depend on the machine's load.
	defer sched.Configure(sched.Configure(sched.Settings{CPUThreads: 1}))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	data := noise(8000)
	var requests atomic.Int32
	file, _ := mocked(serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		serveBytes(w, r, data)
	}))["s3"].fresh(t).Open(t.Context(), "a", int64(len(data)))
	read := make([]byte, len(data))
	require.NoError(t, sched.InTurn(sched.WithOperation(t.Context()), 8, func(ctx context.Context, i int) error {
		return file.Read(ctx, store.Range{Offset: int64(1000 * i), Into: read[1000*i:][:1000]})
	}))
	require.Equal(t, data, read)
	require.Less(t, requests.Load(), int32(4))
}

func TestAFollowerOutlivesACancelledLeader(t *testing.T) {
	var g gatherer
	joined, _ := g.join(nil)
	joined.err = context.Canceled
	close(joined.done)
	own := []store.Range{{Offset: 7}}
	require.NoError(t, g.gather(t.Context(), own, func(_ context.Context, ranges []store.Range) error {
		ranges[0].Offset++
		return nil
	}))
	require.EqualValues(t, 8, own[0].Offset)
}
