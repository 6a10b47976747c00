package enzstd

import "encoding/binary"

const (
	// Fewer literals than this do not pay for describing a code.
	leastCoded = 48
	// From this many on they are cut into four streams, which are decoded side by side.
	leastSplit = 256
)

// appendLiterals appends a header of one to five bytes, and the literals:
//
//	raw:    count << 3,  or  count << 4 | form << 2
//	coded:  (stored bytes << width | count) << 4 | form << 2 | kind
func (h *huffman) appendLiterals(out, literals []byte) []byte {
	count, form, width := len(literals), 0, 10
	switch {
	case count >= 1<<14:
		form, width = 3, 18
	case count >= 1<<10:
		form, width = 2, 14
	case count >= leastSplit:
		form = 1
	}
	if header := (4 + 2*width) / 8; count >= leastCoded {
		coded, ok := h.appendCoded(out[:len(out)+header], literals)
		if stored := len(coded) - len(out) - header; ok && stored < count-count/64 {
			appendNumber(out, (stored<<width|count)<<4|form<<2|compressed, header)
			return coded
		}
	}
	switch {
	case count < 1<<5:
		out = appendNumber(out, count<<3, 1)
	case count < 1<<12:
		out = appendNumber(out, count<<4|1<<2, 2)
	default:
		out = appendNumber(out, count<<4|3<<2, 3)
	}
	return append(out, literals...)
}

// appendCoded appends a code and one stream, or else four behind the sizes of the first three.
func (h *huffman) appendCoded(out, literals []byte) (_ []byte, ok bool) {
	h.build(literals)
	if out, ok = h.appendWeights(out); !ok {
		return out, false
	}
	if len(literals) < leastSplit {
		return h.appendStream(out, literals), true
	}
	sizes, share := len(out), (len(literals)+3)/4
	out = out[:sizes+6]
	for i := range 3 {
		start := len(out)
		out = h.appendStream(out, literals[i*share:][:share])
		binary.LittleEndian.PutUint16(out[sizes+2*i:], uint16(len(out)-start))
	}
	return h.appendStream(out, literals[3*share:]), true
}

func (h *huffman) appendStream(out, literals []byte) []byte {
	w := resume(out, writeCodes(behind(out), &literals[0], len(literals), &h.codes[0].value))
	w.put(1, 1)
	return w.finish()
}
