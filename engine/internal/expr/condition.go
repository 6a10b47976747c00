package expr

import (
	"slices"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/function"
	"lance_go/engine/internal/expr/pattern"
	"lance_go/engine/internal/expr/syntax"
)

// condition binds what must be a boolean, or its negation.
func (b *binder) condition(n *syntax.Node, negated bool) (*Expr, error) {
	if n.Kind == syntax.Call && n.Text == "not" && len(n.Args) == 1 {
		return b.condition(n.Args[0], !negated)
	}
	if n.Kind == syntax.Call && (n.Text == "and" || n.Text == "or") {
		parts, err := each(operandsOf(n, nil), func(part *syntax.Node) (*Expr, error) {
			return b.condition(part, negated)
		})
		if err != nil {
			return nil, err
		}
		if n.Text == "and" != negated {
			return b.checked(n, junction(And, parts), nil)
		}
		return b.checked(n, junction(Or, parts), nil)
	}
	if n.Kind == syntax.Call && n.Text == "not" {
		return b.checked(n, nil, errs.Invalid.Errorf("NOT takes one operand"))
	}
	e, err := b.operand(n)
	switch {
	case err != nil:
		return nil, err
	case e.class() == cast.Null:
		return unknownConstant, nil
	case n.Kind == syntax.Call && n.Text == "regexp_match":
		e, err = hasMatch(e)
		if err != nil {
			return nil, err
		}
	case e.class() != cast.Bool:
		return b.checked(n, nil, errs.Invalid.Errorf("a condition must be boolean, but %s is %s", e, e.typ))
	case e.op == opRef:
		e = within(e, cuts{wordKey(1)})
	}
	if negated {
		return not(e), nil
	}
	return e, nil
}

// hasMatch is regexp_match as a condition, which is never null.
func hasMatch(groups *Expr) (*Expr, error) {
	if groups.op == Constant {
		return not(isNull(groups)), nil
	}
	matches, err := call("regexp_like", groups.args...)
	if err != nil {
		return nil, err
	}
	return choice(opCoalesce, nil, []*Expr{matches, falseConstant})
}

// operandsOf appends those of an AND or OR, looking through brackets.
func operandsOf(n *syntax.Node, out []*syntax.Node) []*syntax.Node {
	for _, arg := range n.Args {
		if arg.Kind == syntax.Call && arg.Text == n.Text {
			out = operandsOf(arg, out)
		} else {
			out = append(out, arg)
		}
	}
	return out
}

func not(e *Expr) *Expr {
	switch e.op {
	case Constant:
		if e.isNullConstant() {
			return unknownConstant
		}
		return boolConstant(!e.IsTrue())
	case Within:
		return within(e.args[0], e.set.cuts.complement())
	case Not:
		return e.args[0]
	case And:
		return junction(Or, mapped(e.args, not))
	case Or:
		return junction(And, mapped(e.args, not))
	}
	return (&Expr{op: Not, args: []*Expr{e}, typ: boolean, required: true}).finished()
}

func mapped(args []*Expr, change func(*Expr) *Expr) []*Expr {
	changed := make([]*Expr, len(args))
	for i, arg := range args {
		changed[i] = change(arg)
	}
	return changed
}

// junction makes an AND or an OR. It flattens, drops constants, and fuses the sets that test one value.
func junction(op Op, parts []*Expr) *Expr {
	var args []*Expr
	positions, sets := map[string]int{}, map[int][]cuts{}
	var add func(parts []*Expr) (decided bool)
	add = func(parts []*Expr) bool {
		for _, part := range parts {
			switch key := part.subjectKey(); {
			case part.isBool(op == Or), part.op == op && add(part.args):
				return true
			case part.isBool(op == And), part.op == op:
			case key == "":
				args = append(args, part)
			default:
				at, seen := positions[key]
				if !seen {
					at, positions[key], args = len(args), len(args), append(args, part)
				}
				sets[at] = append(sets[at], part.set.cuts)
			}
		}
		return false
	}
	if add(parts) {
		return boolConstant(op == Or)
	}
	for at, all := range sets {
		if len(all) > 1 && op == Or {
			args[at] = within(args[at].args[0], union(all))
		} else if len(all) > 1 {
			args[at] = within(args[at].args[0], intersection(all))
		}
	}
	switch {
	case len(args) == 0:
		return boolConstant(op == And)
	case len(args) == 1, !slices.ContainsFunc(args, func(e *Expr) bool { return e.op != Constant }):
		return args[0]
	}
	return (&Expr{op: op, args: args, typ: boolean, required: true}).finished()
}

// subjectKey is the same for sets that test the same value, and empty for all else.
func (e *Expr) subjectKey() string {
	const largest = 8
	if e.op != Within || e.volatile || e.size > largest {
		return ""
	}
	if key := e.args[0].String(); len(key) < longestText {
		return key
	}
	return ""
}

// withoutNulls treats a null constant as false where that cannot change which rows are true.
func withoutNulls(e *Expr) *Expr {
	if e.isNullConstant() {
		return falseConstant
	}
	if e.op == And || e.op == Or {
		if args := mapped(e.args, withoutNulls); !slices.Equal(args, e.args) {
			return junction(e.op, args)
		}
	}
	return e
}

