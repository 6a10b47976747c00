package column

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/mem"
)

// view is a row of a string or binary view array. Up to mostInline bytes lie in the view itself, after the length.
type view struct{ length, _, buffer, offset uint32 }

const viewBytes, mostInline = 16, 12

// WithoutViews copies an array of string or binary views to one with offsets.
func WithoutViews(a arrow.Array) (arrow.Array, error) {
	data, out := a.Data(), Parts{Type: arrow.BinaryTypes.Binary, Rows: a.Len(), Validity: CopyValidity(a)}
	defer out.Free()
	if a.DataType().ID() == arrow.STRING_VIEW {
		out.Type = arrow.BinaryTypes.String
	}
	sources := make([][]byte, len(data.Buffers())-1) // the views, and then the buffers that they number
	for i, buffer := range data.Buffers()[1:] {
		if buffer != nil {
			sources[i] = buffer.Bytes()
		}
	}
	if a.Len() > 0 {
		sources[0] = sources[0][viewBytes*data.Offset():]
	}
	views, size := mem.View[view](sources[0])[:a.Len()], 0
	out.Values = mem.Alloc(4 * (a.Len() + 1))
	ends := mem.View[int32](out.Values)
	ends[0] = 0
	for row := range views {
		if out.Validity == nil || Bit(out.Validity, row) {
			size += int(views[row].length)
		}
		ends[row+1] = int32(size)
	}
	if size > math.MaxInt32 {
		return nil, overflow(out.Type)
	}
	out.Bytes = mem.Alloc(size)
	for row := range views {
		// Short and long values come in any order, so a mask chooses between them. A null is short.
		v, length := &views[row], int(ends[row+1]-ends[row])
		long := (mostInline - length) >> 63
		start := int(v.offset)&long | (viewBytes*row+4)&^long
		mem.AppendShort(out.Bytes[:ends[row]], sources[(int(v.buffer)+1)&long][start:start+length])
	}
	return out.Array(), nil
}
