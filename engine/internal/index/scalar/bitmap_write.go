package scalar

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/rowid/rowset"
	"lance_go/engine/internal/spill"
)

func (b *bitmap) Write(ctx context.Context, job *index.Job) (index.Written, error) {
	in, err := b.inputOf(job)
	if err != nil {
		return index.Written{}, err
	}
	w := &bitmapWriter{domain: in.domain, keys: in.domain.newKeys(), sets: keys{offsets: []int64{0}}}
	defer w.old.close(ctx)
	if err := w.old.open(ctx, b, job.Old); err != nil {
		return index.Written{}, index.Unmergeable(err)
	}
	w.columns = arrow.NewSchema([]arrow.Field{
		{Name: "keys", Type: in.domain.of, Nullable: true},
		{Name: "bitmaps", Type: arrow.BinaryTypes.Binary, Nullable: true, Metadata: index.Uncompressed},
	}, nil)
	job.Out.CacheBytes = index.SmallCache
	if w.file, err = job.Out.Create(ctx, bitmapFile, w.columns); err != nil {
		return index.Written{}, err
	}
	defer w.file.Abort(ctx)
	keyless, err := w.addByHashing(ctx, in)
	if errors.Is(err, errTooManyKeys) {
		keyless, err = w.addBySorting(ctx, in)
	}
	if err == nil {
		err = w.addOld(ctx, top)
	}
	if err == nil {
		err = w.flush(ctx)
	}
	if err != nil {
		return index.Written{}, index.Unmergeable(err)
	}
	if b.info.OfLists {
		keyless.nullLists.Merge(&w.old.nullLists)
		buffer, err := w.file.AddGlobalBuffer(ctx, keyless.nullLists.Append(nil))
		if err != nil {
			return index.Written{}, err
		}
		w.file.SetMetadata(nullListsKey, strconv.Itoa(buffer))
	}
	w.file.SetMetadata(statisticsKey, fmt.Sprintf(`{"num_bitmaps":%d}`, w.count))
	return b.written(job), w.file.Finish(ctx)
}

func (b *bitmap) nullLists(ctx context.Context, segment *index.Segment) (*rowset.Set, error) {
	file, err := b.open(ctx, segment, bitmapFile, bitmapLayout)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.metadata[nullListsKey] == "" {
		return nil, errs.Unsupported.Errorf("an old label list does not record null lists")
	}
	return file.setAt(ctx, nullListsKey)
}

// bitmapWriter writes a row for each key.
type bitmapWriter struct {
	domain  Domain
	columns *arrow.Schema
	file    *index.File
	old     oldSets
	joined  rowset.Builder
	count   int
	// The rows not yet written. The first set is that of null if there is one more set than keys.
	keys, sets keys
}

func (w *bitmapWriter) addSet(set *rowset.Builder) {
	if set.Bytes() > 0 {
		w.sets.data = set.Append(w.sets.data)
		w.sets.offsets, w.count = append(w.sets.offsets, int64(len(w.sets.data))), w.count+1
	}
}

func (w *bitmapWriter) addNulls(set *rowset.Builder) {
	set.Merge(&w.old.nulls)
	w.addSet(set)
}

// add takes the new rows of each key, in the order of the keys.
func (w *bitmapWriter) add(ctx context.Context, k key, set *rowset.Builder) error {
	if set.Bytes() == 0 {
		return nil
	}
	if err := w.addOld(ctx, k); err != nil {
		return err
	}
	return w.write(ctx, k, set)
}

// addOld writes the keys below a bound that only old segments have.
func (w *bitmapWriter) addOld(ctx context.Context, bound key) error {
	for len(w.old.cursors) > 0 && w.old.least().compare(bound) < 0 {
		if err := w.write(ctx, w.old.least(), &rowset.Builder{}); err != nil {
			return err
		}
	}
	return nil
}

// write joins a key's old rows to its new ones.
func (w *bitmapWriter) write(ctx context.Context, k key, fresh *rowset.Builder) error {
	set := &w.joined
	set.Reset()
	if err := w.old.moveInto(ctx, k, set); err != nil {
		return err
	}
	set.Merge(fresh) // Old rows mostly have the lower ids, and this order then spares a sort.
	if set.Bytes() == 0 {
		return nil
	}
	w.keys.add(k)
	w.addSet(set)
	if len(w.sets.data)+len(w.keys.data) < 1<<20 {
		return nil
	}
	return w.flush(ctx)
}

