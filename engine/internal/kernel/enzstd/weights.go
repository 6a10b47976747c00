package enzstd

const weightsLog = 6 // of the most states that code the weights

// appendWeights describes the code by all weights but the last, which follows from them. Not every code can be described.
func (h *huffman) appendWeights(out []byte) (_ []byte, ok bool) {
	const mostPlain, mostCodedBytes = 128, 127
	weights, counts := h.weights[:h.last], h.perWeight
	counts[h.weights[h.last]]--
	counts[0], h.weights[h.last] = uint32(len(weights)), 0
	for _, count := range counts[1:] {
		counts[0] -= count
	}
	var d distribution
	d.normalize(counts[:], len(weights), weightsLog)
	if d.log > 0 {
		coded := h.appendCodedWeights(d.appendTo(append(out, 0)), &d)
		if size := len(coded) - len(out) - 1; size <= mostCodedBytes && (2*size < len(weights) || len(weights) > mostPlain) {
			coded[len(out)] = byte(size)
			return coded, true
		}
	}
	out = append(out, byte(mostCodedBytes+len(weights)))
	for i := 0; i < len(weights); i += 2 {
		out = append(out, weights[i]<<4|h.weights[i+1])
	}
	return out, len(weights) <= mostPlain
}

// appendCodedWeights has two states take turns. A decoder finds the end by running out of bits, so each ends in a state
// that would need some.
func (h *huffman) appendCodedWeights(out []byte, d *distribution) []byte {
	t, w := &h.table, writer{out: out}
	t.fill(d)
	a, b := t.firstState(h.weights[h.last-1], d), t.firstState(h.weights[h.last-2], d)
	var word uint64
	used := 0
	for i := h.last - 3; i >= 0; i-- {
		symbol := &t.symbols[h.weights[uint8(i)]%mostSymbols]
		width := (a + symbol.bias) >> 16 & 31
		word, used = word|uint64(a&(1<<width-1))<<(used&63), used+int(width)
		a, b = b, uint32(t.states[(int32(a>>width)+symbol.first)&(1<<mostLog-1)])
		if i%8 == 0 {
			w.put(word, used)
			word, used = 0, 0
		}
	}
	w.put(uint64(a-1<<d.log), d.log)
	w.put(uint64(b-1<<d.log), d.log)
	w.put(1, 1)
	return w.finish()
}
