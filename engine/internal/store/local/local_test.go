package local

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/storetest"
)

func TestMain(m *testing.M) { memtest.Main(m) }

func fresh(t testing.TB, mode readMode) *Store {
	s, err := New(filepath.Join(t.TempDir(), "not yet", "there"))
	require.NoError(t, err)
	s.mode.Store(mode)
	return s
}

func TestConformance(t *testing.T) {
	for name, mode := range map[string]readMode{"if cached": inPlaceIfCached, "in place": inPlace, "in pool": inPool} {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) store.Store { return fresh(t, mode) })
		})
	}
}

func TestListingLongerThanOneBuffer(t *testing.T) {
	s := fresh(t, inPlace)
	require.NoError(t, os.MkdirAll(s.Locate("folder"), 0o777))
	var expected []string
	for i := range 500 {
		expected = append(expected, fmt.Sprintf("%0200d", i))
		require.NoError(t, os.WriteFile(s.Locate(expected[i]), nil, 0o666))
	}
	names, err := s.Names(t.Context(), "")
	require.NoError(t, err)
	require.ElementsMatch(t, expected, names)
}

func TestReadsInPlaceAllocateNothing(t *testing.T) {
	s := fresh(t, inPlace)
	require.NoError(t, s.Put(t.Context(), "a", make([]byte, 100), store.Hint))
	file, err := s.Open(t.Context(), "a", 100)
	require.NoError(t, err)
	ranges := []store.Range{{Offset: 0, Into: make([]byte, 10)}, {Offset: 10, Into: make([]byte, 10)}}
	require.Zero(t, testing.AllocsPerRun(10, func() { err = file.Read(t.Context(), ranges...) }))
	require.NoError(t, err)
	require.NoError(t, file.Close())
	require.ErrorContains(t, file.Read(t.Context(), ranges...), "closed")
}

func TestPruneRemovesAnEmptiedTable(t *testing.T) {
	s := fresh(t, inPlace)
	require.NoError(t, s.Put(t.Context(), "a/b/c", nil, store.Hint))
	require.NoError(t, s.Delete(t.Context(), "a/b/c"))
	require.NoError(t, s.Prune(t.Context(), ""))
	require.NoDirExists(t, s.Locate(""))
}
