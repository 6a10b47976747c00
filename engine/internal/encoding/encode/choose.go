package encode

import (
	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/pb"
	"lance_go/engine/internal/schema"
)

const (
	// Below this size nothing is worth analysing: padding and metadata outweigh the values.
	tinyBytes = 256
	// Coding so few values costs no more than sampling them.
	fewValues = 256
	// From this mean size on, values are stored one by one, so that reading one fetches no others.
	wideBytes = 256
	// Two values must fit in a chunk, which has 32 KiB in format 2.1. A compression may have made them longer.
	longestInChunk = 7 << 10
	// Format 2.2 has room for more. A rare long value then leaves its page the chunks that scan faster.
	longestInWideChunk = hugeBytes
	// Reading any one row loads its page's whole dictionary. One with more entries must shrink the page to a quarter.
	dictionaryLimit      = 1 << 15
	largeDictionaryLimit = 1 << 17
)

// smaller returns the second chunker only if it saves enough to make up for slower reads.
func smaller(fast, slow *chunker) *chunker {
	if slow.size < fast.size*15/16 {
		return slow
	}
	return fast
}

// wantsFullZip decides the layout of values that are not coded by a dictionary.
func (e *encoder) wantsFullZip(v *values) bool {
	switch {
	case !v.zippable():
		return false
	case v.codec.GetVariableStruct() != nil, v.valueless():
		return true
	case e.hints.layout == "fullzip":
		return true
	case e.hints.layout == "miniblock" && !v.variable():
		return false // Until a chunk turns out too large.
	case e.hints.layout == "" && v.size() >= wideBytes*v.count:
		return true
	case e.format == schema.Format22 && v.variable():
		return v.longest() > longestInWideChunk
	}
	return v.longest() > longestInChunk
}

func (v *values) zippable() bool { return v.bits%8 == 0 && v.codec.GetFixedStruct() == nil }

// valueless reports whether the values are fixed-size lists whose items are all null.
func (v *values) valueless() bool { return v.bits == 0 && !v.variable() }

// chooseChunker picks the codec for the values of a mini-block page that has at least `chunks` chunks.
func (e *encoder) chooseChunker(v *values, chunks int) *chunker {
	general := e.hints.general()
	switch {
	case v.variable() && general != nil:
		return e.compressedChunker(variableChunker(v, compressedChunkBytes), general, v.count)
	case v.variable():
		return variableChunker(e.withFSST(v), chunkBytes)
	}
	best := flatChunker(v, chunkBytes)
	if e.hints.compression == "none" || v.size() < tinyBytes && general == nil {
		return best
	}
	if v.words() {
		best = smaller(smaller(best, packedChunker(v, chunks)), runsChunker(v))
	}
	if general == nil || !v.scalar() {
		return best
	}
	splits := (v.bits == 32 || v.bits == 64) && e.hints.byteSplit != "off"
	if splits && e.hints.byteSplit == "on" {
		return e.compressedChunker(byteSplitChunker(v, compressedChunkBytes), general, v.count)
	}
	compressed := e.compressedChunker(flatChunker(v, compressedChunkBytes), general, v.count)
	if splits {
		compressed = smaller(compressed, e.compressedChunker(byteSplitChunker(v, compressedChunkBytes), general, v.count))
	}
	if best.codec.GetPackedInline() != nil {
		compressed = smaller(compressed, e.compressedChunker(best, general, v.count))
	}
	if best.codec.GetRuns() != nil && best.size < compressed.size {
		return best
	}
	return compressed
}

// dictionaryPays returns a dictionary for values that repeat enough, or nil.
func (e *encoder) dictionaryPays(v *values) *dictionary {
	eligible := v.variable() || v.bits == 128 || v.bits == 64 && e.format == schema.Format22
	if !eligible || !v.scalar() || v.size()+v.count*v.offsetBytes < 2*tinyBytes || v.count < 4 || e.hints.layout == "fullzip" || e.hints.compression == "fsst" {
		return nil
	}
	// Entries shrink about as well as the values would, so only their number matters.
	without, entrySize := v.size(), float64(v.size())/float64(v.count)
	switch {
	case v.variable() && v.text && e.hints.compression != "none":
		without, entrySize = without/2+v.count*v.offsetBytes, entrySize/2+float64(v.offsetBytes)
	case v.variable():
		without, entrySize = without+v.count*v.offsetBytes, entrySize+float64(v.offsetBytes)
	case v.words() && e.hints.compression != "none":
		packed := packedChunker(v, 0).size
		without, entrySize = min(without, packed, runsChunker(v).size), min(entrySize, float64(packed)/float64(v.count))*3/4
	}
	limit := dictionaryLimit
	if v.variable() { // A long page stands for several, and must not lose the dictionary that each would have had.
		limit *= min(max((v.size()+v.count*v.offsetBytes)/PageBytes, 1), 4)
	}
	pays := func(distinct int) bool {
		with := codesSize(v.count, distinct) + int(float64(distinct)*entrySize)
		if distinct >= limit {
			return v.variable() && distinct < largeDictionaryLimit && with < without/4
		}
		return distinct <= v.count/2 && with < without*15/16
	}
	if !pays(1) {
		return nil
	}
	if v.count <= fewValues {
		return e.buildDictionary(v, v.count, pays)
	}
	distinct := e.estimateDistinct(v, 1024)
	if pays(distinct/3) && !pays(3*distinct) { // Only a close call is worth a larger sample.
		distinct = e.estimateDistinct(v, 4096)
	}
	if !pays(distinct * 4 / 5) {
		return nil
	}
	return e.buildDictionary(v, distinct, pays)
}

// SharesEntries reports whether so many pages of some rows would each be mostly the same dictionary.
func (c *Column) SharesEntries(a arrow.Array, pages int) bool {
	const shortestEntry = 16
	if c.format == schema.Format20 || c.hints.layout != "" || c.hints.compression == "fsst" {
		return false
	}
	if !arrow.IsBaseBinary(a.DataType().ID()) || column.Bytes(a) < shortestEntry*int64(a.Len()) {
		return false
	}
	e := &encoder{Column: c}
	defer e.temp.Free()
	v, err := e.valuesOf(a)
	if err != nil {
		return false
	}
	distinct, rows := e.estimateDistinct(v, 1024), v.count/pages
	return distinct < min(dictionaryLimit, rows/2) && distinct*(v.size()/v.count) > codesSize(rows, distinct)/2
}

func (e *encoder) layoutPage(length int, layout *pb.PageLayout, buffers ...Buffer) error {
	return e.addPage(length, "/lance.encodings21.PageLayout", layout, buffers)
}
