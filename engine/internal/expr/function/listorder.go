package function

import (
	"bytes"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

// This file has the functions that order the items of lists, or treat them as sets.

func init() {
	defineList("sort", listFunction{signature: "l?tt", run: ofLists(sortItems)})
	defineList("min", listFunction{signature: "l", result: anItem, run: ofLists(extremeItem(-1))})
	defineList("max", listFunction{signature: "l", result: anItem, run: ofLists(extremeItem(1))})
	defineList("distinct", listFunction{signature: "l", run: pooled(combineSets(nil))})
	defineList("union", listFunction{signature: "ll", run: pooled(combineSets(nil))})
	defineList("intersect", listFunction{signature: "ll", run: pooled(combineSets(func(inOther bool) bool {
		return inOther
	}))})
	defineList("except", listFunction{signature: "ll", run: pooled(combineSets(func(inOther bool) bool {
		return !inOther
	}))})
}

// itemOrder compares the items of an array by their numbers. Null is less than all others.
type itemOrder struct {
	words []uint64      // from mem: whole values, or the heads of texts
	texts *column.Texts // what decides between equal heads
	keys  arrow.Array   // what texts views, if that had to be made
	valid []byte        // from mem
	plain bool          // the words say all: there are no texts, and no nulls
}

func itemOrderOf(items arrow.Array) *itemOrder {
	o := &itemOrder{valid: column.ValidRows(items)}
	if column.HasOrderWords(items.DataType()) {
		o.words, o.plain = orderWords(items).values, items.NullN() == 0
		o.clearNulls()
		return o
	}
	if !cast.ClassOf(items.DataType()).IsBytes() {
		o.keys = keysOf(items)
		items = o.keys
	}
	o.words, o.texts = mem.AllocOf[uint64](items.Len()), column.TextsOf(items)
	for item := range o.words {
		o.words[item] = runes.Head(o.texts.At(item))
	}
	o.clearNulls()
	return o
}

// clearNulls gives nulls the least word, so that words never order against their items.
func (o *itemOrder) clearNulls() {
	for item := range column.ClearBits(o.valid, len(o.words)) {
		o.words[item] = 0
	}
}

func (o *itemOrder) free() {
	mem.FreeOf(o.words)
	mem.Free(o.valid)
	column.Release([]arrow.Array{o.keys})
}

func (o *itemOrder) isValid(item uint32) bool { return column.Bit(o.valid, int(item)) }

func (o *itemOrder) compare(a, b uint32) int {
	if first, second := o.isValid(a), o.isValid(b); !first || !second {
		return int(bit(first)) - int(bit(second))
	}
	if x, y := o.words[a], o.words[b]; x != y || o.texts == nil {
		return int(bit(x > y)) - int(bit(x < y))
	}
	return bytes.Compare(o.texts.At(int(a)), o.texts.At(int(b)))
}

// sort keeps the order of equal items.
func (o *itemOrder) sort(items []uint32) {
	if len(items) > shortList {
		slices.SortStableFunc(items, o.compare)
		return
	}
	// Each goes to the place of its rank, which takes no branch that depends on the values.
	var words [shortList]uint64
	var given [shortList]uint32
	for i, item := range items {
		words[i], given[i] = o.words[item], item
	}
	for i, word := range words[:len(items)] {
		rank := 0
		for j, other := range words[:len(items)] {
			_, before := bits.Sub64(other, word, uint64(j-i)>>63)
			rank += int(before)
		}
		items[rank] = given[i]
	}
	o.breakTies(items)
}

// Up to so many items are quickest to compare each with each.
const shortList = 24

// breakTies sorts items that are in the order of their words.
func (o *itemOrder) breakTies(items []uint32) {
	for i := 1; i < len(items) && !o.plain; i++ {
		if o.words[items[i-1]] == o.words[items[i]] {
			slices.SortStableFunc(items, o.compare)
			return
		}
	}
}

// appendSorted appends a range of items in their order. Up to eight take a fixed number of steps.
func (o *itemOrder) appendSorted(picks []uint32, from, to int) []uint32 {
	at, count := len(picks), to-from
	if count > 8 || cap(picks)-at < 8 {
		picks = appendRange(picks, from, to)
		o.sort(picks[at:])
		return picks
	}
	// The block has room to read past its last word. What lies past the range sorts last.
	given := (*[8]uint64)(o.words[from : from+8])
	word := func(i int) uint64 { return given[i] | uint64((count-1-i)>>63) }
	a, b, c, d, e, f, g, h := word(0), word(1), word(2), word(3), word(4), word(5), word(6), word(7)
	// Each byte of ranks counts the items that come before one. A pair that is out of order moves a count over.
	ranks := uint64(0x0706050403020100)
	pair := func(x, y uint64, i, j uint) {
		_, swapped := bits.Sub64(y, x, 0)
		ranks += -swapped & (1<<(8*i) - 1<<(8*j))
	}
	half := func(w, x, y, z uint64, i uint) {
		pair(w, x, i, i+1)
		pair(w, y, i, i+2)
		pair(w, z, i, i+3)
		pair(x, y, i+1, i+2)
		pair(x, z, i+1, i+3)
		pair(y, z, i+2, i+3)
	}
	across := func(x uint64, i uint) {
		pair(x, e, i, 4)
		pair(x, f, i, 5)
		pair(x, g, i, 6)
		pair(x, h, i, 7)
	}
	half(a, b, c, d, 0)
	half(e, f, g, h, 4)
	across(a, 0)
	across(b, 1)
	across(c, 2)
	across(d, 3)
	sorted := (*[8]uint32)(picks[at : at+8])
	for i := range sorted {
		sorted[ranks&7], ranks = uint32(from+i), ranks>>8
	}
	o.breakTies(sorted[:count])
	return picks[:at+count]
}

// among looks for an item's value among a few others.
func (o *itemOrder) among(others []uint32, item uint32) bool {
	word := o.words[item]
	for _, other := range others {
		if o.words[other] == word && (o.plain || o.compare(other, item) == 0) {
			return true
		}
	}
	return false
}

// holds looks for an item's value among sorted items.
func (o *itemOrder) holds(sorted []uint32, item uint32) bool {
	_, found := slices.BinarySearchFunc(sorted, item, o.compare)
	return found
}

// distinct sorts items that ascend by number, and keeps the first of each value.
func (o *itemOrder) distinct(items []uint32) []uint32 {
	o.sort(items)
	return slices.CompactFunc(items, func(a, b uint32) bool { return o.compare(a, b) == 0 })
}

// choose reads an argument that must be one of two texts, in any case. The first is the default.
func choose(c *Call, i int, usual, other string) (isOther bool, err error) {
	given := c.bytes(i, usual)
	isOther = strings.EqualFold(string(given.At(0)), other)
	if i < len(c.Args) && c.Args[i].Len() > 1 || !isOther && !strings.EqualFold(string(given.At(0)), usual) {
		return false, errs.Invalid.Errorf("argument %d must be '%s' or '%s'", i+1, usual, other)
	}
	return isOther, nil
}

func sortItems(c *Call, l *lists) (arrow.Array, error) {
	descending, err := choose(c, 1, "ASC", "DESC")
	if err != nil {
		return nil, err
	}
	nullsLast, err := choose(c, 2, "NULLS FIRST", "NULLS LAST")
	if err != nil {
		return nil, err
	}
	order := itemOrderOf(l.items)
	defer order.free()
	if order.holdsValues(l.items) {
		return sortWords(c, l, order.words, descending), nil
	}
	return gatherLists(c, l.items, func(picks []uint32, row int) ([]uint32, error) {
		from, to := l.at(row)
		picks = order.appendSorted(picks, from, to)
		own, nulls := picks[len(picks)-(to-from):], 0
		for !order.plain && nulls < len(own) && !order.isValid(own[nulls]) {
			nulls++
		}
		if descending != nullsLast {
			slices.Reverse(own[nulls:])
		}
		if nullsLast {
			slices.Reverse(own)
		}
		return picks, nil
	})
}

// holdsValues reports whether the words can stand in for the items, which those of floats cannot, for -0 and NaN.
func (o *itemOrder) holdsValues(items arrow.Array) bool {
	class := cast.ClassOf(items.DataType())
	return o.plain && (class == cast.Integer || class.IsTemporal()) && items.Len() <= maxItems
}

func valuesOfWords(t arrow.DataType, words []uint64) []byte {
	out := mem.Alloc(len(words) * cast.Bits(t) / 8)
	column.FromOrderWords(t, out, words)
	return out
}

// sortWords sorts every list where it is, wanted or not.
func sortWords(c *Call, l *lists, words []uint64, descending bool) arrow.Array {
	// A short list is written with 8 words, which the next then overwrites. Both blocks have the room.
	sorted := mem.AllocOf[uint64](len(words))
	defer mem.FreeOf(sorted)
	for row := range c.Rows {
		from, to := l.at(row)
		if to-from <= 8 {
			sortEight((*[8]uint64)(sorted[from:from+8]), (*[8]uint64)(words[from:from+8]), to-from)
		} else {
			copy(sorted[from:to], words[from:to])
			slices.Sort(sorted[from:to])
		}
		if descending {
			slices.Reverse(sorted[from:to])
		}
	}
	items := column.Parts{Type: l.items.DataType(), Rows: len(words), Values: valuesOfWords(l.items.DataType(), sorted)}
	out := c.parts(cast.Narrowed(l.offsets, 32<<bit(c.Result.ID() == arrow.LARGE_LIST)))
	addChild(&out, items.Array())
	return out.Array()
}

// pastEnd has all bits set in the places past the end of a list of each length.
var pastEnd = [16]uint64{8: math.MaxUint64, math.MaxUint64, math.MaxUint64, math.MaxUint64, math.MaxUint64,
	math.MaxUint64, math.MaxUint64, math.MaxUint64}

// sortEight is Batcher's network on the first so many words. The others sort last.
func sortEight(out, in *[8]uint64, count int) {
	past := (*[8]uint64)(pastEnd[8-count:])
	a, b, c, d := in[0]|past[0], in[1]|past[1], in[2]|past[2], in[3]|past[3]
	e, f, g, h := in[4]|past[4], in[5]|past[5], in[6]|past[6], in[7]|past[7]
	four := func(w, x, y, z uint64) (_, _, _, _ uint64) { return min(w, x), max(w, x), min(y, z), max(y, z) }
	a, b, c, d = four(a, b, c, d)
	e, f, g, h = four(e, f, g, h)
	a, c, b, d = four(a, c, b, d)
	e, g, f, h = four(e, g, f, h)
	b, c, f, g = four(b, c, f, g)
	a, e, b, f = four(a, e, b, f)
	c, g, d, h = four(c, g, d, h)
	c, e, d, f = four(c, e, d, f)
	b, c, d, e = four(b, c, d, e)
	out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7] = a, b, c, d, e, min(f, g), max(f, g), h
}

