package rank

import (
	"math/bits"
	"slices"

	"lance_go/engine/internal/index/text/posting"
)

const windowSize = 4096

// window is the documents from first up to end. A slot is a document's number less first. Its loops go through
// whole blocks and lists, and avoid branches on what they find.
type window struct {
	first, end uint32
	sums       [windowSize]float32 // 0 between windows
	candidates []uint16            // the slots still in the running, some perhaps twice
	marks      slotSet             // the same
	words      [windowSize]int32   // for a candidate, how many of the first words it has
	buffers    [2]posting.Group
}

// share is what a term adds to the score in a slot.
type share struct {
	slot  uint16
	score float32
}

type slotSet [windowSize / 64]uint64

func (s *slotSet) has(slot uint32) bool { return s[slot/64%(windowSize/64)]>>(slot%64)&1 != 0 }

// count returns how many slots from first to last, or near them, are in the set.
func (s *slotSet) count(first, last uint32) (count int) {
	for _, word := range s[first/64 : last/64+1] {
		count += bits.OnesCount64(word)
	}
	return count
}

func (s *search) searchWindow(total, following float32) error {
	s.candidates = s.candidates[:0]
	cutoff := s.cutoff()
	for i := range s.terms {
		if t := &s.terms[i]; t.leads {
			s.lead(t, cutoff-(total/s.margin-t.bound))
		}
	}
	if s.Mask != nil {
		s.candidates = slices.DeleteFunc(s.candidates, func(slot uint16) bool { return !s.Mask.Allows(s.IDs.At(s.first + uint32(slot))) })
	}
	s.sift(cutoff - following)
	for i := len(s.followers) - 1; i >= 0 && len(s.candidates) > 0; i-- {
		s.follow(s.followers[i], cutoff-s.followers[i].weaker)
		s.sift(cutoff - s.followers[i].weaker)
	}
	if len(s.candidates) > 0 && s.Clause == nil && (len(s.followers) > 0 || s.Required > 1) {
		s.addUpInOrder()
	}
	err := s.offerCandidates()
	s.clearSums()
	return err
}

// eachBlock stops the term's cursor at each block that may have documents in the window.
func (s *search) eachBlock(t *term, use func(first uint32, block posting.Block)) {
	for next := t.earliest(s.first); next < s.end; next = t.earliest(next) {
		block := t.List.Blocks[t.block]
		if use(next, block); block.Last >= s.end-1 {
			return
		}
		next = block.Last + 1
	}
}

// lead makes candidates of the term's documents, in the blocks where it can add the score needed. A skipped
// document may still come up through another leader, with a sum too low to matter.
func (s *search) lead(t *term, needed float32) {
	s.eachBlock(t, func(first uint32, block posting.Block) {
		if t.scale*block.Best >= needed {
			s.scoreAll(t, first)
		}
	})
}

func (s *search) scoreAll(t *term, from uint32) {
	documents, at := t.take(from, s.end)
	if t.weighed != t.block {
		t.List.Weights(&t.weights, t.block, s.MeanLength, &s.buffers)
		t.weighed = t.block
	}
	weights := t.weights[at:][:len(documents)]
	shares, candidates := extend(&t.shares, len(documents)), extend(&s.candidates, len(documents))
	rarity, first := t.factor, s.first
	for i, document := range documents {
		slot := uint16(document-first) % windowSize
		score := float32(rarity * weights[i])
		s.sums[slot] += score
		shares[i], candidates[i] = share{slot, score}, slot
	}
	s.scored += len(documents)
}

// extend lengthens a slice, and returns the new part.
func extend[T any](values *[]T, extra int) []T {
	start := len(*values)
	*values = slices.Grow(*values, extra)[:start+extra]
	return (*values)[start:]
}

// sift keeps the candidates whose sum has reached the score needed.
func (s *search) sift(needed float32) {
	s.marks = slotSet{}
	candidates, kept := s.candidates, 0
	for _, slot := range candidates {
		var keep uint64
		if s.sums[slot%windowSize] >= needed {
			keep = 1
		}
		s.marks[slot%windowSize/64] |= keep << (slot % 64)
		candidates[kept] = slot
		kept += int(keep)
	}
	s.candidates = candidates[:kept]
}

