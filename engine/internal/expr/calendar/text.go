package calendar

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"lance_go/engine/internal/kernel/runes"
)

// AppendPadded appends a number of at least so many digits.
func AppendPadded(out []byte, value int64, width int, pad byte) []byte {
	if value < 0 {
		out, value = append(out, '-'), -value
	}
	switch {
	case width == 2 && value < 100 && pad == '0':
		return appendTwo(out, uint32(value))
	case width == 4 && value < 10000 && pad == '0':
		return appendTwo(appendTwo(out, uint32(value)/100), uint32(value)%100)
	}
	for least := int64(10); width > 1; width, least = width-1, least*10 {
		if value < least {
			out = append(out, pad)
		}
	}
	return strconv.AppendInt(out, value, 10)
}

func appendTwo(out []byte, value uint32) []byte {
	return append(out, '0'+byte(value/10), '0'+byte(value%10))
}

// AppendDate appends a day as 2024-01-31.
func AppendDate(out []byte, days int64) []byte {
	year, month, day := Date(days)
	out = appendTwo(append(AppendPadded(out, year, 4, '0'), '-'), uint32(month))
	return appendTwo(append(out, '-'), uint32(day))
}

// AppendTime appends the time of day as 23:59:59.
func AppendTime(out []byte, wall int64) []byte {
	seconds := uint32(SinceMidnight(wall))
	out = appendTwo(append(appendTwo(out, seconds/3600), ':'), seconds/60%60)
	return appendTwo(append(out, ':'), seconds%60)
}

// AppendFraction appends a point and 3, 6 or 9 digits of a second, or nothing if it is whole.
func AppendFraction(out []byte, nanos int64) []byte {
	switch {
	case nanos == 0:
		return out
	case nanos%1e6 == 0:
		return AppendPadded(append(out, '.'), nanos/1e6, 3, '0')
	case nanos%1e3 == 0:
		return AppendPadded(append(out, '.'), nanos/1e3, 6, '0')
	}
	return AppendPadded(append(out, '.'), nanos, 9, '0')
}

// AppendOffset appends seconds east of UTC as +01:00, or with another separator.
func AppendOffset(out []byte, offset int64, separator string) []byte {
	sign, minutes := byte('+'), offset/60
	if minutes < 0 {
		sign, minutes = '-', -minutes
	}
	return appendTwo(append(appendTwo(append(out, sign), uint32(minutes/60)), separator...), uint32(minutes%60))
}

// reader takes text from the front. Once it has failed, what it gives is arbitrary.
type reader struct {
	rest   []byte
	failed bool
}

// number reads as many digits as it can, within bounds on their count.
func (r *reader) number(least, most int) (value int64) {
	rest, count := r.rest, 0
	for ; count < most && count < len(rest) && rest[count]-'0' < 10; count++ {
		value = value*10 + int64(rest[count]-'0')
	}
	r.rest, r.failed = rest[count:], r.failed || count < least
	return value
}

