package expr

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/decimal"
	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

// This file tests decimals and texts against sets.

// decimalMatcher tests the digits as integers of 64 bits, clamped to those, unless the set has a cut beyond them.
func decimalMatcher(set cuts, t arrow.DataType) matcher {
	words, ok := cutsOfDigits(set)
	if !ok || t.ID() != arrow.DECIMAL128 {
		return wideDecimalMatcher(set, t)
	}
	match := wordMatcher(words, arrow.PrimitiveTypes.Int64)
	return func(a arrow.Array, out []byte) {
		small := mem.AllocOf[int64](a.Len())
		decimal.Clamp(small, column.Values[decimal.Int128](a))
		parts := column.Parts{Type: arrow.PrimitiveTypes.Int64, Rows: a.Len(), Values: mem.Bytes(small)}
		integers := parts.Array()
		defer integers.Release()
		match(integers, out)
	}
}

// wideDecimalMatcher places a value among the cuts by its word, unless a cut has the same.
//
//go:noinline
func wideDecimalMatcher(set cuts, t arrow.DataType) matcher {
	heads := make([]uint64, len(set))
	for i := 0; i < len(set) && column.HasDecimalWords(t); i++ {
		limbs := make([]uint64, cast.Bits(t)/64)
		copy(mem.Bytes(limbs), set[i])
		column.KeyToDecimal(mem.Bytes(limbs))
		heads[i] = column.DecimalWord(limbs)
	}
	return func(a arrow.Array, out []byte) {
		words, encode, key := mem.AllocOf[uint64](a.Len()), column.KeyEncoder(a), []byte(nil)
		defer mem.FreeOf(words)
		if column.HasDecimalWords(t) {
			column.DecimalWords(a, words)
		} else { // So all are tied.
			clear(words)
		}
		clear(out)
		for row, word := range words {
			below, tied := slices.BinarySearch(heads, word)
			if tied {
				key = encode(key[:0], row)
				below = int(bit(set.holds(key)))
			}
			out[row>>3] |= byte(below&1) << (row & 7)
		}
	}
}

// cutsOfDigits turns keys of decimal128 into those of int64, if all lie strictly within its range.
func cutsOfDigits(set cuts) (words cuts, ok bool) {
	words = slices.Clone(set)
	for i, cut := range set {
		if len(cut) < 16 {
			continue
		}
		key := []byte(cut)
		digits := decimal.Int128{High: int64(binary.BigEndian.Uint64(key) ^ 1<<63),
			Low: binary.BigEndian.Uint64(key[8:])}
		small := digits.Clamped()
		if small == math.MinInt64 || small == math.MaxInt64 {
			return nil, false
		}
		words[i] = wordKey(column.SignedWord(small)) + cut[16:]
	}
	return words, true
}

func (c cuts) holds(key []byte) bool {
	return sort.Search(len(c), func(i int) bool { return c[i] > string(key) })%2 == 1
}

// points returns the values of a set that has no ranges.
func (c cuts) points() (points []string, ok bool) {
	for span := range slices.Chunk(c, 2) {
		if len(span) == 1 || span[1] != after(span[0]) {
			return nil, false
		}
		points = append(points, span[0])
	}
	return points, true
}

// mostSought bounds the texts of Sought: more would rule few rows out.
const mostSought = 16

// Sought returns some texts, none of them empty, if the condition is only true where a column starts with one of them,
// or if whole, where it is one.
func (e *Expr) Sought(at int) (texts []string, whole bool) {
	if e.op != Within || e.args[0].op != opRef || e.source != at || !arrow.IsBaseBinary(e.args[0].typ.ID()) ||
		len(e.set.cuts)%2 == 1 || len(e.set.cuts) > 2*mostSought {
		return nil, false
	}
	_, whole = e.set.cuts.points()
	for span := range slices.Chunk(e.set.cuts, 2) {
		prefix := span[0]
		for prefix != "" && len(startingWith(prefix)) == 2 && startingWith(prefix)[1] < span[1] {
			prefix = prefix[:min(len(prefix)-1, 8)]
		}
		if prefix == "" || prefix[0] == 0xFF {
			return nil, false
		}
		texts = append(texts, prefix)
	}
	return texts, whole
}

