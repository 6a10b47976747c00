package scalar

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/cespare/xxhash/v2"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/spill"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/memory"
	"lance_go/engine/internal/table"
)

func TestMain(m *testing.M) { memtest.Main(m) }

func TestShortHashesAreXXH64(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		word := random.Uint64() >> random.IntN(65)
		stored := binary.LittleEndian.AppendUint64(nil, word)
		require.Equal(t, xxhash.Sum64(stored), hashOfWord(word))
		require.Equal(t, xxhash.Sum64(stored[:4]), hashOfHalfWord(uint32(word)))
	}
}

func TestRadixSortIsAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, word := range map[string]func() uint64{
		"narrow": func() uint64 { return 1<<40 + random.Uint64N(3000) },
		"wide":   random.Uint64,
		"skewed": func() uint64 { return random.Uint64N(1<<20) << (random.UintN(1000) / 999 * 44) },
		"two":    func() uint64 { return random.Uint64N(9) / 8 },
		"floats": func() uint64 { return math.Float64bits(random.ExpFloat64()) },
	} {
		pairs := make([]pair, 2*cachedPairs)
		for i := range pairs {
			pairs[i] = pair{word(), uint64(i)}
		}
		var sorted []pair
		blocks := bucket(slices.Collect(slices.Chunk(slices.Clone(pairs), 50_000)))
		domain, _ := DomainOf(uint64Type)
		require.NoError(t, drainer{domain, func(_ context.Context, rows arrow.RecordBatch) error {
			words := column.Values[uint64](rows.Column(0))
			for i, id := range column.Values[uint64](rows.Column(1)) {
				sorted = append(sorted, pair{words[i], id})
			}
			return nil
		}}.drain(t.Context(), blocks))
		slices.SortFunc(pairs, func(a, b pair) int { return cmp.Or(cmp.Compare(a.word, b.word), cmp.Compare(a.id, b.id)) })
		require.True(t, slices.Equal(pairs, sorted), name)
	}
}

func TestBytesSortAsStringsDoInMemoryAndOnDisk(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	domain, _ := DomainOf(arrow.BinaryTypes.Binary)
	in, starts := &input{domain: domain}, []string{"", "shared start", "shared start", "shared start", strings.Repeat("long", 40)}
	var want []string
	for range 10 {
		e := &entries{keys: domain.newKeys()}
		for range cachedPairs / 5 {
			value := []byte(starts[random.IntN(len(starts))])
			for range random.IntN(10) {
				value = append(value, "\x00a\xff"[random.IntN(3)])
			}
			e.keys.add(key{bytes: string(value)})
			e.ids, want = append(e.ids, uint64(len(want))), append(want, string(value))
		}
		in.pieces = append(in.pieces, func(_ context.Context, emit func(*entries) error) error { return emit(e) })
	}
	defer spill.SetBudget(spill.ProcessBudget())
	for _, budget := range []int64{1 << 30, 4 << 20} {
		spill.SetBudget(budget)
		sorted, err := sortInput(t.Context(), in)
		require.NoError(t, err)
		var got []string
		seen := make([]bool, len(want))
		require.NoError(t, sorted.drain(t.Context(), func(_ context.Context, rows arrow.RecordBatch) error {
			k := domain.encode(rows.Column(0))
			for i, id := range column.Values[uint64](rows.Column(1)) {
				if seen[id] || want[id] != k.at(i).bytes {
					t.Fatalf("row %d is repeated or changed", id)
				}
				got, seen[id] = append(got, want[id]), true
			}
			return nil
		}))
		sorted.close()
		require.True(t, len(got) == len(want) && slices.IsSorted(got))
	}
}

func TestAKeyThatAloneIsOverTheBudgetIsSorted(t *testing.T) {
	defer spill.SetBudget(spill.ProcessBudget())
	spill.SetBudget(50_000)
	rows := numbers{make([]int, 10_000), arrow.PrimitiveTypes.Int32}
	for i := range rows.values {
		rows.values[i] = []int{40, i % 100}[i%2]
	}
	checkRanges(t, BTree, build(t, BTree, rows), rows, 100)
}

// numbers is a column in which -1 is null, and a row's id is its position.
type numbers struct {
	values []int
	of     arrow.DataType
}

const testChunk = 1500

func (n numbers) array(values []int) arrow.Array {
	builder := array.NewBuilder(mem.Allocator, n.of)
	defer builder.Release()
	for _, value := range values {
		if value < 0 {
			builder.AppendNull()
		} else if text, ok := builder.(*array.StringBuilder); ok {
			text.Append(fmt.Sprintf("a common start %06d", value))
		} else {
			builder.(*array.Int32Builder).Append(int32(value - 500))
		}
	}
	return builder.NewArray()
}

