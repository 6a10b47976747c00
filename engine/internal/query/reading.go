package query

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/fragment"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
)

// reading is what a scan or a fetch reads from fragments, and makes of it.
type reading struct {
	sizes
	snapshot *table.Snapshot
	scope    *scope
	find     interface {
		fragment(id uint32) *table.Fragment
	}
	withDeleted bool
	projection  *projection

	// reads is the projection's stored inputs, and then those of the filter's that are not among them.
	reads       []input
	outputReads int
	filterReads map[int]int // places in reads, by column of the scope
}

// reading takes a filter that may be nil.
func (p *Plan) reading(output *projection, filter *expr.Expr, sizes sizes) reading {
	r := reading{
		sizes: sizes, snapshot: p.source.Snapshot, scope: p.scope, find: p, withDeleted: p.request.WithDeleted,
		projection: output, reads: output.inputs,
	}
	isScore := func(in input) bool { return in.column >= p.scope.stored() }
	if slices.ContainsFunc(r.reads, isScore) {
		r.reads = slices.DeleteFunc(slices.Clone(r.reads), isScore)
	}
	r.outputReads = len(r.reads)
	if filter == nil {
		return r
	}
	var wanted needs
	wanted.addRefs(filter)
	r.reads, r.filterReads = slices.Clip(r.reads), make(map[int]int, len(wanted.order))
	for _, in := range wanted.inputs(p.scope) {
		at := slices.Index(r.reads[:r.outputReads], in)
		if at < 0 {
			at, r.reads = len(r.reads), append(r.reads, in)
		}
		r.filterReads[in.column] = at
	}
	return r
}

func (r *reading) outputs() []input { return r.reads[:r.outputReads] }

func fieldsOf(inputs []input) []*schema.Field {
	fields := make([]*schema.Field, len(inputs))
	for i, in := range inputs {
		fields[i] = in.field
	}
	return fields
}

func (r *reading) options() fragment.Options {
	options := r.scope.options
	options.NullDeadIDs = r.withDeleted
	return options
}

// describe names the columns that are read, and also those that are made of them if any is computed.
func (r *reading) describe() string {
	text := "projection=" + nameList(r.outputs(), func(in input) string { return in.field.Name })
	if slices.ContainsFunc(r.projection.outputs, func(out output) bool { return out.computed != nil }) {
		text += ", output=" + fieldNames(r.projection.schema)
	}
	return text
}

func (r *reading) readAhead() sched.ReadAhead {
	return sched.ReadAhead{Bytes: r.aheadBytes, Jobs: r.aheadJobs, Remote: r.snapshot.Remote()}
}

// fit bounds what a job may decode some inputs to, given the bytes that it was cut for.
func (r *reading) fit(inputs []input, jobBytes int64) fragment.Fit {
	const slack = 4
	fit := fragment.Fit{Batch: r.batchRows}
	if _, exact := fixedWidth(inputs); exact {
		return fit
	}
	fit.BatchBytes, fit.Bytes = r.ceiling, min(slack*jobBytes, mostBatchBytes)
	if target := min(r.batchBytes, 1<<60); target > 0 {
		fit.BatchBytes = min(slack*target, target+mostBatchBytes/2)
	}
	return fit
}

// rangeReader makes a batch of the rows from start to end, or returns nil if none of them is wanted.
type rangeReader func(ctx context.Context, start, end int64) (arrow.RecordBatch, error)

// collect makes a portion of up to `most` of the rows from start to end. Any others are left for later.
func (r *reading) collect(
	ctx context.Context, fit fragment.Fit, start, end, most int64, read rangeReader,
) (made portion, bytes int64, err error) {
	rows, next, err := fit.Read(ctx, min(most, end-start), func(ctx context.Context, rows int64) error {
		batch, err := read(ctx, start, start+rows)
		if batch != nil && err == nil {
			bytes = column.BatchBytes(batch)
			made.batches = r.appendCut(nil, batch)
		}
		return err
	})
	if err == nil && start+rows < end {
		made.rest = func(ctx context.Context) (portion, int64, error) {
			return r.collect(ctx, fit, start+rows, end, next, read)
		}
	}
	return made, bytes, err
}

// portion is what one job has made.
type portion struct {
	batches
	// rest, if not nil, makes the rows that the job had no room for. It runs when they are wanted.
	rest func(context.Context) (portion, int64, error)
}

// piped hands out the batches of a pipeline's jobs.
type piped struct {
	schema   *arrow.Schema
	pipeline *sched.Pipeline[portion] // nil if current is the only job's
	ctx      context.Context          // the run's
	cleanUp  func()
	current  portion
	err      error // met while looking ahead
}

func (s *piped) Schema() *arrow.Schema { return s.schema }

func (s *piped) Next(ctx context.Context) (_ arrow.RecordBatch, err error) {
	for len(s.current.batches) == 0 {
		switch {
		case s.err != nil:
			err = s.err
		case s.current.rest == nil && s.pipeline == nil:
			err = io.EOF
		case s.current.rest == nil:
			s.current, err = s.pipeline.Next(ctx)
		default:
			err = computeUnder(ctx, s.ctx, func(ctx context.Context) (err error) {
				s.current, _, err = s.current.rest(ctx)
				return err
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return s.current.pop(), nil
}

func (s *piped) ready() bool {
	for len(s.current.batches) == 0 && s.err == nil {
		if s.pipeline == nil {
			return s.current.rest == nil
		}
		if s.current.rest != nil || !s.pipeline.Ready() {
			return false
		}
		s.current, s.err = s.pipeline.Next(s.ctx)
	}
	return true
}

func (s *piped) close(ctx context.Context) {
	if s.pipeline != nil {
		s.pipeline.Close(ctx)
	}
	s.current.release()
	s.current = portion{}
	s.cleanUp()
}
