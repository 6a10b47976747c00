package text

import (
	"cmp"
	"context"
	"slices"

	"lance_go/engine/internal/index/text/rank"
)

// evaluate returns a query's matches in no order. Those that are not among its best limit may be missing.
func (s *search) evaluate(ctx context.Context, q *Query, limit int) ([]rank.Hit, error) {
	if q.IsLeaf() {
		return s.leaves[q].matches(ctx, limit)
	}
	if limit != rank.Unlimited {
		var leaves []*leaf
		if clause := s.clauseOf(q, &leaves, false); clause != nil {
			return leaves[0].in.best(ctx, rank.Query{Clause: clause}, leaves, limit)
		}
	}
	if q.Kind != BestOf && limit <= largestThresholdLimit && !q.has(Combined) {
		if sources := map[*Query]*source{}; s.addSources(sources, q) {
			return s.bestByThreshold(ctx, q, sources, limit)
		}
	}
	switch q.Kind {
	case Match, Phrase, Boolean, Demote:
	case Combined:
		return s.combinedMatches(ctx, q)
	case BestOf: // A row's best score puts it among the best of that part too.
		return s.fold(ctx, nil, q.Should, limit, joining{left: true, right: true, both: func(a, b float32) float32 { return max(a, b) }})
	}
	hits, err := s.matchesByID(ctx, slices.Concat(q.Must, q.Should)[0], rank.Unlimited)
	switch {
	case err != nil:
		return nil, err
	case q.Kind == Demote:
		return s.fold(ctx, hits, q.Should, rank.Unlimited, joining{left: true, both: func(a, b float32) float32 { return a - float32(q.boost()*b) }})
	case len(q.Must) == 0:
		hits, err = s.fold(ctx, hits, q.Should[1:], rank.Unlimited, joining{left: true, right: true, both: add})
	default:
		if hits, err = s.fold(ctx, hits, q.Must[1:], rank.Unlimited, joining{both: add}); err == nil {
			hits, err = s.fold(ctx, hits, q.Should, rank.Unlimited, joining{left: true, both: add})
		}
	}
	if err != nil {
		return nil, err
	}
	return s.fold(ctx, hits, q.MustNot, rank.Unlimited, joining{left: true})
}

var clauseKinds = map[QueryKind]rank.ClauseKind{Boolean: rank.Sum, BestOf: rank.BestOf, Demote: rank.Demote}

// largestBoundedBoost keeps bounds on scores finite.
const largestBoundedBoost = 1e18

// clauseOf returns a query in the form that is ranked in one pass, and lists its leaves. It returns nil if those do
// not share their documents, or if a part that is subtracted might itself be negative.
func (s *search) clauseOf(q *Query, leaves *[]*leaf, subtracted bool) *rank.Clause {
	if l := s.leaves[q]; l != nil {
		*leaves = append(*leaves, l)
		if l.in != (*leaves)[0].in || q.boost() > largestBoundedBoost {
			return nil
		}
		return &rank.Clause{Leaf: len(*leaves) - 1, Conditions: l.conditions(), Boost: q.boost()}
	}
	if q.Kind == Combined || q.Kind == Demote && subtracted {
		return nil
	}
	fits := true
	convert := func(parts []*Query, subtracted bool) []*rank.Clause {
		clauses := make([]*rank.Clause, len(parts))
		for i, part := range parts {
			clauses[i] = s.clauseOf(part, leaves, subtracted)
			fits = fits && clauses[i] != nil
		}
		return clauses
	}
	clause := &rank.Clause{
		Kind: clauseKinds[q.Kind], Boost: q.boost(), Must: convert(q.Must, subtracted),
		Should: convert(q.Should, subtracted || q.Kind == Demote), MustNot: convert(q.MustNot, false),
	}
	if !fits {
		return nil
	}
	return clause
}

func add(a, b float32) float32 { return a + b }

func (s *search) matchesByID(ctx context.Context, q *Query, limit int) ([]rank.Hit, error) {
	hits, err := s.evaluate(ctx, q, limit)
	slices.SortFunc(hits, rank.ByDocument)
	return hits, cmp.Or(err, ctx.Err())
}

// fold joins hits, which are in order of id, with the matches of each part in turn.
func (s *search) fold(ctx context.Context, hits []rank.Hit, parts []*Query, limit int, how joining) ([]rank.Hit, error) {
	for _, part := range parts {
		if len(hits) == 0 && !how.right {
			break
		}
		more, err := s.matchesByID(ctx, part, limit)
		if err != nil {
			return nil, err
		}
		hits = how.join(hits, more)
	}
	return hits, nil
}

// joining says which rows to keep: those only on the left, only on the right, and on both sides, with what score.
type joining struct {
	left, right bool
	both        func(left, right float32) float32
}

// join may overwrite left.
func (j joining) join(left, right []rank.Hit) []rank.Hit {
	joined := left[:0]
	if j.right {
		joined = make([]rank.Hit, 0, len(left)+len(right))
	}
	for len(left) > 0 && len(right) > 0 {
		a, b := left[0], right[0]
		switch order := rank.ByDocument(a, b); {
		case order < 0:
			if left = left[1:]; j.left {
				joined = append(joined, a)
			}
		case order > 0:
			if right = right[1:]; j.right {
				joined = append(joined, b)
			}
		default:
			if left, right = left[1:], right[1:]; j.both != nil {
				joined = append(joined, rank.Hit{ID: a.ID, Element: a.Element, Score: j.both(a.Score, b.Score)})
			}
		}
	}
	if j.left {
		joined = append(joined, left...)
	}
	if j.right {
		joined = append(joined, right...)
	}
	return joined
}
