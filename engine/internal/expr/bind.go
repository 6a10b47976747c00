package expr

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/function"
	"lance_go/engine/internal/expr/syntax"
	"lance_go/engine/internal/schema"
)

// maxSize bounds the nodes that are evaluated. BETWEEN, IN and CASE use their subject more than once.
const maxSize = 1 << 22

type binder struct {
	tree       *Tree
	schema     *arrow.Schema
	columns    map[string]*Expr
	lowerNames map[string]bool
	now        time.Time
	branch     *syntax.Node // the result of a CASE that is being bound, if that gives the whole expression's value
}

func newBinder(tree *Tree, schema *arrow.Schema) *binder {
	return &binder{tree: tree, schema: schema, columns: map[string]*Expr{}, now: time.Now()}
}

// placed is an error that already shows its position.
type placed struct{ error }

func (p placed) Unwrap() error { return p.error }

// checked gives an error the position of a node, and refuses what has grown too large.
func (b *binder) checked(n *syntax.Node, e *Expr, err error) (*Expr, error) {
	if err == nil && e.size > maxSize {
		err = errs.Invalid.Errorf("the expression has more than %d terms", maxSize)
	}
	if err == nil {
		return e, nil
	}
	if _, ok := errors.AsType[placed](err); !ok {
		err = placed{b.tree.Blame(n.At, err)}
	}
	return nil, err
}

func (b *binder) bind(n *syntax.Node) (*Expr, error) {
	e, err := b.node(n)
	return b.checked(n, e, err)
}

// operand is bind, with JSON as text.
func (b *binder) operand(n *syntax.Node) (*Expr, error) {
	e, err := b.bind(n)
	if err != nil {
		return nil, err
	}
	if e.typ.ID() == arrow.DICTIONARY {
		return castTo(e, cast.Plain(e.typ), cast.Options{})
	}
	return jsonAsText(e)
}

func each(nodes []*syntax.Node, bind func(*syntax.Node) (*Expr, error)) (bound []*Expr, err error) {
	bound = make([]*Expr, len(nodes))
	for i := 0; i < len(nodes) && err == nil; i++ {
		bound[i], err = bind(nodes[i])
	}
	return bound, err
}

func (b *binder) node(n *syntax.Node) (*Expr, error) {
	switch n.Kind {
	case syntax.Name:
		e, err := b.column(n.Text)
		if name := strings.ToLower(n.Text); err != nil && !b.tree.Pyarrow && strings.HasPrefix(name, "current_") {
			if now := clockConstant(name, b.now); now != nil {
				return now, nil
			}
		}
		return e, err
	case syntax.Quoted:
		if b.named(n.Text) != nil {
			return nil, errs.Invalid.Errorf(`"%[1]s" is ambiguous: use backticks for the column, `+"`%[1]s`"+`, or single quotes for text, '%[1]s'`, n.Text)
		}
		return textConstant(n.Text), nil
	case syntax.Number:
		return numberConstant(n.Text), nil
	case syntax.String:
		return textConstant(n.Text), nil
	case syntax.Bytes:
		return bytesConstant(arrow.BinaryTypes.Binary, n.Text), nil
	case syntax.Keyword:
		if n.Text == "null" {
			return nullConstant, nil
		}
		return boolConstant(n.Text == "true"), nil
	case syntax.Typed:
		return typedConstant(n)
	case syntax.Value:
		value, err := storable(n.Value)
		return constant(value), err
	case syntax.Member:
		of, err := b.bind(n.Args[0])
		if err != nil {
			return nil, err
		}
		return b.member(of, n.Text)
	case syntax.Cast:
		return b.cast(n)
	}
	return b.call(n)
}

// storable returns a heap array of pyarrow's as a plain type that a column could have.
func storable(value arrow.Array) (arrow.Array, error) {
	if extension, ok := value.(array.ExtensionArray); ok {
		value = extension.Storage()
	}
	t := cast.Plain(value.DataType())
	if t.ID() == arrow.STRING_VIEW || t.ID() == arrow.BINARY_VIEW {
		t = cast.BytesType(cast.ClassOf(t), true)
	}
	if class := cast.ClassOf(t); class == cast.Other || class == cast.List || class == cast.Struct {
		return value, errs.Unsupported.Errorf("pyarrow literals of type %s are not built in", t)
	}
	if t == value.DataType() {
		return value, nil
	}
	plain, err := cast.To(value, t, cast.Options{})
	if err != nil {
		return value, err
	}
	defer plain.Release()
	return column.OnHeap(plain), nil
}

