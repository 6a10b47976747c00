package scalar

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cespare/xxhash/v2"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/mem"
)

// splitBlocks is the Bloom filter of Parquet's specification. The high half of a value's XXH64 picks a block of eight
// words, and the low half, times a salt, one bit in each.
type splitBlocks []block

// block has the eight words in pairs, which halves the loads and stores.
type block [4]uint64

const (
	blockBytes = 32
	mostBlocks = 128 << 20 / blockBytes
)

func bitsOf(hash uint64) (a, b, c, d uint64) {
	low := uint32(hash)
	return pairOf(low*0x47b6137b, low*0x44974d91), pairOf(low*0x8824ad5b, low*0xa2b7289d),
		pairOf(low*0x705495c7, low*0x2df1424b), pairOf(low*0x9efc4947, low*0x5c6bfb31)
}

func pairOf(first, second uint32) uint64 { return 1<<(first>>27) | 1<<32<<(second>>27) }

func (f splitBlocks) blockOf(hash uint64) *block { return &f[hash>>32*uint64(len(f))>>32] }

func (f splitBlocks) add(hashes []uint64) {
	for _, hash := range hashes {
		to := f.blockOf(hash)
		a, b, c, d := bitsOf(hash)
		to[0], to[1], to[2], to[3] = to[0]|a, to[1]|b, to[2]|c, to[3]|d
	}
}

// probe is a value to look for.
type probe struct {
	hash uint64
	bits block
}

func probeOf(hash uint64) probe {
	a, b, c, d := bitsOf(hash)
	return probe{hash, block{a, b, c, d}}
}

func (f splitBlocks) mayHold(p *probe) bool {
	in := f.blockOf(p.hash)
	return p.bits[0]&^in[0]|p.bits[1]&^in[1]|p.bits[2]&^in[2]|p.bits[3]&^in[3] == 0
}

// mostLoad returns the most values that a block may hold on average, for a share of false positives.
func mostLoad(probability float64) float64 {
	low, high := 0.0, 512.0
	for range 40 {
		if middle := (low + high) / 2; falsePositives(middle) <= probability {
			low = middle
		} else {
			high = middle
		}
	}
	return low
}

// falsePositives sums over the number of values in a block, which has a Poisson distribution.
func falsePositives(load float64) (share float64) {
	chance, clear := math.Exp(-load), 1.0
	for values := 1.0; values < 2*load+64; values++ {
		chance, clear = chance*load/values, clear*31/32
		set := (1 - clear) * (1 - clear)
		share += chance * set * set * set * set
	}
	return share
}

// blocksFor returns a power of two.
func blocksFor(values int, load float64) int {
	blocks := 1
	for blocks < mostBlocks && float64(values) > load*float64(blocks) {
		blocks *= 2
	}
	return blocks
}

// hashes are those of a zone's values.
type hashes []uint64

func (h hashes) join(other hashes) hashes { return append(h, other...) }

// hashesOf hashes the bytes of each value that is not null, in its own width. A run of one value counts once.
func (d Domain) hashesOf(values arrow.Array) hashes {
	out := mem.AllocOf[uint64](values.Len())
	defer mem.FreeOf(out)
	switch {
	case d.class == variableBytes:
		texts := column.TextsOf(values)
		for row := range out {
			out[row] = xxhash.Sum64(texts.At(row))
		}
	case d.width == 4:
		for row, value := range column.Values[uint32](values) {
			out[row] = hashOfHalfWord(value)
		}
	case d.width == 8:
		copy(out, column.Values[uint64](values))
		hashed := slices.Clone(withoutRuns(withoutNulls(values, out)))
		for i, value := range hashed {
			hashed[i] = hashOfWord(value)
		}
		return hashed
	default:
		data := values.Data().Buffers()[1].Bytes()[values.Data().Offset()*d.width:]
		for row := range out {
			out[row] = xxhash.Sum64(data[row*d.width:][:d.width])
		}
	}
	return slices.Clone(withoutRuns(withoutNulls(values, out)))
}

// withoutRuns is slices.Compact without a branch on the data.
func withoutRuns(words []uint64) []uint64 {
	if len(words) == 0 {
		return words
	}
	kept, previous := 1, words[0]
	for _, word := range words[1:] {
		difference := word ^ previous
		words[kept], previous = word, word
		kept += int((difference | -difference) >> 63)
	}
	return words[:kept]
}

// XXH64's constants.
const (
	prime1, prime2, prime3 = 0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9
	prime4, prime5         = 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5
)

// hashOfWord is XXH64 of eight bytes, at a third of the cost of a call that takes any length.
func hashOfWord(word uint64) uint64 {
	return avalanche(bits.RotateLeft64((prime5+8)^bits.RotateLeft64(word*prime2, 31)*prime1, 27)*prime1 + prime4)
}

// hashOfHalfWord is XXH64 of four bytes.
func hashOfHalfWord(half uint32) uint64 {
	return avalanche(bits.RotateLeft64((prime5+4)^uint64(half)*prime1, 23)*prime2 + prime3)
}

func avalanche(h uint64) uint64 {
	h = (h ^ h>>33) * prime2
	h = (h ^ h>>29) * prime3
	return h ^ h>>32
}

// zeroHashes returns the hashes of a float's two zeros.
func (d Domain) zeroHashes() []uint64 {
	negative := binary.LittleEndian.AppendUint64(nil, d.signBit())
	return []uint64{xxhash.Sum64(make([]byte, d.width)), xxhash.Sum64(negative[:d.width])}
}
