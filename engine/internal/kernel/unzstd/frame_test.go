package unzstd

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/kernel/cpu"
)

// content has characters of one of several alphabets, and repeats of all lengths and distances.
func content(random *rand.Rand, size int) (text []byte) {
	first, spread := []int{0, 'a', 0x4E00}[random.IntN(3)], []float64{0.2, 2, 20, 300}[random.IntN(4)]
	fresh, repeats := random.IntN(12), random.IntN(12)
	var offsets [3]int
	for len(text) < size {
		for range random.IntN(1+1<<random.IntN(1+fresh)) + max(1-len(text), 0) {
			text = append(text, string(rune(first+int(random.ExpFloat64()*spread)))...)
		}
		back := &offsets[random.IntN(3)]
		if *back == 0 || random.IntN(2) == 0 {
			*back = 1 + random.IntN(min(len(text), 1<<random.IntN(19)))
		}
		for range random.IntN(1 << random.IntN(1+repeats)) {
			text = append(text, text[len(text)-*back])
		}
	}
	return text[:size]
}

type sample struct{ content, frame []byte }

// samples are of up to 2 to the power of logSize bytes, at every level of the library.
func samples(t testing.TB, count, logSize int) (made []sample) {
	random := rand.New(rand.NewPCG(1, uint64(logSize)))
	for level := zstd.SpeedFastest; level <= zstd.SpeedBestCompression; level++ {
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1),
			zstd.WithEncoderLevel(level), zstd.WithAllLitEntropyCompression(true), zstd.WithWindowSize(1<<(9+3*level)))
		require.NoError(t, err)
		for range count / 4 {
			text := content(random, 1+random.IntN(1<<(logSize-random.IntN(6))))
			made = append(made, sample{text, encoder.EncodeAll(text, nil)})
		}
	}
	return made
}

func withEachKernel(t *testing.T, test func()) {
	t.Helper()
	defer func(was bool) { cpu.AVX2 = was }(cpu.AVX2)
	test()
	cpu.AVX2 = false
	test()
}

// decodeGuarded gives the output so many spare bytes, and checks that nothing else around it changes.
func decodeGuarded(t *testing.T, frame []byte, size, spare int) (out []byte, ok bool) {
	const guard = 64
	all := make([]byte, guard+size+spare+guard)
	out = all[guard:][: size : size+spare]
	ok = decode(out, append(make([]byte, 0, len(frame)+spare), frame...))
	if [guard]byte(all) != [guard]byte{} || [guard]byte(all[len(all)-guard:]) != [guard]byte{} {
		t.Fatalf("wrote outside %d bytes and %d spare ones", size, spare)
	}
	return out, ok
}

func TestDecodesWhatTheLibraryCodes(t *testing.T) {
	all := append(samples(t, 2000, 12), samples(t, 80, 19)...)
	withEachKernel(t, func() {
		for i, s := range all {
			got, ok := decodeGuarded(t, s.frame, len(s.content), i%3*slack/2)
			require.True(t, ok && bytes.Equal(s.content, got), "sample %d", i)
			for _, wrong := range []int{len(s.content) - 1, len(s.content) + 1} {
				_, ok = decodeGuarded(t, s.frame, wrong, slack)
				require.False(t, ok)
			}
		}
	})
}

var library, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))

// requireNoMoreLenient holds whatever is decoded against the library.
func requireNoMoreLenient(t *testing.T, frame []byte, size, spare int) {
	got, ok := decodeGuarded(t, frame, size, spare)
	if ok {
		want, err := library.DecodeAll(frame, nil)
		require.NoError(t, err, "%x", frame)
		require.True(t, bytes.Equal(want, got), "%x", frame)
	}
}

func TestDamageIsRefusedOrReadAsTheLibraryReadsIt(t *testing.T) {
	random, all := rand.New(rand.NewPCG(3, 4)), samples(t, 600, 13)
	withEachKernel(t, func() {
		for _, s := range all {
			for i := range 60 {
				damaged, at := bytes.Clone(s.frame), random.IntN(min(len(s.frame), 4<<random.IntN(11)))
				if i%2 == 0 {
					at = len(damaged) - 1 - at
				}
				damaged[at] ^= 1 << random.IntN(8)
				requireNoMoreLenient(t, damaged, len(s.content), i%3*slack/2)
			}
			_, ok := decodeGuarded(t, s.frame[:random.IntN(len(s.frame))], len(s.content), slack)
			require.False(t, ok)
		}
	})
}

func FuzzDecode(f *testing.F) {
	for _, s := range samples(f, 60, 12) {
		f.Add(s.frame, uint16(len(s.content)), uint8(slack))
	}
	f.Fuzz(func(t *testing.T, frame []byte, size uint16, spare uint8) {
		withEachKernel(t, func() { requireNoMoreLenient(t, frame, int(size), int(spare)) })
	})
}
