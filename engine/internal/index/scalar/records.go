package scalar

import (
	"bytes"
	"encoding/binary"
	"slices"

	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

// records holds the rows whose keys are bytes, while pairs stand in for them in a sort. Such a pair's word is
// a stretch of the key, and its id says where the record is. It is nil if the keys are words.
//
//	record: | u64 id | u8 length | key |        so that fetching a row costs one cache miss
//	        | u64 id | 255 | u64 length | key |
//	word:   | 7 bytes of the key | their number, or 8 if more follow |
type records [][]byte

const (
	recordHeader = 9
	longKey      = 255
	stretchBytes = 7
	offsetBits   = 40
	fetchedPairs = 128
)

func (e *entries) recordBytes() (size int64) {
	if e.keys.offsets == nil {
		return 0
	}
	for row := range e.ids {
		code := e.code(row)
		length := e.keys.offsets[code+1] - e.keys.offsets[code]
		size += recordHeader + length
		if length >= longKey {
			size += 8
		}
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
		block = append(binary.NativeEndian.AppendUint64(block, id), byte(min(len(k), longKey)))
		if len(k) >= longKey {
			block = binary.NativeEndian.AppendUint64(block, uint64(len(k)))
		}
		block = mem.AppendShort(block, k)
	}
	return pairs
}

func stretch(rest []byte) uint64 {
	return runes.Head(rest)&^0xFF | uint64(min(len(rest), stretchBytes+1))
}

func (r records) at(p pair) []byte { return r[p.id>>offsetBits][p.id&(1<<offsetBits-1):] }

func (r records) key(p pair) []byte {
	record := r.at(p)
	if record[8] == longKey {
		return record[recordHeader+8:][:binary.NativeEndian.Uint64(record[recordHeader:])]
	}
	return record[recordHeader:][:record[8]]
}

// fetch brings some pairs' records into the cache. A loop that does nothing else lets the misses overlap.
//
//go:noinline
//nolint:unparam // Without the result, the compiler would drop the loads.
func (r records) fetch(pairs []pair, depth int) (unused byte) {
	for _, p := range pairs {
		block, at := r[p.id>>offsetBits], int(p.id&(1<<offsetBits-1))
		unused += block[at] + block[min(at+recordHeader+depth+32, len(block)-1)]
	}
	return unused
}

// shared returns how many of the first bytes of a key those of some pairs all have.
func (r records) shared(pairs []pair, prefix []byte) int {
	for _, p := range pairs {
		for key := r.key(p); !bytes.HasPrefix(key, prefix); {
			same := 0
			for same < len(key) && key[same] == prefix[same] {
				same++
			}
			prefix = prefix[:same]
		}
	}
	return len(prefix)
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
		if i%fetchedPairs == 0 {
			r.fetch(pairs[i:min(i+fetchedPairs, len(pairs))], depth)
		}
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
	offsets, data := slices.Grow(k.offsets[:0], n+1)[:n+1], k.data[:0]
	offsets[0] = 0
	for i, p := range pairs {
		if i%fetchedPairs == 0 {
			r.fetch(pairs[i:min(i+fetchedPairs, n)], 0)
		}
		data = mem.AppendShort(data, r.key(p))
		ids[i], offsets[i+1] = r.id(p), int64(len(data))
	}
	k.offsets, k.data = offsets, data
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
