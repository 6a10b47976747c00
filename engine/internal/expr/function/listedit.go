package function

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/mem"
)

// This file has the functions that make lists of the items of others.

func init() {
	define("make_array,make_list", resolveMakeArray)
	defineList("append,push_back", listFunction{signature: "li", seesNulls: true, run: pooled(concatenate)})
	defineList("prepend,push_front", listFunction{signature: "il", seesNulls: true, run: pooled(concatenate)})
	defineList("concat,cat", listFunction{signature: "l*", seesNulls: true, run: pooled(concatenate)})
	defineList("repeat", listFunction{signature: "in", seesNulls: true, run: repeatItem})
	defineList("slice", listFunction{signature: "lnn?n", run: ofLists(sliceItems)})
	defineList("pop_front", listFunction{signature: "l", run: ofLists(dropping(1, 0))})
	defineList("pop_back", listFunction{signature: "l", run: ofLists(dropping(0, 1))})
	defineList("reverse", listFunction{signature: "l", run: ofLists(reverseItems)})
	defineList("compact", listFunction{signature: "l", run: ofLists(dropNulls)})
	defineList("remove", listFunction{signature: "li", run: ofLists(removing(1))})
	defineList("remove_n", listFunction{signature: "lin", run: ofLists(removing(0))})
	defineList("remove_all", listFunction{signature: "li", run: ofLists(removing(math.MaxInt64))})
	defineList("replace", listFunction{signature: "lii", seesNulls: true, run: ofLists(replacing(1))})
	defineList("replace_n", listFunction{signature: "liin", seesNulls: true, run: ofLists(replacing(0))})
	defineList("replace_all", listFunction{signature: "lii", seesNulls: true, run: ofLists(replacing(math.MaxInt64))})
	define("flatten", listFunction{signature: "l", result: flatResult, run: ofLists(flatten)}.resolve)
	define("range", plain(arrow.ListOf(integer), series(false), 2, integer, integer, integer))
	define("generate_series", plain(arrow.ListOf(integer), series(true), 2, integer, integer, integer))
}

func resolveMakeArray(args []Arg) (*Overload, error) {
	params, err := common(args)
	if err != nil {
		return nil, err
	}
	run := pooled(concatenate)
	if len(args) == 0 {
		run = func(c *Call) (arrow.Array, error) { return column.Zero(c.Result), nil }
	}
	item := append(slices.Clip(params), arrow.Null)[0]
	return &Overload{Params: params, Result: arrow.ListOf(item), SeesNulls: true, Cost: rowCost, Run: run}, nil
}

// concatenate gives null only where all arguments are null lists.
func concatenate(c *Call, p *pool) (arrow.Array, error) {
	hasNulls := slices.ContainsFunc(c.Args, func(arg arrow.Array) bool { return arg.NullN() > 0 })
	total := 0
	for i, own := range p.lists {
		if own == nil {
			total += c.Rows
		} else {
			total += own.items.Len() * (c.Rows / c.Args[i].Len())
		}
	}
	if !hasNulls && total <= maxItems {
		return concatenateAll(c, p, total)
	}
	return gatherLists(c, p.items, func(picks []uint32, row int) ([]uint32, error) {
		present := false
		for i, own := range p.lists {
			picks, present = p.append(picks, i, row), present || own == nil || p.valid.has(i, row)
		}
		return orNull(picks, present)
	})
}

// concatenateAll takes every row, wanted or not, without a call for each.
func concatenateAll(c *Call, p *pool, total int) (arrow.Array, error) {
	// Each argument of each row is a range of the pool.
	each := len(p.lists)
	ranges := make([]piece, each*max(column.RunRows/each, 1))
	picks, ends := mem.AllocOf[uint32](total), mem.AllocOf[int64](c.Rows+1)
	defer mem.FreeOf(picks)
	defer mem.FreeOf(ends)
	ends[0] = 0
	for first, count := 0, 0; first < c.Rows; first += len(ranges) / each {
		rows := min(len(ranges)/each, c.Rows-first)
		for i := range p.lists {
			p.ranges(ranges[i:rows*each], each, i, first)
		}
		for row := range rows {
			for _, own := range ranges[row*each:][:each] {
				column.CountInto(picks, count, count+own.Size, uint32(own.Start))
				count += own.Size
			}
			ends[first+1+row] = int64(count)
		}
	}
	items, err := column.Take(p.items, picks)
	if err != nil {
		return nil, err
	}
	out := c.parts(cast.Narrowed(ends, 32<<bit(c.Result.ID() == arrow.LARGE_LIST)))
	addChild(&out, items)
	return out.Array(), nil
}

