package fsst

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/kernel/cpu"
)

func randomTable(random *rand.Rand, longest int) (*Table, [][]byte) {
	stored, symbols := binary.LittleEndian.AppendUint32([]byte{escape, 0, 0, 1}, magic), make([][]byte, escape)
	var lengths []byte
	for i := range symbols {
		stored = binary.LittleEndian.AppendUint64(stored, random.Uint64())
		lengths = append(lengths, byte(1+random.IntN(longest)))
		symbols[i] = bytes.Clone(stored[len(stored)-8:][:lengths[i]])
	}
	table, _ := ParseTable(append(stored, lengths...))
	return table, symbols
}

// withEachKernel runs a check on the narrower assembly too, where the CPU would take the wider.
func withEachKernel(t *testing.T, check func(*testing.T)) {
	t.Helper()
	available := cpu.AVX512
	defer func() { cpu.AVX512 = available }()
	for _, cpu.AVX512 = range slices.Compact([]bool{false, available}) {
		check(t)
	}
}

func TestExpandAgreesWithAModelAtEveryLength(t *testing.T) { withEachKernel(t, checkEveryLength) }

func checkEveryLength(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	table, symbols := randomTable(random, longestSymbol)
	for count := range 400 {
		codes, text, starts := []byte{}, []byte("kept"), map[int]uint32{}
		for range count {
			starts[len(codes)] = uint32(len(text))
			if code := byte(random.IntN(escape)); random.IntN(1+count%20) > 0 {
				codes, text = append(codes, code), append(text, symbols[code]...)
			} else {
				code |= byte(random.IntN(2) * escape * (count % 2))
				codes, text = append(codes, escape, code), append(text, code)
			}
		}
		room := len("kept") + Room(len(codes))
		guarded, marks := append([]byte("kept"), bytes.Repeat([]byte{7}, room+12)...), make([]uint32, Marks(len(codes)))
		followed := append(codes, bytes.Repeat([]byte{byte(escape - count%3)}, 2*block)...)[:len(codes)]
		require.Equal(t, text, table.Expand(guarded[:4], followed, marks))
		require.Equal(t, bytes.Repeat([]byte{7}, 16), guarded[room:])
		twinMarks := make([]uint32, len(codes))
		require.Equal(t, text, guarded[:table.expandInGo(guarded, 4, codes, twinMarks)])
		require.Equal(t, twinMarks, marks[:len(codes)])
		for at, start := range starts {
			require.Equal(t, start, marks[at])
		}
	}
}

func TestExpandPairsUpARunOfEscapesWhereverItLies(t *testing.T) {
	table, _ := randomTable(rand.New(rand.NewPCG(1, 2)), longestSymbol)
	for start := range wideBlock + 2 {
		for _, run := range []int{1, 2, 3, 4, wideBlock, 2*wideBlock + 1} {
			codes := make([]byte, 3*wideBlock+4)
			copy(codes[start:], bytes.Repeat([]byte{escape}, run))
			requireTwinsAgree(t, table, codes)
		}
	}
}

func TestWholeCodesKeepsAnEscapeWithItsByte(t *testing.T) {
	require.Equal(t, 2, WholeCodes([]byte{1, 2, 3}, 2))
	require.Equal(t, 1, WholeCodes([]byte{1, escape, 3, 4}, 2))
	require.Equal(t, 3, WholeCodes([]byte{1, escape, escape, 4}, 3))
}

func FuzzExpandAgreesWithItsTwin(f *testing.F) {
	f.Add(uint64(1), []byte("some \xff\x01 codes, \xff\xff\x02 and a last escape \xff"))
	f.Add(uint64(2), bytes.Repeat([]byte("enough \xff\xff\xff\x01 for the wide kernel"), 6))
	f.Fuzz(func(t *testing.T, seed uint64, codes []byte) {
		table, _ := randomTable(rand.New(rand.NewPCG(seed, 0)), longestSymbol)
		requireTwinsAgree(t, table, codes)
	})
}

func requireTwinsAgree(t *testing.T, table *Table, codes []byte) {
	t.Helper()
	want, wantMarks := make([]byte, Room(len(codes))), make([]uint32, len(codes))
	want = want[:table.expandInGo(want, 0, codes, wantMarks)]
	withEachKernel(t, func(t *testing.T) {
		marks := make([]uint32, Marks(len(codes)))
		require.Equal(t, want, table.Expand(make([]byte, 0, cap(want)), slices.Grow(codes, 2*block), marks))
		require.Equal(t, wantMarks, marks[:len(codes)])
	})
}

func BenchmarkExpand(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	table, _ := randomTable(random, 4)
	codes := make([]byte, 2048, 2048+2*block)
	for i := range codes {
		codes[i] = byte(random.IntN(escape))
	}
	out, marks := make([]byte, 0, Room(len(codes))), make([]uint32, Marks(len(codes)))
	b.SetBytes(int64(len(codes)))
	for b.Loop() {
		table.Expand(out, codes, marks)
	}
}
