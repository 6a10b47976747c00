// Package rank finds the documents of one partition that score best, by block-max MaxScore.
//
// It goes through the documents a window at a time. The blocks of each term bound what it can add to a
// score there. The weakest terms, which together cannot lift a document among the best, only follow:
// they are asked about the documents that the other terms, the leaders, put forward.
package rank

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"lance_go/engine/internal/index/text/posting"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
)

// Term is a token of a query that the partition has.
type Term struct {
	List      *posting.List
	Positions *posting.Positions // for a phrase
	Rarity    float32
	// Word is the number of the query's word that the term stands for. A fuzzy word has several terms.
	Word int
	// Leaf is the number of its Words clause, in a compound query.
	Leaf int
}

// Conditions say which documents with some of a query's words match.
type Conditions struct {
	Required int // 0, or the number of words if a document must have them all
	Phrase   *Phrase
}

// Query is what to look for in one partition.
type Query struct {
	Terms []Term // in the query's order, which is also that in which scores add up
	Conditions
	Clause     *Clause // in the place of Conditions, for a compound query
	MeanLength float32 // of the documents that the scores refer to
	Mask       *rowid.Mask
	Among      []uint32 // if not nil, the only documents to look at, in order
}

// Documents describes the documents of a partition, of which there are fewer than 2^32-1.
type Documents struct {
	IDs     RowIDs
	Lengths posting.Lengths
	// Elements is nil unless the documents are the elements of lists.
	Elements []uint32
}

func (d *Documents) hit(document uint32, score float32) Hit {
	hit := Hit{ID: d.IDs.At(document), Score: score}
	if d.Elements != nil {
		hit.Element = d.Elements[document]
	}
	return hit
}

const windowsPerTurn = 256

// term is the state of a Term in one search.
type term struct {
	Term
	cursor
	factor  float32 // turns a weight into the term's share of a score
	covers  bool    // each match holds one of the terms that do
	scale   float32 // turns a block's best weight into a bound on the term's score
	weights [posting.BlockSize]float32
	weighed int // the block that they are of, or -1

	// In this window:
	bound  float32
	weaker float32 // the sum of the bounds of the followers before it
	leads  bool
	shares []share
	phraseState
}

type search struct {
	Query
	*Documents
	best  *Best
	floor float32 // a score known beforehand to be reached by enough documents
	// margin is the share of the floor below which a bound rules a document out. It allows for rounding:
	// bounds add up in another order than scores do.
	margin float32
	scored int

	terms     []term
	byBound   []*term // those that can raise a score
	covering  []*term
	followers []*term // those with a block in this window, the weakest first
	window
	reached [2][]uint32

	// In an intersection:
	bitmaps   [][]uint64 // of the terms but the leader
	slots     slotList
	blockSums [posting.BlockSize]float32
}

var searches = sync.Pool{New: func() any { return new(search) }}

// Search offers best every matching document that might be among the best. It returns how many scores
// of a term in a document it worked out.
func Search(ctx context.Context, query Query, documents *Documents, best *Best) (scored int, err error) {
	s := searches.Get().(*search)
	s.prepare(query, documents, best)
	switch {
	case s.Among != nil:
		err = s.scoreEach(ctx)
	case len(s.covering) == 1 && len(s.terms) > 1 && len(s.terms) == s.Required:
		err = s.intersect(ctx)
	default:
		err = s.run(ctx)
	}
	if err != nil {
		return 0, err // Its window may not be clear, so it is not reused.
	}
	scored = s.scored
	for i := range s.terms {
		s.terms[i].Term, s.terms[i].list, s.terms[i].probe.list = Term{}, nil, nil
	}
	s.Query, s.Documents, s.best = Query{}, nil, nil
	searches.Put(s)
	return scored, nil
}

