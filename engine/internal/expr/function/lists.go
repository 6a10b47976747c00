package function

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/mem"
)

// This file has what the functions of lists share.

// maxItems bounds the items of the lists that one call makes.
const maxItems = 1 << 26

// lists reads an argument of lists or maps.
type lists struct {
	items   arrow.Array // only those that the rows cover
	offsets []int64     // from mem
	mask    int
}

func listsOf(a arrow.Array) *lists {
	all, data := a.(array.ListLike), a.Data()
	l := &lists{offsets: mem.AllocOf[int64](a.Len() + 1), mask: column.RowMask(a)}
	first, _ := all.ValueOffsets(0)
	switch t := a.DataType(); t.ID() {
	case arrow.FIXED_SIZE_LIST:
		size := int64(t.(*arrow.FixedSizeListType).Len())
		for row := range l.offsets {
			l.offsets[row] = int64(row) * size
		}
	case arrow.LARGE_LIST:
		apply(l.offsets, mem.View[int64](data.Buffers()[1].Bytes())[data.Offset():], func(at int64) int64 {
			return at - first
		})
	default:
		apply(l.offsets, mem.View[int32](data.Buffers()[1].Bytes())[data.Offset():], func(at int32) int64 {
			return int64(at) - first
		})
	}
	l.items = array.NewSlice(all.ListValues(), first, first+l.offsets[a.Len()])
	return l
}

func (l *lists) free() {
	l.items.Release()
	mem.FreeOf(l.offsets)
}

// at returns the items that a row covers.
func (l *lists) at(row int) (from, to int) {
	row &= l.mask
	return int(l.offsets[row]), int(l.offsets[row+1])
}

// ofLists makes a runner of a function whose first argument is lists, with one for each row.
func ofLists(run func(c *Call, l *lists) (arrow.Array, error)) runner {
	return func(c *Call) (arrow.Array, error) {
		whole := c.Args[0]
		if whole.Len() < c.Rows {
			if int64(c.Rows)*column.Bytes(whole) > maxResultBytes {
				return nil, errTooLong
			}
			var err error
			whole, err = column.Repeat(whole, c.Rows)
			if err != nil {
				return nil, err
			}
			defer whole.Release()
		}
		l := listsOf(whole)
		defer l.free()
		return run(c, l)
	}
}

// equalTo returns a bitmap from mem of the items that equal their row's value of an argument. Null equals null.
func (l *lists) equalTo(sought arrow.Array) ([]byte, error) {
	if sought.Len() == 1 {
		return sameRows(l.items, sought, l.items.Len()), nil
	}
	owners := mem.AllocOf[uint32](l.items.Len())
	defer mem.FreeOf(owners)
	for row := range sought.Len() {
		for from, to := l.at(row); from < to; from++ {
			owners[from] = uint32(row)
		}
	}
	spread, err := column.Take(sought, owners)
	if err != nil {
		return nil, err
	}
	defer spread.Release()
	return sameRows(l.items, spread, len(owners)), nil
}

// firstSet returns the first set bit of a range in a bitmap from mem, or the range's end.
func firstSet(bitmap []byte, from, to int) int {
	padded := bitmap[:len(bitmap)+8]
	for ; from < to; from += 64 - from&7 {
		if word := binary.LittleEndian.Uint64(padded[from>>3:]) >> (from & 7); word != 0 {
			return min(from+bits.TrailingZeros64(word), to)
		}
	}
	return to
}

// listParam returns the type in which a list of plain items of some type is taken.
func listParam(list, item arrow.DataType) arrow.DataType {
	if cast.ClassOf(list) == cast.List && arrow.TypeEqual(cast.Item(list), item) {
		return list
	}
	return arrow.LargeListOf(item)
}

// listResult returns the type of the lists that are made from those of another.
func listResult(list, item arrow.DataType) arrow.DataType {
	if list.ID() == arrow.LARGE_LIST {
		return arrow.LargeListOf(item)
	}
	return arrow.ListOf(item)
}

func itemOf(list arrow.DataType) arrow.DataType {
	switch cast.ClassOf(list) {
	case cast.List:
		return cast.Item(list)
	case cast.Null:
		return list
	}
	return nil
}

// listFunction describes a function of lists.
type listFunction struct {
	// Each letter is a parameter: l for a list, i for an item, n for an integer and t for text. The lists' items and
	// the other items meet in one type. The parameters after a ? may be left out, and a last * repeats the one before.
	signature string
	result    func(list, item arrow.DataType) arrow.DataType // listResult if nil
	seesNulls bool
	run       runner
}

func always(t arrow.DataType) func(_, _ arrow.DataType) arrow.DataType {
	return func(_, _ arrow.DataType) arrow.DataType { return t }
}

func anItem(_, item arrow.DataType) arrow.DataType { return item }

func (f listFunction) resolve(args []Arg) (*Overload, error) {
	required, optional, _ := strings.Cut(strings.TrimSuffix(f.signature, "*"), "?")
	kinds := required + optional
	if strings.HasSuffix(f.signature, "*") {
		kinds += strings.Repeat(kinds[len(kinds)-1:], len(args))
	}
	if len(args) < len(required) || len(args) > len(kinds) {
		return nil, errArguments
	}
	item := arrow.Null
	for i, arg := range args {
		own := arg.Type
		if kinds[i] == 'l' {
			own = itemOf(own)
		} else if kinds[i] != 'i' {
			continue
		}
		if own == nil || cast.Common(item, own) == nil {
			return nil, errArguments
		}
		item = cast.Common(item, own)
	}
	params := make([]arrow.DataType, len(args))
	for i, arg := range args {
		switch kinds[i] {
		case 'l':
			params[i] = listParam(arg.Type, item)
		case 'i':
			params[i] = item
		default:
			own, err := match(args[i:i+1], 0, map[byte]arrow.DataType{'n': integer, 't': text}[kinds[i]])
			if err != nil {
				return nil, err
			}
			params[i] = own[0]
		}
	}
	result := f.result
	if result == nil {
		result = listResult
	}
	list := args[max(strings.IndexByte(kinds, 'l'), 0)].Type
	for i, arg := range args {
		if kinds[i] == 'l' && arg.Type.ID() == arrow.LARGE_LIST {
			list = arg.Type
		}
	}
	return &Overload{
		Params: params, Result: result(list, item), SeesNulls: f.seesNulls, Run: f.run, Cost: searchCost,
	}, nil
}