// extremeWords is extremeItem for the words that hold values.
func extremeWords(c *Call, l *lists, words []uint64, flip uint64) arrow.Array {
	best, out := mem.AllocOf[uint64](c.Rows), c.parts(mem.Alloc(column.BitmapBytes(c.Rows)))
	defer mem.FreeOf(best)
	compare.Less(out.Values, l.offsets[:c.Rows], l.offsets[1:])
	column.AndBits(out.Validity, out.Values)
	mem.Free(out.Values)
	for row := range best {
		least := uint64(math.MaxUint64)
		for from, to := l.at(row); from < to; from += 8 {
			in, past := (*[8]uint64)(words[from:from+8]), (*[8]uint64)(pastEnd[8-min(to-from, 8):])
			word := func(i int) uint64 { return in[i] ^ flip | past[i] }
			least = min(least, word(0), word(1), word(2), word(3), word(4), word(5), word(6), word(7))
		}
		best[row] = least ^ flip
	}
	out.Values = valuesOfWords(c.Result, best)
	return out.Array()
}

// extremeItem picks the item that has this sign when compared with all others that are not null.
//
//go:noinline
func extremeItem(sign int) func(*Call, *lists) (arrow.Array, error) {
	return func(c *Call, l *lists) (arrow.Array, error) {
		order := itemOrderOf(l.items)
		defer order.free()
		if order.holdsValues(l.items) {
			return extremeWords(c, l, order.words, ^uint64(sign>>1)), nil
		}
		return pickItem(c, l.items, func(row int) int {
			item, to := l.at(row)
			if order.plain && item < to {
				return item + extremeWord(order.words[item:to], uint64(sign>>1))
			}
			best := -1
			for ; item < to; item++ {
				if order.isValid(uint32(item)) && (best < 0 || order.compare(uint32(item), uint32(best)) == sign) {
					best = item
				}
			}
			return best
		})
	}
}

