//go:build !nocloud

package cloud

import (
	"cmp"
	"slices"

	"lance_go/engine/internal/store"
)

const (
	// Receiving this much takes less time, and less CPU, than another request.
	usualGap = 128 << 10
	// Bounds the bytes that are read in vain for each request that is spared.
	widestGap = 1 << 20
	// A read that takes no more requests than this is not worth any more bytes.
	fewRequests = 4
	// One connection gives some tens of megabytes a second, so anything longer is fetched side by side.
	largestRequest = 16 << 20
)

// span is the ranges that one request fills: ascending, not empty and not overlapping.
type span []store.Range

func (s span) start() int64 { return s[0].Offset }
func (s span) end() int64   { return s[len(s)-1].End() }

type readPlan struct {
	gap   int64 // the widest inside a span
	spans []span
	// repeats are the bytes that two ranges ask for. They are fetched once.
	repeats []repeat
}

type repeat struct{ into, from []byte }

// planReads merges near ranges and splits large ones.
func planReads(ranges []store.Range, gap int64) readPlan {
	plan := readPlan{gap: gap}
	var furthest store.Range
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b store.Range) int { return cmp.Compare(a.Offset, b.Offset) }) {
		fresh := r
		if overlap := min(r.End(), furthest.End()) - r.Offset; overlap > 0 {
			plan.repeats = append(plan.repeats, repeat{r.Into[:overlap], furthest.Into[r.Offset-furthest.Offset:]})
			fresh = store.Range{Offset: r.Offset + overlap, Into: r.Into[overlap:]}
		}
		if len(fresh.Into) > 0 {
			plan.add(fresh)
			furthest = r
		}
	}
	return plan
}

func (p *readPlan) add(r store.Range) {
	if n := len(p.spans); n > 0 {
		if last := &p.spans[n-1]; r.Offset-last.end() <= p.gap && r.End()-last.start() <= largestRequest {
			*last = append(*last, r)
			return
		}
	}
	for pieces := (len(r.Into) + largestRequest - 1) / largestRequest; pieces > 0; pieces-- {
		size := len(r.Into) / pieces
		p.spans = append(p.spans, span{{Offset: r.Offset, Into: r.Into[:size]}})
		r = store.Range{Offset: r.Offset + int64(size), Into: r.Into[size:]}
	}
}

// widen trades bytes for requests, where there are many. Reach is what arrives in the time of a round trip: no joined
// span is longer, so none takes more than twice as long as its parts would side by side.
func (p *readPlan) widen(reach int64) {
	if len(p.spans) <= fewRequests {
		return
	}
	joined, gap := p.spans[:1], min(reach/2, widestGap)
	for _, next := range p.spans[1:] {
		if last := &joined[len(joined)-1]; next.start()-last.end() <= gap && next.end()-last.start() <= reach {
			*last = append(*last, next...)
		} else {
			joined = append(joined, next)
		}
	}
	p.spans = joined
}

func (p *readPlan) bytes() (total int64) {
	for _, s := range p.spans {
		total += s.end() - s.start()
	}
	return total
}

// copyRepeats goes in order, because a source may itself start with a repeat.
func (p *readPlan) copyRepeats() {
	for _, r := range p.repeats {
		copy(r.into, r.from)
	}
}
