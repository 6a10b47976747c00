package enzstd

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/kernel/unzstd"
)

var library, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))

func needsAssembly(t testing.TB) {
	if !cpu.AVX2 {
		t.Skip("the library does all the compressing here")
	}
}

func joined(values [][]byte) (data []byte, offsets []uint32) {
	data, offsets = []byte("no value"), []uint32{8}
	for _, value := range values {
		data = append(data, value...)
		offsets = append(offsets, uint32(len(data)))
	}
	return data, offsets
}

// framesOf compresses the values, with enough others behind them to fill the lanes.
func framesOf(values [][]byte) (frames [][]byte) {
	others := slices.Repeat([][]byte{make([]byte, leastBatchBytes/laneCount)}, laneCount)
	batch := Compress(joined(slices.Concat(values, others)))
	defer batch.Release()
	for i := range values {
		frames = append(frames, bytes.Clone(batch.Frame(i)))
	}
	return frames
}

// requireRoundTrip returns the size of all the frames.
func requireRoundTrip(t *testing.T, values ...[]byte) (size int) {
	t.Helper()
	for i, frame := range framesOf(values) {
		want := values[i]
		if len(want) < 2 || len(want) > MostBytes {
			require.Empty(t, frame)
			continue
		}
		got, err := library.DecodeAll(frame, nil)
		require.NoError(t, err, "value %d", i)
		require.True(t, bytes.Equal(want, got), "value %d", i)
		clear(got)
		require.True(t, unzstd.Decode(got, frame) && bytes.Equal(want, got), "value %d", i)
		require.LessOrEqual(t, len(frame), len(want)+12)
		size += len(frame)
	}
	return size
}

// alphabet draws bytes from a random set, evenly or with weights that fall steeply.
func alphabet(random *rand.Rand) func() byte {
	size, fall := []int{1, 2, 3, 16, 129, 256, 1 + random.IntN(256)}[random.IntN(7)], []float64{0, 0.7, 1.5, 8, 40}[random.IntN(5)]
	symbols := random.Perm([]int{size, 256}[random.IntN(2)])[:size]
	return func() byte {
		if fall == 0 {
			return byte(symbols[random.IntN(size)])
		}
		return byte(symbols[int(random.ExpFloat64()*fall)%size])
	}
}

func drawn(draw func() byte, size int) []byte {
	text := make([]byte, size)
	for i := range text {
		text[i] = draw()
	}
	return text
}

// repetitive has runs of literals and repeats of all lengths, from all distances.
func repetitive(random *rand.Rand, size int) []byte {
	draw, literalsLog, matchLog := alphabet(random), 1+random.IntN(17), 1+random.IntN(17)
	text, back := []byte{draw()}, 1
	for len(text) < size {
		text = append(text, drawn(draw, random.IntN(min(1<<random.IntN(literalsLog), size)))...)
		if random.IntN(3) > 0 {
			back = 1 + random.IntN(min(len(text), 1<<random.IntN(18)))
		}
		for range random.IntN(min(8<<random.IntN(matchLog), size)) {
			text = append(text, text[len(text)-back])
		}
	}
	return text[:size]
}

func TestEveryKindOfValueDecodes(t *testing.T) {
	needsAssembly(t)
	random := rand.New(rand.NewPCG(1, 2))
	var values [][]byte
	for size := range 600 {
		values = append(values, repetitive(random, size))
	}
	for range 3000 {
		values = append(values, repetitive(random, random.IntN(1<<(8+random.IntN(10)))))
	}
	for _, edge := range []int{1 << 10, 1 << 12, 1 << 14, farthest, farthest + 256, MostBytes} {
		for size := edge - 1; size <= edge+1; size++ {
			values = append(values, make([]byte, size), repetitive(random, size), drawn(func() byte { return byte(random.IntN(200)) }, size))
		}
	}
	requireRoundTrip(t, values...)
}

func TestTheWidestSequencesDecode(t *testing.T) {
	needsAssembly(t)
	random := rand.New(rand.NewPCG(3, 4))
	noise := drawn(func() byte { return byte(random.Uint32()) }, MostBytes)
	mark, run := []byte("a mark that stays in the table"), make([]byte, farthest)
	for back := farthest - 2; back <= farthest+2; back++ {
		requireRoundTrip(t, slices.Concat(noise[:9], mark, run[:back-len(mark)], mark))
	}
	requireRoundTrip(t, slices.Concat(noise[:70_000], noise[35_000:70_000], mark, mark), slices.Concat(noise[:MostBytes-64], run[:64]))
	// Words of the least length, in an order that never repeats, make the most sequences.
	var words []byte
	for i := 0; len(words) < MostBytes; i++ {
		words = append(words, noise[leastMatch*(i*(2*(i/256)+1)%256):][:leastMatch]...)
	}
	requireRoundTrip(t, words[:MostBytes])
}

// Counts that grow as Fibonacci's numbers do make the deepest tree.
func TestNoCodeIsTooLong(t *testing.T) {
	var literals []byte
	for a, b, symbol := 1, 1, byte(0); len(literals)+a <= MostBytes; a, b, symbol = b, a+b, symbol+1 {
		literals = append(literals, bytes.Repeat([]byte{symbol}, a)...)
		var h huffman
		h.build(literals)
		room := 0
		for _, code := range h.codes[:h.last+1] {
			require.LessOrEqual(t, int(code.width), longestCode)
			room += 1 << (longestCode - code.width)
		}
		require.Equal(t, 1<<longestCode, room)
	}
}

func TestAFrameDoesNotDependOnItsNeighbours(t *testing.T) {
	needsAssembly(t)
	random := rand.New(rand.NewPCG(5, 6))
	values := make([][]byte, 500)
	for i := range values {
		values[i] = repetitive(random, random.IntN(3000))
	}
	forwards := framesOf(values)
	slices.Reverse(values)
	slices.Reverse(forwards)
	require.Equal(t, forwards, framesOf(values))
}

func sources(t testing.TB) (values [][]byte) {
	paths, err := filepath.Glob("../../*/*.go")
	require.NoError(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		values = append(values, text)
	}
	return values
}

func TestTextShrinksNearlyAsMuchAsWithTheLibrary(t *testing.T) {
	needsAssembly(t)
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderCRC(false))
	require.NoError(t, err)
	values, usual := sources(t), 0
	for _, value := range values {
		usual += len(encoder.EncodeAll(value, nil))
	}
	require.Less(t, requireRoundTrip(t, values...), usual*11/10)
}

func TestTooLittleIsLeftToTheLibrary(t *testing.T) {
	batch := Compress(make([]byte, 2000), []uint32{0, 1000, 2000})
	defer batch.Release()
	require.Empty(t, batch.Frame(1))
}

func FuzzCompress(f *testing.F) {
	needsAssembly(f)
	random := rand.New(rand.NewPCG(7, 8))
	for range 40 {
		f.Add(repetitive(random, random.IntN(2000)), uint8(random.IntN(3)))
	}
	f.Fuzz(func(t *testing.T, value []byte, times uint8) {
		requireRoundTrip(t, value, bytes.Repeat(value, int(times)))
	})
}

func BenchmarkCompress(b *testing.B) {
	needsAssembly(b)
	data, offsets := joined(sources(b))
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		batch := Compress(data, offsets)
		batch.Release()
	}
}