func (b *binder) cast(n *syntax.Node) (*Expr, error) {
	e, err := b.operand(n.Args[0])
	if err != nil {
		return nil, err
	}
	if n.Text == syntax.Lossless && !castsAsPyarrow(e.typ, n.Type) {
		return nil, errs.Unsupported.Errorf("pyarrow's cast from %s to %s is not built in", e.typ, n.Type)
	}
	pyarrow := n.Text == syntax.Lossless
	e, err = castTo(e, n.Type, cast.Options{Try: n.Text == syntax.Try, Lossless: pyarrow, AsPyarrow: pyarrow})
	if err == nil && b.isResult(n) && e.op == opRef && e.field.Type.ID() == arrow.DICTIONARY {
		e = decoded(e, n.Type)
	}
	return e, err
}

// decoded gives the plain values of a column, which on its own would keep its dictionary.
func decoded(ref *Expr, t arrow.DataType) *Expr {
	return (&Expr{op: opCast, args: []*Expr{ref}, typ: t, required: true}).finished()
}

// castsAsPyarrow reports whether our lossless cast gives the values that pyarrow's does.
func castsAsPyarrow(from, to arrow.DataType) bool {
	source, target := cast.ClassOf(from), cast.ClassOf(to)
	switch {
	case to.ID() == arrow.STRING_VIEW || to.ID() == arrow.BINARY_VIEW || !cast.Possible(from, to):
		return false
	case source.IsBytes() && target.IsBytes(), source == cast.Null, source == target && source.IsTemporal():
		return true
	case target == cast.Text:
		return source == cast.Integer || source == cast.Bool
	}
	return source >= cast.Bool && source <= cast.Float && target >= cast.Bool && target <= cast.Float
}

// synonyms gives the names by which this package knows some functions.
var synonyms = map[string]string{
	"array_contains": function.Has, "list_has": function.Has, "list_contains": function.Has,
	"list_has_any": function.HasAny, "arrays_overlap": function.HasAny, "list_has_all": function.HasAll,
	"nvl": "coalesce", "ifnull": "coalesce",
}

// writtenNames lists the functions that SQL can call by name.
func writtenNames() []string {
	return slices.DeleteFunc(function.Names(), func(name string) bool {
		return isOperator(name) || strings.ContainsAny(name, " [")
	})
}

func (b *binder) call(n *syntax.Node) (*Expr, error) {
	name := n.Text
	if usual, ok := synonyms[name]; ok {
		name = usual
	}
	switch name {
	case "and", "or", "not":
		return b.condition(n, false)
	case syntax.Case, syntax.CaseOf:
		return b.cases(n)
	case syntax.Subscript:
		return b.subscript(n)
	case syntax.IsNull, syntax.IsTrue, syntax.IsFalse, "is null or nan":
		return b.is(n)
	case syntax.InSet:
		return b.inSet(n)
	case "in":
		return b.in(n)
	case "between", "like", "ilike", "~", "~*", syntax.Distinct, "=", "!=", "<", "<=", ">", ">=":
		return b.predicate(n)
	}
	if now := clockConstant(name, b.now); now != nil && len(n.Args) == 0 {
		return now, nil
	}
	if name != "coalesce" && name != "nvl2" && !function.Exists(name) {
		return nil, errs.Invalid.Errorf("there is no function named %.200q%s", name,
			schema.Suggestion(name, append(writtenNames(), "coalesce", "now")))
	}
	bind := b.operand
	if strings.HasPrefix(name, "json_") {
		bind = b.bind
	}
	args, err := each(n.Args, bind)
	if err != nil {
		return nil, err
	}
	return b.apply(name, args, b.isResult(n))
}

// isResult reports whether a node gives the whole expression's value, as the root or a branch of such a CASE.
func (b *binder) isResult(n *syntax.Node) bool {
	return n == b.tree.Root || n == b.branch
}

func (b *binder) apply(name string, args []*Expr, isResult bool) (*Expr, error) {
	switch name {
	case "nvl2":
		if len(args) != 3 {
			return nil, errs.Invalid.Errorf("nvl2 takes three arguments")
		}
		return choice(opCase, []*Expr{not(isNull(args[0]))}, args[1:])
	case "coalesce":
		return choice(opCoalesce, nil, args)
	case function.Has, function.HasAny, function.HasAll:
		return listTest(name, b.met(args))
	case "starts_with", "ends_with", "contains":
		if len(args) == 2 && args[0].class() == cast.Text && args[1].class() == cast.Text && args[1].op == Constant &&
			args[1].required {
			pattern := syntax.EscapeLike(string(column.BytesAt(args[1].value)(0)))
			if name != "starts_with" {
				pattern = "%" + pattern
			}
			if name != "ends_with" {
				pattern += "%"
			}
			return like(args[0], textConstant(pattern))
		}
	case "make_array":
		list, err := call(name, args...)
		if err == nil {
			list.literal = !slices.ContainsFunc(args, func(arg *Expr) bool {
				return !arg.literal && !arg.isNullConstant()
			})
		}
		return list, err
	}
	switch {
	case isOperator(name) && !b.tree.Pyarrow && widens(args, isResult), name == "nullif" && widens(args, false):
	case isOperator(name), strings.HasPrefix(name, "wrapping "), name == "checked /", name == "nullif":
		args = b.met(args)
	}
	e, err := call(name, args...)
	// pyarrow has rules of its own for the types of these, and knows more types.
	odd := func(arg *Expr) bool {
		return name != "date_part" && (arg.class() >= cast.Date || arg.class() == cast.Decimal)
	}
	if b.tree.Pyarrow && (err != nil || slices.ContainsFunc(args, odd)) {
		return nil, errs.Unsupported.Errorf("pyarrow's %q is not built in for these types", name)
	}
	return e, err
}

