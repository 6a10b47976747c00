package pattern

import (
	"bytes"
	"math"
	"regexp/syntax"
	"slices"
	"unicode/utf8"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/kernel/marks"
)

// Hits are the matches in a run of rows, from left to right and without overlap.
type Hits struct {
	*column.Run
	Begins, Ends []uint32 // in Text. Each has one more, which is the end of Text
	Before       []uint32 // the number of hits before each of Starts

	wanted        []byte
	found, joined marks.Marks
	room          []uint32
}

// A Search visits each run of some rows with its hits. Rows that are not wanted have none.
type Search func(subject *column.Texts, rows int, wanted []byte, visit func(*Hits) error) error

func searchBy(find func(h *Hits) error) Search {
	return func(subject *column.Texts, rows int, wanted []byte, visit func(*Hits) error) error {
		h := &Hits{wanted: wanted, Before: make([]uint32, min(rows, column.RunRows)+1)}
		return subject.Runs(rows, func(run *column.Run) error {
			h.Run, h.Begins, h.Ends, h.Before = run, h.Begins[:0], h.Ends[:0], h.Before[:len(run.Starts)]
			if err := find(h); err != nil {
				return err
			}
			h.Begins, h.Ends = append(h.Begins, uint32(len(run.Text))), append(h.Ends, uint32(len(run.Text)))
			return visit(h)
		})
	}
}

// ByRows makes a search of a function that calls `hit` for each match in the text of one row.
func ByRows(find func(row int, text []byte, hit func(begin, end int)) error) Search {
	return searchBy(func(h *Hits) error {
		var start uint32
		hit := func(begin, end int) {
			h.Begins, h.Ends = append(h.Begins, start+uint32(begin)), append(h.Ends, start+uint32(end))
		}
		h.Before[0] = 0
		for i, end := range h.Starts[1:] {
			if column.Bit(h.wanted, h.First+i) {
				if err := find(h.First+i, h.Text[start:end], hit); err != nil {
					return err
				}
			}
			h.Before[i+1], start = uint32(len(h.Begins)), end
		}
		return nil
	})
}

// EachText searches each row for a text of its own, up to so many times. An empty one has no hits.
func EachText(needles *column.Texts, most int) Search {
	return ByRows(func(row int, text []byte, hit func(begin, end int)) error {
		FindText(text, needles.At(row), most, hit)
		return nil
	})
}

// FindText is EachText for one row.
func FindText(text, needle []byte, most int, hit func(begin, end int)) {
	for at := 0; len(needle) > 0 && most > 0; most-- {
		found := compare.Index(text[at:], needle)
		if found < 0 {
			return
		}
		at += found + len(needle)
		hit(at-len(needle), at)
	}
}

// OneText finds every hit of a constant.
func OneText(needle []byte) Search {
	size := len(needle)
	if size == 0 || size > compare.LongestNeedle {
		return EachText(column.OneText(string(needle)), math.MaxInt)
	}
	overlaps := false
	for shift := 1; shift < size; shift++ {
		overlaps = overlaps || bytes.HasPrefix(needle, needle[shift:])
	}
	return searchBy(func(h *Hits) error {
		h.found.Starts(h.Text, needle)
		found, end := h.found, len(h.Text)
		found.ClearBefore(h.Starts, size-1) // What starts there runs into the next row.
		for at := 0; overlaps && at < end; at += size {
			at = found.Next(at, end)
			found.Clear(at+1, min(at+size, end))
		}
		h.dropUnwanted()
		h.beginAt(found)
		h.Ends = slices.Grow(h.Ends, len(h.Begins)+1)[:len(h.Begins)]
		gather.Shift(h.Ends, h.Begins, uint32(size))
		return nil
	})
}

func (h *Hits) dropUnwanted() {
	skipped := h.First & 7
	for at := range column.ClearBits(h.wanted[h.First/8:], skipped+h.Rows()) {
		if i := at - skipped; i >= 0 {
			h.found.Clear(int(h.Starts[i]), int(h.Starts[i+1]))
		}
	}
}

// Room returns words that the visitor may use.
func (h *Hits) Room(n int) []uint32 {
	h.room = slices.Grow(h.room[:0], n)
	return h.room[:n]
}

func (h *Hits) beginAt(begins marks.Marks) {
	h.room = begins.Ranks(h.Before, h.Starts, h.room)
	h.Begins = begins.Positions(h.Begins, int(h.Before[h.Rows()]))
}

// Search returns a search of all rows at once, if the expression is a text, a class or a class with +. Otherwise nil.
func (re *Regexp) Search() Search { return re.search }

func searchOf(tree *syntax.Regexp, letters *alphabet) Search {
	repeats := tree.Op == syntax.OpPlus && tree.Flags&syntax.NonGreedy == 0
	if repeats {
		tree = tree.Sub[0]
	} else if tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0 {
		if text := string(tree.Rune); !bytes.ContainsRune([]byte(text), utf8.RuneError) {
			return OneText([]byte(text))
		}
	}
	ranges := classOf(tree)
	if ranges == nil {
		return nil
	}
	var leads marks.Set
	addLeads(&leads, ranges)
	c := &class{letters: letters, repeats: repeats, ascii: leads.ASCII(), leads: leads.Wide()}
	for _, r := range letters.members {
		c.takes = append(c.takes, inRanges(ranges, r))
	}
	return searchBy(c.find)
}

// classOf returns the ranges of an expression that takes one character, or nil.
func classOf(tree *syntax.Regexp) []rune {
	switch {
	case tree.Op == syntax.OpCharClass:
		return tree.Rune
	case tree.Op == syntax.OpLiteral && len(tree.Rune) == 1:
		return casesOf(tree.Rune[0], tree.Flags&syntax.FoldCase != 0)
	}
	return nil
}

// class finds the characters of a class, or runs of them.
type class struct {
	letters      *alphabet
	takes        []bool    // each class of the alphabet
	ascii, leads marks.Set // its ASCII, and the bytes that may start its other characters
	repeats      bool
}

func (c *class) find(h *Hits) error {
	// found gets all bytes of the hits, and joined those that are not the first of theirs.
	h.found.Members(h.Text, &c.ascii)
	h.joined.None(len(h.Text))
	if c.leads != (marks.Set{}) && c.leads.Index(h.Text) < len(h.Text) {
		c.markWide(h)
	}
	h.dropUnwanted()
	found, joined := h.found, h.joined
	var carry uint64
	for i, word := range found {
		if c.repeats {
			joined[i] = word<<1 | carry
		}
		joined[i], carry = joined[i]&word, word>>63
	}
	for i := 0; i < h.Rows() && c.repeats; i++ {
		joined[h.Starts[i]>>6] &^= 1 << (h.Starts[i] & 63)
	}
	carry = 0
	for i, word := range found {
		found[i], joined[i], carry = word&^joined[i], (word<<1|carry)&^joined[i], word>>63
	}
	h.beginAt(found)
	h.Ends = joined.Positions(h.Ends, len(h.Begins))
	return nil
}

// markWide marks the characters beyond ASCII.
func (c *class) markWide(h *Hits) {
	plane := c.letters.plane()
	for i, end := range h.Starts[1:] {
		text := h.Text[:end]
		for at := int(h.Starts[i]); at < len(text); {
			if c.leads.Bit(text[at]) == 0 {
				at += c.leads.Index(text[at:])
				continue
			}
			class, size := c.letters.decode(plane, text[at:])
			if c.takes[class] {
				h.found.Set(at)
				for inner := at + 1; inner < at+size; inner++ {
					h.found.Set(inner)
					h.joined.Set(inner)
				}
			}
			at += size
		}
	}
}
