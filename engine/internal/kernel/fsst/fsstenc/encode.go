package fsstenc

import (
	"bytes"
	"encoding/binary"
	"sort"

	"lance_go/engine/internal/kernel/cpu"
	"lance_go/engine/internal/mem"
)

const (
	// Each match waits for the one before it, so several stretches are encoded side by side.
	laneCount = 5
	// Assembly cannot be preempted, which bounds the text of a call. One for few steps is not worth making.
	leastSteps, mostBytes    = 4, 4 << 20
	vectorBytes, joinOverrun = 32, 64
)

// lane is a cursor in one stretch. The assembly knows this layout.
type lane struct {
	at  int // in the text
	out int // in the codes
}

// Room is how much room Encode needs for text of some size.
func Room(size int) int { return 2*size + vectorBytes }

// Encode compresses the values text[offsets[i]:offsets[i+1]], appends them to out, which must have Room
// and stay under 4 GiB, and sets ends[i] to out's length after each.
func (t *Table) Encode(out []byte, ends []uint32, text []byte, offsets []uint32) []byte {
	ends = ends[:len(offsets)-1]
	all := text[offsets[0]:offsets[len(ends)]]
	filled, codes := len(out), out[:len(out)+Room(len(all))]
	if cpu.AVX2 && len(all) > 0 && len(all)+len(ends) <= mostBytes && bytes.IndexByte(all, separator) < 0 {
		t.encodeJoined(codes, filled, ends, text, offsets)
		return codes[:ends[len(ends)-1]]
	}
	for i := range ends {
		for at, end := int(offsets[i]), int(offsets[i+1]); at < end; {
			found := t.matchData(wordAt(text, at, end))
			binary.LittleEndian.PutUint16(codes[filled:], uint16(found))
			at, filled = at+found.read(), filled+found.written()
		}
		ends[i] = uint32(filled)
	}
	return codes[:filled]
}

// encodeJoined spares the inner loop all knowledge of values: it puts a separator after each, encodes
// the whole, and cuts that at the separator's code.
func (t *Table) encodeJoined(out []byte, filled int, ends []uint32, text []byte, offsets []uint32) {
	size := int(offsets[len(ends)]-offsets[0]) + len(ends)
	joined, codes := mem.Alloc(size), mem.Alloc(2*size+2*laneCount)
	defer mem.Free(joined)
	defer mem.Free(codes)
	starts := join(joined, text, offsets)
	lanes := [laneCount]lane(starts[:])
	for {
		steps := size
		for i, l := range lanes {
			steps = min(steps, (starts[i+1].at-l.at)/maxLength)
		}
		if steps < leastSteps {
			break
		}
		encodeLanes(&t.longBytes[0], &codes[0], &joined[0], &lanes[0].at, steps)
	}
	used := 0
	for i, l := range lanes {
		for end := starts[i+1].at; l.at < end; {
			found := t.match(wordAt(joined, l.at, end))
			binary.LittleEndian.PutUint16(codes[l.out:], uint16(found))
			l = lane{l.at + found.read(), l.out + found.written()}
		}
		used += copy(codes[used:], codes[starts[i].out:l.out])
	}
	separate(&out[0], filled, &codes[0], &ends[0], len(ends))
}

// join writes the values with a separator after each, and returns where each lane starts, and the end.
// A lane starts with a value, so that the result does not depend on the lanes.
func join(joined, text []byte, offsets []uint32) (starts [laneCount + 1]lane) {
	// The text may be the user's, with nothing after it, so the assembly leaves out its last values.
	safe := sort.Search(len(offsets)-1, func(i int) bool { return int(offsets[i+1])+joinOverrun > len(text) })
	if safe > 0 {
		joinValues(&joined[:len(joined)+joinOverrun][0], &text[0], &offsets[0], safe)
	}
	filled := joined[:int(offsets[safe]-offsets[0])+safe]
	for i := safe; i < len(offsets)-1; i++ {
		filled = append(append(filled, text[offsets[i]:offsets[i+1]]...), separator)
	}
	for i := 1; i <= laneCount; i++ {
		at := max(len(joined)*i/laneCount-1, 0)
		at += bytes.IndexByte(joined[at:], separator) + 1
		starts[i] = lane{at, 2 * (at + i)}
	}
	return starts
}
