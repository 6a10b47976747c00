package column

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCopyBitsKeepsWhatIsBeforeAndClearsTheLastByte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 2000 {
		src, dst := make([]byte, 100), make([]byte, 100)
		for i := range src {
			src[i], dst[i] = byte(random.Uint32()), byte(random.Uint32())
		}
		step := []int{1, 8}[round%2]
		to, from, n := step*random.IntN(10), step*random.IntN(10), 1+random.IntN(700)
		if round%5 == 0 {
			src = nil
		}
		want := append([]byte(nil), dst...)
		for i := range 8*BitmapBytes(to+n) - to {
			ClearBit(want, to+i)
			if i < n && (src == nil || Bit(src, from+i)) {
				SetBit(want, to+i)
			}
		}
		CopyBits(dst, to, src, from, n)
		require.Equal(t, want, dst)
	}
}