func (n numbers) Len() int64  { return int64(len(n.values)) }
func (n numbers) Chunks() int { return (len(n.values) + testChunk - 1) / testChunk }
func (n numbers) Take(context.Context, []int64) (arrow.Array, error) {
	return column.Nulls(n.of, 0), nil
}

func (n numbers) Read(_ context.Context, chunk int, use func(index.Chunk) error) error {
	first := chunk * testChunk
	values := n.array(n.values[first:min(first+testChunk, len(n.values))])
	defer values.Release()
	ids := make([]uint64, values.Len())
	rowid.Count(ids, uint64(first))
	return use(index.Chunk{First: int64(first), Values: values, IDs: ids})
}

func build(t testing.TB, kind index.Kind, rows numbers, old ...index.Old) *index.Segment {
	out := &index.Output{UUID: uuid.New(), Store: memory.New("memory://test")}
	field := &schema.Field{Name: "x", Type: rows.of}
	_, err := kind.Write(t.Context(), &index.Job{Field: field, Params: treeParams{PageRows: 100}, Old: old, New: rows, Out: out})
	require.NoError(t, err)
	return &index.Segment{
		Entry: &pb.IndexEntry{Name: "x_idx"}, UUID: out.UUID.String(), Field: field,
		Table: table.Table{Store: out.Store, Cache: cache.New(0, 0)}, Cache: cache.New(cache.Unbounded, cache.Unbounded),
	}
}

// checkRanges compares look-ups with a scan.
func checkRanges(t *testing.T, kind index.Kind, segment *index.Segment, rows numbers, distinct int) {
	random := rand.New(rand.NewPCG(5, 6))
	domain, _ := DomainOf(rows.of)
	for range 10 {
		ends := []int{random.IntN(distinct), random.IntN(distinct)}
		r := expr.Range{Low: random.IntN(2) - 1, High: 1, LowOpen: random.IntN(2) == 0, HighOpen: random.IntN(2) == 0}
		bounds := rows.array(ends)
		query := domain.within(bounds, []expr.Range{r})
		bounds.Release()
		query.null = random.IntN(2) == 0
		var want []uint64
		for id, v := range rows.values {
			if v == -1 && query.null || v >= 0 && (r.Low < 0 || v > ends[0] || v == ends[0] && !r.LowOpen) && (v < ends[1] || v == ends[1] && !r.HighOpen) {
				want = append(want, uint64(id))
			}
		}
		search, err := kind.(searcher).search(t.Context(), segment, query)
		require.NoError(t, err)
		estimate, err := search.Estimate(t.Context(), 1000)
		require.NoError(t, err)
		require.True(t, estimate.Least <= int64(len(want)) && int64(len(want)) <= estimate.Most)
		hits, err := search.Find(t.Context())
		require.NoError(t, err)
		got := slices.Concat(hits.Lists...)
		for _, set := range hits.Sets {
			got = set.Append(got)
		}
		slices.Sort(got)
		require.True(t, slices.Equal(want, got))
	}
}

func TestLookUpsMatchAScanAfterABuildAndARemap(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, kind := range []index.Kind{BTree, Bitmap} {
		for _, of := range []arrow.DataType{arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.String} {
			for _, distinct := range []int{3, 1000, 3 * mostHashedKeys} {
				t.Run(fmt.Sprint(kind.Info().Type, of, distinct), func(t *testing.T) {
					rows := numbers{make([]int, 10_000), of}
					for i := range rows.values {
						rows.values[i] = max(random.IntN(distinct+distinct/10+1)-distinct/10-1, -1)
					}
					if distinct > mostHashedKeys {
						defer spill.SetBudget(spill.ProcessBudget())
						spill.SetBudget(100_000)
					}
					segment := build(t, kind, rows)
					checkRanges(t, kind, segment, rows, distinct)

					keepEven := func(ids []uint64) {
						for i, id := range ids {
							if ids[i] = id / 2; id%2 == 1 {
								ids[i] = rowid.Gone
							}
						}
					}
					segment = build(t, kind, numbers{of: of}, index.Old{Segment: segment, Translate: keepEven})
					for i := range len(rows.values) / 2 {
						rows.values[i] = rows.values[2*i]
					}
					rows.values = rows.values[:len(rows.values)/2]
					checkRanges(t, kind, segment, rows, distinct)
				})
			}
		}
	}
}

