package pattern

import (
	"regexp/syntax"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"

	"lance_go/engine/internal/kernel/marks"
)

// alphabet groups the characters that a program cannot tell apart into classes.
type alphabet struct {
	members []rune // one of each class
	firsts  []rune // of each range of characters, ascending
	classes []int  // of each range
	ascii   [utf8.RuneSelf]uint8
	plane   func() []uint16 // the class of each character up to U+FFFF, which is nearly all text
	words   []rune          // the ranges of Unicode's \w, if the program has a \b that needs them
}

// takenBy returns the first and last character of each range that an instruction takes.
func takenBy(inst *syntax.Inst) []rune {
	if len(inst.Rune) != 1 {
		return inst.Rune
	}
	return casesOf(inst.Rune[0], inst.Op == syntax.InstRune && syntax.Flags(inst.Arg)&syntax.FoldCase != 0)
}

func casesOf(r rune, anyCase bool) []rune {
	ranges := []rune{r, r}
	for other := unicode.SimpleFold(r); anyCase && other != r; other = unicode.SimpleFold(other) {
		ranges = append(ranges, other, other)
	}
	slices.Sort(ranges)
	return ranges
}

const wordEdges = syntax.EmptyWordBoundary | syntax.EmptyNoWordBoundary

// assertsOf returns all that a program asks of the text around a position.
func assertsOf(program *syntax.Prog) (asserts syntax.EmptyOp) {
	for i := range program.Inst {
		if program.Inst[i].Op == syntax.InstEmptyWidth {
			asserts |= syntax.EmptyOp(program.Inst[i].Arg)
		}
	}
	return asserts
}

func alphabetOf(program *syntax.Prog, asciiWords bool) *alphabet {
	a, sets, seen := &alphabet{firsts: []rune{0}}, [][]rune{{'\n', '\n'}}, map[*rune]bool{}
	if assertsOf(program)&wordEdges != 0 {
		if !asciiWords {
			a.words = wordRanges()
		}
		sets = append(sets, []rune("09AZ__az"), a.words)
	}
	for i := range program.Inst { // The repeats of a class share its ranges.
		if set := takenBy(&program.Inst[i]); len(set) > 0 && !seen[&set[0]] {
			sets, seen[&set[0]] = append(sets, set), true
		}
	}
	for _, set := range sets {
		for span := range slices.Chunk(set, 2) {
			a.firsts = append(a.firsts, span[0], min(span[1]+1, unicode.MaxRune))
		}
	}
	slices.Sort(a.firsts)
	a.firsts = slices.Compact(a.firsts)
	a.divide(sets)
	for r, i := 0, 0; r < len(a.ascii); r++ {
		if i+1 < len(a.firsts) && int(a.firsts[i+1]) == r {
			i++
		}
		a.ascii[r] = uint8(a.classes[i])
	}
	a.plane = sync.OnceValue(func() []uint16 {
		plane := make([]uint16, 1<<16)
		for i, first := range a.firsts {
			end := len(plane)
			if i+1 < len(a.firsts) {
				end = min(end, int(a.firsts[i+1]))
			}
			for r := int(first); r < end; r++ {
				plane[r] = uint16(a.classes[i])
			}
		}
		return plane
	})
	return a
}

// divide starts with one class, and lets each set split those that it has a part of.
func (a *alphabet) divide(sets [][]rune) {
	a.classes = make([]int, len(a.firsts))
	split := []int{0} // the latest class to be split off each
	for _, set := range sets {
		i, firstNew := 0, len(split)
		for span := range slices.Chunk(set, 2) {
			if i+1 < len(a.firsts) && a.firsts[i+1] == span[0] {
				i++
			} else {
				i, _ = slices.BinarySearch(a.firsts, span[0])
			}
			for ; i < len(a.firsts) && a.firsts[i] <= span[1]; i++ {
				if class := a.classes[i]; split[class] < firstNew {
					split[class] = len(split)
					split = append(split, 0)
				}
				a.classes[i] = split[a.classes[i]]
			}
		}
	}
	numbers := make([]int, len(split)) // From 1. They ascend with the characters, so those of ASCII fit a byte.
	for i, class := range a.classes {
		if numbers[class] == 0 {
			a.members = append(a.members, a.firsts[i])
			numbers[class] = len(a.members)
		}
		a.classes[i] = numbers[class] - 1
	}
}

