package v21

import (
	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/codec"
	"lance_go/engine/internal/encoding/repdef"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/mem"
)

// chunkDecoder decodes chunks of one page, and keeps its scratch space from one to the next.
type chunkDecoder struct {
	*miniBlock
	values  codec.Chunk
	nesting *repdef.Builder
	into    *values.Builder

	parts      [2 + mostValueBuffers][]byte
	reps, defs levelBuffer
	choice     repdef.Choice
}

func (d *chunkDecoder) free() {
	d.reps.free()
	d.defs.free()
	clear(d.parts[:2+d.buffers])
	d.miniBlock, d.values = nil, nil
}

// split cuts a chunk into its parts, the header and each of which are padded to 8 bytes:
//
//	u16 levels | u16 rep size | u16 def size | a size for each value buffer | rep | def | value buffers
//
// A page without repetition or definition levels has neither their size nor their part.
func (d *chunkDecoder) split(stored []byte) (levels int, rep, def []byte, buffers [][]byte, err error) {
	levelParts := 0
	if d.rep != nil {
		levelParts++
	}
	if d.def != nil {
		levelParts++
	}
	sizeAt, at := 2, 2+2*levelParts+d.sizeWidth*d.buffers
	if at > len(stored) {
		return 0, nil, nil, nil, errChunk
	}
	buffers = d.parts[:0]
	for i := range levelParts + d.buffers {
		width := d.sizeWidth
		if i < levelParts {
			width = 2
		}
		size := int(codec.Uint(stored[sizeAt:], width))
		if at = (at + 7) &^ 7; at+size > len(stored) {
			return 0, nil, nil, nil, errChunk
		}
		buffers, sizeAt, at = append(buffers, stored[at:at+size]), sizeAt+width, at+size
	}
	if d.rep != nil {
		rep, buffers = buffers[0], buffers[1:]
	}
	if d.def != nil {
		def, buffers = buffers[0], buffers[1:]
	}
	return int(codec.Uint(stored, 2)), rep, def, buffers, nil
}

func (d *chunkDecoder) decode(c *chunk, stored []byte, rows encoding.Rows) error {
	levels, storedRep, storedDef, buffers, err := d.split(stored)
	if err != nil {
		return err
	}
	def, err := d.defs.decode(d.def, storedDef, levels)
	if err != nil {
		return err
	}
	if d.rep == nil {
		if d.def != nil && levels != c.slots {
			return repdef.ErrBadLevels
		}
		d.nesting.AppendFlat(d.shape, def, rows)
		return d.values.Append(d.into, buffers, c.slots, rows)
	}
	rep, err := d.reps.decode(d.rep, storedRep, levels)
	if err != nil {
		return err
	}
	if levels == 0 || c.continues != (rep[0] < d.shape.MaxRep) {
		return repdef.ErrBadLevels
	}
	if rows.Len() == c.rows {
		return d.decodeAllLists(c, rep, def, buffers)
	}
	if err := d.choice.Choose(d.shape, rep, def, rows); err != nil {
		return err
	}
	if d.choice.AllRows != c.rows || d.choice.AllSlots != c.slots {
		return repdef.ErrBadLevels
	}
	if err := d.nesting.AppendChosen(d.shape, rep, def, d.choice.Levels); err != nil || len(d.choice.Slots) == 0 {
		return err
	}
	slots, _ := d.choice.Slots.Rows()
	return d.values.Append(d.into, buffers, c.slots, slots)
}

func (d *chunkDecoder) decodeAllLists(c *chunk, rep, def []uint16, buffers [][]byte) error {
	rows, slots := d.nesting.Rows()+c.rows, d.nesting.Slots+c.slots
	if c.continues {
		rows--
	}
	if err := d.nesting.AppendNested(d.shape, rep, def); err != nil {
		return err
	}
	if d.nesting.Rows() != rows || d.nesting.Slots != slots {
		return repdef.ErrBadLevels
	}
	if c.slots == 0 {
		return nil
	}
	return d.values.Append(d.into, buffers, c.slots, encoding.Span(0, c.slots))
}

// levelBuffer holds the levels that were decoded last.
type levelBuffer struct{ builder values.Builder }

// decode returns nil if there is no decoder.
func (b *levelBuffer) decode(decoder codec.Block, stored []byte, n int) ([]uint16, error) {
	if decoder == nil {
		return nil, nil
	}
	if b.builder.Data == nil {
		b.builder.Start(arrow.PrimitiveTypes.Uint16, n)
	}
	b.builder.Reset()
	err := decoder.Append(&b.builder, stored, n)
	return mem.View[uint16](b.builder.Data), err
}

func (b *levelBuffer) free() {
	mem.Free(b.builder.Data)
	b.builder.Data = nil
}
