package posting

import "math/bits"

// Bitmap is the documents of a common token once more, so that a search can ask about one without unpacking its block.
type Bitmap struct {
	Words  []uint64 // a bit for each document of the partition
	before []uint32 // how many bits are set in the words before each
}

// A list gets a Bitmap if it has one in so many of its partition's documents. That takes at most 12 bytes for each.
const bitmapShare = 64

func newBitmap(count, documents int) Bitmap {
	if count <= BlockSize || count < documents/bitmapShare {
		return Bitmap{}
	}
	words := (documents + 63) / 64
	return Bitmap{make([]uint64, words), make([]uint32, words)}
}

// add takes ascending documents. Each store stands alone, as a load after it would have to wait.
func (b *Bitmap) add(documents []uint32) {
	words, at := b.Words, documents[0]/64
	word := words[at]
	for _, document := range documents {
		if document/64 != at {
			word = 0
		}
		at, word = document/64, word|1<<(document%64)
		words[at] = word
	}
}

func (b *Bitmap) count() {
	total := 0
	for i, word := range b.Words {
		b.before[i] = uint32(total)
		total += bits.OnesCount64(word)
	}
}

// Has reports whether the list has a document.
func (b *Bitmap) Has(document uint32) bool { return b.Words[document/64]>>(document%64)&1 != 0 }

// Locate returns the block of a document that the list has, and its place there.
func (b *Bitmap) Locate(document uint32) (block, at int) {
	rank := uint(b.before[document/64]) + uint(bits.OnesCount64(b.Words[document/64]&(1<<(document%64)-1)))
	return int(rank / BlockSize), int(rank % BlockSize)
}
