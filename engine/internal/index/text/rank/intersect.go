package rank

import (
	"context"
	"math/bits"
	"slices"

	"lance_go/engine/internal/index/text/posting"
	"lance_go/engine/internal/sched"
)

// intersect is the search for documents that hold every term. It goes through the rarest term a block at a time, and
// asks the others, the rarer first, only about the documents that can still reach the best.
func (s *search) intersect(ctx context.Context) error {
	slices.SortFunc(s.byBound, func(a, b *term) int { return a.List.Count - b.List.Count })
	leader, others := s.byBound[0], s.byBound[1:]
	// passing is about the share of the leader's documents that the bitmaps of the others let through.
	passing := float32(1)
	defer func() { clear(s.bitmaps); s.bitmaps = s.bitmaps[:0] }()
	for _, t := range others {
		if t.List.Bitmap.Words != nil {
			s.bitmaps = append(s.bitmaps, t.List.Bitmap.Words)
			passing *= float32(t.List.Count) / float32(s.IDs.Len())
		}
	}
	for number, block := range leader.List.Blocks {
		var following float32
		for _, t := range slices.Backward(others) {
			best := t.List.Best
			if t.List.Count < manyBlocks*leader.List.Count {
				if !t.skipBlocks(leader.List.First(number)) {
					return nil
				}
				best = t.bestBefore(block.Last + 1)
			}
			t.weaker, following = following, following+t.scale*best
		}
		if leader.scale*block.Best+following >= s.cutoff() {
			if err := s.intersectBlock(number, following, passing < 0.25); err != nil {
				return err
			}
		}
		if (number+1)%blocksPerTurn == 0 {
			if err := sched.Yield(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

const (
	blocksPerTurn = windowsPerTurn * windowSize / posting.BlockSize
	// The best weight of so many blocks is near that of their whole list.
	manyBlocks = 16
	// Up to so many weights take less time one by one than with all of their block's.
	fewWeights = 8
)

type slotList = [posting.BlockSize]uint8

var everySlot = func() (slots slotList) {
	for i := range slots {
		slots[i] = uint8(i)
	}
	return slots
}()

// intersectBlock takes a slot to be a place in the leader's block. Each term leaves its scores in its weights.
// bitmapsFirst says that those rule out more documents than the leader's weights are likely to.
func (s *search) intersectBlock(block int, following float32, bitmapsFirst bool) error {
	leader, cutoff := s.byBound[0], s.cutoff()
	var candidates []uint8
	if bitmapsFirst && leader.List.Bitmap.Words != nil {
		candidates = s.inAllBitmaps(block)
	} else {
		candidates = everySlot[:min(leader.List.Count-block*posting.BlockSize, posting.BlockSize)]
		if !bitmapsFirst {
			candidates = s.keepWeighty(candidates, block, cutoff-following)
		}
		if len(candidates) > 0 {
			leader.List.Documents(block, &leader.buffer)
		}
		for _, words := range s.bitmaps {
			candidates = keepInBitmap(&s.slots, candidates, &leader.buffer, words)
		}
	}
	if bitmapsFirst {
		candidates = s.keepWeighty(candidates, block, cutoff-following)
	}
	if len(candidates) == 0 {
		return nil
	}
	documents, sums := &leader.buffer, &s.blockSums
	for _, slot := range candidates {
		leader.weights[slot] *= leader.Rarity
		sums[slot] = leader.weights[slot]
	}
	if s.Mask != nil {
		candidates = slices.DeleteFunc(candidates, func(slot uint8) bool { return !s.Mask.Allows(s.IDs.At(documents[slot])) })
	}
	for _, t := range s.byBound[1:] {
		if t.List.Bitmap.Words != nil {
			candidates = s.addFromBitmap(t, candidates, &leader.buffer, sums, cutoff-t.weaker)
		} else {
			candidates = s.keepHolders(t, candidates, &leader.buffer, sums, cutoff-t.weaker)
		}
	}
	for _, slot := range candidates {
		var score float32
		for i := range s.terms {
			score += s.terms[i].weights[slot]
		}
		if err := s.offer(documents[slot], score); err != nil {
			return err
		}
	}
	return nil
}

// inAllBitmaps lists in s.slots those of a block of the leader that every bitmap has, the leader's own too. It goes
// through 64 documents at a time, and puts only those that it finds in the leader's buffer.
func (s *search) inAllBitmaps(block int) []uint8 {
	leader := s.byBound[0]
	own, first, last := &leader.List.Bitmap, leader.List.First(block), leader.List.Blocks[block].Last
	second, others, count := s.bitmaps[0], s.bitmaps[1:], 0
	for at := first / 64; at <= last/64; at++ {
		common := own.Words[at] & second[at]
		for _, words := range others {
			common &= words[at]
		}
		for ; common != 0; common &= common - 1 {
			if document := 64*at + uint32(bits.TrailingZeros64(common)); document-first <= last-first {
				_, slot := own.Locate(document)
				s.slots[count], leader.buffer[slot] = uint8(slot), document
				count++
			}
		}
	}
	return s.slots[:count]
}

// keepWeighty weighs the candidates in the leader's block, and lists in s.slots those that it gives the score needed.
func (s *search) keepWeighty(candidates []uint8, block int, needed float32) []uint8 {
	leader := s.byBound[0]
	if len(candidates) > fewWeights {
		leader.List.Weights(&leader.weights, block, s.MeanLength, &s.buffers)
	} else {
		for _, slot := range candidates {
			leader.weights[slot] = leader.List.Weight(block, int(slot), s.MeanLength)
		}
	}
	s.scored += len(candidates)
	count, rarity := uint(0), leader.Rarity
	for _, slot := range candidates {
		s.slots[count%posting.BlockSize] = slot
		if rarity*leader.weights[slot%posting.BlockSize] >= needed {
			count++
		}
	}
	return s.slots[:count]
}

// keepInBitmap lists in kept, where the slots may lie too, those whose documents a bitmap has. All loads come before the
// first store at a running position, which they would otherwise have to wait for.
func keepInBitmap(kept *slotList, slots []uint8, documents *posting.Group, words []uint64) []uint8 {
	count := uint(0)
	for len(slots) > 0 {
		some := slots[:min(len(slots), 64)]
		var found uint64
		for _, slot := range slices.Backward(some) {
			document := documents[slot%posting.BlockSize]
			found = found<<1 | words[document/64]>>(document%64)&1
		}
		for ; found != 0; found &= found - 1 {
			kept[count%posting.BlockSize] = some[bits.TrailingZeros64(found)]
			count++
		}
		slots = slots[len(some):]
	}
	return kept[:count]
}

// addFromBitmap is keepHolders for candidates that are known to be in the term's bitmap.
func (s *search) addFromBitmap(t *term, candidates []uint8, documents *posting.Group, sums *[posting.BlockSize]float32,
	needed float32,
) []uint8 {
	kept := candidates[:0]
	for _, slot := range candidates {
		block, at := t.List.Bitmap.Locate(documents[slot])
		if sums[slot]+t.scale*t.List.Blocks[block].Best < needed {
			continue
		}
		t.weights[slot] = t.Rarity * t.List.Weight(block, at, s.MeanLength)
		sums[slot] += t.weights[slot]
		s.scored++
		if sums[slot] >= needed {
			kept = append(kept, slot)
		}
	}
	return kept
}

// locate moves to the front the slots whose documents a block has, notes their places there, and counts them. Its
// searches are free of branches and stores, and do not depend on each other, so that they overlap.
func locate(places *[posting.BlockSize]uint8, slots []uint8, documents, block *posting.Group) (count int) {
	const absent = posting.BlockSize
	for i, slot := range slots {
		document := documents[slot%posting.BlockSize]
		at := placeIn(block, document)
		if block[at%posting.BlockSize] != document {
			at = absent
		}
		places[i%posting.BlockSize] = uint8(at)
	}
	for i, slot := range slots {
		if place := places[i%posting.BlockSize]; place != absent {
			slots[count], places[count%posting.BlockSize] = slot, place
			count++
		}
	}
	return count
}

// keepHolders keeps the candidates that hold the term, and reach the score needed with it.
func (s *search) keepHolders(t *term, candidates []uint8, documents *posting.Group, sums *[posting.BlockSize]float32,
	needed float32,
) []uint8 {
	kept := candidates[:0]
	var places [posting.BlockSize]uint8
	for len(candidates) > 0 && t.skipBlocks(documents[candidates[0]]) {
		block := &t.List.Blocks[t.block]
		least, inside, hopeful := needed-t.scale*block.Best, 0, 0
		for ; inside < len(candidates) && documents[candidates[inside]%posting.BlockSize] <= block.Last; inside++ {
			slot := candidates[inside] % posting.BlockSize
			candidates[hopeful] = slot
			if sums[slot] >= least {
				hopeful++
			}
		}
		found := candidates[:hopeful]
		candidates = candidates[inside:]
		if hopeful == 0 {
			continue
		}
		t.unpack()
		for i, slot := range found[:locate(&places, found, documents, &t.buffer)] {
			t.weights[slot] = t.Rarity * t.List.Weight(t.block, int(places[i]), s.MeanLength)
			sums[slot] += t.weights[slot]
			s.scored++
			if sums[slot] >= needed {
				kept = append(kept, slot)
			}
		}
	}
	return kept
}
