package codec

import (
	"encoding/binary"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/errs"
	kernel "lance_go/engine/internal/kernel/runs"
)

var errFewRuns = errs.Corrupt.Errorf("the runs of a chunk hold too few values")

// runs is a buffer of values and a buffer of one-byte lengths.
type runs struct{ bits int }

func (c runs) Layout() (buffers, bits int) { return 2, c.bits }

func (c runs) Append(dst *values.Builder, buffers [][]byte, n int, rows encoding.Rows) error {
	stored, lengths, width := buffers[0], buffers[1], c.bits/8
	switch {
	case dst.Bits != c.bits:
		return ErrMismatch
	case len(stored) < len(lengths)*width:
		return errShort
	case n > 255*len(lengths):
		return errFewRuns
	case rows.Len() > fewRows:
		return appendWhole(dst, n, rows, func(out []byte) error {
			if kernel.Expand(out, stored, lengths, width) < len(out) {
				return errFewRuns
			}
			return nil
		})
	}
	out, next, end := dst.Grow(rows.Len()), 0, 0
	for i := range rows.Len() {
		row := rows.At(i)
		for ; next+8 <= len(lengths); next += 8 {
			further := end + sumOfBytes(binary.LittleEndian.Uint64(lengths[next:]))
			if further > row {
				break
			}
			end = further
		}
		for ; end <= row; next++ {
			if next == len(lengths) {
				return errFewRuns
			}
			end += int(lengths[next])
		}
		copy(out[i*width:], stored[(next-1)*width:next*width])
	}
	return nil
}

func sumOfBytes(word uint64) int {
	const even = 0x00FF00FF00FF00FF
	return int((word&even + word>>8&even) * 0x0001000100010001 >> 48)
}

// runsBlock is the size of the values as a u64, then the two buffers of runs.
type runsBlock struct{ runs }

func (c runsBlock) Append(dst *values.Builder, data []byte, n int) error {
	if len(data) < 8 || Uint(data, 8) > uint64(len(data)-8) {
		return errShort
	}
	end := 8 + int(Uint(data, 8))
	return c.runs.Append(dst, [][]byte{data[8:end], data[end:]}, n, encoding.Span(0, n))
}
