// Package pattern matches text against regular expressions and LIKE patterns, a batch at a time.
//
// Go's regexp/syntax parses and compiles, so the results are those of Go's regexp. But that package has no DFA, and
// allocates for each match. Here a batch is first searched for the literals that a match needs, a DFA finds where
// matches end and start, and only what they cover is searched for groups.
package pattern

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"sync"
	"unicode/utf8"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
)

// Regexp is a compiled regular expression. Many goroutines may use it.
type Regexp struct {
	Needles
	program  *syntax.Prog
	letters  *alphabet
	reversed func() *syntax.Prog
	standard func() *regexp.Regexp
	names    []string
	matchers sync.Pool
}

// Compile takes Go's syntax.
func Compile(source string) (*Regexp, error) {
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, errs.Invalid.Errorf("%.300s", err.Error())
	}
	re := &Regexp{Needles: needlesOf(tree), names: tree.CapNames()}
	tree = tree.Simplify()
	re.program = compiled(tree)
	re.letters = alphabetOf(re.program)
	re.reversed = sync.OnceValue(func() *syntax.Prog { return compiled(reverse(tree)) })
	re.standard = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(source) })
	return re, nil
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
	forward, backward *dfa
	groups            *groupFinder
	spans             []int
}

// Matcher returns one that has perhaps learnt from earlier text. Close it after use.
func (re *Regexp) Matcher() *Matcher {
	if m, ok := re.matchers.Get().(*Matcher); ok {
		return m
	}
	return &Matcher{Regexp: re, forward: newDFA(re.program, re.letters, false), spans: make([]int, 2*len(re.names))}
}

// Close keeps the matcher for the next batch.
func (m *Matcher) Close() { m.matchers.Put(m) }

// Matches reports whether a text has a match.
func (m *Matcher) Matches(text []byte) bool { return m.forward.end(text, 0, true) >= 0 }

// Keep clears the bits of the rows that have no match.
func (re *Regexp) Keep(texts *column.Texts, rows int, bitmap []byte) {
	m := re.Matcher()
	defer m.Close()
	for row := range column.SetBits(bitmap, rows) {
		if m.forward.end(texts.At(row), 0, true) < 0 {
			column.ClearBit(bitmap, row)
		}
	}
}

// Each visits the matches that do not overlap, until visit returns false. It gives the start and end of the match,
// and if asked those of each group, with -1 for one that took no part.
func (m *Matcher) Each(text []byte, withGroups bool, visit func(spans []int) bool) {
	withGroups = withGroups && len(m.names) > 1
	if m.backward == nil {
		m.backward = newDFA(m.reversed(), m.letters, true)
	}
	if withGroups && m.groups == nil {
		m.groups = newGroupFinder(m.program)
	}
	for at, lastEnd, count := 0, -1, 0; at <= len(text); {
		end := m.forward.end(text, at, false)
		if end < 0 {
			return
		}
		begin := at
		if !m.forward.anchored {
			begin = m.backward.begin(text, at, end)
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
		if withGroups && !m.groups.find(text, begin, end, m.spans) {
			m.eachByStandard(text, count, visit)
			return
		}
		m.spans[0], m.spans[1], lastEnd, count = begin, end, end, count+1
		if !visit(m.spans) {
			return
		}
	}
}

// eachByStandard takes over after so many matches, at one that is too long for the groupFinder.
func (m *Matcher) eachByStandard(text []byte, visited int, visit func(spans []int) bool) {
	for _, spans := range m.standard().FindAllSubmatchIndex(text, -1)[visited:] {
		if !visit(spans) {
			return
		}
	}
}
