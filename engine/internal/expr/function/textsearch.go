package function

import (
	"bytes"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/pattern"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

// This file has the functions that first find their second argument in a run of rows of their first.

func init() {
	define("replace", asLarge(plain(text, replace, 0, text, text, text)))
	define("split_part", plain(text, splitPart, 0, text, text, integer))
	define("substr_index,substring_index", plain(text, upToSeparator, 0, text, text, integer))
	define("strpos,instr", measuring(2, position))
	define("string_to_array,string_to_list", resolveSplit)
}

// search finds at least so many hits of each row.
func (c *Call) search(most int) pattern.Search {
	if c.Args[1].Len() == 1 && (most == everyHit || c.hasShortRows()) {
		return pattern.OneText(c.bytes(1, "").At(0))
	}
	return pattern.EachText(c.bytes(1, ""), most)
}

const everyHit = math.MaxInt

// hasShortRows reports whether finding all hits in the first argument costs less than a search of each row for a few.
func (c *Call) hasShortRows() bool { return len(c.bytes(0, "").All()) < 100*c.Args[0].Len() }

func resized(pieces []piece, n int) []piece { return slices.Grow(pieces[:0], n)[:n] }

func replace(c *Call) (arrow.Array, error) {
	s, old, replacement := c.bytes(0, ""), c.bytes(1, "").All(), c.bytes(2, "").All()
	if c.Args[1].Len() > 1 || c.Args[2].Len() > 1 || len(old) != 1 || len(replacement) != 1 {
		return replaceHits(c, c.search(everyHit), c.bytes(2, ""), true)
	}
	out, all := c.parts(s.Offsets()), s.All()
	out.Bytes = mem.Alloc(len(all))
	done, from, change := lanes.Replace(out.Bytes, all, old[0], replacement[0]), old[0], old[0]^replacement[0]
	apply(out.Bytes[done:], all[done:], func(b byte) byte { return b ^ change&-bit(b == from) })
	return out.Array(), nil
}

// replaceHits puts each row's replacement in place of its first hit, or of all.
func replaceHits(c *Call, search pattern.Search, replacements *column.Texts, all bool) (arrow.Array, error) {
	s, rows := c.bytes(0, ""), make([]piece, min(c.Rows, column.RunRows))
	var pieces []piece
	return spliced(c, func(out *column.Splicer) error {
		return search(s, c.Rows, c.Wanted, func(h *pattern.Hits) error {
			if !all {
				pieces = resized(pieces, 3*h.Rows())
				replacements.Pieces(pieces[1:], 3, h.First, 1)
				aroundFirst(pieces, h)
				return out.Add(pieces, 3)
			}
			replacements.Pieces(rows[:h.Rows()], 1, h.First, 1)
			pieces = resized(pieces, 2*column.RunRows)
			return aroundAll(out, h, rows[:h.Rows()], pieces, replacements.IsConstant())
		})
	}, s.Data, replacements.Data)
}

// aroundFirst puts what lies before and after a row's first hit around its replacement.
func aroundFirst(pieces []piece, h *pattern.Hits) {
	for i, before := range h.Before[:h.Rows()] {
		own, start, end := pieces[3*i:][:3], int(h.Starts[i]), int(h.Starts[i+1])
		from, to := min(int(h.Begins[before]), end), min(int(h.Ends[before]), end)
		own[0], own[2] = piece{Start: h.Base + start, Size: from - start}, piece{Start: h.Base + to, Size: end - to}
		own[1].Size &= (int(before) - int(h.Before[i+1])) >> 63
	}
}

// aroundAll alternates the text between hits with the replacement of their row.
func aroundAll(out *column.Splicer, h *pattern.Hits, replacements, room []piece, constant bool) error {
	covered, total := h.Room(len(h.Begins)), uint32(0) // by the hits before each
	for i, end := range h.Ends[:len(covered)] {
		covered[i], total = total, total+end-h.Begins[i]
	}
	for i, own := range replacements {
		first, last := h.Before[i], h.Before[i+1]
		room[i].Size = int(h.Starts[i+1]-h.Starts[i]-(covered[last]-covered[first])) + int(last-first)*own.Size
	}
	if err := out.Measure(room[:len(replacements)], 1); err != nil {
		return err
	}
	kept, row := uint32(0), 0
	for first := 0; first < len(h.Begins); first += len(room) / 2 {
		count := min(len(room)/2, len(h.Begins)-first)
		kept = alternate(room, h.Begins[first:][:count], h.Ends[first:], h.Base, kept, replacements[0])
		for i := 0; i < count && !constant; i++ {
			for row+1 < len(replacements) && int(h.Before[row+1]) <= first+i {
				row++
			}
			room[2*i+1] = replacements[row]
		}
		out.Copy(room[:2*count-int(bit(first+count == len(h.Begins)))]) // The last hit is only the end of the text.
	}
	return nil
}

// alternate starts where the text is kept from, and returns that place for the next hits.
func alternate(out []piece, begins, ends []uint32, base int, kept uint32, replacement piece) uint32 {
	pairs, ends := mem.View[[2]piece](mem.Bytes(out))[:len(begins)], ends[:len(begins)]
	for i, begin := range begins {
		pairs[i][0], pairs[i][1], kept = piece{Start: base + int(kept), Size: int(begin - kept)}, replacement, ends[i]
	}
	return kept
}

func splitPart(c *Call) (arrow.Array, error) {
	if anyWanted(c, c.integers(2, 1), func(position int64) bool { return position == 0 }) {
		return nil, errs.Invalid.Errorf("split_part counts from 1 or from -1, not from 0")
	}
	return byParts(c, nthParts)
}

// byParts gives a piece of each row, which cut picks by the row's hits and the third argument.
func byParts(c *Call, cut func(pieces []piece, h *pattern.Hits, positions lane[int64])) (arrow.Array, error) {
	s, positions, room := c.bytes(0, ""), c.integers(2, 1), make([]piece, min(c.Rows, column.RunRows))
	most := everyHit
	if positions.mask == 0 && positions.at(0) > 0 {
		most = int(positions.at(0))
	}
	return spliced(c, func(out *column.Splicer) error {
		return c.search(most)(s, c.Rows, c.Wanted, func(h *pattern.Hits) error {
			pieces := room[:h.Rows()]
			cut(pieces, h, positions)
			return out.Add(pieces, 1)
		})
	}, s.Data)
}

// nthParts relies on the hits of other rows lying outside a row's own text.
func nthParts(pieces []piece, h *pattern.Hits, positions lane[int64]) {
	before, starts := h.Before[:len(pieces)+1], h.Starts[:len(pieces)+1]
	for i := range pieces {
		first, last, position := int(before[i]), int(before[i+1]), int(positions.at(h.First+i))
		next := first + position - 1 + (last-first+2)&(position>>63) // the hit after the part
		inside := min(max(next, first), last)
		start := max(h.Ends[max(inside-1, 0)]&uint32(-inside>>63), starts[i])
		size := min(h.Begins[inside], starts[i+1]) - start
		pieces[i] = piece{Start: h.Base + int(start), Size: int(size) & -int(bit(inside == next))}
	}
}

// upToSeparator keeps what lies before the nth separator, or after the -nth from the end.
func upToSeparator(c *Call) (arrow.Array, error) {
	separators := c.bytes(1, "")
	return byParts(c, func(pieces []piece, h *pattern.Hits, numbers lane[int64]) {
		for i := range pieces {
			start, end, separator := int(h.Starts[i]), int(h.Starts[i+1]), separators.At(h.First+i)
			switch n, hits := numbers.at(h.First+i), int64(h.Before[i+1]-h.Before[i]); {
			case n == 0 || len(separator) == 0:
				end = start
			case n > 0 && n <= hits:
				end = int(h.Begins[int64(h.Before[i])+n-1])
			case n < 0 && n >= -hits: // Separators that overlap may lie elsewhere when they are found from the end.
				at := end - start
				for ; n < 0; n++ {
					at = bytes.LastIndex(h.Text[start:][:at], separator)
				}
				start += at + len(separator)
			}
			pieces[i] = piece{Start: h.Base + start, Size: end - start}
		}
	})
}

func position(c *Call) (arrow.Array, error) {
	s, needles, out := c.characters(0), c.bytes(1, ""), mem.AllocOf[int64](c.Rows)
	defer mem.FreeOf(out)
	mayBeEmpty := !needles.IsConstant() || len(needles.At(0)) == 0
	err := c.search(1)(s.Texts, c.Rows, c.Wanted, func(h *pattern.Hits) error {
		own := out[h.First:][:h.Rows()]
		for i := range own {
			before := h.Before[i]
			own[i] = int64(h.Begins[before]-h.Starts[i]+1) & ((int64(before) - int64(h.Before[i+1])) >> 63)
		}
		for i := 0; i < len(own) && (mayBeEmpty || !s.ascii); i++ {
			if own[i] > 0 {
				own[i] = int64(runes.Count(h.Text[h.Starts[i]:][:own[i]-1])) + 1
			} else if len(needles.At(h.First+i)) == 0 {
				own[i] = 1
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return c.allRows(cast.Narrowed(out, cast.Bits(c.Result)))
}

// resolveSplit takes a text, a separator, and perhaps the part that stands for null.
func resolveSplit(args []Arg) (*Overload, error) {
	params, err := match(args, 1, text, text, text)
	if err != nil {
		return nil, err
	}
	return &Overload{
		Params: params, Result: arrow.ListOf(params[0]), SeesNulls: true, Cost: searchCost, Run: split,
	}, nil
}

// split gives each character where the separator is null, and the whole text where it is empty.
func split(c *Call) (arrow.Array, error) {
	s, valid, search := c.bytes(0, ""), c.presence(), c.search(everyHit)
	defer valid.free()
	column.AndBits(valid[0], c.Wanted)
	if c.Args[1].NullN() > 0 {
		search = betweenCharacters(c.bytes(1, ""), valid[1])
	}
	lists := &Call{Rows: c.Rows, Result: c.Result, Wanted: valid[0]}
	return textLists(lists, s, search, func(out *textItems, h *pattern.Hits) {
		pieces, count := resized(out.pieces, len(h.Begins)+h.Rows()), 0
		for i, start := range h.Starts[:h.Rows()] {
			if end := h.Starts[i+1]; start < end && column.Bit(valid[0], h.First+i) {
				for hit := h.Before[i]; hit < h.Before[i+1]; hit++ {
					pieces[count] = piece{Start: h.Base + int(start), Size: int(h.Begins[hit] - start)}
					start, count = h.Ends[hit], count+1
				}
				pieces[count], count = piece{Start: h.Base + int(start), Size: int(end - start)}, count+1
			}
			out.ends[h.First+i] = int32(out.count + count)
		}
		out.pieces = pieces[:count]
		if len(c.Args) > 2 {
			out.dropEqual(h, c.bytes(2, ""), valid[2])
		}
	})
}

// betweenCharacters searches for separators, and has an empty hit between all characters where there is none.
func betweenCharacters(separators *column.Texts, given []byte) pattern.Search {
	return pattern.ByRows(func(row int, text []byte, hit func(begin, end int)) error {
		if column.Bit(given, row) {
			pattern.FindText(text, separators.At(row), everyHit, hit)
			return nil
		}
		for at := runes.Skip(text, 1); at < len(text); at += runes.Skip(text[at:], 1) {
			hit(at, at)
		}
		return nil
	})
}

// textItems gathers the items of lists of text.
type textItems struct {
	source []byte
	ends   []int32 // of each row's items
	count  int     // of those before this run of rows
	pieces []piece // of the run
	nulls  []int
}

// dropEqual makes null the items of a run that equal their row's text, where one is given.
func (t *textItems) dropEqual(h *pattern.Hits, texts *column.Texts, given []byte) {
	for i, row := 0, h.First; i < len(t.pieces); i++ {
		for int(t.ends[row]) <= t.count+i {
			row++
		}
		own := &t.pieces[i]
		if column.Bit(given, row) && string(t.source[own.Start:][:own.Size]) == string(texts.At(row)) {
			own.Size, t.nulls = 0, append(t.nulls, t.count+i)
		}
	}
}

// textLists builds a result of lists of pieces of a text. For each run, fill gives the pieces and the rows' ends.
func textLists(
	c *Call, s *column.Texts, search pattern.Search, fill func(out *textItems, h *pattern.Hits),
) (arrow.Array, error) {
	out, child := column.Parts{Type: c.Result, Rows: c.Rows}, column.Parts{Type: cast.Item(c.Result)}
	defer out.Free()
	defer child.Free()
	out.Values = mem.Zeroed(4 * (c.Rows + 1))
	items := &textItems{source: s.Data, ends: mem.View[int32](out.Values)[1:]}
	splicer := child.Splice(math.MaxInt, maxResultBytes, s.Data)
	err := search(s, c.Rows, c.Wanted, func(h *pattern.Hits) error {
		fill(items, h)
		items.count += len(items.pieces)
		if items.count > maxItems {
			return errTooLong
		}
		splicer.Extend(items.count, items.count*c.Rows/(h.First+h.Rows()))
		return splicer.Add(items.pieces, 1)
	})
	if err != nil {
		return nil, asTooLong(err)
	}
	child.Validity, out.Validity = column.NewBitmap(nil, 0, child.Rows), column.NewBitmap(c.Wanted, 0, c.Rows)
	for _, item := range items.nulls {
		column.ClearBit(child.Validity, item)
	}
	addChild(&out, child.Array())
	return out.Array(), nil
}
