package cast

import (
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/calendar"
	"lance_go/engine/internal/expr/decimal"
	"lance_go/engine/internal/kernel/bounds"
	"lance_go/engine/internal/kernel/divide"
)

// tickJob is a cast to a temporal type.
type tickJob struct {
	*job
	class  Class
	target *calendar.Clock
	ticks  []int64
}

func (j *job) toTicks() {
	t := tickJob{job: j, class: ClassOf(j.out.Type)}
	t.target, j.err = calendar.ClockOf(j.out.Type)
	if j.err != nil {
		return
	}
	if j.from.IsTemporal() {
		t.ticks = Widened[int64](j.in)
		t.fromTicks()
	} else {
		t.ticks = zeroed[int64](j.out.Rows)
		t.fromOthers()
	}
	j.storeIntegers(t.ticks, false)
}

func (t *tickJob) fromOthers() {
	switch {
	case t.from == Interval:
		intervals := column.Values[arrow.MonthDayNanoInterval](t.in)
		t.each(func(row int) bool {
			span := intervals[row]
			seconds, nanos := calendar.Carry(int64(span.Days)*calendar.DaySeconds, span.Nanoseconds)
			return span.Months == 0 && t.store(row, calendar.Parsed{Wall: seconds, Nanos: nanos})
		})
	case t.class == Time:
		t.eachText(func(row int, text []byte) bool {
			seconds, nanos, ok := calendar.ParseTime(text)
			return ok && t.store(row, calendar.Parsed{Wall: seconds, Nanos: nanos})
		})
	default:
		t.fromMoments()
	}
}

// fromMoments reads texts. The usual ones need only arithmetic, if the type has no zone and may drop digits.
func (t *tickJob) fromMoments() {
	texts, clock := column.TextsOf(t.in), *t.target
	plain := clock.Zone == nil && !t.Lossless && t.out.Type.ID() != arrow.DATE64
	general := func(row int, text []byte) bool {
		moment, ok := calendar.Parse(text)
		return ok && t.store(row, moment)
	}
	for row := 0; row < len(t.ticks) && t.err == nil; row++ {
		var ok bool
		if plain {
			var wall, nanos int64
			wall, nanos, ok = calendar.ParsePlain(texts.At(row))
			ticks, fits := clock.Join(wall, nanos)
			t.ticks[row], ok = ticks, ok && fits
		}
		if !ok {
			t.ticks[row] = 0
			t.convertText(texts, row, general)
		}
	}
}

func (t *tickJob) fromTicks() {
	source, err := calendar.ClockOf(t.in.DataType())
	if err != nil {
		t.err = err
		return
	}
	// Where the wall does not matter, only the unit changes.
	byWall := t.class == Time || t.out.Type.ID() == arrow.DATE64 || t.class == Date && source.Zone != nil ||
		t.target.Zone != nil && !source.Zoned && !t.AsPyarrow
	if !byWall {
		t.changeUnit(int64(calendar.Tick(t.in.DataType())), int64(calendar.Tick(t.out.Type)))
		return
	}
	for row, value := range t.ticks {
		instant, nanos := source.Split(value)
		wall := source.Zone.Wall(instant)
		if !t.store(row, calendar.Parsed{Wall: wall, Nanos: nanos, Offset: wall - instant, Zoned: source.Zoned}) {
			t.reject(row)
		}
	}
}

// changeUnit rounds down. It takes the nanoseconds of the old and the new tick.
func (t *tickJob) changeUnit(from, to int64) {
	ticks, lossless := t.ticks, t.Lossless
	if from > to {
		factor := from / to
		least, greatest := bounds.Words(ticks, bounds.Signed)
		if least > math.MinInt64/factor && greatest < math.MaxInt64/factor {
			for row := range ticks {
				ticks[row] *= factor
			}
			return
		}
		for row, value := range ticks {
			product := decimal.Product(value, factor)
			ticks[row] = int64(product.Low)
			if product.Excess() != 0 {
				t.reject(row)
			}
		}
	} else if from < to {
		by := divide.New(to / from)
		for row, value := range ticks {
			ticks[row] = by.Floor(value)
			if lossless && ticks[row]*by.Divisor != value {
				t.reject(row)
			}
		}
	}
}

// store reports whether a moment has a value of the target type.
func (t *tickJob) store(row int, moment calendar.Parsed) (ok bool) {
	// The value is made from seconds and nanos. With Lossless, it must give back `kept` and the moment's nanoseconds.
	seconds, nanos := moment.Wall-moment.Offset, moment.Nanos
	kept := seconds
	switch {
	case t.class == Date:
		seconds, nanos, kept = calendar.Day(moment.Wall)*calendar.DaySeconds, 0, moment.Wall
	case t.class == Time:
		seconds, kept = calendar.SinceMidnight(moment.Wall), moment.Wall
	case !moment.Zoned && !t.AsPyarrow:
		seconds = t.target.Zone.Instant(moment.Wall)
		kept = seconds
		if t.Lossless && t.target.Zone.Wall(seconds) != moment.Wall { // The zone's clocks skip that time.
			return false
		}
	}
	t.ticks[row], ok = t.target.Join(seconds, nanos)
	if !ok || !t.Lossless {
		return ok
	}
	seconds, nanos = t.target.Split(t.ticks[row])
	return seconds == kept && nanos == moment.Nanos
}

//go:noinline
func timeSpeller(t arrow.DataType, ticks []int64) (column.Speller, error) {
	clock, err := calendar.ClockOf(t)
	class := ClassOf(t)
	return func(out []byte, row int) ([]byte, error) {
		instant, nanos := clock.Split(ticks[row])
		wall := clock.Zone.Wall(instant)
		switch class {
		case Duration:
			out = strconv.AppendFloat(append(out, "PT"...), float64(instant)+float64(nanos)/1e9, 'f', -1, 64)
			return append(out, 'S'), nil
		case Date:
			return calendar.AppendDate(out, calendar.Day(wall)), nil
		case Timestamp:
			out = append(calendar.AppendDate(out, calendar.Day(wall)), 'T')
		}
		out = calendar.AppendFraction(calendar.AppendTime(out, wall), nanos)
		switch {
		case !clock.Zoned:
			return out, nil
		case wall == instant:
			return append(out, 'Z'), nil
		}
		return calendar.AppendOffset(out, wall-instant, ":"), nil
	}, err
}
