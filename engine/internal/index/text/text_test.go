package text

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/index/text/analysis"
	"lance_go/engine/internal/index/text/rank"
	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/memory"
	"lance_go/engine/internal/table"
)

func TestMain(m *testing.M) { memtest.Main(m) }

// texts is rows whose ids count up from first.
type texts struct {
	index.Rows
	first uint64
	all   []string
}

const chunkRows = 50

func (r texts) Len() int64  { return int64(len(r.all)) }
func (r texts) Chunks() int { return (len(r.all) + chunkRows - 1) / chunkRows }

func (r texts) Read(_ context.Context, chunk int, use func(index.Chunk) error) error {
	some := r.all[chunk*chunkRows : min((chunk+1)*chunkRows, len(r.all))]
	builder, ids := column.NewStringBuilder(arrow.BinaryTypes.String, len(some)), make([]uint64, len(some))
	for _, text := range some {
		builder.Append([]byte(text))
	}
	values, err := builder.Array()
	if err != nil {
		return err
	}
	defer values.Release()
	rowid.Count(ids, r.first+uint64(chunk*chunkRows))
	return use(index.Chunk{Values: values, IDs: ids})
}

func randomTexts(count int) []string {
	random := rand.New(rand.NewPCG(1, 2))
	all := make([]string, count)
	for i := range all {
		for range random.IntN(12) {
			all[i] += fmt.Sprintf("w%d ", random.IntN(1+random.IntN(40)))
		}
	}
	return all
}

var withPositions = Options{Options: analysis.Defaults(analysis.Simple), WithPosition: true}

func newCache() *cache.Cache { return cache.New(cache.Unbounded, 1<<30) }

func write(ctx context.Context, files store.Store, job index.Job) (*index.Segment, error) {
	job.Field, job.Out = &schema.Field{Name: "t", Type: arrow.BinaryTypes.String}, &index.Output{UUID: uuid.New(), Store: files}
	if _, err := Kind.Write(ctx, &job); err != nil {
		job.Out.Discard(ctx)
		return nil, err
	}
	entry := &pb.IndexEntry{Name: "t_idx", Files: job.Out.Files()}
	return &index.Segment{Entry: entry, UUID: job.Out.UUID.String(), Table: table.Table{Store: files, Cache: newCache()}, Cache: newCache()}, nil
}

var queries = []*Query{
	{Kind: Match, Text: "w0 w7 w31"},
	{Kind: Match, Text: "w1 w2", AllWords: true},
	{Kind: Phrase, Text: "w0 w1", Slop: 1},
	{Kind: Match, Text: "w3x", Fuzziness: 1, MaxExpansions: 5},
}

// answers asks every query of a segment, if there is one, and of rows that it does not cover.
func answers(ctx context.Context, segment *index.Segment, rest texts) (all [][]rank.Hit, err error) {
	field := &schema.Field{Type: arrow.BinaryTypes.String}
	settings, err := Unindexed(field, false)
	if err != nil {
		return nil, err
	}
	c := &Column{Settings: settings, Field: field, Rest: rest}
	if segment != nil {
		c.Segments = []Masked{{Segment: segment}}
		if c.Settings, err = SettingsOf(ctx, []*index.Segment{segment}); err != nil {
			return nil, err
		}
	}
	for _, query := range queries {
		hits, err := Search(ctx, query, map[string]*Column{"": c}, rank.Unlimited)
		if err != nil {
			return nil, err
		}
		all = append(all, hits)
	}
	return all, nil
}

func TestAnswersDoNotDependOnHowTheIndexCameAbout(t *testing.T) {
	all, files := randomTexts(1000), memory.New("memory://text")
	want, err := answers(t.Context(), nil, texts{all: all})
	require.NoError(t, err)
	require.False(t, slices.ContainsFunc(want, func(hits []rank.Hit) bool { return len(hits) == 0 }))
	check := func(job index.Job, rest texts) *index.Segment {
		segment, err := write(t.Context(), files, job)
		require.NoError(t, err)
		got, err := answers(t.Context(), segment, rest)
		require.NoError(t, err)
		require.Equal(t, want, got)
		return segment
	}
	check(index.Job{Params: withPositions, New: texts{all: all}}, texts{})
	check(index.Job{Params: withPositions, New: texts{}}, texts{all: all})

	cramped := withPositions
	cramped.MemoryLimit = 1
	partial := check(index.Job{Params: cramped, New: texts{all: all[:600]}}, texts{first: 600, all: all[600:]})
	require.Greater(t, len(partial.Entry.Files), 10)

	// This one has the rows from 600 to 800 under other ids, after 100 that have gone.
	moved, err := write(t.Context(), files, index.Job{Params: withPositions, New: texts{all: slices.Concat(slices.Repeat([]string{"w3a w0"}, 100), all[600:800])}})
	require.NoError(t, err)
	merged := check(index.Job{Like: partial, New: texts{first: 800, all: all[800:]}, Old: []index.Old{
		{Segment: partial, Translate: func([]uint64) {}},
		{Segment: moved, Translate: func(ids []uint64) {
			for i, id := range ids {
				if ids[i] = id + 500; id < 100 {
					ids[i] = rowid.Gone
				}
			}
		}},
	}}, texts{})
	require.Len(t, merged.Entry.Files, 4)
}

