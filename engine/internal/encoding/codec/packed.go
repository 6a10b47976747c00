package codec

import (
	"sync"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/kernel/bitpack"
	"lance_go/engine/internal/mem"
)

// packedInline is groups of 1024 values, each behind a word that holds its width.
type packedInline struct{ bits int }

func (c packedInline) Layout() (buffers, bits int) { return 1, c.bits }

func (c packedInline) Append(dst *values.Builder, buffers [][]byte, _ int, rows encoding.Rows) error {
	if dst.Bits != c.bits {
		return ErrMismatch
	}
	for data, word := buffers[0], c.bits/8; rows.Len() > 0; {
		if len(data) < word {
			return errShort
		}
		width := Uint(data, word)
		if width > uint64(c.bits) {
			return errs.Corrupt.Errorf("%d-bit values are packed to %d bits", c.bits, width)
		}
		size := bitpack.PackedBytes(int(width))
		if len(data) < word+size {
			return errShort
		}
		inside, rest := rows.Cut(bitpack.GroupSize)
		appendGroup(dst, data[word:word+size], int(width), inside)
		data, rows = data[word+size:], rest.From(bitpack.GroupSize)
	}
	return nil
}

type unpackedGroup [8 * bitpack.GroupSize]byte

var idleGroups = sync.Pool{New: func() any { return new(unpackedGroup) }}

func appendGroup(dst *values.Builder, group []byte, width int, rows encoding.Rows) {
	switch n := rows.Len(); {
	case n == bitpack.GroupSize:
		bitpack.Unpack(dst.Grow(n), group, dst.Bits, width)
	case n > fewRows:
		all := idleGroups.Get().(*unpackedGroup)
		bitpack.Unpack(all[:], group, dst.Bits, width)
		dst.AppendFixed(all[:], rows)
		idleGroups.Put(all)
	default:
		appendEach(dst, group, 0, width, rows)
	}
}

// appendEach unpacks rows one by one, from a part of their group that begins at some byte.
func appendEach(dst *values.Builder, part []byte, start, width int, rows encoding.Rows) {
	switch dst.Bits {
	case 64:
		unpackEach[uint64](dst, part, start/8, width, rows)
	case 32:
		unpackEach[uint32](dst, part, start/4, width, rows)
	case 16:
		unpackEach[uint16](dst, part, start/2, width, rows)
	default:
		unpackEach[uint8](dst, part, start, width, rows)
	}
}

func unpackEach[T bitpack.Word](dst *values.Builder, part []byte, firstWord, width int, rows encoding.Rows) {
	out, words := mem.View[T](dst.Grow(rows.Len())), mem.View[T](part)
	for i := range out {
		out[i] = bitpack.At(words, firstWord, dst.Bits, width, rows.At(i))
	}
}

// packedBlock is groups of one width. Its tail is raw words if its size says so, or else a padded group.
type packedBlock struct{ bits, width int }

func (c packedBlock) Append(dst *values.Builder, data []byte, n int) error {
	if dst.Bits != c.bits {
		return ErrMismatch
	}
	for size := bitpack.PackedBytes(c.width); n > 0; n -= bitpack.GroupSize {
		if n < bitpack.GroupSize && len(data) == n*c.bits/8 {
			dst.AppendFixed(data, encoding.Span(0, n))
			break
		}
		if len(data) < size {
			return errShort
		}
		appendGroup(dst, data[:size], c.width, encoding.Span(0, min(n, bitpack.GroupSize)))
		data = data[size:]
	}
	return nil
}
