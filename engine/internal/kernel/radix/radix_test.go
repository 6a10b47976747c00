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
