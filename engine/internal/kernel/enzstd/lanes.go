package enzstd

import (
	"math"
	"unsafe"

	"lance_go/engine/internal/mem"
)

// The assembly knows these.
const (
	laneCount  = 8
	hashBits   = 13
	leastMatch = 5
	farthest   = 1 << 16 // offset
	// Kernels load this far to either side of a value, and store as far past what they make.
	slack = 64
)

const mostMatches = MostBytes/leastMatch + 1

// match is a stretch that repeats what lies farthest-back bytes before it. The assembly knows this layout.
type match struct {
	start        uint32
	back, length uint16
}

// lanes is the values that are being searched. A place counts the bytes from the start of this struct, so that one
// register reaches everything. The assembly knows the layout up to the tables.
type lanes struct {
	cursors [laneCount]cursor
	strides [laneCount]uint64 // how far to move on where there is no match
	ends    [laneCount]uint32
	// The low half of the last place that had each hash. All begin at the value's start, so none can lead out of it.
	tables  [laneCount][1 << hashBits]uint16
	texts   [laneCount][slack + MostBytes + slack]byte
	matches [laneCount][mostMatches]match
	resting [farthest + slack]byte
}

// cursor is the places of a lane's next byte and next match.
type cursor struct{ text, match uint32 }

func placeOf[T any](l *lanes, field *T) uint32 {
	return uint32(uintptr(unsafe.Pointer(field)) - uintptr(unsafe.Pointer(l)))
}

func (l *lanes) base() *byte { return (*byte)(unsafe.Pointer(l)) }

func (l *lanes) start(lane int) uint32 { return placeOf(l, &l.texts[lane][slack]) }

func (l *lanes) text(lane int) []byte { return l.texts[lane][slack:][:l.ends[lane]-l.start(lane)] }

// begin gives a lane a copy of a value of two bytes or more.
func (l *lanes) begin(lane int, text []byte) {
	// Every other place is enough, since a match is later lengthened backwards.
	const stride = 2
	start, room := l.start(lane), l.texts[lane][slack:]
	clear(room[copy(room, text):][:slack]) // Or what was there before would sway the last match.
	mem.Fill(l.tables[lane][:], uint16(start))
	l.cursors[lane] = cursor{start + 1, placeOf(l, &l.matches[lane])}
	l.ends[lane], l.strides[lane] = start+uint32(len(text)), stride
}

// rest has a lane stand on a byte that differs from the three that it may be compared with.
func (l *lanes) rest(lane int) {
	l.resting[0], l.resting[1], l.resting[farthest-1], l.resting[farthest] = 0, 0, 0, 1
	place := placeOf(l, &l.resting[farthest])
	mem.Fill(l.tables[lane][:], uint16(place))
	l.cursors[lane] = cursor{place, placeOf(l, &l.matches[lane])}
	l.ends[lane], l.strides[lane] = math.MaxUint32, 0
}

// run returns the first lane to finish. Not all may be resting.
func (l *lanes) run() int { return findMatches(l.base()) }

// found returns the matches of a lane that has finished.
func (l *lanes) found(lane int) []match {
	size := l.cursors[lane].match - placeOf(l, &l.matches[lane])
	matches := l.matches[lane][:size/uint32(unsafe.Sizeof(match{}))]
	if len(matches) > 0 { // The last may have run on past the end.
		last := &matches[len(matches)-1]
		last.length = uint16(min(uint32(last.length), l.ends[lane]-last.start))
		if last.length < leastMatch {
			matches = matches[:len(matches)-1]
		}
	}
	return matches
}