// follow adds the term's score to the candidates that hold it. It may pass over those that it cannot lift to the
// score needed.
func (s *search) follow(t *term, needed float32) {
	if t.List.Bitmap.Words != nil {
		s.followInBitmap(t, needed)
		return
	}
	const fewCandidates = 24 // Looking each up then takes less time than going through the block.
	s.eachBlock(t, func(first uint32, block posting.Block) {
		from, to := first-s.first, min(block.Last, s.end-1)-s.first
		if s.marks.count(from, to) <= fewCandidates {
			s.followEach(t, from, to, needed-t.scale*block.Best)
			return
		}
		documents, at := t.take(first, s.end)
		for i := s.nextMarked(documents, 0); i < len(documents); i = s.nextMarked(documents, i+1) {
			s.addShare(t, documents[i]-s.first, t.block, at+i)
		}
	})
	s.scored += len(t.shares)
}

func (s *search) followInBitmap(t *term, needed float32) {
	bitmap := &t.List.Bitmap
	for word, marks := range &s.marks {
		for ; marks != 0; marks &= marks - 1 {
			slot := uint32(64*word + bits.TrailingZeros64(marks))
			if !bitmap.Has(s.first + slot) {
				continue
			}
			if block, at := bitmap.Locate(s.first + slot); s.sums[slot]+t.scale*t.List.Blocks[block].Best >= needed {
				s.addShare(t, slot, block, at)
			}
		}
	}
	s.scored += len(t.shares)
}

// followEach looks for the candidates in some slots, with a sum of at least some, in the term's block.
func (s *search) followEach(t *term, from, to uint32, least float32) {
	for word := from / 64; word <= to/64; word++ {
		for marks := s.marks[word]; marks != 0; marks &= marks - 1 {
			slot := 64*word + uint32(bits.TrailingZeros64(marks))
			if slot-from <= to-from && s.sums[slot] >= least && t.holds(s.first+slot) {
				s.addShare(t, slot, t.block, t.at)
			}
		}
	}
}

// addShare takes where the slot's document is in the term's list.
func (s *search) addShare(t *term, slot uint32, block, at int) {
	score := float32(t.factor * t.List.Weight(block, at, s.MeanLength))
	s.sums[slot] += score
	t.shares = append(t.shares, share{uint16(slot), score})
}

func (w *window) nextMarked(documents []uint32, i int) int {
	for first := w.first; i < len(documents) && !w.marks.has(documents[i]-first); {
		i++
	}
	return i
}

// addUpInOrder gives the candidates' sums the same bits whichever terms led, and counts their words.
func (s *search) addUpInOrder() {
	for _, slot := range s.candidates {
		s.sums[slot], s.words[slot] = 0, 0
	}
	for i := range s.terms {
		word := int32(s.terms[i].Word)
		for _, found := range s.terms[i].shares {
			if s.marks.has(uint32(found.slot)) {
				if s.sums[found.slot] += found.score; s.words[found.slot] == word {
					s.words[found.slot]++
				}
			}
		}
	}
}

func (s *search) offerCandidates() error {
	for word := 0; word < len(s.marks) && len(s.candidates) > 0; word++ {
		for marks := s.marks[word]; marks != 0; marks &= marks - 1 {
			slot := 64*word + bits.TrailingZeros64(marks)
			if s.sums[slot] < s.cutoff() || s.Required > 1 && int(s.words[slot]) < s.Required {
				continue
			}
			if err := s.offer(s.first+uint32(slot), s.sums[slot]); err != nil {
				return err
			}
		}
	}
	return nil
}

// offer takes a document that has the words required. The score of a compound query is only a bound so far.
func (s *search) offer(document uint32, score float32) (err error) {
	matches := true
	switch {
	case s.Clause != nil:
		score, matches, err = s.evaluate(s.Clause, document)
	case !s.best.admits(s.hit(document, score)):
		return nil
	case s.Phrase != nil && s.Required > 1:
		matches, err = s.hasPhrase(s.Phrase, s.terms, document)
	}
	if matches {
		s.best.Offer(s.hit(document, score))
	}
	return err
}

func (s *search) clearSums() {
	for _, t := range s.byBound {
		for _, found := range t.shares {
			s.sums[found.slot%windowSize] = 0
		}
	}
}
