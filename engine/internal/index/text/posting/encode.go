// Package posting encodes and decodes the list of documents that hold a token, and scores them by BM25.
//
// A list is blocks of BlockSize documents in rising order. A block opens with its best score as an f32:
//
//	full:  score | u32 first document | Group of gaps, the first being 0 | Group of frequencies
//	short: score | varint gaps, the first being the document itself | varint frequencies
//
// The positions of a block are the gaps within each document in turn, the first being the position
// itself: Groups while BlockSize values remain, then varints.
package posting

import (
	"encoding/binary"
	"math"
	"slices"

	"lance_go/engine/internal/errs"
)

// BlockSize is the number of documents in every block but a list's last.
const BlockSize = 128

// blocksPerSpan is how many blocks one impact of the second level bounds.
const blocksPerSpan = 32

// Plain is a list before encoding.
type Plain struct {
	Documents   []uint32
	Frequencies []uint32
	Positions   []uint32 // for each document in turn as many as its frequency, ascending; or none at all
}

// Reset empties the list, and makes room for some documents.
func (p *Plain) Reset(room int) {
	p.Documents, p.Frequencies, p.Positions = slices.Grow(p.Documents[:0], room), slices.Grow(p.Frequencies[:0], room), p.Positions[:0]
}

// Blobs is byte strings, laid out as an Arrow large_binary array.
type Blobs struct {
	Offsets []int64
	Data    []byte
}

// Len is the number of strings.
func (s Blobs) Len() int { return max(len(s.Offsets)-1, 0) }

// At returns one string.
func (s Blobs) At(i int) []byte { return s.Data[s.Offsets[i]:s.Offsets[i+1]] }

func (s *Blobs) end() { s.Offsets = append(s.Offsets, int64(len(s.Data))) }

func (s *Blobs) reset() { s.Offsets, s.Data = append(s.Offsets[:0], 0), s.Data[:0] }

// Encoder gathers lists as the columns of an index's file, a row a list. Start with Reset.
type Encoder struct {
	Blocks          Blobs
	BlockOffsets    []int32 // where each row starts in Blocks and in PositionOffsets
	Impacts         Blobs
	ImpactOffsets   []int32
	BestScores      []float32
	Counts          []uint32
	Positions       Blobs
	PositionOffsets []uint32

	lengths     Lengths
	rarities    [32]float32 // by the length of a list, or 0
	block, span frontier
	spans       Blobs
	gaps        []uint32
	gathered    Group
}

// Reset prepares for lists of documents of these lengths, and keeps the encoder's memory.
func (e *Encoder) Reset(lengths Lengths) {
	e.lengths = lengths
	clear(e.rarities[:])
	e.Blocks.reset()
	e.Impacts.reset()
	e.Positions.reset()
	e.BlockOffsets, e.ImpactOffsets = append(e.BlockOffsets[:0], 0), append(e.ImpactOffsets[:0], 0)
	e.BestScores, e.Counts, e.PositionOffsets = e.BestScores[:0], e.Counts[:0], e.PositionOffsets[:0]
}

// Add encodes a list that is not empty.
func (e *Encoder) Add(list *Plain) error {
	count := len(list.Documents)
	rarity := e.rarity(count)
	var best float32
	e.spans.reset()
	for start := 0; start < count; start += BlockSize {
		end := min(start+BlockSize, count)
		documents, frequencies := list.Documents[start:end], list.Frequencies[start:end]
		e.block.addBlock(frequencies, e.lengths.gather(&e.gathered, documents))
		impacts := e.block.take()
		score := rarity * bestWeight(impacts, e.lengths.Mean)
		best = max(best, score)
		e.Blocks.Data = binary.LittleEndian.AppendUint32(e.Blocks.Data, math.Float32bits(score))
		e.Blocks.Data = appendBlock(e.Blocks.Data, documents, frequencies)
		e.Blocks.end()
		e.addImpacts(impacts, list.Documents[end-1], end == count || end%(blocksPerSpan*BlockSize) == 0)
	}
	for i := range e.spans.Len() {
		e.Impacts.Data = append(e.Impacts.Data, e.spans.At(i)...)
		e.Impacts.end()
	}
	e.BlockOffsets = append(e.BlockOffsets, int32(e.Blocks.Len()))
	e.ImpactOffsets = append(e.ImpactOffsets, int32(e.Impacts.Len()))
	e.BestScores, e.Counts = append(e.BestScores, best), append(e.Counts, uint32(count))
	if len(list.Positions) == 0 {
		return nil
	}
	return e.addPositions(list)
}

