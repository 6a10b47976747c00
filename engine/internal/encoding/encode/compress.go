package encode

import (
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/pb"
)

// compressor is a general-purpose compression.
type compressor struct {
	scheme pb.Codec_Compression_Scheme
	level  zstd.EncoderLevel
}

// newCompressor returns nil for a name that is neither zstd nor lz4.
func newCompressor(name string, level int) *compressor {
	switch {
	case name == "lz4":
		return &compressor{scheme: pb.Codec_Compression_LZ4}
	case name != "zstd":
		return nil
	case level == 0:
		return &compressor{pb.Codec_Compression_ZSTD, zstd.SpeedDefault}
	}
	return &compressor{pb.Codec_Compression_ZSTD, zstd.EncoderLevelFromZstd(level)}
}

var (
	zstdEncoders [zstd.SpeedBestCompression + 1]sync.Pool
	lz4Encoders  = sync.Pool{New: func() any { return new(lz4.Compressor) }}
)

// compress appends the raw size and then a zstd frame (after a u64) or an LZ4 block (after a u32).
func (c *compressor) compress(out *buffer, raw []byte) {
	var err error
	if c.scheme == pb.Codec_Compression_LZ4 {
		err = compressLZ4(out, raw)
	} else {
		err = compressZstd(out, raw, c.level)
	}
	if err != nil { // Only a wrong option or too little room can cause one.
		panic(errs.Internal.Errorf("compressing: %w", err))
	}
}

// levelChoice compresses values at the fastest level, while trials show that this costs little room.
type levelChoice struct {
	usual, fastest         *compressor // fastest is nil if there is no choice
	trial                  *buffer
	seen, tried            int // raw bytes
	usualSize, fastestSize int // of those tried
}

func (c *levelChoice) compress(out *buffer, raw []byte) {
	const triedShare, longestTried = 64, 128 << 10
	c.seen += len(raw)
	switch {
	case c.fastest != nil && c.tried*triedShare < c.seen && len(raw) <= longestTried:
		start := out.size()
		c.usual.compress(out, raw)
		c.trial.cut(0)
		c.fastest.compress(c.trial, raw)
		c.tried, c.usualSize, c.fastestSize = c.tried+len(raw), c.usualSize+out.size()-start, c.fastestSize+c.trial.size()
	case c.fastestSize*100 < c.usualSize*115:
		c.fastest.compress(out, raw)
	default:
		c.usual.compress(out, raw)
	}
}

func compressLZ4(out *buffer, raw []byte) error {
	encoder := lz4Encoders.Get().(*lz4.Compressor)
	defer lz4Encoders.Put(encoder)
	out.word(len(raw), 4)
	start := out.size()
	size, err := encoder.CompressBlock(raw, out.extend(lz4.CompressBlockBound(len(raw))))
	out.cut(start + size)
	return err
}

func compressZstd(out *buffer, raw []byte, level zstd.EncoderLevel) (err error) {
	encoder, ok := zstdEncoders[level].Get().(*zstd.Encoder)
	if !ok {
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(level), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true), zstd.WithWindowSize(2<<20), zstd.WithAllLitEntropyCompression(true))
		if err != nil {
			return err
		}
	}
	defer zstdEncoders[level].Put(encoder)
	out.word(len(raw), 8)
	start := out.size()
	frame := encoder.EncodeAll(raw, out.extend(encoder.MaxEncodedSize(len(raw)))[:0])
	out.cut(start)
	out.write(frame) // It is already in place, unless it outgrew its room.
	return nil
}

func (c *compressor) around(inner *pb.Codec) *pb.Codec {
	return &pb.Codec{Kind: &pb.Codec_General_{General: &pb.Codec_General{
		Compression: &pb.Codec_Compression{Scheme: c.scheme}, Values: inner,
	}}}
}
