package function

import (
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/runes"
)

func init() { define("levenshtein", measuring(2, levenshtein)) }

func appendRunes(out []rune, s []byte) []rune {
	for _, r := range asString(s) {
		out = append(out, r)
	}
	return out
}

// maxEditSteps bounds the product of two lengths, which is the work of comparing them.
const maxEditSteps = 1 << 26

func levenshtein(c *Call) (arrow.Array, error) {
	left, right := c.bytes(0, ""), c.bytes(1, "")
	var a, b []rune
	var costs []int32
	var places [256]uint64
	steps, ascii := 0, runes.IsASCII(left.All()) && runes.IsASCII(right.All())
	return counts(c, func(row int) (int64, error) {
		if x, y := left.At(row), right.At(row); ascii && len(x) <= 64 && len(y) <= 1024 {
			return shortDistance(x, y, &places), nil
		}
		a, b = appendRunes(a[:0], left.At(row)), appendRunes(b[:0], right.At(row))
		if len(a)*len(b) > maxEditSteps {
			return 0, errs.Invalid.Errorf("the lengths of the texts may have a product of at most %d", maxEditSteps)
		}
		steps += len(a) * len(b)
		if steps > maxEditSteps/16 {
			steps = 0
			if err := c.Yield(); err != nil {
				return 0, err
			}
		}
		costs = slices.Grow(costs[:0], len(b))[:len(b)]
		return int64(editDistance(a, b, costs)), nil
	})
}

// shortDistance is Myers' method, which keeps the steps up and down a column of costs as the bits of two words. a has
// up to 64 bytes. places is all zeros, before and after.
func shortDistance(a, b []byte, places *[256]uint64) int64 {
	for i, x := range a {
		places[x] |= 1 << (i & 63)
	}
	up, down := ^uint64(0), uint64(0)
	for _, y := range b {
		equal := places[y] | down
		diagonal := (equal&up + up) ^ up | equal
		acrossUp, acrossDown := (down|^(diagonal|up))<<1|1, (diagonal&up)<<1
		up, down = acrossDown|^(diagonal|acrossUp), diagonal&acrossUp
	}
	for _, x := range a {
		places[x] = 0
	}
	used := uint64(1)<<len(a) - 1
	return int64(len(b) + bits.OnesCount64(up&used) - bits.OnesCount64(down&used))
}

// editDistance keeps one row of costs: those from a part of a to each part of b.
func editDistance(a, b []rune, costs []int32) int32 {
	for j := range costs {
		costs[j] = int32(j + 1)
	}
	cost := int32(len(b))
	for i, x := range a {
		diagonal := int32(i)
		cost = diagonal + 1
		for j, y := range b {
			above := costs[j]
			cost = min(cost+1, above+1, diagonal+int32(bit(x != y)))
			costs[j], diagonal = cost, above
		}
	}
	return cost
}
