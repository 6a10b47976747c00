package spill

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/sched"
)

// span is some rows of a batch, to which it holds a reference.
type span struct {
	batch    arrow.RecordBatch
	from, to int
}

// step is rows that one core sorts. Equal ones come in the order that they must keep.
type step struct {
	spans       []span
	rows, bytes int64
}

// add appends rows of a borrowed batch, which take so many bytes.
func (s *step) add(batch arrow.RecordBatch, from, to int, bytes int64) {
	if from < to {
		batch.Retain()
		s.spans, s.rows, s.bytes = append(s.spans, span{batch, from, to}), s.rows+int64(to-from), s.bytes+bytes
	}
}

// join takes over the rows of another step.
func (s *step) join(other *step) {
	s.spans, s.rows, s.bytes = append(s.spans, other.spans...), s.rows+other.rows, s.bytes+other.bytes
	*other = step{}
}

// batches gives the rows up.
func (s *step) batches() []arrow.RecordBatch {
	batches := make([]arrow.RecordBatch, len(s.spans))
	for i, part := range s.spans {
		batches[i] = part.batch
		if part.to-part.from < int(part.batch.NumRows()) {
			batches[i] = part.batch.NewSlice(int64(part.from), int64(part.to))
			part.batch.Release()
		}
	}
	*s = step{}
	return batches
}

func (s *step) release() {
	for _, part := range s.spans {
		part.batch.Release()
	}
	*s = step{}
}

func releaseSteps(steps []step) {
	for i := range steps {
		steps[i].release()
	}
}

// sortStep takes over the rows of a step.
func (s sorting) sortStep(ctx context.Context, rows *step) ([]arrow.RecordBatch, error) {
	if rows.rows == 0 {
		return nil, nil
	}
	batches := rows.batches()
	defer releaseAll(batches)
	return s.sort(ctx, batches)
}

// stepper divides rows into steps, so that no row of one belongs before any of the one before.
type stepper interface {
	// next returns a step without rows at the end.
	next(ctx context.Context) (step, error)
	close()
}

// output gives rows in order, by sorting steps on all cores.
type output struct {
	sorting // whose limit counts down
	steps   stepper
	queue   []arrow.RecordBatch
}

// Up to so many steps are sorted at a time for each core, since some take longer than others.
const stepsEach = 4

func (o *output) Schema() *arrow.Schema { return o.schema }

func (o *output) Next(ctx context.Context) (arrow.RecordBatch, error) {
	if len(o.queue) == 0 {
		if err := o.refill(ctx); err != nil {
			return nil, err
		}
	}
	return pop(&o.queue)
}

func pop(queue *[]arrow.RecordBatch) (arrow.RecordBatch, error) {
	if len(*queue) == 0 {
		return nil, io.EOF
	}
	first := (*queue)[0]
	(*queue)[0], *queue = nil, (*queue)[1:]
	return first, nil
}

func (o *output) refill(ctx context.Context) error {
	var steps []step
	var hows []sorting
	defer func() { releaseSteps(steps) }()
	threads := sched.Threads()
	for room := o.stepBytes / 4 * int64(threads); o.limit > 0 && len(steps) < stepsEach*threads; {
		next, err := o.steps.next(ctx)
		if err != nil {
			return err
		} else if next.rows == 0 {
			break
		}
		steps, hows = append(steps, next), append(hows, o.sorting)
		o.limit, room = o.limit-next.rows, room-next.bytes
		if room <= 0 && len(steps) >= threads {
			break
		}
	}
	sorted := make([][]arrow.RecordBatch, len(steps))
	err := sched.Each(ctx, len(steps), func(ctx context.Context, i int) (err error) {
		sorted[i], err = hows[i].sortStep(ctx, &steps[i])
		return err
	})
	o.queue = slices.Concat(sorted...)
	return err
}

func (o *output) close() {
	releaseAll(o.queue)
	o.queue = nil
	o.steps.close()
}
