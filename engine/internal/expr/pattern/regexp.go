// Package pattern matches text against regular expressions and LIKE patterns, a batch at a time.
//
// Go's regexp/syntax parses and compiles, so the results are those of Go's regexp, but for Unicode's classes. That
// package has no DFA, and allocates for each match. Here a batch is first searched for the literals or the classes that
// a match needs, a DFA finds where matches end and start, and only what they cover is searched for groups.
package pattern

import (
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/marks"
)

// Regexp is a compiled regular expression. Many goroutines may use it.
type Regexp struct {
	Needles
	program  *syntax.Prog
	reversed func() *syntax.Prog
	letters  *alphabet
	opening  *opening // nil if a match may be empty
	fromEnd  bool     // every match ends where the text does
	search   Search
	names    []string
	matchers sync.Pool
}

// Compile takes what Parse does.
func Compile(source string) (*Regexp, error) {
	tree, err := Parse(source)
	if err != nil {
		return nil, err
	}
	simple := tree.Simplify()
	re := &Regexp{Needles: needlesOf(tree), names: tree.CapNames(), program: compiled(simple)}
	re.letters = alphabetOf(re.program, strings.HasPrefix(source, ASCIIFlag))
	re.reversed = sync.OnceValue(func() *syntax.Prog { return compiled(reverse(simple)) })
	re.search = searchOf(simple, re.letters)
	if leads := leadsOf(re.program); leads != nil {
		prefix, _ := re.program.Prefix()
		prefix, _, _ = strings.Cut(prefix, string(utf8.RuneError))
		re.opening = &opening{[]byte(prefix), leads}
	}
	switch last := len(tree.Sub) - 1; {
	case isAnchored(re.program):
		if re.opening != nil && re.opening.leads.Bit('a')&re.opening.leads.Bit('t') == 0 {
			re.firstBytes = re.opening.leads
		}
	case tree.Op == syntax.OpConcat && tree.Sub[last].Op == syntax.OpEndText:
		re.fromEnd, re.lastBytes = true, leadsOf(re.reversed())
		if re.lastBytes != nil && re.lastBytes.Wide() != (marks.Set{}) {
			re.lastBytes.Add(utf8.RuneSelf, 0xFF)
		}
	default:
		re.shape = shapeOf(tree)
	}
	if (re.fromEnd || isAnchored(re.program)) && !repeats(tree) { // The DFA reads less of a row than a search would.
		re.needles = nil
	}
	return re, nil
}

func repeats(tree *syntax.Regexp) bool {
	return tree.Op == syntax.OpStar || tree.Op == syntax.OpPlus || tree.Op == syntax.OpRepeat && tree.Max < 0 ||
		slices.ContainsFunc(tree.Sub, repeats)
}

func compiled(tree *syntax.Regexp) *syntax.Prog {
	program, _ := syntax.Compile(tree) // It has no way to fail.
	return program
}

var opposites = map[syntax.Op]syntax.Op{
	syntax.OpBeginLine: syntax.OpEndLine, syntax.OpEndLine: syntax.OpBeginLine,
	syntax.OpBeginText: syntax.OpEndText, syntax.OpEndText: syntax.OpBeginText,
}

// reverse returns an expression that matches the same texts, read backward.
func reverse(tree *syntax.Regexp) *syntax.Regexp {
	turned := *tree
	if opposite, ok := opposites[tree.Op]; ok {
		turned.Op = opposite
	}
	if tree.Op == syntax.OpLiteral {
		turned.Rune = slices.Clone(tree.Rune)
		slices.Reverse(turned.Rune)
	}
	turned.Sub = make([]*syntax.Regexp, len(tree.Sub))
	for i, part := range tree.Sub {
		turned.Sub[len(tree.Sub)-1-i] = reverse(part)
	}
	return &turned
}

// Names returns the name of each group. The first is the whole match.
func (re *Regexp) Names() []string { return re.names }

// Matcher runs a Regexp on one goroutine.
type Matcher struct {
	*Regexp
	forward        *dfa
	here, backward *dfa // made on first use. The first finds only a match that starts where it does
	groups         *groupFinder
	spans          []int
}

