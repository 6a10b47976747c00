package compact

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/fragment/fragmentwriter"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/spill"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/trace"
)

const (
	// A task's memory goes to reading ahead, to gathering pages, and to the pages that are being encoded.
	fullTaskBytes = 256 << 20
	batchBytes    = 4 << 20
)

type executor struct {
	query.Source
	Options
	format schema.Format
	memory int64 // for one task

	done  atomic.Int64
	total int64
}

// Execute writes the files of some tasks, within the memory budget. The options must be resolved.
// After a failure no file is left.
func Execute(ctx context.Context, source query.Source, tasks []Task, options Options) ([]Result, error) {
	format, err := schema.ParseFormat(options.FileVersion)
	if err != nil {
		return nil, err
	}
	ctx, end := spill.WithBudget(ctx)
	defer end()
	budget := spill.BudgetOf(ctx).All()
	lanes := min(int64(len(tasks)), valueOr(options.Tasks, int64(sched.Threads())), max(1, budget/fullTaskBytes))
	e := &executor{Source: source, Options: options, format: format, memory: min(budget, fullTaskBytes)}
	e.Snapshot = source.Snapshot.WithCache(cache.New(cache.Unbounded, lanes*e.memory/16))
	for _, task := range tasks {
		e.total += liveRows(task.Fragments)
	}
	results := make([]Result, len(tasks))
	var next atomic.Int64
	err = sched.Each(sched.WithOperation(ctx), int(lanes), func(ctx context.Context, _ int) (err error) {
		for i := next.Add(1) - 1; i < int64(len(tasks)) && err == nil; i = next.Add(1) - 1 {
			results[i] = Result{Kind: tasks[i].Kind, ReadVersion: source.Snapshot.Version(), Old: tasks[i].Wires()}
			results[i].DefersRemap = valueOr(options.DeferIndexRemap, false)
			if results[i].New, err = e.execute(ctx, tasks[i]); err != nil {
				next.Store(int64(len(tasks)))
			}
		}
		return err
	})
	if err != nil {
		Discard(ctx, source.Snapshot, results)
		return nil, err
	}
	return results, nil
}

func (e *executor) execute(ctx context.Context, task Task) ([]*pb.Fragment, error) {
	switch {
	case task.Kind == Rewrite:
		return e.rewrite(ctx, task.Fragments)
	case task.Kind == Repack && len(task.Fragments) == 1:
		return e.repack(ctx, task.Fragments[0])
	}
	return nil, errs.Invalid.Errorf("%q of %d fragments is not a task of a compaction", task.Kind, len(task.Fragments))
}

func (e *executor) writerOptions(maxRows, maxBytes int64) fragmentwriter.Options {
	options := fragmentwriter.Options{MaxRows: maxRows, MaxBytes: maxBytes}
	options.Format = e.format
	columns := int64(0)
	for field := range e.Snapshot.Schema.All() {
		if field.IsLeaf() {
			columns++
		}
	}
	room := min(max(e.memory*3/16, columns*smallestCopiedPage), e.memory*3/8)
	options.CacheBytes = max(1, valueOr(e.WriterCacheBytes, min(fragmentwriter.SmallPages(e.Snapshot.Schema.Fields), room)))
	return options
}

// rewrite shares the rows out evenly, among as many fragments as they fill.
func (e *executor) rewrite(ctx context.Context, old []*table.Fragment) ([]*pb.Fragment, error) {
	s, rows := e.Snapshot, liveRows(old)
	count := max(1, rows / *e.TargetRows)
	options := e.writerOptions((rows+count-1)/count, *e.MaxFileBytes)
	options.Full = rows % count
	if by, _ := e.SortFields(s.Schema); by != nil { // Resolve has checked them.
		return e.rewriteSorted(ctx, old, by, options)
	}
	written, err := fragmentwriter.Run(ctx, s.Store, s.Schema, options, func(w *fragmentwriter.Writer) error { return e.transfer(ctx, old, w) })
	if err == nil {
		err = Result{Kind: Rewrite, Old: Task{Fragments: old}.Wires(), New: written}.check()
	}
	if err == nil && s.StableRowIDs() {
		err = carryLineage(ctx, s, old, written)
	}
	return written, err
}

// repack writes the columns of a fragment's smaller files, deleted rows included, to one file.
func (e *executor) repack(ctx context.Context, old *table.Fragment) ([]*pb.Fragment, error) {
	s, request := e.Snapshot, query.Request{Fragments: []*table.Fragment{old}, WithDeleted: true, WithRowID: true}
	var scattered, moved []int32
	for _, file := range e.scattered(old) {
		scattered = append(scattered, file.FieldIds...)
	}
	fields := &schema.Schema{}
	for _, top := range s.Schema.Fields {
		var ids []int32
		for field := range top.All() {
			ids = append(ids, field.ID)
		}
		if slices.ContainsFunc(ids, func(id int32) bool { return slices.Contains(scattered, id) }) {
			fields.Fields, moved = append(fields.Fields, top), append(moved, ids...)
			request.Columns = append(request.Columns, query.Column{Name: top.Name})
		}
	}
	written, err := fragmentwriter.Run(ctx, s.Store, fields, e.writerOptions(fragmentwriter.NoRowLimit, 0), func(w *fragmentwriter.Writer) error {
		return e.reencode(ctx, request, w)
	})
	if err != nil {
		return nil, err
	}
	repacked := table.CopyFragment(old.Wire)
	repacked.Files = slices.DeleteFunc(table.WithoutFields(old.Wire.Files, moved), func(file *pb.DataFile) bool {
		return !slices.ContainsFunc(file.FieldIds, func(id int32) bool { return s.Schema.ByID(id) != nil })
	})
	for _, fragment := range written {
		repacked.Files = append(repacked.Files, fragment.Files...)
	}
	return []*pb.Fragment{repacked}, nil
}

// sized sets the sizes of a request's batches and of its read-ahead.
func (e *executor) sized(request query.Request) query.Request {
	readAhead := min(e.memory/16, int64(sched.Threads())*batchBytes)
	if e.Snapshot.Remote() {
		readAhead = e.memory / 4
	}
	request.BatchBytes, request.BatchSize = batchBytes, int(min(valueOr(e.BatchSize, 1<<16), 1<<30))
	request.IOBufferSize = valueOr(e.IOBufferSize, readAhead)
	return request
}

func (e *executor) reencode(ctx context.Context, request query.Request, w *fragmentwriter.Writer) error {
	if len(request.Fragments) == 0 {
		return nil
	}
	plan, err := query.PrepareRewrite(ctx, e.Source, e.sized(request))
	if err != nil {
		return err
	}
	return plan.Run(ctx).Drain(ctx, func(batch arrow.RecordBatch) error {
		e.advance(ctx, batch.NumRows())
		if request.WithDeleted {
			return w.WriteWithDeleted(ctx, batch)
		}
		return w.Write(ctx, batch)
	})
}

func (e *executor) advance(ctx context.Context, rows int64) {
	trace.Progress(ctx, "Compacting rows", min(e.done.Add(rows), e.total), e.total)
}
