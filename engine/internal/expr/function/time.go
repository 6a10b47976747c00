package function

import (
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/calendar"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/decimal"
	"lance_go/engine/internal/kernel/divide"
	"lance_go/engine/internal/mem"
)

var (
	nanoStamp = &arrow.TimestampType{Unit: arrow.Nanosecond}
	date      = arrow.FixedWidthTypes.Date32
)

func init() {
	define("date_part,datepart", resolveDatePart)
	define("date_trunc,datetrunc", resolveDateTrunc)
	define("to_unixtime", func(args []Arg) (*Overload, error) {
		if len(args) != 1 {
			return nil, errArguments
		}
		return ofMoment(args, 0, integer, func(c *Call, m *moments) (arrow.Array, error) {
			out, clock := mem.AllocOf[int64](c.Rows), *m.Clock
			apply(out, m.ticks.values, func(ticks int64) int64 { seconds, _ := clock.Split(ticks); return seconds })
			return c.allRows(mem.Bytes(out))
		})
	})
	define("to_local_time", resolveLocalTime)
}

// momentType is the type as which an argument is read as a time, or nil.
func momentType(t arrow.DataType) arrow.DataType {
	switch class := cast.ClassOf(t); {
	case class.IsTemporal():
		return t
	case class == cast.Text || class == cast.Null:
		return nanoStamp
	}
	return nil
}

// moments reads an argument of a temporal type.
type moments struct {
	*calendar.Clock
	ticks lane[int64]
}

func (m *moments) at(row int) (instant, nanos int64) { return m.Split(m.ticks.at(row)) }

// each computes a result of 32 or 64 bits from every row's instant, where the argument is the only one that is not
// a constant. compute reports whether the result fits.
func (m *moments) each(c *Call, compute func(instant, nanos int64) (int64, bool)) (arrow.Array, error) {
	out, clock, narrow := mem.AllocOf[int64](c.Rows), *m.Clock, cast.Bits(c.Result) == 32
	for row, ticks := range m.ticks.values[:len(out)] {
		value, fits := compute(clock.Split(ticks))
		out[row] = value
		if (!fits || narrow && int64(int32(value)) != value) && column.Bit(c.Wanted, row) {
			mem.FreeOf(out)
			return nil, overflow(c.Result)
		}
	}
	if !narrow {
		return c.allRows(mem.Bytes(out))
	}
	defer mem.FreeOf(out)
	return c.allRows(cast.Narrowed(out, 32))
}

// byDay is each for a result that depends only on the day that the zone's clocks show. Where the rows span few days,
// it is computed once for each of those.
func (m *moments) byDay(c *Call, compute func(days int64) (int64, bool)) (arrow.Array, error) {
	days := mem.AllocOf[int64](c.Rows)
	defer mem.FreeOf(days)
	first, last := m.Days(days, m.ticks.values)
	fits, narrow := last-first < int64(c.Rows/2), cast.Bits(c.Result) == 32
	var table []int64
	for day := first; fits && day <= last; day++ {
		value, ok := compute(day)
		table, fits = append(table, value), ok && (!narrow || int64(int32(value)) == value)
	}
	switch {
	case !fits:
		return m.each(c, func(instant, _ int64) (int64, bool) { return compute(calendar.Day(m.Zone.Wall(instant))) })
	case narrow:
		return c.allRows(lookUpDays[int32](table, days, first))
	}
	return c.allRows(lookUpDays[int64](table, days, first))
}

func lookUpDays[T int32 | int64](table, days []int64, first int64) []byte {
	out := mem.AllocOf[T](len(days))
	for row, day := range days {
		out[row] = T(table[day-first])
	}
	return mem.Bytes(out)
}

// ofMoment resolves a function whose argument i is read as a time in its zone. The others keep their types.
func ofMoment(
	args []Arg, i int, result arrow.DataType, run func(*Call, *moments) (arrow.Array, error),
) (*Overload, error) {
	params := make([]arrow.DataType, len(args))
	for at, arg := range args {
		params[at] = arg.Type
	}
	params[i] = momentType(params[i])
	if params[i] == nil {
		return nil, errArguments
	}
	clock, err := calendar.ClockOf(params[i])
	return &Overload{Params: params, Result: result, Cost: rowCost, Run: func(c *Call) (arrow.Array, error) {
		if cast.Bits(c.Args[i].DataType()) == 64 {
			return run(c, &moments{clock, laneOf[int64](c.Args[i])})
		}
		ticks := cast.Widened[int64](c.Args[i])
		defer mem.FreeOf(ticks)
		return run(c, &moments{clock, lane[int64]{ticks, column.RowMask(c.Args[i])}})
	}}, err
}

