package bitpack

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/mem"
)

// packByBits follows the format's description one bit at a time.
func packByBits[T Word](values []T, wordBits, width int) []T {
	lanes := GroupSize / wordBits
	packed := make([]T, width*lanes)
	for lane := range lanes {
		for row := range wordBits {
			value := values[16*[]int{0, 4, 2, 6, 1, 5, 3, 7}[row/8]+128*(row%8)+lane]
			for bit := range width {
				at := row*width + bit
				packed[at/wordBits*lanes+lane] |= value >> bit & 1 << (at % wordBits)
			}
		}
	}
	return packed
}

func checkEveryWidth[T Word](t *testing.T, wordBits int) {
	random := rand.New(rand.NewPCG(7, 8))
	for width := range wordBits + 1 {
		values := make([]T, GroupSize)
		for i := range values {
			values[i] = T(random.Uint64() & (1<<width - 1))
		}
		packed := packByBits(values, wordBits, width)
		for _, unpack := range []func(out, packed []byte, wordBits, width int){Unpack, unpackInGo}[:min(width+1, 2)] {
			got := make([]T, GroupSize+1)
			got[GroupSize] = 99
			unpack(mem.Bytes(got), mem.Bytes(packed), wordBits, width)
			require.Equal(t, append(values, 99), got, "width %d of %d", width, wordBits)
		}
		for i, value := range values {
			var windowed T
			if start, end := Window(wordBits, width, i); width > 0 {
				windowed = At(packed[8*start/wordBits:8*end/wordBits], 8*start/wordBits, wordBits, width, i)
			}
			if At(packed, 0, wordBits, width, i) != value || windowed != value {
				t.Fatalf("value %d at width %d of %d", i, width, wordBits)
			}
		}
	}
}

func TestUnpackAndAtAgreeWithTheFormat(t *testing.T) {
	checkEveryWidth[uint8](t, 8)
	checkEveryWidth[uint16](t, 16)
	checkEveryWidth[uint32](t, 32)
	checkEveryWidth[uint64](t, 64)
}
