package column_test

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/column"
)

func TestDistinctNumbersValuesAsAMapDoes(t *testing.T) {
	random, model := rand.New(rand.NewPCG(3, 4)), map[string]uint32{}
	var distinct column.Distinct
	defer distinct.Free()
	for range 200 {
		values := make([]string, random.IntN(300))
		want, wantAdded := []uint32{}, []int{}
		for i := range values {
			values[i] = strings.Repeat(strconv.Itoa(random.IntN(2000)), random.IntN(1<<random.IntN(7)))
			if _, known := model[values[i]]; !known {
				model[values[i]], wantAdded = uint32(len(model)), append(wantAdded, i)
			}
			want = append(want, model[values[i]])
		}
		numbers, added := make([]uint32, len(values)), []int{}
		distinct.Number(numbers,
			func(to []byte, i int) []byte { return append(to, values[i]...) },
			func(i int) { added = append(added, i) })
		require.Equal(t, want, numbers)
		require.Equal(t, wantAdded, added)
	}
}