// widens reports whether a whole literal among an operator's operands stays a bigint. As in pylance, it does unless
// that operation on a column is the result. With uint64 it never does, which would make a decimal of an integer.
func widens(args []*Expr, isResult bool) bool {
	if len(args) != 2 {
		return false
	}
	literal, other := args[0], args[1]
	if other.literal {
		literal, other = other, literal
	}
	exact := other.class() == cast.Decimal || other.class() == cast.Integer && other.typ.ID() != arrow.UINT64
	return literal.literal && literal.class() == cast.Integer && exact && (!isResult || !other.isColumn())
}

// isColumn looks through the decoding of a dictionary.
func (e *Expr) isColumn() bool {
	return e.op == opRef || e.op == opCast && e.args[0].op == opRef && e.args[0].typ.ID() == arrow.DICTIONARY
}

// met adapts the literals among two operands to the other.
func (b *binder) met(args []*Expr) []*Expr {
	switch {
	case len(args) != 2 || arrow.TypeEqual(args[0].typ, args[1].typ):
		return args
	case b.tree.Pyarrow:
		return []*Expr{smallest(args[0]), smallest(args[1])}
	case args[0].literal && args[1].literal:
		return args
	}
	return []*Expr{adapted(args[0], args[1].typ), adapted(args[1], args[0].typ)}
}

func (b *binder) subscript(n *syntax.Node) (*Expr, error) {
	args, err := each(n.Args, b.operand)
	if err != nil {
		return nil, err
	}
	if key := args[1]; args[0].class() == cast.Struct && key.op == Constant && key.class() == cast.Text &&
		key.required {
		return b.member(args[0], string(column.BytesAt(key.value)(0)))
	}
	item, err := call(syntax.Subscript, args...)
	if list, ok := args[0].typ.(arrow.ListLikeType); ok && err == nil && item.op == opCall && args[0].class() == cast.List {
		field := list.ElemField()
		item.field = &field
	}
	return item, err
}

func (b *binder) cases(n *syntax.Node) (*Expr, error) {
	nodes, subject := n.Args, (*Expr)(nil)
	var err error
	if n.Text == syntax.CaseOf {
		subject, err = b.operand(nodes[0])
		nodes = nodes[1:]
	}
	var conditions, results []*Expr
	isResult := b.isResult(n)
	for i := 0; i < len(nodes) && err == nil; i++ {
		var e *Expr
		switch {
		case i%2 == 1 || i == len(nodes)-1:
			if isResult {
				b.branch = nodes[i]
			}
			e, err = b.operand(nodes[i])
			results = append(results, e)
			continue
		case subject == nil:
			e, err = b.condition(nodes[i], false)
		default:
			if e, err = b.operand(nodes[i]); err == nil {
				e, err = b.compare("=", subject, e)
			}
		}
		conditions = append(conditions, e)
	}
	if err != nil {
		return nil, err
	}
	if b.tree.Pyarrow && results[0].isNullConstant() && results[1].class() == cast.Bool {
		// DuckDB and Polars wrap is_in in if_else(is_null(x), null, ...). As plain logic, an index can serve it.
		return junction(Or, []*Expr{
			junction(And, []*Expr{conditions[0], unknownConstant}), junction(And, []*Expr{conditions[1], results[1]}),
		}), nil
	}
	return choice(opCase, conditions, results)
}

// choice makes an expression that picks one of some results for each row. Its arguments are those, then the conditions.
func choice(op Op, conditions, results []*Expr) (_ *Expr, err error) {
	if len(results) == 0 {
		return nil, errs.Invalid.Errorf("coalesce needs an argument")
	}
	exact := slices.IndexFunc(results, func(e *Expr) bool { return e.class() == cast.Decimal })
	shared := arrow.Null
	for i, result := range results {
		if exact >= 0 && (op == opCase || result.class() != cast.Integer) { // In pylance's coalesce it stays a bigint.
			results[i] = adapted(result, results[exact].typ)
		}
		next := cast.Common(shared, results[i].typ)
		if next == nil {
			return nil, errs.Invalid.Errorf("the results have no type in common: one is %s and another %s", shared,
				result.typ)
		}
		shared = next
	}
	for i := range results {
		if results[i], err = castTo(results[i], shared, cast.Options{}); err != nil {
			return nil, err
		}
	}
	return folded((&Expr{op: op, args: append(results, conditions...), typ: shared, cost: 10}).finished())
}
