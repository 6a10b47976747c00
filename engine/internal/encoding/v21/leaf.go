package v21

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/encoding/codec"
	"lance_go/engine/internal/encoding/values"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
)

// leaf reads one column.
type leaf struct {
	*encoding.Column
	field        *schema.Field
	isList       []bool // by layer
	scale        int    // the column's rows for each of the table's: fixed-size lists of structs are flattened
	givesOffsets bool   // to a list above it

	lastPage  atomic.Pointer[page] // spares a scan the cache, which may be off
	slotBytes atomic.Int64         // what 1024 variable-width values took last time
}

const (
	// So many stored bytes are read and then decoded, while they are still in the core's own cache.
	runBytes = 192 << 10
	// Where decoding costs far more, a run is large instead: it shows early what its rows come to, and feeds every core.
	costlyRunBytes = 32 << 20
	// Decoders reserve for their worst case, a piece at a time.
	decoderHeadroom = 20 << 10
)

// page prepares a page, of which some rows are about to be read.
func (l *leaf) page(ctx context.Context, number int, rows encoding.Rows) (*page, error) {
	if last := l.lastPage.Load(); last != nil && last.number == number {
		return last, nil
	}
	p, err := encoding.Prepared(ctx, l.Column, l.PageKey(number), func() (*page, int64, error) {
		kind := l.field.Type
		if coded, ok := kind.(*arrow.DictionaryType); ok {
			kind = coded.ValueType
		}
		p, err := loadPage(ctx, l.Column, &l.Pages[number], kind, rows)
		if err != nil {
			return nil, 0, err
		}
		p.number = number
		return p, int64(p.heldBytes), nil
	})
	if err == nil {
		l.lastPage.Store(p)
	}
	return p, err
}

// findParts sets out.parts. The loads of several pages overlap when they wait for I/O.
func (l *leaf) findParts(ctx context.Context, out *output, rows encoding.Rows) (err error) {
	if err := l.Check(rows); err != nil {
		return err
	}
	out.source = l.Source(rows)
	for number, inside := range l.Split(rows) {
		out.parts = append(out.parts, part{number: number, rows: inside})
	}
	parts := out.parts
	if len(parts) == 1 {
		parts[0].page, err = l.page(ctx, parts[0].number, parts[0].rows)
		return err
	}
	// A loaded page holds its dictionary or its levels, which fewer rows would need fewer of.
	var held atomic.Int64
	most := int64(values.AllowanceOf(ctx).Left())
	return sched.InTurn(ctx, len(parts), func(ctx context.Context, i int) (err error) {
		parts[i].page, err = l.page(ctx, parts[i].number, parts[i].rows)
		if err == nil && i > 1 && held.Add(int64(parts[i].page.heldBytes)) > most/2 {
			return values.ErrTooLarge
		}
		return err
	})
}

func (l *leaf) read(ctx context.Context, out *output, rows encoding.Rows, keepCodes bool) (err error) {
	if l.scale > 1 {
		var ok bool
		if rows, ok = rows.Scaled(l.scale).Rows(); !ok {
			return values.ErrTooLarge
		}
	}
	if err := l.findParts(ctx, out, rows); err != nil {
		return err
	}
	if keepCodes {
		out.sieving = codec.SievingOf(ctx)
	}
	allowance := values.AllowanceOf(ctx)
	if err := l.prepare(out, allowance, keepCodes); err != nil {
		return err
	}
	if out.allPlain(out.values.Bits) && !out.values.IsCoded() {
		err = l.readPlain(ctx, out, rows.Len())
	} else {
		err = l.readInRuns(ctx, out)
	}
	if err != nil {
		return err
	}
	if out.values.IsVariable() && out.values.Count > 0 {
		l.slotBytes.Store(int64(len(out.values.Data) * 1024 / out.values.Count))
	}
	return allowance.Spend(out.values.Bytes())
}

// prepare makes the builders, with room for what the parts are likely to hold.
func (l *leaf) prepare(out *output, allowance *values.Allowance, keepCodes bool) error {
	parts := out.parts
	var slots, stored float64
	for i := range parts {
		share := float64(parts[i].rows.Len()) / float64(parts[i].page.rows)
		slots, stored = slots+share*float64(parts[i].page.slots), stored+share*float64(parts[i].page.dataBytes)
	}
	bits, _ := schema.FixedBits(l.field.Type)
	if max(stored, slots*float64(bits)/8) > float64(allowance.Left()) {
		return values.ErrTooLarge
	}
	if len(l.isList) > 1 {
		slots *= 1.03
	}
	kind, expected := l.field.Type, int(slots+0.5)
	keepCodes = keepCodes && (arrow.IsBaseBinary(kind.ID()) || bits >= 32 && !arrow.IsNested(kind.ID())) &&
		codesPay(parts, expected)
	if keepCodes {
		kind = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: kind}
	}
	out.own.Start(kind, expected)
	out.own.Restrict(allowance)
	out.nesting.Start(l.isList)
	out.nesting.OnlyCounts = !l.givesOffsets
	if out.values = &out.own; keepCodes {
		out.values.BorrowEntries()
	}
	if size := max(stored, slots*float64(l.slotBytes.Load())/1024); size > 4096 {
		out.values.Expect(int(1.05*size) + decoderHeadroom)
	}
	return nil
}