func isNull(e *Expr) *Expr {
	if e.op == Constant {
		return boolConstant(e.isNullConstant())
	}
	test := (&Expr{op: IsNull, args: []*Expr{e}, typ: boolean, cost: 1}).finished()
	test.required = true
	return test
}

func (b *binder) is(n *syntax.Node) (*Expr, error) {
	if n.Text == syntax.IsTrue || n.Text == syntax.IsFalse {
		e, err := b.condition(n.Args[0], n.Text == syntax.IsFalse)
		if err != nil {
			return nil, err
		}
		if e.op == Within && !e.volatile { // An index can serve this form.
			return junction(And, []*Expr{e, not(isNull(e.args[0]))}), nil
		}
		return choice(opCoalesce, nil, []*Expr{e, falseConstant})
	}
	e, err := b.bind(n.Args[0])
	if err != nil {
		return nil, err
	}
	if n.Text == syntax.IsNull || e.class() != cast.Float {
		return isNull(e), nil
	}
	nan, err := call("isnan", e)
	if err != nil {
		return nil, err
	}
	return junction(Or, []*Expr{isNull(e), nan}), nil
}

// compared binds the operands of a predicate. Text in double quotes is a column if it names one and all the
// other operands are constants.
func (b *binder) compared(nodes []*syntax.Node) ([]*Expr, error) {
	quoted := slices.IndexFunc(nodes, func(n *syntax.Node) bool {
		return n.Kind == syntax.Quoted && b.named(n.Text) != nil
	})
	if quoted < 0 {
		return each(nodes, b.operand)
	}
	others, err := each(slices.Delete(slices.Clone(nodes), quoted, quoted+1), b.operand)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(others, func(e *Expr) bool { return e.op != Constant }) {
		return each(nodes, b.operand)
	}
	named, err := jsonAsText(b.named(nodes[quoted].Text))
	return slices.Insert(others, quoted, named), err
}

func (b *binder) predicate(n *syntax.Node) (*Expr, error) {
	args, err := b.compared(n.Args)
	if err != nil {
		return nil, err
	}
	switch n.Text {
	case "between":
		low, err := b.compare(">=", args[0], args[1])
		if err != nil {
			return nil, err
		}
		high, err := b.compare("<=", args[0], args[2])
		if err != nil {
			return nil, err
		}
		return junction(And, []*Expr{low, high}), nil
	case "like":
		return like(args...)
	}
	if _, ok := function.Comparisons[n.Text]; ok && len(args) == 2 {
		return b.compare(n.Text, args[0], args[1])
	}
	return call(n.Text, b.met(args)...)
}

func (b *binder) compare(operator string, left, right *Expr) (*Expr, error) {
	orders := function.Comparisons[operator]
	if cast.Common(left.typ, right.typ) == nil {
		return nil, errs.Invalid.Errorf("cannot compare %s, which is %s, with %s, which is %s", left, left.typ, right,
			right.typ)
	}
	if left.isNullConstant() || right.isNullConstant() {
		return unknownConstant, nil
	}
	if orders == function.Equal && left.class() == cast.Bool && left.op != opRef && right.op == Constant {
		if right.IsTrue() {
			return left, nil
		}
		return not(left), nil
	}
	subject, bound := left, right
	if left.op == Constant && (right.op != Constant || left.literal) {
		subject, bound, orders = right, left, orders.Swapped()
	}
	if bound.op == Constant && (!subject.literal || !bound.literal) {
		if set, err := setOf(subject, orders, bound, b.tree.Pyarrow); set != nil || err != nil {
			return set, err
		}
	}
	if b.tree.Pyarrow {
		operator = function.IEEE + operator
	}
	return call(operator, b.met([]*Expr{left, right})...)
}

// like makes a range of a pattern that only fixes the start, so that an index can serve it.
func like(args ...*Expr) (*Expr, error) {
	e, err := call("like", args...)
	if err != nil || len(args) != 2 || e.op == Constant || args[1].op != Constant || !args[1].required {
		return e, err
	}
	compiled, err := pattern.CompileLike(string(column.BytesAt(args[1].value)(0)), '\\', false)
	if err != nil {
		return nil, err
	}
	switch prefix, alone, ok := compiled.Prefix(); {
	case !ok:
		return e, nil
	case alone:
		return within(e.args[0], cuts{prefix, after(prefix)}), nil
	default:
		return within(e.args[0], startingWith(prefix)), nil
	}
}

// listTest marks a test for constant items, none of them null, as one that an index of labels can serve.
func listTest(name string, args []*Expr) (*Expr, error) {
	e, err := call(name, args...)
	if err != nil || e.op != opCall || e.args[1].op != Constant || !e.args[1].required {
		return e, err
	}
	if labels := e.Labels(); labels.NullN() == 0 && labels.Len() > 0 {
		if e.op = HasAny; name == function.HasAll {
			e.op = HasAll
		}
	}
	return e, nil
}
