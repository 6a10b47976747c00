package v21

import (
	"bytes"
	"math"
	"math/bits"
	"sort"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/codec"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
)

// chunk is where one chunk of a mini-block page lies, and what it holds.
type chunk struct {
	offset, size int
	slots, rows  int  // rows counts every row that it has a part of
	continues    bool // its first row began in an earlier chunk
}

// chunkTable finds the chunks of a page. A take looks into one for each value, so it is kept small.
type chunkTable struct {
	count int
	// starts ends with the page's end. If all chunks but the last are alike, it is nil, and each has the size of the first.
	starts       []chunkStart
	first, end   chunkStart
	lists        []listChunk // like starts; nil without lists
	chunksPerRow float64
}

type chunkStart struct{ word, row uint32 } // a word is 8 bytes

type listChunk struct {
	slots     uint32
	continues bool
}

const mostChunkSlots = 1 << 20

var errChunkTable = errs.Corrupt.Errorf("a page's chunks do not add up to its rows and bytes")

// read takes a stored table of words of some width. Until readRowIndex, each slot counts as a row.
func (t *chunkTable) read(stored []byte, width int, allSlots uint64, allBytes int) error {
	if allSlots > math.MaxUint32 || allBytes/8 > math.MaxUint32 {
		return errs.Unsupported.Errorf("a page of %d values in %d bytes", allSlots, allBytes)
	}
	if t.count = len(stored) / width; t.count == 0 {
		if allSlots > 0 {
			return errChunkTable
		}
		return nil
	}
	// The last chunk has the slots left, whatever its word says.
	others, last := stored[:(t.count-1)*width], codec.Uint(stored[(t.count-1)*width:], width)
	var words, slots, largest uint64
	switch {
	case len(others) == 0 || bytes.Equal(others[width:], others[:len(others)-width]):
		largest = codec.Uint(stored, width)
		t.first = chunkStart{uint32(largest>>4) + 1, 1 << (largest & 15)}
		words, slots = uint64(t.count-1)*uint64(t.first.word), uint64(t.count-1)*uint64(t.first.row)
	case width == 2:
		t.starts = make([]chunkStart, t.count+1)
		words, slots, largest = addUp(t.starts[1:t.count], mem.View[uint16](others))
	default:
		t.starts = make([]chunkStart, t.count+1)
		words, slots, largest = addUp(t.starts[1:t.count], mem.View[uint32](others))
	}
	words += last>>4 + 1
	if allSlots-slots > mostChunkSlots || max(largest, last)>>4 >= 1<<27 || words > uint64(allBytes/8) {
		return errChunkTable
	}
	t.finish(chunkStart{uint32(words), uint32(allSlots)})
	return nil
}

// addUp notes where each chunk ends. It returns the sums, and the largest entry.
func addUp[T uint16 | uint32](ends []chunkStart, entries []T) (words, slots, largest uint64) {
	for i, entry := range entries[:len(ends)] {
		words, slots, largest = words+uint64(entry>>4)+1, slots+1<<(entry&15), max(largest, uint64(entry))
		ends[i] = chunkStart{uint32(words), uint32(slots)}
	}
	return words, slots, largest
}

func (t *chunkTable) finish(end chunkStart) {
	if t.end = end; t.starts != nil {
		t.starts[t.count] = end
	}
	last := max(t.count-1, 0)
	t.chunksPerRow = float64(last) / float64(max(t.start(last).row, 1))
}

// start takes the number of a chunk, or their count.
func (t *chunkTable) start(i int) chunkStart {
	switch {
	case t.starts != nil:
		return t.starts[i]
	case i == t.count:
		return t.end
	}
	return chunkStart{uint32(i) * t.first.word, uint32(i) * t.first.row}
}

func (t *chunkTable) readRowIndex(index []uint64, stride int) error {
	if stride < 2 || len(index) < stride*t.count {
		return errChunkTable
	}
	starts := make([]chunkStart, t.count+1)
	t.lists = make([]listChunk, t.count+1)
	rows := uint64(0)
	for i := range t.count {
		ended, goesOn := min(index[i*stride], mostChunkSlots), index[i*stride+1] > 0
		t.lists[i].slots, t.lists[i+1].continues = t.start(i+1).row-t.start(i).row, goesOn
		starts[i] = chunkStart{t.start(i).word, uint32(rows)}
		if rows += ended; ended == 0 && !goesOn {
			return errChunkTable
		}
	}
	if t.lists[t.count].continues || rows > math.MaxUint32 {
		return errChunkTable
	}
	t.starts = starts
	t.finish(chunkStart{t.end.word, uint32(rows)})
	return nil
}

func (t *chunkTable) rows() int        { return int(t.end.row) }
func (t *chunkTable) storedBytes() int { return 8 * int(t.end.word) }
func (t *chunkTable) heldBytes() int   { return 8 * (len(t.starts) + len(t.lists)) }

// endRow is one more than the last row that a chunk has a part of.
func (t *chunkTable) endRow(i int) int {
	if t.lists != nil && t.lists[i+1].continues {
		return int(t.starts[i+1].row) + 1
	}
	return int(t.start(i + 1).row)
}

// find returns the first chunk that holds a part of a row. Chunks are mostly alike, so it starts
// from a guess: a plain search would miss the cache at every step.
func (t *chunkTable) find(row int) int {
	if t.starts == nil {
		return min(row>>bits.TrailingZeros32(t.first.row), t.count-1)
	}
	guess := min(int(float64(row)*t.chunksPerRow), t.count-1)
	low, high := guess, guess+1
	for step := 1; low > 0 && t.endRow(low-1) > row; step *= 4 {
		low, high = max(low-step, 0), low
	}
	for step := 1; t.endRow(high-1) <= row; step *= 4 {
		low, high = high, min(high+step, t.count)
	}
	return low + sort.Search(high-1-low, func(i int) bool { return t.endRow(low+i) > row })
}

// visit is a chunk, and the rows wanted of it, counted from its first.
type visit struct {
	chunk
	wanted encoding.Rows
	// fetched is the bytes of the chunk that those need. If windowed, they are only a part of its values.
	fetched  encoding.Extent
	windowed bool
}

// appendVisits appends the chunks that hold a part of some rows.
func (t *chunkTable) appendVisits(visits []visit, rows encoding.Rows) []visit {
	for i := 0; rows.Len() > 0; i++ {
		if t.endRow(i) <= rows.Start() {
			i = t.find(rows.Start())
		}
		start, next, endRow := t.start(i), t.start(i+1), t.endRow(i)
		c := chunk{offset: 8 * int(start.word), size: 8 * int(next.word-start.word), rows: endRow - int(start.row)}
		if c.slots = c.rows; t.lists != nil {
			c.slots, c.continues = int(t.lists[i].slots), t.lists[i].continues
		}
		inside, rest := rows.Cut(endRow)
		if endRow > int(next.row) {
			_, rest = rows.Cut(int(next.row))
		}
		visits, rows = append(visits, visit{chunk: c, wanted: inside.From(int(start.row))}), rest
	}
	return visits
}