// dateParts are functions of a day, and timeParts of a second of the day with its nanoseconds.
var (
	dateParts = map[string]func(days int64) int64{
		"year":    func(days int64) int64 { year, _, _ := calendar.Date(days); return year },
		"quarter": func(days int64) int64 { _, month, _ := calendar.Date(days); return (month + 2) / 3 },
		"month":   func(days int64) int64 { _, month, _ := calendar.Date(days); return month },
		"day":     func(days int64) int64 { _, _, day := calendar.Date(days); return day },
		"week":    func(days int64) int64 { _, week := calendar.ISOWeek(days); return week },
		"isoyear": func(days int64) int64 { year, _ := calendar.ISOWeek(days); return year },
		"dow":     func(days int64) int64 { return calendar.SinceMonday(days + 1) },
		"isodow":  func(days int64) int64 { return calendar.SinceMonday(days) + 1 },
		"doy":     calendar.YearDay,
	}
	timeParts = map[string]func(seconds uint32, nanos int64) int64{
		"millisecond": func(seconds uint32, nanos int64) int64 { return int64(seconds%60)*1e3 + nanos/1e6 },
		"microsecond": func(seconds uint32, nanos int64) int64 { return int64(seconds%60)*1e6 + nanos/1e3 },
		"nanosecond":  func(seconds uint32, nanos int64) int64 { return int64(seconds%60)*1e9 + nanos },
	}
)

// fixedUnits has the units that are the same length on every wall.
var fixedUnits = map[string]time.Duration{
	"week": 7 * 24 * time.Hour, "day": 24 * time.Hour, "hour": time.Hour, "minute": time.Minute, "second": time.Second,
	"millisecond": time.Millisecond, "microsecond": time.Microsecond, "nanosecond": time.Nanosecond,
}

// UnitName gives the usual spelling of a part of a date.
func UnitName(written string) string { return strings.TrimSuffix(strings.ToLower(written), "s") }

// unitName reads the first of two arguments.
func unitName(args []Arg) (string, error) {
	if len(args) != 2 {
		return "", errArguments
	}
	name, err := constantText(args, 0, "part of the date")
	return UnitName(name), err
}

func resolveDatePart(args []Arg) (*Overload, error) {
	name, err := unitName(args)
	if err != nil {
		return nil, err
	}
	ofDay, ofTime, result := dateParts[name], timeParts[name], arrow.PrimitiveTypes.Int32
	if name == "nanosecond" {
		result = integer
	}
	switch {
	case name == "epoch":
		return ofMoment(args, 1, double, func(c *Call, m *moments) (arrow.Array, error) {
			out, clock := mem.AllocOf[float64](c.Rows), *m.Clock
			apply(out, m.ticks.values, func(ticks int64) float64 {
				seconds, nanos := clock.Split(ticks)
				return float64(seconds) + float64(nanos)/1e9
			})
			return c.allRows(mem.Bytes(out))
		})
	case ofDay == nil && fixedUnits[name] == 0:
		return nil, errs.Invalid.Errorf("%.40q is not a part of a date", name)
	case cast.ClassOf(args[1].Type) == cast.Duration:
		return resolveDurationPart(args, name, result)
	}
	return ofMoment(args, 1, result, func(c *Call, m *moments) (arrow.Array, error) {
		zone := m.Zone
		if ofDay != nil {
			return m.byDay(c, func(days int64) (int64, bool) { return ofDay(days), true })
		}
		if unit := fixedUnits[name]; unit >= time.Second {
			return m.onClock(c, uint64(unit/time.Second))
		}
		return m.each(c, func(instant, nanos int64) (int64, bool) {
			return ofTime(uint32(calendar.SinceMidnight(zone.Wall(instant))), nanos), true
		})
	})
}

// onClock gives the hour, the minute or the second, by the seconds that it lasts.
func (m *moments) onClock(c *Call, unit uint64) (arrow.Array, error) {
	// The product with this, shifted down, is the quotient for any second of a day.
	out, clock, inverse := mem.AllocOf[int32](c.Rows), *m.Clock, 1<<32/unit+1
	for row, ticks := range m.ticks.values[:len(out)] {
		instant, _ := clock.Split(ticks)
		out[row] = int32(uint32(uint64(calendar.SinceMidnight(clock.Zone.Wall(instant)))*inverse>>32) % 60)
	}
	return c.allRows(mem.Bytes(out))
}

