package scalar

import (
	"context"
	"slices"

	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/rowid/rowset"
	"lance_go/engine/internal/sched"
)

// oldSets gives the sets of the bitmap segments that go into a new one, with their ids up to date, in key order.
type oldSets struct {
	cursors          []*setCursor // those that have keys left, by the next one
	nulls, nullLists rowset.Builder
}

// setCursor is a place among the keys of one segment.
type setCursor struct {
	keys  *keys
	at    int
	ready []rowset.Builder // the sets from there on that have been read
	later *sched.Pipeline[[]rowset.Builder]
}

func (o *oldSets) open(ctx context.Context, b *bitmap, segments []index.Old) error {
	for _, old := range segments {
		d, err := b.header(ctx, old.Segment)
		if err != nil {
			return err
		}
		if b.info.OfLists {
			nullLists, err := b.nullLists(ctx, old.Segment)
			if err != nil {
				return old.Blame(err)
			}
			o.nullLists.AddSet(nullLists, old.Translate, old.Keeps)
		}
		count := d.keys.len()
		nulls, err := b.translatedSets(ctx, old, d.rows[count:])
		if err != nil {
			return err
		}
		for i := range nulls {
			o.nulls.Merge(&nulls[i])
		}
		const mostPieces = 64 // Unless parts are large, each costs more to open than to read.
		step := min(count/mostPieces+1, mostPartRows)
		read := func(ctx context.Context, i int) ([]rowset.Builder, error) {
			return b.translatedSets(ctx, old, d.rows[i*step:min((i+1)*step, count)])
		}
		ahead := 2*sched.Threads()/len(segments) + 1
		later := inOrder(ctx, (count+step-1)/step, ahead, read, func([]rowset.Builder) {})
		o.place(ctx, &setCursor{keys: &d.keys, later: later})
	}
	return nil
}

// translatedSets reads some rows of the file, which may come in any order.
func (b *bitmap) translatedSets(ctx context.Context, old index.Old, rows []uint32) ([]rowset.Builder, error) {
	if len(rows) == 0 {
		return nil, nil
	}
	ascending := slices.Sorted(slices.Values(rows))
	stored, err := b.readSets(ctx, old.Segment, encoding.Picked(ascending, 0))
	if err != nil {
		return nil, old.Blame(err)
	}
	sets := make([]rowset.Builder, len(rows))
	for i, row := range rows {
		at, _ := slices.BinarySearch(ascending, row)
		sets[i].AddSet(stored[at], old.Translate, old.Keeps)
	}
	return sets, nil
}

// place lists a cursor by its next key, or closes it if it has none.
func (o *oldSets) place(ctx context.Context, c *setCursor) {
	if c.at == c.keys.len() {
		c.later.Close(ctx)
		return
	}
	at, _ := slices.BinarySearchFunc(o.cursors, c.keys.at(c.at), func(other *setCursor, next key) int {
		return other.keys.at(other.at).compare(next)
	})
	o.cursors = slices.Insert(o.cursors, at, c)
}

// least returns the next key. There must be one.
func (o *oldSets) least() key { return o.cursors[0].keys.at(o.cursors[0].at) }

// moveInto adds the rows of a key to a set. No lower key may be left.
func (o *oldSets) moveInto(ctx context.Context, k key, set *rowset.Builder) (err error) {
	for len(o.cursors) > 0 && o.least() == k {
		c := o.cursors[0]
		if len(c.ready) == 0 {
			if c.ready, err = c.later.Next(ctx); err != nil {
				return err
			}
		}
		set.Merge(&c.ready[0])
		c.at, c.ready, o.cursors = c.at+1, c.ready[1:], slices.Delete(o.cursors, 0, 1)
		o.place(ctx, c)
	}
	return nil
}

func (o *oldSets) close(ctx context.Context) {
	for _, c := range o.cursors {
		c.later.Close(ctx)
	}
}
