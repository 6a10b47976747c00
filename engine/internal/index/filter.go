package index

import (
	"context"

	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/rowid/rowset"
)

// ScalarKind is a Kind of the family Scalar. It finds the rows that pass filters.
type ScalarKind interface {
	Kind
	// Params turns users' options into the Params of a Job. See DecodeOptions.
	Params(options map[string]any) (any, error)
	// Plan says, without I/O, how an index answers a condition, or returns nil if it cannot. The segment is any of
	// the index's. The condition is no AND or OR, and reads no column but the index's, perhaps through a function.
	Plan(segment *Segment, condition *expr.Expr) (*Answer, error)
}

// TestsColumn reports whether the first operand of a condition is a column itself, and not a function of one.
func TestsColumn(condition *expr.Expr) bool {
	if len(condition.Args()) == 0 {
		return false
	}
	_, isColumn := condition.Args()[0].AsRef()
	return isColumn
}

// Answer is how an index finds the rows where a condition is true. It must find them all.
type Answer struct {
	// Queries are one or more. A row is found if all of them find it.
	Queries []Query
	// Negated swaps the rows that are found for all the others.
	Negated bool
	// Exact says that no further row is found. Otherwise each row that is found is tested.
	Exact bool
}

// Query is something to look up in each segment of an index.
type Query interface {
	// Search starts a look-up. It loads no more than any estimate needs.
	Search(ctx context.Context, segment *Segment) (Search, error)
}

// Search is one look-up in one segment. It keeps what it loads, so it loads nothing twice whatever the cache's size.
type Search interface {
	// Estimate loads parts only as far as it must to tell whether the hits exceed a limit.
	Estimate(ctx context.Context, limit int64) (Estimate, error)
	Find(ctx context.Context) (Hits, error)
}

// SetSearch is a Search whose hits are all in sets.
type SetSearch interface {
	Search
	// Sets returns, without I/O, how many those are.
	Sets() int
}

// Found is a Search that has its hits already.
type Found Hits

// Estimate implements Search.
func (f Found) Estimate(context.Context, int64) (Estimate, error) {
	count := Hits(f).Len()
	return Estimate{Least: count, Most: count, Loaded: true}, nil
}

// Find implements Search.
func (f Found) Find(context.Context) (Hits, error) { return Hits(f), nil }

// Estimate bounds the number of a search's hits.
type Estimate struct {
	Least, Most int64
	Loaded      bool // Find has nothing left to do
}

// Unbounded is the Most of an Estimate that stopped early. Many of them still add up.
const Unbounded = 1 << 46

// Hits are ids as a segment holds them, stale ones included. They may repeat, and must not be changed.
type Hits struct {
	Lists [][]uint64
	Sets  []*rowset.Set
	// Ranges are for kinds that hold addresses. Unlike the others, they are as the files have them: the caller
	// applies the segment's Moves.
	Ranges []Range
}

// Range is some neighbouring rows of one fragment, deleted ones included.
type Range struct{ Fragment, First, Rows uint32 }

// Len counts the ids, with repeats.
func (h Hits) Len() (count int64) {
	for _, list := range h.Lists {
		count += int64(len(list))
	}
	for _, set := range h.Sets {
		count += set.Len()
	}
	for _, rows := range h.Ranges {
		count += int64(rows.Rows)
	}
	return count
}
