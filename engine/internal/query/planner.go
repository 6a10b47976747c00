package query

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/query/indexplan"
	"lance_go/engine/internal/spill"
	"lance_go/engine/internal/table"
)

// Up to this many rows, the first of a sort or those past a large offset, are found without their columns, and then fetched.
const mostRowsFetchedLate = 1 << 14

// planner makes the tree for one run of a plan. Every choice of strategy that needs no rows is made here.
type planner struct {
	*Plan
	analyze bool // the nodes get meters
}

func (p planner) meter() *meter {
	if p.analyze {
		return &meter{}
	}
	return nil
}

// batches plans the request's result.
func (p planner) batches(ctx context.Context) (root batchNode, err error) {
	switch {
	case p.sortKeys != nil:
		root, err = p.sorted(ctx)
	case p.request.searches():
		root, err = p.found(ctx, p.request.window())
	default:
		root, err = p.scanned(ctx, p.request.window())
	}
	if err == nil && p.request.StrictBatchSize {
		root = &fillNode{p.meter(), root, p.sizes.batchRows}
	}
	return root, err
}

// count plans the number of rows in the request's result.
func (p planner) count(ctx context.Context) (root *countNode, err error) {
	root = &countNode{meter: p.meter(), window: p.request.window()}
	switch {
	case p.request.searches():
		root.search, err = p.search(ctx)
	case !p.conditions.before.none() || p.request.WithDeleted:
		err = p.countMatches(ctx, root)
	case p.request.Fragments == nil:
		root.known = p.source.Snapshot.LiveRows
	default:
		for _, f := range p.fragments {
			root.known += f.LiveRows
		}
	}
	return root, err
}

// countMatches leaves to a scan only the fragments that indices cannot tally.
func (p planner) countMatches(ctx context.Context, root *countNode) (err error) {
	var tally *indexplan.Tally
	c := p.conditions.before
	if c.filter != nil && c.rows == nil && c.text == nil && !p.request.NoIndex && !p.request.WithDeleted {
		in := p.source
		tally, err = indexplan.ChooseTally(ctx, in.Snapshot, in.Indices, p.fragments, p.scope.bindable(), c.filter)
	}
	if err != nil {
		return err
	}
	if tally == nil {
		root.scan, err = p.matches(ctx)
		return err
	}
	root.tally = &tallyNode{meter: p.meter(), plan: tally}
	var rest []*table.Fragment
	for _, f := range p.fragments {
		if tally.Covers(f) {
			root.tally.fragments = append(root.tally.fragments, f)
		} else {
			rest = append(rest, f)
		}
	}
	if rest == nil {
		return nil
	}
	root.scan, err = p.scan(ctx, noColumns, p.sizes.internal(), c, false)
	if err != nil {
		return err
	}
	root.scan.fragments = rest
	root.scan.lookup, err = p.lookup(ctx, rest, c.filter)
	return err
}

// scanned plans a request without a search.
func (p planner) scanned(ctx context.Context, w window) (batchNode, error) {
	scan, err := p.scan(ctx, p.projection, p.sizes, p.conditions.before, true)
	if err != nil {
		return nil, err
	}
	if scan.knowsItsRows() { // Then those outside the window are never read.
		scan.window = w
		return scan, nil
	}
	scan.mayStopEarly = w.bounded()
	if !p.isDeepPage(w) {
		return p.limit(scan, w), nil
	}
	addresses, err := p.scope.project([]Column{{Name: RowAddress}}, false)
	if err != nil {
		return nil, err
	}
	scan.reading = p.reading(addresses, scan.filter, p.sizes.internal())
	return p.fetch(&addressesNode{p.meter(), p.limit(scan, w)}), nil
}

// isDeepPage reports whether a window skips so many rows that its own are better found first, and then fetched.
func (p planner) isDeepPage(w window) bool {
	const leastSkipped, skippedForEach = 1024, 8
	return w.bounded() && w.fetch <= mostRowsFetchedLate && w.skip >= max(leastSkipped, skippedForEach*w.fetch) &&
		!p.request.WithDeleted
}

// noColumns is the projection of a scan that only finds rows.
var noColumns = &projection{schema: arrow.NewSchema(nil, nil)}

// matches plans to find the rows that meet the conditions that come before any search.
func (p planner) matches(ctx context.Context) (*scanNode, error) {
	return p.scan(ctx, noColumns, p.sizes.internal(), p.conditions.before, true)
}

func (p planner) scan(ctx context.Context, output *projection, sizes sizes, c condition, useIndices bool) (*scanNode, error) {
	scan := &scanNode{
		meter: p.meter(), reading: p.reading(output, c.filter, sizes),
		fragments: p.fragments, filter: c.filter, window: everyRow,
	}
	if c.rows != nil {
		scan.sets = append(scan.sets, &givenRows{p.meter(), p.Plan, c.rows})
	}
	if c.text != nil {
		scan.sets = append(scan.sets, &textMatches{p.textSearch(c.text, p.searchScope(nil, unlimited))})
	}
	if c.filter == nil || !useIndices || p.request.NoIndex || p.request.WithDeleted {
		return scan, nil
	}
	var err error
	scan.lookup, err = p.lookup(ctx, p.fragments, c.filter)
	return scan, err
}

