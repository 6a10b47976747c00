package rank

import (
	"slices"

	"lance_go/engine/internal/index/text/posting"
)

// Phrase asks for a query's words in order. They are all required.
type Phrase struct {
	Positions []uint32 // of each word in the query
	Slop      uint32   // how many more words than in the query may stand between any two neighbours
}

// phraseState is the positions of one block of a term.
type phraseState struct {
	probe     cursor
	decoded   int // the block, or -1
	positions []uint32
	ends      posting.Group // of each document in positions
}

// positionsIn returns where the term stands in a document that is not before the last one asked about.
func (t *term) positionsIn(document uint32) ([]uint32, error) {
	block, at, found := t.probe.find(document)
	if !found {
		return nil, nil
	}
	if t.decoded != block {
		frequencies := t.List.Frequencies(block, &t.ends)
		var err error
		if t.positions, err = t.Positions.Decode(t.positions, block, frequencies); err != nil {
			return nil, err
		}
		for i := 1; i < len(frequencies); i++ {
			t.ends[i] += t.ends[i-1]
		}
		t.decoded = block
	}
	if at > 0 {
		return t.positions[t.ends[at-1]:t.ends[at]], nil
	}
	return t.positions[:t.ends[0]], nil
}

// positionsOfWord unites those of the terms that stand for the word of the first, and returns the other terms.
func positionsOfWord(terms []term, document uint32) (positions []uint32, rest []term, err error) {
	positions, err = terms[0].positionsIn(document)
	for rest = terms[1:]; err == nil && len(rest) > 0 && rest[0].Word == terms[0].Word; rest = rest[1:] {
		var more []uint32
		more, err = rest[0].positionsIn(document)
		positions = slices.Concat(positions, more)
		slices.Sort(positions)
	}
	return positions, rest, err
}

// hasPhrase is about a document with every word. Word by word, it keeps the positions at which the phrase
// so far can end.
func (s *search) hasPhrase(phrase *Phrase, terms []term, document uint32) (bool, error) {
	reached, terms, err := positionsOfWord(terms, document)
	for i := 1; len(terms) > 0 && len(reached) > 0; i++ {
		var positions []uint32
		if positions, terms, err = positionsOfWord(terms, document); err != nil {
			return false, err
		}
		nearest := int64(phrase.Positions[i] - phrase.Positions[i-1])
		farthest := nearest + int64(phrase.Slop)
		next := s.reached[i%2][:0]
		for _, position := range positions {
			for len(reached) > 0 && int64(position)-int64(reached[0]) > farthest {
				reached = reached[1:]
			}
			if len(reached) > 0 && int64(position)-int64(reached[0]) >= nearest {
				next = append(next, position)
			}
		}
		reached, s.reached[i%2] = next, next
	}
	return len(reached) > 0, err
}
