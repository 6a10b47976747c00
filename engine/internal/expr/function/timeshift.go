package function

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/calendar"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/decimal"
	"lance_go/engine/internal/kernel/divide"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/mem"
)

type interval = arrow.MonthDayNanoInterval

var intervalType = arrow.FixedWidthTypes.MonthDayNanoInterval

func init() { define("date_bin", resolveDateBin) }

func reversed(span interval) (interval, error) {
	if span.Months == math.MinInt32 || span.Days == math.MinInt32 || span.Nanoseconds == math.MinInt64 {
		return span, overflow(intervalType)
	}
	return interval{Months: -span.Months, Days: -span.Days, Nanoseconds: -span.Nanoseconds}, nil
}

// resolveTemporal resolves sums and differences in which a time takes part.
func (o operator) resolveTemporal(args []Arg) (*Overload, error) {
	a, b := cast.ClassOf(args[0].Type), cast.ClassOf(args[1].Type)
	shared := cast.Common(args[0].Type, args[1].Type)
	both := []arrow.DataType{shared, shared}
	switch {
	case o.symbol != '+' && o.symbol != '-':
		return nil, errArguments
	case a == cast.Null || b == cast.Null || a == cast.Duration && b == cast.Duration:
		return &Overload{Params: both, Result: shared, Run: o.run}, nil
	case o.symbol == '+' && b.IsMoment():
		return o.resolveShift(args, 1)
	case o.symbol == '+' || !b.IsMoment():
		return o.resolveShift(args, 0)
	case !a.IsMoment():
		return nil, errArguments
	case shared.ID() == arrow.TIMESTAMP:
		return &Overload{
			Params: both, Result: &arrow.DurationType{Unit: shared.(*arrow.TimestampType).Unit}, Run: o.run,
		}, nil
	}
	return &Overload{Params: []arrow.DataType{date, date}, Result: integer, Run: func(c *Call) (arrow.Array, error) {
		days := make([]int32, blockRows)
		return byBlocks(c, func(out []int64, later, earlier []int32) bool {
			done := lanes.Convert(out[:lanes.Operate('-', days[:len(out)], later, earlier)], days)
			for i := done; i < len(out); i++ {
				out[i] = int64(later[i]) - int64(earlier[i])
			}
			return true
		}, nil)
	}}, nil
}

// resolveShift moves argument i by the other: an interval, a duration, or for a date a number of days.
func (o operator) resolveShift(args []Arg, i int) (*Overload, error) {
	result, by := args[i].Type, args[1-i]
	class, isDate := cast.ClassOf(by.Type), cast.ClassOf(result) == cast.Date
	if !cast.ClassOf(result).IsMoment() || class != cast.Interval && class != cast.Duration &&
		(class != cast.Integer || !isDate) {
		return nil, errArguments
	}
	wholeDays := class == cast.Integer ||
		class == cast.Interval && by.Constant != nil && laneOf[interval](by.Constant).at(0).Nanoseconds == 0
	params := make([]arrow.DataType, 2)
	switch {
	case class == cast.Integer && result.ID() == arrow.DATE32:
		params[i], params[1-i] = result, arrow.PrimitiveTypes.Int32
		return &Overload{Params: params, Result: result, Run: func(c *Call) (arrow.Array, error) {
			return runWhole[int32](o, c)
		}}, nil
	case isDate && !wholeDays:
		result = &arrow.TimestampType{Unit: arrow.Microsecond}
	case class == cast.Duration:
		stamp := result.(*arrow.TimestampType)
		unit := max(stamp.Unit, by.Type.(*arrow.DurationType).Unit)
		params[i], params[1-i] = &arrow.TimestampType{Unit: unit, TimeZone: stamp.TimeZone},
			&arrow.DurationType{Unit: unit}
		return &Overload{Params: params, Result: params[i], Run: o.run}, nil
	}
	target, err := calendar.ClockOf(result)
	if err != nil {
		return nil, err
	}
	overload, err := ofMoment(args, i, result, func(c *Call, m *moments) (arrow.Array, error) {
		return o.shift(c, m, c.Args[1-i], target)
	})
	if err != nil {
		return nil, err
	}
	overload.Params[1-i] = intervalType
	if class == cast.Integer {
		overload.Params[1-i] = arrow.PrimitiveTypes.Int32
	}
	return overload, nil
}

