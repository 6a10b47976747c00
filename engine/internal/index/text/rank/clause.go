package rank

import "slices"

// Clause is a part of a compound query. No clause scores more than the sum of its favourable terms, so those pick
// the candidates as a plain query's do, and only the few that remain are scored by the clauses.
type Clause struct {
	Kind ClauseKind
	// Leaf is the number that the terms of a Words clause have, and the Conditions are on them.
	Leaf int
	Conditions
	// Boost multiplies the score of a Words clause, and that of the one Should of a Demote.
	Boost                 float32
	Must, Should, MustNot []*Clause
}

// ClauseKind says how a Clause matches and scores.
type ClauseKind uint8

// The kinds. The Should of a Demote must hold no other Demote, which could make its score negative.
const (
	Words ClauseKind = iota
	Sum
	BestOf
	Demote
)

// termsOf returns those of a Words clause, which lie together.
func (s *search) termsOf(c *Clause) []term {
	if s.Clause == nil {
		return s.terms
	}
	byLeaf := func(t Term, leaf int) int { return t.Leaf - leaf }
	first, _ := slices.BinarySearchFunc(s.Terms, c.Leaf, byLeaf)
	end, _ := slices.BinarySearchFunc(s.Terms, c.Leaf+1, byLeaf)
	return s.terms[first:end]
}

// enlist adds the terms that can raise a clause's score to byBound.
func (s *search) enlist(c *Clause) {
	if c.Kind == Words {
		terms := s.termsOf(c)
		for i := range terms {
			terms[i].factor *= c.Boost
			terms[i].scale *= c.Boost
			s.byBound = append(s.byBound, &terms[i])
		}
	}
	for _, part := range c.Must {
		s.enlist(part)
	}
	for i := 0; i < len(c.Should) && c.Kind != Demote; i++ {
		s.enlist(c.Should[i])
	}
}

// cover appends terms, with short lists, of which each match of a clause holds one.
func (s *search) cover(covering []*term, c *Clause) []*term {
	if c.Kind == Words {
		return coverWords(covering, s.termsOf(c), c.Required)
	}
	if len(c.Must) == 0 {
		for _, part := range c.Should {
			covering = s.cover(covering, part)
		}
		return covering
	}
	var best []*term
	for i, part := range c.Must {
		if other := s.cover(nil, part); i == 0 || holders(other) < holders(best) {
			best = other
		}
	}
	return append(covering, best...)
}

func coverWords(covering []*term, terms []term, required int) []*term {
	rarest := -1
	if required > 0 {
		counts := make([]int, required)
		for i := range terms {
			counts[terms[i].Word] += terms[i].List.Count
		}
		rarest = slices.Index(counts, slices.Min(counts))
	}
	for i := range terms {
		if rarest < 0 || terms[i].Word == rarest {
			covering = append(covering, &terms[i])
		}
	}
	return covering
}

func holders(terms []*term) (count int) {
	for _, t := range terms {
		count += t.List.Count
	}
	return count
}

// evaluate scores a document that is not before the last one asked about.
func (s *search) evaluate(c *Clause, document uint32) (score float32, matches bool, err error) {
	if c.Kind == Words {
		return s.evaluateWords(c, document)
	}
	for _, part := range c.Must {
		own, found, err := s.evaluate(part, document)
		if !found {
			return 0, false, err
		}
		score, matches = score+own, true
	}
	for _, part := range c.MustNot {
		if _, found, err := s.evaluate(part, document); found || err != nil {
			return 0, false, err
		}
	}
	for _, part := range c.Should {
		own, found, err := s.evaluate(part, document)
		switch {
		case err != nil:
			return 0, false, err
		case !found:
			continue
		case c.Kind == Demote:
			score -= float32(c.Boost * own)
		case c.Kind == BestOf && matches:
			score = max(score, own)
		default:
			score += own
		}
		matches = true
	}
	return score, matches, nil
}

func (s *search) evaluateWords(c *Clause, document uint32) (score float32, matches bool, err error) {
	terms, words, lastWord := s.termsOf(c), 0, -1
	for i := range terms {
		t := &terms[i]
		block, at, found := t.probe.find(document)
		if !found {
			continue
		}
		score += float32(t.Rarity * t.List.Weight(block, at, s.MeanLength))
		if t.Word != lastWord {
			words, lastWord = words+1, t.Word
		}
		s.scored++
	}
	matches = words >= max(c.Required, 1)
	if matches && c.Phrase != nil && c.Required > 1 {
		matches, err = s.hasPhrase(c.Phrase, terms, document)
	}
	return float32(score * c.Boost), matches && err == nil, err
}
