package text

import (
	"context"
	"slices"

	"lance_go/engine/internal/index/text/rank"
)

// Columns number their documents differently, so no one pass can rank a query over several. Fagin's threshold
// algorithm does: each part on one column gives its best rows, skipping blocks as usual, and the whole query is scored
// for those rows alone. The parts' last scores bound that of any other row. Until enough rows beat the bound, the parts
// that add most to it give more.

// source is a part on one column that can raise a row's score.
type source struct {
	depth int     // how many of its best rows were asked for
	last  float32 // the score of the last of them
	spent bool    // it has no others
}

// promise says how much a source may lower the bound for the work of asking it again.
func (s *source) promise() float64 { return max(float64(s.last), 1e-9) / float64(s.depth) }

const (
	depthGrowth = 4
	// Past this limit, scoring every match is no slower.
	largestThresholdLimit = 1 << 20
)

// addSources finds those of a query, and reports whether they bound its score.
func (s *search) addSources(sources map[*Query]*source, q *Query) bool {
	if s.clauseOf(q, new([]*leaf), false) != nil {
		sources[q] = &source{}
		return true
	}
	favourable := slices.Concat(q.Must, q.Should)
	if q.Kind == Demote {
		favourable = q.Must
	}
	if q.IsLeaf() || q.Kind == Demote && q.Should[0].has(Demote) { // Its boost is huge, or it may add to a score.
		return false
	}
	return !slices.ContainsFunc(favourable, func(part *Query) bool { return !s.addSources(sources, part) })
}

// boundOf returns the best score of a row that no source has given, if such a row can match. It adds in the order that
// scores do, so rounding cannot lift one above it.
func boundOf(q *Query, sources map[*Query]*source) (bound float32, possible bool) {
	if from := sources[q]; from != nil {
		return from.last, !from.spent
	}
	for _, part := range q.Must {
		own, found := boundOf(part, sources)
		if !found {
			return 0, false
		}
		bound, possible = bound+own, true
	}
	for i := 0; i < len(q.Should) && q.Kind != Demote; i++ {
		own, found := boundOf(q.Should[i], sources)
		if found && q.Kind == BestOf {
			bound = max(bound, own)
		} else if found {
			bound += max(own, 0)
		}
		possible = possible || found
	}
	return bound, possible
}

// bestByThreshold returns the best matches of a query in no order.
func (s *search) bestByThreshold(ctx context.Context, q *Query, sources map[*Query]*source, limit int,
) ([]rank.Hit, error) {
	best := rank.NewBest(limit)
	var scored []uint64
	for {
		rows, err := s.deepen(ctx, sources, limit)
		if err != nil {
			return nil, err
		}
		rows = slices.DeleteFunc(rows, func(id uint64) bool {
			_, found := slices.BinarySearch(scored, id)
			return found
		})
		hits, err := s.matchesAmong(ctx, q, rows)
		if err != nil {
			return nil, err
		}
		for _, hit := range hits {
			best.Offer(hit)
		}
		if bound, possible := boundOf(q, sources); !possible || best.Floor() > bound {
			return best.Hits(), nil
		}
		scored = append(scored, rows...)
		slices.Sort(scored)
	}
}

// deepen asks the most promising sources, and at first all, for more rows. It returns their ids in order.
func (s *search) deepen(ctx context.Context, sources map[*Query]*source, limit int) (rows []uint64, err error) {
	var most float64
	for _, from := range sources {
		if from.depth > 0 && !from.spent {
			most = max(most, from.promise())
		}
	}
	for q, from := range sources {
		if from.spent || from.depth > 0 && from.promise() < most/2 {
			continue
		}
		from.depth = max(depthGrowth*from.depth, 2*limit)
		hits, err := s.evaluate(ctx, q, from.depth)
		if err != nil {
			return nil, err
		}
		from.spent = len(hits) < from.depth
		for i, hit := range hits {
			rows = append(rows, hit.ID)
			if i == 0 || hit.Score < from.last {
				from.last = hit.Score
			}
		}
	}
	slices.Sort(rows)
	return slices.Compact(rows), ctx.Err()
}

// matchesAmong returns a query's matches among some rows, whose ids are in order.
func (s *search) matchesAmong(ctx context.Context, q *Query, rows []uint64) ([]rank.Hit, error) {
	for _, c := range s.corpora {
		for _, p := range c.partitions {
			p.among = p.documents.IDs.Find(rows)
		}
	}
	hits, err := s.evaluate(ctx, q, rank.Unlimited)
	for _, c := range s.corpora {
		for _, p := range c.partitions {
			p.among = nil
		}
	}
	return hits, err
}
