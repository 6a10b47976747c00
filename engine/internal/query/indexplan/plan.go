// Package indexplan decides which parts of a filter scalar indices answer, and gets their rows.
//
// Each kind of index plans its own conditions. This package joins their answers, and weighs them against a scan.
// Binding has pushed NOT down to the leaves of a filter, so only the rows where a part is true matter,
// and nulls need no further thought.
package indexplan

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/catalog"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/table"
)

const (
	// A condition that matches more than one row in this many is scanned for.
	largeShare = 4
	// Scanning this many rows costs about as much as one row found through an index.
	scannedPerHit = 32
	// A further condition is looked up if it has at most this many hits for each of the first, or few in all.
	// Otherwise it is cheaper to test the rows.
	hitsPerTest = 16
	fewHits     = 1 << 15
)

// Plan finds rows of one snapshot through indices.
type Plan struct {
	// Residual is the conditions that the rows found must still pass.
	Residual []*expr.Expr

	snapshot *table.Snapshot
	root     node
}

// node is a part of a filter that indices answer.
type node interface {
	known() *facts
	covers(fragment uint32) bool
	// find returns live rows. Those outside the fragments that it covers mean nothing.
	find(ctx context.Context) (rowid.Selection, error)
	String() string
}

// facts are what planning learns of a node.
type facts struct {
	least, most int64 // about how many rows it finds
	covered     int64 // the live rows that it speaks for, at most; all only if it does speak for all
	inexact     bool  // it may give rows that do not match
}

func (f *facts) known() *facts { return f }

func (f *facts) selective() bool { return f.least <= f.covered/largeShare }

type planner struct {
	snapshot *table.Snapshot
	catalog  *catalog.Catalog
	columns  *arrow.Schema

	fragments []*table.Fragment // those to be read
	partial   bool              // they are not all of the snapshot's
	rows      int64             // their live rows
}

// Choose plans a filter, which is bound to some columns, over some fragments. It returns nil if all of it is best
// scanned for. It loads the headers of the segments that cover those, and parts as far as it must to tell.
func Choose(ctx context.Context, snapshot *table.Snapshot, indices *cache.Cache, fragments []*table.Fragment,
	columns *arrow.Schema, filter *expr.Expr,
) (*Plan, error) {
	p, err := newPlanner(ctx, snapshot, indices, fragments, columns)
	if p == nil {
		return nil, err
	}
	root, residual, err := p.conjunction(ctx, filter.Conjuncts())
	if root == nil || err != nil || !root.known().selective() {
		return nil, err
	}
	return &Plan{Residual: residual, snapshot: snapshot, root: root}, nil
}

// newPlanner returns nil for a table without indices.
func newPlanner(ctx context.Context, snapshot *table.Snapshot, indices *cache.Cache, fragments []*table.Fragment,
	columns *arrow.Schema,
) (*planner, error) {
	if len(snapshot.Indices) == 0 {
		return nil, nil
	}
	known, err := catalog.Of(ctx, snapshot, indices)
	if err != nil {
		return nil, err
	}
	p := &planner{snapshot: snapshot, catalog: known, columns: columns}
	p.limitTo(fragments)
	return p, nil
}

// limitTo takes fragments in any order. Those that differ from the snapshot's own are left to a scan.
func (p *planner) limitTo(fragments []*table.Fragment) {
	all := p.snapshot.Fragments
	if len(fragments) == len(all) && (len(all) == 0 || &fragments[0] == &all[0]) {
		p.fragments, p.rows = all, p.snapshot.LiveRows
		return
	}
	own := slices.DeleteFunc(slices.Clone(fragments), func(f *table.Fragment) bool {
		return p.snapshot.Fragment(uint64(f.ID)) != f
	})
	slices.SortFunc(own, func(a, b *table.Fragment) int { return cmp.Compare(a.ID, b.ID) })
	p.fragments = slices.Compact(own)
	p.partial = len(p.fragments) < len(all)
	for _, fragment := range p.fragments {
		p.rows += fragment.LiveRows
	}
}