// lookup returns nil if no scalar index is of use.
func (p planner) lookup(ctx context.Context, fragments []*table.Fragment, filter *expr.Expr) (*lookupNode, error) {
	chosen, err := indexplan.Choose(ctx, p.source.Snapshot, p.source.Indices, fragments, p.scope.bindable(), filter)
	if chosen == nil {
		return nil, err
	}
	lookup := &lookupNode{meter: p.meter(), plan: chosen}
	if len(chosen.Residual) > 0 {
		lookup.residual = expr.AllOf(chosen.Residual...)
	}
	return lookup, nil
}

func (p planner) limit(input batchNode, w window) batchNode {
	if w == everyRow {
		return input
	}
	return &limitNode{p.meter(), input, w}
}

func (p planner) fetch(input hitNode) *fetchNode {
	return &fetchNode{p.meter(), p.reading(p.projection, nil, p.sizes), input}
}

// found plans a request with a search.
func (p planner) found(ctx context.Context, w window) (batchNode, error) {
	ranked, err := p.search(ctx)
	if err != nil {
		return nil, err
	}
	if w != everyRow {
		ranked = &limitHitsNode{p.meter(), ranked, w}
	}
	if p.highlighted {
		ranked = &highlightNode{p.meter(), p.text, ranked}
	}
	return p.fetch(ranked), nil
}

// search plans the request's searches, with the conditions before and after them.
func (p planner) search(ctx context.Context) (ranked hitNode, err error) {
	var before *prefilter
	if !p.conditions.before.none() {
		before = &prefilter{shared: p.nearest != nil && p.text != nil}
		before.scanNode, err = p.matches(ctx)
		if err != nil {
			return nil, err
		}
	}
	wanted := p.request.window().end()
	kept := wanted
	if p.conditions.onScores != nil { // Rows beyond the limit may take the places of those that fail.
		kept = unlimited
	}
	switch {
	case p.text == nil:
		ranked = p.vectorSearch(p.searchScope(before, kept))
	case p.nearest == nil:
		ranked = p.textSearch(p.text, p.searchScope(before, kept))
	default:
		among := p.searchScope(before, max(wanted, int64(p.nearest.K)))
		ranked = &fuseNode{p.meter(), [2]hitNode{p.vectorSearch(among), p.textSearch(p.text, among)}, kept}
	}
	if !p.conditions.after.none() {
		test, err := p.scan(ctx, noColumns, p.sizes.internal(), p.conditions.after, false)
		if err != nil {
			return nil, err
		}
		test.meter = nil // Its cost is the filter's.
		ranked = &filterNode{p.meter(), test, ranked}
	}
	if onScores := p.conditions.onScores; onScores != nil {
		verdicts := p.reading(p.scope.extend(noColumns, onScores), nil, p.sizes.internal())
		ranked = &scoreFilterNode{p.meter(), verdicts, ranked, onScores}
	}
	return ranked, nil
}

func (p planner) searchScope(before *prefilter, wanted int64) searchScope {
	return searchScope{fragments: p.fragments, restricted: p.request.Fragments != nil, prefilter: before, wanted: wanted}
}

// sorted plans a request with an order.
func (p planner) sorted(ctx context.Context) (batchNode, error) {
	r := &p.request
	if wanted := r.window().end(); wanted != unlimited && wanted <= mostRowsFetchedLate &&
		!r.searches() && !r.WithDeleted && len(p.projection.inputs) > len(r.OrderBy)+1 {
		// This fails for a key that is a computed column, which is then sorted with all the others.
		keys, sortKeys, err := p.scope.projectWithKeys([]Column{{Name: RowAddress}}, r.OrderBy, r.Stored)
		if err == nil {
			return p.firstRows(ctx, keys, sortKeys)
		}
	}
	root, err := p.sort(ctx, p.projection, p.sortKeys, p.sizes)
	if err != nil {
		return nil, err
	}
	if p.projection.schema.NumFields() > p.schema.NumFields() {
		root = &projectNode{p.meter(), root, p.schema}
	}
	return root, nil
}

// firstRows sorts only keys and addresses, and fetches the other columns for the rows that come first.
func (p planner) firstRows(ctx context.Context, keys *projection, sortKeys []spill.Key) (batchNode, error) {
	sorted, err := p.sort(ctx, keys, sortKeys, p.sizes.internal())
	if err != nil {
		return nil, err
	}
	result, err := p.scope.projectAgain(p.scope.wantedColumns(&p.request), p.request.Stored)
	if err != nil {
		return nil, err
	}
	first := &addressesNode{p.meter(), sorted}
	return &fetchNode{p.meter(), p.reading(result, nil, p.sizes), first}, nil
}

// sort plans some columns of the request's rows, in its order and within its window.
func (p planner) sort(ctx context.Context, columns *projection, keys []spill.Key, sizes sizes) (_ batchNode, err error) {
	w := p.request.window()
	sort := &sortNode{
		meter: p.meter(), schema: columns.schema, order: p.request.OrderBy, keys: keys, wanted: w.end(), sizes: sizes,
	}
	if p.request.searches() {
		sort.input, err = p.found(ctx, everyRow)
		return p.limit(sort, w), err
	}
	c := p.conditions.before
	if key := p.scope.storedKey(columns.outputs[keys[0].Column]); key != nil && sort.wanted != unlimited {
		// The scan then reads the other columns only for the rows that may still make it.
		admit := func(values []arrow.Array, wanted []byte) { sort.cutoff.Admit(values[0], wanted) }
		c.filter = both(c.filter, expr.Test("within_top", []*expr.Expr{key}, admit))
	}
	sort.input, err = p.scan(ctx, columns, sizes, c, true)
	return p.limit(sort, w), err
}