// pickItem builds a result from an item for each wanted row. choose gives -1 where there is none.
func pickItem(c *Call, items arrow.Array, choose func(row int) int) (arrow.Array, error) {
	null, picks := column.Nulls(items.DataType(), 1), alloc[column.Pick](c.Rows)
	defer null.Release()
	defer mem.Free(mem.Bytes(picks))
	for row := range picks {
		item := -1
		if column.Bit(c.Wanted, row) {
			item = choose(row)
		}
		picks[row] = column.Pick{Array: uint32(bit(item < 0)), Row: uint32(max(item, 0))}
	}
	return column.Gather([]arrow.Array{items, null}, picks)
}

// gatherLists builds a result of lists from the items that choose appends for each wanted row.
func gatherLists(
	c *Call, items arrow.Array, choose func(picks []uint32, row int) ([]uint32, error),
) (arrow.Array, error) {
	room := mem.AllocOf[uint32](max(items.Len(), 4*c.Rows))
	defer mem.FreeOf(room)
	picks := room[:0]
	return buildLists(c, func(row int) (count int, err error) {
		chosen, err := choose(picks, row)
		if err == nil {
			picks = chosen
		}
		return len(picks), err
	}, func() (arrow.Array, error) { return column.Take(items, picks) })
}

// buildLists builds a result of lists. add deals with a wanted row, and gives the number of all items so far.
func buildLists(c *Call, add func(row int) (int, error), items func() (arrow.Array, error)) (arrow.Array, error) {
	out, ends := c.parts(nil), mem.AllocOf[int64](c.Rows+1)
	defer out.Free()
	defer mem.FreeOf(ends)
	ends[0] = 0
	for row, count := 0, 0; row < c.Rows; row++ {
		if column.Bit(c.Wanted, row) {
			switch total, err := add(row); {
			case err == nil && total <= maxItems:
				count = total
			case errors.Is(err, errNull):
				column.ClearBit(out.Validity, row)
			default:
				return nil, cmp.Or(err, errTooLong)
			}
		}
		ends[row+1] = int64(count)
	}
	child, err := items()
	if err != nil {
		return nil, err
	}
	addChild(&out, child)
	out.Values = cast.Narrowed(ends, 32<<bit(c.Result.ID() == arrow.LARGE_LIST))
	return out.Array(), nil
}

func appendRange(picks []uint32, from, to int) []uint32 {
	// Most lists are short, and the end of a loop over one cannot be predicted.
	if count, at := to-from, len(picks); uint(count) <= 8 && cap(picks)-at >= 8 {
		next, first := picks[at:at+8], uint32(from)
		next[0], next[1], next[2], next[3] = first, first+1, first+2, first+3
		next[4], next[5], next[6], next[7] = first+4, first+5, first+6, first+7
		return picks[:at+count]
	}
	for ; from < to; from++ {
		picks = append(picks, uint32(from))
	}
	return picks
}

// pool is the items of several arguments, lists or not, in one array.
type pool struct {
	items  arrow.Array
	lists  []*lists // nil for an argument that is one item a row
	masks  []int
	starts []int
	valid  presence
}

// pooled makes a runner of a function that draws on all its arguments.
func pooled(run func(c *Call, p *pool) (arrow.Array, error)) runner {
	return func(c *Call) (_ arrow.Array, err error) {
		p, sources, total := &pool{valid: c.presence()}, slices.Clone(c.Args), 0
		defer p.valid.free()
		for i, arg := range c.Args {
			var own *lists
			if !column.SameLayout(arg.DataType(), cast.Item(c.Result)) {
				own = listsOf(arg)
				defer own.free()
				sources[i] = own.items
			}
			p.lists, p.masks, p.starts = append(p.lists, own), append(p.masks, column.RowMask(arg)),
				append(p.starts, total)
			total += sources[i].Len()
		}
		p.items, err = column.Concat(sources)
		if err != nil {
			return nil, err
		}
		defer p.items.Release()
		return run(c, p)
	}
}

// ranges gives the items that an argument has in the rows from `first` on, at each `stride` places of out.
func (p *pool) ranges(out []piece, stride, i, first int) {
	own, start, mask := p.lists[i], p.starts[i], p.masks[i]
	for at, row := 0, first; at < len(out); at, row = at+stride, row+1 {
		from, to := row&mask, row&mask+1
		if own != nil {
			from, to = own.at(row)
		}
		out[at] = piece{Start: start + from, Size: to - from}
	}
}

// append appends the items that an argument has in a row. A null list has none.
func (p *pool) append(picks []uint32, i, row int) []uint32 {
	if p.lists[i] == nil {
		return append(picks, uint32(p.starts[i]+row&p.masks[i]))
	}
	if !p.valid.has(i, row) {
		return picks
	}
	from, to := p.lists[i].at(row)
	return appendRange(picks, p.starts[i]+from, p.starts[i]+to)
}
