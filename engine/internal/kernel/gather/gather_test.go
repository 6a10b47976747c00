package gather

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/mem"
)

func randomPicks(random *rand.Rand, n, limit int, shift uint32) []uint32 {
	picks := make([]uint32, n)
	for i := range picks {
		picks[i] = uint32(random.IntN(limit)) - shift
	}
	return picks
}

func TestFixedCopiesThePicksAndRefusesAStrayOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := range 300 {
		width, shift := []int{1, 2, 4, 8, 16, 3}[n%6], random.Uint32()
		from, want := make([]byte, 20*width), []byte{}
		for i := range from {
			from[i] = byte(random.Uint32())
		}
		picks := randomPicks(random, n/6, 20, shift)
		for _, pick := range picks {
			want = append(want, from[int(pick+shift)*width:][:width]...)
		}
		got := make([]byte, len(want)+16)
		require.True(t, Fixed(got[:len(want)], from, width, picks, shift))
		require.Equal(t, append(want, make([]byte, 16)...), got)
		if len(picks) > 0 {
			picks[random.IntN(len(picks))] = 20 - shift
			require.False(t, Fixed(got[:len(want)], from, width, picks, shift))
		}
	}
}

func TestShortCopiesThePicksAndRefusesAStrayOne(t *testing.T) {
	random, from := rand.New(rand.NewPCG(3, 4)), make([]Padded, ShortValue+1)
	for i := range from {
		from[i].Length = uint32(copy(from[i].Bytes[:], bytes.Repeat([]byte{byte('a' + i)}, i)))
	}
	for n := range 120 {
		longest := []int{16, 17, ShortValue}[n%3]
		picks, want, wantEnds := randomPicks(random, n, longest+1, 0), []byte("kept"), []uint32{}
		for _, pick := range picks {
			want = append(want, from[pick].Bytes[:pick]...)
			wantEnds = append(wantEnds, uint32(len(want)))
		}
		out, ends := append(make([]byte, 0, 4+n*longest+paddedBytes), "kept"...), make([]uint32, n)
		got, ok := Short(out, ends, from, longest, picks)
		require.True(t, ok)
		require.Equal(t, want, got)
		require.Equal(t, wantEnds, ends)
		if n > 0 {
			picks[random.IntN(n)] = uint32(len(from))
			_, ok = Short(out, ends, from, longest, picks)
			require.False(t, ok)
		}
	}
}

func TestIndicesListsTheSetBitsWithinItsRoom(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for size := range 200 {
		bitmap, want := make([]byte, size), []uint32{7}
		for bit := range 8 * size {
			if random.IntN(1<<(size%9)) == 0 {
				bitmap[bit/8] |= 1 << (bit % 8)
				want = append(want, uint32(bit))
			}
		}
		room := len(want) + SpareIndices
		guarded := append([]uint32{7}, make([]uint32, room+7)...)
		got, done := Indices(guarded[:1:room], bitmap)
		covered, _ := slices.BinarySearch(want[1:], uint32(done))
		require.Equal(t, want[:1+covered], got)
		require.Equal(t, make([]uint32, 8), guarded[room:])
	}
}

func TestVariableCopiesThePicksWithinItsRoom(t *testing.T) {
	random, from, offsets := rand.New(rand.NewPCG(5, 6)), []byte{}, []uint32{0}
	for length := range 100 {
		from = append(from, bytes.Repeat([]byte{byte(length)}, length)...)
		offsets = append(offsets, uint32(len(from)))
	}
	for n := range 60 {
		shift := random.Uint32()
		picks, want, wantEnds := randomPicks(random, n/2, 100, shift), []byte("kept"), []uint32{}
		for _, pick := range picks {
			want = append(want, bytes.Repeat([]byte{byte(pick + shift)}, int(pick+shift))...)
			wantEnds = append(wantEnds, uint32(len(want)))
		}
		source := append(make([]byte, 0, len(from)+n%2*mem.Slack), from...) // Without slack, Go takes the last value.
		room, ends := len(want)+mem.Slack, make([]uint32, len(picks))
		guarded := append([]byte("kept"), make([]byte, room+12)...)
		require.Equal(t, want, Variable(guarded[:4:room], ends, source, offsets, picks, shift))
		require.Equal(t, wantEnds, ends)
		require.Equal(t, make([]byte, 16), guarded[room:])
	}
}

func TestShiftWrapsAround(t *testing.T) {
	for n := range uint32(40) {
		from, want := make([]uint32, n), make([]uint32, n+1)
		for i := range n {
			from[i], want[i] = 3*i+5, 3*i
		}
		got := make([]uint32, n+1)
		Shift(got, from, 1<<32-5)
		require.Equal(t, want, got)
	}
}

func TestAscendFindsAFallAnywhere(t *testing.T) {
	for n := range 40 {
		offsets := make([]uint32, n)
		for i := range offsets {
			offsets[i] = uint32(1+i/2) << 27 // Some are equal, and the last pass the sign bit.
		}
		require.True(t, Ascend(offsets))
		for i := 1; i < n; i++ {
			kept := offsets[i]
			offsets[i] = offsets[i-1] - 1
			require.False(t, Ascend(offsets))
			offsets[i] = kept
		}
	}
}

func TestPiecesStayWithinTheirRoom(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	sources := [][]byte{make([]byte, 500), make([]byte, 3), make([]byte, 200, 200+mem.Slack)}
	for _, source := range sources {
		for i := range source {
			source[i] = byte(random.Uint32())
		}
	}
	for round := range 1000 {
		want, pieces := []byte("kept"), make([]Piece, round%30)
		for i := range pieces {
			source := random.IntN(len(sources))
			start := random.IntN(len(sources[source]) + 1)
			size := random.IntN(min(len(sources[source])-start, 10+round/5) + 1)
			want, pieces[i] = append(want, sources[source][start:][:size]...), Piece{Source(source) + start, size}
		}
		room := len(want) + random.IntN(3)*mem.Slack
		out := append([]byte("kept"), make([]byte, room+100)...)
		require.Equal(t, want, Pieces(out[:4:room], sources, pieces))
		require.Equal(t, make([]byte, 100), out[room:][:100])
	}
	for _, stray := range []Piece{{400, 101}, {0, -1}, {-1, 1}, {Source(3), 1}} {
		require.Panics(t, func() { Pieces(make([]byte, 0, 999), sources, []Piece{{}, stray, {}, {}}) })
	}
}
