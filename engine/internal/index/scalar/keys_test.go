package scalar

import (
	"math"
	"slices"
	"sort"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestASearchFindsTheSameFromAnyGuess(t *testing.T) {
	word := rapid.OneOf(rapid.Uint64Range(0, 30), rapid.Uint64(), rapid.Just[uint64](math.MaxUint64))
	rapid.Check(t, func(t *rapid.T) {
		sorted := keys{words: rapid.SliceOfN(word, rapid.IntRange(0, 200).Draw(t, "least"), -1).Draw(t, "words")}
		slices.Sort(sorted.words)
		bound := key{word: word.Draw(t, "bound")}
		if rapid.Bool().Draw(t, "past it") {
			bound = bound.next()
		}
		want := sort.Search(sorted.len(), func(i int) bool { return sorted.at(i).compare(bound) >= 0 })
		below, _ := sorted.search(bound)
		require.Equal(t, want, below)
		for guess := range sorted.len() + 1 {
			below, _ = sorted.searchNear(guess, bound)
			require.Equal(t, want, below)
		}
	})
}
