package encode

import (
	"math"
	"math/bits"

	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

// A chunk counts its levels, and their bytes, in 16 bits.
const mostChunkLevels = math.MaxUint16

// miniBlock writes the chunks of a page:
//
//	u16 levels | u16 size of rep | u16 size of def | a size for each value buffer | rep | def | value buffers
//
// The header and each buffer are padded to 8 bytes. Sizes of value buffers, and the words of the chunk
// table, have 2 bytes in format 2.1 and 4 in 2.2.
type miniBlock struct {
	*shredded
	values    *chunker
	rep, def  *levelCodec
	wordBytes int
	out       chunk
	table     *buffer
	rowIndex  *buffer

	slot, gapsPassed, rowsBegun int // where the next chunk starts
}

// miniBlock returns no layout if even the smallest chunks are too large for the format.
func (e *encoder) miniBlock(s *shredded, v *values, entries *values) (*pb.PageLayout, []Buffer) {
	m := &miniBlock{shredded: s, values: e.chooseChunker(v, s.count/(mostChunkLevels*3/4)), wordBytes: 2}
	if e.format == schema.Format22 {
		m.wordBytes = 4
	}
	chunks := v.count/m.values.slots(0) + 1
	m.rep, m.def = e.newLevelCodec(s.rep, s.maxRep, chunks), e.newLevelCodec(s.def, s.maxDef, chunks)
	levelBytes := s.count * (bits.Len(uint(s.maxRep)) + bits.Len(uint(s.maxDef))) / 8
	room := m.values.size*9/8 + levelBytes + 32*chunks
	if m.out.lending = len(m.values.plain) >= borrowedBytes*chunks && v.bits%8 == 0; m.out.lending {
		room = max(room-len(m.values.plain), 0)
	}
	m.out.buffer, m.out.spare = e.out.buffer(room), e.temp.buffer(0)
	m.table, m.rowIndex = e.out.buffer(4*chunks), e.out.buffer(16*chunks*count(s.rep != nil))
	for m.slot < v.count {
		slots := m.values.slots(m.slot)
		for !m.addChunk(slots) {
			if slots /= 2; slots < 2 {
				return nil, nil
			}
		}
	}
	layout := &pb.PageLayout_MiniBlock{
		Rep: m.rep.describe(), Def: m.def.describe(), Values: m.values.codec, Layers: s.layers,
		ValueBuffers: uint64(m.values.buffers), Slots: uint64(v.count), WideSizes: m.wordBytes == 4,
	}
	buffers := []Buffer{{m.table.bytes}, m.out.finish()}
	if entries != nil {
		var block []byte
		block, layout.Dictionary = e.dictionaryBlock(entries, m.out.size())
		e.dictionaryBytes = len(block)
		layout.DictionarySize, buffers = uint64(entries.count), append(buffers, Buffer{block})
	}
	if len(m.out.borrowed) > 0 {
		e.keep(m.values.plain)
	}
	if s.rep != nil {
		layout.RowIndexDepth, buffers = 1, append(buffers, Buffer{m.rowIndex.bytes})
	}
	return &pb.PageLayout{Kind: &pb.PageLayout_MiniBlock_{MiniBlock: layout}}, buffers
}

// addChunk writes up to `slots` slots with the gaps before them, or reports that they do not fit.
func (m *miniBlock) addChunk(slots int) bool {
	endSlot, gapsPassed, log := m.slot+slots, m.gapsPassed, bits.TrailingZeros(uint(slots))
	if endSlot >= m.slots() {
		endSlot, gapsPassed, log = m.slots(), len(m.gaps), 0
	}
	for gapsPassed < len(m.gaps) && int(m.gaps[gapsPassed]) < endSlot+gapsPassed {
		gapsPassed++
	}
	first, end := m.slot+m.gapsPassed, endSlot+gapsPassed
	if end-first > mostChunkLevels {
		return false
	}
	header, start, levelBuffers := len(m.out.bytes), m.out.size(), count(m.rep != nil)+count(m.def != nil)
	clear(m.out.extend((2 + 2*levelBuffers + m.wordBytes*m.values.buffers + 7) &^ 7))
	m.out.begun, m.out.sizes = m.out.size(), m.out.sizes[:0]
	for _, levels := range []*levelCodec{m.rep, m.def} {
		if levels != nil {
			levels.write(m.out.buffer, m.out.spare, first, end)
			m.out.end()
		}
	}
	m.values.write(&m.out, m.slot, endSlot)
	words := (m.out.size()-start)/8 - 1
	if !m.fillHeader(m.out.bytes[header:], end-first, levelBuffers) || words >= 1<<(8*m.wordBytes-4) {
		m.out.rewind(header)
		return false
	}
	m.table.word(words<<4|log, m.wordBytes)
	if m.rep != nil {
		m.indexRows(first, end)
	}
	m.slot, m.gapsPassed = endSlot, gapsPassed
	return true
}

func (m *miniBlock) fillHeader(header []byte, levels, levelBuffers int) (fits bool) {
	putWord(header, levels*count(levelBuffers > 0), 2)
	header = header[2:]
	for i, size := range m.out.sizes {
		width := m.wordBytes
		if i < levelBuffers {
			width = 2
		}
		if size>>(8*width) != 0 {
			return false
		}
		putWord(header, size, width)
		header = header[width:]
	}
	return true
}

// indexRows notes how many rows end in a chunk, and how many of its levels belong to a row that goes on.
func (m *miniBlock) indexRows(first, end int) {
	before := max(m.rowsBegun, 1)
	for m.rowsBegun < len(m.rowStarts) && int(m.rowStarts[m.rowsBegun]) <= end {
		m.rowsBegun++
	}
	ended, unfinished := m.rowsBegun-before, end-max(first, int(m.rowStarts[m.rowsBegun-1]))
	if end == m.count {
		ended, unfinished = ended+1, 0
	}
	m.rowIndex.word(ended, 8)
	m.rowIndex.word(unfinished, 8)
}
