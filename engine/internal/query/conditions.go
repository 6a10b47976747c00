package query

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/rowid/rowset"
	"lance_go/engine/internal/table"
)

// condition is what a row must meet. Each part may be nil.
type condition struct {
	filter *expr.Expr
	text   *textSearch
	rows   *rowset.Set // of row ids
}

func (c condition) none() bool { return c == condition{} }

// conditions is all that a request asks of its rows, by when it is tested. Without a search, all of it comes before.
type conditions struct {
	before, after condition
	onScores      *expr.Expr // names a search's score or distance, and so comes last
}

func (p *Plan) bindConditions(ctx context.Context) error {
	r, c := &p.request, &p.conditions
	filter, err := p.scope.bindFilter(r.Filter)
	if err != nil {
		return err
	}
	written := &c.before
	if r.searches() {
		filter, c.onScores = p.scope.splitByScores(filter)
		if r.Postfilter {
			written = &c.after
		}
	}
	written.filter = filter
	c.before.rows, c.before.filter = r.Rows, both(c.before.filter, r.Condition)
	if r.ExceptRows != nil {
		c.before.filter = both(c.before.filter, p.scope.notAmong(r.ExceptRows))
	}
	if c.before.filter != nil && c.before.rows == nil && p.readsStoredRows() {
		c.before.filter, c.before.rows = p.scope.splitByRowIDs(c.before.filter)
	}
	if r.TextFilter != nil {
		written.text, err = p.bindText(ctx, r.TextFilter)
	}
	return err
}

// readsStoredRows is false for deleted rows and for fragments that the caller made, which the table's ids do not find.
func (p *Plan) readsStoredRows() bool {
	isForeign := func(f *table.Fragment) bool { return p.source.Snapshot.Fragment(uint64(f.ID)) != f }
	return !p.request.WithDeleted && !slices.ContainsFunc(p.request.Fragments, isForeign)
}

// both joins two conditions that may be nil.
func both(a, b *expr.Expr) *expr.Expr {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return expr.AllOf(a, b)
}

// bindFilter returns nil for an empty filter.
func (s *scope) bindFilter(filter Filter) (*expr.Expr, error) {
	if filter.Arrow == nil && strings.TrimSpace(filter.SQL) == "" {
		return nil, nil
	}
	parse := func() (*expr.Tree, error) { return expr.ParseSQL(filter.SQL) }
	if filter.Arrow != nil {
		parse = func() (*expr.Tree, error) { return expr.ParseArrow(filter.Arrow) }
	}
	tree, err := parse()
	if err != nil {
		return nil, err
	}
	return expr.BindFilter(tree, s.bindable())
}

// splitByScores parts a filter into what can be tested without a search's scores, and the rest. Any may be nil.
func (s *scope) splitByScores(filter *expr.Expr) (onTable, onScores *expr.Expr) {
	isScore := func(ref expr.Ref) bool { return ref.Column >= s.stored() }
	if filter == nil || !slices.ContainsFunc(filter.Refs(), isScore) {
		return filter, nil
	}
	var early, late []*expr.Expr
	for _, part := range filter.Conjuncts() {
		if slices.ContainsFunc(part.Refs(), isScore) {
			late = append(late, part)
		} else {
			early = append(early, part)
		}
	}
	if early != nil {
		onTable = expr.AllOf(early...)
	}
	return onTable, expr.AllOf(late...)
}

// splitByRowIDs takes a list of row ids out of a filter, since their rows are found without a scan. Either may be nil.
func (s *scope) splitByRowIDs(filter *expr.Expr) (rest *expr.Expr, ids *rowset.Set) {
	parts := filter.Conjuncts()
	for at, part := range parts {
		if ids = s.listedRowIDs(part); ids == nil {
			continue
		}
		if others := slices.Delete(parts, at, at+1); len(others) > 0 {
			rest = expr.AllOf(others...)
		}
		return rest, ids
	}
	return filter, nil
}

func (s *scope) listedRowIDs(e *expr.Expr) *rowset.Set {
	if e.Op() != expr.Within {
		return nil
	}
	if ref, ok := e.Args()[0].AsRef(); !ok || ref.Column != s.system(RowID) {
		return nil
	}
	bounds, ranges := e.Ranges()
	defer bounds.Release()
	if slices.ContainsFunc(ranges, func(r expr.Range) bool { return r.Low < 0 || r != expr.Range{Low: r.Low, High: r.Low} }) {
		return nil
	}
	var ids rowset.Builder
	ids.Add(column.Values[uint64](bounds))
	return ids.Set()
}

// notAmong is true for the rows whose ids a set lacks.
func (s *scope) notAmong(ids *rowset.Set) *expr.Expr {
	at := s.system(RowID)
	id := expr.Column(at, s.bindable().Field(at))
	return expr.Test("not_blocked", []*expr.Expr{id}, func(args []arrow.Array, passing []byte) {
		for row, id := range column.Values[uint64](args[0]) {
			if !ids.Has(id) {
				column.SetBit(passing, row)
			}
		}
	})
}
