package rowid

import (
	"math/bits"
	"slices"
)

// Deletions is an immutable set of offsets: the dead rows of a fragment. Nil is the empty set, and
// every method accepts it. It takes 1.5 bits a row, up to the last dead one.
type Deletions struct {
	words  []uint64 // bit i%64 of word i/64 is set if row i is dead; the last word is not 0
	before []uint32 // the dead rows before each word, and then their total
}

// DeletionsFromWords takes over a bitmap of fewer than MaxRows set bits, lowest bit first.
func DeletionsFromWords(words []uint64) *Deletions {
	for len(words) > 0 && words[len(words)-1] == 0 {
		words = words[:len(words)-1]
	}
	if len(words) == 0 {
		return nil
	}
	before := make([]uint32, len(words)+1)
	for i, word := range words {
		before[i+1] = before[i] + uint32(bits.OnesCount64(word))
	}
	return &Deletions{words, before}
}

// DeletionsOf makes a set of offsets in any order, which may repeat.
func DeletionsOf(offsets []uint32) *Deletions {
	if len(offsets) == 0 {
		return nil
	}
	words := make([]uint64, slices.Max(offsets)/64+1)
	for _, offset := range offsets {
		words[offset/64] |= 1 << (offset % 64)
	}
	return DeletionsFromWords(words)
}

// Words returns the bitmap, which must not be changed. Rows past its end are live.
func (d *Deletions) Words() []uint64 {
	if d == nil {
		return nil
	}
	return d.words
}

// Len is the number of dead rows.
func (d *Deletions) Len() int64 {
	if d == nil {
		return 0
	}
	return int64(d.before[len(d.words)])
}

// End is the offset after the last dead row.
func (d *Deletions) End() int64 {
	if d == nil {
		return 0
	}
	return int64(len(d.words))*64 - int64(bits.LeadingZeros64(d.words[len(d.words)-1]))
}

// Bytes is the memory that the set takes.
func (d *Deletions) Bytes() int64 { return 64 + 12*int64(cap(d.Words())) }

// Has reports whether a row is dead.
func (d *Deletions) Has(offset uint32) bool {
	words := d.Words()
	return int(offset/64) < len(words) && words[offset/64]>>(offset%64)&1 != 0
}

// Before counts the dead rows below an offset, in constant time.
func (d *Deletions) Before(offset uint32) uint32 {
	word := int(offset / 64)
	if word >= len(d.Words()) {
		return uint32(d.Len())
	}
	return d.before[word] + uint32(bits.OnesCount64(d.words[word]&(1<<(offset%64)-1)))
}

// NthLive returns the offset of the live row that has n live rows before it.
func (d *Deletions) NthLive(n uint32) uint32 {
	if d == nil {
		return n
	}
	liveBefore := func(word int) int64 { return int64(word)*64 - int64(d.before[word]) }
	// Takes ask for rows at random, so neither search has a branch to guess.
	word := 0
	for left := len(d.before); left > 1; left -= left / 2 {
		word += left / 2 &^ int((int64(n)-liveBefore(word+left/2))>>63)
	}
	if word == len(d.words) {
		return n + d.before[word]
	}
	live, skipped, bit := ^d.words[word], int(int64(n)-liveBefore(word)), 0
	for step := 32; step > 0; step /= 2 {
		bit += step &^ ((skipped - bits.OnesCount64(live<<((64-bit-step)&63))) >> 63)
	}
	return uint32(word*64 + bit)
}

// AppendLive appends the live offsets in [start, end). It does not grow a dst that has room for them.
func (d *Deletions) AppendLive(dst []uint32, start, end uint32) []uint32 {
	count := int(end - start - (d.Before(end) - d.Before(start)))
	dst = slices.Grow(dst, count)[:len(dst)+count]
	fillLive(dst[len(dst)-count:], d, start, 0)
	return dst
}

// fillLive fills dst with base plus each live offset from start on.
func fillLive[T uint32 | uint64](dst []T, d *Deletions, start uint32, base T) {
	words, at := d.Words(), uint64(start)
	for ; at/64 < uint64(len(words)) && len(dst) > 0; at = at&^63 + 64 {
		live, first := ^words[at/64]>>(at%64), base+T(at)
		out := dst[:min(bits.OnesCount64(live), len(dst))]
		if dst = dst[len(out):]; live&(live+1) == 0 {
			Count(out, first)
			continue
		}
		for i := range out {
			out[i] = first + T(bits.TrailingZeros64(live))
			live &= live - 1
		}
	}
	Count(dst, base+T(at))
}

// AppendDead appends the dead offsets, ascending.
func (d *Deletions) AppendDead(dst []uint32) []uint32 {
	dst = slices.Grow(dst, int(d.Len()))
	for i, word := range d.Words() {
		for ; word != 0; word &= word - 1 {
			dst = append(dst, uint32(i*64+bits.TrailingZeros64(word)))
		}
	}
	return dst
}

// Union returns the rows that are in either set.
func (d *Deletions) Union(other *Deletions) *Deletions {
	if len(d.Words()) < len(other.Words()) {
		d, other = other, d
	}
	if other == nil {
		return d
	}
	words := slices.Clone(d.words)
	for i, word := range other.words {
		words[i] |= word
	}
	return DeletionsFromWords(words)
}

// Without returns the rows that are not in other.
func (d *Deletions) Without(other *Deletions) *Deletions {
	if d == nil || other == nil {
		return d
	}
	words := slices.Clone(d.words)
	for i := range min(len(words), len(other.words)) {
		words[i] &^= other.words[i]
	}
	return DeletionsFromWords(words)
}

// Overlaps reports whether some row is in both sets.
func (d *Deletions) Overlaps(other *Deletions) bool {
	for i := range min(len(d.Words()), len(other.Words())) {
		if d.words[i]&other.words[i] != 0 {
			return true
		}
	}
	return false
}
