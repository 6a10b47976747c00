package query

import (
	"slices"
	"sync/atomic"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/fragment"
	"lance_go/engine/internal/table"
)

// openFragment is a fragment that the first of its pieces opens, and the last closes.
type openFragment struct {
	*table.Fragment
	fragment.Shared
	options fragment.Options
	skips   bool                             // its zones are worth a look
	kept    atomic.Pointer[encoding.Extents] // the rows that they leave, once it is open, unless that is all
}

// piece is the rows that one job of a scan reads.
type piece struct {
	*openFragment
	start, end int64    // among the fragment's live rows, or in picks
	picks      []uint32 // nil without candidates
	stages     []stage
	alone      bool // the scan has no other piece
}

func (p *piece) rows() int64 { return p.end - p.start }

// cutter cuts a scan into pieces of whole batches. A piece is as large as suits a core's cache, by
// what rows have turned out to weigh.
type cutter struct {
	*scanNode
	known               candidates
	whole, residual     []stage
	zoneTest            *zoneTest // comes with whole, unless zones cannot help
	remaining           []*table.Fragment
	left                window // of the rows from the next fragment on
	rest                piece  // of the current fragment
	opened              []*openFragment
	fixedBytes          int64
	exact               bool // rows weigh just fixedBytes
	seenBytes, mostRows atomic.Int64
}

const (
	localPieceBytes, remotePieceBytes = 2 << 20, 8 << 20
	mostPieceRows                     = 1 << 17
	// Scattered rows cost a chunk each, so fewer of them make a piece.
	scatteredPieceRows = 2048
)

func newCutter(scan *scanNode, fragments []*table.Fragment, known candidates) *cutter {
	c := &cutter{scanNode: scan, known: known, remaining: fragments, left: scan.window}
	if known.lookup != nil {
		c.residual = c.stages(known.lookup.residual)
	}
	c.fixedBytes, c.exact = fixedWidth(c.reads)
	if c.exact {
		c.mostRows.Store(mostPieceRows)
	} else if c.snapshot.Remote() { // Each piece costs a request, so even the first ones are larger.
		c.mostRows.Store(4 * c.batchRows)
	}
	return c
}

// enter moves on to the next fragment that has rows to read.
func (c *cutter) enter() bool {
	if c.rest.openFragment != nil {
		c.rest.Leave()
		c.rest = piece{}
	}
	for c.rest.rows() == 0 {
		if len(c.remaining) == 0 || c.left.fetch == 0 {
			return false
		}
		c.rest, c.remaining = c.allOf(c.remaining[0]), c.remaining[1:]
	}
	c.rest.Join(1)
	for len(c.opened) > 0 && c.opened[0].Unused() { // These have closed themselves.
		c.opened = c.opened[1:]
	}
	c.opened = append(c.opened, c.rest.openFragment)
	return true
}

// allOf returns all that is to be read of the next fragment as one piece, which is zero if that is nothing.
func (c *cutter) allOf(f *table.Fragment) piece {
	picks, listed, lookedUp := c.known.of(f)
	next, rows := piece{picks: picks, stages: c.residual}, f.LiveRows
	if listed {
		rows = int64(len(picks))
	} else if c.withDeleted {
		rows = f.PhysicalRows
	}
	next.start, next.end = c.left.take(rows)
	if next.rows() == 0 {
		return piece{}
	}
	if !lookedUp {
		if c.whole == nil && c.filter != nil {
			filter, room := c.filter.WithImplied(), mostZoneTests
			c.whole, c.zoneTest = c.stages(filter), c.scope.zoneTestOf(filter, &room)
		}
		next.stages = c.whole
	}
	next.openFragment = &openFragment{Fragment: f, options: c.options(), skips: !listed && c.zoneTest != nil}
	next.options.Sparse = listed && 8*next.rows() < f.PhysicalRows
	next.options.Filtered = c.filter != nil
	next.options.AllRows = c.filter == nil && next.rows() >= f.LiveRows && c.pieceBytes() == remotePieceBytes
	return next
}

// close closes what the pieces that never ran would have.
func (c *cutter) close() {
	for _, f := range c.opened {
		f.Close()
	}
}

func (c *cutter) pieceBytes() int64 {
	if c.snapshot.Remote() {
		return min(remotePieceBytes, c.aheadBytes/2+1)
	}
	return min(localPieceBytes, c.aheadBytes/2+1)
}

// rowBytes guesses what a row of the current fragment weighs.
func (c *cutter) rowBytes() int64 {
	if seen := c.seenBytes.Load(); c.exact || seen > 0 {
		return max(c.fixedBytes, seen, 1)
	}
	return max(c.fixedBytes, storedRowBytes(c.rest.Fragment), 1)
}

func storedRowBytes(f *table.Fragment) (bytes int64) {
	for _, file := range f.Wire.Files {
		bytes += int64(min(file.Size, 1<<50))
	}
	return bytes / max(f.PhysicalRows, 1)
}

// observe learns from a piece that has been read. Pieces grow gently, since rows may yet get heavier.
func (c *cutter) observe(rows, rowBytes int64) {
	if !c.exact {
		c.seenBytes.Store(max(rowBytes, c.seenBytes.Load()*3/4))
		c.mostRows.Store(min(max(4*rows, c.mostRows.Load()), mostPieceRows))
	}
}

// leadingDense counts the first picks that lie so close together that they share their chunks, as a zone's rows do.
func leadingDense(picks []uint32) (count int) {
	const stretch = 512
	for some := range slices.Chunk(picks, stretch) {
		if some[len(some)-1]-some[0] >= 2*stretch {
			break
		}
		count += len(some)
	}
	return count
}

// next returns a piece, which must leave its reader, and a guess at its bytes.
func (c *cutter) next() (cut piece, bytes int64, ok bool) {
	first := c.opened == nil
	c.skipAhead()
	if c.rest.rows() == 0 && !c.enter() {
		return piece{}, 0, false
	}
	rowBytes, batch := c.rowBytes(), c.batchRows
	if c.batchBytes > 0 {
		batch = min(batch, max(c.batchBytes/rowBytes, 1))
	} else if c.ceiling > 0 && batch > c.ceiling/rowBytes {
		batch = max(c.ceiling/fragment.SplitShare/2/rowBytes, 1)
	}
	rows := max(min(c.pieceBytes()/rowBytes, c.mostRows.Load())/batch, 1) * batch
	if c.rest.options.Sparse {
		picks := c.rest.picks[c.rest.start:min(c.rest.start+rows, c.rest.end)]
		rows = min(rows, max(scatteredPieceRows, int64(leadingDense(picks))))
	}
	cut = c.rest
	cut.end = min(cut.start+rows, cut.end)
	cut.Join(1)
	c.rest.start = cut.end
	cut.alone = first && c.rest.rows() == 0 && (len(c.remaining) == 0 || c.left.fetch == 0)
	return cut, cut.rows() * rowBytes, true
}
