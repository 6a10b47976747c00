// Package upkeeptest runs text scripts that make a table in memory, index it and change it.
//
// Each line is "command => result", and `go test -rewrite` replaces the results by today's. Other lines are comments.
// A row's values follow from its id: digit is id % 10, and tags is [id % 7, 10 + id % 50], or null if id % 13 is 0.
package upkeeptest

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/cache"
	"lance_go/engine/internal/catalog"
	"lance_go/engine/internal/column"
	"lance_go/engine/internal/commit"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/index"
	_ "lance_go/engine/internal/index/scalar" // It registers its kinds.
	"lance_go/engine/internal/maintain/compact"
	"lance_go/engine/internal/maintain/upkeep"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/mutate/insert"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/query/indexplan"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/store/memory"
	"lance_go/engine/internal/table"
)

var rewrite = flag.Bool("rewrite", false, "replace the results in testdata by today's")

var columns = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.PrimitiveTypes.Int64},
	{Name: "digit", Type: arrow.PrimitiveTypes.Int64},
	{Name: "tags", Type: arrow.ListOf(arrow.PrimitiveTypes.Int64), Nullable: true},
}, nil)

func rowsWith(ids []int64) arrow.RecordBatch {
	rows := array.NewRecordBuilder(mem.Allocator, columns)
	defer rows.Release()
	tags := rows.Field(2).(*array.ListBuilder)
	for _, id := range ids {
		rows.Field(0).(*array.Int64Builder).Append(id)
		rows.Field(1).(*array.Int64Builder).Append(id % 10)
		tags.Append(id%13 != 0)
		if id%13 != 0 {
			tags.ValueBuilder().(*array.Int64Builder).AppendValues([]int64{id % 7, 10 + id%50}, nil)
		}
	}
	return rows.NewRecordBatch()
}

// source gives the rows with some ids, as one batch.
type source struct{ ids []int64 }

func (*source) Schema() *arrow.Schema { return columns }

func (s *source) Next(context.Context) (arrow.RecordBatch, error) {
	if s.ids == nil {
		return nil, io.EOF
	}
	defer func() { s.ids = nil }()
	return rowsWith(s.ids), nil
}

// script is the state of a script that is running.
type script struct {
	t        *testing.T
	ctx      context.Context
	stable   bool
	snapshot *table.Snapshot
	indices  *cache.Cache
	nextID   int64
}

// Run runs a script in testdata twice: on a table without stable row ids, and on one with them. The results must agree.
func Run(t *testing.T, name string) {
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	for _, stable := range []bool{false, true} {
		s := &script{t: t, ctx: sched.WithOperation(t.Context()), stable: stable}
		var got strings.Builder
		for line := range strings.Lines(string(text)) {
			if command, _, ok := strings.Cut(line, " =>"); ok {
				line = command + " => " + s.run(command) + "\n"
			}
			got.WriteString(line)
		}
		if *rewrite && !stable {
			text = []byte(got.String())
			require.NoError(t, os.WriteFile("testdata/"+name, text, 0o644))
		}
		require.Equal(t, string(text), got.String(), "stable row ids: %t", stable)
	}
}

