// Package frames makes and expands whole zstd frames, in Go unless a program brings a faster coder.
package frames

import (
	"math"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Coder keeps scratch space between frames, and serves one goroutine at a time.
type Coder interface {
	// CompressLevel writes a frame over dst, or elsewhere if that has too little capacity. Levels are zstd's own.
	CompressLevel(dst, src []byte, level int) ([]byte, error)
	// DecompressInto fails if the content is longer than dst. It may overwrite the rest of dst's capacity.
	// Neither slice is empty.
	DecompressInto(dst, src []byte) (int, error)
}

var idle = sync.Pool{New: func() any { return new(goCoder) }}

// Use chooses the coders. It must be called before any is needed.
func Use(newCoder func() Coder) { idle.New = func() any { return newCoder() } }

// Borrow returns a coder to pass to Return.
func Borrow() Coder { return idle.Get().(Coder) }

// Return takes a coder back.
func Return(coder Coder) { idle.Put(coder) }

// Room is the capacity that is enough for a frame of so many bytes.
func Room(size int) int { return size + size>>8 + 64 }

type goCoder struct {
	encoders [zstd.SpeedBestCompression + 1]*zstd.Encoder
}

func (c *goCoder) CompressLevel(dst, src []byte, level int) (_ []byte, err error) {
	speed := zstd.EncoderLevelFromZstd(level)
	if c.encoders[speed] == nil {
		c.encoders[speed], err = zstd.NewWriter(nil, zstd.WithEncoderLevel(speed), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true), zstd.WithWindowSize(2<<20),
			zstd.WithAllLitEntropyCompression(true))
		if err != nil {
			return nil, err
		}
	}
	return c.encoders[speed].EncodeAll(src, dst[:0]), nil
}

var goDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(0),
		zstd.WithDecoderMaxMemory(math.MaxUint32)) // It fails only on bad options.
	return decoder
})

func (*goCoder) DecompressInto(dst, src []byte) (int, error) {
	content, err := goDecoder().DecodeAll(src, dst[:0])
	if err == nil && len(content) > len(dst) {
		err = zstd.ErrDecoderSizeExceeded
	}
	if len(content) > 0 && &content[0] != &dst[0] {
		copy(dst, content)
	}
	return len(content), err
}
