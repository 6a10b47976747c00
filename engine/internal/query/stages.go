package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/kernel/fsst"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/schema"
)

// stage is some conditions that all must hold, and the inputs that they are the first to need.
type stage struct {
	conditions []*expr.Expr
	inputs     []int // in reading.reads
	uses       []use // of the inputs
	costly     bool  // its inputs are worth reading for the surviving rows alone, even if many survive
	// onlyNulls says that it only asks whether its one input is null, and that no other stage needs that input.
	onlyNulls bool
}

// use says how a column may be read. The zero value asks for all its plain values.
type use struct {
	codes  bool         // a dictionary's will do
	sought *fsst.Sought // if not nil, the rows that have other texts are dropped, so those need not be decoded
}

// useOf works out how some conditions, which all must hold, need a column.
func useOf(in input, conditions []*expr.Expr) (u use) {
	u.codes = arrow.IsBaseBinary(in.field.Type.ID())
	for _, condition := range conditions {
		u.codes = u.codes || condition.UsesCodes(in.column)
		if texts, whole := condition.Sought(in.column); texts != nil {
			u.sought = &fsst.Sought{Texts: texts, Whole: whole}
		}
	}
	return u
}

// stages orders a filter's conditions so that the cheap ones spare the costly ones rows.
func (r *reading) stages(filter *expr.Expr) []stage {
	if filter == nil {
		return nil
	}
	type weighed struct {
		*expr.Expr
		weight int
	}
	var conditions []weighed
	users := map[int]int{} // by column
	for _, condition := range filter.Conjuncts() {
		weight := condition.Cost()
		for _, ref := range condition.Refs() {
			users[ref.Column]++
			weight += readingWeight(r.reads[r.filterReads[ref.Column]].field)
		}
		conditions = append(conditions, weighed{condition, weight})
	}
	slices.SortStableFunc(conditions, func(a, b weighed) int { return cmp.Compare(a.weight, b.weight) })
	var stages []stage
	loaded := map[int]bool{}
	for _, condition := range conditions {
		var fresh stage
		for _, ref := range condition.Refs() {
			if read := r.filterReads[ref.Column]; !loaded[read] {
				loaded[read], fresh.inputs = true, append(fresh.inputs, read)
				fresh.costly = fresh.costly || readingWeight(r.reads[read].field) > narrowWeight
			}
		}
		// Where each read waits for a reply, one round of them is quicker than the fewest bytes.
		joins := fresh.inputs == nil || r.snapshot.Remote() && !fresh.costly
		if fresh.inputs == nil && condition.HasManyAlternatives() {
			joins = false // Only between stages are the few rows that are left picked out.
		}
		if last := len(stages) - 1; last >= 0 && joins {
			stages[last].inputs = append(stages[last].inputs, fresh.inputs...)
		} else {
			stages = append(stages, fresh)
		}
		stages[len(stages)-1].conditions = append(stages[len(stages)-1].conditions, condition.Expr)
	}
	for i, own := range stages {
		if ref, ok := nullTested(own.conditions[0]); ok && len(own.conditions) == 1 {
			stages[i].onlyNulls = users[ref.Column] == 1
		}
		for _, read := range own.inputs {
			stages[i].uses = append(stages[i].uses, useOf(r.reads[read], own.conditions))
		}
	}
	return stages
}

// nullTested returns the whole column of an IS NULL or an IS NOT NULL.
func nullTested(condition *expr.Expr) (expr.Ref, bool) {
	if condition.Op() == expr.Not {
		condition = condition.Args()[0]
	}
	if condition.Op() != expr.IsNull {
		return expr.Ref{}, false
	}
	ref, ok := condition.Args()[0].AsRef()
	return ref, ok && len(ref.Path) == 0
}

const narrowWeight = 2

func readingWeight(field *schema.Field) int {
	if bits, fixed := schema.FixedBits(field.Type); fixed {
		return bits / 64
	}
	return 8
}

// survivors is the rows of a piece that are still in the running, and the columns read for them so far.
type survivors struct {
	rows    encoding.Rows
	picks   []uint32 // pooled, if rows has picks of its own
	passing []byte   // a pooled bitmap over rows; nil if all pass
	count   int
	columns []arrow.Array // numbered as in the scope
	// postponed is the conditions that failed on a row, which a later one may yet drop.
	postponed []*expr.Expr
}

func (s *survivors) free() {
	mem.FreeOf(s.picks)
	mem.Free(s.passing)
	column.Release(s.columns)
}

// narrow drops the rows that fail some conditions, whose inputs are loaded. Conditions run cheapest first and not
// as written, so one that cannot be computed waits for the others, which may be what guards it.
func (s *survivors) narrow(ctx context.Context, conditions []*expr.Expr, mayPostpone bool) error {
	n := s.rows.Len()
	if s.passing == nil {
		s.passing = column.NewBitmap(nil, 0, n)
	}
	for _, condition := range conditions {
		switch err := condition.Narrow(ctx, s.columns, n, s.passing); {
		case err == nil:
		case mayPostpone && errs.KindOf(err) == errs.Invalid:
			s.postponed = append(s.postponed, condition)
		default:
			return err
		}
	}
	s.count = column.CountBits(s.passing, n)
	return nil
}

// worthCompacting reports whether picking the survivors costs less than decoding every row.
func (s *survivors) worthCompacting(next *stage) bool {
	return s.count*32 < s.rows.Len() || next.costly && s.count*3 < s.rows.Len()
}

// compact makes rows and columns hold only the survivors.
func (s *survivors) compact() error {
	if s.passing == nil {
		return nil
	}
	defer func() {
		mem.Free(s.passing)
		s.passing = nil
	}()
	if s.count == s.rows.Len() {
		return nil
	}
	picks := column.Indices(s.passing, s.rows.Len(), mem.AllocOf[uint32](s.count)[:0])
	var err error
	for i, all := range s.columns {
		if all != nil && err == nil {
			s.columns[i], err = column.Take(all, picks)
			all.Release()
		}
	}
	shift := s.rows.Start()
	if !s.rows.IsSpan() {
		for i, pick := range picks {
			picks[i] = uint32(s.rows.At(int(pick)))
		}
		shift = 0
	}
	mem.FreeOf(s.picks)
	s.picks, s.rows = picks, encoding.Picked(picks, shift)
	return err
}
