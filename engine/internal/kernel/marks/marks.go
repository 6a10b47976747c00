// Package marks gives each byte of a text a bit, so that many short rows are searched without a branch for each.
package marks

import (
	"bytes"
	"math/bits"
	"slices"
	"unsafe"

	"lance_go/engine/internal/kernel/cpu"
)

// Set is a set of bytes, laid out for vector shuffles.
type Set [32]byte

// Range returns the bytes from first to last.
func Range(first, last byte) (s Set) {
	s.Add(first, last)
	return s
}

// Add adds the bytes from first to last.
func (s *Set) Add(first, last byte) {
	for b := int(first); b <= int(last); b++ {
		s[b&15|b>>7<<4] |= 1 << (b >> 4 & 7)
	}
}

// Bit is 1 for a member, and otherwise 0.
func (s *Set) Bit(b byte) byte { return s[b&15|b>>7<<4] >> (b >> 4 & 7) & 1 }

// ASCII returns the members below 128.
func (s Set) ASCII() Set {
	clear(s[16:])
	return s
}

// Wide returns the other members.
func (s Set) Wide() Set {
	clear(s[:16])
	return s
}

// Assembly cannot be preempted, so one call takes no more words of bits than this.
const mostWords = 1 << 12

// Index returns the place of the first member in a text, or its length. It may read all the text's capacity.
func (s *Set) Index(text []byte) int {
	if size := (len(text) + 31) &^ 31; cpu.AVX2 && uint(size-1) < uint(min(cap(text), 64*mostWords)) {
		return min(indexSet(unsafe.SliceData(text), size, &s[0]), len(text))
	}
	return s.indexInParts(text)
}

func (s *Set) indexInParts(text []byte) (at int) {
	for cpu.AVX2 && at < len(text) && cap(text)-at >= 32 {
		size := min(len(text)-at+31, cap(text)-at, 64*mostWords) &^ 31
		found := indexSet(&text[at], size, &s[0])
		at += found
		if found < size {
			break
		}
	}
	for at < len(text) && s.Bit(text[at]) == 0 {
		at++
	}
	return min(at, len(text))
}

// Marks has a bit for each byte of a text, and at least one more. Those past the text are clear.
type Marks []uint64

func (m *Marks) resize(size int) { *m = slices.Grow((*m)[:0], size/64+1)[:size/64+1] }

// None starts over for a text of some size, with no bit set.
func (m *Marks) None(size int) {
	m.resize(size)
	clear(*m)
}

// All starts over for a text of some size, with all its bits set.
func (m *Marks) All(size int) {
	m.resize(size)
	words := *m
	for i := range words {
		words[i] = ^uint64(0)
	}
	words[size/64] = 1<<(size%64) - 1
}

// inVectors visits the words for so many bytes, as far as the room reaches. It returns the bytes that those cover.
func inVectors(size, room int, visit func(first, count int)) int {
	words := min((size+63)/64, room/64)
	if !cpu.AVX2 {
		return 0
	}
	for first := 0; first < words; first += mostWords {
		visit(first, min(words-first, mostWords))
	}
	return 64 * words
}

// Keep clears the marks but for those whose byte of a text is in a set. The text may end before the marks do.
func (m Marks) Keep(text []byte, set *Set) {
	at := inVectors(len(text), cap(text), func(first, count int) {
		keepSet(&m[first:][:count][0], &text[64*first], count, &set[0])
	})
	for ; at < len(text); at++ {
		m[at>>6] &^= uint64(set.Bit(text[at])^1) << (at & 63)
	}
	m.Clear(len(text), 64*len(m))
}

// Members starts over with the bytes of a text that are in a set.
func (m *Marks) Members(text []byte, set *Set) {
	m.All(len(text))
	m.Keep(text, set)
}

// Starts starts over with the places at which a text has a needle, which is not empty. They may overlap, so the time
// can grow with the size of the needle.
func (m *Marks) Starts(text, needle []byte) {
	m.None(len(text))
	words, last := *m, len(needle)-1
	size := max(len(text)-last, 0)
	at := inVectors(size, max(cap(text)-last, 0), func(first, count int) {
		markProbes(&words[first:][:count][0], &text[64*first], count, &needle[0], last/2, last)
	})
	words.Clear(size, 64*len(words))
	for i := 0; i < len(words) && len(needle) > 3; i++ {
		for word := words[i]; word != 0; word &= word - 1 {
			if !bytes.HasPrefix(text[64*i+bits.TrailingZeros64(word):], needle) {
				words[i] &^= word & -word
			}
		}
	}
	for ; at < size; at++ {
		found := bytes.Index(text[at:], needle)
		if found < 0 {
			break
		}
		at += found
		words.Set(at)
	}
}

// Set sets one mark.
func (m Marks) Set(at int) { m[at>>6] |= 1 << (at & 63) }

// Clear clears a range.
func (m Marks) Clear(from, to int) {
	for ; from < to; from = from&^63 + 64 {
		m[from>>6] &^= ^uint64(0) >> (uint(64-min(to-from, 64)) & 63) << (from & 63)
	}
}

// ClearBefore clears up to 64 marks before each of some places. It is quick if few of those are set.
func (m Marks) ClearBefore(places []uint32, count int) {
	if count == 0 {
		return
	}
	for _, at := range places {
		word, shift := int(at>>6), at&63
		if last := m[word]<<1<<(63-shift) | m[max(word-1, 0)]>>shift; last>>((64-count)&63) != 0 {
			m.Clear(max(int(at)-count, 0), int(at))
		}
	}
}

// Next returns the first mark of a range, or the range's end.
func (m Marks) Next(from, to int) int {
	for ; from < to; from = from&^63 + 64 {
		if word := m[from>>6] >> (from & 63); word != 0 {
			return min(from+bits.TrailingZeros64(word), to)
		}
	}
	return to
}

// Ranks gives the number of marks before each of some places. It uses room, and returns it for the next call.
func (m Marks) Ranks(out, places, room []uint32) []uint32 {
	room = slices.Grow(room[:0], len(m))[:len(m)]
	var count uint32
	for i, word := range m {
		room[i] = count
		count += uint32(bits.OnesCount64(word))
	}
	out = out[:len(places)]
	for i, at := range places {
		out[i] = room[at>>6] + uint32(bits.OnesCount64(m[at>>6]&(1<<(at&63)-1)))
	}
	return room
}

// Positions appends the places of the marks, of which there are so many.
func (m Marks) Positions(out []uint32, count int) []uint32 {
	const spare = 8 // The assembly writes whole groups.
	out = slices.Grow(out, count+spare)
	if cpu.AVX2 && count > 0 {
		positions(&out[:cap(out)][len(out)], &m[0], len(m), 0)
		return out[:len(out)+count]
	}
	for i, word := range m {
		for ; word != 0; word &= word - 1 {
			out = append(out, uint32(64*i+bits.TrailingZeros64(word)))
		}
	}
	return out
}
