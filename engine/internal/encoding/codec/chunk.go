package codec

import (
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/kernel/fsst"
	"lance_go/engine/internal/kernel/planes"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
)

// Chunk decodes the value buffers of a mini-block.
type Chunk interface {
	// Append appends the chosen rows of n values. It may replace the elements of buffers.
	Append(dst *values.Builder, buffers [][]byte, n int, rows encoding.Rows) error
	// Layout gives the number of buffers, and the bits of a value if that is one number.
	Layout() (buffers, bits int)
}

// NewChunk returns the decoder that a descriptor names.
func NewChunk(descriptor *pb.Codec) (Chunk, error) {
	switch kind := descriptor.GetKind().(type) {
	case *pb.Codec_Flat_:
		if bits := flatBits(descriptor); bits > 0 {
			return flat{bits}, nil
		}
	case *pb.Codec_Variable_:
		if width := offsetWidth(kind.Variable); width > 0 {
			return variable{width}, nil
		}
	case *pb.Codec_PackedInline_:
		if bits := int(kind.PackedInline.WordBits); isWord(bits) && kind.PackedInline.Compression == nil {
			return packedInline{bits}, nil
		}
	case *pb.Codec_Runs_:
		if bits := flatBits(kind.Runs.Values); isWord(bits) && flatBits(kind.Runs.Lengths) == 8 {
			return runs{bits}, nil
		}
	case *pb.Codec_ByteSplit_:
		if bits := flatBits(kind.ByteSplit.Values); isWord(bits) {
			return byteSplit{bits}, nil
		}
	case *pb.Codec_Fsst_:
		return newSymbolChunk(kind.Fsst)
	case *pb.Codec_General_:
		inner, err := NewChunk(kind.General.Values)
		return compressedChunk{inner, Scheme(kind.General.Compression.GetScheme())}, err
	case *pb.Codec_FixedList_:
		return newFixedList(descriptor)
	case *pb.Codec_FixedStruct_:
		return NewFixedStruct(kind.FixedStruct.ChildBits)
	}
	return nil, unsupported(descriptor, "a chunk")
}

type flat struct{ bits int }

func (c flat) Layout() (buffers, bits int) { return 1, c.bits }

func (c flat) Append(dst *values.Builder, buffers [][]byte, n int, rows encoding.Rows) error {
	switch {
	case dst.Bits != c.bits:
		return ErrMismatch
	case len(buffers[0])*8 < n*c.bits:
		return errShort
	}
	dst.AppendFixed(buffers[0], rows)
	return nil
}

// byteSplit stores every first byte, then every second byte, and so on.
type byteSplit struct{ bits int }

func (c byteSplit) Layout() (buffers, bits int) { return 1, c.bits }

func (c byteSplit) Append(dst *values.Builder, buffers [][]byte, n int, rows encoding.Rows) error {
	width := c.bits / 8
	switch {
	case dst.Bits != c.bits:
		return ErrMismatch
	case len(buffers[0]) < n*width:
		return errShort
	case !rows.IsSpan() && rows.Len() > fewRows:
		return appendWhole(dst, n, rows, func(out []byte) error {
			planes.Join(out, buffers[0], width, n)
			return nil
		})
	}
	out := dst.Grow(rows.Len())
	for start, end := range rows.Runs() {
		planes.Join(out[:(end-start)*width], buffers[0][start:], width, n)
		out = out[(end-start)*width:]
	}
	return nil
}

// compressedChunk has its first buffer compressed whole.
type compressedChunk struct {
	Chunk
	scheme Scheme
}

func (c compressedChunk) Append(dst *values.Builder, buffers [][]byte, n int, rows encoding.Rows) error {
	raw, err := c.scheme.Decompress(buffers[0])
	if err != nil {
		return err
	}
	defer mem.Free(raw)
	buffers[0] = raw
	return c.Chunk.Append(dst, buffers, n, rows)
}

func newSymbolChunk(descriptor *pb.Codec_Fsst) (Chunk, error) {
	inner, err := NewChunk(descriptor.Values)
	if err != nil {
		return nil, err
	}
	table, err := fsst.ParseTable(descriptor.Table)
	if table == nil {
		return inner, err
	}
	return symbolChunk{inner, table}, nil
}
