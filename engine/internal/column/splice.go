package column

import (
	"math"

	"lance_go/engine/internal/errs"
	gatherkernel "lance_go/engine/internal/kernel/gather"
	"lance_go/engine/internal/mem"
)

// This file works on texts a run of rows at a time. A result is first described as pieces of other texts, and then
// copied, since a load that follows a store to a running position must wait for that position.

// RunRows is the most rows of a run.
const RunRows = 512

// Run is some rows of a Texts that follow each other.
type Run struct {
	First  int      // row
	Base   int      // where Text starts in Data
	Text   []byte   // of all these rows
	Starts []uint32 // of each row in Text, and then its end
}

// Rows returns how many it has.
func (r *Run) Rows() int { return len(r.Starts) - 1 }

// Runs visits so many rows in runs that fit the nearest cache, unless they have one row.
func (t *Texts) Runs(rows int, visit func(*Run) error) error {
	const mostBytes = 16 << 10
	run := &Run{Starts: make([]uint32, min(rows, RunRows)+1)}
	for ; run.First < rows; run.First += run.Rows() {
		first, count := run.First, min(rows-run.First, RunRows)
		if t.mask == 0 {
			first, count = 0, 1
		}
		run.Base = t.Start(first)
		for count > 1 && t.Start(first+count)-run.Base > mostBytes {
			count /= 2
		}
		run.Text, run.Starts = t.Data[run.Base:t.Start(first+count)], run.Starts[:count+1]
		switch {
		case len(run.Text) >= math.MaxUint32:
			return errs.Invalid.Errorf("a text of 4 GiB or more cannot be searched")
		case t.wide != nil:
			for i, start := range t.wide[first:][:count+1] {
				run.Starts[i] = uint32(int(start) - run.Base)
			}
		default:
			gatherkernel.Shift(run.Starts, mem.View[uint32](mem.Bytes(t.narrow[first:][:count+1])), uint32(-run.Base))
		}
		if err := visit(run); err != nil {
			return err
		}
	}
	return nil
}

// BytesAt picks the byte at one place in each row, which counts from the end if it is negative. What it gives for a row
// that is too short is arbitrary.
func (t *Texts) BytesAt(out []byte, place int) {
	switch next := place >> 63 & 1; {
	case t.mask == 0:
		for row := range out {
			pickBytes(out[row:][:1], t.Data, []int64{int64(t.Start(next))}, place)
		}
	case t.wide != nil:
		pickBytes(out, t.Data, t.wide[next:], place)
	default:
		pickBytes(out, t.Data, t.narrow[next:], place)
	}
}

func pickBytes[O offset](out, data []byte, offsets []O, place int) {
	for row, offset := range offsets[:len(out)] {
		if at := int(offset) + place; uint(at) < uint(len(data)) {
			out[row] = data[at]
		}
	}
}

// Pieces describes the rows from `first` on as pieces of a source, at each `stride` places of out.
func (t *Texts) Pieces(out []gatherkernel.Piece, stride, first, source int) {
	switch shift := gatherkernel.Source(source); {
	case t.mask == 0:
		one := gatherkernel.Piece{Start: t.Start(0) + shift, Size: len(t.At(0))}
		for i := 0; i < len(out); i += stride {
			out[i] = one
		}
	case t.wide != nil:
		piecesOf(out, stride, t.wide[first:], shift)
	default:
		piecesOf(out, stride, t.narrow[first:], shift)
	}
}

func piecesOf[O offset](out []gatherkernel.Piece, stride int, offsets []O, shift int) {
	start, i := int(offsets[0]), 0
	for _, end := range offsets[1:][:(len(out)+stride-1)/stride] {
		out[i] = gatherkernel.Piece{Start: start + shift, Size: int(end) - start}
		start, i = int(end), i+stride
	}
}

// Splicer fills in the offsets and bytes of a string or binary array, a run of rows at a time.
type Splicer struct {
	Sources [][]byte

	parts       *Parts
	narrow      []int32 // the ends of the rows, unless they are wide
	wide        []int64
	row         int
	expected    int // rows
	most, total int
}

// Splice starts on the Rows. More than `most` bytes in a value, or than `total` in all, are ErrOverflow.
func (p *Parts) Splice(most, total int, sources ...[]byte) *Splicer {
	s := &Splicer{Sources: sources, parts: p, expected: p.Rows, most: most, total: total}
	if kind, _ := layoutOf(p.Type); kind == largeBytesLayout {
		s.wide = allocOffsets[int64](p)
	} else {
		s.narrow, s.total = allocOffsets[int32](p), min(total, math.MaxInt32)
	}
	p.Bytes = mem.Alloc(0)
	return s
}

// mostAhead bounds the bytes that are reserved on a guess.
const mostAhead = 4 << 20

// Extend raises the Rows, and says how many there may be in the end.
func (s *Splicer) Extend(rows, expected int) {
	p, width := s.parts, len(s.parts.Values)/(s.parts.Rows+1)
	if width*(rows+1)+mem.Slack > cap(p.Values) {
		p.Values = mem.Reserve(p.Values, width*(rows-p.Rows)+min(width*(expected-rows)*9/8, mostAhead))
	}
	p.Rows, p.Values, s.expected = rows, p.Values[:width*(rows+1)], expected
	if s.wide != nil {
		s.wide = mem.View[int64](p.Values)[1:]
	} else {
		s.narrow = mem.View[int32](p.Values)[1:]
	}
}

// Add adds rows of so many pieces each.
func (s *Splicer) Add(pieces []gatherkernel.Piece, each int) error {
	err := s.Measure(pieces, each)
	if err == nil {
		s.Copy(pieces)
	}
	return err
}

// Copy adds bytes to the rows that have been measured.
func (s *Splicer) Copy(pieces []gatherkernel.Piece) {
	s.parts.Bytes = gatherkernel.Pieces(s.parts.Bytes, s.Sources, pieces)
}

func endsOfPieces[O offset](ends []O, end int, pieces []gatherkernel.Piece, each int) (_, longest int) {
	if each == 1 {
		for i, piece := range pieces[:len(ends)] {
			end, longest = end+piece.Size, max(longest, piece.Size)
			ends[i] = O(end)
		}
		return end, longest
	}
	at := 0
	for i := range ends {
		size := 0
		for last := at + each; at < last; at++ {
			size += pieces[at].Size
		}
		end, longest = end+size, max(longest, size)
		ends[i] = O(end)
	}
	return end, longest
}

// Measure adds rows that are each as large as so many pieces. Copy must then give them their bytes.
func (s *Splicer) Measure(sizes []gatherkernel.Piece, each int) error {
	p, rows := s.parts, len(sizes)/each
	var end, longest int
	if s.wide != nil {
		end, longest = endsOfPieces(s.wide[s.row:][:rows], len(p.Bytes), sizes, each)
	} else {
		end, longest = endsOfPieces(s.narrow[s.row:][:rows], len(p.Bytes), sizes, each)
	}
	if longest > s.most || end > s.total {
		return overflow(p.Type)
	}
	s.row += rows
	if end+mem.Slack > cap(p.Bytes) { // Expect the other rows to be a little longer than these.
		rest := min((end/s.row+1)*(s.expected-s.row)*9/8, mostAhead)
		p.Bytes = mem.Reserve(p.Bytes, end+rest-len(p.Bytes))
	}
	return nil
}