// rarity remembers its results for short lists, which most are.
func (e *Encoder) rarity(count int) float32 {
	if count >= len(e.rarities) {
		return Rarity(int64(count), int64(len(e.lengths.Of)))
	}
	if e.rarities[count] == 0 {
		e.rarities[count] = Rarity(int64(count), int64(len(e.lengths.Of)))
	}
	return e.rarities[count]
}

func appendBlock(out []byte, documents, frequencies []uint32) []byte {
	if len(documents) < BlockSize {
		previous := uint32(0)
		for _, document := range documents {
			out, previous = binary.AppendUvarint(out, uint64(document-previous)), document
		}
		return appendVarints(out, frequencies)
	}
	var gaps Group
	previous := documents[0]
	for i, document := range documents {
		gaps[i%BlockSize], previous = document-previous, document
	}
	out = binary.LittleEndian.AppendUint32(out, documents[0])
	return appendPacked(appendPacked(out, &gaps), (*Group)(frequencies))
}

func (e *Encoder) addImpacts(impacts []impact, lastDocument uint32, endsSpan bool) {
	start := len(e.Impacts.Data)
	e.Impacts.Data = appendImpacts(e.Impacts.Data, lastDocument, impacts)
	e.Impacts.end()
	if endsSpan && e.span.isEmpty() { // The block is the whole span.
		e.spans.Data = append(e.spans.Data, e.Impacts.Data[start:]...)
		e.spans.end()
		return
	}
	for _, i := range impacts {
		e.span.add(i.frequency, i.length)
	}
	if endsSpan {
		e.spans.Data = appendImpacts(e.spans.Data, lastDocument, e.span.take())
		e.spans.end()
	}
}

func (e *Encoder) addPositions(list *Plain) error {
	out, positions := e.Positions.Data, list.Positions
	base := len(out)
	for start := 0; start < len(list.Frequencies); start += BlockSize {
		if len(out)-base > math.MaxUint32 {
			return errs.Invalid.Errorf("the positions of one token pass 4 GiB: build the index with a lower memory_limit")
		}
		e.PositionOffsets = append(e.PositionOffsets, uint32(len(out)-base))
		gaps := e.gaps[:0]
		for _, frequency := range list.Frequencies[start:min(start+BlockSize, len(list.Frequencies))] {
			var previous uint32
			for _, position := range positions[:frequency] {
				gaps, previous = append(gaps, position-previous), position
			}
			positions = positions[frequency:]
		}
		for e.gaps = gaps; len(gaps) >= BlockSize; gaps = gaps[BlockSize:] {
			out = appendPacked(out, (*Group)(gaps))
		}
		out = appendVarints(out, gaps)
	}
	e.Positions.Data = out
	e.Positions.end()
	return nil
}

// Row returns one of the lists added, which is valid until the next Reset.
func (e *Encoder) Row(row int) Stored {
	first, end := e.BlockOffsets[row], e.BlockOffsets[row+1]
	stored := Stored{Count: int(e.Counts[row]), Blocks: Blobs{e.Blocks.Offsets[first : end+1], e.Blocks.Data}}
	if e.Positions.Len() > 0 {
		stored.Positions = Positions{Stream: e.Positions.At(row), Offsets: e.PositionOffsets[first:end]}
	}
	return stored
}
