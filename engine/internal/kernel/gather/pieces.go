package gather

import (
	"unsafe"

	"lance_go/engine/internal/kernel/cpu"
)

// Piece is some bytes of one of several sources. The assembly knows this layout.
type Piece struct {
	Start int // plus Source of any source but the first
	Size  int
}

const sourceShift = 40

// Source is what a Piece adds to its Start to lie in source i.
func Source(i int) int { return i << sourceShift }

// Pieces appends pieces to out, which has the room for them. It may overwrite what room follows them. It is quickest
// where mem.Slack follows each piece, both there and in its source.
func Pieces(out []byte, sources [][]byte, pieces []Piece) []byte {
	for len(pieces) > 0 {
		if room := out[len(out):cap(out)]; cpu.AVX2 {
			left, roomLeft := gatherPieces(unsafe.SliceData(room), len(room), &sources[0], len(sources),
				&pieces[0].Start, len(pieces))
			out, pieces = out[:cap(out)-roomLeft], pieces[len(pieces)-left:]
			if left == 0 {
				break
			}
		}
		source, start := sources[pieces[0].Start>>sourceShift], pieces[0].Start&(1<<sourceShift-1)
		out, pieces = append(out, source[start:][:pieces[0].Size]...), pieces[1:]
	}
	return out
}
