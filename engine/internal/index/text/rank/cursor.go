package rank

import (
	"math"

	"lance_go/engine/internal/index/text/posting"
)

const exhausted = math.MaxUint32

// cursor moves forward through a list, and unpacks a block only when it must.
type cursor struct {
	list      *posting.List
	block     int
	documents []uint32 // of block, or nil if it is still packed
	at        int
	buffer    posting.Group
}

func (c *cursor) start(list *posting.List) { c.list, c.block, c.documents, c.at = list, 0, nil, 0 }

// skipBlocks moves to the first block that ends at or after document, and reports whether there is one.
func (c *cursor) skipBlocks(document uint32) bool {
	blocks, block := c.list.Blocks, c.block
	for block < len(blocks) && blocks[block].Last < document {
		block++
	}
	if block != c.block {
		c.block, c.documents, c.at = block, nil, 0
	}
	return block < len(blocks)
}

// earliest returns a number up to which the list has no document from this one on. It unpacks nothing.
func (c *cursor) earliest(document uint32) uint32 {
	switch {
	case !c.skipBlocks(document):
		return exhausted
	case c.documents == nil:
		return max(document, c.list.First(c.block))
	}
	return max(document, c.buffer[c.at])
}

// seekInBlock moves to the first document from this one on, which the block must have.
func (c *cursor) seekInBlock(document uint32) {
	c.unpack()
	if c.buffer[c.at] < document {
		c.at = placeIn(&c.buffer, document)
	}
}

func (c *cursor) unpack() {
	if c.documents == nil {
		c.documents = c.list.Documents(c.block, &c.buffer)
	}
}

// placeIn is a binary search without branches, in a block that is padded with its last document.
func placeIn(block *posting.Group, document uint32) int {
	wanted := int64(document)
	below := func(at int) int { return int((int64(block[at&(posting.BlockSize-1)]) - wanted) >> 63) }
	at := 64 & below(63)
	at += 32 & below(at+31)
	at += 16 & below(at+15)
	at += 8 & below(at+7)
	at += 4 & below(at+3)
	at += 2 & below(at+1)
	return at + 1&below(at)
}

// holds moves to a document that the block reaches, and reports whether the list has it.
func (c *cursor) holds(document uint32) bool {
	c.seekInBlock(document)
	return c.buffer[c.at%posting.BlockSize] == document
}

// find locates a document that is not before the last one asked about.
func (c *cursor) find(document uint32) (block, at int, found bool) {
	if bitmap := &c.list.Bitmap; bitmap.Words != nil {
		block, at = bitmap.Locate(document)
		return block, at, bitmap.Has(document)
	}
	found = c.skipBlocks(document) && c.holds(document)
	return c.block, c.at, found
}

// take returns the block's documents from first up to end, and the place of the first of them in the block.
func (c *cursor) take(first, end uint32) (documents []uint32, at int) {
	c.seekInBlock(first)
	if at = c.at; c.list.Blocks[c.block].Last < end {
		return c.documents[at:], at
	}
	c.seekInBlock(end)
	return c.documents[at:c.at], at
}

// bestBefore returns the best weight in the blocks that reach from the cursor into the documents below end.
func (c *cursor) bestBefore(end uint32) (best float32) {
	blocks := c.list.Blocks
	for block := c.block; block < len(blocks); block++ {
		if best = max(best, blocks[block].Best); blocks[block].Last >= end-1 {
			break
		}
	}
	return best
}
