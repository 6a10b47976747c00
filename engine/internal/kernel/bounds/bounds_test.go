package bounds

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func checkWords[T Word](t *testing.T, order Order, compare func(a, b T) int) {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	for n := 1; n < 400; n++ {
		words := make([]T, n)
		for i := range words {
			words[i] = T(random.Uint64() &^ (1<<29 | 1<<61)) // No float is NaN.
		}
		least, greatest := Words(words, order)
		require.Equal(t, []T{slices.MinFunc(words, compare), slices.MaxFunc(words, compare)}, []T{least, greatest})
	}
}

func TestWordsAtEveryLength(t *testing.T) {
	checkWords(t, Signed, cmp.Compare[int8])
	checkWords(t, Signed, cmp.Compare[int16])
	checkWords(t, Unsigned, func(a, b int8) int { return cmp.Compare(uint8(a), uint8(b)) })
	checkWords(t, Signed, cmp.Compare[int32])
	checkWords(t, Signed, cmp.Compare[int64])
	checkWords(t, Unsigned, func(a, b int16) int { return cmp.Compare(uint16(a), uint16(b)) })
	checkWords(t, Unsigned, func(a, b int32) int { return cmp.Compare(uint32(a), uint32(b)) })
	checkWords(t, Unsigned, func(a, b int64) int { return cmp.Compare(uint64(a), uint64(b)) })
	checkWords(t, Float, func(a, b int32) int {
		return cmp.Compare(math.Float32frombits(uint32(a)), math.Float32frombits(uint32(b)))
	})
	checkWords(t, Float, func(a, b int64) int {
		return cmp.Compare(math.Float64frombits(uint64(a)), math.Float64frombits(uint64(b)))
	})
}

func TestWidesOfEverySize(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	compare := func(a, b Wide) int { return cmp.Or(cmp.Compare(a.High, b.High), cmp.Compare(a.Low, b.Low)) }
	for n := 1; n < 400; n++ {
		values := make([]Wide, n/4+1)
		for i := range values {
			word := random.Uint64()
			values[i] = []Wide{{word >> 1, 0}, {word, 0}, {word, int64(word) >> 63}, {word, random.Int64N(3) - 1}}[n%4]
		}
		least, greatest := Wides(values)
		require.Equal(t, []Wide{slices.MinFunc(values, compare), slices.MaxFunc(values, compare)}, []Wide{least, greatest})
	}
}

func TestTextStaysInsideEachValue(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for n := 1; n < 300; n++ {
		data, offsets, skip, words := []byte{0xFF}, []int32{1}, n%7, []uint64(nil)
		for range n%50 + 1 {
			value := bytes.Repeat([]byte{byte(random.Uint32())}, random.IntN(16))
			data = append(data, value...)
			offsets, words = append(offsets, int32(len(data))), append(words,
				binary.BigEndian.Uint64(append(value, make([]byte, 16)...)[skip:]))
		}
		a, b := random.IntN(len(words)), random.IntN(len(words))
		least, greatest := PickedText(slices.Clip(data), offsets, []uint32{uint32(a), uint32(b)}, skip)
		require.Equal(t, []uint64{min(words[a], words[b]), max(words[a], words[b])}, []uint64{least, greatest})
		wide := make([]int64, len(offsets))
		for i, offset := range offsets {
			wide[i] = int64(offset)
		}
		least, greatest = Text(slices.Clip(data), wide, skip)
		require.Equal(t, []uint64{slices.Min(words), slices.Max(words)}, []uint64{least, greatest})
		least, greatest = Text(slices.Clip(data), offsets, skip)
		require.Equal(t, []uint64{slices.Min(words), slices.Max(words)}, []uint64{least, greatest})
	}
}