// textMatcher passes over empty texts quickly, which is most of them once a decoder has sieved them.
func textMatcher(set cuts) matcher {
	dense := everyTextMatcher(set)
	return func(a arrow.Array, out []byte) {
		texts, rows := column.TextsOf(a), a.Len()
		if len(texts.All()) > 4*rows || set.holds(nil) || !arrow.IsBaseBinary(a.DataType().ID()) {
			dense(a, out)
			return
		}
		if arrow.IsLargeBinaryLike(a.DataType().ID()) {
			markFilled(out, column.StringsOf[int64](a).Offsets)
		} else {
			markFilled(out, column.StringsOf[int32](a).Offsets)
		}
		if column.CountBits(out, rows) > rows/8 {
			dense(a, out)
			return
		}
		for row := range column.SetBits(out, rows) {
			out[row>>3] &^= bit(!set.holds(texts.At(row))) << (row & 7)
		}
	}
}

func markFilled[O int32 | int64](out []byte, offsets []O) {
	compare.Less(out, offsets[:len(offsets)-1], offsets[1:])
}

//go:noinline
func everyTextMatcher(set cuts) matcher {
	if len(set)%2 == 1 {
		return inverted(everyTextMatcher(set.complement()))
	}
	if points, ok := set.points(); ok {
		return pointMatcher(points)
	}
	// The head of a text places it among the cuts, unless a cut has the same, and is not all of it.
	var heads cuts
	var unsure []cuts
	for _, cut := range set {
		head := column.HeadOf([]byte(cut))
		key := wordKey(head)
		if last := len(heads) - 1; last >= 0 && heads[last] == key {
			heads = heads[:last]
		} else {
			heads = append(heads, key)
		}
		if !column.IsWholeHead(head) {
			unsure = append(unsure, cuts{key, after(key)})
		}
	}
	t := arrow.PrimitiveTypes.Uint64
	byHead, tied := wordMatcher(heads, t), wordMatcher(union(unsure), t)
	return func(a arrow.Array, out []byte) {
		texts, ties := column.TextsOf(a), mem.Alloc(len(out))
		defer mem.Free(ties)
		parts := column.Parts{Type: t, Rows: a.Len(), Values: mem.Bytes(texts.Heads(a.Len()))}
		words := parts.Array()
		defer words.Release()
		byHead(words, out)
		tied(words, ties)
		column.AndNotBits(out, ties)
		for row := range column.SetBits(ties, a.Len()) {
			out[row>>3] |= bit(set.holds(texts.At(row))) << (row & 7)
		}
	}
}

// pointMatcher rules most texts out by a hash of their size, their first 8 bytes and their last.
//
//go:noinline
func pointMatcher(points []string) matcher {
	if len(points) == 1 {
		return func(a arrow.Array, out []byte) { column.TextsOf(a).EqualTo([]byte(points[0]), out) }
	}
	shift := 64 - min(bits.Len(uint(len(points)))+5, 22)
	slot := func(text []byte) uint64 {
		const odd = 0x9E37_79B9_7F4A_7C15
		mixed := runes.Head(text) + uint64(len(text))
		if len(text) > 8 {
			mixed = mixed*odd + binary.LittleEndian.Uint64(text[len(text)-8:])
		}
		return (mixed ^ mixed>>32) * odd >> (shift & 63)
	}
	// A slot has the number of its point from 1, or -1 if several share it.
	slots, members := make([]int32, 1<<(64-shift)), map[string]bool{}
	for i, point := range points {
		switch at := slot([]byte(point)); {
		case slots[at] == 0:
			slots[at] = int32(i + 1)
		case slots[at] > 0:
			members[points[slots[at]-1]], slots[at] = true, -1
			fallthrough
		default:
			members[point] = true
		}
	}
	return func(a arrow.Array, out []byte) {
		texts := column.TextsOf(a)
		clear(out)
		for row := range a.Len() {
			text := texts.At(row)
			if own := slots[slot(text)]; own > 0 && points[own-1] == string(text) || own < 0 && members[string(text)] {
				column.SetBit(out, row)
			}
		}
	}
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
