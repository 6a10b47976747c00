package encode

import (
	"math/bits"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/bitpack/pack"
	"lance_go/engine/internal/kernel/planes"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
)

// A point read fetches a whole chunk. General compression needs more context than that to pay.
const (
	chunkBytes           = 4 << 10
	compressedChunkBytes = 16 << 10
	mostChunkSlots       = 4096
)

// chunker writes the value buffers of a mini-block page.
type chunker struct {
	codec   *pb.Codec
	buffers int
	size    int // an estimate, for the whole page
	// plain is the bytes that write adds to chunks as they are, if it does.
	plain []byte
	// slots proposes how many values the chunk from start on should have: a power of two.
	slots func(start int) int
	// write appends the buffers of a chunk, and calls out.end after each.
	write func(out *chunk, start, end int)
}

// chunk is the chunk being written, at the end of its page's buffer.
type chunk struct {
	zipper
	spare *buffer
	begun int
	sizes []int
}

// end closes one of the chunk's buffers.
func (c *chunk) end() {
	c.sizes = append(c.sizes, c.size()-c.begun)
	c.align(8)
	c.begun = c.size()
}

func always(slots int) func(int) int { return func(int) int { return slots } }

func slotsWithin(n int) int { return 1 << (bits.Len(uint(min(max(n, 2), mostChunkSlots))) - 1) }

func flatChunker(v *values, target int) *chunker {
	totalBits := v.bits
	for _, mask := range v.masks {
		totalBits += mask.perValue
	}
	return &chunker{
		codec: v.codec, buffers: len(v.masks) + 1, size: v.count * totalBits / 8, plain: v.data,
		slots: always(slotsWithin((2*target - 1) * 8 / totalBits)),
		write: func(out *chunk, start, end int) {
			for _, mask := range v.masks {
				writeBits(out.buffer, mask.bitmap, start*mask.perValue, (end-start)*mask.perValue)
				out.end()
			}
			if v.bits%8 == 0 {
				out.add(v.span(start, end))
			} else {
				writeBits(out.buffer, v.data, start*v.bits, (end-start)*v.bits)
			}
			out.end()
		},
	}
}

func writeBits(out *buffer, bitmap []byte, first, count int) {
	if (first|count)&7 == 0 {
		out.write(bitmap[first/8:][:count/8])
	} else {
		column.CopyBits(out.extend(column.BitmapBytes(count)), 0, bitmap, first, count)
	}
}

// packedChunker writes a word that holds the width, and then a group. The page has at least `groups` chunks.
func packedChunker(v *values, groups int) *chunker {
	widths, sampled := 0, 0
	sampleWindows(v.count, pack.GroupSize, func(start, end int) {
		widths, sampled = widths+pack.Width(v.span(start, end), v.bits), sampled+1
	})
	groups = max(groups, (v.count+pack.GroupSize-1)/pack.GroupSize)
	return &chunker{
		codec: packedInlineCodec(v.bits), buffers: 1, size: groups * (20 + widths*pack.GroupSize/8/sampled),
		slots: always(pack.GroupSize),
		write: func(out *chunk, start, end int) {
			words := v.span(start, end)
			width := pack.Width(words, v.bits)
			out.word(width, v.bits/8)
			pack.Group(out.extend(width*pack.GroupSize/8), words, v.bits, width)
			out.end()
		},
	}
}

func runsChunker(v *values) *chunker {
	switch v.bits {
	case 8:
		return runsChunkerOf(v.data, v.bits)
	case 16:
		return runsChunkerOf(mem.View[uint16](v.data), v.bits)
	case 32:
		return runsChunkerOf(mem.View[uint32](v.data), v.bits)
	}
	return runsChunkerOf(mem.View[uint64](v.data), v.bits)
}

func runsChunkerOf[T word](words []T, wordBits int) *chunker {
	size := estimateRuns(words) * (wordBits/8 + 1)
	slots := slotsWithin(2 * chunkBytes * len(words) / size)
	return &chunker{
		codec: runsCodec(wordBits), buffers: 2, size: size + 28*len(words)/slots, slots: always(slots),
		write: func(out *chunk, start, end int) {
			out.spare.cut(0)
			writeRuns(out.buffer, out.spare, words[start:end])
			out.end()
			out.write(out.spare.bytes)
			out.end()
		},
	}
}

func byteSplitChunker(v *values, target int) *chunker {
	split, size := flatChunker(v, target), v.bits/8
	split.codec, split.plain = byteSplitCodec(v.bits), nil
	split.write = func(out *chunk, start, end int) {
		words := v.span(start, end)
		planes.Split(out.extend(len(words)), words, size)
		out.end()
	}
	return split
}

// variableChunker writes offsets that count from the buffer's start, and then the bytes.
func variableChunker(v *values, target int) *chunker {
	sizeOf := func(start, end int) int { return (end-start+1)*v.offsetBytes + int(v.offsets[end]-v.offsets[start]) }
	return &chunker{
		codec: v.codec, buffers: 1, size: sizeOf(0, v.count), plain: v.span(0, v.count),
		slots: func(start int) int {
			slots := 2
			for slots < mostChunkSlots && start+slots < v.count && sizeOf(start, min(start+2*slots, v.count)) <= target*5/4 {
				slots *= 2
			}
			return slots
		},
		write: func(out *chunk, start, end int) {
			writeOffsets(out.buffer, v.offsets[start:end+1], v.offsetBytes, uint32((end-start+1)*v.offsetBytes))
			out.add(v.span(start, end))
			out.align(v.offsetBytes)
			out.end()
		},
	}
}

// compressedChunker compresses the one buffer of another chunker. Its size comes from a trial.
func (e *encoder) compressedChunker(inner *chunker, general *compressor, count int) *chunker {
	raw := &chunk{zipper: zipper{buffer: e.temp.buffer(2 * compressedChunkBytes)}, spare: e.temp.buffer(0)}
	c := &chunker{codec: general.around(inner.codec), buffers: 1, slots: inner.slots}
	c.write = func(out *chunk, start, end int) {
		raw.cut(0)
		raw.begun, raw.sizes = 0, raw.sizes[:0]
		inner.write(raw, start, end)
		general.compress(out.buffer, raw.bytes[:raw.sizes[0]])
		out.end()
	}
	trial, tried := &chunk{zipper: zipper{buffer: e.temp.buffer(compressedChunkBytes)}}, 0
	for start := 0; start < count; start += max(count/3, mostChunkSlots) {
		end := min(start+inner.slots(start), count)
		c.write(trial, start, end)
		tried += end - start
	}
	c.size = (trial.size() + 12*len(trial.sizes)) * count / tried
	return c
}
