package catalog

import (
	"cmp"
	"context"
	"slices"

	"lance_go/engine/internal/index"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/rowid/rowset"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/table"
)

// ByFragment reports whether hits can be read a fragment at a time, so that those in other fragments cost nothing.
func (s *Segment) ByFragment(hits index.Hits) bool {
	const mostSets = 8 // More are quicker to list and sort together.
	return s.HoldsAddresses && len(hits.Lists) == 0 && len(hits.Sets) <= mostSets
}

// Select returns the live rows that some hits name, in the fragments that the segment covers. Unlike Mask, it reads
// the deletions of only the fragments that are hit.
func (s *Segment) Select(ctx context.Context, hits index.Hits) (rowid.Selection, error) {
	var found []rowid.Selection
	if s.ByFragment(hits) && (len(hits.Sets) == 1 || s.isNarrowed()) {
		for _, set := range hits.Sets { // A set needs no sort.
			var rows rowid.Selection
			for _, fragment := range s.Fragments {
				rows = rows.With(fragment.ID, set.Offsets(fragment.ID, uint32(fragment.PhysicalRows)))
			}
			slices.SortFunc(rows, func(a, b rowid.Selected) int { return cmp.Compare(a.Fragment, b.Fragment) })
			found = append(found, rows)
		}
		hits.Sets = nil
	}
	hits.Ranges = slices.DeleteFunc(slices.Clone(hits.Ranges), func(r index.Range) bool {
		return !s.Covers(r.Fragment) && (s.Moves == nil || !s.Moves.Moved(r.Fragment))
	})
	if rows, ok := s.selectRanges(hits.Ranges); ok {
		found, hits.Ranges = append(found, rows), nil
	}
	if count := hits.Len(); count > 0 {
		block := mem.AllocOf[uint64](int(count))
		defer mem.FreeOf(block)
		addresses, err := s.addressesOf(ctx, block[:0], hits)
		if err != nil {
			return nil, err
		}
		found = append(found, rowid.SelectionOf(addresses))
	}
	return s.keepLive(ctx, rowid.Unite(found))
}

// Mark sets a bit for each row of a covered fragment, dead or not, that is in any of some sets of addresses.
func (s *Segment) Mark(sets []*rowset.Set, fragment *table.Fragment, words []uint64) error {
	for _, set := range sets {
		if end := set.End(fragment.ID); end > fragment.PhysicalRows {
			return s.noSuchRow(fragment.ID, uint32(end-1))
		}
		set.SetBits(words, fragment.ID)
	}
	return nil
}

// selectRanges lists the rows of some ranges without a sort, if they ascend, lie apart and have not moved.
func (s *Segment) selectRanges(ranges []index.Range) (rows rowid.Selection, ok bool) {
	total, reached := 0, uint64(0)
	for _, r := range ranges {
		first := rowid.Address(r.Fragment, r.First)
		if first < reached || r.Rows == 0 {
			return nil, false
		}
		total, reached = total+int(r.Rows), first+uint64(r.Rows)
	}
	if total == 0 || s.Moves != nil {
		return nil, false
	}
	offsets, start, end := make([]uint32, total), 0, 0
	for i, r := range ranges {
		rowid.Count(offsets[end:][:r.Rows], r.First)
		end += int(r.Rows)
		if i == len(ranges)-1 || ranges[i+1].Fragment != r.Fragment {
			rows, start = rows.With(r.Fragment, offsets[start:end:end]), end
		}
	}
	return rows, true
}

// addressesOf lists hits in a slice that has room for them.
func (s *Segment) addressesOf(ctx context.Context, ids []uint64, hits index.Hits) ([]uint64, error) {
	for _, r := range hits.Ranges {
		ids = ids[:len(ids)+int(r.Rows)]
		rowid.Count(ids[len(ids)-int(r.Rows):], rowid.Address(r.Fragment, r.First))
	}
	s.Moves.Apply(ids)
	for _, list := range hits.Lists {
		ids = append(ids, list...)
	}
	for _, set := range hits.Sets {
		ids = set.Append(ids)
	}
	if !s.HoldsAddresses {
		finder, err := s.snapshot.IDIndex(ctx)
		if err != nil {
			return nil, err
		}
		addresses := ids[:0]
		for _, id := range ids {
			if address, ok := finder.Find(id); ok {
				addresses = append(addresses, address)
			}
		}
		ids = addresses
	}
	if !s.isNarrowed() {
		return ids, nil
	}
	// Most hits then lie in other fragments, and are not worth sorting.
	first, last := s.Fragments[0].ID, s.Fragments[len(s.Fragments)-1].ID
	return slices.DeleteFunc(ids, func(address uint64) bool { return uint32(address>>32)-first > last-first }), nil
}

// keepLive leaves the rows that are live, and that the segment covers. It overwrites its input.
func (s *Segment) keepLive(ctx context.Context, rows rowid.Selection) (rowid.Selection, error) {
	var withDeletions []int
	for i, part := range rows {
		switch fragment, last := s.snapshot.Fragment(uint64(part.Fragment)), part.Offsets[len(part.Offsets)-1]; {
		case fragment == nil || !s.Covers(part.Fragment):
			rows[i].Offsets = nil
		case int64(last) >= fragment.PhysicalRows:
			return nil, s.noSuchRow(part.Fragment, last)
		case fragment.LiveRows < fragment.PhysicalRows:
			withDeletions = append(withDeletions, i)
		}
	}
	err := sched.InTurn(ctx, len(withDeletions), func(ctx context.Context, i int) error {
		part := &rows[withDeletions[i]]
		dead, err := s.snapshot.Deletions(ctx, s.snapshot.Fragment(uint64(part.Fragment)).Wire)
		part.Offsets = slices.DeleteFunc(part.Offsets, dead.Has)
		return err
	})
	return slices.DeleteFunc(rows, func(part rowid.Selected) bool { return len(part.Offsets) == 0 }), err
}

func (s *Segment) noSuchRow(fragment, offset uint32) error {
	return s.Damagedf("it names row %d of fragment %d, which does not exist", offset, fragment)
}