func repeatItem(c *Call) (arrow.Array, error) {
	times, mask, valid := c.integers(1, 0), column.RowMask(c.Args[0]), c.presence()
	defer valid.free()
	// The lists may hold as many bytes as a text may, for items of the average size.
	most := maxResultBytes / max(column.Bytes(c.Args[0])/int64(c.Args[0].Len()), maxResultBytes/maxItems)
	return gatherLists(c, c.Args[0], func(picks []uint32, row int) ([]uint32, error) {
		if !valid.has(1, row) {
			return nil, errNull
		}
		if times.at(row) > most-int64(len(picks)) {
			return nil, errTooLong
		}
		for range times.at(row) {
			picks = append(picks, uint32(row&mask))
		}
		return picks, nil
	})
}

// sliceItems includes both ends, which count from 1 or back from -1.
func sliceItems(c *Call, l *lists) (arrow.Array, error) {
	firsts, lasts, strides := c.integers(1, 1), c.integers(2, 1), c.integers(3, 1)
	return gatherLists(c, l.items, func(picks []uint32, row int) ([]uint32, error) {
		from, to := l.at(row)
		first, _ := positionIn(clamped(firsts.at(row)), to-from)
		last, _ := positionIn(clamped(lasts.at(row)), to-from)
		stride := int(clamped(strides.at(row)))
		if stride == 0 {
			return nil, errs.Invalid.Errorf("the stride of a slice cannot be 0")
		}
		for at := max(first, 0); stride > 0 && at <= min(last, to-from-1); at += stride {
			picks = append(picks, uint32(from+at))
		}
		for at := first; stride < 0 && first < to-from && last >= 0 && at >= last; at += stride {
			picks = append(picks, uint32(from+at))
		}
		return picks, nil
	})
}

//go:noinline
func dropping(front, back int) func(*Call, *lists) (arrow.Array, error) {
	return func(c *Call, l *lists) (arrow.Array, error) {
		return gatherLists(c, l.items, func(picks []uint32, row int) ([]uint32, error) {
			from, to := l.at(row)
			return appendRange(picks, from+front, to-back), nil
		})
	}
}

func reverseItems(c *Call, l *lists) (arrow.Array, error) {
	return gatherLists(c, l.items, func(picks []uint32, row int) ([]uint32, error) {
		for from, to := l.at(row); to > from; to-- {
			picks = append(picks, uint32(to-1))
		}
		return picks, nil
	})
}

// without drops up to so many of the marked items of each list.
func without(c *Call, l *lists, marked []byte, most lane[int64]) (arrow.Array, error) {
	defer mem.Free(marked)
	return gatherLists(c, l.items, func(picks []uint32, row int) ([]uint32, error) {
		left := most.at(row)
		for item, to := l.at(row); item < to; item++ {
			if left > 0 && column.Bit(marked, item) {
				left--
			} else {
				picks = append(picks, uint32(item))
			}
		}
		return picks, nil
	})
}

func dropNulls(c *Call, l *lists) (arrow.Array, error) {
	nulls := column.ValidRows(l.items)
	column.InvertBits(nulls, l.items.Len())
	return without(c, l, nulls, c.integers(1, math.MaxInt64))
}

// removing drops so many of the items that equal the second argument, unless a third says how many.
//
//go:noinline
func removing(most int64) func(*Call, *lists) (arrow.Array, error) {
	return func(c *Call, l *lists) (arrow.Array, error) {
		equal, err := l.equalTo(c.Args[1])
		if err != nil {
			return nil, err
		}
		return without(c, l, equal, c.integers(2, most))
	}
}

