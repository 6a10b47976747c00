package evolve

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/file/filewriter"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/spill"
)

var (
	byFirstColumn = []spill.Key{{Column: 0}}
	positionField = arrow.Field{Name: "position", Type: arrow.PrimitiveTypes.Int64}
)

// Joined adds the other columns of the source's row whose key equals a row's own, or nulls if there is none.
// A null key equals a null key. It can run only once.
//
// A source that fits the budget goes into a hash table. Otherwise both sides are sorted by key and walked side by side,
// and the matches are sorted back into the table's order. Each sort spills, so neither side need fit in memory.
func Joined(source column.BatchReader, leftOn, rightOn string) Values {
	return func(ctx context.Context, scope Scope, to *Addition) error {
		write := func(ctx context.Context, batch arrow.RecordBatch) error { return to.rows.write(ctx, batch) }
		return joinRows(ctx, scope, source, leftOn, rightOn, to.start, write)
	}
}

// joinRows tells start the source's other columns, and gives write their values for each live row of the scope.
func joinRows(ctx context.Context, scope Scope, source column.BatchReader, leftOn, rightOn string,
	start func(*arrow.Schema) error, write func(context.Context, arrow.RecordBatch) error,
) error {
	plan, err := scope.plan(ctx, query.Request{Columns: []query.Column{{Name: leftOn}}})
	if err != nil {
		return err
	}
	right, err := rightFields(source.Schema(), plan.Schema().Field(0), rightOn)
	if err != nil {
		return err
	}
	if err := start(arrow.NewSchema(right[1:], nil)); err != nil {
		return err
	}
	j := &join{keyType: plainKey(plan.Schema().Field(0).Type), keyName: rightOn}
	defer j.close()
	if err := j.readRight(ctx, source, arrow.NewSchema(right, nil)); err != nil {
		return err
	}
	if j.right.sorter == nil {
		return j.byHashing(ctx, plan, write)
	}
	err = plan.Run(ctx).Drain(ctx, func(keys arrow.RecordBatch) error { return j.addLeft(ctx, keys.Column(0)) })
	if err != nil {
		return err
	}
	if err := j.match(ctx); err != nil {
		return err
	}
	return j.matched.drain(ctx, func(placed arrow.RecordBatch) error {
		values := array.NewRecordBatch(arrow.NewSchema(j.fields, nil), placed.Columns()[1:], placed.NumRows())
		defer values.Release()
		return write(ctx, values)
	})
}

// rightFields returns the source's fields with its key first.
func rightFields(source *arrow.Schema, leftKey arrow.Field, rightOn string) ([]arrow.Field, error) {
	fields := source.Fields()
	at := slices.IndexFunc(fields, func(f arrow.Field) bool { return f.Name == rightOn })
	switch {
	case at < 0:
		return nil, errs.Invalid.Errorf("the column %q does not exist in the data to merge", rightOn)
	case len(fields) == 1:
		return nil, errs.Invalid.Errorf("the data to merge has no column besides its key %q", rightOn)
	case !column.SameLayout(plainKey(fields[at].Type), plainKey(leftKey.Type)):
		return nil, errs.Invalid.Errorf("type mismatch: the key %q is %s in the table, but %q is %s in the data", leftKey.Name, leftKey.Type, rightOn, fields[at].Type)
	}
	key := fields[at]
	key.Metadata = arrow.Metadata{}
	return slices.Insert(slices.Delete(fields, at, at+1), 0, key), nil
}

// plainKey is the type in which keys compare, however their bytes are laid out.
func plainKey(t arrow.DataType) arrow.DataType {
	switch t.ID() {
	case arrow.DICTIONARY:
		return plainKey(t.(*arrow.DictionaryType).ValueType)
	case arrow.STRING, arrow.STRING_VIEW:
		return arrow.BinaryTypes.LargeString
	case arrow.BINARY, arrow.BINARY_VIEW:
		return arrow.BinaryTypes.LargeBinary
	}
	return t
}

// sorted is a sort by the first column, whose schema is that of its first rows.
type sorted struct{ sorter *spill.Sorter }

// after makes a batch of borrowed columns, of which all but the first have fields.
func after(first arrow.Array, fields []arrow.Field, others []arrow.Array) arrow.RecordBatch {
	columns := arrow.NewSchema(append([]arrow.Field{{Type: first.DataType(), Nullable: true}}, fields...), nil)
	return array.NewRecordBatch(columns, append([]arrow.Array{first}, others...), int64(first.Len()))
}

// add takes over the first column, and borrows the others.
func (s *sorted) add(ctx context.Context, first arrow.Array, fields []arrow.Field, others []arrow.Array) error {
	defer first.Release()
	batch := after(first, fields, others)
	defer batch.Release()
	return s.addBatch(ctx, batch)
}

func (s *sorted) addBatch(ctx context.Context, batch arrow.RecordBatch) error {
	if s.sorter == nil {
		options := spill.SortOptions{Budget: spill.BudgetOf(ctx).Buffer()}
		s.sorter = spill.NewSorter(batch.Schema(), byFirstColumn, options)
	}
	return s.sorter.Add(ctx, batch)
}

func (s *sorted) drain(ctx context.Context, visit func(arrow.RecordBatch) error) error {
	if s.sorter == nil {
		return nil
	}
	return column.EachBatch(ctx, s.sorter, visit)
}

type join struct {
	keyType              arrow.DataType
	keyName              string
	left, right, matched sorted
	leftRows             int64
	// The right side, until it proves too large for a hash table. Its batches have their keys first.
	held      []arrow.RecordBatch
	heldBytes int64

	fields []arrow.Field // of the new columns
	nulls  []arrow.Array // one row of each

	// The right side's row that the walk has reached. Its batch is nil after the last.
	batch         arrow.RecordBatch
	keys          *spill.RowKeys
	row           int
	key, previous []byte

	// Matches that wait for their values.
	positions []int64
	picks     []column.Pick
}

