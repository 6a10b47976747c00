package spill

import (
	"context"
	"errors"
	"math/rand/v2"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/radix"
	"lance_go/engine/internal/sched"
)

const (
	mostBuckets    = 512
	samplesABucket = 32
	// Wider rows cost more to move than to order, and a sample of them would be large.
	widestDealtRow = 4 << 10
)

// dealt is rows in memory, in buckets by ranges of keys. A bucket is a step, unless it is too large.
type dealt struct {
	sorting
	buckets [][]step // each has a part from each chunk
	merger  *merger  // of the large bucket under way
}

// inOrder takes over some chunks, the oldest first, and gives their rows in order. It takes splitters from a sample,
// and deals each chunk's rows out to the buckets between those. So each row is sorted only once, in its bucket.
func (s sorting) inOrder(ctx context.Context, chunks []step) (*output, error) {
	defer releaseSteps(chunks)
	splitters, err := s.chooseSplitters(ctx, chunks)
	if err != nil {
		return nil, err
	}
	defer column.Release(splitters.keys)
	d := &dealt{sorting: s, buckets: make([][]step, len(splitters.chunks)+1)}
	for i := range d.buckets {
		d.buckets[i] = make([]step, len(chunks))
	}
	err = sched.Each(ctx, len(chunks), func(ctx context.Context, i int) error {
		if len(d.buckets) == 1 {
			d.buckets[0][i].join(&chunks[i])
			return nil
		}
		return d.deal(ctx, &chunks[i], i, splitters)
	})
	if err != nil {
		d.close()
		return nil, err
	}
	return &output{sorting: s, steps: d}, nil
}

// splitters are rows in sorted order. Each counts as the first row of the chunk that it came from, so that the rows of
// a common key spread over several buckets, and keep their order.
type splitters struct {
	keys   []arrow.Array // plain
	chunks []int
}

// chooseSplitters returns none for rows that are few or wide.
func (s sorting) chooseSplitters(ctx context.Context, chunks []step) (chosen splitters, err error) {
	var rows, bytes int64
	for _, c := range chunks {
		rows, bytes = rows+c.rows, bytes+c.bytes
	}
	buckets := max(rows/s.stepRows(len(chunks)), bytes/s.stepBytes) + 1
	buckets = min(buckets, mostBuckets, rows/samplesABucket)
	if len(chunks) < 2 || buckets < 2 || bytes/rows > widestDealtRow || len(s.keys) == 0 {
		return chosen, nil
	}
	sample, homes, err := s.sample(chunks, rows/(buckets*samplesABucket))
	defer column.Release(sample)
	if errors.Is(err, column.ErrOverflow) { // A key has dictionaries inside it.
		return chosen, nil
	} else if err != nil {
		return chosen, err
	}
	o := newOrderer(ctx, len(homes))
	defer o.free()
	for i, key := range s.keys {
		if err := o.levels.add(ctx, key, sample[i:i+1], len(homes)); err != nil {
			return chosen, err
		}
	}
	if err := o.sort(); err != nil {
		return chosen, err
	}
	picked := make([]uint32, buckets-1)
	for i := range picked {
		picked[i] = o.rows[(i+1)*len(homes)/int(buckets)]
		chosen.chunks = append(chosen.chunks, homes[picked[i]])
	}
	for _, values := range sample {
		keys, err := column.Take(values, picked)
		if err != nil {
			column.Release(chosen.keys)
			return splitters{}, err
		}
		chosen.keys = append(chosen.keys, keys)
	}
	return chosen, nil
}

// sample returns the keys of one row in so many, and the chunk of each. Release them even after an error.
func (s sorting) sample(chunks []step, stride int64) (keys []arrow.Array, homes []int, err error) {
	var batches []arrow.RecordBatch
	var lists [][]uint32
	random := rand.New(rand.NewPCG(1, 1)) // Even gaps could fall in step with a pattern in the rows.
	ahead := random.IntN(int(stride))
	for number, c := range chunks {
		for _, part := range c.spans {
			var rows []uint32
			for ; part.from+ahead < part.to; ahead += 1 + random.IntN(2*int(stride)-1) {
				rows, homes = append(rows, uint32(part.from+ahead)), append(homes, number)
			}
			ahead -= part.to - part.from
			if rows != nil {
				batches, lists = append(batches, part.batch), append(lists, rows)
			}
		}
	}
	keys = make([]arrow.Array, len(s.keys))
	for i := 0; i < len(keys) && err == nil; i++ {
		keys[i], err = plainValues(columnOf(batches, s.keys[i].Column), lists)
	}
	return keys, homes, err
}

