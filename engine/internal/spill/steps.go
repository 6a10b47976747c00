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
	wave    []step // to be sorted next
	queue   []arrow.RecordBatch
}

// Up to so many steps are sorted at a time for each core, since some take longer than others. Drain holds two such
// waves, so it takes half as many.
const stepsEach = 4

func (o *output) Schema() *arrow.Schema { return o.schema }

func (o *output) Next(ctx context.Context) (arrow.RecordBatch, error) {
	if len(o.queue) == 0 {
		if err := o.refill(ctx, stepsEach, nil); err != nil {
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

// drain lends out every batch, while other cores sort those that follow.
func (o *output) drain(ctx context.Context, use func(context.Context, arrow.RecordBatch) error) error {
	for {
		ready := o.queue
		o.queue = nil
		err := o.refill(ctx, stepsEach/2, func(ctx context.Context) (err error) {
			for len(ready) > 0 && err == nil {
				batch, _ := pop(&ready)
				err = use(ctx, batch)
				batch.Release()
			}
			return err
		})
		releaseAll(ready)
		if err != nil || len(o.queue) == 0 {
			return err
		}
	}
}

// refill sorts a wave of steps. Meanwhile it does any other work that it is given, and fetches the next wave.
func (o *output) refill(ctx context.Context, stepsEach int, meanwhile func(context.Context) error) error {
	if len(o.wave) == 0 {
		if err := o.fetch(ctx, stepsEach); err != nil {
			return err
		}
	}
	wave, hows := o.wave, make([]sorting, len(o.wave))
	defer releaseSteps(wave)
	for i := range wave {
		hows[i], o.limit = o.sorting, o.limit-wave[i].rows
	}
	o.wave = nil
	sorted := make([][]arrow.RecordBatch, len(wave))
	each := sched.Each
	if len(wave) < 2 && meanwhile == nil {
		each = sched.InTurn
	}
	err := each(ctx, 1+len(wave), func(ctx context.Context, i int) (err error) {
		if i > 0 {
			sorted[i-1], err = hows[i-1].sortStep(ctx, &wave[i-1])
			return err
		}
		if meanwhile != nil {
			err = meanwhile(ctx)
		}
		if err != nil {
			return err
		}
		return o.fetch(ctx, stepsEach)
	})
	o.queue = slices.Concat(sorted...)
	return err
}

// fetch takes the steps of a wave, which may mean reading them from disk.
func (o *output) fetch(ctx context.Context, stepsEach int) error {
	threads := sched.Threads()
	for rows, room := o.limit, o.stepBytes*int64(threads); rows > 0 && len(o.wave) < stepsEach*threads; {
		next, err := o.steps.next(ctx)
		if err != nil || next.rows == 0 {
			return err
		}
		o.wave, rows, room = append(o.wave, next), rows-next.rows, room-next.bytes
		if room <= 0 && len(o.wave) >= threads {
			break
		}
	}
	return nil
}

func (o *output) close() {
	releaseAll(o.queue)
	releaseSteps(o.wave)
	o.queue, o.wave = nil, nil
	o.steps.close()
}
