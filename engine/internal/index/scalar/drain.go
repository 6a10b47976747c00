package scalar

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"sync"

	"lance_go/engine/internal/sched"
)

const (
	// A share of fewer rows costs too much to hand over, and one of more bytes leaves a core's cache.
	drainRows, shareBytes = 1 << 13, 2 << 20
	cachedPairs           = 1 << 16
)

// drainer lends out pairs in order, some at a time, while the other cores sort those that follow.
// It is a stable radix sort from the highest digit down.
type drainer struct {
	records
	mostRows int // of a bucket that is sorted in one go
	idle     sync.Pool
	use      func(k keys, ids []uint64) error
}

func (r records) drain(ctx context.Context, b bucket, use func(k keys, ids []uint64) error) error {
	if len(b) == 0 {
		return nil
	}
	rowBytes := pairBytes + r.bytes()/b.len()
	d := &drainer{records: r, mostRows: max(min(shareBytes/rowBytes, cachedPairs), fewPairs), use: use}
	d.idle.New = func() any { return new(unpacked) }
	return d.drain(ctx, b, 0)
}

// drain takes pairs whose words start `depth` bytes into their keys.
func (d *drainer) drain(ctx context.Context, b bucket, depth int) error {
	buckets, err := b.split(ctx)
	if err == nil && len(buckets) == 1 && d.continues(b[0][0].word) {
		depth, err = d.skipShared(ctx, b)
		if err == nil {
			buckets, err = b.split(ctx)
		}
	}
	if err == nil && len(buckets) == 1 {
		return d.drainEqual(ctx, b)
	}
	for err == nil && len(buckets) > 0 {
		small := 0
		for small < len(buckets) && buckets[small].len() <= d.mostRows {
			small++
		}
		if small > 0 {
			err, buckets = d.drainSmall(ctx, buckets[:small], depth), buckets[small:]
		} else {
			err, buckets = d.drain(ctx, buckets[0], depth), buckets[1:]
		}
	}
	return err
}

// skipShared gives pairs the words that start where their keys first differ or end, and returns that depth.
func (d *drainer) skipShared(ctx context.Context, b bucket) (depth int, err error) {
	first, shared := d.key(b[0][0]), make([]int, len(b))
	err = sched.Each(ctx, len(b), func(_ context.Context, i int) error {
		shared[i] = d.shared(b[i], first)
		return nil
	})
	if err != nil {
		return 0, err
	}
	depth = slices.Min(shared)
	return depth, sched.Each(ctx, len(b), func(_ context.Context, i int) error {
		d.restretch(b[i], depth)
		return nil
	})
}

// A share gives some rows in order.
type share func(into *unpacked)

func (d *drainer) drainEqual(ctx context.Context, b bucket) error {
	var shares []share
	for _, block := range b {
		for pairs := range slices.Chunk(block, d.mostRows) {
			shares = append(shares, func(into *unpacked) { d.unpack(into, pairs) })
		}
	}
	return d.lend(ctx, shares)
}

func (d *drainer) drainSmall(ctx context.Context, buckets []bucket, depth int) error {
	var shares []share
	for first, end, rows := 0, 1, 0; end <= len(buckets); end++ {
		if rows += buckets[end-1].len(); rows >= min(drainRows, d.mostRows) || end == len(buckets) && rows > 0 {
			together, count := buckets[first:end], rows
			shares = append(shares, func(into *unpacked) { d.sortInto(into, together, count, depth) })
			first, rows = end, 0
		}
	}
	return d.lend(ctx, shares)
}

func (d *drainer) sortInto(into *unpacked, buckets []bucket, rows, depth int) {
	sorted, spare := allocPairs(rows)[:0], allocPairs(rows)
	defer freePairs(sorted)
	defer freePairs(spare)
	for _, b := range buckets {
		start := len(sorted)
		for _, block := range b {
			sorted = append(sorted, block...)
		}
		d.sortCached(sorted[start:], spare, depth)
	}
	d.unpack(into, sorted)
}

func (d *drainer) lend(ctx context.Context, shares []share) error {
	produce := func() (job sched.Job[*unpacked], ok bool) {
		if len(shares) == 0 {
			return job, false
		}
		fill := shares[0]
		shares, job.Run = shares[1:], func(context.Context) (*unpacked, int64, error) {
			rows := d.idle.Get().(*unpacked)
			fill(rows)
			return rows, 0, nil
		}
		return job, true
	}
	pipeline := sched.NewPipeline(ctx, produce, func(*unpacked) {}, sched.ReadAhead{Bytes: math.MaxInt64})
	defer pipeline.Close(ctx)
	for {
		rows, err := pipeline.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = d.use(rows.keys, rows.ids)
		}
		if err != nil {
			return err
		}
		d.idle.Put(rows)
	}
}