// shift adds months, stopping at the end of a shorter one, then days by the calendar, and then the rest.
func (o operator) shift(c *Call, m *moments, by arrow.Array, target *calendar.Clock) (arrow.Array, error) {
	sign, zone := 1-2*int64(bit(o.symbol == '-')), m.Zone
	moved := func(instant, nanos int64, span interval) (int64, bool) {
		if span.Months != 0 || span.Days != 0 {
			wall := zone.Wall(instant)
			if span.Months != 0 {
				days := calendar.Day(wall)
				wall += (calendar.AddMonths(days, sign*int64(span.Months)) - days) * calendar.DaySeconds
			}
			instant = zone.Instant(wall + sign*int64(span.Days)*calendar.DaySeconds)
		}
		seconds, rest := calendar.Carry(0, span.Nanoseconds)
		return target.Join(calendar.Carry(instant+sign*seconds, nanos+sign*rest))
	}
	var spans lane[interval]
	if by.DataType().ID() == arrow.INT32 {
		spans = lane[interval]{alloc[interval](by.Len()), column.RowMask(by)}
		defer mem.Free(mem.Bytes(spans.values))
		apply(spans.values, column.Values[int32](by), func(days int32) interval { return interval{Days: days} })
	} else {
		spans = laneOf[interval](by)
	}
	if span := spans.at(0); spans.mask == 0 {
		if by.Len() < c.Rows && m.CountsDays() {
			return m.byDay(c, func(days int64) (int64, bool) { return moved(days*calendar.DaySeconds, 0, span) })
		}
		return m.each(c, func(instant, nanos int64) (int64, bool) { return moved(instant, nanos, span) })
	}
	return counts(c, func(row int) (int64, error) {
		instant, nanos := m.at(row)
		value, fits := moved(instant, nanos, spans.at(row))
		return fitted(c, value, fits)
	})
}

// resolveDateBin takes a stride, a time, and perhaps where the strides start from. They go by UTC.
func resolveDateBin(args []Arg) (*Overload, error) {
	if len(args) < 2 || len(args) > 3 || !cast.Possible(args[0].Type, intervalType) ||
		momentType(args[1].Type) == nil ||
		!cast.ClassOf(momentType(args[1].Type)).IsMoment() {
		return nil, errArguments
	}
	if args[0].Constant == nil || len(args) == 3 && args[2].Constant == nil {
		return nil, errs.Invalid.Errorf("the stride and the origin of date_bin must be constants")
	}
	result := cast.Common(momentType(args[1].Type), nanoStamp)
	params := []arrow.DataType{intervalType, result, result}[:len(args)]
	return &Overload{Params: params, Result: result, Cost: rowCost, Run: dateBin}, nil
}

func dateBin(c *Call) (arrow.Array, error) {
	stride, ticks, origin := laneOf[interval](c.Args[0]).at(0), c.integers(1, 0), c.integers(2, 0).at(0)
	length := decimal.Product(int64(stride.Days), calendar.DaySeconds*1e9).Add(decimal.From64(stride.Nanoseconds))
	if stride.Months > 0 && length == (decimal.Int128{}) {
		return binByMonths(c, ticks, int64(stride.Months), origin)
	}
	if stride.Months != 0 || length.High != 0 || int64(length.Low) <= 0 {
		return nil, errs.Invalid.Errorf("the stride of date_bin must be positive, and either months or a fixed time")
	}
	by := divide.New(int64(length.Low))
	return floorTicks(c, ticks.values, by, origin-by.Floor(origin)*by.Divisor)
}

func binByMonths(c *Call, ticks lane[int64], stride, origin int64) (arrow.Array, error) {
	clock, _ := calendar.ClockOf(nanoStamp)
	monthOf := func(seconds int64) int64 {
		year, month, _ := calendar.Date(calendar.Day(seconds))
		return 12*year + month
	}
	first, nanos := clock.Split(origin)
	by, firstMonth := divide.New(stride), monthOf(first)
	startOf := func(strides int64) int64 {
		return calendar.AddMonths(calendar.Day(first), strides*stride)*calendar.DaySeconds +
			calendar.SinceMidnight(first)
	}
	return words(c, func(row int) (int64, error) {
		seconds, rest := clock.Split(ticks.at(row))
		strides := by.Floor(monthOf(seconds) - firstMonth)
		start := startOf(strides)
		if start > seconds || start == seconds && nanos > rest {
			start = startOf(strides - 1)
		}
		value, fits := clock.Join(start, nanos)
		return fitted(c, value, fits)
	})
}
