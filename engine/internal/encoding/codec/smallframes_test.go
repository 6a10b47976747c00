package codec

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

// smallText has characters of three bytes, and repeats of all lengths and distances.
func smallText(random *rand.Rand) (text []byte) {
	for size := 20 + random.IntN(900); len(text) < size; {
		for range 1 + random.IntN(1<<random.IntN(6)) {
			text = append(text, string(rune(0x4E00+random.IntN(400)))...)
		}
		back := 1 + random.IntN(min(len(text), 1<<random.IntN(10)))
		for range random.IntN(1 << random.IntN(8)) {
			text = append(text, text[len(text)-back])
		}
	}
	return text
}

// requireAsTheLibrary lets small frames give up, but never differ. It reports whether they did not give up.
func requireAsTheLibrary(t *testing.T, small *smallFrames, frame []byte, size int) bool {
	got, want := make([]byte, size), make([]byte, size)
	if !small.decode(got, frame) {
		return false
	}
	require.NoError(t, Zstd.fill(want, frame))
	require.True(t, bytes.Equal(want, got))
	return true
}

func TestSmallFramesAreDecodedAsByTheLibrary(t *testing.T) {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1))
	require.NoError(t, err)
	random, small, expanded := rand.New(rand.NewPCG(1, 2)), new(smallFrames), 0
	for range 3000 {
		text := smallText(random)
		frame := encoder.EncodeAll(text, nil)
		small.frame = nil
		if requireAsTheLibrary(t, small, frame, len(text)) && small.frame == nil {
			expanded++
		}
		for range 20 {
			damaged := bytes.Clone(frame)
			damaged[len(frame)-1-random.IntN(min(len(frame), 4<<random.IntN(9)))] ^= 1 << random.IntN(8)
			requireAsTheLibrary(t, small, damaged, len(text))
		}
	}
	require.Greater(t, expanded, 300)
}

func FuzzSmallFrames(f *testing.F) {
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1))
	random := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		text := smallText(random)
		f.Add(encoder.EncodeAll(text, nil), uint16(len(text)))
	}
	f.Fuzz(func(t *testing.T, frame []byte, size uint16) {
		requireAsTheLibrary(t, new(smallFrames), frame, int(size))
	})
}
