package fst

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem/memtest"
)

// pylance wrote this for the tokens quick, fox, jump and dog.
const fromPylance = "\x03\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x10\x97\xc4\x00\x10\xaa\xc4" +
	"\x00\x10\x89\xd0\xd3\x00\x10\xa7\xca\xc8\xd3\x00\x02\x01\x03\x01\x07\x0c\x10qjfd\x11\x04" +
	"\x04\x00\x00\x00\x00\x00\x00\x000\x00\x00\x00\x00\x00\x00\x00\x08\x889\xb0"

func entriesOf(t *testing.T, m *Map, prefix string) (entries []Entry, err error) {
	err = m.Walk(t.Context(), prefix, Every(func(key []byte, value uint64) bool {
		entries = append(entries, Entry{string(key), value})
		return len(entries) < 1<<16
	}))
	return entries, err
}

func TestReadsWhatPylanceWrote(t *testing.T) {
	m, err := Open([]byte(fromPylance))
	require.NoError(t, err)
	entries, err := entriesOf(t, m, "")
	require.NoError(t, err)
	require.Equal(t, []Entry{{"dog", 3}, {"fox", 1}, {"jump", 2}, {"quick", 0}}, entries)

	_, err = Open([]byte(strings.Replace(fromPylance, "qj", "rj", 1)))
	require.ErrorIs(t, err, errs.Corrupt)
}

func TestAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct{ keys, alphabet int }{{0, 1}, {1, 2}, {30, 2}, {500, 33}, {500, 64}, {5000, 256}} {
		word := func() string {
			key := make([]byte, random.IntN(7))
			for i := range key {
				key[i] = byte('a' + random.IntN(c.alphabet))
			}
			return string(key)
		}
		model := map[string]uint64{}
		for range c.keys {
			model[word()] = random.Uint64() >> random.IntN(65)
		}
		var entries []Entry
		for _, key := range slices.Sorted(maps.Keys(model)) {
			entries = append(entries, Entry{key, model[key]})
		}
		m, err := Open(Build(entries))
		require.NoError(t, err)
		walked, err := entriesOf(t, m, "")
		require.NoError(t, err)
		require.Equal(t, entries, walked)
		walked, err = entriesOf(t, m, "b")
		require.NoError(t, err)
		require.ElementsMatch(t, slices.DeleteFunc(entries, func(e Entry) bool { return !strings.HasPrefix(e.Key, "b") }), walked)
		for range 500 {
			key := word()
			want, wanted := model[key]
			got, found, err := m.Get(key)
			require.NoError(t, err)
			require.Equal(t, wanted, found)
			require.True(t, !found || got == want)
		}
	}
}

func FuzzMap(f *testing.F) {
	f.Add([]byte(fromPylance[:len(fromPylance)-checksumSize]), "fox")
	built := Build([]Entry{{"", 7}, {"a", 300}, {"abcd", 1}, {"abce", 2}})
	f.Add(built[:len(built)-checksumSize], "abc")
	f.Fuzz(func(t *testing.T, data []byte, key string) {
		memtest.Modest(t)
		m, err := Open(binary.LittleEndian.AppendUint32(slices.Clone(data), checksum(data)))
		if err == nil {
			_, _, err = m.Get(key)
		}
		if err == nil {
			_, err = entriesOf(t, m, "")
		}
		if err != nil {
			require.ErrorIs(t, err, errs.Corrupt)
		}
	})
}