// codesPay reports whether the parts have dictionaries that are small beside so many values.
func codesPay(parts []part, slots int) bool {
	entries := 0
	for i := range parts {
		if parts[i].page.dictionary == nil {
			return false
		}
		entries += parts[i].page.dictionary.Count
	}
	const unitingCost = 128 // in values, for each entry
	return len(parts) == 1 && entries <= slots/2 || len(parts) > 1 && entries <= slots/unitingCost
}

// allPlain reports whether every part is of values of so many bits that are stored just as Arrow holds them.
func (o *output) allPlain(bits int) bool {
	for i := range o.parts {
		if p := o.parts[i].page; p.plainBits == 0 || p.plainBits != bits || !o.nesting.Fits(p.shape) {
			return false
		}
	}
	return len(o.parts) > 0
}

func (l *leaf) place(ctx context.Context, rows encoding.Rows, into []byte, slots []uint32) (bool, error) {
	out := newOutput()
	defer out.free()
	out.nesting.Start(l.isList)
	bits, _ := schema.FixedBits(l.field.Type)
	if err := l.findParts(ctx, out, rows); err != nil || !out.allPlain(bits) {
		return false, err
	}
	width := bits / 8
	for _, p := range out.parts {
		for i := range p.rows.Len() {
			start := p.rows.At(i) * width
			out.reads.Wanted.Add(start, start+width)
			out.reads.QueueInto(p.page.plain, into[int(slots[i])*width:])
		}
		slots = slots[p.rows.Len():]
	}
	return true, l.runReads(ctx, out)
}

// readPlain reads straight into the array's buffer.
func (l *leaf) readPlain(ctx context.Context, out *output, rows int) error {
	room, width := out.values.Grow(rows), out.values.Bits/8
	for _, p := range out.parts {
		out.reads.Wanted.AddScaled(p.rows, width)
		out.reads.QueueInto(p.page.plain, room)
		room = room[p.rows.Len()*width:]
	}
	out.nesting.Slots += rows
	return l.runReads(ctx, out)
}

func (l *leaf) runReads(ctx context.Context, out *output) error {
	if l.Remote {
		return out.reads.Run(ctx, out.source)
	}
	return out.reads.RunOnCores(ctx, out.source)
}

// readInRuns cuts and joins the parts to runs of about runBytes. On a remote store all are one run.
func (l *leaf) readInRuns(ctx context.Context, out *output) error {
	room := runBytes
	for _, p := range out.parts {
		rowBytes := p.page.fetchedRowBytes(p.rows)
		for rest := p.rows; rest.Len() > 0; {
			if room < rowBytes && !l.Remote && len(out.run) > 0 {
				if err := cmp.Or(l.readRun(ctx, out), ctx.Err()); err != nil {
					return err
				}
				if room = runBytes; out.costly {
					room = costlyRunBytes
				}
			}
			count := rest.Len()
			if count > (room+runBytes/2)/rowBytes && !l.Remote {
				count = max(room/rowBytes, 1)
			}
			out.run = append(out.run, part{page: p.page, rows: rest.Slice(0, count)})
			rest, room = rest.Slice(count, rest.Len()), room-count*rowBytes
		}
	}
	return l.readRun(ctx, out)
}

// fetchedRowBytes guesses how much is read for each of some rows. Those that lie near each other bring all between.
func (p *page) fetchedRowBytes(rows encoding.Rows) int {
	const usualChunk = 4 << 10
	stored := p.dataBytes/p.rows + 1
	if all := p.dataBytes * (rows.End() - rows.Start()) / p.rows / rows.Len(); all < usualChunk/8 {
		return max(stored, all)
	}
	return stored
}

// readRun reads the parts of a run together, and decodes them.
func (l *leaf) readRun(ctx context.Context, out *output) error {
	run := out.run
	out.run = run[:0]
	err := l.fetch(ctx, out, run)
	for i := 0; i < len(run) && err == nil; i++ {
		err = run[i].page.append(out, &run[i])
		if err == nil && (i == len(run)-1 || !run[i+1].page.defers) {
			err = out.finishDeferred(ctx)
		}
	}
	for i := range run {
		mem.Free(run[i].index)
		mem.Free(run[i].fetched)
	}
	clear(run)
	clear(out.visits)
	out.visits = out.visits[:0]
	return err
}

func (l *leaf) fetch(ctx context.Context, out *output, run []part) error {
	indexSource := out.source
	for i := range run {
		if err := run[i].page.queueIndex(out, &run[i]); err != nil {
			return err
		}
		if run[i].wholeIndex != nil { // It is kept.
			indexSource = l.Object
		}
	}
	if err := out.reads.Run(ctx, indexSource); err != nil {
		return err
	}
	for i := range run {
		if err := run[i].page.queue(out, &run[i]); err != nil {
			return err
		}
	}
	return l.runReads(ctx, out)
}
