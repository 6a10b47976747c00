package rowid

import (
	"sort"

	"lance_go/engine/internal/errs"
)

// Remap says where compaction put each row. Rows keep their order, so it takes memory by the fragment
// and not by the row. The zero Remap moves nothing.
type Remap struct {
	sources fragmentMap[remapSource]
}

type remapSource struct {
	Extent
	position int64 // the live rows of its group that come before it
	targets  []remapTarget
	moved    bool
}

type remapTarget struct {
	fragment   uint32
	start, end int64 // positions in the group
}

// Add records that the live rows of some fragments, in order, became the rows of others, which have no dead ones.
// Those others must not be among the fragments that have moved.
func (r *Remap) Add(from, to []Extent) error {
	targets, written := make([]remapTarget, len(to)), int64(0)
	for i, f := range to {
		targets[i] = remapTarget{f.Fragment, written, written + int64(f.Rows)}
		written = targets[i].end
	}
	read := int64(0)
	for _, f := range from {
		*r.sources.slot(f.Fragment) = remapSource{f, read, targets, true}
		read += int64(f.Rows) - f.Dead.Len()
	}
	if read != written {
		return errs.Invalid.Errorf("fragments of %d live rows cannot be rewritten as fragments of %d", read, written)
	}
	return nil
}

// Drop records that all of a fragment's rows are gone.
func (r *Remap) Drop(fragment uint32) { *r.sources.slot(fragment) = remapSource{moved: true} }

// Moved reports whether the rows of a fragment have moved.
func (r *Remap) Moved(fragment uint32) bool { return r != nil && r.sources.at(fragment).moved }

// Apply replaces each address by the row's new one, or by Gone if it was dead. Others, and Gone, stay. A row that
// moved several times is followed to the end. A nil Remap moves nothing.
func (r *Remap) Apply(addresses []uint64) {
	if r == nil {
		return
	}
	for i, address := range addresses {
		for source := r.sources.at(uint32(address >> 32)); source.moved; source = r.sources.at(uint32(address >> 32)) {
			address = source.follow(uint32(address))
		}
		addresses[i] = address
	}
}

func (s *remapSource) follow(offset uint32) uint64 {
	if offset >= s.Rows || s.Dead.Has(offset) {
		return Gone
	}
	position, targets := s.position+int64(offset-s.Dead.Before(offset)), s.targets
	target := &targets[0]
	if position >= target.end {
		target = &targets[sort.Search(len(targets), func(i int) bool { return targets[i].end > position })]
	}
	return Address(target.fragment, uint32(position-target.start))
}