// replacing is removing, with the third argument in their place.
//
//go:noinline
func replacing(most int64) func(*Call, *lists) (arrow.Array, error) {
	return func(c *Call, l *lists) (arrow.Array, error) {
		equal, err := l.equalTo(c.Args[1])
		if err != nil {
			return nil, err
		}
		defer mem.Free(equal)
		both, err := column.Concat([]arrow.Array{l.items, c.Args[2]})
		if err != nil {
			return nil, err
		}
		defer both.Release()
		limits, first, mask, valid := c.integers(3, most), l.items.Len(), column.RowMask(c.Args[2]), c.presence()
		defer valid.free()
		return gatherLists(c, both, func(picks []uint32, row int) ([]uint32, error) {
			left := limits.at(row)
			for item, to := l.at(row); item < to; item++ {
				if left > 0 && column.Bit(equal, item) {
					picks, left = append(picks, uint32(first+row&mask)), left-1
				} else {
					picks = append(picks, uint32(item))
				}
			}
			return orNull(picks, valid.has(0, row) && (len(valid) < 4 || valid.has(3, row)))
		})
	}
}

func flatResult(list, item arrow.DataType) arrow.DataType {
	if item.ID() == arrow.LARGE_LIST {
		list = item
	}
	if cast.ClassOf(item) == cast.List {
		item = cast.Item(item)
	}
	return listResult(list, item)
}

// flatten joins the lists of a list, and leaves a list of anything else as it is.
func flatten(c *Call, l *lists) (arrow.Array, error) {
	switch {
	case cast.ClassOf(l.items.DataType()) != cast.List:
		return dropping(0, 0)(c, l)
	case l.items.Len() == 0:
		none := column.Nulls(cast.Item(c.Result), 0)
		defer none.Release()
		return gatherLists(c, none, func(picks []uint32, _ int) ([]uint32, error) { return picks, nil })
	}
	inner, valid := listsOf(l.items), column.ValidRows(l.items)
	defer inner.free()
	defer mem.Free(valid)
	return gatherLists(c, inner.items, func(picks []uint32, row int) ([]uint32, error) {
		for item, last := l.at(row); item < last; item++ {
			if from, to := inner.at(item); column.Bit(valid, item) {
				picks = appendRange(picks, from, to)
			}
		}
		return picks, nil
	})
}

// series takes an end, or a start, an end and perhaps a step.
//
//go:noinline
func series(includesEnd bool) runner {
	return func(c *Call) (arrow.Array, error) {
		starts, ends, steps := c.integers(0, 0), c.integers(1, 0), c.integers(2, 1)
		if len(c.Args) == 1 {
			starts, ends = ends, starts
		}
		room := mem.AllocOf[int64](4 * c.Rows)
		defer mem.FreeOf(room)
		values := room[:0]
		return buildLists(c, func(row int) (int, error) {
			start, end, step := starts.at(row), ends.at(row), steps.at(row)
			if step == 0 {
				return 0, errs.Invalid.Errorf("the step of a series cannot be 0")
			}
			if end == start && !includesEnd || end != start && end < start != (step < 0) {
				return len(values), nil
			}
			more := uint64(max(start, end)-min(start, end)) - uint64(bit(!includesEnd))
			if step != 1 {
				more /= uint64(max(step, -step))
			}
			if more >= uint64(maxItems-len(values)) {
				return 0, errTooLong
			}
			before := len(values)
			values = slices.Grow(values, int(more)+4)[:before+int(more)+1]
			// A few items too many cost less than a mispredicted end.
			for at := before; at < len(values); at, start = at+4, start+4*step {
				four := (*[4]int64)(values[at : at+4])
				four[0], four[1], four[2], four[3] = start, start+step, start+2*step, start+3*step
			}
			return len(values), nil
		}, func() (arrow.Array, error) { return arrayOf(integer, values), nil })
	}
}
