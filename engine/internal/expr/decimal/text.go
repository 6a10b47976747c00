package decimal

import (
	"math/bits"
	"slices"
	"strconv"

	"github.com/holiman/uint256"

	"lance_go/engine/internal/kernel/runes"
)

// AppendText spells a value of a scale, with all of its places.
func (w *Wide) AppendText(out []byte, scale int32) []byte {
	if w.negative && !w.IsZero() {
		out = append(out, '-')
	}
	start := len(out)
	out = appendDigits(out, w.size)
	for ; scale < 0 && !w.IsZero(); scale++ {
		out = append(out, '0')
	}
	if scale <= 0 {
		return out
	}
	for len(out)-start <= int(scale) {
		out = slices.Insert(out, start, '0')
	}
	point := len(out) - int(scale)
	out = append(out, 0)
	copy(out[point+1:], out[point:])
	out[point] = '.'
	return out
}

func appendDigits(out []byte, size uint256.Int) []byte {
	if size.IsUint64() {
		return runes.AppendDigits(out, size[0], 1)
	}
	var rest uint64
	for i := (size.BitLen() - 1) / 64; i >= 0; i-- {
		size[i], rest = bits.Div64(rest, size[i], powers[MaxSmall][0])
	}
	return runes.AppendDigits(appendDigits(out, size), rest, MaxSmall)
}

// Parse reads a number, perhaps with an exponent, as the nearest digits of a scale. It says whether those are exact.
func Parse(text []byte, scale int32) (w Wide, exact, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		w.negative, text = text[0] == '-', text[1:]
	}
	end, point := 0, -1
	for ; end < len(text) && (text[end]-'0' < 10 || text[end] == '.' && point < 0); end++ {
		if text[end] == '.' {
			point = end
		}
	}
	if end == 0 || end == 1 && point == 0 {
		return w, false, false
	}
	if point < 0 {
		point = end
	}
	wanted := point + int(scale) // how many of the digits are before the last place
	if end < len(text) {
		exponent, err := strconv.ParseInt(string(text[end+1:]), 10, 16)
		if text[end]|0x20 != 'e' || err != nil {
			return w, false, false
		}
		wanted += int(exponent)
	}
	return w.readDigits(text[:end], wanted)
}

// readDigits takes so many digits, as if zeros followed them, and rounds by the next one. It passes over a point.
func (w *Wide) readDigits(text []byte, wanted int) (_ Wide, exact, ok bool) {
	var pending, up uint64
	var count int32
	flush := func() bool {
		fits := w.IsZero() || w.Append(count) && w.Fits(maxExponent)
		w.size.AddUint64(&w.size, pending)
		pending, count = 0, 0
		return fits
	}
	exact = true
	for _, digit := range text {
		if digit == '.' {
			continue
		}
		if wanted > 0 {
			pending, count = pending*10+uint64(digit-'0'), count+1
		} else if digit != '0' {
			exact = false
			if wanted == 0 && digit >= '5' {
				up = 1
			}
		}
		wanted--
		if count == MaxSmall && !flush() {
			return *w, false, false
		}
	}
	pending += up
	ok = flush() && w.Append(int32(max(wanted, 0)))
	return *w, exact, ok
}
