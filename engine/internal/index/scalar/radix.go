package scalar

import (
	"context"
	"math"
	"math/bits"
	"slices"

	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
)

// Builds whose keys are words have their own radix sort, beside the one of package spill. It starts at the highest
// digit, so it moves ids with their keys, shares the buckets among the cores, and gives the first rows while it sorts
// the rest. That makes it faster, most of all on disk: see BenchmarkSort.

// pair is a row whose key is a word.
type pair struct{ word, id uint64 }

const (
	pairBytes  = 16
	firstDigit = 8 // bits
	laterDigit = 11
	fewPairs   = 24
)

func allocPairs(n int) []pair { return mem.View[pair](mem.Alloc(n * pairBytes)) }
func freePairs(pairs []pair)  { mem.Free(mem.Bytes(pairs)) }

// digit picks out the highest bits in which some words differ.
type digit struct {
	least uint64
	shift uint8
}

func digitOf(least, most uint64, width int) (d digit, values int) {
	d = digit{least, uint8(max(bits.Len64(most-least)-width, 0))}
	return d, d.of(most) + 1
}

func (d digit) of(word uint64) int { return int((word - d.least) >> (d.shift & 63)) }

// partition orders pairs by the digit, stably, and leaves in ends where those with each value end.
func (d digit) partition(pairs, spare []pair, ends []uint32) {
	// Both loops load four pairs before they store for any, since a load may have to wait until the places of all
	// earlier stores are known.
	spare = spare[:copy(spare, pairs)]
	rest := spare
	for ; len(rest) >= 4; rest = rest[4:] {
		w, x, y, z := d.of(rest[0].word), d.of(rest[1].word), d.of(rest[2].word), d.of(rest[3].word)
		ends[w]++
		ends[x]++
		ends[y]++
		ends[z]++
	}
	for _, p := range rest {
		ends[d.of(p.word)]++
	}
	start := uint32(0)
	for value, count := range ends {
		ends[value], start = start, start+count
	}
	place := func(value int) uint32 {
		at := ends[value]
		ends[value] = at + 1
		return at
	}
	for ; len(spare) >= 4; spare = spare[4:] {
		w, x, y, z := d.of(spare[0].word), d.of(spare[1].word), d.of(spare[2].word), d.of(spare[3].word)
		i, j, k, l := place(w), place(x), place(y), place(z)
		pairs[i] = spare[0]
		pairs[j] = spare[1]
		pairs[k] = spare[2]
		pairs[l] = spare[3]
	}
	for _, p := range spare {
		pairs[place(d.of(p.word))] = p
	}
}

func bounds(pairs []pair) (least, most uint64) {
	least = math.MaxUint64
	for i := range pairs {
		least, most = min(least, pairs[i].word), max(most, pairs[i].word)
	}
	return least, most
}

// bucket is some pairs, in blocks of which none is empty.
type bucket [][]pair

func (b bucket) len() (count int) {
	for _, block := range b {
		count += len(block)
	}
	return count
}

// split divides a bucket by its highest digit. Pairs move only within their block, so it takes no memory by the row.
func (b bucket) split(ctx context.Context) (buckets []bucket, err error) {
	leasts, mosts := make([]uint64, len(b)), make([]uint64, len(b))
	err = sched.Each(ctx, len(b), func(_ context.Context, i int) error {
		leasts[i], mosts[i] = bounds(b[i])
		return nil
	})
	d, values := digitOf(slices.Min(leasts), slices.Max(mosts), firstDigit)
	if err != nil || values == 1 {
		return []bucket{b}, err
	}
	ends := make([]uint32, len(b)*values)
	err = sched.Each(ctx, len(b), func(_ context.Context, i int) error {
		spare := allocPairs(len(b[i]))
		defer freePairs(spare)
		d.partition(b[i], spare, ends[i*values:][:values])
		return nil
	})
	if err != nil {
		return nil, err
	}
	buckets = make([]bucket, values)
	for i, block := range b {
		start := uint32(0)
		for value, end := range ends[i*values:][:values] {
			if start < end {
				buckets[value] = append(buckets[value], block[start:end])
			}
			start = end
		}
	}
	return buckets, nil
}

func sortCached(pairs, spare []pair) {
	if len(pairs) <= fewPairs {
		sortFew(pairs)
		return
	}
	least, most := bounds(pairs)
	if least == most {
		return
	}
	d, values := digitOf(least, most, min(bits.Len(uint(len(pairs)))+1, laterDigit))
	var ends [1 << laterDigit]uint32
	d.partition(pairs, spare, ends[:values])
	start := uint32(0)
	for _, end := range ends[:values] {
		if end-start > 1 && d.shift > 0 {
			sortCached(pairs[start:end], spare)
		}
		start = end
	}
}

func sortFew(pairs []pair) {
	for i := 1; i < len(pairs); i++ {
		p, j := pairs[i], i
		for ; j > 0 && pairs[j-1].word > p.word; j-- {
			pairs[j] = pairs[j-1]
		}
		pairs[j] = p
	}
}
