//go:build !nocloud

package cloud

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/trace"
)

const (
	// S3 takes up to 10,000 parts of 5 MiB to 5 GiB. Doubling ours after each thousand reaches its largest object.
	firstPartSize    = 8 << 20
	partsOfOneSize   = 1000
	largestPartSize  = 2 << 30
	mostParts        = 10_000
	partsInFlight    = 8        // with the one being filled, this bounds a writer's memory
	orderedPartSize  = 32 << 20 // where one goes at a time, and the link idles between two
	timeToClean      = 10 * time.Second
	completePatience = 10
)

// upload is a file on its way up in parts. Its methods make their own requests.
type upload interface {
	// send stores part number 0, 1, …, beside others. It returns what complete needs to know of it.
	send(ctx context.Context, number int, data []byte) (receipt string, err error)
	complete(ctx context.Context, receipts []string) error
	// abandon frees what was sent.
	abandon(ctx context.Context) error
}

type part struct {
	sending *sched.Future
	receipt string
}

// writer sends a file of up to one part in a single request, and a longer one in parts as they fill.
type writer struct {
	traffic *trace.Traffic
	client  *client
	key     string
	// Parts travel between calls, so they have a context of their own.
	background context.Context
	cancel     context.CancelFunc

	filling []byte
	upload  upload
	parts   []*part
	arrived int // parts known to have ended
	size    int64
	failure error
	// publishing is set once a request may have made the file visible.
	publishing, ended bool
}

// Create implements store.Store.
func (s *Store) Create(ctx context.Context, path string) (store.Writer, error) {
	if err := cmp.Or(s.checkWritable(), s.checkPath(path)); err != nil {
		return nil, err
	}
	w := &writer{client: s.client, traffic: s.traffic, key: s.prefix + path}
	w.background, w.cancel = context.WithCancel(sched.WithOperation(context.WithoutCancel(sched.Detach(ctx))))
	return w, nil
}

func (w *writer) partSize() int {
	if w.client.equalParts {
		return firstPartSize
	}
	size := min(firstPartSize<<(len(w.parts)/partsOfOneSize), largestPartSize)
	if w.client.orderedParts && len(w.parts) > 0 {
		return max(size, orderedPartSize)
	}
	return size
}

func (w *writer) Write(ctx context.Context, pieces ...[]byte) error {
	w.traffic.CountWrite(pieces...)
	return w.step(ctx, func() error {
		for _, piece := range pieces {
			for len(piece) > 0 {
				if len(w.filling) == w.partSize() {
					if err := w.sendPart(ctx); err != nil {
						return err
					}
					w.filling = mem.Alloc(w.partSize())[:0]
				}
				n := min(len(piece), w.partSize()-len(w.filling))
				w.filling = append(mem.Reserve(w.filling, n), piece[:n]...)
				piece, w.size = piece[n:], w.size+int64(n)
			}
		}
		return nil
	})
}

// step runs one call. A failure is final, since the file would have a hole.
func (w *writer) step(ctx context.Context, work func() error) error {
	switch {
	case w.ended:
		return errs.Invalid.Errorf("cannot write %s: it is closed", w.client.locateKey(w.key))
	case w.failure == nil && ctx.Err() != nil:
		w.failure = ctx.Err()
	case w.failure == nil:
		w.failure = work()
	}
	return w.failure
}

func (w *writer) sendPart(ctx context.Context) (err error) {
	if len(w.parts) == mostParts {
		return errs.Invalid.Errorf("cannot write %s: it is too large for the service", w.client.locateKey(w.key))
	}
	if w.upload == nil {
		if w.upload, err = w.client.begin(ctx, w.client, w.key); err != nil {
			return err
		}
	}
	beside := partsInFlight - 1
	if w.client.orderedParts {
		beside = 0
	}
	if err := w.awaitParts(ctx, beside); err != nil {
		return err
	}
	next, number, data := &part{}, len(w.parts), w.filling
	w.parts, w.filling = append(w.parts, next), nil
	next.sending = sched.Go(w.background, func(ctx context.Context) (err error) {
		defer mem.Free(data)
		next.receipt, err = w.upload.send(ctx, number, data)
		return err
	})
	return nil
}

// awaitParts waits until no more than so many parts are on their way.
func (w *writer) awaitParts(ctx context.Context, inFlight int) error {
	defer context.AfterFunc(ctx, w.cancel)()
	for ; w.arrived < len(w.parts)-inFlight; w.arrived++ {
		if err := w.parts[w.arrived].sending.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) Commit(ctx context.Context) error {
	return w.step(ctx, func() error {
		if err := w.publish(ctx); err != nil {
			return err
		}
		w.end()
		return nil
	})
}

func (w *writer) publish(ctx context.Context) error {
	w.publishing = true
	if w.upload == nil {
		_, err := w.client.store(ctx, w.key, w.filling, false)
		return err
	}
	if err := w.sendPart(ctx); err != nil {
		return err
	}
	if err := w.awaitParts(ctx, 0); err != nil {
		return err
	}
	receipts := make([]string, len(w.parts))
	for i, p := range w.parts {
		receipts[i] = p.receipt
	}
	err := w.upload.complete(ctx, receipts)
	if errs.KindOf(err) == errs.NotFound { // An attempt whose reply was lost may have used the parts up.
		if size, sizeErr := w.client.sizeOf(ctx, w.key); sizeErr == nil && size == w.size {
			return nil
		}
		return errs.IO.Errorf("the upload's parts are gone: %w", err)
	}
	return err
}

func (w *writer) end() {
	w.cancel()
	for _, p := range w.parts {
		<-p.sending.Done()
	}
	mem.Free(w.filling)
	w.filling, w.ended = nil, true
}

// Abort ignores errors: what it cannot remove is in no version, and cleanup or the service will.
func (w *writer) Abort() {
	if w.ended {
		return
	}
	w.end()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.background), timeToClean)
	defer cancel()
	if w.upload != nil {
		_ = w.upload.abandon(ctx)
	}
	if w.publishing {
		_ = w.client.do(ctx, w.client.removal(w.key))
	}
}

// loan is the body of a request. The HTTP client may go on reading one after the request has failed,
// when the bytes are back in the pool, so it must be possible to take them away.
type loan struct {
	mutex sync.Mutex
	bytes *bytes.Reader // nil once revoked
}

func lend(data []byte) *loan { return &loan{bytes: bytes.NewReader(data)} }

func (l *loan) Read(into []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.bytes == nil {
		return 0, io.ErrClosedPipe
	}
	return l.bytes.Read(into)
}

func (l *loan) Seek(offset int64, whence int) (int64, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.bytes == nil {
		return 0, io.ErrClosedPipe
	}
	return l.bytes.Seek(offset, whence)
}

func (l *loan) Close() error { return nil }

func (l *loan) revoke() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.bytes = nil
}

// sendBody is do for a request that carries a part.
func (c *client) sendBody(ctx context.Context, key string, data []byte, send func(context.Context, *loan) error) error {
	err := c.do(ctx, request{verb: "write", key: key, patience: len(data) / firstPartSize, attempt: func(ctx context.Context) error {
		body := lend(data)
		defer body.revoke()
		return send(ctx, body)
	}})
	if errs.KindOf(err) == errs.NotFound {
		return errs.IO.Errorf("the upload is gone: %w", err)
	}
	return err
}
