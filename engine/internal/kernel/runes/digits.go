package runes

import (
	"encoding/binary"
	"math/bits"
)

const zeros = '0' * ones

// eightDigits spreads a number below 10^8 over the bytes of a word, the first digit lowest.
func eightDigits(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	hundreds := fours * 10486 >> 20 & 0x7F_0000_007F
	twos := hundreds | (fours-100*hundreds)<<16
	tens := twos * 103 >> 10 & 0x000F_000F_000F_000F
	return tens | (twos-10*tens)<<8
}

// AppendDigits appends a number, with zeros in front of one that has fewer digits than a width of 1 to 24.
func AppendDigits(out []byte, n uint64, width int) []byte {
	if n < 1e3 && width == 1 { // The length is known early, so that what follows need not wait for the digits.
		skipped := (n-10)>>63 + (n-100)>>63
		digits := n/100 | n/10%10<<8 | n%10<<16
		return binary.LittleEndian.AppendUint32(out, uint32((digits|zeros)>>(8*skipped)))[:len(out)+3-int(skipped)]
	}
	if n >= 1e8 || width > 8 {
		out = AppendDigits(out, n/1e8, max(width-8, 1))
		return binary.LittleEndian.AppendUint64(out, eightDigits(n%1e8)|zeros)
	}
	digits := eightDigits(n)
	skipped := min(bits.TrailingZeros64(digits)/8, 8-width)
	out = binary.LittleEndian.AppendUint64(out, (digits|zeros)>>(8*skipped&63))
	return out[:len(out)-skipped]
}

// AppendInt is strconv.AppendInt in base 10, eight digits at a time.
func AppendInt(out []byte, n int64) []byte {
	if n < 0 {
		out, n = append(out, '-'), -n
	}
	return AppendDigits(out, uint64(n), 1)
}

// So many digits always fit a word.
const mostDigits = 19

// ShortNumber reads 1 to 19 digits, eight at once. It gives up on any other text, and near the end of a buffer.
func ShortNumber(s []byte) (n uint64, ok bool) {
	if uint(len(s)-1) >= mostDigits || cap(s) < 8 {
		return 0, false
	}
	first := (len(s)-1)&7 + 1
	n, ok = numberOf((load(s[:8]) ^ zeros) << (8 * (8 - first) & 63))
	for s = s[first:]; len(s) >= 8 && ok; s = s[8:] {
		var more uint64
		more, ok = numberOf(load(s) ^ zeros)
		n = n*1e8 + more
	}
	return n, ok
}

// numberOf is the inverse of eightDigits, if each byte is below 10.
func numberOf(digits uint64) (n uint64, ok bool) {
	twos := (digits*10 + digits>>8) & 0x00FF_00FF_00FF_00FF
	fours := (twos*100 + twos>>16) & 0x0000_FFFF_0000_FFFF
	return (fours*10000 + fours>>32) & 0xFFFF_FFFF, (digits|(digits+0x76*ones))&topBits == 0
}
