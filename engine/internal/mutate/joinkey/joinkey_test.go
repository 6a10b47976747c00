package joinkey

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/column/columntest"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/mem/memtest"
)

func TestMain(m *testing.M) { memtest.Main(m) }

// listOf adds some rows in two slices. It also gives each key as text, or "" if it has a null.
func listOf(t *testing.T, columns []arrow.Array, from, to int) (l *List, texts []string) {
	l = &List{}
	for _, ends := range [][2]int{{from, from + 13}, {from + 13, to}} {
		var parts []arrow.Array
		for _, a := range columns {
			parts = append(parts, array.NewSlice(a, int64(ends[0]), int64(ends[1])))
		}
		require.NoError(t, l.Add(parts))
		column.Release(parts)
	}
	texts = make([]string, to-from)
	for _, a := range columns {
		for row, value := range columntest.Rows(a)[from:to] {
			texts[row] += fmt.Sprintf("%q", value)
		}
	}
	for _, a := range columns {
		plain, err := column.Decode(a)
		require.NoError(t, err)
		for row := range texts {
			if plain.NullN() == plain.Len() || plain.IsNull(from+row) {
				texts[row] = ""
			}
		}
		plain.Release()
	}
	return l, texts
}

func TestATableFindsWhatAMapDoes(t *testing.T) {
	const held, rows = 400, 1100
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 3 * len(columntest.Types) {
		columns := []arrow.Array{columntest.Random(random, columntest.Types[round/3], rows)}
		if round%3 > 0 {
			columns = append(columns, columntest.Random(random, columntest.Types[1+random.IntN(10)], rows))
		}
		own, ownKeys := listOf(t, columns, 0, held)
		probes, probeKeys := listOf(t, columns, held/2, rows)
		if round%3 == 2 { // Nearly all hashes collide.
			for _, words := range [][]uint64{own.Words, probes.Words} {
				for i := range words {
					words[i] %= 5
				}
			}
		}
		want := map[string][]uint32{}
		for row, key := range ownKeys {
			want[key] = append(want[key], uint32(row+1))
		}
		delete(want, "")
		table := NewTable(own)
		found := table.Probe(probes)
		for row, key := range probeKeys {
			var got []uint32
			for next := found[row]; next != 0; next = table.Next[next-1] {
				got = append(got, next)
			}
			require.Equal(t, want[key], got, "round %d: %s", round, key)
		}
		mem.FreeOf(found)
		table.Free()
		own.Free()
		probes.Free()
		column.Release(columns)
	}
}

// Commits compare these with the words of earlier releases.
func TestLastingWordsStay(t *testing.T) {
	long := columntest.FromJSON(arrow.PrimitiveTypes.Int64, `[-2, null]`)
	short := columntest.FromJSON(arrow.PrimitiveTypes.Int32, `[7, null]`)
	text := columntest.FromJSON(arrow.BinaryTypes.String, `["键\u0000", null]`)
	defer column.Release([]arrow.Array{long, short, text})
	var words []uint64
	for _, columns := range [][]arrow.Array{{long}, {short}, {text}, {long, short}, {short, text}} {
		var err error
		words, err = AppendLasting(words, columns)
		require.NoError(t, err)
	}
	const minusTwo, seven = "\x01\x7f\xff\xff\xff\xff\xff\xff\xfe", "\x01\x80\x00\x00\x00\x00\x00\x00\x07"
	const word = "\x01键\x00\xff\x00\x00"
	hash := xxh3.HashString
	require.Equal(t, []uint64{1<<64 - 2, 1<<63 + 7, hash(word), hash(minusTwo + seven), hash(seven + word)}, words)
}
