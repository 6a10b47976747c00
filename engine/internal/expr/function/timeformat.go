package function

import (
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/calendar"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/decimal"
)

// This file makes times of text and numbers, and text of times.

func init() {
	define("to_char,date_format", resolveToChar)
	define("to_timestamp", resolveToTime(nanoStamp, time.Second))
	define("to_timestamp_seconds", resolveToTime(&arrow.TimestampType{Unit: arrow.Second}, time.Second))
	define("to_timestamp_millis", resolveToTime(&arrow.TimestampType{Unit: arrow.Millisecond}, time.Millisecond))
	define("to_timestamp_micros", resolveToTime(&arrow.TimestampType{Unit: arrow.Microsecond}, time.Microsecond))
	define("to_timestamp_nanos", resolveToTime(nanoStamp, time.Nanosecond))
	define("to_date", resolveToTime(date, calendar.Tick(date)))
	define("to_time", resolveToTime(arrow.FixedWidthTypes.Time64ns, 0))
	define("from_unixtime", resolveFromUnixTime)
	define("make_date", plain(date, makeDate, 0, integer, integer, integer))
	define("make_time", plain(arrow.FixedWidthTypes.Time32s, makeTime, 0, integer, integer, integer))
}

func resolveToChar(args []Arg) (*Overload, error) {
	if len(args) != 2 || cast.ClassOf(args[1].Type) != cast.Text {
		return nil, errArguments
	}
	formats, err := patternsOf(args, 1, calendar.CompileFormat)
	if err != nil {
		return nil, err
	}
	return ofMoment(args, 0, text, func(c *Call, m *moments) (arrow.Array, error) {
		formats := formats.of(c)
		return texts(c, func(out []byte, row int) ([]byte, error) {
			format, err := formats.at(row)
			if err != nil {
				return nil, err
			}
			instant, nanos := m.at(row)
			return format.Append(out, instant, nanos, m.Zone), nil
		})
	})
}

// resolveToTime takes text with any formats to try, a time, or a number of units if there is a unit.
func resolveToTime(result arrow.DataType, unit time.Duration) resolver {
	return func(args []Arg) (*Overload, error) {
		if len(args) != 1 {
			return resolveParseTime(args, result)
		}
		t := args[0].Type
		switch class := cast.ClassOf(t); {
		case class.IsNumber() && unit > 0:
			return countingTicks(class, result, int64(unit/calendar.Tick(result))), nil
		case class.IsTemporal() && result.ID() == arrow.TIMESTAMP:
			target, _ := calendar.ClockOf(result)
			return ofMoment(args, 0, result, func(c *Call, m *moments) (arrow.Array, error) {
				return m.each(c, target.Join)
			})
		case class.IsNumber() || !cast.Possible(t, result):
			return nil, errArguments
		}
		return &Overload{Params: []arrow.DataType{t}, Result: result, Cost: searchCost,
			Run: func(c *Call) (arrow.Array, error) {
				wanted := column.Masked(c.Args[0], c.Wanted)
				defer wanted.Release()
				return cast.To(wanted, result, cast.Options{})
			}}, nil
	}
}

// countingTicks rounds a number of units, each of so many ticks.
func countingTicks(class cast.Class, result arrow.DataType, factor int64) *Overload {
	param, ticksOf := integer, func(c *Call) func(int) decimal.Int128 {
		units := c.integers(0, 0)
		return func(row int) decimal.Int128 { return decimal.Product(units.at(row), factor) }
	}
	if class != cast.Integer {
		param = cast.DecimalOf(38, int32(math.Round(math.Log10(float64(factor)))))
		ticksOf = func(c *Call) func(int) decimal.Int128 { return laneOf[decimal.Int128](c.Args[0]).at }
	}
	return &Overload{Params: []arrow.DataType{param}, Result: result, Cost: 2, Run: func(c *Call) (arrow.Array, error) {
		if class == cast.Integer && cast.Bits(result) == 64 {
			factors := arrayOf(integer, []int64{factor})
			defer factors.Release()
			product := &Call{Args: []arrow.Array{c.Args[0], factors}, Rows: c.Rows, Result: result, Wanted: c.Wanted}
			return runWhole[int64](operator{symbol: '*'}, product)
		}
		at := ticksOf(c)
		return counts(c, func(row int) (int64, error) {
			ticks := at(row)
			return fitted(c, int64(ticks.Low), ticks.Excess() == 0)
		})
	}}
}

// resolveFromUnixTime takes a zone after the seconds.
func resolveFromUnixTime(args []Arg) (*Overload, error) {
	if len(args) != 2 || !cast.ClassOf(args[0].Type).IsNumber() {
		return resolvers["to_timestamp_seconds"](args)
	}
	zone, err := constantText(args, 1, "time zone")
	if err == nil {
		_, err = calendar.LoadZone(zone)
	}
	overload := countingTicks(cast.ClassOf(args[0].Type), &arrow.TimestampType{Unit: arrow.Second, TimeZone: zone}, 1)
	overload.Params = append(overload.Params, text)
	return overload, err
}

// resolveParseTime reads text by the first of some formats that fits it.
func resolveParseTime(args []Arg, result arrow.DataType) (*Overload, error) {
	params, err := match(args, 0, slices.Repeat([]arrow.DataType{text}, max(len(args), 2))...)
	if err != nil {
		return nil, err
	}
	formats := make([]*calendar.Format, len(args)-1)
	for i := range formats {
		source, err := constantText(args, i+1, "format")
		if err == nil {
			formats[i], err = calendar.CompileReadable(source)
		}
		if err != nil {
			return nil, err
		}
	}
	clock, _ := calendar.ClockOf(result)
	class := cast.ClassOf(result)
	return &Overload{Params: params, Result: result, Cost: searchCost, Run: func(c *Call) (arrow.Array, error) {
		s := c.bytes(0, "")
		return counts(c, func(row int) (int64, error) {
			for _, format := range formats {
				parsed, ok := format.Parse(s.At(row))
				switch {
				case !ok:
					continue
				case class == cast.Time:
					parsed.Wall = calendar.SinceMidnight(parsed.Wall)
				case class == cast.Timestamp:
					parsed.Wall -= parsed.Offset
				}
				value, fits := clock.Join(parsed.Wall, parsed.Nanos)
				return fitted(c, value, fits)
			}
			return 0, errs.Invalid.Errorf("%.100q does not have the format of time that was given", s.At(row))
		})
	}}, nil
}

func makeDate(c *Call) (arrow.Array, error) {
	years, months, days := c.integers(0, 0), c.integers(1, 0), c.integers(2, 0)
	return words(c, func(row int) (int32, error) {
		year, month, day := years.at(row), months.at(row), days.at(row)
		const furthest = 1_000_000
		if year < -furthest || year > furthest || !calendar.IsDate(year, month, day) {
			return 0, errs.Invalid.Errorf("there is no day %d in month %d of the year %d", day, month, year)
		}
		return int32(calendar.Days(year, month, day)), nil
	})
}

func makeTime(c *Call) (arrow.Array, error) {
	hours, minutes, seconds := c.integers(0, 0), c.integers(1, 0), c.integers(2, 0)
	return words(c, func(row int) (int32, error) {
		hour, minute, second := hours.at(row), minutes.at(row), seconds.at(row)
		if uint64(hour) > 23 || uint64(minute) > 59 || uint64(second) > 59 {
			return 0, errs.Invalid.Errorf("%d:%d:%d is not a time of day", hour, minute, second)
		}
		return int32(3600*hour + 60*minute + second), nil
	})
}
