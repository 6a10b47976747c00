package marks

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// eachText visits texts of every short size, with and without room after them. That room has bytes like theirs.
func eachText(visit func(random *rand.Rand, text []byte)) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 2000 {
		size := round % 300
		text := make([]byte, size+random.IntN(3)*40)
		for i := range text {
			text[i] = "aaaabb \x00\x7f\x80\xe4\xff"[random.IntN(4+round%9)]
		}
		visit(random, text[:size])
	}
}

func requireMarks(t *testing.T, m Marks, size int, marked func(at int) bool) {
	var want, places, before []uint32
	for at := range size + 1 {
		places, before = append(places, uint32(at)), append(before, uint32(len(want)))
		if at < size && marked(at) {
			want = append(want, uint32(at))
		}
	}
	ranks := make([]uint32, len(places))
	m.Ranks(ranks, places, nil)
	require.True(t, slices.Equal(before, ranks))
	require.True(t, slices.Equal(want, m.Positions(nil, len(want))))
	require.Equal(t, int(append(want, uint32(size))[before[size/2]]), m.Next(size/2, size))
}

func TestMembers(t *testing.T) {
	var m Marks
	eachText(func(random *rand.Rand, text []byte) {
		first := byte(random.Uint32())
		last := first + byte(random.IntN(256-int(first)))
		set, has := Range(first, last), func(b byte) bool { return b >= first && b <= last }
		from := random.IntN(len(text) + 1)
		to := from + random.IntN(len(text)-from+1)
		m.Members(text, &set)
		m.Clear(from, to)
		requireMarks(t, m, len(text), func(at int) bool { return has(text[at]) && (at < from || at >= to) })
		require.Equal(t, slices.IndexFunc(append(slices.Clone(text), first), has), set.Index(text))
	})
}

func TestStarts(t *testing.T) {
	var m Marks
	eachText(func(random *rand.Rand, text []byte) {
		needle := []byte("aabaaa a"[random.IntN(3):][:1+random.IntN(6)])
		m.Starts(text, needle)
		requireMarks(t, m, len(text), func(at int) bool { return bytes.HasPrefix(text[at:], needle) })
	})
}
