package planes

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSplitAndJoinAgreeWithAModel(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 400 {
		width, count := 1<<(round%4), round/4
		words, want := make([]byte, width*count), make([]byte, width*count)
		for i := range words {
			words[i] = byte(random.Uint32())
			want[i%width*count+i/width] = words[i]
		}
		got := make([]byte, len(words))
		Split(got, words, width)
		require.Equal(t, want, got)
		first := random.IntN(count + 1)
		clear(got)
		Join(got[first*width:], want[first:], width, count)
		require.Equal(t, append(make([]byte, first*width), words[first*width:]...), got)
	}
}
