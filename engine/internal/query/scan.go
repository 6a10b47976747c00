package query

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/table"
)

// scanNode reads fragments in order. Its filter, its late reading of columns and its projection are fused, so that
// one job takes a piece of a fragment from the file to the batch. Its children only narrow the rows beforehand.
type scanNode struct {
	*meter
	reading
	fragments []*table.Fragment
	filter    *expr.Expr  // nil if there is none
	lookup    *lookupNode // answers some of the filter, if not nil
	sets      []setNode   // a row must be in each
	// window is everyRow unless the scan knowsItsRows.
	window       window
	mayStopEarly bool // the consumer may want few of the rows
}

func (s *scanNode) describe() string {
	return "LanceRead: " + s.reading.describe() + ", " + s.describeRows()
}

func (s *scanNode) describeRows() string {
	text := fmt.Sprintf("num_fragments=%d", len(s.fragments))
	if s.filter != nil {
		text += ", filter=" + s.filter.String()
	}
	if s.window != everyRow {
		text += ", " + s.window.String()
	}
	return text
}

func (s *scanNode) children() (nodes []node) {
	if s.lookup != nil {
		nodes = append(nodes, s.lookup)
	}
	for _, set := range s.sets {
		nodes = append(nodes, set)
	}
	return nodes
}

// knowsItsRows reports whether it is known which rows pass before any is read.
func (s *scanNode) knowsItsRows() bool {
	unanswered := func(f *table.Fragment) bool { return !s.lookup.plan.Covers(f) }
	return s.filter == nil || s.lookup != nil && s.lookup.residual == nil && !slices.ContainsFunc(s.fragments, unanswered)
}

func (s *scanNode) open(ctx context.Context) (operator, error) {
	known, err := s.candidates(ctx, nil)
	if err != nil {
		return nil, err
	}
	if s.areFew(known) && s.batchBytes == 0 && s.knowsItsRows() {
		return s.fetchFew(ctx, known)
	}
	c := newCutter(s, s.fragments, known)
	ctx = c.limitCaching(ctx)
	pipeline := scanPieces(ctx, c, portion.release, scanBatches)
	return &piped{schema: s.projection.schema, pipeline: pipeline, ctx: sched.Detach(ctx), cleanUp: c.close}, nil
}

// areFew reports whether the candidates are better read as a take. That shares scattered rows out among the cores by
// column, so more of those count as few: their few pieces of a scan would leave cores idle.
func (s *scanNode) areFew(known candidates) bool {
	if !known.any() || known.most() > min(4*scatteredPieceRows, s.batchRows) {
		return false
	}
	if known.most() <= scatteredPieceRows {
		return true
	}
	dense := 0
	for _, f := range s.fragments {
		offsets, _, _ := known.of(f)
		dense += leadingDense(offsets)
	}
	return 2*int64(dense) <= known.most()
}

// fetchFew reads the candidates as a take does, which makes one batch of them and not one for each fragment.
func (s *scanNode) fetchFew(ctx context.Context, known candidates) (operator, error) {
	addresses := make([]uint64, 0, known.most())
	for _, f := range s.fragments {
		offsets, _, _ := known.of(f)
		for _, offset := range offsets {
			addresses = append(addresses, rowid.Address(f.ID, offset))
		}
	}
	start, end := s.window.of(int64(len(addresses)))
	s.countScanned(end - start)
	return s.fetchAll(ctx, hits{addresses: addresses[start:end]})
}

// match is the rows of one piece that pass the filter.
type match struct {
	fragment *table.Fragment
	count    int64
	offsets  []uint32
}

// eachMatch calls use with the matches in some fragments, in order. It lists their offsets only if asked to.
// If among is not nil, no other rows are tested.
func (s *scanNode) eachMatch(
	ctx context.Context, fragments []*table.Fragment, among *rowid.Selection, offsets bool, use func(match),
) error {
	return s.measure(ctx, func(ctx context.Context) (rows int64, err error) {
		known, err := s.candidates(ctx, among)
		if err != nil {
			return 0, err
		}
		c := newCutter(s, fragments, known)
		defer c.close()
		pipeline := scanPieces(c.limitCaching(ctx), c, func(match) {}, scanMatches(offsets))
		defer pipeline.Close(ctx)
		for {
			found, err := pipeline.Next(ctx)
			if errors.Is(err, io.EOF) {
				return rows, nil
			} else if err != nil {
				return rows, err
			}
			rows += found.count
			use(found)
		}
	})
}

// matches gathers what eachMatch finds.
func (s *scanNode) matches(ctx context.Context, fragments []*table.Fragment, among *rowid.Selection) (rowid.Selection, error) {
	parts := map[uint32][][]uint32{}
	err := s.eachMatch(ctx, fragments, among, true, func(found match) {
		if found.count > 0 {
			parts[found.fragment.ID] = append(parts[found.fragment.ID], found.offsets)
		}
	})
	var selection rowid.Selection
	for _, id := range slices.Sorted(maps.Keys(parts)) {
		offsets, repeated := parts[id][0], false
		for i, part := range parts[id][1:] {
			before := parts[id][i]
			repeated = repeated || part[0] <= before[len(before)-1]
		}
		if len(parts[id]) > 1 {
			offsets = slices.Concat(parts[id]...)
		}
		if repeated { // A request may list a fragment twice.
			slices.Sort(offsets)
			offsets = slices.Compact(offsets)
		}
		selection = selection.With(id, offsets)
	}
	return selection, err
}

// passing returns those of some live rows that pass. It reorders the addresses.
func (s *scanNode) passing(ctx context.Context, addresses []uint64) (rowid.Selection, error) {
	among := rowid.SelectionOf(addresses)
	return s.matches(ctx, s.fragments, &among)
}

// countNode counts the hits of a search, or the matches of a tally and a scan, or else knows the count already.
type countNode struct {
	*meter
	search hitNode
	tally  *tallyNode
	scan   *scanNode
	known  int64
	window window
}

func (n *countNode) describe() string {
	if len(n.children()) == 0 {
		return "Count: from the manifest"
	}
	return "Count"
}

func (n *countNode) children() (nodes []node) {
	if n.search != nil {
		nodes = append(nodes, n.search)
	}
	if n.tally != nil {
		nodes = append(nodes, n.tally)
	}
	if n.scan != nil {
		nodes = append(nodes, n.scan)
	}
	return nodes
}

func (n *countNode) count(ctx context.Context) (rows int64, err error) {
	rows = n.known
	switch {
	case n.search != nil:
		var found hits
		found, err = hitsOf(ctx, n.search)
		rows = int64(len(found.addresses))
		found.release()
	case n.tally != nil:
		rows, err = n.tally.count(ctx)
	}
	if n.scan != nil && err == nil {
		err = n.scan.eachMatch(ctx, n.scan.fragments, nil, false, func(found match) { rows += found.count })
	}
	start, end := n.window.of(rows)
	return end - start, err
}