func TestLookUpsMatchAScanAfterAMerge(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	for _, kind := range []index.Kind{BTree, Bitmap} {
		for _, of := range []arrow.DataType{arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.String} {
			for _, distinct := range []int{3, 3 * mostHashedKeys} {
				t.Run(fmt.Sprint(kind.Info().Type, of, distinct), func(t *testing.T) {
					// Each part has keys from a range of its own. The first is the new rows.
					all, old := numbers{of: of}, []index.Old(nil)
					var fresh numbers
					for i, size := range []int{20_000, 500, 3 * pieceRows, 0, 9000} {
						rows, first := numbers{make([]int, size), of}, uint64(len(all.values))
						low, width := random.IntN(distinct/2), 1+random.IntN(distinct/2+1)
						for row := range rows.values {
							rows.values[row] = low + random.IntN(width)
							if random.IntN(50) == 0 {
								rows.values[row] = -1
							}
						}
						all.values = append(all.values, rows.values...)
						if i == 0 {
							fresh = rows
							continue
						}
						old = append(old, index.Old{Segment: build(t, kind, rows), Translate: func(ids []uint64) {
							for i := range ids {
								ids[i] += first
							}
						}})
					}
					merged := build(t, kind, fresh, old...)
					checkRanges(t, kind, merged, all, distinct)

					const kept = 1<<16 + 5000
					cut := index.Old{Segment: merged, Keeps: func(last uint64) bool { return last < kept }}
					cut.Translate = rowid.MaskOfLive([]rowid.Extent{{Rows: kept}}).Erase
					checkRanges(t, kind, build(t, kind, numbers{of: of}, cut), numbers{all.values[:kept], of}, distinct)
				})
			}
		}
	}
}

func TestTheCacheKnowsWhatItHolds(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, kind := range []index.Kind{BTree, Bitmap} {
		for _, of := range []arrow.DataType{arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.String} {
			for _, distinct := range []int{300, 20_000} {
				rows := numbers{make([]int, 40_000), of}
				for i := range rows.values {
					rows.values[i] = i % distinct
				}
				segment := build(t, kind, rows)
				require.NoError(t, kind.Prewarm(t.Context(), segment, false))
				heap() // The first collection only moves what pools hold.
				counted, full := segment.Cache.Stats().Bytes, heap()
				segment.Cache = nil
				require.InEpsilon(t, full-heap(), counted, 0.1, "%s of %d %s", kind.Info().Type, distinct, of)
				runtime.KeepAlive(segment)
			}
		}
	}
}

func FuzzFiles(f *testing.F) {
	rows := numbers{[]int{5, -1, 7, 5}, arrow.PrimitiveTypes.Int32}
	names, kinds := []string{lookupFile, dataFile, bitmapFile}, []index.Kind{BTree, BTree, Bitmap}
	for i, name := range names {
		segment := build(f, kinds[i], rows)
		data, err := segment.Table.Store.ReadAll(f.Context(), index.Folder(segment.UUID)+"/"+name)
		require.NoError(f, err)
		f.Add(uint8(i), data)
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		memtest.Modest(t)
		name, kind := names[int(which)%len(names)], kinds[int(which)%len(names)]
		segment := build(t, kind, rows)
		require.NoError(t, segment.Table.Store.Put(t.Context(), index.Folder(segment.UUID)+"/"+name, data, store.Replace))
		search, err := kind.(searcher).search(t.Context(), segment, valueSet{cuts: notNull().cuts, null: true})
		if err == nil {
			_, err = search.Find(t.Context())
		}
		if err != nil {
			require.Contains(t, []errs.Kind{errs.Corrupt, errs.Unsupported}, errs.KindOf(err), err)
		}
	})
}

// BenchmarkSort compares the sort of a build with the general one, in memory and on disk.
func BenchmarkSort(b *testing.B) {
	const pieces = 32
	random := rand.New(rand.NewPCG(9, 10))
	domain, _ := DomainOf(arrow.PrimitiveTypes.Uint64)
	in := &input{domain: domain, rows: pieces * pieceRows}
	for range pieces {
		e := &entries{}
		for range pieceRows {
			e.keys.words, e.ids = append(e.keys.words, random.Uint64()), append(e.ids, uint64(len(e.ids)))
		}
		in.pieces = append(in.pieces, func(_ context.Context, emit func(*entries) error) error { return emit(e) })
	}
	ignore := func(context.Context, arrow.RecordBatch) error { return nil }
	defer spill.SetBudget(spill.ProcessBudget())
	for _, megabytes := range []int64{256, 16} {
		spill.SetBudget(megabytes << 20)
		b.Run(fmt.Sprintf("own/%dMiB", megabytes), func(b *testing.B) {
			for b.Loop() {
				sorted, err := sortInput(b.Context(), in)
				require.NoError(b, err)
				require.NoError(b, sorted.drain(b.Context(), ignore))
				sorted.close()
			}
		})
		b.Run(fmt.Sprintf("general/%dMiB", megabytes), func(b *testing.B) {
			for b.Loop() {
				sorted := &sortedInput{domain: domain}
				require.NoError(b, sorted.feedSorter(b.Context(), in))
				require.NoError(b, sorted.drain(b.Context(), ignore))
				sorted.close()
			}
		})
	}
}