// resolveDurationPart counts the whole units that a duration lasts.
func resolveDurationPart(args []Arg, name string, result arrow.DataType) (*Overload, error) {
	unit, tick := int64(fixedUnits[name]), int64(calendar.Tick(args[1].Type))
	if unit == 0 {
		return nil, errs.Invalid.Errorf("a duration has no %s: its parts are the units up to a week, and 'epoch'", name)
	}
	by, factor := divide.New(max(unit/tick, 1)), max(tick/unit, 1)
	return ofMoment(args, 1, result, func(c *Call, m *moments) (arrow.Array, error) {
		return counts(c, func(row int) (int64, error) {
			units := decimal.Product(by.Truncate(m.ticks.at(row)), factor)
			return fitted(c, int64(units.Low), units.Excess() == 0)
		})
	})
}

// fitted gives an error for a result that does not fit.
func fitted(c *Call, value int64, fits bool) (int64, error) {
	if !fits {
		return 0, overflow(c.Result)
	}
	return value, nil
}

// firstDays gives the day on which a unit starts.
var firstDays = map[string]func(days int64) int64{
	"year":  func(days int64) int64 { return days - calendar.YearDay(days) + 1 },
	"month": func(days int64) int64 { _, _, day := calendar.Date(days); return days - day + 1 },
	"week":  func(days int64) int64 { return days - calendar.SinceMonday(days) },
	"day":   func(days int64) int64 { return days },
	"quarter": func(days int64) int64 {
		year, month, _ := calendar.Date(days)
		return calendar.Days(year, month-(month-1)%3, 1)
	},
}

func resolveDateTrunc(args []Arg) (*Overload, error) {
	name, err := unitName(args)
	if err != nil {
		return nil, err
	}
	firstDay, step, result := firstDays[name], int64(fixedUnits[name]), momentType(args[1].Type)
	switch {
	case firstDay == nil && step == 0:
		return nil, errs.Invalid.Errorf("a time cannot be truncated to %.40q", name)
	case result == nil || result.ID() == arrow.DURATION || cast.ClassOf(result) == cast.Time && firstDay != nil:
		return nil, errArguments
	case cast.ClassOf(result) == cast.Date:
		result = nanoStamp
	}
	target, err := calendar.ClockOf(result)
	if err != nil {
		return nil, err
	}
	zone, bySeconds, byNanos := target.Zone, divide.New(max(step/1e9, 1)), divide.New(min(max(step, 1), 1e9))
	truncate := func(instant, nanos int64) (int64, bool) {
		wall := zone.Wall(instant)
		return target.Join(instant-wall+bySeconds.Floor(wall)*bySeconds.Divisor, byNanos.Floor(nanos)*byNanos.Divisor)
	}
	ticks := step / int64(calendar.Tick(result))
	return ofMoment(args, 1, result, func(c *Call, m *moments) (arrow.Array, error) {
		switch {
		case zone == nil && ticks > 0 && name != "week" && args[1].Type.ID() == arrow.TIMESTAMP:
			return floorTicks(c, m.ticks.values, divide.New(ticks), 0)
		case firstDay == nil:
			return m.each(c, truncate)
		}
		return m.byDay(c, func(days int64) (int64, bool) {
			return target.Join(zone.Instant(firstDay(days)*calendar.DaySeconds), 0)
		})
	})
}

// floorTicks moves each value down to the last that lies `phase` past a multiple of a step.
func floorTicks(c *Call, ticks []int64, step divide.By, phase int64) (arrow.Array, error) {
	out := mem.AllocOf[int64](c.Rows)
	for row, value := range ticks[:len(out)] {
		past := value - step.Floor(value)*step.Divisor - phase
		start := value - past - past>>63&step.Divisor
		out[row] = start
		if start > value && column.Bit(c.Wanted, row) {
			mem.FreeOf(out)
			return nil, overflow(c.Result)
		}
	}
	return c.allRows(mem.Bytes(out))
}

// resolveLocalTime drops the zone, and keeps what its clocks show.
func resolveLocalTime(args []Arg) (*Overload, error) {
	if len(args) != 1 || args[0].Type.ID() != arrow.TIMESTAMP {
		return nil, errArguments
	}
	result := &arrow.TimestampType{Unit: args[0].Type.(*arrow.TimestampType).Unit}
	return ofMoment(args, 0, result, func(c *Call, m *moments) (arrow.Array, error) {
		return m.each(c, func(instant, nanos int64) (int64, bool) { return m.Join(m.Zone.Wall(instant), nanos) })
	})
}
