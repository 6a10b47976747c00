package scalar

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/mem"
)

// treeParams are the options of a new BTREE.
type treeParams struct {
	PageRows int64 `json:"zone_size"`
}

func (b *btree) Params(options map[string]any) (any, error) {
	params := treeParams{PageRows: defaultPageRows}
	if err := index.DecodeOptions(b, options, &params); err != nil {
		return nil, err
	}
	if params.PageRows < 1 || params.PageRows > mostPageRows {
		return nil, errs.Invalid.Errorf("zone_size, the rows in a page of a BTREE, is from 1 to %d, not %d",
			mostPageRows, params.PageRows)
	}
	return params, nil
}

func (b *btree) Write(ctx context.Context, job *index.Job) (index.Written, error) {
	pageRows := b.pageRows(ctx, job)
	in, err := b.inputOf(job)
	if err != nil {
		return index.Written{}, err
	}
	old, err := b.openOld(ctx, job.Old, in)
	if err != nil {
		return index.Written{}, index.Unmergeable(err)
	}
	defer old.close(ctx)
	sorted, err := sortInput(ctx, in)
	if err != nil {
		return index.Written{}, err
	}
	defer sorted.close()
	w := &treeWriter{domain: in.domain, pageRows: pageRows, first: in.domain.newKeys(), last: in.domain.newKeys()}
	if err := w.writeData(ctx, job.Out, sorted, old); err != nil {
		return index.Written{}, err
	}
	return b.written(job), w.writeLookup(ctx, job.Out)
}

func (b *btree) pageRows(ctx context.Context, job *index.Job) int64 {
	if job.Like != nil && !job.Like.Untrained {
		if t, err := b.header(ctx, job.Like); err == nil { // If it is unreadable, so much the better to start afresh.
			return t.pageRows
		}
	}
	params, _ := job.Params.(treeParams)
	return cmp.Or(params.PageRows, defaultPageRows)
}

// treeWriter writes sorted rows, and notes the ends of each page as they pass.
type treeWriter struct {
	domain      Domain
	pageRows    int64
	rows, nulls int64
	first, last keys // of the pages that start or end with a value
	latest      key
}

func (w *treeWriter) writeData(ctx context.Context, out *index.Output, sorted *sortedInput, old *oldRows) error {
	out.CacheBytes = index.SmallCache
	data, err := out.Create(ctx, dataFile, w.domain.rowColumns())
	if err != nil {
		return err
	}
	defer data.Abort(ctx)
	write := func(ctx context.Context, rows arrow.RecordBatch) error {
		if err := w.note(rows.Column(0)); err != nil {
			return err
		}
		return data.Write(ctx, rows)
	}
	err = sorted.nulls.Set().Blocks(func(ids []uint64) error {
		held := arrayOf(uint64Type, ids)
		defer held.Release()
		rows, err := w.domain.rowsOf(w.domain.newKeys(), held)
		if err != nil {
			return err
		}
		defer rows.Release()
		return write(ctx, rows)
	})
	if err != nil {
		return err
	}
	if err := old.mergeWith(ctx, sorted, write); err != nil {
		return err
	}
	if w.rows%w.pageRows != 0 && w.rows > w.nulls {
		w.last.add(w.latest)
	}
	return data.Finish(ctx)
}

// note takes rows that either all have keys, or are all null.
func (w *treeWriter) note(values arrow.Array) error {
	start := w.rows
	w.rows += int64(values.Len())
	if values.NullN() == values.Len() {
		w.nulls += int64(values.Len())
		return nil
	}
	var firsts, lasts []uint32
	for page := start - start%w.pageRows; page < w.rows; page += w.pageRows {
		if page >= start {
			firsts = append(firsts, uint32(page-start))
		}
		if end := page + w.pageRows; end <= w.rows {
			lasts = append(lasts, uint32(end-1-start))
		}
	}
	ends, err := column.Take(values, slices.Concat(firsts, lasts, []uint32{uint32(values.Len() - 1)}))
	if err != nil {
		return err
	}
	defer ends.Release()
	k := w.domain.encode(ends)
	for i := range firsts {
		w.first.add(k.at(i))
	}
	for i := range lasts {
		w.last.add(k.at(len(firsts) + i))
	}
	w.latest = k.at(k.len() - 1)
	return nil
}

func (w *treeWriter) writeLookup(ctx context.Context, out *index.Output) error {
	columns := arrow.NewSchema([]arrow.Field{
		{Name: "min", Type: w.domain.of, Nullable: true}, {Name: "max", Type: w.domain.of, Nullable: true},
		{Name: "null_count", Type: arrow.PrimitiveTypes.Uint32}, {Name: "page_idx", Type: arrow.PrimitiveTypes.Uint32},
	}, nil)
	lookup, err := out.Create(ctx, lookupFile, columns)
	if err != nil {
		return err
	}
	defer lookup.Abort(ctx)
	lookup.SetMetadata(pageRowsKey, strconv.FormatInt(w.pageRows, 10))
	lookup.SetMetadata(partitionedKey, "false")
	pages := int((w.rows + w.pageRows - 1) / w.pageRows)
	nulls, numbers := make([]uint32, pages), make([]uint32, pages)
	for i := range pages {
		nulls[i], numbers[i] = uint32(min(max(w.nulls-int64(i)*w.pageRows, 0), w.pageRows)), uint32(i)
	}
	err = lookup.WriteColumns(ctx, columns, pages, func(i int) (arrow.Array, error) {
		if ends := []keys{w.first, w.last}; i < len(ends) {
			return w.domain.decode(pages-ends[i].len(), ends[i])
		}
		return arrayOf(arrow.PrimitiveTypes.Uint32, [][]uint32{nulls, numbers}[i-2]), nil
	})
	if err != nil {
		return err
	}
	return lookup.Finish(ctx)
}

func arrayOf[T mem.Word](t arrow.DataType, values []T) arrow.Array {
	block := mem.AllocOf[T](len(values))
	copy(block, values)
	return (&column.Parts{Type: t, Rows: len(values), Values: mem.Bytes(block)}).Array()
}
