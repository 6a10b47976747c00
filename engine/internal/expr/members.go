package expr

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/function"
	"lance_go/engine/internal/expr/syntax"
	"lance_go/engine/internal/mem"
)

// in binds SQL's IN.
func (b *binder) in(n *syntax.Node) (*Expr, error) {
	if members := plainLiterals(n.Args[1:]); members != nil {
		defer members.Release()
		args, err := b.compared(n.Args[:2])
		if err != nil {
			return nil, err
		}
		if test := among(args[0], members); test != nil {
			return test, nil
		}
	}
	args, err := b.compared(n.Args)
	if err != nil {
		return nil, err
	}
	parts := make([]*Expr, len(args)-1)
	for i, member := range args[1:] {
		if parts[i], err = b.compare("=", args[0], member); err != nil {
			return b.checked(n.Args[i+1], nil, err)
		}
	}
	return anyOf(args[0], parts), nil
}

// inSet binds pyarrow's is_in, which is never null, and finds NaN.
func (b *binder) inSet(n *syntax.Node) (*Expr, error) {
	subject, err := b.operand(n.Args[0])
	if err != nil {
		return nil, err
	}
	members, err := storable(n.Args[1].Value)
	if err != nil {
		return nil, err
	}
	if cast.Common(subject.typ, members.DataType()) == nil {
		return nil, errs.Unsupported.Errorf("looking for %s in a set of %s is not built in", subject.typ,
			members.DataType())
	}
	test := among(subject, members)
	if test == nil {
		if test, err = equalsAny(subject, members); err != nil {
			return nil, err
		}
	}
	if members.NullN() > 0 && n.Args[2].Text == "true" {
		return junction(Or, []*Expr{test, isNull(subject)}), nil
	}
	return junction(And, []*Expr{test, not(isNull(subject))}), nil
}

// equalsAny is among for any types that can be compared.
func equalsAny(subject *Expr, members arrow.Array) (*Expr, error) {
	var parts []*Expr
	for i := range members.Len() {
		if member := constant(array.NewSlice(members, int64(i), int64(i+1))); !member.isNullConstant() && subject.class() != cast.Null {
			part, err := setOf(subject, function.Equal, member, false)
			if part == nil && err == nil {
				part, err = call("=", subject, member)
			}
			if err != nil {
				return nil, err
			}
			parts = append(parts, part)
		}
	}
	return anyOf(subject, parts), nil
}

// anyOf is the OR of tests of one subject, whose sets fuse whatever its size.
func anyOf(subject *Expr, parts []*Expr) *Expr {
	var sets []cuts
	rest := slices.DeleteFunc(parts, func(part *Expr) bool {
		fused := part.op == Within && part.args[0] == subject
		if fused {
			sets = append(sets, part.set.cuts)
		}
		return fused
	})
	if sets != nil {
		rest = append(rest, within(subject, union(sets)))
	}
	return junction(Or, rest)
}

// plainLiterals returns a list of bigints or of texts as one array, and nil for any other list.
func plainLiterals(nodes []*syntax.Node) arrow.Array {
	if len(nodes) == 0 || slices.ContainsFunc(nodes, func(n *syntax.Node) bool { return n.Kind != nodes[0].Kind }) {
		return nil
	}
	switch nodes[0].Kind {
	case syntax.String:
		texts := column.NewStringBuilder(arrow.BinaryTypes.LargeString, len(nodes))
		for _, n := range nodes {
			texts.Append([]byte(n.Text))
		}
		values, _ := texts.Array() // Large offsets cannot overflow.
		return values
	case syntax.Number:
		numbers := mem.AllocOf[int64](len(nodes))
		for i, n := range nodes {
			var err error
			if numbers[i], err = strconv.ParseInt(n.Text, 10, 64); err != nil {
				mem.FreeOf(numbers)
				return nil
			}
		}
		return (&column.Parts{Type: arrow.PrimitiveTypes.Int64, Rows: len(nodes), Values: mem.Bytes(numbers)}).Array()
	}
	return nil
}

// among tests whether a subject is one of the members that are not null, without making an expression of each. It gives
// nil for types whose members must be compared one by one.
func among(subject *Expr, members arrow.Array) *Expr {
	var set cuts
	switch class, given := subject.class(), members.DataType(); {
	case subject.op == Constant:
		return nil
	case arrow.IsBaseBinary(subject.typ.ID()) && arrow.IsBaseBinary(given.ID()):
		set = textPoints(members)
	case class.IsTemporal() && arrow.TypeEqual(given, subject.typ):
		set = wordPoints(members)
	case class == cast.Integer && cast.ClassOf(given) == cast.Integer:
		held, err := cast.To(members, subject.typ, cast.Options{Try: true}) // What the type cannot hold becomes null.
		if err != nil {
			return nil
		}
		defer held.Release()
		set = wordPoints(held)
	default:
		return nil
	}
	if times := byYears(subject, set); times != nil {
		return times
	}
	return within(subject, set)
}

func textPoints(members arrow.Array) cuts {
	texts, points := column.TextsOf(members), make(cuts, 0, 2*members.Len())
	for row := range members.Len() {
		if members.IsValid(row) {
			past := after(string(texts.At(row)))
			points = append(points, past[:len(past)-1], past)
		}
	}
	return union([]cuts{points})
}

func wordPoints(members arrow.Array) cuts {
	words := make([]uint64, members.Len())
	column.OrderWords(members, words)
	valid := words[:0]
	for row, word := range words {
		if members.IsValid(row) {
			valid = append(valid, word)
		}
	}
	slices.Sort(valid)
	valid = slices.Compact(valid)
	// All cuts share one string, of each key and a zero byte.
	joined := make([]byte, 0, 9*len(valid))
	for _, word := range valid {
		joined = append(binary.BigEndian.AppendUint64(joined, word), 0)
	}
	points := make(cuts, 0, 2*len(valid))
	for rest := string(joined); rest != ""; rest = rest[9:] {
		points = append(points, rest[:8], rest[:9])
	}
	return points
}
