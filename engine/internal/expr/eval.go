package expr

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/function"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
)

// Eval computes an owned array of the type of Field. columns goes by Ref.Column, and needs only those of Refs.
// A column may be dictionary-coded where the schema says plain, and a struct may lack members that are not read.
func (e *Expr) Eval(ctx context.Context, columns []arrow.Array, rows int) (arrow.Array, error) {
	if e.op == opRef && e.field.Type.ID() == arrow.DICTIONARY {
		return follow(columns[e.ref.Column], e.ref.Path)
	}
	if rows == 0 {
		return column.Nulls(e.typ, 0), nil
	}
	v := evaluator{ctx: ctx, columns: columns, rows: rows}
	return v.everyRow(e)
}

// everyRow computes an expression for all of the evaluator's rows, and closes it.
func (v *evaluator) everyRow(e *Expr) (arrow.Array, error) {
	defer v.close()
	all := column.NewBitmap(nil, 0, v.rows)
	defer mem.Free(all)
	value, err := v.value(e, all)
	if err != nil || value.Len() == v.rows && e.op != Constant {
		return value, err
	}
	defer value.Release()
	return column.Repeat(value, v.rows)
}

// Match fills a bitmap with the rows for which a condition is true.
func (e *Expr) Match(ctx context.Context, columns []arrow.Array, rows int, out []byte) error {
	clear(out[:column.BitmapBytes(rows)])
	column.InvertBits(out, rows)
	return e.Narrow(ctx, columns, rows, out)
}

// Narrow clears the bits of the rows for which a condition is not true. Rows that are clear already raise no error.
func (e *Expr) Narrow(ctx context.Context, columns []arrow.Array, rows int, bitmap []byte) error {
	if rows == 0 {
		return nil
	}
	v := evaluator{ctx: ctx, columns: columns, rows: rows}
	defer v.close()
	return v.narrow(e, bitmap[:column.BitmapBytes(rows)])
}

func (v *evaluator) narrow(e *Expr, bitmap []byte) error {
	t, err := v.truth(e, bitmap)
	if err == nil {
		column.AndBits(bitmap, t.yes)
		t.free()
	}
	return err
}

// evaluator is one run over some rows. Its methods take a bitmap of the rows that are live: only those need a
// right answer, and only those may raise an error.
type evaluator struct {
	ctx     context.Context // nil while a constant is folded, which is too brief to interrupt
	columns []arrow.Array
	rows    int
	entries arrow.Array               // when running on a dictionary: what stands in for its column
	decoded map[int]arrow.Array       // the coded columns that had to be decoded
	ranged  map[int]*array.Dictionary // the columns that were coded by their range, or nil where that is too wide
	byRows  bool                      // an entry of a dictionary has failed, which perhaps no live row uses
	steps   int
}

func (v *evaluator) close() {
	for _, a := range v.decoded {
		a.Release()
	}
	for _, coded := range v.ranged {
		if coded != nil {
			coded.Release()
		}
	}
}

// step lets a huge expression be interrupted.
func (v *evaluator) step() error {
	v.steps++
	if v.steps%64 == 0 {
		return v.yield()
	}
	return nil
}

func (v *evaluator) yield() error {
	if v.ctx == nil {
		return nil
	}
	return sched.Yield(v.ctx)
}

func retained(a arrow.Array) (arrow.Array, error) {
	a.Retain()
	return a, nil
}

// value returns an owned array. It has one row if the expression reads no column.
func (v *evaluator) value(e *Expr, live []byte) (arrow.Array, error) {
	if err := v.step(); err != nil {
		return nil, err
	}
	switch e.op {
	case Constant:
		return retained(e.value)
	case opRef:
		return v.read(e.ref)
	case And, Or, Not, IsNull, Within:
		t, err := v.truth(e, live)
		if err != nil {
			return nil, err
		}
		return t.array(v.rows), nil
	}
	if coded := v.codedSource(e, live); coded != nil && e.worthCodes() {
		if result := v.valueByEntry(e, coded); result != nil {
			return result, nil
		}
	}
	if e.op == opCase || e.op == opCoalesce {
		return v.choose(e, live)
	}
	operands := e.operands()
	args := make([]arrow.Array, len(operands))
	defer column.Release(args)
	for i, arg := range operands {
		var err error
		if args[i], err = v.value(arg, live); err != nil {
			return nil, err
		}
	}
	switch {
	case e.op == opMember:
		return plain(follow(args[0], []string{e.name}))
	case e.op != opCast:
		result, err := v.call(e.overload, args, live)
		if errs.KindOf(err) == errs.Invalid {
			return nil, fmt.Errorf("cannot compute %s: %w", e, err)
		}
		return plain(result, err)
	case args[0].Len() < v.rows:
		return cast.To(args[0], e.typ, e.options)
	}
	wanted := column.Masked(args[0], live)
	defer wanted.Release()
	return cast.To(wanted, e.typ, e.options)
}