func (j *join) close() {
	for _, s := range []sorted{j.left, j.right, j.matched} {
		if s.sorter != nil {
			s.sorter.Close()
		}
	}
	j.dropBatch()
	j.dropHeld()
	column.Release(j.nulls)
}

func (j *join) dropBatch() {
	if j.keys != nil {
		j.keys.Close()
	}
	if j.batch != nil {
		j.batch.Release()
	}
	j.batch, j.keys, j.row = nil, nil, 0
}

func (j *join) readRight(ctx context.Context, source column.BatchReader, columns *arrow.Schema) error {
	stored, err := schema.FromArrow(columns)
	if err != nil {
		return err
	}
	j.fields = stored.Arrow().Fields()[1:]
	err = column.EachBatch(ctx, source, func(given arrow.RecordBatch) error {
		batch, err := filewriter.Conform(stored, given)
		if err != nil {
			return err
		}
		defer batch.Release()
		keys, err := cast.To(batch.Column(0), j.keyType, cast.Options{Lossless: true})
		if err != nil {
			return err
		}
		defer keys.Release()
		for i := range j.fields {
			j.fields[i].Type = batch.Column(i + 1).DataType()
		}
		return j.hold(ctx, after(keys, j.fields, batch.Columns()[1:]))
	})
	for _, field := range j.fields {
		j.nulls = append(j.nulls, column.Nulls(field.Type, 1))
	}
	return err
}

func int64Array(values []int64) arrow.Array { return column.FromValues(positionField.Type, values) }

func (j *join) addLeft(ctx context.Context, stored arrow.Array) error {
	keys, err := cast.To(stored, j.keyType, cast.Options{})
	if err != nil {
		return err
	}
	numbers := make([]int64, keys.Len())
	for i := range numbers {
		numbers[i] = j.leftRows + int64(i)
	}
	j.leftRows += int64(len(numbers))
	positions := int64Array(numbers)
	defer positions.Release()
	return j.left.add(ctx, keys, []arrow.Field{positionField}, []arrow.Array{positions})
}

func (j *join) match(ctx context.Context) error {
	err := j.advance(ctx)
	if err == nil {
		err = j.left.drain(ctx, func(left arrow.RecordBatch) error { return j.matchBatch(ctx, left) })
	}
	for err == nil && j.batch != nil { // The rest may hold a key twice.
		err = j.advance(ctx)
	}
	return err
}

func (j *join) matchBatch(ctx context.Context, left arrow.RecordBatch) error {
	keys, err := spill.KeysOf(left, byFirstColumn)
	if err != nil {
		return err
	}
	defer keys.Close()
	var key []byte
	for row, position := range column.Values[int64](left.Column(1)) {
		for key, _ = keys.Append(key[:0], row); j.batch != nil && bytes.Compare(j.key, key) < 0; {
			if err := j.advance(ctx); err != nil {
				return err
			}
		}
		pick := column.Pick{}
		if j.batch != nil && bytes.Equal(j.key, key) {
			pick = column.Pick{Array: 1, Row: uint32(j.row)}
		}
		j.positions, j.picks = append(j.positions, position), append(j.picks, pick)
	}
	return j.flush(ctx)
}

// advance moves to the right side's next row.
func (j *join) advance(ctx context.Context) (err error) {
	first := j.batch == nil
	j.row++
	if first || j.row == int(j.batch.NumRows()) {
		if err := j.flush(ctx); err != nil {
			return err
		}
		j.dropBatch()
		if j.batch, err = j.right.sorter.Next(ctx); err == nil {
			j.keys, err = spill.KeysOf(j.batch, byFirstColumn)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	j.key, j.previous = j.previous, j.key
	j.key, _ = j.keys.Append(j.key[:0], j.row)
	if !first && bytes.Equal(j.key, j.previous) {
		return j.duplicate(j.batch, j.row)
	}
	return nil
}

func (j *join) duplicate(batch arrow.RecordBatch, row int) error {
	key := batch.Column(0).ValueStr(row)
	return errs.Invalid.Errorf("duplicate key: the data to merge has %.100s twice in %q", key, j.keyName)
}

// flush fetches the values of the waiting matches, in steps, since many may repeat one large value.
func (j *join) flush(ctx context.Context) error {
	rowBytes := int64(1)
	for i, null := range j.nulls {
		rowBytes += column.Bytes(null)
		if j.batch != nil {
			rowBytes += column.Share(j.batch.Column(i+1)) / j.batch.NumRows()
		}
	}
	step := int(max(spill.BudgetOf(ctx).Batch()/rowBytes, 1))
	for start := 0; start < len(j.picks); start += step {
		end := min(start+step, len(j.picks))
		if err := j.addMatches(ctx, j.positions[start:end], j.picks[start:end]); err != nil {
			return err
		}
	}
	j.positions, j.picks = j.positions[:0], j.picks[:0]
	return nil
}

func (j *join) addMatches(ctx context.Context, positions []int64, picks []column.Pick) (err error) {
	values := make([]arrow.Array, len(j.nulls))
	defer column.Release(values)
	for i, null := range j.nulls {
		from := []arrow.Array{null}
		if j.batch != nil {
			from = append(from, j.batch.Column(i+1))
		}
		if values[i], err = column.Gather(from, picks); err != nil {
			return err
		}
	}
	return j.matched.add(ctx, int64Array(positions), j.fields, values)
}