func (s *script) run(command string) string {
	verb, rest, _ := strings.Cut(command, " ")
	words := strings.Fields(rest)
	var err error
	switch verb {
	case "create": // FRAGMENTS ROWS, where the rows are those of each fragment
		s.snapshot, s.nextID, s.indices = nil, 0, cache.New(cache.Unbounded, cache.Unbounded)
		fallthrough
	case "append":
		s.write(s.number(words[0]), s.number(words[1]))
	case "delete": // FILTER
		s.delete(rest)
	case "index": // COLUMN KIND [name=NAME] [replace] [untrained]
		err = s.index(words)
	case "drop": // NAME
		err = s.commit(upkeep.Drop(s.snapshot, rest))
	case "optimize": // [merge=SEGMENTS] [name=NAME]
		err = s.optimize(words)
	case "compact":
		s.compact()
	case "find": // [in FRAGMENT ...:] FILTER
		return s.find(rest)
	default:
		s.t.Fatalf("unknown command %q", command)
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return s.describe()
}

func (s *script) number(word string) int64 {
	number, err := strconv.ParseInt(word, 10, 64)
	require.NoError(s.t, err)
	return number
}

// option returns the value of a word such as "name=value", and whether any word has that name.
func option(words []string, name string) (string, bool) {
	for _, word := range words {
		if key, value, _ := strings.Cut(word, "="); key == name {
			return value, true
		}
	}
	return "", false
}

func (s *script) commit(change *pb.Transaction, err error) error {
	if change != nil && err == nil {
		s.snapshot, err = commit.Commit(s.ctx, s.snapshot, change, commit.Options{})
		require.NoError(s.t, err)
	}
	return err
}

func (s *script) write(fragments, rows int64) {
	ids := make([]int64, fragments*rows)
	for i := range ids {
		ids[i] = s.nextID + int64(i)
	}
	s.nextID += int64(len(ids))
	at := table.Table{Store: memory.New("memory://script"), Cache: cache.New(cache.Unbounded, cache.Unbounded)}
	if s.snapshot != nil {
		at = s.snapshot.Table
	}
	request := insert.Request{Base: s.snapshot}
	request.Options.MaxRows = rows
	staged, err := insert.Stage(s.ctx, at, &source{ids}, request)
	require.NoError(s.t, err)
	if s.snapshot != nil {
		appended := &pb.Transaction_Append{Append: &pb.Append{Fragments: staged.Fragments}}
		require.NoError(s.t, s.commit(&pb.Transaction{Operation: appended}, nil))
		return
	}
	fields, _ := staged.Fields.Wire()
	created := &pb.Transaction_Overwrite{Overwrite: &pb.Overwrite{Fields: fields, Fragments: staged.Fragments}}
	options := commit.Options{StableRowIDs: s.stable}
	s.snapshot, err = commit.Create(s.ctx, at, &pb.Transaction{Operation: created}, options)
	require.NoError(s.t, err)
}

func (s *script) bind(sql string) *expr.Expr {
	tree, err := expr.ParseSQL(sql)
	require.NoError(s.t, err)
	filter, err := expr.BindFilter(tree, columns)
	require.NoError(s.t, err)
	return filter
}

// scan returns the live rows of some fragments that pass a filter, and uses no index.
func (s *script) scan(fragments []*table.Fragment, filter *expr.Expr) rowid.Selection {
	rows, err := catalog.RowsOf(s.ctx, s.snapshot, s.snapshot.Schema.Field("id"), fragments,
		catalog.RowsOptions{Addresses: true})
	require.NoError(s.t, err)
	var mutex sync.Mutex
	var addresses []uint64
	require.NoError(s.t, sched.Each(s.ctx, rows.Chunks(), func(ctx context.Context, i int) error {
		return rows.Read(ctx, i, func(chunk index.Chunk) error {
			batch := rowsWith(column.Values[int64](chunk.Values))
			defer batch.Release()
			passing := mem.Zeroed(column.BitmapBytes(len(chunk.IDs)))
			defer mem.Free(passing)
			err := filter.Match(ctx, batch.Columns(), len(chunk.IDs), passing)
			mutex.Lock()
			defer mutex.Unlock()
			for row, address := range chunk.IDs {
				if column.Bit(passing, row) {
					addresses = append(addresses, address)
				}
			}
			return err
		})
	}))
	return rowid.SelectionOf(addresses)
}

func (s *script) delete(sql string) {
	change := &pb.Delete{}
	for _, part := range s.scan(s.snapshot.Fragments, s.bind(sql)) {
		fragment := s.snapshot.Fragment(uint64(part.Fragment))
		if int64(len(part.Offsets)) == fragment.LiveRows {
			change.RemovedIds = append(change.RemovedIds, fragment.Wire.Id)
			continue
		}
		dead, err := s.snapshot.Deletions(s.ctx, fragment.Wire)
		require.NoError(s.t, err)
		updated, err := s.snapshot.WriteDeletions(s.ctx, fragment.Wire, dead.Union(rowid.DeletionsOf(part.Offsets)))
		require.NoError(s.t, err)
		change.Updated = append(change.Updated, updated)
	}
	require.NoError(s.t, s.commit(&pb.Transaction{Operation: &pb.Transaction_Delete{Delete: change}}, nil))
}

func (s *script) index(words []string) error {
	kind, err := index.ScalarNamed(words[1])
	if err != nil {
		return err
	}
	params, err := kind.Params(nil)
	require.NoError(s.t, err)
	options := upkeep.Options{Column: words[0]}
	options.Name, _ = option(words, "name")
	_, options.Replace = option(words, "replace")
	_, options.Untrained = option(words, "untrained")
	return s.commit(upkeep.Create(s.ctx, s.snapshot, s.indices, options, kind, params))
}

func (s *script) optimize(words []string) error {
	var options upkeep.OptimizeOptions
	if segments, ok := option(words, "merge"); ok {
		options.Merge = new(uint32(s.number(segments)))
	}
	if name, ok := option(words, "name"); ok {
		options.Names = []string{name}
	}
	return s.commit(upkeep.Optimize(s.ctx, s.snapshot, s.indices, options))
}

func (s *script) compact() {
	from := query.Source{Snapshot: s.snapshot, Indices: s.indices}
	options, err := compact.Options{}.Resolve(s.snapshot)
	require.NoError(s.t, err)
	tasks, err := compact.Plan(s.ctx, from, options)
	require.NoError(s.t, err)
	results, err := compact.Execute(s.ctx, from, tasks, options)
	require.NoError(s.t, err)
	s.snapshot, err = compact.Commit(s.ctx, from, results, nil)
	require.NoError(s.t, err)
}

// listOf writes the ids of some fragments as in "[0-3 7]".
func listOf(fragments []*table.Fragment) string {
	var runs []string
	for len(fragments) > 0 {
		first, n := fragments[0].ID, 1
		for n < len(fragments) && fragments[n].ID == first+uint32(n) {
			n++
		}
		run := fmt.Sprint(first)
		if n > 1 {
			run += fmt.Sprintf("-%d", fragments[n-1].ID)
		}
		runs, fragments = append(runs, run), fragments[n:]
	}
	return "[" + strings.Join(runs, " ") + "]"
}

// describe gives the version, the table's fragments, and the fragments that each segment of each index covers.
func (s *script) describe() string {
	known, err := catalog.Of(s.ctx, s.snapshot, s.indices)
	require.NoError(s.t, err)
	text := fmt.Sprintf("v%d %s", s.snapshot.Version(), listOf(s.snapshot.Fragments))
	for _, x := range known.Indices {
		text += ", " + x.Name + " "
		for _, segment := range x.Segments {
			text += listOf(segment.Fragments)
		}
	}
	return text
}

// find describes how indices answer a filter, and checks the rows that they give against a scan.
func (s *script) find(sql string) string {
	fragments := s.snapshot.Fragments
	if list, rest, ok := strings.Cut(sql, ":"); ok {
		fragments, sql = nil, rest
		for _, word := range strings.Fields(list)[1:] {
			fragments = append(fragments, s.snapshot.Fragment(uint64(s.number(word))))
		}
	}
	filter := s.bind(sql)
	s.checkTally(fragments, filter)
	plan, err := indexplan.Choose(s.ctx, s.snapshot, s.indices, fragments, columns, filter)
	require.NoError(s.t, err)
	if plan == nil {
		return "scan"
	}
	found, err := plan.Find(s.ctx)
	require.NoError(s.t, err)
	text := fmt.Sprintf("%s finds %d", plan, found.Len())
	var covered, scanned []*table.Fragment
	for _, fragment := range fragments {
		if plan.Covers(fragment) {
			covered = append(covered, fragment)
		} else {
			scanned = append(scanned, fragment)
		}
	}
	if len(plan.Residual) > 0 {
		residual := expr.AllOf(plan.Residual...)
		found = found.Intersect(s.scan(s.snapshot.Fragments, residual))
		text += fmt.Sprintf(", [%s] keeps %d", residual, found.Len())
	}
	require.Equal(s.t, s.scan(covered, filter).Addresses(), found.Addresses(), sql)
	if scanned != nil {
		text += ", scan " + listOf(scanned)
	}
	return text
}

// checkTally compares a count of each fragment with a scan, if indices can tally the filter.
func (s *script) checkTally(fragments []*table.Fragment, filter *expr.Expr) {
	tally, err := indexplan.ChooseTally(s.ctx, s.snapshot, s.indices, fragments, columns, filter)
	require.NoError(s.t, err)
	for i, fragment := range fragments {
		if tally != nil && tally.Covers(fragment) {
			rows, err := tally.Count(s.ctx, fragment)
			require.NoError(s.t, err)
			require.Equal(s.t, s.scan(fragments[i:i+1], filter).Len(), rows, filter.String())
		}
	}
}
