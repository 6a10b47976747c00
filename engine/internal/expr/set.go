package expr

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/calendar"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/function"
	"lance_go/engine/internal/mem"
)

// cuts is a set of values, given by the ascending keys at which membership changes, starting outside.
//
// Keys order bytewise as values do. Text and binaries are their own keys, and the others have column.KeyEncoder's.
// The empty key lies before all values, and a key with a zero byte added lies just after its value. So
// {"a", "a\x00"} holds only 'a', and {"", "m"} all that is less than 'm'.
type cuts []string

func after(key string) string { return key + "\x00" }

func wordKey(word uint64) string {
	var key [8]byte
	binary.BigEndian.PutUint64(key[:], word)
	return string(key[:])
}

func startingWith(prefix string) cuts {
	for last := len(prefix) - 1; last >= 0; last-- {
		if prefix[last] != 0xFF {
			return cuts{prefix, prefix[:last] + string([]byte{prefix[last] + 1})}
		}
	}
	return cuts{prefix}
}

func (c cuts) complement() cuts {
	if len(c) > 0 && c[0] == "" {
		return c[1:]
	}
	return append(cuts{""}, c...)
}

func union(sets []cuts) (merged cuts) {
	var spans []cuts // of one or two keys
	for _, set := range sets {
		spans = slices.AppendSeq(spans, slices.Chunk(set, 2))
	}
	slices.SortFunc(spans, func(a, b cuts) int { return strings.Compare(a[0], b[0]) })
	for _, span := range spans {
		switch last := len(merged) - 1; {
		case len(merged)%2 == 1:
			return merged
		case len(span) == 2 && span[0] >= span[1]:
		case last < 0 || span[0] > merged[last]:
			merged = append(merged, span...)
		case len(span) == 1 || span[1] > merged[last]:
			merged = append(merged[:last], span[1:]...)
		}
	}
	return merged
}

func intersection(sets []cuts) cuts {
	complements := make([]cuts, len(sets))
	for i, set := range sets {
		complements[i] = set.complement()
	}
	return union(complements).complement()
}

// valueSet is cuts with the kernel that tests arrays against them, which is chosen on first use.
type valueSet struct {
	cuts  cuts
	once  sync.Once
	match matcher
}

func within(subject *Expr, set cuts) *Expr {
	e := &Expr{op: Within, args: []*Expr{subject}, typ: boolean, set: &valueSet{cuts: set}, cost: 1, required: true}
	if !column.HasOrderWords(subject.typ) {
		e.cost = 5
	}
	return e.finished()
}

// setOf tests whether a subject stands in one of some orders to a constant that is not null. It gives nil for
// types that only the general comparison takes.
func setOf(subject *Expr, orders function.Orders, bound *Expr, ieee bool) (_ *Expr, err error) {
	if subject.typ.ID() == arrow.FLOAT16 { // There is no kernel for these.
		bound = adapted(bound, subject.typ)
		if subject, err = castTo(subject, arrow.PrimitiveTypes.Float32, cast.Options{}); err != nil {
			return nil, err
		}
	}
	at, err := locate(bound, subject.typ)
	if err != nil || at == nil {
		return nil, err
	}
	past := at.key
	if at.exact {
		past = after(at.key)
	}
	// Membership changes between less, equal and greater. Two changes at one key cancel.
	set, inside := make(cuts, 0, 3), false
	for i, key := range [3]string{"", at.key, past} {
		if orders>>i&1 != 0 == inside {
			continue
		}
		if inside = !inside; len(set) > 0 && set[len(set)-1] == key {
			set = set[:len(set)-1]
		} else {
			set = append(set, key)
		}
	}
	if ieee && (subject.class() == cast.Float || at.nan) {
		set = withoutOrderForNaN(set, orders, at.nan)
	}
	if times := byYears(subject, set); times != nil {
		return times, nil
	}
	return folded(within(subject, set))
}

func withoutOrderForNaN(set cuts, orders function.Orders, boundIsNaN bool) cuts {
	switch unequal := orders == function.Less|function.Greater; {
	case boundIsNaN && unequal:
		return cuts{""}
	case boundIsNaN:
		return nil
	case unequal:
		return set
	}
	return intersection([]cuts{set, {"", after(wordKey(column.FloatWord(math.Inf(1))))}})
}

