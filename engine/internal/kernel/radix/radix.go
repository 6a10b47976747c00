// Package radix sorts words by counting their digits, least significant first.
package radix

import "math/bits"

const (
	widestDigit = 11 // bits, so that the counts stay in the first-level cache
	// Fewer words than these for each bit of the mask are quicker to compare than to count.
	fewWords = 24
)

// Sort sorts fewer than 2^32 words. It looks only at the bits of the mask, so words that agree in those must
// already be in order. Spare is as long as words, and is overwritten.
func Sort(words, spare []uint64, mask uint64) {
	if len(words) <= insertedWords {
		byInserting(words)
		return
	}
	if len(words) < fewWords*bits.OnesCount64(mask) {
		byMerging(words, spare[:copy(spare, words)])
		return
	}
	source, target := words, spare[:len(words)]
	for mask != 0 {
		shift := bits.TrailingZeros64(mask)
		// Digits of equal width need fewer counters than wide ones and a narrow one.
		width := bits.TrailingZeros64(^(mask >> shift))
		passes := (width + widestDigit - 1) / widestDigit
		digit := uint64(1)<<((width+passes-1)/passes) - 1
		distribute(target, source, shift&63, digit)
		source, target, mask = target, source, mask&^(digit<<shift)
	}
	if &source[0] != &words[0] {
		copy(words, source)
	}
}

// distribute is one stable pass. It loads four words before it stores for any, since a load may have to wait until the
// places of all earlier stores are known.
func distribute(target, source []uint64, shift int, digit uint64) {
	const values = 1 << widestDigit
	var starts [values]uint32
	digit, shift = digit%values, shift&63
	rest := source
	for ; len(rest) >= 4; rest = rest[4:] {
		a, b, c, d := rest[0]>>shift&digit, rest[1]>>shift&digit, rest[2]>>shift&digit, rest[3]>>shift&digit
		starts[a]++
		starts[b]++
		starts[c]++
		starts[d]++
	}
	for _, word := range rest {
		starts[word>>shift&digit]++
	}
	var total uint32
	for i, count := range starts[:digit+1] {
		starts[i], total = total, total+count
	}
	place := func(word uint64) uint32 {
		next := &starts[word>>shift&digit]
		at := *next
		*next = at + 1
		return at
	}
	for ; len(source) >= 4; source = source[4:] {
		a, b, c, d := source[0], source[1], source[2], source[3]
		w, x, y, z := place(a), place(b), place(c), place(d)
		target[w], target[x], target[y], target[z] = a, b, c, d
	}
	for _, word := range source {
		target[place(word)] = word
	}
}

// Varying returns a mask for Sort: in each half of a word, the bits up to the highest in which the words differ.
func Varying(words []uint64) uint64 {
	var differing uint64
	for _, word := range words {
		differing |= word ^ words[0]
	}
	return (1<<bits.Len64(differing>>32)-1)<<32 | (1<<bits.Len32(uint32(differing)) - 1)
}