func TestEveryFailedCallIsReportedAndLeavesNoFile(t *testing.T) {
	all, files := randomTexts(200), memory.New("memory://text")
	old, err := write(t.Context(), files, index.Job{Params: withPositions, New: texts{all: all}})
	require.NoError(t, err)
	for failing := int64(1); ; failing++ {
		var calls atomic.Int64
		files.Inject(func(call memory.Call) memory.Fault {
			if call.Verb != "delete" && calls.Add(1) == failing {
				return memory.Refuse
			}
			return memory.None
		})
		old.Cache, old.Table.Cache = newCache(), newCache()
		_, err := write(t.Context(), files, index.Job{Like: old, Old: []index.Old{{Segment: old, Translate: func([]uint64) {}}}, New: texts{all: all}})
		files.Inject(nil)
		if calls.Load() < failing {
			require.NoError(t, err)
			require.Greater(t, failing, int64(10))
			return
		}
		require.ErrorIs(t, err, errs.IO)
		left, err := files.Walk(t.Context(), "")
		require.NoError(t, err)
		require.Len(t, left, len(old.Entry.Files))
	}
}

func editDistance(a, b []rune) int {
	if len(a) == 0 || len(b) == 0 {
		return len(a) + len(b)
	}
	return min(editDistance(a[1:], b)+1, editDistance(a, b[1:])+1, editDistance(a[1:], b[1:])+oneIf(a[0] != b[0]))
}

func TestNeighbourhoodsCountCharacters(t *testing.T) {
	random, letters := rand.New(rand.NewPCG(3, 4)), []rune("abé缓冲𝐀")
	word := func() (characters []rune) {
		for range random.IntN(5) {
			characters = append(characters, letters[random.IntN(len(letters))])
		}
		return characters
	}
	for range 200 {
		typed, q := word(), &Query{Fuzziness: 1 + random.IntN(2), PrefixLength: random.IntN(3)}
		near := new(Settings).neighbourhood(string(typed), q)
		for range 20 {
			token := word()
			want := strings.HasPrefix(string(token), string(typed[:min(q.PrefixLength, len(typed))])) && editDistance(typed, token) <= q.Fuzziness
			require.Equal(t, want, near.has([]byte(string(token))), "%q, %q", typed, token)
		}
	}
}

// FuzzDamagedSegment changes bytes of a segment's files. Wrong answers may follow, but no panic.
func FuzzDamagedSegment(f *testing.F) {
	for seed := range 120 {
		f.Add(uint8(seed), uint16(seed*seed*7), []byte{byte(seed * 37), 0xFF}[:1+seed%2])
	}
	rows := texts{all: randomTexts(400)}
	f.Fuzz(func(t *testing.T, which uint8, at uint16, garbage []byte) {
		memtest.Modest(t)
		files := memory.New("memory://text")
		segment, err := write(t.Context(), files, index.Job{Params: withPositions, New: rows})
		require.NoError(t, err)
		path := index.Folder(segment.UUID) + "/" + segment.Entry.Files[int(which)%len(segment.Entry.Files)].Name
		data, err := files.ReadAll(t.Context(), path)
		require.NoError(t, err)
		copy(data[int(at)%len(data):], garbage)
		require.NoError(t, files.Put(t.Context(), path, data, store.Replace))

		_, searchErr := answers(t.Context(), segment, texts{})
		_, mergeErr := write(t.Context(), files, index.Job{Like: segment, Old: []index.Old{{Segment: segment, Translate: func([]uint64) {}}}, New: texts{}})
		for _, err := range []error{searchErr, mergeErr, Kind.Prewarm(t.Context(), segment, true)} {
			require.True(t, err == nil || errs.KindOf(err) != errs.Internal, "%v", err)
		}
	})
}
