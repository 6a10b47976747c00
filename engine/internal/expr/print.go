package expr

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/cast"
)

// longestText is about where String stops.
const longestText = 1000

// String spells the expression as it will run, much like SQL, for plans and messages.
func (e *Expr) String() string {
	var p printer
	p.expr(e)
	if p.full() {
		return strings.ToValidUTF8(p.String()[:longestText], "") + "..."
	}
	return p.String()
}

type printer struct{ strings.Builder }

func (p *printer) full() bool { return p.Len() > longestText }

// write takes text and expressions.
func (p *printer) write(parts ...any) {
	for _, part := range parts {
		if e, ok := part.(*Expr); ok {
			p.operand(e)
		} else {
			p.WriteString(part.(string))
		}
	}
}

func (p *printer) operand(e *Expr) {
	if e.op >= And && e.op <= Within || e.op == opCall && isOperator(e.name) {
		p.WriteByte('(')
		defer p.WriteByte(')')
	}
	p.expr(e)
}

func (p *printer) list(args []*Expr, separator string, item func(*Expr)) {
	for i := 0; i < len(args) && !p.full(); i++ {
		if i > 0 {
			p.WriteString(separator)
		}
		item(args[i])
	}
}

func (p *printer) expr(e *Expr) {
	if p.full() {
		return
	}
	condition := func(e *Expr) {
		if e.op == And || e.op == Or {
			p.operand(e)
		} else {
			p.expr(e)
		}
	}
	switch e.op {
	case Constant:
		p.value(e.value, 0)
	case opRef:
		p.name(strings.TrimSuffix(e.field.Name, strings.Join(append([]string{""}, e.ref.Path...), ".")))
		for _, name := range e.ref.Path {
			p.WriteByte('.')
			p.name(name)
		}
	case opMember:
		p.write(e.args[0], ".")
		p.name(e.name)
	case And:
		p.list(e.args, " AND ", condition)
	case Or:
		p.list(e.args, " OR ", condition)
	case Not:
		p.write("NOT ", e.args[0])
	case IsNull:
		p.write(e.args[0], " IS NULL")
	case Within:
		p.within(e)
	case opCast:
		if e.options.Try {
			p.WriteString("TRY_")
		}
		p.write("CAST(", e.args[0], " AS ", e.typ.String(), ")")
	case opCase:
		last := len(e.args) / 2
		p.WriteString("CASE")
		for i := 0; i < last && !p.full(); i++ {
			p.write(" WHEN ", e.args[last+1+i], " THEN ", e.args[i])
		}
		p.write(" ELSE ", e.args[last], " END")
	case opCoalesce:
		p.call("coalesce", e.args)
	default:
		p.call(e.name, e.args)
	}
}

func (p *printer) call(name string, args []*Expr) {
	if isOperator(name) {
		p.list(args, " "+name+" ", p.operand)
		return
	}
	p.write(name, "(")
	p.list(args, ", ", p.expr)
	p.WriteByte(')')
}

func (p *printer) name(name string) {
	odd := func(r rune) bool { return r != '_' && (r|0x20 < 'a' || r|0x20 > 'z') && (r < '0' || r > '9') }
	if name == "" || name[0] <= '9' || strings.ContainsFunc(name, odd) {
		name = QuoteName(name)
	}
	p.WriteString(name)
}

func (p *printer) value(a arrow.Array, row int) {
	switch class := cast.ClassOf(a.DataType()); {
	case class == cast.Null || a.IsNull(row):
		p.WriteString("NULL")
	case class == cast.Binary:
		fmt.Fprintf(p, "X'%.1000x'", column.BytesAt(a)(row))
	case class == cast.Text || class.IsTemporal():
		p.write("'", strings.ReplaceAll(strings.ToValidUTF8(cast.Describe(a, row), "\uFFFD"), "'", "''"), "'")
	default:
		p.WriteString(cast.Describe(a, row))
	}
}

func (p *printer) within(e *Expr) {
	subject, set := e.args[0], e.set.cuts
	if len(set)%2 == 1 && len(set) > 1 && set[0] == "" {
		p.write("NOT ", not(e))
		return
	}
	bounds, ranges := within(subject, set[:min(len(set), longestText)]).Ranges()
	defer bounds.Release()
	side := func(operator string, open bool, row int) {
		if !open {
			operator += "="
		}
		p.write(subject, " ", operator, " ")
		p.value(bounds, row)
	}
	points := len(ranges) != 1
	for _, r := range ranges {
		points = points && r.Low == r.High && r.Low >= 0
	}
	separator := " OR "
	if points {
		separator = ", "
		p.write(subject, " IN (")
		defer p.WriteByte(')')
	} else if len(ranges) > 1 {
		p.WriteByte('(')
		defer p.WriteByte(')')
	}
	for i := 0; i < len(ranges) && !p.full(); i++ {
		if i > 0 {
			p.WriteString(separator)
		}
		switch r := ranges[i]; {
		case points:
			p.value(bounds, r.Low)
		case r.Low < 0 && r.High < 0:
			p.write(subject, " = ", subject)
		case r.Low == r.High:
			side("", false, r.Low)
		case r.Low < 0:
			side("<", r.HighOpen, r.High)
		default:
			side(">", r.LowOpen, r.Low)
			if r.High >= 0 {
				p.WriteString(" AND ")
				side("<", r.HighOpen, r.High)
			}
		}
	}
}

// QuoteName writes any name of a column in SQL.
func QuoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
