package query

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/query/indexplan"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/rowid/rowset"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/table"
)

// candidates is what a scan knows of its rows before it reads any column.
type candidates struct {
	only *rowid.Selection // if not nil, no other row counts
	// lookup, if not nil, has found the rows that may pass in the fragments that it covers.
	lookup *lookupNode
	found  rowid.Selection
}

// candidates runs the scan's children. If among is not nil, no other rows count.
func (s *scanNode) candidates(ctx context.Context, among *rowid.Selection) (known candidates, err error) {
	known.only, known.lookup = among, s.lookup
	for _, set := range s.sets {
		rows, err := rowsOf(ctx, set)
		if err != nil {
			return candidates{}, err
		}
		if known.only != nil {
			rows = rows.Intersect(*known.only)
		}
		known.only = &rows
	}
	if s.lookup != nil {
		known.found, err = rowsOf(ctx, s.lookup)
	}
	if known.only != nil {
		known.found = known.found.Intersect(*known.only)
	}
	return known, err
}

func (c *candidates) any() bool { return c.only != nil || c.lookup != nil }

// most bounds the number of rows that are listed.
func (c *candidates) most() int64 {
	if c.lookup == nil {
		return c.only.Len()
	}
	return c.found.Len()
}

// of returns a fragment's candidates if they are listed. If they were looked up, only the residual is left to test.
func (c *candidates) of(f *table.Fragment) (offsets []uint32, listed, lookedUp bool) {
	switch {
	case c.lookup != nil && c.lookup.plan.Covers(f):
		return c.found.Offsets(f.ID), true, true
	case c.only != nil:
		return c.only.Offsets(f.ID), true, false
	}
	return nil, false, false
}

// lookupNode asks scalar indices about a filter.
type lookupNode struct {
	*meter
	plan     *indexplan.Plan
	residual *expr.Expr // what the rows found must still meet, or nil
}

func (n *lookupNode) describe() string {
	text := "ScalarIndexQuery: query=" + n.plan.String()
	if n.residual != nil {
		text += ", refine_filter=" + n.residual.String()
	}
	return text
}

func (n *lookupNode) children() []node { return nil }

func (n *lookupNode) rows(ctx context.Context) (rowid.Selection, error) { return n.plan.Find(ctx) }

// tallyNode has scalar indices count the rows of some fragments that pass a filter.
type tallyNode struct {
	*meter
	plan      *indexplan.Tally
	fragments []*table.Fragment
}

func (n *tallyNode) describe() string { return "ScalarIndexQuery: query=" + n.plan.String() }
func (n *tallyNode) children() []node { return nil }

func (n *tallyNode) count(ctx context.Context) (int64, error) {
	var total atomic.Int64
	err := n.measure(ctx, func(ctx context.Context) (int64, error) {
		err := sched.InTurn(ctx, len(n.fragments), func(ctx context.Context, i int) error {
			rows, err := n.plan.Count(ctx, n.fragments[i])
			total.Add(rows)
			return err
		})
		return total.Load(), err
	})
	return total.Load(), err
}

// textMatches is the rows that a text search finds, without their ranks.
type textMatches struct{ *textSearchNode }

func (n *textMatches) rows(ctx context.Context) (rowid.Selection, error) {
	found, err := n.hits(ctx)
	found.release()
	if n.elements { // A row may match in several.
		slices.Sort(found.addresses)
		found.addresses = slices.Compact(found.addresses)
	}
	return rowid.SelectionOf(found.addresses), err
}

// givenRows is the live rows among some that the request names by their ids.
type givenRows struct {
	*meter
	plan *Plan
	ids  *rowset.Set
}

func (n *givenRows) describe() string { return fmt.Sprintf("RowSet: row_ids=%d", n.ids.Len()) }
func (n *givenRows) children() []node { return nil }

func (n *givenRows) rows(ctx context.Context) (rowid.Selection, error) {
	ids := n.ids.Append(nil)
	if !n.plan.source.Snapshot.StableRowIDs() { // A set may have been made for another version.
		ids = slices.DeleteFunc(ids, func(address uint64) bool { return n.plan.home(address) == nil })
	}
	addresses, err := n.plan.locate(ctx, IDs, ids)
	if err != nil {
		return nil, err
	}
	return rowid.SelectionOf(addresses), nil
}
