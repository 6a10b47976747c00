package fragment

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file"
	"lance_go/engine/internal/kernel/radix"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
)

const (
	// BriefValues is how many values cost about as much to read as waking a core does.
	BriefValues = 128
	// Copying this much costs as much as reading one more value.
	bytesPerRead = 8 << 10
	// So many runs are read a column at a time, and so have their files open together.
	openRuns = 8
)

// Take reads rows by address, in any order and with repeats. It sorts them into ascending runs, reads each column
// of a run in one request, and puts the rows back in the order asked for.
type Take struct {
	Fields []*schema.Field
	// Open opens the fields of one fragment.
	Open     func(ctx context.Context, fragment uint32) (Columns, error)
	Remote   bool  // each read waits for a reply
	Places   bool  // the files can read wide values straight to their places in the result
	RowBytes int64 // a guess, or 0
}

// TakeFrom returns a Take from a table. Find gives the fragment with an id, or nil.
func TakeFrom(snapshot *table.Snapshot, find func(id uint32) *table.Fragment, fields []*schema.Field, options Options) Take {
	options.Sparse = true
	open := func(ctx context.Context, id uint32) (Columns, error) {
		found := find(id)
		if found == nil {
			return nil, errs.OutOfRange.Errorf("a row address is in fragment %d, which does not exist", id)
		}
		return Open(ctx, snapshot, found, fields, options)
	}
	format, err := schema.ParseFormat(snapshot.FileVersion())
	return Take{Fields: fields, Open: open, Remote: snapshot.Remote(), Places: err == nil && format != schema.Format20}
}

// TakeFromFile returns a Take from a lone file, whose addresses are the positions of its rows.
func TakeFromFile(ctx context.Context, from *file.Reader, names []string) (Take, error) {
	chosen, opened, err := from.OpenFields(ctx, names)
	if err != nil {
		return Take{}, err
	}
	open := func(context.Context, uint32) (Columns, error) { return fileColumns(opened), nil }
	return Take{Fields: chosen.Fields, Open: open, Places: from.Format() != schema.Format20}, nil
}

type fileColumns []encoding.Field

func (f fileColumns) Column(ctx context.Context, i int, rows encoding.Rows, keepCodes bool) (arrow.Array, error) {
	data, err := f[i].Read(ctx, rows, keepCodes)
	if err != nil {
		return nil, err
	}
	return column.Adopt(data), nil
}

func (f fileColumns) Place(ctx context.Context, i int, rows encoding.Rows, out []byte, slots []uint32) (bool, error) {
	if placer, ok := f[i].(encoding.Placer); ok {
		return placer.Place(ctx, rows, out, slots)
	}
	return false, nil
}

func (fileColumns) Close() {}

// stepper is sched.Each or sched.InTurn.
type stepper func(context.Context, int, sched.Step) error

// Read returns an owned array for each field. There must be at least one address.
func (t *Take) Read(ctx context.Context, addresses []uint64) ([]arrow.Array, error) {
	rows, fields := len(addresses), len(t.Fields)
	each, most := stepper(sched.InTurn), rows
	if weight := 1 + int(t.RowBytes/bytesPerRead)/max(fields, 1); rows*fields*weight >= BriefValues {
		// A few steps a core even out their ends.
		each, most = sched.Each, max(rows*fields/(4*sched.Threads()), BriefValues/4/weight, 1)
	}
	if t.Remote {
		most = rows
	}
	runs, places, inOrder := runsOf(addresses, most, fields)
	asRead := inOrder && len(runs) == 1
	parts, directs := make([]arrow.Array, fields*len(runs)), make([]direct, fields)
	defer func() {
		for _, d := range directs {
			d.free()
		}
		for _, r := range runs {
			r.Close()
		}
	}()
	for i := 0; i < fields && !asRead && t.Places; i++ {
		directs[i] = directFor(t.Fields[i].Type, rows)
	}
	err := t.readRuns(ctx, each, runs, parts, directs)
	if err == nil && asRead {
		return parts, nil
	}
	defer column.Release(parts)
	if err != nil {
		return nil, err
	}
	if rows*fields < 24*BriefValues {
		each = sched.InTurn
	}
	columns, joinedRows := make([]arrow.Array, fields), sync.OnceValue(func() []uint32 { return rowsOnceJoined(runs, places) })
	err = each(ctx, fields, func(_ context.Context, i int) (err error) {
		own := parts[i*len(runs):][:len(runs)]
		switch whole := !slices.Contains(own, nil); {
		case whole && inOrder:
			columns[i], err = column.Concat(own)
		case whole && worthJoining(own, rows):
			columns[i], err = takeJoined(own, joinedRows())
		default:
			columns[i], err = directs[i].gather(runs, own, places)
		}
		return err
	})
	if err != nil {
		column.Release(columns)
		return nil, err
	}
	return columns, nil
}

// worthJoining reports whether so many rows are taken quicker from one array than from its parts, copy and all.
func worthJoining(parts []arrow.Array, rows int) bool {
	const fewestRows, widestRow = 128, 64
	if rows < fewestRows {
		return false
	}
	var bytes int64
	for _, part := range parts {
		bytes += column.Share(part)
	}
	return bytes <= widestRow*int64(rows)
}

