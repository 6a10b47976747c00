package runes

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"lance_go/engine/internal/kernel/cpu"

	"github.com/stretchr/testify/require"
)

func TestAgainstALoopOverCharacters(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("@AZ[`az{\x00áé中😀")
	for range 5000 {
		text, letters := make([]rune, random.IntN(50)), 9+4*random.IntN(2)
		for i := range text {
			text[i] = alphabet[random.IntN(letters)]
		}
		s, n := []byte(string(text)), random.IntN(60)
		require.Equal(t, len(text), Count(s))
		require.Equal(t, len(text) == len(s), IsASCII(s))
		require.Equal(t, string(text[:min(n, len(text))]), string(s[:Skip(s, int64(n))]))
		require.Equal(t, string(text[max(len(text)-n, 0):]), string(s[SkipBack(s, int64(n)):]))
		require.Equal(t, bytes.IndexByte(s, 'z'), IndexNear(s, 'z'))
		upper := make([]byte, len(s))
		require.Equal(t, IsASCII(s), FlipCase(upper, s, 'a'))
		require.Equal(t, strings.NewReplacer("a", "A", "z", "Z").Replace(string(s)), string(upper))
		cut := s[:min(n%10, len(s))]
		require.Equal(t, binary.BigEndian.Uint64(append(slices.Clone(cut), make([]byte, 8)...)), Head(cut))
	}
}

func TestDigitsAreThoseOfStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20_000 {
		n, width := int64(random.Uint64())>>random.IntN(64), 1+random.IntN(24)
		text := AppendInt(make([]byte, 0, 32), n)
		require.Equal(t, strconv.FormatInt(n, 10), string(text))
		require.Equal(t, fmt.Sprintf("%0*d", width, uint64(n)>>1), string(AppendDigits(nil, uint64(n)>>1, width)))
		if random.IntN(4) == 0 {
			text[random.IntN(len(text))] = byte(random.Uint32())
		}
		want, err := strconv.ParseUint(string(text), 10, 64)
		got, ok := ShortNumber(text)
		require.Equal(t, err == nil && len(text) <= mostDigits, ok, string(text))
		require.True(t, !ok || got == want, string(text))
	}
}

func TestFloatsAreThoseOfStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for i := range 300_000 {
		value := math.Ldexp(1+random.Float64(), random.IntN(80)-22) * float64(1-2*random.IntN(2))
		switch i % 4 {
		case 1: // few digits
			value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'e', random.IntN(16), 64), 64)
		case 2: // few bits, or next to such a value
			value = math.Float64frombits(math.Float64bits(value)&(math.MaxUint64<<random.IntN(53)) + uint64(i%3) - 1)
		}
		for size, own := range map[int]float64{32: float64(float32(value)), 64: value} {
			want := strconv.FormatFloat(own, 'f', -1, size)
			if size == 32 && math.Abs(own) == 0x1p-12 { // A tie, which strconv rounds up, and pylance to even.
				want = want[:len(want)-1] + "2"
			}
			if !strings.Contains(want, ".") {
				want += ".0"
			}
			if got := string(AppendFloat(nil, own, size)); got != want {
				t.Fatalf("%x of %d bits is %s, not %s", own, size, got, want)
			}
		}
		text := strconv.AppendFloat(make([]byte, 0, 64), value, 'f', random.IntN(20), 64)
		want, _ := strconv.ParseFloat(string(text), 64)
		got, ok := ShortFloat(text)
		digits := len(text) - bytes.Count(text, []byte("-")) - bytes.Count(text, []byte("."))
		if ok != (digits <= mostDigits) || ok && math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%s is %v, %v", text, got, ok)
		}
	}
	for _, text := range []string{"", "-", ".", "1..2", "1.2.3", "1e5", "--1", "1 ", "1.-2"} {
		_, ok := ShortFloat(append(make([]byte, 0, 64), text...))
		require.False(t, ok, text)
	}
}

func TestManyNumbersAreThoseOfStrconv(t *testing.T) {
	random, numbers := rand.New(rand.NewPCG(5, 6)), []uint64{0, math.MaxUint64, 1e16 - 1, 1e16, 1e8 - 1, 1e8}
	for range 20_000 {
		numbers = append(numbers, random.Uint64()>>random.IntN(64)/100*[]uint64{1, 100}[random.IntN(2)])
	}
	slots, ends := make([]Slot, len(numbers)), make([]Zeros, len(numbers))
	Spell(slots, ends, numbers)
	for i, n := range numbers {
		want := fmt.Sprintf("%032d", n)
		own := Zeros{uint8(32 - len(strings.TrimLeft(want, "0"))), uint8(32 - len(strings.TrimRight(want, "0")))}
		if string(slots[i][:SlotDigits]) != want || ends[i] != own {
			t.Fatalf("%d gives %s and %v", n, slots[i][:SlotDigits], ends[i])
		}
	}
}

func TestReadTakesJustTheShortNumbers(t *testing.T) {
	random, text, starts := rand.New(rand.NewPCG(7, 8)), []byte(nil), []uint32{0}
	for range 50_000 {
		for range random.IntN(20) {
			text = append(text, "0123456789.-/:e \xb0"[random.IntN(10+random.IntN(4)/3*random.IntN(8))])
		}
		starts = append(starts, uint32(len(text)))
	}
	numbers, forms := make([]uint64, len(starts)-1), make([]Form, len(starts)-1)
	read := Read(numbers, forms, slices.Grow(text, 32), starts)
	require.Equal(t, cpu.AVX2, read, "only the assembly reads a run")
	if !read {
		return
	}
	short := regexp.MustCompile(`^(-?)(\d*)(?:\.(\d+))?$`)
	for i, form := range forms {
		own := string(text[starts[i]:starts[i+1]])
		parts := short.FindStringSubmatch(own)
		if parts == nil || parts[2]+parts[3] == "" || len(own)-len(parts[1]) > 16 {
			require.Equal(t, NotShort, form, own)
			continue
		}
		want, _ := strconv.ParseUint(parts[2]+parts[3], 10, 64)
		if numbers[i] != want || form.Places() != len(parts[3]) || form.Sign() != -int64(len(parts[1])) {
			t.Fatalf("%q gives %d and %x", own, numbers[i], form)
		}
	}
}
