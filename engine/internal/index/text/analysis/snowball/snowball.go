// Package snowball stems words by the algorithms of Snowball 3 (https://snowballstem.org). The Go modules have older
// ones, so a language whose rules have changed since runs on a table from tools/languages.
package snowball

import (
	"bytes"
	"compress/gzip"
	"embed"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
)

//go:embed data
var tables embed.FS

// Stemmer is the compiled rules of one language. It is immutable.
type Stemmer struct {
	stem    *routine
	globals int
	module  moduleStemmer // in the place of those
}

// Load compiles the rules of a language, such as "French".
func Load(language string) (*Stemmer, error) {
	if module, found := moduleStemmers[language]; found {
		return &Stemmer{module: module}, nil
	}
	packed, err := tables.ReadFile("data/" + language + ".json.gz")
	if err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	var routines map[string]*rule
	if err := json.NewDecoder(text).Decode(&routines); err != nil {
		return nil, err
	}
	return compile(routines), nil
}

// The variables of every algorithm. The word's part from bra to ket is the one that a command replaces.
const (
	cursor = iota
	limit
	limitBackward
	bra
	ket
	builtInVariables
)

// State is the work on one word, for one goroutine. The zero value is ready.
type State struct {
	word       []rune
	remembered []rune
	variables  []int // the algorithm's, then those of each routine under way
	frame      int   // where the running routine's start
	result     int
	env        snowballstem.Env
}

// longestWord, in bytes, bounds the time that replacing letters one by one takes.
const longestWord = 1 << 16

// Append appends the stem of a word.
func (st *Stemmer) Append(out, word []byte, s *State) []byte {
	if len(word) > longestWord {
		return append(out, word...)
	}
	if st.stem == nil {
		return st.module.appendStem(out, string(word), &s.env)
	}
	s.word = s.word[:0]
	for _, letter := range string(word) {
		s.word = append(s.word, letter)
	}
	s.variables = append(s.variables[:0], make([]int, st.globals)...)
	s.variables[limit] = len(s.word)
	s.call(st.stem)
	for _, letter := range s.word {
		out = utf8.AppendRune(out, letter)
	}
	return out
}

func (s *State) call(r *routine) int {
	caller := s.frame
	s.frame = len(s.variables)
	s.variables = append(s.variables, make([]int, r.locals)...)
	r.body(s)
	s.variables, s.frame = s.variables[:s.frame], caller
	return s.result
}

// skip moves the cursor over text, if that is next.
func (s *State) skip(text []rune, backward bool) bool {
	start, end := s.variables[cursor], s.variables[cursor]+len(text)
	target, fits := end, end <= s.variables[limit]
	if backward {
		start, end = start-len(text), start
		target, fits = start, start >= s.variables[limitBackward]
	}
	if !fits || !slices.Equal(s.word[start:end], text) {
		return false
	}
	s.variables[cursor] = target
	return true
}

// peek returns the next letter, and the step that passes it. At the limit the step is 0.
func (s *State) peek(backward bool) (letter rune, step int) {
	switch at := s.variables[cursor]; {
	case backward && at > s.variables[limitBackward]:
		return s.word[at-1], -1
	case !backward && at < s.variables[limit]:
		return s.word[at], 1
	}
	return 0, 0
}

// replace returns by how much the word grew.
func (s *State) replace(start, end int, text []rune) int {
	growth := len(text) - (end - start)
	s.word = slices.Replace(s.word, start, end, text...)
	s.variables[limit] += growth
	if at := &s.variables[cursor]; *at >= end {
		*at += growth
	} else {
		*at = min(*at, start)
	}
	return growth
}

func (s *State) replaceSlice(text []rune) {
	s.variables[ket] += s.replace(s.variables[bra], s.variables[ket], text)
}

func (s *State) insert(text []rune) {
	at := s.variables[cursor]
	growth := s.replace(at, at, text)
	for _, mark := range [...]int{bra, ket} {
		if at <= s.variables[mark] {
			s.variables[mark] += growth
		}
	}
}
