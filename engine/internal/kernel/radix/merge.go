package radix

import "math/bits"

// Up to so many words are inserted one by one.
const insertedWords = 10

// byMerging sorts words, of which spare has a copy. No branch depends on their values.
func byMerging(words, spare []uint64) {
	if len(words) <= insertedWords {
		byInserting(words)
		return
	}
	half := len(words) / 2
	byMerging(spare[:half], words[:half])
	byMerging(spare[half:], words[half:])
	// Each end of the result takes half the words, so neither runs out of a half, and they do not wait for each other.
	left, right, lastLeft, lastRight := 0, half, half-1, len(words)-1
	for i := range half {
		a, b, y, z := spare[left], spare[right], spare[lastLeft], spare[lastRight]
		_, rightFirst := bits.Sub64(b, a, 0)
		_, leftLast := bits.Sub64(z, y, 0)
		words[i], words[len(words)-1-i] = min(a, b), max(y, z)
		left, right = left+1-int(rightFirst), right+int(rightFirst)
		lastLeft, lastRight = lastLeft-int(leftLast), lastRight-1+int(leftLast)
	}
	if len(words)%2 == 1 {
		words[half] = spare[right+(left-right)&((left-lastLeft-1)>>63)]
	}
}

func byInserting(words []uint64) {
	for i := 1; i < len(words); i++ {
		carried := words[i]
		for j, word := range words[:i] {
			words[j], carried = min(word, carried), max(word, carried)
		}
		words[i] = carried
	}
}
