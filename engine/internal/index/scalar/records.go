package scalar

import (
	"bytes"
	"encoding/binary"
	"slices"

	"lance_go/engine/internal/mem"
)

// records holds the rows whose keys are bytes, while pairs stand in for them in a sort. Such a pair's word is
// a stretch of the key, and its id says where the record is. It is nil if the keys are words.
//
//	record: | u64 id | u64 length | key |        so that fetching a row costs one cache miss
//	word:   | 7 bytes of the key | their number, or 8 if more follow |
type records [][]byte

const (
	recordHeader = 16
	stretchBytes = 7
	offsetBits   = 40
)

func (e *entries) recordBytes() (size int64) {
	if e.keys.offsets == nil {
		return 0
	}
	for row := range e.ids {
		code := e.code(row)
		size += recordHeader + e.keys.offsets[code+1] - e.keys.offsets[code]
	}
	return size
}

// record fills the block of that number, and returns the pairs that stand for its rows.
func (e *entries) record(block []byte, number int) []pair {
	pairs := allocPairs(len(e.ids))
	block = block[:0]
	for row, id := range e.ids {
		code := e.code(row)
		k := e.keys.data[e.keys.offsets[code]:e.keys.offsets[code+1]]
		pairs[row] = pair{stretch(k), uint64(number)<<offsetBits | uint64(len(block))}
		block = append(binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(block, id), uint64(len(k))), k...)
	}
	return pairs
}

func stretch(rest []byte) uint64 {
	if len(rest) > stretchBytes {
		return binary.BigEndian.Uint64(rest)&^0xFF | (stretchBytes + 1)
	}
	var padded [8]byte
	padded[stretchBytes] = byte(copy(padded[:], rest))
	return binary.BigEndian.Uint64(padded[:])
}

func (r records) at(p pair) []byte { return r[p.id>>offsetBits][p.id&(1<<offsetBits-1):] }

func (r records) key(p pair) []byte {
	record := r.at(p)
	return record[recordHeader:][:binary.NativeEndian.Uint64(record[8:])]
}

func (r records) id(p pair) uint64 {
	if r == nil {
		return p.id
	}
	return binary.NativeEndian.Uint64(r.at(p))
}

// continues reports whether pairs that share a word may still have different keys.
func (r records) continues(word uint64) bool { return r != nil && byte(word) > stretchBytes }

// restretch gives pairs the words that start so far into their keys.
func (r records) restretch(pairs []pair, depth int) {
	for i := range pairs {
		pairs[i].word = stretch(r.key(pairs[i])[depth:])
	}
}

func (r records) compare(a, b pair) int { return bytes.Compare(r.key(a), r.key(b)) }

// unpacked is rows as a writer takes them. Its memory is reused.
type unpacked struct {
	keys keys
	ids  []uint64
}

func (r records) unpack(into *unpacked, pairs []pair) {
	k, n := &into.keys, len(pairs)
	ids := slices.Grow(into.ids[:0], n)[:n]
	if into.ids = ids; r == nil {
		words := slices.Grow(k.words[:0], n)[:n]
		for i, p := range pairs {
			words[i], ids[i] = p.word, p.id
		}
		k.words = words
		return
	}
	// A loop that does nothing else lets the misses overlap.
	k.offsets = slices.Grow(k.offsets[:0], n+1)[:n+1]
	size := int64(0)
	for i, p := range pairs {
		record := r.at(p)
		ids[i], k.offsets[i] = binary.NativeEndian.Uint64(record), size
		size += int64(binary.NativeEndian.Uint64(record[8:]))
	}
	k.offsets[n], k.data = size, slices.Grow(k.data[:0], int(size))
	for _, p := range pairs {
		k.data = append(k.data, r.key(p)...)
	}
}

func (r records) bytes() (total int) {
	for _, block := range r {
		total += len(block)
	}
	return total
}

func (r records) free() {
	for _, block := range r {
		mem.Free(block)
	}
}
