package radix

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSortAgreesWithComparing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, varying := range []uint64{0, 1, 0x7FF, 0xFFF, 0x1F_0001_FFFF, 1 << 63, 0xF0F0_0000_0000_00F0, 1<<64 - 1} {
		for _, count := range []int{0, 1, insertedWords, insertedWords + 1, 22, 23, 24, 255, 1001, 5003} {
			words, fixed := make([]uint64, count), random.Uint64()&^varying
			for i := range words {
				words[i] = fixed | random.Uint64()&varying
			}
			want := slices.Sorted(slices.Values(words))
			Sort(words, make([]uint64, count), Varying(words))
			require.True(t, slices.Equal(want, words), "%d words that vary in %x", count, varying)
		}
	}
}

func TestWordsAreMadeAtEveryLength(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, n := range []int{0, 1, 15, 16, 17, 31, 32, 33, 39, 70, 1<<18 + 37} {
		words, a, b := make([]uint64, n), random.Uint64(), random.Uint64()
		for i := range words {
			words[i] = random.Uint64()
		}
		check := func(do func(out []uint64), want func(i int) uint64) {
			out := append(slices.Clone(words), 77)
			do(out[:n])
			for i := range n {
				if out[i] != want(i) {
					t.Fatalf("word %d of %d is %x, not %x", i, n, out[i], want(i))
				}
			}
			require.Equal(t, uint64(77), out[n])
		}
		check(func(out []uint64) { Count(out, 1<<32-9) }, func(i int) uint64 { return 1<<32 - 9 + uint64(i) })
		check(func(out []uint64) { Flip(out, out, a) }, func(i int) uint64 { return words[i] ^ a })
		check(func(out []uint64) { Join(out, words, a, 9, b) },
			func(i int) uint64 { return (words[i]-a)<<9 | (words[i] - b) })
		check(func(out []uint64) { Place(out, a, 30, 20) },
			func(i int) uint64 { return (words[i]-a)>>30<<20 | uint64(i) })
		narrow := make([]uint32, n+1)
		Count(narrow[:n], 1<<32-1-uint32(n))
		for i := range n {
			if narrow[i] != uint32(1<<32-1-n+i) {
				t.Fatalf("number %d of %d is %d", i, n, narrow[i])
			}
		}
		require.Zero(t, narrow[n])
	}
}
