package expr

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/mem"
)

// matcher fills a bitmap with the rows whose values are in a set. What it says of nulls is arbitrary.
type matcher func(a arrow.Array, out []byte)

// mostPasses is the most ranges for which a vector pass each beats one look-up a value.
const mostPasses = 8

func (s *valueSet) matcherFor(t arrow.DataType) matcher {
	s.once.Do(func() {
		switch {
		case column.HasOrderWords(t):
			s.match = wordMatcher(s.cuts, t)
		case cast.ClassOf(t) == cast.Decimal:
			s.match = decimalMatcher(s.cuts, t)
		default:
			s.match = textMatcher(s.cuts)
		}
	})
	return s.match
}

func inverted(match matcher) matcher {
	return func(a arrow.Array, out []byte) {
		match(a, out)
		column.InvertBits(out, a.Len())
	}
}

// interval has order words, and includes both ends.
type interval struct{ low, high uint64 }

// intervalsOf returns what a set holds from least to greatest.
func intervalsOf(set cuts, least, greatest uint64) (intervals []interval) {
	wordOf := func(cut string) (word uint64, past bool) {
		if cut == "" {
			return 0, false
		}
		return binary.BigEndian.Uint64([]byte(cut[:8])), len(cut) > 8
	}
	for span := range slices.Chunk(set, 2) {
		low, pastLow := wordOf(span[0])
		high, pastHigh := greatest, true
		if len(span) == 2 {
			high, pastHigh = wordOf(span[1])
		}
		if pastLow && low >= greatest || !pastHigh && high <= least {
			continue
		}
		if pastLow {
			low++
		}
		if !pastHigh {
			high--
		}
		low, high = max(low, least), min(high, greatest)
		if last := len(intervals) - 1; low <= high && last >= 0 && intervals[last].high+1 == low {
			intervals[last].high = high
		} else if low <= high {
			intervals = append(intervals, interval{low, high})
		}
	}
	return intervals
}

func wordRange(t arrow.DataType) (least, greatest uint64) {
	switch {
	case t.ID() == arrow.BOOL:
		return 0, 1
	case cast.ClassOf(t) == cast.Float:
		return column.FloatWord(math.Inf(-1)), column.NaNWord
	}
	low, high := cast.Limits(t)
	if arrow.IsUnsignedInteger(t.ID()) {
		return 0, high
	}
	return column.SignedWord(low), column.SignedWord(int64(high))
}

func wordMatcher(set cuts, t arrow.DataType) matcher {
	least, greatest := wordRange(t)
	intervals := intervalsOf(set, least, greatest)
	switch {
	case len(intervals) == 0:
		return func(_ arrow.Array, out []byte) { clear(out) }
	case intervals[len(intervals)-1].high == greatest: // So no kernel need look for NaN, or for all that is far away.
		return inverted(wordMatcher(set.complement(), t))
	case t.ID() == arrow.BOOL:
		return inverted(func(a arrow.Array, out []byte) {
			values := column.TrueRows(a)
			defer mem.Free(values)
			copy(out, values)
		})
	case cast.ClassOf(t) == cast.Float && len(intervals) > mostPasses:
		return searching(intervals)
	case t.ID() == arrow.FLOAT32:
		return floatMatcher(intervals, ceiling32)
	case t.ID() == arrow.FLOAT64:
		return floatMatcher(intervals, func(value float64) float64 { return value })
	}
	return integerMatcher(intervals, t)
}

// zeroWord is the order word of an integer type's 0.
func zeroWord(t arrow.DataType) uint64 {
	if arrow.IsUnsignedInteger(t.ID()) {
		return 0
	}
	return column.SignedWord(0)
}

// inPasses unites the results of n passes.
func inPasses(n int, out []byte, pass func(i int, out []byte)) {
	pass(0, out)
	if n > 1 {
		scratch := mem.Alloc(len(out))
		defer mem.Free(scratch)
		for i := 1; i < n; i++ {
			pass(i, scratch)
			column.OrBits(out, scratch)
		}
	}
}

func floatMatcher[T float32 | float64](intervals []interval, ceiling func(float64) T) matcher {
	return func(a arrow.Array, out []byte) {
		inPasses(len(intervals), out, func(i int, out []byte) {
			high := intervals[i].high
			if high == column.FloatWord(0)-1 { // That would be -0, which is not less than 0.
				high--
			}
			compare.Floats(out, column.Values[T](a), ceiling(column.FloatOfWord(intervals[i].low)),
				-ceiling(-column.FloatOfWord(high)))
		})
	}
}

func integerMatcher(intervals []interval, t arrow.DataType) matcher {
	bias := zeroWord(t)
	var table []byte
	if len(intervals) > mostPasses {
		first := intervals[0].low
		span := intervals[len(intervals)-1].high - first
		if span > uint64(min(max(1<<16, 256*len(intervals)), 1<<24)) {
			return searching(intervals)
		}
		table = make([]byte, span+2)
		for _, run := range intervals {
			for at := run.low - first; at <= run.high-first; at++ {
				table[at] = 1
			}
		}
	}
	switch cast.Bits(t) {
	case 8:
		return integerKernel[uint8](intervals, bias, table)
	case 16:
		return integerKernel[uint16](intervals, bias, table)
	case 32:
		return integerKernel[uint32](intervals, bias, table)
	}
	return integerKernel[uint64](intervals, bias, table)
}

func integerKernel[T compare.Unsigned](intervals []interval, bias uint64, table []byte) matcher {
	if table != nil {
		return func(a arrow.Array, out []byte) {
			compare.Lookup(out, column.Values[T](a), T(intervals[0].low-bias), table)
		}
	}
	return func(a arrow.Array, out []byte) {
		inPasses(len(intervals), out, func(i int, out []byte) {
			compare.Integers(out, column.Values[T](a), T(intervals[i].low-bias), T(intervals[i].high-bias))
		})
	}
}

// searching rules most values out by a table of the stretches that the intervals touch.
//
//go:noinline
func searching(intervals []interval) matcher {
	first, tableBits := intervals[0].low, min(bits.Len(uint(len(intervals)))+7, 20)
	shift := max(bits.Len64(intervals[len(intervals)-1].high-first)-tableBits, 0)
	touched := make([]byte, 1<<tableBits+1)
	for _, run := range intervals {
		for stretch := (run.low - first) >> shift; stretch <= (run.high-first)>>shift; stretch++ {
			touched[stretch] = 1
		}
	}
	return func(a arrow.Array, out []byte) {
		words := mem.AllocOf[uint64](a.Len())
		defer mem.FreeOf(words)
		column.OrderWords(a, words)
		clear(out)
		for row, word := range words {
			if touched[min((word-first)>>(shift&63), uint64(len(touched)-1))] == 0 {
				continue
			}
			at := 0
			for size := len(intervals); size > 1; size -= size / 2 {
				if middle := at + size/2; intervals[middle].low <= word {
					at = middle
				}
			}
			if word-intervals[at].low <= intervals[at].high-intervals[at].low {
				column.SetBit(out, row)
			}
		}
	}
}