// Matcher returns one that has perhaps learnt from earlier text. Close it after use.
func (re *Regexp) Matcher() *Matcher {
	if m, ok := re.matchers.Get().(*Matcher); ok {
		return m
	}
	forward := newDFA(re.program, re.letters, false, isAnchored(re.program))
	if !forward.anchored && re.opening != nil && re.opening.isRare() {
		forward.opening = re.opening
		forward.start(' ')
	}
	return &Matcher{Regexp: re, forward: forward, spans: make([]int, 2*len(re.names))}
}

// Close keeps the matcher for the next batch.
func (m *Matcher) Close() { m.matchers.Put(m) }

// Matches reports whether a text has a match.
func (m *Matcher) Matches(text []byte) bool {
	if m.fromEnd {
		return m.begin(text, 0, len(text), true) >= 0
	}
	return m.forward.end(text, 0, true) >= 0
}

func (m *Matcher) begin(text []byte, floor, end int, anyWillDo bool) int {
	if m.backward == nil {
		m.backward = newDFA(m.reversed(), m.letters, true, true)
	}
	return m.backward.begin(text, floor, end, anyWillDo)
}

// first returns the first match from a position on, or an end of -1.
func (m *Matcher) first(text []byte, at int) (begin, end int) {
	switch {
	case m.forward.anchored:
		return at, m.forward.end(text, at, false)
	case m.fromEnd:
		begin = m.begin(text, at, len(text), false)
		return begin, len(text) | begin>>63
	case m.opening != nil:
		at = m.opening.skip(text, at)
	}
	// A match often starts at the first place where it may, and then needs no pass backward.
	if m.here == nil {
		m.here = newDFA(m.program, m.letters, false, true)
	}
	if end := m.here.end(text, at, false); end >= 0 || at == len(text) {
		return at, end
	}
	end = m.forward.end(text, at, false)
	if end < 0 {
		return at, end
	}
	return m.begin(text, at, end, false), end
}

// next is first, and also finds the groups if asked. In a short text, those of the first place where a match may start
// are found without the DFA.
func (m *Matcher) next(text []byte, at int, withGroups bool) (begin, end int) {
	const mostTriesAhead = 1 << 10
	if !withGroups {
		return m.first(text, at)
	}
	if !m.forward.anchored && m.opening != nil && !m.fromEnd {
		at = m.opening.skip(text, at)
	}
	if (len(text)-at+1)*max(m.groups.branches, 1) <= mostTriesAhead {
		if m.fromEnd && m.opening != nil {
			at = m.opening.skip(text, at)
		}
		if end := m.groups.try(text, at, len(text), m.spans, false); end >= 0 || m.forward.anchored {
			return at, end
		}
	}
	begin, end = m.first(text, at)
	if end >= 0 {
		m.groups.find(text, begin, end, m.spans)
	}
	return begin, end
}

// Keep clears the bits of the rows that have no match.
func (re *Regexp) Keep(texts *column.Texts, rows int, bitmap []byte) {
	m := re.Matcher()
	defer m.Close()
	for row := range column.SetBits(bitmap, rows) {
		if !m.Matches(texts.At(row)) {
			column.ClearBit(bitmap, row)
		}
	}
}

// Each visits the matches that do not overlap, until visit returns false. It gives the start and end of the match,
// and if asked those of each group, with -1 for one that took no part.
func (m *Matcher) Each(text []byte, withGroups bool, visit func(spans []int) bool) {
	withGroups = withGroups && len(m.names) > 1
	if withGroups && m.groups == nil {
		m.groups = newGroupFinder(m.program, m.letters)
	}
	for at, lastEnd := 0, -1; at <= len(text); {
		begin, end := m.next(text, at, withGroups)
		if end < 0 {
			return
		}
		if end > at {
			at = end
		} else {
			_, size := utf8.DecodeRune(text[at:])
			at += max(size, 1)
		}
		if end == lastEnd { // An empty match right after another does not count.
			continue
		}
		m.spans[0], m.spans[1], lastEnd = begin, end, end
		if !visit(m.spans) {
			return
		}
	}
}