// byYears turns a set of the years of a time into a set of the times, which an index can serve. It gives nil if the
// subject is not such a year. A zone's clocks might go back across a new year.
func byYears(subject *Expr, years cuts) *Expr {
	if subject.op != opCall || subject.name != "date_part" || subject.args[1].op == Constant ||
		function.UnitName(string(column.BytesAt(subject.args[0].value)(0))) != "year" {
		return nil
	}
	moment := subject.args[1]
	if clock, err := calendar.ClockOf(moment.typ); err != nil || clock.Zone != nil || !moment.class().IsMoment() {
		return nil
	}
	var spans []cuts
	for span := range slices.Chunk(years, 2) {
		keys := slices.Clone(span)
		for i, cut := range span {
			if cut != "" {
				year := int64(binary.BigEndian.Uint64([]byte(cut))^column.SignedWord(0)) + int64(len(cut)-8)
				keys[i] = locateInstant(calendar.Days(year, 1, 1)*calendar.DaySeconds, 0, moment.typ).key
			}
		}
		spans = append(spans, keys)
	}
	return within(moment, union(spans))
}

// Range is a run of values. Low and High are rows of the bounds that come with it, or -1 where it has no end.
type Range struct {
	Low, High         int
	LowOpen, HighOpen bool // the bound itself is left out
}

// Ranges returns the values that Within matches, ascending and apart. The caller releases the bounds.
func (e *Expr) Ranges() (bounds arrow.Array, ranges []Range) {
	t := e.args[0].typ
	width := 8
	if arrow.IsBaseBinary(t.ID()) {
		width = -1
	} else if !column.HasOrderWords(t) {
		width = cast.Bits(t) / 8
	}
	var keys []string
	bound := func(cut string) (row int, past bool) {
		if past = len(cut) > width && strings.HasSuffix(cut, "\x00"); past {
			cut = cut[:len(cut)-1]
		}
		if len(keys) == 0 || keys[len(keys)-1] != cut {
			keys = append(keys, cut)
		}
		return len(keys) - 1, past
	}
	for span := range slices.Chunk(e.set.cuts, 2) {
		r := Range{Low: -1, High: -1}
		if span[0] != "" || len(span) == 2 && span[1] == after("") && width < 0 {
			r.Low, r.LowOpen = bound(span[0])
		}
		if len(span) == 2 {
			var inclusive bool
			r.High, inclusive = bound(span[1])
			r.HighOpen = !inclusive
		}
		ranges = append(ranges, r)
	}
	return valuesOf(keys, t), ranges
}

// valuesOf is the inverse of taking keys.
func valuesOf(keys []string, t arrow.DataType) arrow.Array {
	if arrow.IsBaseBinary(t.ID()) {
		out := column.NewStringBuilder(t, len(keys))
		for _, key := range keys {
			out.Append([]byte(key))
		}
		values, _ := out.Array() // They all came from one expression, so they fit.
		return values
	}
	width := cast.Bits(t) / 8
	out := column.Parts{Type: t, Rows: len(keys),
		Values: mem.Zeroed(max(len(keys)*width, column.BitmapBytes(len(keys))))}
	for row, key := range keys {
		value := []byte(key)
		switch class := cast.ClassOf(t); {
		case class == cast.Bool:
			out.Values[row>>3] |= value[7] << (row & 7)
		case t.ID() == arrow.FLOAT32:
			mem.View[float32](out.Values)[row] = float32(column.FloatOfWord(binary.BigEndian.Uint64(value)))
		case t.ID() == arrow.FLOAT64:
			mem.View[float64](out.Values)[row] = column.FloatOfWord(binary.BigEndian.Uint64(value))
		case class == cast.Binary:
			copy(out.Values[row*width:], value)
		case column.HasOrderWords(t):
			column.FromOrderWords(t, out.Values[row*width:], []uint64{binary.BigEndian.Uint64(value)})
		default:
			column.KeyToDecimal(value)
			copy(out.Values[row*width:][:width], value)
		}
	}
	return out.Array()
}
