package codec

import (
	"bytes"
	"math"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/frames"
	"lance_go/engine/internal/kernel/unzstd"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
)

// Scheme is a general-purpose compression. LZ4 is a u32 raw size and a block; Zstd a u64 and a frame.
type Scheme int32

// The schemes.
const (
	LZ4  = Scheme(pb.Codec_Compression_LZ4)
	Zstd = Scheme(pb.Codec_Compression_ZSTD)
)

// The most that each scheme can expand a byte to. A size beyond that is damage, and is not allocated.
const (
	lz4Expansion  = 255
	zstdExpansion = 1 << 15
	// Up to this, a wrong size costs little memory before decoding shows it.
	usualExpansion = 8
)

var zstdMagic = []byte{0x28, 0xB5, 0x2F, 0xFD}

var unsizedZstd = sync.OnceValue(func() *zstd.Decoder {
	// It fails only on bad options.
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(math.MaxUint32))
	return decoder
})

// rawSize splits off the size, and checks it.
func (s Scheme) rawSize(stored []byte) (size int, body []byte, err error) {
	header, expansion := 4, uint64(lz4Expansion)
	if s == Zstd {
		header, expansion = 8, zstdExpansion
	} else if s != LZ4 {
		return 0, nil, errs.Unsupported.Errorf("the unknown compression %d", s)
	}
	if len(stored) == 0 {
		return 0, nil, nil
	}
	if len(stored) < header {
		return 0, nil, errShort
	}
	claimed, body := Uint(stored, header), stored[header:]
	if claimed > min(uint64(len(body))*expansion, math.MaxUint32) ||
		s == Zstd && claimed > uint64(len(body))*usualExpansion && !mayHold(body, claimed) {
		return 0, nil, errs.Corrupt.Errorf("%d compressed bytes cannot hold %d", len(body), claimed)
	}
	return int(claimed), body, nil
}

// mayHold reports whether a zstd frame's own header allows its content a size.
func mayHold(frame []byte, size uint64) bool {
	var header zstd.Header
	return header.Decode(frame) == nil && (!header.HasFCS || header.FrameContentSize == size)
}

// fill decompresses a body into exactly out, and may overwrite up to mem.Slack bytes of its room.
func (s Scheme) fill(out, body []byte) (err error) {
	size, out := 0, out[:len(out):min(len(out)+mem.Slack, cap(out))]
	switch {
	case len(out) == 0:
	case s == LZ4:
		size, err = lz4.UncompressBlock(body, out)
	case unzstd.Decode(out, body):
		return nil
	default:
		coder := frames.Borrow()
		size, err = coder.DecompressInto(out, body)
		frames.Return(coder)
	}
	if err != nil {
		return errs.Corrupt.Errorf("cannot decompress: %w", err)
	}
	if size != len(out) {
		return errs.Corrupt.Errorf("%d bytes were decompressed, not %d", size, len(out))
	}
	return nil
}

// Decompress returns the raw bytes in a pooled block.
func (s Scheme) Decompress(stored []byte) ([]byte, error) {
	if s == Zstd && bytes.HasPrefix(stored, zstdMagic) { // Early releases wrote no size.
		raw, err := unsizedZstd().DecodeAll(stored, nil)
		if err != nil {
			return nil, errs.Corrupt.Errorf("cannot decompress: %w", err)
		}
		return append(mem.Alloc(len(raw))[:0], raw...), nil
	}
	size, body, err := s.rawSize(stored)
	if err != nil {
		return nil, err
	}
	raw := mem.Alloc(size)
	if err := s.fill(raw, body); err != nil {
		mem.Free(raw)
		return nil, err
	}
	return raw, nil
}
