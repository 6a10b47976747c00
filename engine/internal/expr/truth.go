package expr

import (
	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
)

// truth is a condition's outcome in three-valued logic, as two bitmaps from mem that have no bit in common.
type truth struct {
	yes     []byte
	unknown []byte // may be nil
}

func (t truth) free() {
	mem.Free(t.yes)
	mem.Free(t.unknown)
}

// array hands the bitmaps over to a boolean array.
func (t truth) array(rows int) arrow.Array {
	if t.unknown != nil {
		column.InvertBits(t.unknown, rows)
	}
	parts := column.Parts{Type: boolean, Rows: rows, Values: t.yes, Validity: t.unknown}
	return parts.Array()
}

func (t truth) negate(rows int) {
	column.InvertBits(t.yes, rows)
	if t.unknown != nil {
		column.AndNotBits(t.yes, t.unknown)
	}
}

// truthOf takes over a bitmap, and makes it unknown where an array is null.
func truthOf(yes []byte, a arrow.Array) truth {
	if a.NullN() == 0 {
		return truth{yes: yes}
	}
	unknown := column.ValidRows(a)
	column.AndBits(yes, unknown)
	column.InvertBits(unknown, a.Len())
	return truth{yes, unknown}
}

func (v *evaluator) truth(e *Expr, live []byte) (truth, error) {
	if err := v.step(); err != nil {
		return truth{}, err
	}
	if coded := v.codedSource(e, live); coded != nil {
		if t, ok := v.truthByEntry(e, coded); ok {
			return t, nil
		}
	}
	switch e.op {
	case And, Or:
		return v.junction(e, live)
	case Not:
		t, err := v.truth(e.args[0], live)
		if err == nil {
			t.negate(v.rows)
		}
		return t, err
	case IsNull, Within:
		return v.test(e, live)
	}
	value, err := v.allRows(e, live)
	if err != nil {
		return truth{}, err
	}
	defer value.Release()
	return truthOf(column.TrueRows(value), value), nil
}

// allRows is value, with a constant repeated.
func (v *evaluator) allRows(e *Expr, live []byte) (arrow.Array, error) {
	value, err := v.value(e, live)
	if err != nil || value.Len() == v.rows {
		return value, err
	}
	defer value.Release()
	return column.Repeat(value, v.rows)
}

func (v *evaluator) test(e *Expr, live []byte) (truth, error) {
	subject, err := plain(v.allRows(e.args[0], live))
	if err != nil {
		return truth{}, err
	}
	defer subject.Release()
	if e.op == IsNull {
		nulls := column.ValidRows(subject)
		column.InvertBits(nulls, v.rows)
		return truth{yes: nulls}, nil
	}
	yes := mem.Alloc(len(live))
	e.set.matcherFor(subject.DataType())(subject, yes)
	return truthOf(yes, subject), nil
}

// junction evaluates each operand only for the rows that are still open: not yet false for AND, or true for OR.
func (v *evaluator) junction(e *Expr, live []byte) (truth, error) {
	all := truth{yes: column.NewBitmap(live, 0, v.rows)}
	open := all.yes
	for i := 0; i < len(e.args) && column.AnyBit(open); i++ {
		t, err := v.truth(e.args[i], open)
		if err != nil {
			all.free()
			return truth{}, err
		}
		if e.op == Or {
			column.AndNotBits(open, t.yes)
		} else {
			if t.unknown != nil {
				column.OrBits(t.yes, t.unknown)
			}
			column.AndBits(open, t.yes)
		}
		if all.unknown == nil {
			all.unknown, t.unknown = t.unknown, nil
		} else if t.unknown != nil {
			column.OrBits(all.unknown, t.unknown)
		}
		t.free()
	}
	if all.unknown != nil {
		column.AndBits(all.unknown, open)
	}
	if e.op == Or {
		column.InvertBits(all.yes, v.rows)
	} else if all.unknown != nil {
		column.AndNotBits(all.yes, all.unknown)
	}
	return all, nil
}
