package function

import (
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/gather"
)

// This file builds texts from pieces of others, which is quicker than texts, since it makes no call for a row.

type piece = gather.Piece

// spliced builds a text result from what fill adds.
func spliced(c *Call, fill func(out *column.Splicer) error, sources ...[]byte) (arrow.Array, error) {
	out := c.parts(nil)
	defer out.Free()
	if err := fill(out.Splice(maxValueBytes, maxResultBytes, sources...)); err != nil {
		return nil, asTooLong(err)
	}
	return out.Array(), nil
}

func asTooLong(err error) error {
	if errors.Is(err, column.ErrOverflow) {
		return errTooLong
	}
	return err
}

// evenly builds a text result from so many pieces a row. fill describes the rows from `first` on, wanted or not.
func evenly(c *Call, each int, fill func(pieces []piece, first int), sources ...[]byte) (arrow.Array, error) {
	rows := min(max(column.RunRows/each&^7, 8), c.Rows)
	room := make([]piece, rows*each)
	return spliced(c, func(out *column.Splicer) error {
		for first := 0; first < c.Rows; first += rows {
			pieces := room[:each*min(rows, c.Rows-first)]
			fill(pieces, first)
			for row := range column.ClearBits(c.Wanted[first/8:], len(pieces)/each) {
				clear(pieces[row*each:][:each])
			}
			if err := out.Add(pieces, each); err != nil {
				return err
			}
		}
		return nil
	}, sources...)
}

// cuts is evenly for a function that gives a part of each row of a text. cut makes the whole rows smaller.
func cuts(c *Call, s *column.Texts, cut func(pieces []piece, first int)) (arrow.Array, error) {
	return evenly(c, 1, func(pieces []piece, first int) {
		s.Pieces(pieces, 1, first, 0)
		cut(pieces, first)
	}, s.Data)
}

// anyWanted reports whether an integer argument passes a test in a wanted row.
func anyWanted(c *Call, values lane[int64], test func(int64) bool) bool {
	if values.mask == 0 || !slices.ContainsFunc(values.values, test) {
		return test(values.at(0))
	}
	for row := range column.SetBits(c.Wanted, c.Rows) {
		if test(values.at(row)) {
			return true
		}
	}
	return false
}

// combined computes an integer argument from two, and gives a constant for constants.
func combined(a, b lane[int64], compute func(a, b int64) int64) lane[int64] {
	out := lane[int64]{make([]int64, max(len(a.values), len(b.values))), a.mask | b.mask}
	for row := range out.values {
		out.values[row] = compute(clamped(a.at(row)), clamped(b.at(row)))
	}
	return out
}

// clamped keeps a count far enough from the ends of its range to add and negate it.
func clamped(count int64) int64 { return min(max(count, math.MinInt64/4), math.MaxInt64/4) }
