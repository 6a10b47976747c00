package zones

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/kernel/bounds"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/kernel/runes"
	"lance_go/engine/internal/mem"
)

// addEntries bounds the entries that some row has.
func (m *measurer) addEntries(coded *array.Dictionary) error {
	entries, keys := array.MakeFromData(coded.Data().Dictionary()), column.Keys(coded)
	defer entries.Release()
	defer mem.FreeOf(keys)
	if coded.NullN() > 0 {
		rows := validRows(coded)
		defer mem.FreeOf(rows)
		gather.Values(rows, keys, rows, 0)
		keys = rows
	}
	if entries.Len() <= fewEntries || !gather.Below(keys, entries.Len()) {
		keys = distinct(keys, entries.Len())
	}
	if m.kind == byteKeys && entries.NullN() == 0 && len(keys) > 0 && arrow.IsBaseBinary(entries.DataType().ID()) {
		if m.low = m.low[:0]; !m.boundByHeads(entries, keys) {
			m.boundBytes(entries, keys)
		}
		m.widen()
		return nil
	}
	used, err := column.Take(entries, keys)
	if err != nil {
		return err
	}
	defer used.Release()
	if used.NullN() > 0 || used.DataType().ID() == arrow.NULL {
		m.zone.Nulls = UnknownNulls
	}
	return m.addValues(used)
}

// heads holds a word of each entry of a dictionary, which is quicker to look up than the entry.
type heads struct {
	of     arrow.ArrayData
	prefix []byte   // of all entries
	words  []uint64 // what follows it, in a block from mem
}

func (m *measurer) headsOf(entries arrow.Array) heads {
	m.boundBytes(entries, nil)
	h, at := heads{of: entries.Data(), words: mem.AllocOf[uint64](entries.Len())}, column.BytesAt(entries)
	// All that lies between two bounds starts with what they share.
	for i := 0; i < min(len(m.low), len(m.high), mostSharedBytes) && m.low[i] == m.high[i]; i++ {
		h.prefix = append(h.prefix, m.low[i])
	}
	for row := range h.words {
		h.words[row] = runes.Head(at(row)[len(h.prefix):])
	}
	return h
}

// boundByHeads reports whether that was enough. If not, low holds what the picked entries are known to start with.
func (m *measurer) boundByHeads(entries arrow.Array, keys []uint32) bool {
	if entries.Data() != m.heads.of {
		if entries.Len() > m.pieceRows/2 {
			return false
		}
		mem.FreeOf(m.heads.words)
		m.heads = m.headsOf(entries)
	}
	words := mem.AllocOf[uint64](len(keys))
	defer mem.FreeOf(words)
	gather.Values(words, m.heads.words, keys, 0)
	least, greatest := bounds.Words(mem.View[int64](mem.Bytes(words)), bounds.Unsigned)
	m.low, m.high = append(m.low[:0], m.heads.prefix...), append(m.high[:0], m.heads.prefix...)
	return m.addWord(uint64(least), uint64(greatest))
}

// distinct leaves each key below a count once.
func distinct(keys []uint32, count int) []uint32 {
	used, picks := mem.Zeroed(column.BitmapBytes(count)), keys[:0]
	defer mem.Free(used)
	for _, key := range keys {
		if int(key) < count && !column.Bit(used, int(key)) {
			column.SetBit(used, int(key))
			if picks = append(picks, key); len(picks) == count {
				break
			}
		}
	}
	return picks
}
