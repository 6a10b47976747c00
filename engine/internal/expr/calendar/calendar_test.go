package calendar

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestDatesAreThoseOfPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		wall := int64(random.Uint64()) >> (8 + random.IntN(28))
		want, days := time.Unix(wall, 0).UTC(), Day(wall)
		year, month, day := Date(days)
		isoYear, week := ISOWeek(days)
		wantYear, wantWeek := want.ISOWeek()
		got := [...]int64{year, month, day, YearDay(days), isoYear, week, SinceMonday(days + 1),
			SinceMidnight(wall) / 3600}
		for i, part := range [...]int{
			want.Year(), int(want.Month()), want.Day(), want.YearDay(), wantYear, wantWeek, int(want.Weekday()),
			want.Hour(),
		} {
			if got[i] != int64(part) || Days(year, month, day) != days {
				t.Fatalf("%v gives %v", want, got)
			}
		}
	}
}

func TestZonesAreThoseOfPackageTime(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, name := range strings.Fields("America/Chicago Australia/Lord_Howe Africa/Casablanca Asia/Shanghai UTC +05:30") {
		zone, err := LoadZone(name)
		require.NoError(t, err)
		for range 50_000 {
			seconds := random.Int64N(1<<34)/1800*1800 - 1<<33/1800*1800
			_, offset := time.Unix(seconds, 0).In(zone.Location()).Zone()
			want := time.Date(1970, 1, 1, 0, 0, int(seconds), 0, zone.Location())
			if zone.Wall(seconds) != seconds+int64(offset) || zone.Instant(seconds) != want.Unix() {
				t.Fatalf("%s at %v", name, want)
			}
		}
	}
}

func TestWhatIsFormattedIsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	zone, err := LoadZone("Europe/Paris")
	require.NoError(t, err)
	for source, layout := range map[string]string{
		"%FT%T%.9f%:z":                     "2006-01-02T15:04:05.000000000-07:00",
		"%a %e %B %Y %I:%M:%S.%f %p %z":    "Mon _2 January 2006 03:04:05.000000000 PM -0700",
		"%A %Y/%j %-I%P %-M %-S.%9f %z %%": "Monday 2006/002 3pm 4 5.000000000 -0700 %",
	} {
		format, err := CompileReadable(source)
		require.NoError(t, err)
		for range 2000 {
			instant, nanos := random.Int64N(1<<32), random.Int64N(1e9)
			text := format.Append(nil, instant, nanos, zone)
			require.Equal(t, time.Unix(instant, nanos).In(zone.Location()).Format(layout), string(text))
			parsed, ok := format.Parse(text)
			require.Equal(t, Parsed{zone.Wall(instant), nanos, zone.Wall(instant) - instant, true}, parsed)
			require.True(t, ok)
			if source[1] == 'F' {
				plain, _ := Parse(text)
				require.Equal(t, parsed, plain)
			}
		}
	}
	for _, text := range strings.Fields("2023-02-29 2024-13-01 2024-01-01T24:00 2024-01-01x 2024-01-01T10 2024-01-01T10:00+1 24-1-1") {
		_, ok := Parse([]byte(text))
		require.False(t, ok, text)
	}
}

func TestPlainTextsAreReadAsParseDoes(t *testing.T) {
	random, taken := rand.New(rand.NewPCG(7, 8)), 0
	for range 100_000 {
		moment := time.Unix(random.Int64N(10_000*365*DaySeconds)-1970*365*DaySeconds, random.Int64N(1e9)).UTC()
		text := moment.AppendFormat(make([]byte, 0, 64), "2006-01-02 15:04:05.000000000")[:10+random.IntN(20)]
		if random.IntN(2) == 0 {
			text[random.IntN(len(text))] = "0123456789T:-.Z/"[random.IntN(16)]
		}
		want, valid := Parse(text)
		if wall, nanos, ok := ParsePlain(text); ok {
			taken++
			require.True(t, valid && want == Parsed{Wall: wall, Nanos: nanos}, string(text))
		}
	}
	require.Greater(t, taken, 25_000)
}

func FuzzParsePlain(f *testing.F) {
	f.Add([]byte("2024-01-31T23:59:59.5"))
	f.Fuzz(func(t *testing.T, text []byte) {
		want, valid := Parse(text)
		wall, nanos, ok := ParsePlain(text)
		require.True(t, !ok || valid && want == Parsed{Wall: wall, Nanos: nanos})
	})
}
