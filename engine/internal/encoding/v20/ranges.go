package v20

import (
	"context"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/pb"
)

// ranges gathers where the bytes or items of some rows lie.
type ranges struct {
	extents encoding.Extents
	ends    []uint32 // of the rows still to come, counting on from total
	total   int
	valid   *values.Mask // has a bit for each row
	row     int          // the next, in valid
}

// storedEnds is a u64 for each row of a page, to which nullMark is added for a null.
type storedEnds struct {
	encoding     *pb.ArrayEncoding
	nullMark     uint64
	first, limit int // they count from first, and up to limit
}

// addRanges adds some rows of the page.
func (p page) addRanges(ctx context.Context, to *ranges, ends storedEnds, rows encoding.Rows) error {
	var wanted encoding.Extents
	for start, end := range rows.Runs() {
		wanted.Add(max(start-1, 0), end)
	}
	withPrevious, _ := wanted.Rows()
	stored := values.NewBuilder(arrow.PrimitiveTypes.Uint64, withPrevious.Len())
	defer stored.Free()
	var ignored values.Mask
	defer ignored.Free()
	if err := p.decode(ctx, ends.encoding, withPrevious, target{stored, &ignored, 0, 1}); err != nil {
		return err
	}
	if ends.nullMark == 0 {
		ends.nullMark = math.MaxUint64
	}
	rest, previous, ok := mem.View[uint64](stored.Data), uint64(0), true
	for start, end := range rows.Runs() {
		if start > 0 {
			ok = rest[0]%ends.nullMark >= previous
			previous, rest = rest[0]%ends.nullMark, rest[1:]
		}
		if ok {
			previous, ok = to.addRun(ends, previous, rest[:end-start])
		}
		if !ok {
			return values.ErrBadOffsets
		}
		rest = rest[end-start:]
	}
	return nil
}

// addRun adds neighbouring rows, given where they start, and returns where they end.
func (r *ranges) addRun(ends storedEnds, start uint64, stored []uint64) (end uint64, ok bool) {
	end = start
	into, shift := r.ends[:len(stored)], uint64(r.total)-start
	for i, next := range stored {
		if next >= ends.nullMark {
			next -= ends.nullMark
			r.valid.Unset(r.row + i)
			if next > end { // What a null spans is stepped over.
				r.extents.Add(ends.first+int(start), ends.first+int(end))
				start, shift = next, shift-(next-end)
			}
		}
		if next < end {
			return 0, false
		}
		into[i], end = uint32(next+shift), next
	}
	r.extents.Add(ends.first+int(start), ends.first+int(end))
	r.ends, r.total, r.row = r.ends[len(stored):], int(end+shift), r.row+len(stored)
	return end, end <= uint64(ends.limit)
}