// operands is args, but spares a chain of JSON getters the documents between them.
func (e *Expr) operands() []*Expr {
	if e.op == opCall && e.overload.FollowsKeys && e.args[0].op == opCall && e.args[0].name == "json_get" {
		return append(slices.Clip(e.args[0].operands()), e.args[1])
	}
	return e.args
}

// plain trades an owned array for its decoded values.
func plain(a arrow.Array, err error) (arrow.Array, error) {
	if err != nil {
		return nil, err
	}
	defer a.Release()
	return column.Decode(a)
}

func (v *evaluator) read(ref Ref) (arrow.Array, error) {
	if v.entries != nil {
		return retained(v.entries)
	}
	whole := v.columns[ref.Column]
	if whole.DataType().ID() != arrow.DICTIONARY {
		return plain(follow(whole, ref.Path))
	}
	if v.decoded[ref.Column] == nil {
		values, err := column.Decode(whole)
		if err != nil {
			return nil, err
		}
		if v.decoded == nil {
			v.decoded = map[int]arrow.Array{}
		}
		v.decoded[ref.Column] = values
	}
	return retained(v.decoded[ref.Column])
}

// follow returns an owned member of nested structs.
func follow(a arrow.Array, path []string) (arrow.Array, error) {
	if len(path) == 0 {
		return retained(a)
	}
	if members, ok := a.(*array.Struct); ok {
		if i, ok := a.DataType().(*arrow.StructType).FieldIdx(path[0]); ok {
			member := column.Member(members, i)
			defer member.Release()
			return follow(member, path[1:])
		}
	}
	return nil, errs.Internal.Errorf("the field %q was not read: the column is %s", path[0], a.DataType())
}

func (v *evaluator) call(overload *function.Overload, args []arrow.Array, live []byte) (arrow.Array, error) {
	wanted := column.NewBitmap(live, 0, v.rows)
	defer mem.Free(wanted)
	for _, arg := range args {
		if overload.SeesNulls || arg.NullN() == 0 {
			continue
		}
		if arg.Len() < v.rows {
			clear(wanted)
		} else {
			column.KeepValid(wanted, arg)
		}
	}
	if column.CountBits(wanted, v.rows) == 0 {
		return column.Nulls(overload.Result, v.rows), nil
	}
	call := &function.Call{Args: args, Rows: v.rows, Result: overload.Result, Wanted: wanted, Yield: v.yield}
	if len(args) > 0 && !slices.ContainsFunc(args, func(arg arrow.Array) bool { return arg.Len() == v.rows }) {
		// Constants that hold dictionaries are not folded.
		call.Rows, call.Wanted = 1, []byte{1}
		one, err := overload.Run(call)
		if err != nil {
			return nil, err
		}
		defer one.Release()
		return column.Repeat(one, v.rows)
	}
	return overload.Run(call)
}

// choose evaluates each result of CASE or coalesce only for the rows that get that far.
func (v *evaluator) choose(e *Expr, live []byte) (arrow.Array, error) {
	results, conditions := e.args, []*Expr(nil)
	if e.op == opCase {
		results, conditions = e.args[:len(e.args)/2+1], e.args[len(e.args)/2+1:]
	}
	open := column.NewBitmap(live, 0, v.rows)
	var choices []column.Choice
	defer func() {
		mem.Free(open)
		for _, choice := range choices {
			choice.Values.Release()
			mem.Free(choice.Rows)
		}
	}()
	for i, result := range results {
		var condition *Expr
		if i < len(conditions) {
			condition = conditions[i]
		}
		choice, err := v.branch(condition, result, open)
		if err != nil {
			return nil, err
		}
		if choice.Values == nil {
			continue
		}
		choices = append(choices, choice)
		if e.op == opCoalesce && choice.Values.Len() == v.rows {
			column.KeepValid(choice.Rows, choice.Values)
		} else if e.op == opCoalesce && choice.Values.NullN() > 0 {
			clear(choice.Rows)
		}
		column.AndNotBits(open, choice.Rows)
	}
	return column.Blend(e.typ, v.rows, choices)
}

// branch computes a result for the open rows that meet a condition, which may be nil. It gives nothing if none do.
func (v *evaluator) branch(condition, result *Expr, open []byte) (choice column.Choice, err error) {
	taken := column.NewBitmap(open, 0, v.rows)
	if condition != nil && column.CountBits(open, v.rows) > 0 {
		err = v.narrow(condition, taken)
	}
	if err == nil && column.CountBits(taken, v.rows) > 0 {
		choice.Values, err = v.value(result, taken)
	}
	if err != nil || choice.Values == nil {
		mem.Free(taken)
		return column.Choice{}, err
	}
	choice.Rows = taken
	return choice, nil
}
