// Package encoding holds what the page decoders of all format versions share.
package encoding

import (
	"iter"
	"math"
	"slices"
	"unsafe"
)

// Rows is an ascending choice of rows: a whole span, or picks within one. It is cheap to cut and
// to renumber, so one list of picks passes down through files, pages and chunks uncopied.
// Its four words travel in registers.
type Rows struct {
	start, end int
	picks      *uint32 // nil for the whole span; the first pick stands for start
	count      int     // of picks
}

// Span chooses the rows from start up to end.
func Span(start, end int) Rows { return Rows{start: start, end: end} }

// Picked chooses the rows pick+shift. The picks ascend strictly, and must outlive the result.
func Picked(picks []uint32, shift int) Rows {
	if len(picks) == 0 {
		return Rows{}
	}
	rows := Span(int(picks[0])+shift, int(picks[len(picks)-1])+shift+1)
	if rows.end-rows.start != len(picks) {
		rows.picks, rows.count = &picks[0], len(picks)
	}
	return rows
}

// Len is the number of rows chosen.
func (r Rows) Len() int {
	if r.picks != nil {
		return r.count
	}
	return r.end - r.start
}

// Start is the first row chosen.
func (r Rows) Start() int { return r.start }

// End is one more than the last row chosen.
func (r Rows) End() int { return r.end }

// IsSpan reports whether every row from Start to End is chosen.
func (r Rows) IsSpan() bool { return r.picks == nil }

func (r Rows) list() (picks []uint32, shift int) {
	return unsafe.Slice(r.picks, r.count), r.start - int(*r.picks)
}

// Picks returns the picks, in the form that package gather takes, or nil for a span.
func (r Rows) Picks() (picks []uint32, shift uint32) {
	if r.picks == nil {
		return nil, 0
	}
	picks, by := r.list()
	return picks, uint32(by)
}

// At returns the i-th row chosen.
func (r Rows) At(i int) int {
	if r.picks != nil {
		picks, shift := r.list()
		return int(picks[i]) + shift
	}
	return r.start + i
}

// Slice keeps the chosen rows from the i-th up to the j-th.
func (r Rows) Slice(i, j int) Rows {
	if r.picks != nil {
		picks, shift := r.list()
		return Picked(picks[i:j], shift)
	}
	return Span(r.start+i, r.start+j)
}

// Cut splits the choice into the rows below a row and the rest.
func (r Rows) Cut(row int) (below, rest Rows) {
	switch {
	case row >= r.end:
		return r, Rows{}
	case row <= r.start:
		return Rows{}, r
	case r.picks == nil:
		return Span(r.start, row), Span(row, r.end)
	}
	picks, shift := r.list()
	limit, count := uint32(row-shift), 1
	switch {
	case picks[1] >= limit:
	case len(picks) > 8 && picks[8] >= limit: // These comparisons need not wait for each other.
		for _, pick := range picks[1:8] {
			count -= int((int64(pick) - int64(limit)) >> 63)
		}
	default:
		// Picks are mostly spread evenly, so a guess that is twice too far still spares most of the search.
		end := min(row-r.start, len(picks))
		guess := 2*int(float64(len(picks))*float64(row-r.start)/float64(r.end-r.start)) + 4
		if guess < end && picks[guess] >= limit {
			end = guess
		}
		count = countBelow(picks[:end], limit)
	}
	return Picked(picks[:count], shift), Picked(picks[count:], shift)
}

// countBelow is a binary search whose branches do not depend on the picks. There must be one.
func countBelow(picks []uint32, limit uint32) (count int) {
	isBelow := func(i int) int { return int((int64(picks[i]) - int64(limit)) >> 63) } // all ones, or 0
	for size := len(picks); size > 1; size -= size / 2 {
		count += size / 2 & isBelow(count+size/2-1)
	}
	return count - isBelow(count)
}

// From renumbers the rows so that origin is row 0.
func (r Rows) From(origin int) Rows { return Rows{r.start - origin, r.end - origin, r.picks, r.count} }

// Runs visits the start and end of each run of neighbouring rows.
func (r Rows) Runs() iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		if r.picks == nil {
			if r.start < r.end {
				yield(r.start, r.end)
			}
			return
		}
		picks, shift := r.list()
		for i := 0; i < len(picks); i++ {
			first := picks[i]
			for i+1 < len(picks) && picks[i+1] == picks[i]+1 {
				i++
			}
			if !yield(int(first)+shift, int(picks[i])+shift+1) {
				return
			}
		}
	}
}

// Extent is a range of bytes or of items.
type Extent struct{ Start, End int }

// Extents is an ascending list in which neighbours are joined.
type Extents []Extent

// Add appends a range, unless it is empty.
func (e *Extents) Add(start, end int) {
	if last := len(*e) - 1; last >= 0 && (*e)[last].End == start {
		(*e)[last].End = end
	} else if start < end {
		*e = append(*e, Extent{start, end})
	}
}

// Total adds up the lengths.
func (e Extents) Total() (total int) {
	for _, extent := range e {
		total += extent.End - extent.Start
	}
	return total
}

// Rows chooses every item of the extents. It reports false if they lie too far apart to be picks.
func (e Extents) Rows() (Rows, bool) {
	switch {
	case len(e) == 0:
		return Rows{}, true
	case len(e) == 1:
		return Span(e[0].Start, e[0].End), true
	case e[len(e)-1].End-e[0].Start > math.MaxUint32:
		return Rows{}, false
	}
	picks, origin := make([]uint32, 0, e.Total()), e[0].Start
	for _, extent := range e {
		for item := extent.Start; item < extent.End; item++ {
			picks = append(picks, uint32(item-origin))
		}
	}
	return Picked(picks, origin), true
}

// Scaled returns the extents of the chosen rows where each row has `width` bytes or items.
func (r Rows) Scaled(width int) (extents Extents) {
	extents.AddScaled(r, width)
	return extents
}

// AddScaled appends what Scaled returns.
func (e *Extents) AddScaled(rows Rows, width int) {
	for start, end := range rows.Runs() {
		e.Add(start*width, end*width)
	}
}

// AppendTo appends the number of each row chosen.
func (r Rows) AppendTo(numbers []uint32) []uint32 {
	numbers = slices.Grow(numbers, r.Len())
	for i := range r.Len() {
		numbers = append(numbers, uint32(r.At(i)))
	}
	return numbers
}
