package pattern

import (
	"bytes"
	"cmp"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/compare"
	"lance_go/engine/internal/kernel/marks"
	"lance_go/engine/internal/mem"
)

// needle is text to search a batch for.
type needle struct {
	text    []byte
	anyCase bool // it is in lower case, and its ASCII letters also stand for their other cases
}

// Needles is some texts, one of which every match holds. None at all rule nothing out.
type Needles struct {
	needles []needle
	suffice bool // a row that holds one matches

	// What else rules rows out, if it is not nil.
	shape                 *shape
	firstBytes, lastBytes *marks.Set
}

// mostNeedles is how many searches of a batch cost less than one pass of the DFA.
const mostNeedles = 12

// worth ranks needles by the rows that they are likely to rule out.
func (n Needles) worth() int {
	if len(n.needles) == 0 {
		return 0
	}
	shortest := slices.MinFunc(n.needles, func(a, b needle) int { return len(a.text) - len(b.text) }).text
	if len(shortest) == 1 && (syntax.IsWordChar(rune(shortest[0])) || shortest[0] == ' ') {
		return 0
	}
	return mostNeedles*min(len(shortest), 8) + 1 - len(n.needles)
}

func needlesOf(tree *syntax.Regexp) Needles {
	switch tree.Op {
	case syntax.OpCapture, syntax.OpPlus:
		return needlesOf(tree.Sub[0])
	case syntax.OpRepeat:
		if tree.Min > 0 {
			return Needles{needles: needlesOf(tree.Sub[0]).needles}
		}
	case syntax.OpAlternate:
		all := Needles{suffice: true}
		for _, choice := range tree.Sub {
			own := needlesOf(choice)
			all.needles, all.suffice = append(all.needles, own.needles...), all.suffice && own.suffice
			if len(own.needles) == 0 || len(all.needles) > mostNeedles {
				return Needles{}
			}
		}
		return all
	case syntax.OpConcat:
		return bestNeedles(tree.Sub)
	case syntax.OpLiteral, syntax.OpCharClass:
		return bestNeedles([]*syntax.Regexp{tree})
	}
	return Needles{}
}

// bestNeedles picks among the runs of plain characters in a sequence, and the needles of its other parts.
func bestNeedles(parts []*syntax.Regexp) (best Needles) {
	var run needle
	exact := true // the run is all of the sequence so far
	consider := func(n Needles) {
		if n.worth() > best.worth() {
			best = n
		}
	}
	endRun := func() {
		if run.anyCase {
			run.text = asciiLower(run.text[:min(len(run.text), compare.LongestNeedle)])
		}
		if len(run.text) > 0 {
			consider(Needles{needles: []needle{run}, suffice: exact})
		}
		run = needle{}
	}
	var folded, unfolded bool // whether some letters stand for any case, and some only for their own
	for _, part := range parts {
		switch {
		case part.Op == syntax.OpLiteral:
			for _, r := range part.Rune {
				anyCase := part.Flags&syntax.FoldCase != 0 && unicode.SimpleFold(r) != r
				if r == utf8.RuneError || !utf8.ValidRune(r) || anyCase && r >= utf8.RuneSelf {
					exact = false
					endRun()
					continue
				}
				run.text, run.anyCase = utf8.AppendRune(run.text, r), run.anyCase || anyCase
				folded, unfolded = folded || anyCase, unfolded || !anyCase && r|0x20 >= 'a' && r|0x20 <= 'z'
			}
		case isBothCases(part):
			run.text, run.anyCase, exact = append(run.text, byte(part.Rune[0])), true, false
		default:
			exact = false
			endRun()
			if part.Op != syntax.OpCharClass {
				consider(Needles{needles: needlesOf(part).needles})
			}
		}
	}
	exact = exact && (!folded || !unfolded && len(run.text) <= compare.LongestNeedle)
	endRun()
	return best
}

// isBothCases recognises a class such as [Ss].
func isBothCases(part *syntax.Regexp) bool {
	r := part.Rune
	return part.Op == syntax.OpCharClass && len(r) == 4 && r[0] >= 'A' && r[0] <= 'Z' &&
		r[1] == r[0] && r[2] == r[0]|0x20 && r[3] == r[2]
}

func asciiLower(text []byte) []byte {
	for i, b := range text {
		if b-'A' < 26 {
			text[i] |= 0x20
		}
	}
	return text
}

// oddCases has the two characters beyond ASCII that are another case of an ASCII letter: long s, and the Kelvin sign.
var oddCases = map[byte][]byte{'s': []byte("\u017F"), 'k': []byte("\u212A")}

// Narrow clears the bits of rows that cannot match, as long as enough are left for a search of all to pay. It reports
// whether all the rows that are left match.
func (n Needles) Narrow(texts *column.Texts, rows int, bitmap []byte) (allMatch bool) {
	left := func() int { return column.CountBits(bitmap, rows) }
	if edge := cmp.Or(n.firstBytes, n.lastBytes); edge != nil && left() > rows/16 {
		place := 0
		if edge == n.lastBytes {
			place = -1
		}
		keepByByte(texts, rows, bitmap, edge, place)
		if left() <= rows/4 {
			return false
		}
	}
	if len(n.needles) > 0 && left() > rows/16 && (n.suffice || !n.inMostRows(texts, rows)) {
		allMatch = n.keepHolders(texts, rows, bitmap)
	}
	if n.shape != nil && !allMatch && left() > rows/8 {
		n.shape.narrow(texts, rows, bitmap)
	}
	return allMatch
}

// inMostRows guesses from the first rows whether a search for the needles would rule too few out.
func (n Needles) inMostRows(texts *column.Texts, rows int) bool {
	const sample = 64
	if rows < 16*sample {
		return false
	}
	var found [sample / 8]byte
	for _, own := range n.needles {
		own.mark(texts, sample, found[:])
	}
	return column.CountBits(found[:], sample) > sample*3/4
}

// keepHolders is Narrow by the needles.
func (n Needles) keepHolders(texts *column.Texts, rows int, bitmap []byte) (allMatch bool) {
	found := mem.Zeroed(len(bitmap))
	defer mem.Free(found)
	for letter, odd := range oddCases {
		stands := func(n needle) bool { return n.anyCase && bytes.IndexByte(n.text, letter) >= 0 }
		if slices.ContainsFunc(n.needles, stands) {
			needle{text: odd}.mark(texts, rows, found)
		}
	}
	allMatch = n.suffice && column.CountBits(found, rows) == 0
	for _, own := range n.needles {
		own.mark(texts, rows, found)
	}
	column.AndBits(bitmap, found)
	return allMatch
}

// mark searches all rows' bytes at once, and sets the bits of the rows that hold the needle.
func (n needle) mark(texts *column.Texts, rows int, bitmap []byte) {
	index, end := compare.Index, texts.Start(rows)
	if n.anyCase {
		index = compare.IndexAnyCase
	}
	for row := 0; row < rows; row++ {
		at := texts.Start(row)
		found := index(texts.Data[at:end], n.text)
		if found < 0 {
			return
		}
		at += found
		for step := 8; step >= 8; {
			if row+step < rows && texts.Start(row+step) <= at {
				row, step = row+step, step*2
			} else {
				step /= 2
			}
		}
		for texts.Start(row+1) <= at {
			row++
		}
		// If the first that starts in a row runs past its end, so do all the others.
		if at+len(n.text) <= texts.Start(row+1) {
			column.SetBit(bitmap, row)
		}
	}
}
