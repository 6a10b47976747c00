package memory_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/memory"
	"lance_go/engine/internal/store/storetest"
)

func TestMain(m *testing.M) { memtest.Main(m) }

func TestConformance(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return memory.New("memory://table") })
}

func TestFaultsAndCrashes(t *testing.T) {
	s := memory.New("memory://table")
	s.Inject(func(call memory.Call) memory.Fault {
		return map[string]memory.Fault{"refused": memory.Refuse, "unanswered": memory.LoseReply}[call.Path]
	})
	require.ErrorIs(t, s.Put(t.Context(), "refused", nil, store.Exclusive), errs.IO)
	require.ErrorIs(t, s.Put(t.Context(), "unanswered", nil, store.Exclusive), errs.IO)
	require.NoError(t, s.Put(t.Context(), "hint", nil, store.Hint))
	names, err := s.AfterCrash().Names(t.Context(), "")
	require.NoError(t, err)
	require.Equal(t, []string{"unanswered"}, names)
}
