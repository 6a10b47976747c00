package commit

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/memory"
	"lance_go/engine/internal/table"
	"lance_go/engine/internal/txn"
)

func TestMain(m *testing.M) { memtest.Main(m) }

func (f *fixture) verdict(t *pb.Transaction) string {
	switch _, err := Commit(f.Context(), f.base, t, Options{OwnsFiles: true}); {
	case err == nil:
		return "."
	case errors.Is(err, txn.ErrRetryable):
		return "R"
	default:
		require.ErrorIs(f, err, errs.Conflict)
		return "X"
	}
}

func TestConflictTable(t *testing.T) {
	script, err := os.ReadFile("testdata/conflicts.txt")
	require.NoError(t, err)
	var rows [][]string
	for _, line := range strings.Split(strings.TrimSpace(string(script)), "\n")[4:] {
		rows = append(rows, strings.Fields(line)[1:])
	}
	for _, stableRowIDs := range []bool{false, true} {
		for _, row := range rows {
			for i, first := range rows {
				f := newFixture(t, stableRowIDs)
				f.land(f.operation(first[0]))
				assert.Equal(t, row[1+i], f.verdict(f.operation(row[0])), "%s after %s", row[0], first[0])
			}
		}
	}
}

func (f *fixture) names(folder string) []string {
	names, err := f.store.Names(f.Context(), folder)
	require.NoError(f, err)
	return names
}

func TestDeletionsFromOneFragmentAreUnited(t *testing.T) {
	f := newFixture(t, false)
	f.advance(f.deleteRows(0, 0))
	f.land(f.deleteRows(0, 1, 2))
	landed := f.land(f.deleteRows(0, 9))
	dead, err := landed.Deletions(t.Context(), landed.Fragment(0).Wire)
	require.NoError(t, err)
	require.Equal(t, []uint32{0, 1, 2, 9}, dead.AppendDead(nil))
	require.Len(t, f.names(table.DeletionsFolder), 3, "the superseded file is gone")

	landed = f.land(f.deleteRows(0, 3, 4, 5, 6, 7, 8))
	require.Nil(t, landed.Fragment(0))
	require.Zero(t, landed.Manifest.ReaderFlags)
}

func TestStaleWriterDoesNotClaimANumberThatACleanupFreed(t *testing.T) {
	f := newFixture(t, false)
	f.land(appendRows(1))
	f.land(appendRows(1))
	require.NoError(t, f.store.Delete(t.Context(), f.base.Naming.Path(2)))
	require.EqualValues(t, 23, f.land(appendRows(1)).LiveRows)
	require.Equal(t, "R", f.verdict(upsert(1)), "the lost version may have inserted the key")

	require.NoError(t, f.store.Delete(t.Context(), f.base.Naming.Path(1)))
	_, err := Create(t.Context(), f.base.Table, overwrite(), Options{})
	require.ErrorIs(t, err, errs.Exists)
}

func TestWriterNoticesATableCreatedAgain(t *testing.T) {
	for laterVersions := range 2 {
		f := newFixture(t, false)
		require.NoError(t, f.store.Delete(t.Context(), f.base.Naming.Path(1)))
		again, err := Create(t.Context(), f.base.Table, overwrite(), Options{})
		for range laterVersions {
			_, err = Commit(t.Context(), again, appendRows(1), Options{})
		}
		require.NoError(t, err)
		require.Equal(t, "X", f.verdict(appendRows(1)))
	}
}

func TestAppendDoesNotFillAReusedFieldID(t *testing.T) {
	f := newFixture(t, false)
	stale := f.base
	f.advance(project(field(0, "a")))
	require.EqualValues(t, 1, txn.NextFieldID(f.base.Manifest))
	f.advance(f.merge(field(0, "a"), field(1, "b")))
	f.base = stale
	require.Equal(t, "R", f.verdict(appendRows(1)))
}

func TestLostReplyLandsOnceAndLostRaceTriesAgain(t *testing.T) {
	for _, fault := range []memory.Fault{memory.None, memory.LoseReply} {
		f := newFixture(t, false)
		f.store.Inject(func(call memory.Call) memory.Fault {
			if call.Verb != "put" || !strings.HasSuffix(call.Path, ".manifest") {
				return memory.None
			}
			f.store.Inject(nil)
			if fault == memory.None {
				f.land(appendRows(100))
			}
			return fault
		})
		landed := f.land(appendRows(1))
		require.EqualValues(t, map[memory.Fault]int{memory.None: 121, memory.LoseReply: 21}[fault], landed.LiveRows)
		require.Len(t, f.names(table.TransactionsFolder), int(landed.Version()))
	}
}

type remote struct{ store.Store }

func (remote) Remote() bool { return true }