func (r *reader) accept(b byte) bool {
	if len(r.rest) == 0 || r.rest[0] != b {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *reader) expect(b byte) { r.failed = !r.accept(b) || r.failed }

// fraction reads the digits after a point, and drops those past the ninth.
func (r *reader) fraction() (nanos int64) {
	before := len(r.rest)
	nanos = r.number(1, 9)
	nanos *= nanosOfDigit[before-len(r.rest)]
	r.number(0, len(r.rest))
	return nanos
}

// threePairs reads 8 bytes such as 23:59:59 at once, and reports whether they are that with some separator.
func threePairs(text []byte, separator uint64) (first, second, third int64, ok bool) {
	const ones, separators = 0x0101_0101_0101_0101, 1<<16 | 1<<40
	if len(text) < 8 {
		return 0, 0, 0, false
	}
	digits := binary.LittleEndian.Uint64(text) ^ ('0'*(ones-separators) | separator*separators)
	pairs := digits*10 + digits>>8
	ok = (digits|(digits+0x76*ones))&(0x80*ones)|digits&(0xFF*separators) == 0
	return int64(pairs & 0xFF), int64(pairs >> 24 & 0xFF), int64(pairs >> 48 & 0xFF), ok
}

func (r *reader) date() (year, month, day int64) {
	if text := r.rest; len(text) >= 10 && text[0]-'0' < 10 && text[1]-'0' < 10 {
		if year, month, day, ok := threePairs(text[2:], '-'); ok {
			r.rest = text[10:]
			return int64(text[0]-'0')*1000 + int64(text[1]-'0')*100 + year, month, day
		}
	}
	year = r.number(4, 4)
	r.expect('-')
	month = r.number(1, 2)
	r.expect('-')
	return year, month, r.number(1, 2)
}

func (r *reader) timeOfDay() (seconds, nanos int64) {
	hour, minute, seconds, hasSeconds := threePairs(r.rest, ':')
	if hasSeconds {
		r.rest = r.rest[8:]
	} else {
		hour = r.number(1, 2)
		r.expect(':')
		minute, seconds, hasSeconds = r.number(2, 2), 0, r.accept(':')
		if hasSeconds {
			seconds = r.number(2, 2)
		}
	}
	if hasSeconds && (r.accept('.') || r.accept(',')) {
		nanos = r.fraction()
	}
	r.failed = r.failed || hour > 23 || minute > 59 || seconds > 59
	return hour*3600 + minute*60 + seconds, nanos
}

// offset reads Z, +01, +0100 or +01:00.
func (r *reader) offset() (seconds int64) {
	if r.accept('Z') {
		return 0
	}
	sign := int64(-1)
	if !r.accept('-') {
		r.expect('+')
		sign = 1
	}
	hours, minutes := r.number(2, 2), int64(0)
	if r.accept(':') || len(r.rest) > 0 && r.rest[0]-'0' < 10 {
		minutes = r.number(2, 2)
	}
	r.failed = r.failed || hours > 24 || minutes > 60
	return sign * (hours*3600 + minutes*60)
}

func (r *reader) done() bool { return !r.failed && len(r.rest) == 0 }

func parseOffset(text []byte) (seconds int64, ok bool) {
	r := reader{rest: text}
	seconds = r.offset()
	return seconds, r.done()
}

// ParseTime reads a time of day, whose seconds may be left out.
func ParseTime(text []byte) (seconds, nanos int64, ok bool) {
	r := reader{rest: text}
	seconds, nanos = r.timeOfDay()
	return seconds, nanos, r.done()
}

// Parsed is a time that was read from text.
type Parsed struct {
	Wall, Nanos int64
	Offset      int64 // seconds east of UTC
	Zoned       bool  // the text had an offset or a zone
}

// ParsePlain is Parse for the usual forms, 2024-01-31 and 2024-01-31 23:59:59, which up to 8 digits may follow.
func ParsePlain(text []byte) (wall, nanos int64, ok bool) {
	if len(text) != 10 && (len(text) < 19 || len(text) == 20 || len(text) > 28) {
		return 0, 0, false
	}
	years, month, day, ok := threePairs(text[2:10], '-')
	thousands, hundreds := uint32(text[0]-'0'), uint32(text[1]-'0')
	year := thousands*1000 + hundreds*100 + uint32(years)
	if !ok || max(thousands, hundreds) > 9 || uint64(day-1) >= uint64(commonMonths[month&127].days) {
		return 0, 0, false // The 29th of February is left to Parse.
	}
	// Counted from March, and from an era before the year 0, a year has all its leap days before it.
	year += 400 - uint32((month-3)>>63&1)
	days := int64(year*365+year/4-year/100+year/400) + int64(commonMonths[month&127].sinceMarch) + day - 1
	wall = (days - eraDays - 719468) * DaySeconds
	if len(text) == 10 {
		return wall, 0, true
	}
	hour, minute, second, ok := threePairs(text[11:19], ':')
	ok = ok && (text[10] == ' ' || text[10] == 'T') && hour < 24 && max(minute, second) < 60
	if len(text) > 19 {
		fraction, fine := runes.ShortNumber(text[20:])
		nanos, ok = int64(fraction)*nanosOfDigit[len(text)-20], ok && fine && text[19] == '.'
	}
	return wall + hour*3600 + minute*60 + second, nanos, ok
}

// nanosOfDigit has the worth of each digit after the point.
var nanosOfDigit = [...]int64{0, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

// commonMonths describes those of a year without a leap day. Other numbers have no days.
var commonMonths = func() (months [128]struct{ days, sinceMarch uint16 }) {
	for month := int64(1); month <= 12; month++ {
		months[month].days = uint16(MonthDays(1, month))
		months[month].sinceMarch = uint16(Days(1, month, 1)-Days(0, 3, 1)) % 365
	}
	return months
}()

// Parse reads a date, perhaps with a time and then an offset or a zone.
func Parse(text []byte) (p Parsed, ok bool) {
	r := reader{rest: text}
	year, month, day := r.date()
	if r.failed || !IsDate(year, month, day) {
		return p, false
	}
	p.Wall = Days(year, month, day) * DaySeconds
	separated := r.accept('T') || r.accept(' ') || r.accept('t')
	if !separated || r.done() {
		return p, r.done()
	}
	seconds, nanos := r.timeOfDay()
	p.Wall, p.Nanos = p.Wall+seconds, nanos
	if r.failed || r.done() {
		return p, r.done()
	}
	name := bytes.TrimSpace(r.rest)
	p.Offset, p.Zoned = parseOffset(name)
	if !p.Zoned {
		zone, err := LoadZone(string(name))
		p.Offset, p.Zoned = p.Wall-zone.Instant(p.Wall), err == nil
	}
	return p, p.Zoned
}
