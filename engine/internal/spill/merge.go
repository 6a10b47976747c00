package spill

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
)

// run is sorted rows: in memory, or else on disk.
type run struct {
	held   []arrow.RecordBatch
	spool  *Spool
	reader *Reader
	level  int // how many merges on disk it has been through
}

// next gives the run's batches up, one at a time.
func (r *run) next(ctx context.Context) (arrow.RecordBatch, error) {
	if r.spool == nil {
		return pop(&r.held)
	}
	if r.reader == nil {
		r.reader = r.spool.Reader()
	}
	return r.reader.Next(ctx)
}

func (r *run) close() {
	releaseAll(r.held)
	if r.reader != nil {
		r.reader.Close()
	}
	if r.spool != nil {
		r.spool.Close()
	}
	*r = run{}
}

// cursor is how far a merge has come in one run.
type cursor struct {
	*run
	rank     int               // breaks ties, so that the merge is stable
	batch    arrow.RecordBatch // nil at the end of the run
	keys     *RowKeys
	rowBytes int64

	taken     step // for the current step, along with the batch's rows from start up to row
	start     int
	row, last int    // the next row, and one some way ahead of it
	rowKey    []byte // their keys
	lastKey   []byte
}

// cut moves the rows that have been passed to taken.
func (c *cursor) cut() {
	c.taken.add(c.batch, c.start, c.row, int64(c.row-c.start)*c.rowBytes)
	c.start = c.row
}

func (c *cursor) drop() {
	if c.batch != nil {
		c.keys.Close()
		c.batch.Release()
		c.batch = nil
	}
}

// merger merges runs in steps. A step takes, from every run, the rows up to one bound, and sorts them together.
// That costs less than a heap would, which compares each row several times, and steps can use all cores.
type merger struct {
	sorting
	all, live []*cursor
	started   bool
	mostRows  int64 // of a step
	probe     []byte
}

// stepRows is about how many rows a step has, if they come from so many places. Unless those are many, they fit a
// core's cache.
func (s sorting) stepRows(places int) int64 { return int64(max(1<<15, 128*places, s.batchRows)) }

// merge takes over some runs, the oldest first.
func (s sorting) merge(runs []*run) *merger {
	m := &merger{sorting: s, mostRows: s.stepRows(len(runs))}
	for rank, r := range runs {
		m.all = append(m.all, &cursor{run: r, rank: rank})
	}
	m.live = slices.Clone(m.all)
	return m
}

func (m *merger) next(ctx context.Context) (next step, err error) {
	for i := 0; i < len(m.all) && !m.started; i++ {
		if err := m.moveTo(ctx, m.all[i], 0); err != nil {
			return next, err
		}
	}
	m.started = true
	for rows, size := int64(0), int64(0); 2*rows <= m.mostRows && size <= m.stepBytes/2; {
		if err := ctx.Err(); err != nil {
			return next, err
		}
		m.live = slices.DeleteFunc(m.live, func(c *cursor) bool { return c.batch == nil })
		if len(m.live) == 0 {
			break
		}
		// No run can have passed the least of the rows that the cursors look ahead to.
		bound := slices.MinFunc(m.live, func(a, b *cursor) int { return bytes.Compare(a.lastKey, b.lastKey) })
		key, rank := slices.Clone(bound.lastKey), bound.rank
		for _, c := range m.live {
			count := m.rowsUpTo(c, key, rank)
			if count == 0 {
				continue
			}
			rows, size = rows+int64(count), size+int64(count)*c.rowBytes
			if err := m.moveTo(ctx, c, c.row+count); err != nil {
				return next, err
			}
		}
	}
	for _, c := range m.all {
		c.cut()
		next.join(&c.taken)
	}
	return next, nil
}

// rowsUpTo counts a cursor's next rows that come no later than a row of the run with some rank.
func (m *merger) rowsUpTo(c *cursor, bound []byte, rank int) int {
	later := func(key []byte) bool {
		order := bytes.Compare(key, bound)
		return order > 0 || order == 0 && c.rank > rank
	}
	switch {
	case c.rank == rank:
		return c.last + 1 - c.row
	case later(c.rowKey):
		return 0
	}
	return sort.Search(c.last+1-c.row, func(i int) bool {
		m.probe, _ = c.keys.Append(m.probe[:0], c.row+i)
		return later(m.probe)
	})
}

// moveTo moves a cursor to a row of its batch, or from the batch's end to the next.
func (m *merger) moveTo(ctx context.Context, c *cursor, row int) error {
	c.row = row
	if c.batch == nil || row == int(c.batch.NumRows()) {
		c.cut()
		c.drop()
		batch, err := c.next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		c.keys, err = KeysOf(batch, m.keys)
		if err != nil {
			batch.Release()
			return err
		}
		c.batch, c.start, c.row, c.rowBytes = batch, 0, 0, column.RowBytes(batch)
	}
	ahead := max(min(m.mostRows, m.stepBytes/c.rowBytes)/int64(len(m.live)), 1)
	c.last = int(min(int64(c.row)+ahead, c.batch.NumRows())) - 1
	c.rowKey, _ = c.keys.Append(c.rowKey[:0], c.row)
	c.lastKey, _ = c.keys.Append(c.lastKey[:0], c.last)
	return nil
}

func (m *merger) close() {
	for _, c := range m.all {
		c.taken.release()
		c.drop()
		c.close()
	}
	m.all = nil
}
