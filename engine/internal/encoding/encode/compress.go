package encode

import (
	"cmp"
	"sync"

	"github.com/pierrec/lz4/v4"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/frames"
	"lance_go/engine/internal/pb"
)

// compressor is a general-purpose compression.
type compressor struct {
	scheme pb.Codec_Compression_Scheme
	level  int
}

const (
	usualZstdLevel = 3
	zstdSizeBytes  = 8
)

// newCompressor returns nil for a name that is neither zstd nor lz4.
func newCompressor(name string, level int) *compressor {
	switch {
	case name == "lz4":
		return &compressor{scheme: pb.Codec_Compression_LZ4}
	case name != "zstd":
		return nil
	}
	return &compressor{pb.Codec_Compression_ZSTD, cmp.Or(level, usualZstdLevel)}
}

var lz4Encoders = sync.Pool{New: func() any { return new(lz4.Compressor) }}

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

func compressLZ4(out *buffer, raw []byte) error {
	encoder := lz4Encoders.Get().(*lz4.Compressor)
	defer lz4Encoders.Put(encoder)
	out.word(len(raw), 4)
	start := out.size()
	size, err := encoder.CompressBlock(raw, out.extend(lz4.CompressBlockBound(len(raw))))
	out.cut(start + size)
	return err
}

func compressZstd(out *buffer, raw []byte, level int) error {
	coder := frames.Borrow()
	defer frames.Return(coder)
	out.word(len(raw), zstdSizeBytes)
	start := out.size()
	frame, err := coder.CompressLevel(out.extend(frames.Room(len(raw))), raw, level)
	out.cut(start)
	out.write(frame) // It is already in place, unless it outgrew its room.
	return err
}

func (c *compressor) around(inner *pb.Codec) *pb.Codec {
	return &pb.Codec{Kind: &pb.Codec_General_{General: &pb.Codec_General{
		Compression: &pb.Codec_Compression{Scheme: c.scheme}, Values: inner,
	}}}
}
