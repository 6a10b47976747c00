package fsstenc

import (
	"slices"
	"sync"
)

// SampleBytes is about the most text that Train should be given.
const SampleBytes = 24 << 10

// While training, the tokens from 256 on stand for literal bytes.
const (
	firstLiteral = 256
	tokenCount   = 512
)

// census counts the tokens of an encoded sample, and the pairs of neighbours.
type census struct {
	text, codes   []byte
	offsets, ends []uint32

	singles [tokenCount]int
	pairs   [tokenCount * tokenCount]uint16
	seen    []uint32 // the pairs that occurred
	ranking ranking
}

var censuses = sync.Pool{New: func() any { return &census{ranking: ranking{places: map[uint64]int{}}} }}

// Train finds symbols for a sample of values, and says what share of its size is left once it is encoded.
// Each round encodes the sample, and keeps the symbols and pairs of symbols that covered the most text.
func Train(sample [][]byte) (table *Table, share float64) {
	table = tables.Get().(*Table)
	c := censuses.Get().(*census)
	defer censuses.Put(c)
	table.fill(nil)
	// The early rounds only look for directions, and a part of the sample shows them.
	for _, stride := range []int{8, 4, 2, 1, 1} {
		c.encode(table, sample, min(stride, 1+len(sample)/32))
		c.count()
		c.creditFirstBytes(table)
		c.rankSingles(table, 1+4/stride)
		c.rankPairs(table, 1+4/stride)
		table.fill(c.ranking.drain())
	}
	c.encode(table, sample, 1)
	c.count()
	c.forgetPairs()
	c.creditFirstBytes(table)
	c.rankSingles(table, 2)
	table.fill(c.ranking.drain())
	c.encode(table, sample, 1)
	return table, float64(len(c.codes)) / float64(max(len(c.text), 1))
}

func (c *census) encode(table *Table, sample [][]byte, stride int) {
	c.text, c.offsets = c.text[:0], append(c.offsets[:0], 0)
	for i := 0; i < len(sample); i += stride {
		c.text = append(c.text, sample[i]...)
		c.offsets = append(c.offsets, uint32(len(c.text)))
	}
	c.ends = slices.Grow(c.ends[:0], len(c.offsets))[:len(c.offsets)-1]
	c.codes = table.Encode(slices.Grow(c.codes[:0], Room(len(c.text))), c.ends, c.text, c.offsets)
}

func (c *census) count() {
	clear(c.singles[:])
	// Each pair is noted, and stays only if it is new, which takes no branch.
	seen, distinct := slices.Grow(c.seen, len(c.codes))[:len(c.codes)], 0
	at := 0
	for _, end := range c.ends {
		for previous := -1; at < int(end); at++ {
			token := int(c.codes[at])
			if token == escape {
				at++
				token = firstLiteral + int(c.codes[at])
			}
			if c.singles[token]++; previous >= 0 {
				pair := previous*tokenCount + token
				times := c.pairs[pair]
				if seen[distinct], c.pairs[pair] = uint32(pair), times+1; times == 0 {
					distinct++
				}
			}
			previous = token
		}
	}
	c.seen = seen[:distinct]
}

// creditFirstBytes also counts each longer symbol as its first byte, which alone may serve better.
func (c *census) creditFirstBytes(table *Table) {
	for code, s := range table.symbols {
		if s.length > 1 {
			c.singles[firstLiteral+int(byte(s.bytes))] += c.singles[code]
		}
	}
	for _, pair := range c.seen {
		if second := table.symbolOf(int(pair % tokenCount)); second.length > 1 {
			shorter := pair - pair%tokenCount + firstLiteral + uint32(byte(second.bytes))
			if c.pairs[shorter] == 0 {
				c.seen = append(c.seen, shorter)
			}
			c.pairs[shorter] += c.pairs[pair]
		}
	}
}

func (t *Table) symbolOf(token int) symbol {
	if token >= firstLiteral {
		return symbol{uint64(token - firstLiteral), 1}
	}
	return t.symbols[token]
}

func (c *census) rankSingles(table *Table, least int) {
	for token, count := range c.singles {
		if count == 0 {
			continue
		}
		s := table.symbolOf(token)
		if s.length == 1 {
			count *= 8 // An escape costs double, and the sample misses rare bytes.
		}
		if count >= least {
			c.ranking.add(s, count)
		}
	}
}

func (c *census) rankPairs(table *Table, least int) {
	for _, pair := range c.seen {
		if count := int(c.pairs[pair]); count >= least {
			first, second := table.symbolOf(int(pair/tokenCount)), table.symbolOf(int(pair%tokenCount))
			joined := symbol{first.bytes | second.bytes<<(8*first.length), min(first.length+second.length, maxLength)}
			if first.length < maxLength && joined.bytes>>(8*joined.length-8) != 0 {
				c.ranking.add(joined, count)
			}
		}
	}
	c.forgetPairs()
}

func (c *census) forgetPairs() {
	for _, pair := range c.seen {
		c.pairs[pair] = 0
	}
	c.seen = c.seen[:0]
}

// ranking orders symbols by the text that they cover.
type ranking struct {
	places          map[uint64]int // by a symbol's bytes
	symbols, ranked []symbol
	scores          []int64 // minus the bytes covered << 32 | place, as plain numbers sort fastest
}

func (r *ranking) add(s symbol, count int) {
	place, known := r.places[s.bytes]
	if !known {
		place = len(r.symbols)
		r.places[s.bytes], r.symbols, r.scores = place, append(r.symbols, s), append(r.scores, int64(place))
	}
	r.scores[place] -= int64(count*s.length) << 32
}

// drain returns the symbols, best first, and starts anew.
func (r *ranking) drain() []symbol {
	slices.Sort(r.scores)
	r.ranked = r.ranked[:0]
	for _, score := range r.scores {
		r.ranked = append(r.ranked, r.symbols[uint32(score)])
	}
	clear(r.places)
	r.symbols, r.scores = r.symbols[:0], r.scores[:0]
	return r.ranked
}
