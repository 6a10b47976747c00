package runes

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"
)

var fives, tens = powersOf(5), powersOf(10)

// powersOf wraps where a power passes 64 bits.
func powersOf(base uint64) (table [32]uint64) {
	table[0] = 1
	for i := 1; i < len(table); i++ {
		table[i] = base * table[i-1]
	}
	return table
}

// AppendFloat spells a finite float of 32 or 64 bits in the fewest digits that read back as it. There is no exponent,
// and at least one digit follows the point.
func AppendFloat(out []byte, value float64, size int) []byte {
	digits, places, ok := FloatDigits(value, size)
	if !ok {
		out = strconv.AppendFloat(out, value, 'f', -1, size)
		if value == math.Trunc(value) {
			out = append(out, ".0"...)
		}
		return out
	}
	whole := uint64(int64(math.Abs(value)))
	fraction := digits - whole*tens[places&31] // The power wraps only where there is no whole part.
	out = append(out, '-')[:len(out)+int(math.Float64bits(value)>>63)]
	out = append(AppendDigits(out, whole, 1), '.')
	if places <= 16 || fraction == 0 {
		fraction *= tens[(16-places)&31]
	} else if rest := fraction % 1e16; rest != 0 {
		out, fraction = AppendDigits(out, fraction/1e16, places-16), rest
	} else {
		return bytes.TrimRight(AppendDigits(out, fraction/1e16, places-16), "0")
	}
	// Both words have fixed places, so that neither waits for the other.
	first, second := eightDigits(fraction/1e8), eightDigits(fraction%1e8)
	out = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(out, first|zeros), second|zeros)
	unused := bits.LeadingZeros64(second)
	return out[:len(out)-(unused+bits.LeadingZeros64(first|1)&-(unused>>6))/8]
}

// FloatDigits gives the fewest digits that read back as the size of a float of 32 or 64 bits, with perhaps zeros after
// them, and how many of those follow the point. It takes zero, and the sizes from 1e-5 on that have bits for eighths.
//
// This is Giulietti's Schubfach method, for exponents from -69 to -3, whose powers of five fit a word exactly.
func FloatDigits(value float64, size int) (digits uint64, places int, ok bool) {
	const stored = 52
	pattern, dropped := math.Float64bits(value), (64-size)>>5*(stored-23)
	significand, exponent := (pattern&(1<<stored-1)|1<<stored)>>(dropped&63), int(pattern<<1>>53)-1023-stored+dropped
	if exponent > -3 || pattern<<1 < math.Float64bits(1e-5)<<1 {
		return 0, 1, value == 0
	}
	// These are quarters of the float's last place. The next float down is nearer at a power of two.
	below, log := uint64(2), exponent*1262611 // log10(2) << 22
	if significand&(significand-1) == 0 {
		below, log = 1, log-524031 // log10(4/3) << 22
	}
	places = -(log >> 22)
	five, shift := fives[places&31], uint(-exponent-places)&63
	scaled := func(quarters uint64) uint64 { // The lowest bit is set if any was lost.
		high, low := bits.Mul64(quarters, five)
		lost := low << (-shift & 63)
		return high<<(-shift&63) | low>>shift | (lost|-lost)>>63
	}
	// What lies from least to most reads back as this float. That is at least one whole number, and fewer than ten.
	open := significand & 1
	least, middle, most := scaled(4*significand-below)+open, scaled(4*significand), scaled(4*significand+2)-open
	nearest := (middle + 1 + middle>>2&1) >> 2
	digits = min(max(nearest, (least+3)>>2), most>>2)
	if round := most / 40; 40*round >= least {
		digits = 10 * round
	}
	return digits, places, true
}

// ShortFloat reads up to 19 digits with perhaps a sign and a point, as the nearest double. It gives up on anything
// else, and near the end of a buffer.
func ShortFloat(s []byte) (value float64, ok bool) {
	sign := 1.0
	if len(s) > 0 && s[0] == '-' {
		sign, s = -1, s[1:]
	}
	whole, fraction := s, s[:0]
	if point := IndexNear(s[:min(len(s)+16, cap(s))], '.'); uint(point) < uint(len(s)) {
		whole, fraction = s[:point], s[point+1:]
	}
	digits, ok := ShortNumber(whole)
	if len(fraction) > 0 {
		rest, fine := ShortNumber(fraction)
		digits, ok = digits*tens[len(fraction)&31]+rest, ok && fine && len(whole)+len(fraction) <= mostDigits
	}
	if !ok {
		return 0, false
	}
	divisor := tens[len(fraction)]
	if digits < 1<<53 { // Both are exact, so their quotient is right.
		return sign * float64(int64(digits)) / float64(divisor), true
	}
	up, down := bits.LeadingZeros64(digits), bits.LeadingZeros64(divisor)
	quotient, rest := bits.Div64(digits<<up>>2, digits<<up<<62, divisor<<down)
	quotient |= (rest | -rest) >> 63 // So a value just past a tie rounds up.
	return sign * float64(int64(quotient)) * math.Float64frombits(uint64(1023-62-up+down)<<52), true
}
