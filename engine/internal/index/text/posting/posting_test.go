package posting

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/rowid"
)

func TestMain(m *testing.M) { memtest.Main(m) }

// packByBit follows the description of a packed group to the letter.
func packByBit(values *Group, width int) []byte {
	out := make([]byte, 1+16*width)
	out[0] = byte(width)
	for i, value := range values {
		for bit := range width {
			at := i/4*width + bit
			out[1+4*(4*(at/32)+i%4)+at%32/8] |= byte(value>>bit&1) << (at % 8)
		}
	}
	return out
}

func TestPackingAtEveryWidth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for width := range 33 {
		var values, back Group
		for i := range values {
			values[i] = uint32(random.Uint64() >> 32 >> (32 - width))
		}
		packed := appendPacked(nil, &values)
		require.Equal(t, packByBit(&values, width), packed)
		unpack(&back, packed)
		require.Equal(t, values, back)
		if back = (Group{}); width > 0 {
			unpackPairs(&back, packed)
			require.Equal(t, values, back)
		}
		for i, value := range values {
			require.Equal(t, value, unpackOne(packed, i))
		}
	}
}

func TestKernelsAgreeWithTheirTwins(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for width := range 31 {
		var frequencies, lengths Group
		for i := range frequencies {
			frequencies[i], lengths[i] = 1+random.Uint32N(1<<width), random.Uint32N(1<<random.IntN(31))
		}
		var weights [BlockSize]float32
		mean := 1 + 300*random.Float32()
		weighGroup(&weights, &frequencies, &lengths, mean)
		for i, weight := range weights {
			require.Equal(t, Weight(frequencies[i], lengths[i], mean), weight)
		}
		twin := lengths
		accumulateGroup(&lengths, frequencies[0])
		accumulate(twin[:], frequencies[0])
		require.Equal(t, twin, lengths)
	}
}

func encode(t testing.TB, list *Plain, lengths Lengths) *Encoder {
	var e Encoder
	e.Reset(lengths)
	require.NoError(t, e.Add(list))
	return &e
}

func TestWritesPylancesBytes(t *testing.T) {
	list := &Plain{Documents: []uint32{0, 1}, Frequencies: []uint32{1, 1}, Positions: []uint32{2, 0}}
	e := encode(t, list, Lengths{[]uint32{3, 2}, 2.5})
	require.Equal(t, "nUK>\x00\x01\x01\x01", string(e.Blocks.Data))
	require.Equal(t, "\x01\x01\x01\x02\x01\x01\x01\x02", string(e.Impacts.Data))
	require.Equal(t, "\x02\x00", string(e.Positions.Data))
	require.Equal(t, []float32{0.19856807589530945}, e.BestScores)
}

func randomList(random *rand.Rand, count int) (*Plain, Lengths) {
	list, lengths := &Plain{}, Lengths{Mean: 200}
	for len(list.Documents) < count {
		lengths.Of = append(lengths.Of, 1+random.Uint32N(400))
		if random.IntN(3) > 0 {
			continue
		}
		frequency := 1 + random.Uint32N(100)>>random.IntN(30)
		list.Documents, list.Frequencies = append(list.Documents, uint32(len(lengths.Of)-1)), append(list.Frequencies, frequency)
		for i := range frequency {
			list.Positions = append(list.Positions, 5*i+random.Uint32N(5))
		}
	}
	return list, lengths
}

func identity(count int) []uint32 {
	numbers := make([]uint32, count)
	rowid.Count(numbers, 0)
	return numbers
}

// requireBounds decodes impacts, and checks that they are those of the documents that no other beats.
func requireBounds(t *testing.T, data []byte, documents, frequencies, lengths []uint32) {
	next := func() uint32 {
		value, size := binary.Uvarint(data)
		data = data[size:]
		return uint32(value)
	}
	require.Equal(t, documents[len(documents)-1], next())
	var bounds, all []impact
	var last impact
	for range next() {
		step := next()
		if last.frequency, last.length = last.frequency+step>>1+1, last.length+1; step&1 == 1 {
			last.length, data = last.length-1+uint32(data[0]), data[1:]
		}
		require.True(t, len(bounds) == 0 || last.length > bounds[len(bounds)-1].length)
		bounds = append(bounds, last)
	}
	for i, document := range documents {
		own := impact{frequencies[i], lengthCode(lengths[document])}
		require.True(t, slices.ContainsFunc(bounds, func(b impact) bool { return b.frequency >= own.frequency && b.length <= own.length }))
		all = append(all, own)
	}
	require.Subset(t, all, bounds)
}

func TestListsComeBack(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, count := range []int{1, 127, 128, 129, 256, 4096, 4300} {
		plain, lengths := randomList(random, count)
		e := encode(t, plain, lengths)
		stored, back := e.Row(0), &Plain{}
		require.NoError(t, stored.AppendTo(back, identity(len(lengths.Of)), true))
		require.Equal(t, plain, back)

		list, err := stored.Load(lengths)
		require.NoError(t, err)
		impacts := 0
		for _, size := range []int{BlockSize, blocksPerSpan * BlockSize} {
			for start := 0; start < count; start, impacts = start+size, impacts+1 {
				end := min(start+size, count)
				requireBounds(t, e.Impacts.At(impacts), plain.Documents[start:end], plain.Frequencies[start:end], lengths.Of)
			}
		}
		require.Equal(t, impacts, e.Impacts.Len())
		for block := range list.Blocks {
			documents, frequencies := list.Documents(block, new(Group)), list.Frequencies(block, new(Group))
			require.Equal(t, plain.Documents[block*BlockSize:][:len(documents)], documents)
			require.Equal(t, plain.Frequencies[block*BlockSize:][:len(documents)], frequencies)
			var best float32
			for i, document := range documents {
				best = max(best, Weight(frequencies[i], lengths.Of[document], lengths.Mean))
			}
			require.Equal(t, best, list.Blocks[block].Best)
		}
	}
}

func FuzzStored(f *testing.F) {
	plain, lengths := randomList(rand.New(rand.NewPCG(5, 6)), 140)
	seed := encode(f, plain, lengths).Row(0)
	f.Add(seed.Blocks.At(0), seed.Blocks.At(1), seed.Positions.Stream, seed.Positions.Offsets[1], uint8(140), false)
	f.Add(seed.Blocks.At(0), []byte("...._\x02\x00\x00\x01\x00\x00\x00"), []byte{1}, uint32(9), uint8(129), true)
	f.Fuzz(func(t *testing.T, first, second, positions []byte, offset uint32, count uint8, older bool) {
		memtest.Modest(t)
		stored := Stored{
			Count: int(count), FixedTail: older, Positions: Positions{positions, []uint32{0, offset}, older},
			Blocks: Blobs{[]int64{0, int64(len(first)), int64(len(first) + len(second))}, slices.Concat(first, second)},
		}
		if err := stored.AppendTo(&Plain{}, identity(len(lengths.Of)), true); err != nil {
			require.ErrorIs(t, err, errs.Corrupt)
		}
		list, err := stored.Load(lengths)
		if err != nil {
			require.ErrorIs(t, err, errs.Corrupt)
			return
		}
		for block := range list.Blocks {
			documents := list.Documents(block, new(Group))
			require.True(t, slices.IsSorted(documents))
			require.Equal(t, list.Blocks[block].Last, documents[len(documents)-1])
		}
	})
}