func (w *bitmapWriter) flush(ctx context.Context) error {
	rows := w.sets.len()
	err := w.file.WriteColumns(ctx, w.columns, rows, func(i int) (arrow.Array, error) {
		if i == 0 {
			return w.domain.decode(rows-w.keys.len(), w.keys)
		}
		return Domain{of: arrow.BinaryTypes.Binary, class: variableBytes}.decode(0, w.sets)
	})
	w.keys.reset()
	w.sets.reset()
	return err
}

// addBySorting takes any input, in bounded memory.
func (w *bitmapWriter) addBySorting(ctx context.Context, in *input) (*keyless, error) {
	sorted, err := sortInput(ctx, in)
	if err != nil {
		return nil, err
	}
	defer sorted.close()
	w.addNulls(&sorted.nulls)
	var (
		current key
		set     rowset.Builder
	)
	err = sorted.drain(ctx, func(ctx context.Context, rows arrow.RecordBatch) error {
		k, ids := in.domain.view(rows.Column(0)), column.Values[uint64](rows.Column(1))
		for start := 0; start < len(ids); {
			next, end := k.at(start), start+1
			for end < len(ids) && k.at(end) == next {
				end++
			}
			if next != current {
				if err := w.add(ctx, current, &set); err != nil {
					return err
				}
				current = next.clone()
				set.Reset()
			}
			slices.Sort(ids[start:end])
			set.Add(ids[start:end])
			start = end
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &sorted.keyless, w.add(ctx, current, &set)
}

// With more keys than this, each has so few rows in a chunk that sorting is faster than hashing.
const mostHashedKeys = 4096

var errTooManyKeys = errors.New("too many keys to group in memory")

// addByHashing groups the input in memory. If it gives errTooManyKeys, it has written nothing.
func (w *bitmapWriter) addByHashing(ctx context.Context, in *input) (*keyless, error) {
	var (
		rest  keyless
		mutex sync.Mutex
		sets  = map[key]*rowset.Builder{}
		room  = spill.BudgetOf(ctx).Half()
	)
	err := in.read(ctx, func(_ context.Context, e *entries) error {
		rest.add(e)
		if e.values != nil {
			e.keys = in.domain.view(e.values)
		}
		distinct, groups, ok := e.group()
		mutex.Lock()
		defer mutex.Unlock()
		for i := range groups {
			room -= groups[i].Bytes()
			if set := sets[distinct.at(i)]; set != nil {
				set.Merge(&groups[i])
			} else if groups[i].Bytes() > 0 {
				sets[distinct.at(i).clone()], room = &groups[i], room-int64(len(distinct.at(i).bytes))
			}
		}
		if !ok || room < 0 || len(sets) > mostHashedKeys {
			return errTooManyKeys
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	w.addNulls(&rest.nulls)
	for _, k := range slices.SortedFunc(maps.Keys(sets), key.compare) {
		if err := w.add(ctx, k, sets[k]); err != nil {
			return nil, err
		}
	}
	return &rest, nil
}

// group returns a set of ids for each of some keys, which may repeat. It reports false if the keys are too many.
func (e *entries) group() (distinct keys, groups []rowset.Builder, ok bool) {
	distinct, codes := e.keys, e.codes
	if codes == nil || distinct.len() > mostHashedKeys/16 {
		codes = mem.AllocOf[uint32](len(e.ids))
		defer mem.FreeOf(codes)
		if distinct, ok = e.number(codes); !ok {
			return distinct, nil, false
		}
	}
	groups = make([]rowset.Builder, distinct.len())
	rowset.Distribute(groups, codes, e.ids)
	return distinct, groups, true
}

// number gives each id the position of its key among the distinct ones.
func (e *entries) number(codes []uint32) (distinct keys, ok bool) {
	const slotBits = 14
	var (
		slots  [1 << slotBits]uint16 // open addressing; a position plus one
		firsts []uint32
		words  []uint64 // of those
	)
	for row := range codes {
		at := e.code(row)
		word, exact := e.keys.summary(at)
		slot := (word ^ word>>32) * 0x9E3779B97F4A7C15 >> (64 - slotBits)
		for held := slots[slot]; held != 0; held = slots[slot] {
			if words[held-1] == word && (exact || e.keys.at(int(firsts[held-1])) == e.keys.at(at)) {
				break
			}
			slot = (slot + 1) % uint64(len(slots))
		}
		if slots[slot] == 0 {
			if len(firsts) == mostHashedKeys {
				return distinct, false
			}
			firsts, words = append(firsts, uint32(at)), append(words, word)
			slots[slot] = uint16(len(firsts))
		}
		codes[row] = uint32(slots[slot] - 1)
	}
	return e.keys.pick(firsts), true
}
