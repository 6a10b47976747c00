package indexplan

import (
	"context"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/catalog"
	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/table/indexkind"
)

// A condition is tallied if it has at most so many sets in a segment.
const mostTalliedSets = 128

// Tally counts the rows that pass a filter by joining bitmaps. It lists none, so it beats a scan however many pass.
type Tally struct {
	snapshot *table.Snapshot
	root     node // of look-ups that have their sets, intersections and unions
}

// ChooseTally is Choose for a count. It returns nil unless indices of bitmaps answer the whole filter exactly.
func ChooseTally(ctx context.Context, snapshot *table.Snapshot, indices *cache.Cache, fragments []*table.Fragment,
	columns *arrow.Schema, filter *expr.Expr,
) (*Tally, error) {
	p, err := newPlanner(ctx, snapshot, indices, fragments, columns)
	if p == nil {
		return nil, err
	}
	plan := p.planTally(ctx, filter)
	if plan == nil {
		return nil, nil
	}
	root, err := plan()
	if root == nil || err != nil {
		return nil, ignoreUnsupported(err)
	}
	return &Tally{snapshot, root}, nil
}

// ignoreUnsupported leaves the warning to Choose.
func ignoreUnsupported(err error) error {
	if errs.KindOf(err) == errs.Unsupported {
		return nil
	}
	return err
}

// A loader reads what a node needs. It returns nil if that proves too much.
type loader func() (node, error)

// planTally returns nil if a filter cannot be tallied. It reads no index, so such a filter costs nothing.
func (p *planner) planTally(ctx context.Context, e *expr.Expr) loader {
	var parts []loader
	switch e.Op() {
	case expr.And:
		for _, condition := range p.withoutImplied(e.Args()) {
			parts = append(parts, p.planTally(ctx, condition))
		}
	case expr.Or:
		for _, condition := range e.Args() {
			parts = append(parts, p.planTally(ctx, condition))
		}
	default:
		return p.planTallyOfColumn(ctx, e)
	}
	if slices.ContainsFunc(parts, func(part loader) bool { return part == nil }) {
		return nil
	}
	return func() (node, error) {
		nodes, err := loadAll(parts)
		switch {
		case nodes == nil:
			return nil, err
		case len(nodes) == 1:
			return nodes[0], nil
		case e.Op() == expr.Or:
			return newUnion(nodes), nil
		}
		return newIntersection(nodes), nil
	}
}

func loadAll(parts []loader) (nodes []node, err error) {
	for _, load := range parts {
		n, err := load()
		if n == nil || err != nil {
			return nil, err
		}
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func (p *planner) planTallyOfColumn(ctx context.Context, condition *expr.Expr) loader {
	refs := condition.Refs()
	if len(refs) != 1 {
		return nil
	}
	shares := p.sharesOn(ctx, p.fieldAt(refs[0]))
	at := slices.IndexFunc(shares, func(s share) bool {
		kind := s.index.Kind.Info()
		hasIDs := slices.ContainsFunc(s.segments, func(s *catalog.Segment) bool { return !s.HoldsAddresses })
		return (kind == indexkind.Bitmap || kind == indexkind.LabelList) && !hasIDs
	})
	if at < 0 {
		return nil
	}
	s := shares[at]
	answer, err := s.index.Kind.(index.ScalarKind).Plan(s.segments[0].Segment, condition)
	if err != nil || answer == nil || !answer.Exact || answer.Negated { // Choose meets the same error.
		return nil
	}
	parts := make([]loader, len(answer.Queries))
	for i, query := range answer.Queries {
		parts[i] = func() (node, error) { return loadSets(ctx, s, condition, query) }
	}
	return func() (node, error) {
		nodes, err := loadAll(parts)
		if nodes == nil {
			return nil, err
		}
		return &allQueries{newIntersection(nodes)}, nil
	}
}

func loadSets(ctx context.Context, s share, condition *expr.Expr, query index.Query) (node, error) {
	n := &lookup{share: s, condition: condition}
	for _, segment := range s.segments {
		search, err := query.Search(ctx, segment.Segment)
		if err != nil {
			return nil, err
		}
		if ofSets, ok := search.(index.SetSearch); !ok || ofSets.Sets() > mostTalliedSets {
			return nil, nil
		}
		hits, err := search.Find(ctx)
		if err != nil {
			return nil, err
		}
		n.sets = append(n.sets, hits.Sets)
	}
	return n, nil
}

// Covers reports whether Count speaks for a fragment.
func (t *Tally) Covers(fragment *table.Fragment) bool {
	return t.snapshot.Fragment(uint64(fragment.ID)) == fragment && t.root.covers(fragment.ID)
}

// String names each condition and its index.
func (t *Tally) String() string { return t.root.String() }

// Count returns how many live rows of a covered fragment pass.
func (t *Tally) Count(ctx context.Context, fragment *table.Fragment) (rows int64, err error) {
	passing := mem.View[uint64](mem.Zeroed(8 * int((fragment.PhysicalRows+63)/64)))
	defer mem.FreeOf(passing)
	if err := mark(t.root, fragment, passing); err != nil {
		return 0, err
	}
	for _, word := range passing {
		rows += int64(bits.OnesCount64(word))
	}
	if rows == 0 || fragment.LiveRows == fragment.PhysicalRows {
		return rows, nil
	}
	dead, err := t.snapshot.Deletions(ctx, fragment.Wire)
	for i, word := range dead.Words()[:min(len(dead.Words()), len(passing))] {
		rows -= int64(bits.OnesCount64(word & passing[i]))
	}
	return rows, err
}

// mark sets the bits of those rows of a fragment that a node finds, dead ones included.
func mark(n node, fragment *table.Fragment, words []uint64) error {
	switch n := n.(type) {
	case *lookup:
		segment := n.segmentOf(fragment.ID)
		return n.segments[segment].Mark(n.sets[segment], fragment, words)
	case *union:
		for _, part := range n.parts {
			if err := mark(part, fragment, words); err != nil {
				return err
			}
		}
		return nil
	case *allQueries:
		return markCommon(n.parts, fragment, words)
	}
	return markCommon(n.(*intersection).parts, fragment, words)
}

func markCommon(parts []node, fragment *table.Fragment, words []uint64) error {
	if len(parts) == 1 {
		return mark(parts[0], fragment, words)
	}
	common, own := mem.Zeroed(8*len(words)), mem.Alloc(8*len(words))
	defer mem.Free(common)
	defer mem.Free(own)
	err := mark(parts[0], fragment, mem.View[uint64](common))
	for i := 1; i < len(parts) && err == nil; i++ {
		clear(own)
		err = mark(parts[i], fragment, mem.View[uint64](own))
		column.AndBits(common, own)
	}
	column.OrBits(mem.Bytes(words), common)
	return err
}
