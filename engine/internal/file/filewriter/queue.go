package filewriter

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding/encode"
	"lance_go/engine/internal/file/zones"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
)

const (
	// Smaller pages share a job, since handing one to another core costs more than encoding it.
	leastJobBytes = 512 << 10
	// So much for each core may be encoded and wait for the file, which lets the others pass a slow page.
	waitingBytesEach = 4 << 20
	// More than this only waits for the file, however many cores there are.
	mostQueuedBytes = 256 << 20
)

var errAbandoned = errors.New("the write was abandoned")

// cutPage is the rows of one page.
type cutPage struct {
	column  *pending
	pieces  []arrow.Array
	encoded encode.Output
	zones   zones.List
}

// job encodes some pages, and then writes them once the job before it has written its own.
type job struct {
	pages  []cutPage
	bytes  int64
	future *sched.Future
	cancel context.CancelFunc
}

// queue runs a bounded number of jobs.
type queue struct {
	output    *output
	next      job
	running   []job
	bytes     int64
	unencoded chan struct{} // holds an element for each such job
	waiting   atomic.Int64  // bytes that are encoded, but not written
	abandoned atomic.Bool
}

func (q *queue) add(ctx context.Context, page cutPage, size int64) error {
	if q.next.pages, q.next.bytes = append(q.next.pages, page), q.next.bytes+size; q.next.bytes < leastJobBytes {
		return nil
	}
	return q.start(ctx)
}

func (q *queue) start(ctx context.Context) error {
	if err := q.makeRoom(ctx); err != nil {
		return err
	}
	started, previous := q.next, q.last()
	pages := started.pages
	// The file may outlive the call that gave it these rows, so a job ends only with a call that waits for it.
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	started.cancel = cancel
	started.future = sched.Go(detached, func(ctx context.Context) error { return q.run(ctx, pages, previous, nil) })
	q.next, q.running, q.bytes = job{}, append(q.running, started), q.bytes+started.bytes
	return ctx.Err()
}

// makeRoom waits until one more job may run.
func (q *queue) makeRoom(ctx context.Context) error {
	if q.unencoded == nil {
		q.unencoded = make(chan struct{}, sched.Threads()+1)
	}
	mostWaiting := int64(sched.Threads()) * waitingBytesEach
	for len(q.running) > 0 && q.running[0].future.Ended() || len(q.running) > 1 && (q.waiting.Load() > mostWaiting || q.bytes > mostQueuedBytes) {
		if err := q.awaitOldest(ctx); err != nil {
			return err
		}
	}
	sched.Send(ctx, q.unencoded)
	return nil
}

func (q *queue) last() *sched.Future {
	if len(q.running) == 0 {
		return nil
	}
	return q.running[len(q.running)-1].future
}

func (q *queue) awaitOldest(ctx context.Context) error {
	oldest := q.running[0]
	q.running[0] = job{}
	q.running, q.bytes = q.running[1:], q.bytes-oldest.bytes
	defer context.AfterFunc(ctx, oldest.cancel)()
	if err := oldest.future.Wait(ctx); err != nil {
		return err
	}
	return ctx.Err()
}

func (q *queue) drain(ctx context.Context) (err error) {
	if len(q.next.pages) > 0 {
		err = q.start(ctx)
	}
	for len(q.running) > 0 && err == nil {
		err = q.awaitOldest(ctx)
	}
	return err
}

// finish runs the last job on the caller's goroutine, so that a small file takes one write and no hand-off.
func (q *queue) finish(ctx context.Context, tail func(*appender) error) error {
	if err := q.makeRoom(ctx); err != nil {
		return err
	}
	pages := q.next.pages
	q.next = job{}
	for _, running := range q.running {
		defer context.AfterFunc(ctx, running.cancel)()
	}
	return q.run(ctx, pages, q.last(), tail)
}

func (q *queue) abandon(ctx context.Context) {
	q.abandoned.Store(true)
	for _, running := range q.running {
		running.cancel()
		_ = running.future.Wait(ctx)
	}
	release(q.next.pages)
	q.next, q.running = job{}, nil
}

func release(pages []cutPage) {
	for i := range pages {
		pages[i].encoded.Free()
		column.Release(pages[i].pieces)
		pages[i].pieces = nil
	}
}

func (p *cutPage) encode(ctx context.Context) (err error) {
	// Joining the pieces here frees their batches before the encoder needs room.
	if p.column.Joins(p.pieces) {
		joined, err := column.Concat(p.pieces)
		if err == nil { // Otherwise the encoder cuts them, or names the column in its error.
			column.Release(p.pieces)
			p.pieces = []arrow.Array{joined}
		}
	}
	if err := p.column.Encode(ctx, &p.encoded, p.pieces); err != nil || !p.column.zoned {
		return err
	}
	p.zones, err = zones.Measure(p.column.Field(), p.pieces)
	return err
}

func (q *queue) encode(ctx context.Context, pages []cutPage) (bytes int64, err error) {
	err = sched.Compute(ctx, func(ctx context.Context) error {
		for i := range pages {
			page := &pages[i]
			if q.abandoned.Load() {
				return errAbandoned
			}
			if err := page.encode(ctx); err != nil {
				return err
			}
			column.Release(page.pieces)
			page.pieces, bytes = nil, bytes+page.encoded.Bytes()
		}
		return nil
	})
	return bytes, err
}

func (q *queue) run(ctx context.Context, pages []cutPage, previous *sched.Future, tail func(*appender) error) error {
	defer release(pages)
	bytes, err := q.encode(ctx, pages)
	q.waiting.Add(bytes)
	defer q.waiting.Add(-bytes)
	<-q.unencoded
	if previous != nil {
		if earlier := previous.Wait(ctx); earlier != nil {
			return earlier
		}
	}
	if err != nil {
		return err
	}
	return q.output.append(ctx, func(to *appender) error {
		if q.abandoned.Load() {
			return errAbandoned
		}
		for i := range pages {
			for _, page := range pages[i].encoded.Pages {
				pages[i].column.place(to, page)
			}
			pages[i].column.zones = append(pages[i].column.zones, pages[i].zones...)
		}
		if tail == nil {
			return nil
		}
		return tail(to)
	})
}

func (c *pending) place(to *appender, page encode.Page) {
	placed := c.addPage(page.Length, page.Encoding)
	for _, buffer := range page.Buffers {
		at := to.add(buffer...)
		placed.BufferOffsets, placed.BufferSizes = append(placed.BufferOffsets, at.position), append(placed.BufferSizes, at.size)
	}
}

// addPage lists a page that has no buffers yet.
func (c *pending) addPage(length int, encoding *pb.Any) *pb.Page {
	placed := &pb.Page{Length: uint64(length), Encoding: boxed(encoding)}
	if c.format != schema.Format20 {
		placed.FirstRow = c.length
	}
	c.pages, c.length = append(c.pages, placed), c.length+placed.Length
	return placed
}

func boxed(encoding *pb.Any) *pb.EncodingBox {
	return &pb.EncodingBox{Direct: &pb.EncodingBox_Direct{Content: encoding}}
}