// extremeWord finds the first greatest word, after flipping some bits of each.
func extremeWord(words []uint64, flip uint64) (at int) {
	best := words[0] ^ flip
	for i, word := range words {
		if word^flip > best {
			at = i
		}
		best = max(best, word^flip)
	}
	return at
}

// combineSets gives each value once, in the order of its first use. It takes those of all lists, or if there is a
// test, those of the first that pass it.
//
//go:noinline
func combineSets(keep func(inOther bool) bool) func(*Call, *pool) (arrow.Array, error) {
	return func(c *Call, p *pool) (arrow.Array, error) {
		order := itemOrderOf(p.items)
		defer order.free()
		var own, other []uint32
		return gatherLists(c, p.items, func(picks []uint32, row int) ([]uint32, error) {
			own = p.append(own[:0], 0, row)
			if keep != nil {
				other = p.append(other[:0], 1, row)
			} else if len(c.Args) > 1 {
				own = p.append(own, 1, row)
			}
			if start := len(picks); max(len(own), len(other)) <= 2*shortList {
				for _, item := range own {
					if (keep == nil || keep(order.among(other, item))) && !order.among(picks[start:], item) {
						picks = append(picks, item)
					}
				}
				return picks, nil
			}
			if keep != nil {
				other = order.distinct(other)
				own = slices.DeleteFunc(own, func(item uint32) bool { return !keep(order.holds(other, item)) })
			}
			own = order.distinct(own)
			slices.Sort(own)
			return append(picks, own...), nil
		})
	}
}
