package repdef_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/repdef"
	"lance_go/engine/internal/pb"
)

// A scan of lists visits a chunk every microsecond, so one allocation there can halve its speed.
func TestAChunkOfListsAllocatesNothing(t *testing.T) {
	shape, err := repdef.NewShape([]pb.Layer{pb.Layer_ITEM, pb.Layer_LIST_WITH_EMPTIES})
	require.NoError(t, err)
	rep, def := []uint16{1, 0, 1, 1, 0, 0}, []uint16{0, 0, 1, 0, 0, 0} // Lists of two, none and three items.

	var choice repdef.Choice
	require.Zero(t, testing.AllocsPerRun(10, func() { err = choice.Choose(shape, rep, def, encoding.Span(2, 3)) }))
	require.NoError(t, err)
	require.Equal(t, encoding.Extents{{Start: 2, End: 5}}, choice.Slots)

	var builder repdef.Builder
	builder.Start([]bool{false, true})
	defer builder.Free()
	require.Zero(t, testing.AllocsPerRun(10, func() { err = builder.AppendNested(shape, rep, def) }))
	require.NoError(t, err)
}