func (a *alphabet) search(r rune) int {
	at, found := slices.BinarySearch(a.firsts, r)
	if !found {
		at--
	}
	return a.classes[at]
}

// edge is the class of the start and the end of the text.
func (a *alphabet) edge() int { return len(a.members) }

// standIn returns an ASCII character that assertions take for the same as r.
func (a *alphabet) standIn(r rune) rune {
	switch {
	case r < utf8.RuneSelf:
		return r
	case inRanges(a.words, r):
		return 'a'
	}
	return ' '
}

// before and after give the stand-ins of the characters around a position, or -1 outside the text.
func (a *alphabet) before(text []byte, at int) rune {
	if at == 0 {
		return -1
	}
	r := rune(text[at-1])
	if r >= utf8.RuneSelf && a.words != nil {
		r, _ = utf8.DecodeLastRune(text[:at])
	}
	return a.standIn(r)
}

func (a *alphabet) after(text []byte, at int) rune {
	if at == len(text) {
		return -1
	}
	r, _ := utf8.DecodeRune(text[at:])
	return a.standIn(r)
}

// holds reports whether an instruction's assertion is true at a position.
func (a *alphabet) holds(inst *syntax.Inst, text []byte, at int) bool {
	switch syntax.EmptyOp(inst.Arg) { // These are the usual two.
	case syntax.EmptyBeginText:
		return at == 0
	case syntax.EmptyEndText:
		return at == len(text)
	}
	return syntax.EmptyOp(inst.Arg)&^syntax.EmptyOpContext(a.before(text, at), a.after(text, at)) == 0
}

// addLeads adds the bytes that may start a character of some ascending ranges.
func addLeads(set *marks.Set, ranges []rune) {
	lead := func(r rune) byte {
		if r >= 0xD800 && r <= 0xDFFF { // These have no encoding.
			r = 0xD7FF
		}
		var encoded [utf8.UTFMax]byte
		utf8.EncodeRune(encoded[:], r)
		return encoded[0]
	}
	var covered rune // Those below have a first byte that is in the set.
	for span := range slices.Chunk(ranges, 2) {
		if span[0] < utf8.RuneSelf {
			set.Add(byte(span[0]), byte(min(span[1], utf8.RuneSelf-1)))
		}
		if span[0] <= utf8.RuneError && utf8.RuneError <= span[1] { // So is any byte that is not UTF-8.
			set.Add(utf8.RuneSelf, 0xFF)
		} else if span[1] >= max(utf8.RuneSelf, covered) {
			set.Add(lead(max(span[0], utf8.RuneSelf)), lead(span[1]))
			covered = span[1] | (1<<(6*(max(utf8.RuneLen(span[1]), 2)-1)) - 1) + 1
		}
	}
}

// leadsOf returns the bytes that may start a match, or nil if one may be empty.
func leadsOf(program *syntax.Prog) *marks.Set {
	leads, seen, pending := new(marks.Set), map[uint32]bool{}, []uint32{uint32(program.Start)}
	for len(pending) > 0 {
		at := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		switch inst := &program.Inst[at]; {
		case seen[at], inst.Op == syntax.InstFail:
		case inst.Op == syntax.InstMatch:
			return nil
		case takesCharacter(inst):
			addLeads(leads, takenBy(inst))
		case isBranch(inst):
			pending = append(pending, inst.Out, inst.Arg)
		default:
			pending = append(pending, inst.Out)
		}
		seen[at] = true
	}
	return leads
}

// decode returns the class and the size of a text's first character. The plane may be nil.
func (a *alphabet) decode(plane []uint16, text []byte) (class, size int) {
	isThreeBytes := len(text) >= 3 && text[0]-0xE1 < 0xED-0xE1 && text[1]&0xC0 == 0x80 && text[2]&0xC0 == 0x80
	if isThreeBytes && len(plane) == 1<<16 { // as Chinese is
		return int(plane[uint16(text[0])<<12|uint16(text[1]&63)<<6|uint16(text[2]&63)]), 3
	}
	r, size := utf8.DecodeRune(text)
	if int(r) < len(plane) {
		return int(plane[r]), size
	}
	return a.search(r), size
}
