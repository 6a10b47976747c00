package enzstd

import "encoding/binary"

// writer appends bits, the lowest first, to bytes that have room for a word more.
type writer struct {
	out  []byte
	word uint64
	used int
}

// behind is where a kernel may store, in the spare capacity of out.
func behind(out []byte) *byte { return &out[:len(out)+1][len(out)] }

// resume goes on after so many bits that a kernel has stored behind out.
func resume(out []byte, bits int) writer {
	out = out[:len(out)+bits/8+1]
	return writer{out[:len(out)-1], uint64(out[len(out)-1]), bits % 8}
}

func (w *writer) put(value uint64, width int) {
	w.word, w.used = w.word|value<<(w.used&63), w.used+width
	binary.LittleEndian.PutUint64(w.out[len(w.out):len(w.out)+8], w.word)
	w.out, w.word, w.used = w.out[:len(w.out)+w.used>>3], w.word>>(w.used&56), w.used&7
}

// finish pads the last byte with zeros.
func (w *writer) finish() []byte { return w.out[:len(w.out)+(w.used+7)/8] }
