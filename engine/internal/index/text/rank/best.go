package rank

import (
	"cmp"
	"math"
	"slices"
)

// Hit is a row that matches, by its row id.
type Hit struct {
	ID    uint64
	Score float32
	// Element is the number of the document in the row's list, if each element is one.
	Element uint32
}

// ByDocument orders hits by row id and element.
func ByDocument(a, b Hit) int {
	if a.ID == b.ID {
		return cmp.Compare(a.Element, b.Element)
	}
	return cmp.Compare(a.ID, b.ID)
}

// Unlimited is the limit of a search that wants every match.
const Unlimited = math.MaxInt

// compare puts better hits first. The id settles ties, so that pages of one result never overlap.
func compare(a, b Hit) int {
	switch {
	case a.Score > b.Score:
		return -1
	case a.Score < b.Score:
		return 1
	}
	return ByDocument(a, b)
}

// Best keeps the best hits that it is offered.
type Best struct {
	limit int
	hits  []Hit // once full, a heap with the worst on top
	floor float32
}

// NewBest keeps up to limit hits, which is above 0.
func NewBest(limit int) *Best {
	return &Best{limit: limit, hits: make([]Hit, 0, min(limit, 128)), floor: float32(math.Inf(-1))}
}

// Floor is the score of the worst hit kept, or -Inf while there is room for more.
func (b *Best) Floor() float32 { return b.floor }

func (b *Best) admits(hit Hit) bool { return len(b.hits) < b.limit || compare(hit, b.hits[0]) < 0 }

// Offer keeps a hit if it is among the best so far.
func (b *Best) Offer(hit Hit) {
	switch {
	case len(b.hits) < b.limit:
		if b.hits = append(b.hits, hit); len(b.hits) < b.limit {
			return
		}
		for i := len(b.hits)/2 - 1; i >= 0; i-- {
			b.sink(i)
		}
	case compare(hit, b.hits[0]) < 0:
		b.hits[0] = hit
		b.sink(0)
	}
	b.floor = b.hits[0].Score
}

func (b *Best) sink(at int) {
	for hits := b.hits; ; {
		child := 2*at + 1
		if child+1 < len(hits) && compare(hits[child+1], hits[child]) > 0 {
			child++
		}
		if child >= len(hits) || compare(hits[child], hits[at]) <= 0 {
			return
		}
		hits[at], hits[child], at = hits[child], hits[at], child
	}
}

// Hits ends the search, and returns what was kept in no order.
func (b *Best) Hits() []Hit { return b.hits }

// Top returns up to limit of the hits, which it may reorder, the best first.
func Top(hits []Hit, limit int) []Hit {
	if limit < len(hits) {
		best := NewBest(limit)
		for _, hit := range hits {
			best.Offer(hit)
		}
		hits = best.hits
	}
	slices.SortFunc(hits, compare)
	return hits
}
