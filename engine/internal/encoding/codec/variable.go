package codec

import (
	"math"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/kernel/fsst"
	"lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
)

// offsetWidth returns 4 or 8, or 0 for a descriptor that we cannot read.
func offsetWidth(descriptor *pb.Codec_Variable) int {
	if bits := flatBits(descriptor.Offsets); (bits == 32 || bits == 64) && descriptor.Compression == nil {
		return bits / 8
	}
	return 0
}

// offsets is n+1 offsets, in place if they are stored in 32 bits. Their order is not checked yet.
type offsets struct {
	all    []uint32
	pooled bool
}

func readOffsets(stored []byte, width, n int) (offsets, error) {
	if len(stored)/width <= n {
		return offsets{}, errShort
	}
	if width == 4 {
		return offsets{all: mem.View[uint32](stored)[:n+1]}, nil
	}
	narrow := mem.AllocOf[uint32](n + 1)
	for i, offset := range mem.View[uint64](stored)[:len(narrow)] {
		narrow[i] = uint32(min(offset, math.MaxUint32))
	}
	return offsets{narrow, true}, nil
}

func (o offsets) free() {
	if o.pooled {
		mem.FreeOf(o.all)
	}
}

// AppendVariable appends the chosen rows of n values, given their stored offsets into data.
func AppendVariable(dst *values.Builder, stored []byte, width int, data []byte, n int, rows encoding.Rows) error {
	if !dst.IsVariable() {
		return ErrMismatch
	}
	bounds, err := readOffsets(stored, width, n)
	if err != nil {
		return err
	}
	defer bounds.free()
	return dst.AppendVariable(data, bounds.all, rows)
}

// variable is n+1 offsets, counted from the buffer's start, and the bytes.
type variable struct{ width int }

func (variable) Layout() (buffers, bits int) { return 1, 0 }

func (c variable) Append(dst *values.Builder, buffers [][]byte, n int, rows encoding.Rows) error {
	return AppendVariable(dst, buffers[0], c.width, buffers[0], n, rows)
}

// variableBlock is the offsets' bits and the position of the bytes, each as wide as an offset, then
// n+1 offsets from 0 and the bytes.
type variableBlock struct{}

func (variableBlock) Append(dst *values.Builder, data []byte, n int) error {
	if len(data) < 8 {
		return errShort
	}
	width := int(data[0]) / 8
	if width != 4 && width != 8 || len(data) < 2*width || Uint(data[width:], width) > uint64(len(data)) {
		return errShort
	}
	return AppendVariable(dst, data[2*width:], width, data[Uint(data[width:], width):], n, encoding.Span(0, n))
}

// symbolChunk holds FSST codes.
type symbolChunk struct {
	Chunk
	table *fsst.Table
}

// Symbols splits a chunk of FSST codes into the decoder of the codes and their table. For any other
// chunk the table is nil. Picked rows are best gathered from many chunks, and then expanded at once.
func Symbols(c Chunk) (Chunk, *fsst.Table) {
	if symbols, ok := c.(symbolChunk); ok {
		return symbols.Chunk, symbols.table
	}
	return c, nil
}

func (c symbolChunk) Append(dst *values.Builder, buffers [][]byte, n int, rows encoding.Rows) error {
	if plain, ok := c.Chunk.(variable); ok && rows.IsSpan() {
		bounds, err := readOffsets(buffers[0], plain.width, n)
		if err != nil {
			return err
		}
		defer bounds.free()
		return ExpandSymbols(dst, c.table, buffers[0], bounds.all[rows.Start():rows.End()+1])
	}
	codes := values.NewBuilder(arrow.BinaryTypes.Binary, rows.Len())
	defer codes.Free()
	if err := c.Chunk.Append(codes, buffers, n, rows); err != nil {
		return err
	}
	return ExpandSymbols(dst, c.table, codes.Data, codes.Offsets())
}

// So many codes expand in one call: their text and their marks stay in the first-level cache.
const codesAtOnce = 2048

// ExpandSymbols appends the values whose FSST codes lie between neighbouring offsets. It checks the offsets.
func ExpandSymbols(dst *values.Builder, table *fsst.Table, codes []byte, offsets []uint32) error {
	if !dst.IsVariable() {
		return ErrMismatch
	}
	marks := mem.AllocOf[uint32](fsst.Marks(codesAtOnce))
	defer mem.FreeOf(marks)
	for len(offsets) > 1 {
		first, count := offsets[0], len(offsets)-1
		if offsets[count]-first > codesAtOnce {
			count = 1 + sort.Search(count-1, func(i int) bool { return offsets[i+2]-first > codesAtOnce })
		}
		if first > offsets[count] || int(offsets[count]) > len(codes) || count > 1 && offsets[count]-first > codesAtOnce {
			return values.ErrBadOffsets
		}
		piece := codes[first:offsets[count]]
		for rest := piece; len(rest) > 0; { // Only a lone value takes several turns.
			some := rest[:fsst.WholeCodes(rest, codesAtOnce)]
			if err := dst.ReserveAtMost(fsst.Room(len(some))); err != nil {
				return err
			}
			dst.Data, rest = table.Expand(dst.Data, some, marks), rest[len(some):]
		}
		switch ends := offsets[1 : count+1]; {
		case count == 1:
			dst.EndValue()
		case !gather.Ascend(offsets[:count+1]):
			return values.ErrBadOffsets
		case len(piece) == 0:
			dst.AppendBlank(count)
		case !gather.Fixed(mem.Bytes(dst.GrowEnds(count)), mem.Bytes(marks[:len(piece)+1]), 4, ends, -first):
			return values.ErrBadOffsets
		}
		offsets = offsets[count:]
	}
	return nil
}
