package query

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/fragment"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
)

// Numbering says what the numbers of rows to take are.
type Numbering int

const (
	// Positions count the live rows of the plan's fragments.
	Positions Numbering = iota
	// Addresses are a fragment's id and an offset. A deleted row is left out.
	Addresses
	// IDs are stable ids if the table has them, or else addresses. An id that no live row has is left out.
	IDs
)

// Take returns rows in the order asked for, repeats too. It heeds only the plan's columns and fragments.
func (p *Plan) Take(ctx context.Context, by Numbering, rows []uint64) *Stream {
	located := &locateNode{plan: p, by: by, rows: slices.Clone(rows)}
	return newStream(ctx, p, "take", func(context.Context) (batchNode, error) { return planner{Plan: p}.fetch(located), nil })
}

// locateNode finds the addresses of rows that the caller has numbered.
type locateNode struct {
	*meter
	plan *Plan
	by   Numbering
	rows []uint64
}

func (n *locateNode) describe() string {
	return fmt.Sprintf("Locate: %s=%d", [...]string{"positions", "addresses", "row_ids"}[n.by], len(n.rows))
}

func (n *locateNode) children() []node { return nil }

func (n *locateNode) hits(ctx context.Context) (hits, error) {
	addresses, err := n.plan.locate(ctx, n.by, n.rows)
	return hits{addresses: addresses}, err
}

// locate turns rows into addresses, in place.
func (p *Plan) locate(ctx context.Context, by Numbering, rows []uint64) ([]uint64, error) {
	switch {
	case by == Positions:
		return rows, p.locatePositions(ctx, rows)
	case by == Addresses || !p.source.Snapshot.StableRowIDs():
		return p.liveAddresses(ctx, rows)
	}
	index, err := p.source.Snapshot.IDIndex(ctx)
	if err != nil {
		return nil, err
	}
	addresses := rows[:0]
	for _, id := range rows {
		if address, live := index.Find(id); live {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

// deletionsOf loads the deletions of the fragments that have any, side by side, and returns them by id.
func (p *Plan) deletionsOf(ctx context.Context, homes []*table.Fragment) (map[uint32]*rowid.Deletions, error) {
	var holed []*table.Fragment
	var dead map[uint32]*rowid.Deletions
	for _, f := range homes {
		if _, listed := dead[f.ID]; f.LiveRows < f.PhysicalRows && !listed {
			if dead == nil {
				dead = map[uint32]*rowid.Deletions{}
			}
			dead[f.ID], holed = nil, append(holed, f)
		}
	}
	loaded := make([]*rowid.Deletions, len(holed))
	err := sched.InTurn(ctx, len(holed), func(ctx context.Context, i int) (err error) {
		loaded[i], err = p.source.Snapshot.Deletions(ctx, holed[i].Wire)
		return err
	})
	for i, f := range holed {
		dead[f.ID] = loaded[i]
	}
	return dead, err
}

func (p *Plan) locatePositions(ctx context.Context, rows []uint64) error {
	firstRow, total := func(i int) int64 { return p.fragments[i].FirstRow }, p.source.Snapshot.LiveRows
	if p.request.Fragments != nil {
		firsts := make([]int64, len(p.fragments)+1)
		for i, f := range p.fragments {
			firsts[i+1] = firsts[i] + f.LiveRows
		}
		firstRow, total = func(i int) int64 { return firsts[i] }, firsts[len(p.fragments)]
	}
	var (
		home         *table.Fragment
		first, count uint64 // of its rows
		holed        []*table.Fragment
	)
	for i, position := range rows {
		if position-first >= count {
			if position >= uint64(total) {
				return errs.OutOfRange.Errorf("the index %d is out of range: there are %d rows", position, total)
			}
			at := sort.Search(len(p.fragments), func(i int) bool { return firstRow(i) > int64(position) }) - 1
			home, first, count = p.fragments[at], uint64(firstRow(at)), uint64(p.fragments[at].LiveRows)
			if home.LiveRows < home.PhysicalRows {
				holed = append(holed, home)
			}
		}
		rows[i] = rowid.Address(home.ID, uint32(position-first))
	}
	dead, err := p.deletionsOf(ctx, holed)
	if err != nil || len(dead) == 0 {
		return err
	}
	for i, row := range rows {
		id, nth := rowid.Split(row)
		rows[i] = rowid.Address(id, dead[id].NthLive(nth))
	}
	return nil
}

// home returns the fragment that has a row at an address, dead or alive, or nil.
func (p *Plan) home(address uint64) *table.Fragment {
	id, offset := rowid.Split(address)
	if f := p.fragment(id); f != nil && int64(offset) < f.PhysicalRows {
		return f
	}
	return nil
}

func (p *Plan) liveAddresses(ctx context.Context, addresses []uint64) ([]uint64, error) {
	homes := make([]*table.Fragment, len(addresses))
	for i, address := range addresses {
		homes[i] = p.home(address)
		if homes[i] == nil {
			id, offset := rowid.Split(address)
			return nil, errs.OutOfRange.Errorf("the row address %d is out of range: there is no row %d in a fragment %d", address, offset, id)
		}
	}
	dead, err := p.deletionsOf(ctx, homes)
	live := addresses[:0]
	for i, address := range addresses {
		if !dead[homes[i].ID].Has(uint32(address)) {
			live = append(live, address)
		}
	}
	return live, err
}

// Blob says where the bytes of one value lie.
type Blob = fragment.Blob

// LocateBlobs finds the values of a blob column in some rows, without reading them.
func LocateBlobs(ctx context.Context, source Source, name string, by Numbering, rows []uint64) (blobs []Blob, err error) {
	p, err := Prepare(ctx, source, Request{Columns: []Column{{Name: name}}, WithRowAddress: true})
	if err != nil {
		return nil, err
	}
	top, path, _ := p.scope.resolve(name)
	field := memberOf(p.scope.fields[top], path)
	if field == nil || schema.BlobDescription(field) == nil {
		return nil, errs.Invalid.Errorf("the column %q is not a blob column", name)
	}
	err = p.Take(ctx, by, rows).Drain(ctx, func(batch arrow.RecordBatch) error {
		addresses := column.Values[uint64](batch.Column(1))
		for start, end := 0, 0; start < len(addresses); start = end {
			for end < len(addresses) && addresses[end]>>32 == addresses[start]>>32 {
				end++
			}
			together := array.NewSlice(batch.Column(0), int64(start), int64(end)).(*array.Struct)
			found, err := fragment.LocateBlobs(ctx, p.source.Snapshot.Table, p.fragment(uint32(addresses[start]>>32)).Wire, field.ID, together)
			together.Release()
			if err != nil {
				return err
			}
			blobs = append(blobs, found...)
		}
		return nil
	})
	return blobs, err
}
