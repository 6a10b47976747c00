package encode

import (
	"math/bits"

	"lance_go/engine/internal/kernel/bitpack/pack"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

// levelCodec writes runs of the repetition or definition levels of one page.
type levelCodec struct {
	levels []uint16
	codec  *pb.Codec
	width  int
}

// Below this many levels, packing saves less than its description costs.
const fewLevels = 64

// newLevelCodec returns nil for no levels. chunks is about how many runs will be written.
func (e *encoder) newLevelCodec(levels []uint16, largest, chunks int) *levelCodec {
	if levels == nil {
		return nil
	}
	c := &levelCodec{levels: levels, width: bits.Len(uint(largest))}
	switch {
	case len(levels) <= fewLevels:
		c.codec = flatCodec(16)
	case e.format == schema.Format22 && 3*estimateRuns(levels)+12*chunks < len(levels)*c.width/8*3/4:
		c.codec = runsCodec(16)
	default:
		c.codec = packedBlockCodec(16, c.width)
	}
	return c
}

func (c *levelCodec) describe() *pb.Codec {
	if c == nil {
		return nil
	}
	return c.codec
}

func (c *levelCodec) write(out, spare *buffer, start, end int) {
	switch levels := c.levels[start:end]; c.codec.Kind.(type) {
	case *pb.Codec_Runs_:
		// u64 size of the values | values | lengths
		header := out.size()
		out.word(0, 8)
		spare.cut(0)
		writeRuns(out, spare, levels)
		putWord(out.bytes[header:], out.size()-header-8, 8)
		out.write(spare.bytes)
	case *pb.Codec_PackedBlock_:
		writePackedBlock(out, mem.Bytes(levels), 16, c.width)
	default:
		out.write(mem.Bytes(levels))
	}
}

func putWord(into []byte, number, size int) {
	for i := range size {
		into[i] = byte(number >> (8 * i))
	}
}

// writePackedBlock leaves a tail as it is unless a padded group is smaller: readers tell by the size.
func writePackedBlock(out *buffer, words []byte, wordBits, width int) {
	for rawSize, packedSize := pack.GroupSize*wordBits/8, pack.GroupSize*width/8; len(words) > 0; {
		if len(words) <= packedSize {
			out.write(words)
			return
		}
		group := words[:min(len(words), rawSize)]
		pack.Group(out.extend(packedSize), group, wordBits, width)
		words = words[len(group):]
	}
}

// dictionaryBlock returns a dictionary's entries as they are stored. The rest of their page takes pageSize bytes.
func (e *encoder) dictionaryBlock(entries *values, pageSize int) ([]byte, *pb.Codec) {
	plain, codec := e.out.buffer(entries.size()+8*entries.count), entries.codec
	if entries.variable() {
		// offset bits | position of the bytes | offsets from 0 | bytes
		plain.word(8*entries.offsetBytes, entries.offsetBytes)
		plain.word((entries.count+3)*entries.offsetBytes, entries.offsetBytes)
		writeOffsets(plain, entries.offsets, entries.offsetBytes, 0)
		plain.write(entries.span(0, entries.count))
	} else {
		plain.write(entries.data)
	}
	smallest := plain
	general := newCompressor(e.hints.dictionaryCompression, 0)
	if e.hints.dictionaryCompression == "" && plain.size() > max(256, pageSize/32) {
		general = newCompressor("lz4", 0)
		if width := pack.Width(entries.data, max(entries.bits, 8)); entries.words() && width > 0 && max(entries.count, pack.GroupSize)*width < plain.size()*7 {
			smallest, codec = e.out.buffer(plain.size()), packedBlockCodec(entries.bits, width)
			writePackedBlock(smallest, entries.data, entries.bits, width)
		}
	}
	if general != nil && e.format == schema.Format22 {
		compressed := e.out.buffer(plain.size())
		general.compress(compressed, plain.bytes)
		if compressed.size() < smallest.size()*15/16 || e.hints.dictionaryCompression != "" {
			smallest, codec = compressed, general.around(entries.codec)
		}
	}
	return smallest.bytes, codec
}

// writeOffsets appends offsets of 4 or 8 bytes, moved so that the first is base.
func writeOffsets(out *buffer, offsets []uint32, size int, base uint32) {
	if into := out.extend(size * len(offsets)); size == 4 {
		gather.Shift(mem.View[uint32](into), offsets, base-offsets[0])
	} else {
		widenOffsets(mem.View[uint64](into), offsets, base-offsets[0])
	}
}

func widenOffsets(into []uint64, offsets []uint32, shift uint32) {
	into = into[:len(offsets)]
	for i, at := range offsets {
		into[i] = uint64(at + shift)
	}
}
