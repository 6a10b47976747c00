package rowid

import (
	"math"
	"math/bits"
	"slices"
)

// Gone stands for the id of a row that no longer counts. No Mask but nil allows it.
const Gone = math.MaxUint64

// Mask says which of the ids in an index count: addresses or stable ids, as the index holds them. It is
// immutable. Nil allows everything, and the zero Mask nothing.
type Mask struct {
	parts   fragmentMap[maskPart] // by the high half of an id
	allowed int64
}

// maskPart is the verdict on the ids with one high half. Its zero value allows none.
type maskPart struct {
	first, count uint32   // only the low halves in this range can be allowed
	words        []uint64 // a bit for each from first on; bits past the end are clear
	denies       uint64   // 1 if a set bit denies an id, 0 if it allows it
}

// Allows reports whether the row with that id counts.
func (m *Mask) Allows(id uint64) bool { return m == nil || m.has(id) }

func (m *Mask) has(id uint64) bool {
	part := m.parts.at(uint32(id >> 32))
	at := uint32(id) - part.first
	if at >= part.count {
		return false
	}
	if int(at/64) >= len(part.words) {
		return part.denies != 0
	}
	return part.words[at/64]>>(at%64)&1 != part.denies
}

// AllowsAllUpTo reports whether the mask is known to allow an id, and all lower ones with the same high half.
func (m *Mask) AllowsAllUpTo(id uint64) bool {
	if m == nil {
		return true
	}
	part := m.parts.at(uint32(id >> 32))
	return part.denies != 0 && len(part.words) == 0 && uint32(id) < part.count
}

// Len is the number of ids allowed. For nil it is the largest int64.
func (m *Mask) Len() int64 {
	if m == nil {
		return math.MaxInt64
	}
	return m.allowed
}

// Keep moves the allowed ids to the front, in order, and returns them.
func (m *Mask) Keep(ids []uint64) []uint64 {
	if m == nil {
		return ids
	}
	count := 0
	for _, id := range ids {
		ids[count] = id
		count += oneIf(m.has(id))
	}
	return ids[:count]
}

// AppendAllowed appends the position of each allowed id, counted from first. The mask is not nil.
func (m *Mask) AppendAllowed(positions []uint32, ids []uint64, first uint32) []uint32 {
	var part maskPart
	high := uint64(1) << 32 // of no id
	for some := range slices.Chunk(ids, 64) {
		var allowed uint64 // Bits cost no branch that the ids could mislead.
		for i, id := range some {
			if id>>32 != high {
				high, part = id>>32, *m.parts.at(uint32(id >> 32))
			}
			verdict, at := part.denies, uint32(id)-part.first
			if int(at/64) < len(part.words) {
				verdict ^= part.words[at/64] >> (at % 64) & 1
			}
			allowed |= verdict & uint64(oneIf(at < part.count)) << (i & 63)
		}
		for ; allowed != 0; allowed &= allowed - 1 {
			positions = append(positions, first+uint32(bits.TrailingZeros64(allowed)))
		}
		first += 64
	}
	return positions
}

// Erase replaces the ids that are not allowed by Gone.
func (m *Mask) Erase(ids []uint64) {
	if m == nil {
		return
	}
	for i, id := range ids {
		part := m.parts.at(uint32(id >> 32))
		verdict, at := part.denies, uint32(id)-part.first
		if int(at/64) < len(part.words) {
			verdict ^= part.words[at/64] >> (at % 64) & 1
		}
		ids[i] = id | (verdict&uint64(oneIf(at < part.count)) - 1) // Gone has every bit set.
	}
}

// Extent is a fragment's size and its dead rows.
type Extent struct {
	Fragment uint32
	Rows     uint32 // physical
	Dead     *Deletions
}

// MaskOfLive allows the addresses of the live rows of some fragments. It costs nothing by the row.
func MaskOfLive(fragments []Extent) *Mask {
	mask := &Mask{}
	for _, f := range fragments {
		*mask.parts.slot(f.Fragment) = maskPart{count: f.Rows, words: f.Dead.Words(), denies: 1}
		mask.allowed += int64(f.Rows) - f.Dead.Len()
	}
	return mask
}

// MaskOfSelection allows the addresses of some rows.
func MaskOfSelection(rows Selection) *Mask {
	mask := &Mask{allowed: rows.Len()}
	for _, selected := range rows {
		first := selected.Offsets[0]
		count := selected.Offsets[len(selected.Offsets)-1] - first + 1
		words := make([]uint64, count/64+1)
		for _, offset := range selected.Offsets {
			words[(offset-first)/64] |= 1 << ((offset - first) % 64)
		}
		*mask.parts.slot(selected.Fragment) = maskPart{first: first, count: count, words: words}
	}
	return mask
}

// Add allows more ids, none of them twice. It is for building a mask of stable ids from the zero Mask,
// and costs a bit for every id up to the highest.
func (m *Mask) Add(ids []uint64) {
	m.allowed += int64(len(ids))
	var part *maskPart
	for i, id := range ids {
		if i == 0 || id>>32 != ids[i-1]>>32 {
			part = m.parts.slot(uint32(id >> 32))
			part.count = math.MaxUint32
		}
		word := int(uint32(id) / 64)
		if word >= len(part.words) {
			part.words = slices.Grow(part.words, word+1-len(part.words))
			part.words = part.words[:cap(part.words)]
		}
		part.words[word] |= 1 << (id % 64)
	}
}

// fragmentMap is a map from fragment ids that is an array for those near the first one put in.
type fragmentMap[V any] struct {
	first  uint32
	near   []V
	far    map[uint32]*V
	absent V
}

const nearFragments = 1 << 16

// at returns the value of a fragment, or a zero value. Neither may be changed.
func (m *fragmentMap[V]) at(fragment uint32) *V {
	if i := int(fragment - m.first); i < len(m.near) {
		return &m.near[i]
	}
	if value := m.far[fragment]; value != nil {
		return value
	}
	return &m.absent
}

// slot returns where to put the value of a fragment. It is valid until the next call.
func (m *fragmentMap[V]) slot(fragment uint32) *V {
	if m.near == nil {
		m.first = fragment
	}
	if i := int(fragment - m.first); i < nearFragments {
		if i >= len(m.near) {
			m.near = append(m.near, make([]V, i+1-len(m.near))...)
		}
		return &m.near[i]
	}
	if m.far == nil {
		m.far = map[uint32]*V{}
	}
	if m.far[fragment] == nil {
		m.far[fragment] = new(V)
	}
	return m.far[fragment]
}
