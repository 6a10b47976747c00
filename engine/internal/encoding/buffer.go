package encoding

import (
	"context"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/store"
)

// Buffer is a range of a file.
type Buffer struct{ Offset, Size int }

// Load reads whole buffers into pooled blocks, in one request.
func Load(ctx context.Context, object store.Object, buffers ...Buffer) (Blocks, error) {
	blocks, ranges := make(Blocks, len(buffers)), make([]store.Range, 0, len(buffers))
	for i, buffer := range buffers {
		if blocks[i] = mem.Alloc(buffer.Size); buffer.Size > 0 {
			ranges = append(ranges, store.Range{Offset: int64(buffer.Offset), Into: blocks[i]})
		}
	}
	if err := object.Read(ctx, ranges...); err != nil {
		blocks.Free()
		return nil, err
	}
	return blocks, nil
}

// Blocks are pooled blocks with one owner.
type Blocks [][]byte

// Free returns them to the pool.
func (b Blocks) Free() {
	for _, block := range b {
		mem.Free(block)
	}
}

// Holds refuses extents that do not ascend inside the buffer. Neighbours may overlap.
func (b Buffer) Holds(extents Extents) error {
	var previous Extent
	for _, extent := range extents {
		if extent.Start < previous.Start || extent.End < max(extent.Start, previous.End) || extent.End > b.Size {
			return errs.Corrupt.Errorf("bytes %d to %d are wanted of a buffer of %d", extent.Start, extent.End, b.Size)
		}
		previous = extent
	}
	return nil
}