func TestRemoteCommitTakesFourRequestsAndAdmitsDoubt(t *testing.T) {
	f := newFixture(t, false)
	f.base.Store = remote{f.store}
	var verbs []string
	var mutex sync.Mutex
	f.store.Inject(func(call memory.Call) memory.Fault {
		mutex.Lock()
		defer mutex.Unlock()
		verbs = append(verbs, call.Verb)
		return memory.None
	})
	f.advance(appendRows(1))
	require.ElementsMatch(t, []string{"list", "read"}, verbs[:2], "these two run at once")
	require.Equal(t, []string{"put", "list"}, verbs[2:])

	doubtful := f.deleteRows(0, 1)
	f.store.Inject(func(call memory.Call) memory.Fault { return map[string]memory.Fault{"put": memory.Refuse}[call.Verb] })
	_, err := Commit(t.Context(), f.base, doubtful, Options{OwnsFiles: true})
	require.ErrorIs(t, err, ErrUnknownOutcome)
	require.Len(t, f.names(table.DeletionsFolder), 1, "the request may still arrive")
}

func TestWhatWeDoNotUnderstandIsCarriedForwardOrRefused(t *testing.T) {
	f := newFixture(t, false)
	f.advance(index("odd", "Future", 7, 0))
	unknown := protowire.AppendBytes(protowire.AppendTag(nil, 90, protowire.BytesType), []byte("new"))
	rewriteBase := func(change func(*pb.Manifest)) {
		manifest := proto.CloneOf(f.base.Manifest)
		change(manifest)
		_, data, err := table.EncodeManifest(manifest, f.base.Indices, nil)
		require.NoError(t, err)
		require.NoError(t, f.store.Put(t.Context(), f.base.Naming.Path(f.base.Version()), data, store.Replace))
		f.base, err = f.base.Latest(t.Context())
		require.NoError(t, err)
	}
	parts := func(m *pb.Manifest, indices []*pb.IndexEntry) []proto.Message {
		return []proto.Message{m, m.Fields[0], m.Fragments[0], m.Fragments[0].Files[0], indices[0]}
	}
	rewriteBase(func(m *pb.Manifest) {
		for _, part := range parts(m, f.base.Indices) {
			part.ProtoReflect().SetUnknown(unknown)
		}
	})
	for _, name := range []string{"append", "delete", "rewrite-apart", "config"} {
		f.advance(f.operation(name))
	}
	latest, err := f.base.Latest(t.Context())
	require.NoError(t, err)
	for _, part := range parts(latest.Manifest, latest.Indices) {
		require.EqualValues(t, unknown, part.ProtoReflect().GetUnknown())
	}

	rewriteBase(func(m *pb.Manifest) { m.WriterFlags |= 4096 })
	_, err = Commit(t.Context(), f.base, appendRows(1), Options{})
	require.ErrorContains(t, err, "writer feature flag 4096")
}

func coverage(t *testing.T, s *table.Snapshot) map[string][]uint32 {
	all := map[string][]uint32{}
	for _, entry := range s.Indices {
		covered, err := txn.Coverage(entry)
		require.NoError(t, err)
		all[entry.Name] = covered.ToArray()
	}
	return all
}

func TestCoverageStaysTrue(t *testing.T) {
	f := newFixture(t, true)
	f.advance(index("ids", "Inverted", 2, 0))
	require.Zero(t, f.base.Manifest.WriterFlags&table.FlagAddressIndices)
	f.land(f.replaceColumn(1, 1))
	f.advance(index("addresses", "BTree", 1, 1))
	require.Equal(t, map[string][]uint32{"ids": {0, 1}, "addresses": {0}}, coverage(t, f.base))
	require.NotZero(t, f.base.Manifest.WriterFlags&table.FlagAddressIndices)

	f.advance(f.rewrite(0))
	require.Equal(t, map[string][]uint32{"ids": {1, 2}, "addresses": {}}, coverage(t, f.base))
	f.advance(f.replaceColumn(2, 0))
	f.advance(project(field(0, "a")))
	require.Equal(t, map[string][]uint32{"ids": {1}}, coverage(t, f.base))
	require.Zero(t, f.base.Manifest.WriterFlags&table.FlagAddressIndices)
}

func TestMovedRowsKeepTheirIDsAndCreation(t *testing.T) {
	f := newFixture(t, true)
	f.advance(appendRows(2))
	moved := fragment(3)
	moved.RowIds = rowid.EncodeSequence([]uint64{21, 4})
	change := update(&pb.Update{Updated: append(f.without(0, 4), f.without(2, 1)...), New: []*pb.Fragment{moved}})
	f.land(appendRows(5))
	landed := f.land(change).Fragment(4)

	ids, _ := landed.RowIDs(t.Context())
	created, _ := landed.CreatedAt(t.Context())
	updated, _ := landed.UpdatedAt(t.Context())
	var found [3][3]uint64
	ids.Fill(found[0][:], 0)
	created.Fill(found[1][:], 0)
	updated.Fill(found[2][:], 0)
	require.Equal(t, [3][3]uint64{{21, 4, 27}, {2, 1, 4}, {4, 4, 4}}, found)
}

func TestAFragmentThatTwoSegmentsClaimIsUncovered(t *testing.T) {
	f := newFixture(t, false)
	f.advance(index("twice", "Vector", 1, 0))
	f.advance(index("twice", "Vector", 1, 0))
	require.Len(t, f.base.Indices, 2)
	require.Equal(t, map[string][]uint32{"twice": {}}, coverage(t, f.base))
}
