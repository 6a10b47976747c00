// Package expr binds expressions to a schema, and evaluates them over whole arrays.
//
// Binding also simplifies: constants are folded, NOT is pushed to the leaves, and all comparisons of one
// value with constants become one set of ranges. A bound expression is immutable and lives on the Go heap.
package expr

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/function"
	"lance_go/engine/internal/expr/syntax"
)

// Tree is an expression that is parsed but not yet bound.
type Tree = syntax.Tree

// ParseSQL parses one SQL expression.
func ParseSQL(text string) (*Tree, error) { return syntax.ParseSQL(text) }

// ParseArrow reads a pickled pyarrow Expression. One that only pyarrow can run is errs.Unsupported, here or when bound.
func ParseArrow(pickled []byte) (*Tree, error) { return syntax.ParseArrow(pickled) }

// Op is what an expression does, as far as a planner cares.
type Op uint8

// The operations.
const (
	Other    Op = iota
	Constant    // see IsTrue
	And         // of two or more Args
	Or
	Not    // of IsNull, HasAny, HasAll or Other
	IsNull // of Args()[0]
	Within // Args()[0] lies in one of Ranges
	HasAny // the list Args()[0] holds one of Labels
	HasAll

	// These show as Other.
	opRef
	opMember
	opCast
	opCall
	opCase
	opCoalesce
)

// Ref is a column of the schema, or a member of its structs.
type Ref struct {
	Column int
	Path   []string
}

// Values of Expr.source that are not columns.
const (
	noColumn    = -1
	manyColumns = -2
)

// Expr is a bound expression.
type Expr struct {
	op   Op
	args []*Expr
	typ  arrow.DataType

	ref      Ref
	field    *arrow.Field // of a reference or member, as declared
	value    arrow.Array  // of a constant: one row
	literal  bool         // the constant was written in SQL without a type, so it takes that of what it meets
	digits   string       // of a number that was written in SQL
	set      *valueSet
	name     string // of a function or a member
	overload *function.Overload
	options  cast.Options

	source   int // the one whole column that the value depends on, if there is just one
	size     int // nodes, counting a shared one each time
	cost     int
	volatile bool
	required bool // never null
}

// finished works out what an expression inherits from its arguments. `required` must hold for those too.
func (e *Expr) finished() *Expr {
	if e.source, e.size = noColumn, 1; e.volatile {
		e.source = manyColumns
	}
	for _, arg := range e.args {
		e.size, e.cost = e.size+arg.size, e.cost+arg.cost
		e.volatile, e.required = e.volatile || arg.volatile, e.required && arg.required
		if e.source == noColumn {
			e.source = arg.source
		} else if arg.source != noColumn && arg.source != e.source {
			e.source = manyColumns
		}
	}
	return e
}

// Field describes the result. A reference has the field that it names, under its dotted path.
func (e *Expr) Field() arrow.Field {
	if e.op == opRef {
		return *e.field
	}
	field := arrow.Field{Name: e.String(), Type: e.typ, Nullable: !e.required}
	if e.field != nil {
		field.Metadata = e.field.Metadata
	}
	return field
}

// AsRef returns the reference that the expression is, if it is nothing more.
func (e *Expr) AsRef() (Ref, bool) { return e.ref, e.op == opRef }

// Refs lists what the expression reads, once each.
func (e *Expr) Refs() []Ref {
	var refs []Ref
	type key struct {
		column int
		path   string
	}
	seen := map[key]bool{}
	var visit func(*Expr)
	visit = func(e *Expr) {
		if e.op == opRef {
			if name := (key{e.ref.Column, strings.Join(e.ref.Path, "\x00")}); !seen[name] {
				seen[name], refs = true, append(refs, e.ref)
			}
		}
		for _, arg := range e.args {
			visit(arg)
		}
	}
	visit(e)
	return refs
}

// Conjuncts returns the conditions that must all hold for this one to.
func (e *Expr) Conjuncts() []*Expr {
	if e.op == And {
		return slices.Clone(e.args)
	}
	return []*Expr{e}
}

// AllOf joins conditions that were bound to one schema. None at all give true.
func AllOf(conditions ...*Expr) *Expr { return junction(And, conditions) }

// Cost ranks expressions by the work a row. A comparison of a number with constants costs 1. What fails on
// ordinary values, such as a division, ranks high, so that a condition that guards it runs first.
func (e *Expr) Cost() int { return e.cost }

// Op returns the operation.
func (e *Expr) Op() Op {
	if e.op >= opRef {
		return Other
	}
	return e.op
}

// Args returns the operands, which must not be changed.
func (e *Expr) Args() []*Expr { return e.args }

// IsTrue reports whether the expression is the constant TRUE.
func (e *Expr) IsTrue() bool { return e.isBool(true) }

func (e *Expr) isBool(want bool) bool {
	value, ok := e.value.(*array.Boolean)
	return ok && value.IsValid(0) && value.Value(0) == want
}

func (e *Expr) isNullConstant() bool { return e.op == Constant && !e.required }

func (e *Expr) class() cast.Class { return cast.ClassOf(e.typ) }

// Labels returns the items that HasAny or HasAll looks for. They have the type of the list's, and none is null.
func (e *Expr) Labels() arrow.Array {
	sought := e.args[1].value
	if e.name == function.Has {
		return array.NewSlice(sought, 0, 1)
	}
	from, to := sought.(array.ListLike).ValueOffsets(0)
	return array.NewSlice(sought.(array.ListLike).ListValues(), from, to)
}

// Bind resolves an expression's names and types.
func Bind(tree *Tree, schema *arrow.Schema) (*Expr, error) {
	return newBinder(tree, schema).bind(tree.Root)
}

// BindFilter binds a condition of which it only matters where it is true: it may give false for null.
func BindFilter(tree *Tree, schema *arrow.Schema) (*Expr, error) {
	condition, err := newBinder(tree, schema).condition(tree.Root, false)
	if err != nil {
		return nil, err
	}
	return withoutNulls(condition), nil
}

// BindAs binds an expression whose value is to be stored in a field, and casts it to that field's type.
func BindAs(tree *Tree, schema *arrow.Schema, field arrow.Field) (*Expr, error) {
	e, err := Bind(tree, schema)
	switch {
	case err != nil:
		return nil, err
	case e.isNullConstant() || e.field != nil && arrow.TypeEqual(e.field.Type, field.Type) &&
		isJSON(e.field) == isJSON(&field):
	case isJSON(&field) && e.name != "json_get":
		e, err = call(function.ParseJSON, e)
	case anyField(field.Type, func(child arrow.Field) bool { return isJSON(&child) }):
		err = errs.Unsupported.Errorf("JSON inside a struct or list cannot be computed")
	default:
		e, err = jsonAsText(e)
	}
	if err == nil {
		e, err = castTo(e, field.Type, cast.Options{})
	}
	if err != nil {
		return nil, tree.Blame(0, err)
	}
	if e.op == opRef {
		e = decoded(e, field.Type)
	}
	return e, nil
}

// anyField reports whether a test holds for a field at any depth below a type.
func anyField(t arrow.DataType, test func(arrow.Field) bool) bool {
	nested, ok := t.(arrow.NestedType)
	return ok && slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool {
		return test(f) || anyField(f.Type, test)
	})
}

// constant takes a one-row array on the Go heap.
func constant(value arrow.Array) *Expr {
	return (&Expr{op: Constant, typ: value.DataType(), value: value, required: value.NullN() == 0}).finished()
}

// constantOf takes over an owned array.
func constantOf(value arrow.Array) *Expr {
	defer value.Release()
	return constant(column.OnHeap(value))
}
