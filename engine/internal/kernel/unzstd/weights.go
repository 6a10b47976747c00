package unzstd

import (
	"encoding/binary"

	"lance_go/engine/internal/kernel/cpu"
)

// A Huffman code is stored as a weight for each byte but the last: 0 if it has no code, and more the shorter that is.

const (
	longestCode = 11
	mostWeights = 255
	weightsLog  = 6 // of the most states that code them
)

// A weight's state has it in the place of the extra bits.
var weightMeanings = func() (meanings [mostSymbols]state) {
	for weight := range longestCode + 1 {
		meanings[weight] = state(weight) << 8
	}
	return meanings
}()

// readCode makes the table from its description at data[start], and returns where that ends.
func (h *huffman) readCode(data []byte, start int) (end int, ok bool) {
	if start >= len(data) {
		return 0, false
	}
	size, count := int(data[start]), 0
	if size >= 128 { // The weights have four bits each.
		count = size - 127
		size = (count + 1) / 2
	}
	start, end = start+1, start+1+size
	if end >= len(data) {
		return 0, false
	}
	if count == 0 {
		return end, h.fillTable(h.readWeights(data[:end], start))
	}
	for i, pair := range data[start:end] {
		h.weights[2*i], h.weights[2*i+1] = pair>>4, pair&15
	}
	return end, h.fillTable(count)
}

// readWeights decodes data[start:], and returns how many weights that holds, or 0 if it is damaged.
func (h *huffman) readWeights(data []byte, start int) (count int) {
	var shares distribution
	var table [1 << weightsLog]state
	size := shares.read(data[start:], longestCode+1, weightsLog)
	s, ok := streamOf(data, start+size, len(data))
	if size == 0 || !ok || s.at-2*shares.log < s.start {
		return 0
	}
	shares.fill(table[:], &weightMeanings)
	first, word := take(below(data, s.at), uint8(shares.log))
	second, _ := take(word, uint8(shares.log))
	a, b, at := table[first%(1<<weightsLog)], table[second%(1<<weightsLog)], s.at-2*shares.log
	if cpu.AVX2 {
		return decodeWeights(&h.weights[0], (*uint64)(&table[0]), uint64(a), uint64(b), &data[0], s.start, at)
	}
	for ; count+2 <= mostWeights; count++ { // Two states take turns.
		h.weights[count] = a.extra()
		if at-int(a.move()) < s.start { // When the bits run out, the other state has the last weight.
			h.weights[count+1] = b.extra()
			return count + 2
		}
		moved, _ := take(below(data, at), a.move())
		a, b, at = b, table[(a.next()+moved)%(1<<weightsLog)], at-int(a.move())
	}
	return 0
}

// sortByWeight fills byWeight from so many weights, and returns how many symbols each weight has.
func (h *huffman) sortByWeight(stored int) (counts [16]int) {
	// A count in memory would hold up the next symbol's, so those of the usual weights are the bytes of a word.
	var usual uint64
	binary.LittleEndian.PutUint64(h.weights[stored:], 0)
	for first := 0; first < stored; first += 8 {
		eight := binary.LittleEndian.Uint64(h.weights[first:])
		if eight&0x0808080808080808 != 0 {
			for i, weight := range h.weights[first:][:8] {
				if weight >= 8 {
					h.byWeight[int(weight)<<8|counts[weight]] = byte(first + i)
					counts[weight]++
					eight &^= 0xFF << (8 * i)
				}
			}
		}
		if eight == 0 {
			continue
		}
		add := func(i int) {
			weight := eight >> (8 * i) & 7
			h.byWeight[weight<<8|usual>>(8*weight)&0xFF] = byte(first + i)
			usual += 1 << (8 * weight)
		}
		add(0)
		add(1)
		add(2)
		add(3)
		add(4)
		add(5)
		add(6)
		add(7)
	}
	for weight := 1; weight < 8; weight++ {
		counts[weight] = int(byte(usual >> (8 * weight)))
	}
	return counts
}