// plainValues decodes and joins a list of rows from each of some arrays.
func plainValues(arrays []arrow.Array, lists [][]uint32) (arrow.Array, error) {
	parts := make([]arrow.Array, len(arrays))
	defer column.Release(parts)
	for i, a := range arrays {
		taken, err := column.Take(a, lists[i])
		if err != nil {
			return nil, err
		}
		parts[i], err = column.Decode(taken)
		taken.Release()
		if err != nil {
			return nil, err
		}
	}
	return column.Concat(parts)
}

// deal takes over the chunk with some number, and gives each bucket its part.
func (d *dealt) deal(ctx context.Context, chunk *step, number int, by splitters) error {
	batches := chunk.batches()
	defer releaseAll(batches)
	rows := countRows(batches)
	o := newOrderer(ctx, rows+len(by.chunks))
	defer o.free()
	o.firstSplitter = uint32(rows)
	placeSplitters(o.rows, by.chunks, number)
	columns := d.columnsOf(batches)
	defer columns.release()
	if err := o.load(columns, d.keys, by.keys); err != nil {
		return err
	}
	if err := o.sort(); err != nil {
		return err
	}
	order, ends := withoutSplitters(o.rows, o.firstSplitter)
	// The chunk stays in several batches, which are freed as the buckets go out.
	how := d.sorting
	how.batchRows = defaultBatchRows
	if enough := sort.Search(len(ends), func(i int) bool { return int64(ends[i]) >= d.limit }); enough < len(ends) {
		order = order[:ends[enough]]
	}
	grouped, err := how.reorder(ctx, batches, columns, order)
	defer releaseAll(grouped)
	bucket, first := 0, 0
	for _, batch := range grouped {
		for from, before := 0, int64(0); from < int(batch.NumRows()); {
			for ends[bucket] <= first+from {
				bucket++
			}
			to := min(ends[bucket]-first, int(batch.NumRows()))
			through := column.OwnBytes(batch, int64(to))
			d.buckets[bucket][number].add(batch, from, to, through-before)
			from, before = to, through
		}
		first += int(batch.NumRows())
	}
	return err
}

// withoutSplitters drops them from a list of rows, in place, and returns where each bucket then ends.
func withoutSplitters(list []uint32, firstSplitter uint32) (order []uint32, ends []int) {
	for order = list[:0]; ; {
		count := 0
		for count+4 <= len(list) && max(list[count], list[count+1], list[count+2], list[count+3]) < firstSplitter {
			count += 4
		}
		for count < len(list) && list[count] < firstSplitter {
			count++
		}
		order = append(order, list[:count]...)
		ends = append(ends, len(order))
		if count == len(list) {
			return order, ends
		}
		list = list[count+1:]
	}
}

// placeSplitters lists a chunk's rows, after the splitters that came from it or an earlier one, and before the rest.
func placeSplitters(list []uint32, homes []int, chunk int) {
	rows := uint32(len(list) - len(homes))
	list = list[:0]
	for i, home := range homes {
		if home <= chunk {
			list = append(list, rows+uint32(i))
		}
	}
	radix.Count(list[len(list):][:rows], 0)
	list = list[:len(list)+int(rows)]
	for i, home := range homes {
		if home > chunk {
			list = append(list, rows+uint32(i))
		}
	}
}

func (d *dealt) next(ctx context.Context) (next step, err error) {
	for next.rows == 0 && err == nil && (d.merger != nil || len(d.buckets) > 0) {
		if d.merger == nil {
			next, err = d.nextBucket(ctx)
			continue
		}
		next, err = d.merger.next(ctx)
		if next.rows == 0 {
			d.merger.close()
			d.merger = nil
		}
	}
	return next, err
}

// nextBucket returns the next bucket. If that is too large, it sorts its parts into runs for d.merger instead.
func (d *dealt) nextBucket(ctx context.Context) (whole step, err error) {
	parts, bytes := d.buckets[0], int64(0)
	d.buckets[0], d.buckets = nil, d.buckets[1:]
	for _, part := range parts {
		bytes += part.bytes
	}
	if bytes <= 4*d.stepBytes || len(parts) == 1 {
		for i := range parts {
			whole.join(&parts[i])
		}
		return whole, nil
	}
	defer releaseSteps(parts)
	runs := make([]*run, len(parts))
	for i := range runs {
		runs[i] = &run{}
	}
	d.merger = d.merge(runs)
	how := d.sorting
	how.batchRows, how.batchBytes = defaultBatchRows, d.stepBytes/8
	return whole, sched.Each(ctx, len(parts), func(ctx context.Context, i int) (err error) {
		runs[i].held, err = how.sortStep(ctx, &parts[i])
		return err
	})
}

func (d *dealt) close() {
	for _, parts := range d.buckets {
		releaseSteps(parts)
	}
	if d.merger != nil {
		d.merger.close()
	}
	d.buckets, d.merger = nil, nil
}