func (s *search) prepare(query Query, documents *Documents, best *Best) {
	s.Query, s.Documents, s.best, s.floor, s.scored = query, documents, best, best.floor, 0
	s.margin = 1 / (1 + float32(2*len(query.Terms)+16)/(1<<22))
	s.terms, s.byBound = slices.Grow(s.terms[:0], len(query.Terms))[:len(query.Terms)], s.byBound[:0]
	// A longer mean raises a weight by less than the ratio of the means.
	stretch := max(1, query.MeanLength/documents.Lengths.Mean)
	for i, given := range query.Terms {
		t := &s.terms[i]
		t.Term, t.scale, t.weighed, t.decoded = given, given.Rarity*stretch, -1, -1
		t.factor, t.covers, t.leads = given.Rarity, false, false
		t.start(given.List)
		t.probe.start(given.List)
	}
	root := cmp.Or(query.Clause, &Clause{Conditions: query.Conditions, Boost: 1})
	s.enlist(root)
	s.covering = s.cover(s.covering[:0], root)
	for _, t := range s.covering {
		t.covers = true
	}
	isOneWord := len(s.terms) == 1 && query.Clause == nil && query.Required <= 1
	if isOneWord && query.Mask == nil && query.MeanLength == documents.Lengths.Mean {
		s.floor = blockFloor(query.Terms[0], best.limit)
	}
}

// blockFloor returns a score that limit documents reach: each block has one that reaches its bound.
func blockFloor(t Term, limit int) float32 {
	best := NewBest(limit)
	for i := 0; i < len(t.List.Blocks) && limit <= len(t.List.Blocks); i++ {
		if score := t.Rarity * t.List.Blocks[i].Best; score > best.floor {
			best.Offer(Hit{Score: score})
		}
	}
	return best.floor
}

// cutoff is the bound below which a document is of no interest.
func (s *search) cutoff() float32 { return max(s.floor, s.best.floor) * s.margin }

func (s *search) run(ctx context.Context) error {
	for start, windows := s.nextStart(0), 1; start != exhausted; start, windows = s.nextStart(s.end), windows+1 {
		s.first, s.end = start, uint32(min(uint64(start)+windowSize, exhausted))
		if total, following := s.chooseLeaders(); total >= s.cutoff() {
			if err := s.searchWindow(total, following); err != nil {
				return err
			}
		}
		if windows%windowsPerTurn == 0 {
			if err := sched.Yield(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// scoreEach is the search among given documents.
func (s *search) scoreEach(ctx context.Context) error {
	root := cmp.Or(s.Clause, &Clause{Conditions: s.Conditions, Boost: 1})
	for i, document := range s.Among {
		score, matches, err := s.evaluate(root, document)
		if matches && s.Mask.Allows(s.IDs.At(document)) {
			s.best.Offer(s.hit(document, score))
		}
		if err == nil && (i+1)%windowSize == 0 {
			err = sched.Yield(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// nextStart skips the documents that surely do not match.
func (s *search) nextStart(from uint32) uint32 {
	start := uint32(exhausted)
	for _, t := range s.covering {
		start = min(start, t.earliest(from))
	}
	return start
}

// chooseLeaders returns the bound on any score in the window, and the followers' part of it.
func (s *search) chooseLeaders() (total, following float32) {
	const absent = -1
	for _, t := range s.byBound {
		if t.bound = absent; t.earliest(s.first) < s.end {
			t.bound = t.scale * t.bestBefore(s.end)
		}
	}
	slices.SortFunc(s.byBound, func(a, b *term) int { return cmp.Compare(a.bound, b.bound) })
	cutoff, strong := s.cutoff(), 0
	for _, t := range s.byBound {
		total += max(t.bound, 0)
		t.leads, t.shares = t.bound != absent && total >= cutoff, t.shares[:0]
		if t.leads {
			strong += t.List.Count
		}
	}
	// The terms that cover every match may lead in the place of the strong ones, if their lists are shorter.
	byCover := holders(s.covering) < strong
	s.followers = s.followers[:0]
	for _, t := range s.byBound {
		if byCover {
			t.leads = t.covers && t.bound != absent
		}
		if !t.leads && t.bound != absent {
			t.weaker, following, s.followers = following, following+t.bound, append(s.followers, t)
		}
	}
	return total, following
}
