package encoding

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestRowsAgreeWithAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		picks := slices.Sorted(slices.Values(rapid.SliceOfNDistinct(rapid.Uint32Range(0, 40), rapid.IntRange(0, 12).Draw(t, "least"), -1, rapid.ID).Draw(t, "picks")))
		shift, at := rapid.IntRange(0, 9).Draw(t, "shift"), rapid.IntRange(0, 50).Draw(t, "at")
		var wantBelow, wantRest, inRuns []uint32
		for _, pick := range picks {
			if row := int(pick) + shift; row < at {
				wantBelow = append(wantBelow, uint32(row))
			} else {
				wantRest = append(wantRest, uint32(row-at))
			}
		}
		below, rest := Picked(picks, shift).Cut(at)
		require.Equal(t, wantBelow, below.AppendTo(nil))
		require.Equal(t, wantRest, rest.From(at).AppendTo(nil))
		for start, end := range below.Runs() {
			inRuns = Span(start, end).AppendTo(inRuns)
		}
		require.Equal(t, wantBelow, inRuns)
	})
}
