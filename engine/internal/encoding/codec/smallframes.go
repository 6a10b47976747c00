package codec

import (
	"encoding/binary"
	"sync"

	"github.com/klauspost/compress/zstd"

	"lance_go/engine/internal/kernel/huffman"
)

// smallFrames decodes the usual small zstd frames itself, since the library takes longer to set out than to decode one.
type smallFrames struct {
	huffman.Decoder
	huffman.Expander
	frame []byte
}

var idleSmallFrames = sync.Pool{New: func() any { return new(smallFrames) }}

// The headers of such a frame, which is a single block:
//
//	block:           u24 size << 3 | kind << 1 | last
//	coded literals:  u24 stored << 14 | count << 4 | streams << 2 | 2
//	raw literals:    u16 count << 4 | 1 << 2,  or  u8 count << 3
const (
	blockHeader, codedHeader = 3, 3
	lastCompressed           = 2<<1 | 1
)

// readLiterals fills in the first Literals from the block's content, and returns where the sequences start.
func (s *smallFrames) readLiterals(frame []byte, start int) (count, end int, ok bool) {
	header := int(binary.LittleEndian.Uint32(frame[start-1:]) >> 8)
	switch {
	case header&0b1011 == 2:
		start += codedHeader
		count, end = header>>4&1023, start+header>>14
		return count, end, end <= len(frame) && s.Decode(s.Literals[:count], frame[:end], start, header&4 != 0)
	case header&0b111 == 0:
		count, start = header>>3&31, start+1
	case header&0b1111 == 4:
		count, start = header>>4&4095, start+2
	default:
		return 0, 0, false
	}
	return count, start + count, copy(s.Literals[:count], frame[start:]) == count
}

// decode reports whether it has filled out.
func (s *smallFrames) decode(out, frame []byte) bool {
	const widestWindow = 1 << 27
	var header zstd.Header
	block := &header.FirstBlock
	if header.Decode(frame) != nil || !block.OK || !block.Last || header.DictionaryID != 0 || header.HasCheckSum ||
		header.HasFCS && header.FrameContentSize != uint64(len(out)) ||
		!header.SingleSegment && (header.WindowSize < uint64(len(out)) || header.WindowSize > widestWindow) {
		return false
	}
	start := header.HeaderSize + blockHeader
	if !block.Compressed || start+block.CompressedSize != len(frame) || block.CompressedSize < codedHeader ||
		block.CompressedSize > len(out) {
		return false
	}
	count, end, ok := s.readLiterals(frame, start)
	if !ok || s.Expand(out, count, frame, end) {
		return ok
	}
	// The sequences have tables of their own. The library gets a frame of the same content, with raw literals.
	simpler := append(s.frame[:0], frame[:header.HeaderSize]...)
	simpler = binary.LittleEndian.AppendUint32(simpler, uint32((2+count+len(frame)-end)<<3|lastCompressed))[:start]
	simpler = binary.LittleEndian.AppendUint16(simpler, uint16(count<<4|1<<2))
	s.frame = append(append(simpler, s.Literals[:count]...), frame[end:]...)
	return Zstd.fill(out, s.frame) == nil
}

// fill is Scheme.fill. The frame as it was stored has the last word on any error.
func (s *smallFrames) fill(scheme Scheme, out, body []byte) error {
	if scheme == Zstd && s.decode(out, body) {
		return nil
	}
	return scheme.fill(out, body)
}