// rowsOnceJoined counts some places through the runs, one after the other.
func rowsOnceJoined(runs []run, places []column.Pick) []uint32 {
	firsts, rows := make([]uint32, len(runs)+1), make([]uint32, len(places))
	for i, r := range runs {
		firsts[i+1] = firsts[i] + uint32(len(r.offsets))
	}
	for i, place := range places {
		rows[i] = firsts[place.Array] + place.Row
	}
	return rows
}

func takeJoined(parts []arrow.Array, rows []uint32) (arrow.Array, error) {
	taken, err := column.TakeAcross(parts, [][]uint32{rows})
	if err != nil {
		return nil, err
	}
	return taken[0], nil
}

// run is ascending rows of one fragment.
type run struct {
	*Shared
	fragment uint32
	offsets  []uint32
	slots    []uint32 // for each, a place among the rows asked for
}

// runsOf sorts addresses into runs of at most `most` rows, and says where each address went.
// They are in order if the runs, one after the other, are the rows asked for.
func runsOf(addresses []uint64, most, usersEach int) (runs []run, places []column.Pick, inOrder bool) {
	inOrder = true
	for i := 1; i < len(addresses) && inOrder; i++ {
		inOrder = addresses[i-1] < addresses[i]
	}
	offsets, slots := make([]uint32, 0, len(addresses)), make([]uint32, 0, len(addresses))
	places, sorted := make([]column.Pick, len(addresses)), ascending(addresses, inOrder)
	defer mem.FreeOf(sorted)
	for len(sorted) > 0 {
		next := run{Shared: &Shared{}, fragment: uint32(addresses[sorted[0]] >> 32)}
		if len(runs) > 0 && runs[len(runs)-1].fragment == next.fragment {
			next.Shared = runs[len(runs)-1].Shared
		}
		for ; len(sorted) > 0; sorted = sorted[1:] {
			at := sorted[0]
			id, offset := rowid.Split(addresses[at])
			repeats := len(offsets) > 0 && offset == offsets[len(offsets)-1]
			if id != next.fragment || len(offsets) == most && !repeats {
				break
			}
			if !repeats {
				offsets, slots = append(offsets, offset), append(slots, uint32(at))
			}
			places[at] = column.Pick{Array: uint32(len(runs)), Row: uint32(len(offsets) - 1)}
		}
		next.offsets, next.slots, offsets, slots = offsets, slots, offsets[len(offsets):], slots[len(slots):]
		next.Join(usersEach)
		runs = append(runs, next)
	}
	return runs, places, inOrder
}

// ascending returns the indices of some addresses, in the order of those, in a pooled block.
func ascending(addresses []uint64, inOrder bool) []uint64 {
	order := mem.AllocOf[uint64](len(addresses))
	var used uint64
	for i, address := range addresses {
		order[i], used = uint64(i), used|address
	}
	indexBits, offsetBits := bits.Len(uint(len(addresses))), bits.Len32(uint32(used))
	switch keyBits := bits.Len64(used>>32) + offsetBits; {
	case inOrder:
	case keyBits+indexBits > 64:
		slices.SortFunc(order, func(a, b uint64) int { return cmp.Compare(addresses[a], addresses[b]) })
	default: // An address without its unused bits shares a word with its index.
		for i, address := range addresses {
			order[i] |= (address>>32<<offsetBits | address&math.MaxUint32) << indexBits
		}
		spare := mem.AllocOf[uint64](len(order))
		defer mem.FreeOf(spare)
		radix.Sort(order, spare, (1<<keyBits-1)<<indexBits)
		for i := range order {
			order[i] &= 1<<indexBits - 1
		}
	}
	return order
}

// readRuns reads each field of each run: to its places if it can, and otherwise to parts, which go by field.
func (t *Take) readRuns(ctx context.Context, each stepper, runs []run, parts []arrow.Array, directs []direct) error {
	order, group := costliestFirst(t.Fields), openRuns
	if t.Remote { // A file's columns share requests if they are asked for together. Each core still opens its own file.
		group = min(sched.Threads(), openRuns)
	}
	open := t.Open
	return each(ctx, len(parts), func(ctx context.Context, step int) error {
		first := step / (group * len(order)) * group
		step, together := step-first*len(order), min(group, len(runs)-first)
		at, field := first+step%together, order[step/together]
		r := &runs[at]
		defer r.Leave()
		reader, err := r.Get(ctx, func() (Columns, error) { return open(ctx, r.fragment) })
		picked, placed := encoding.Picked(r.offsets, 0), false
		if d := directs[field]; err == nil && d.Builder != nil {
			placed, err = reader.Place(ctx, field, picked, d.Data, r.slots)
		}
		if err == nil && !placed {
			parts[field*len(runs)+at], err = reader.Column(ctx, field, picked, false)
		}
		return err
	})
}

// costliestFirst orders the fields so that the cores end together, on cheap ones.
func costliestFirst(fields []*schema.Field) []int {
	order := make([]int, len(fields))
	front, back := 0, len(fields)
	for i, field := range slices.Backward(fields) {
		if bits, fixed := schema.FixedBits(field.Type); fixed && bits <= 128 {
			back--
			order[back] = i
		} else {
			order[front] = i
			front++
		}
	}
	return order
}