// Covers reports whether Find speaks for a fragment. For any other, the whole filter must be scanned for.
func (p *Plan) Covers(fragment *table.Fragment) bool {
	return p.snapshot.Fragment(uint64(fragment.ID)) == fragment && p.root.covers(fragment.ID)
}

// Find returns the live rows of the covered fragments that may match. It is safe only from one goroutine at a time.
func (p *Plan) Find(ctx context.Context) (rowid.Selection, error) {
	rows, err := p.root.find(ctx)
	return slices.DeleteFunc(rows, func(part rowid.Selected) bool { return !p.root.covers(part.Fragment) }), err
}

// String names each condition and its index.
func (p *Plan) String() string { return p.root.String() }

// plan returns nil if no index answers a condition.
func (p *planner) plan(ctx context.Context, e *expr.Expr) (node, error) {
	switch e.Op() {
	case expr.And:
		all, residual, err := p.conjunction(ctx, e.Args())
		if all != nil && len(residual) > 0 {
			all.known().inexact = true
		}
		return all, err
	case expr.Or:
		return p.disjunction(ctx, e.Args())
	default:
		return p.condition(ctx, e)
	}
}

func (p *planner) conjunction(ctx context.Context, conditions []*expr.Expr) (all node, residual []*expr.Expr, err error) {
	conditions = p.withoutImplied(conditions)
	planned := make([]node, len(conditions))
	for i, condition := range conditions {
		if planned[i], err = p.plan(ctx, condition); err != nil {
			return nil, nil, err
		}
	}
	all, used := p.intersect(planned)
	for i, condition := range conditions {
		if !slices.Contains(used, planned[i]) || planned[i].known().inexact {
			residual = append(residual, condition)
		}
	}
	return all, residual, nil
}

// withoutImplied drops each IS NOT NULL of a column that another condition compares, as in pyarrow's isin.
func (p *planner) withoutImplied(conditions []*expr.Expr) []*expr.Expr {
	return slices.DeleteFunc(slices.Clone(conditions), func(e *expr.Expr) bool {
		if e.Op() != expr.Not || e.Args()[0].Op() != expr.IsNull {
			return false
		}
		field := p.fieldOf(e.Args()[0].Args()[0])
		return field != nil && slices.ContainsFunc(conditions, func(other *expr.Expr) bool {
			return other.Op() == expr.Within && p.fieldOf(other.Args()[0]) == field
		})
	})
}

// intersect starts from the cheapest of some nodes, which may be nil, and adds those that pay.
func (p *planner) intersect(nodes []node) (all node, used []node) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(n node) bool { return n == nil })
	if len(nodes) == 0 {
		return nil, nil
	}
	slices.SortStableFunc(nodes, func(a, b node) int { return cmp.Compare(p.cost(a.known()), p.cost(b.known())) })
	first := nodes[0]
	used = nodes[:1:1]
	for _, n := range nodes[1:] {
		pays := canProbe(n) || n.known().selective() && n.known().most <= max(hitsPerTest*first.known().most, fewHits)
		if pays && p.coversAllOf(n, first) {
			used = append(used, n)
		}
	}
	if len(used) == 1 {
		return first, used
	}
	return newIntersection(used), used
}

// cost ranks a node as the one to start from.
func (p *planner) cost(f *facts) int64 {
	if !f.selective() {
		return p.rows + f.most
	}
	return min(f.most, f.covered/largeShare) + (p.rows-f.covered)/scannedPerHit
}

func (p *planner) coversAllOf(n, other node) bool {
	return n.known().covered == p.rows ||
		!slices.ContainsFunc(p.fragments, func(f *table.Fragment) bool { return other.covers(f.ID) && !n.covers(f.ID) })
}

func (p *planner) disjunction(ctx context.Context, conditions []*expr.Expr) (node, error) {
	parts := make([]node, len(conditions))
	for i, condition := range conditions {
		var err error
		if parts[i], err = p.plan(ctx, condition); parts[i] == nil || err != nil || !parts[i].known().selective() {
			return nil, err
		}
	}
	return newUnion(parts), nil
}
