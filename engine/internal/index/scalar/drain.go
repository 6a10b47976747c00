package scalar

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
)

// A share of fewer rows costs too much to hand over, and one of more leaves a core's cache.
const drainRows, cachedPairs = 1 << 13, 1 << 16

// drainer lends out pairs in order, as batches, while the other cores sort those that follow.
// It is a stable radix sort from the highest digit down.
type drainer struct {
	domain Domain
	use    func(context.Context, arrow.RecordBatch) error
}

func (d drainer) drain(ctx context.Context, b bucket) error {
	if len(b) == 0 {
		return nil
	}
	buckets, err := b.split(ctx)
	if err == nil && len(buckets) == 1 {
		return d.drainEqual(ctx, b)
	}
	for err == nil && len(buckets) > 0 {
		small := 0
		for small < len(buckets) && buckets[small].len() <= cachedPairs {
			small++
		}
		if small > 0 {
			err, buckets = d.drainSmall(ctx, buckets[:small]), buckets[small:]
		} else {
			err, buckets = d.drain(ctx, buckets[0]), buckets[1:]
		}
	}
	return err
}

// A share gives some rows in order.
type share func() (arrow.RecordBatch, error)

func (d drainer) drainEqual(ctx context.Context, b bucket) error {
	var shares []share
	for _, block := range b {
		for pairs := range slices.Chunk(block, cachedPairs) {
			shares = append(shares, func() (arrow.RecordBatch, error) { return d.unpack(pairs) })
		}
	}
	return d.lend(ctx, shares)
}

func (d drainer) drainSmall(ctx context.Context, buckets []bucket) error {
	var shares []share
	for first, end, rows := 0, 1, 0; end <= len(buckets); end++ {
		rows += buckets[end-1].len()
		if rows >= drainRows || end == len(buckets) && rows > 0 {
			together, count := buckets[first:end], rows
			shares = append(shares, func() (arrow.RecordBatch, error) { return d.sort(together, count) })
			first, rows = end, 0
		}
	}
	return d.lend(ctx, shares)
}

func (d drainer) sort(buckets []bucket, rows int) (arrow.RecordBatch, error) {
	sorted, spare := allocPairs(rows)[:0], allocPairs(rows)
	defer freePairs(sorted)
	defer freePairs(spare)
	for _, b := range buckets {
		start := len(sorted)
		for _, block := range b {
			sorted = append(sorted, block...)
		}
		sortCached(sorted[start:], spare)
	}
	return d.unpack(sorted)
}

func (d drainer) unpack(pairs []pair) (arrow.RecordBatch, error) {
	words, ids := mem.AllocOf[uint64](len(pairs)), mem.AllocOf[uint64](len(pairs))
	defer mem.FreeOf(words)
	for i, p := range pairs {
		words[i], ids[i] = p.word, p.id
	}
	held := (&column.Parts{Type: uint64Type, Rows: len(ids), Values: mem.Bytes(ids)}).Array()
	defer held.Release()
	return d.domain.rowsOf(keys{words: words}, held)
}

// inOrder runs n steps on every core, a few ahead of whoever takes their results.
func inOrder[T any](ctx context.Context, n, ahead int, step func(ctx context.Context, i int) (T, error), discard func(T),
) *sched.Pipeline[T] {
	next := 0
	return sched.NewPipeline(ctx, func() (job sched.Job[T], ok bool) {
		i := next
		next, job.Run = i+1, func(ctx context.Context) (T, int64, error) {
			result, err := step(ctx, i)
			return result, 0, err
		}
		return job, i < n
	}, discard, sched.ReadAhead{Bytes: math.MaxInt64, Jobs: ahead})
}

func (d drainer) lend(ctx context.Context, shares []share) error {
	fill := func(_ context.Context, i int) (arrow.RecordBatch, error) { return shares[i]() }
	pipeline := inOrder(ctx, len(shares), 0, fill, arrow.RecordBatch.Release)
	defer pipeline.Close(ctx)
	for {
		rows, err := pipeline.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		err = d.use(ctx, rows)
		rows.Release()
		if err != nil {
			return err
		}
	}
}
