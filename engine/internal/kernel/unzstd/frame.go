// Package unzstd decodes the usual zstd frames, as RFC 8878 defines them, and leaves all others to a general decoder.
//
// Lance gives each value a frame of its own. Making a frame's tables then costs as much as using them, above all for
// text whose bytes reach far up the alphabet, as Chinese does, so they are made here with few branches.
package unzstd

import (
	"encoding/binary"
	"sync"

	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/mem"
)

// A frame is a header and blocks. A compressed block is literals and sequences.
//
//	header:  u32 magic | u8 flags | u8 window, unless the content is one segment | the content's size, if any
//	block:   u24 size << 3 | kind << 1 | last,  and its bytes
const (
	magic          = 0xFD2FB528
	oneSegment     = 1 << 5
	blockHeader    = 3
	mostBlockBytes = 128 << 10
	widestWindow   = 1 << 27
	// Bytes are moved this many at a time, so a buffer needs as many to spare.
	slack = 32
	// Without assembly, a general decoder is quicker for more than this.
	mostPlainBytes = 4 << 10
)

// The kinds of blocks. Literals have them too.
const (
	raw = iota
	repeated
	compressed
)

// decoder is what one block of a frame leaves to the next, and scratch space.
type decoder struct {
	huffman  huffman
	tables   tables
	recent   [4]uint32 // the last three offsets; the assembly loads four
	window   int
	batch    [batchSize]sequence
	literals [mostBlockBytes + slack]byte
}

var idle = sync.Pool{New: func() any {
	d := new(decoder)
	d.tables.predefine()
	return d
}}

// Decode reports whether a frame has filled out exactly. It may overwrite some bytes of out's spare capacity.
// It gives up on damage and on anything unusual, such as a checksum or a dictionary.
func Decode(out, frame []byte) bool {
	return (cpu.AVX2 || len(out) <= mostPlainBytes) && decode(out, frame)
}

func decode(out, frame []byte) bool {
	at, window, ok := readHeader(frame, len(out))
	if !ok {
		return false
	}
	d := idle.Get().(*decoder)
	defer idle.Put(d)
	d.huffman.log, d.tables.used, d.recent, d.window = 0, [3]table{}, [4]uint32{1, 4, 8}, window
	for made, most := 0, min(window, mostBlockBytes); at+blockHeader <= len(frame); {
		header := int(binary.LittleEndian.Uint32(frame[at-1:]) >> 8)
		start, size, kind := at+blockHeader, header>>3, header>>1&3
		at = start + size
		if kind == repeated {
			at = start + 1
		}
		if size > most || at > len(frame) || kind != compressed && size > len(out)-made {
			return false
		}
		switch kind {
		case raw:
			made += copy(out[made:], frame[start:at])
		case repeated:
			mem.Fill(out[made:][:size], frame[start])
			made += size
		case compressed:
			made, ok = d.decodeBlock(out[:min(made+most, len(out))], made, frame[:at], start)
		default:
			return false
		}
		if !ok || header&1 != 0 {
			return ok && made == len(out) && at == len(frame)
		}
	}
	return false
}

// readHeader returns where the blocks start, and how far back they may reach, in a frame of so many bytes of content.
func readHeader(frame []byte, content int) (start, window int, ok bool) {
	var header [16]byte
	copy(header[:], frame)
	flags, sizeWidth := header[4], 1<<(header[4]>>6)
	start, window = 5, content
	if flags&oneSegment == 0 {
		start, window = 6, (8+int(header[5]&7))<<(7+header[5]>>3)
		sizeWidth &^= 1
	}
	size := binary.LittleEndian.Uint64(header[start:]) & (1<<(8*sizeWidth) - 1)
	if sizeWidth == 2 {
		size += 256
	}
	ok = binary.LittleEndian.Uint32(header[:]) == magic && flags&(oneSegment-1) == 0 && window <= widestWindow
	return start + sizeWidth, window, ok && (sizeWidth == 0 || size == uint64(content))
}

// decodeBlock decodes data[start:] to follow what has been made of out, and returns where that ends.
func (d *decoder) decodeBlock(out []byte, made int, data []byte, start int) (end int, ok bool) {
	literals, start, ok := d.readLiterals(data, start)
	if !ok {
		return 0, false
	}
	w := writer{out: out, made: made, literals: literals}
	if !d.runSequences(&w, data, start) || len(w.literals) > len(out)-w.made {
		return 0, false
	}
	return w.made + copy(out[w.made:], w.literals), true
}
