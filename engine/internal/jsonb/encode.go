package jsonb

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"lance_go/engine/internal/errs"
)

// Encoder turns JSON text into JSONB. It keeps its buffers from one document to the next.
//
// It is as lenient as pylance, so that the same tables can be written: it also takes NaN and Infinity, single
// quotes, bare keys, keywords in any case, hexadecimal integers, and nothing at all for null.
type Encoder struct {
	text    []byte
	at      int
	out     []byte
	members []member // of all the containers that are open
	moved   []byte
}

// member is an item of an array, or a key and its value. Its bytes lie in out: the key's, and then the value's.
type member struct {
	start, keySize int
	entry          uint32
	prefix         uint64 // the key's first bytes, as they sort
}

// Encode returns the document for some text. The bytes are good until the next call.
func (e *Encoder) Encode(text []byte) ([]byte, error) {
	if !utf8.Valid(text) {
		return nil, errs.Invalid.Errorf("invalid JSON: the text is not UTF-8")
	}
	const scalarPrefix = 8
	e.text, e.at, e.members = text, 0, e.members[:0]
	e.out = binary.BigEndian.AppendUint64(e.out[:0], scalarHeader<<32)
	var entry uint32
	e.peek()
	if e.at < len(text) {
		var err error
		if entry, err = e.value(0); err != nil {
			return nil, err
		}
	}
	e.peek()
	if e.at < len(text) {
		return nil, e.errorf("there is more after the value")
	}
	if Kind(entry>>28) == Array {
		return e.out[scalarPrefix:], nil
	}
	binary.BigEndian.PutUint32(e.out[4:], entry)
	return e.out, nil
}

func (e *Encoder) errorf(format string, args ...any) error {
	return errs.Invalid.Errorf("invalid JSON at byte %d: %s", e.at, fmt.Sprintf(format, args...))
}

// peek skips white space, and returns the next byte or 0.
func (e *Encoder) peek() byte {
	for i, b := range e.text[e.at:] {
		if b > ' ' || b != ' ' && (b < '\t' || b > '\r') {
			e.at += i
			return b
		}
	}
	e.at = len(e.text)
	return 0
}

func (e *Encoder) accept(b byte) bool {
	if e.peek() != b {
		return false
	}
	e.at++
	return true
}

// value appends a payload and returns its entry.
func (e *Encoder) value(depth int) (entry uint32, err error) {
	start, kind := len(e.out), Array
	switch e.peek() {
	case '[':
		err = e.container(arrayHeader, ']', depth)
	case '{':
		err = e.container(objectHeader, '}', depth)
	case '"', '\'':
		kind, err = String, e.quoted()
	default:
		kind, err = e.word()
	}
	if err == nil && len(e.out)-start > maxSize {
		err = e.errorf("a value is larger than 256 MiB")
	}
	return uint32(kind)<<28 | uint32(len(e.out)-start), err
}

func (e *Encoder) container(header uint32, closer byte, depth int) (err error) {
	if depth >= maxDepth {
		return e.errorf("values are nested more than %d deep", maxDepth)
	}
	e.at++
	start, first := len(e.out), len(e.members)
	for more := !e.accept(closer); more; {
		m := member{start: len(e.out)}
		if header == objectHeader {
			if err := e.key(); err != nil {
				return err
			}
			m.keySize = len(e.out) - m.start
		}
		if next := e.peek(); header == objectHeader || next != ',' && next != ']' {
			if m.entry, err = e.value(depth + 1); err != nil {
				return err
			}
		}
		e.members = append(e.members, m)
		if more = e.accept(','); !more && !e.accept(closer) {
			return e.errorf("expected ',' or '%c'", closer)
		}
	}
	err = e.arrange(header, start, e.members[first:])
	e.members = e.members[:first]
	return err
}

// arrange replaces the members' bytes, which run from start, by their document.
func (e *Encoder) arrange(header uint32, start int, members []member) error {
	size, entries := len(e.out)-start, len(members)
	if header == objectHeader {
		if err := e.sortByKey(members); err != nil {
			return err
		}
		entries *= 2
	}
	e.moved = append(slices.Grow(e.moved[:0], size+shortMove), e.out[start:]...)
	end := start + 4 + 4*entries + size
	out := slices.Grow(e.out, 4+4*entries+shortMove)[:end+shortMove]
	binary.BigEndian.PutUint32(out[start:], header|uint32(len(members)))
	entryAt, at := start+4, end-size
	if header == objectHeader {
		for _, m := range members {
			binary.BigEndian.PutUint32(out[entryAt:], uint32(String)<<28|uint32(m.keySize))
			entryAt, at = entryAt+4, at+move(out[at:], e.moved[m.start-start:][:m.keySize])
		}
	}
	for _, m := range members {
		binary.BigEndian.PutUint32(out[entryAt:], m.entry)
		entryAt, at = entryAt+4, at+move(out[at:], e.moved[m.start-start+m.keySize:][:m.entry&maxSize])
	}
	e.out = out[:end]
	return nil
}

const shortMove = 16

// move is copy for slices that both have shortMove bytes of room after them.
func move(to, from []byte) int {
	if len(from) > shortMove {
		return copy(to, from)
	}
	*(*[shortMove]byte)(to) = [shortMove]byte(from[:shortMove])
	return len(from)
}

func (e *Encoder) keyOf(m *member) []byte { return e.out[m.start:][:m.keySize] }

func (e *Encoder) compareKeys(a, b *member) int {
	if a.prefix != b.prefix {
		return cmp.Compare(a.prefix, b.prefix)
	}
	return bytes.Compare(e.keyOf(a), e.keyOf(b))
}

func (e *Encoder) sortByKey(members []member) error {
	const few = 12
	e.out = slices.Grow(e.out, 8)
	for i := range members {
		m := &members[i]
		m.prefix = binary.BigEndian.Uint64(e.out[m.start:][:8]) &^ (math.MaxUint64 >> (8 * min(m.keySize, 8)))
	}
	if len(members) > few {
		slices.SortFunc(members, func(a, b member) int { return e.compareKeys(&a, &b) })
	}
	for i := 1; i < len(members); i++ { // This sorts a few, and otherwise only looks for repeats.
		for j := i; j > 0 && members[j-1].prefix >= members[j].prefix; j-- {
			order := e.compareKeys(&members[j-1], &members[j])
			if order == 0 {
				return e.errorf("an object has the key %.100q twice", e.keyOf(&members[j]))
			} else if order < 0 {
				break
			}
			members[j-1], members[j] = members[j], members[j-1]
		}
	}
	return nil
}

func (e *Encoder) key() error {
	if next := e.peek(); next == '"' || next == '\'' {
		if err := e.quoted(); err != nil {
			return err
		}
	} else if name := e.bare("_$"); len(name) > 0 && (name[0] < '0' || name[0] > '9') {
		e.out = append(e.out, name...)
	} else {
		return e.errorf("expected a key")
	}
	if !e.accept(':') {
		return e.errorf("expected ':'")
	}
	return nil
}

// bare reads letters, digits and some other bytes.
func (e *Encoder) bare(others string) []byte {
	start := e.at
	for e.at < len(e.text) && (isLetterOrDigit(e.text[e.at]) || strings.IndexByte(others, e.text[e.at]) >= 0) {
		e.at++
	}
	return e.text[start:e.at]
}

func isLetterOrDigit(b byte) bool {
	return b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z' || b >= utf8.RuneSelf
}

func (e *Encoder) quoted() error {
	quote := e.text[e.at]
	for e.at++; ; {
		start := e.at
		e.at += plainBytes(e.text[start:], quote)
		if size := e.at - start; size <= shortMove && start+shortMove <= len(e.text) {
			out := slices.Grow(e.out, shortMove)
			e.out = out[:len(out)+move(out[len(out):cap(out)], e.text[start:e.at])]
		} else {
			e.out = append(e.out, e.text[start:e.at]...)
		}
		if e.at < len(e.text) && e.text[e.at] == quote {
			e.at++
			return nil
		}
		if e.at+1 >= len(e.text) {
			return e.errorf("a string has no end")
		}
		if err := e.escape(quote); err != nil {
			return err
		}
	}
}

// plainBytes counts the bytes before the first quote or backslash.
func plainBytes(text []byte, quote byte) (count int) {
	for ; count+8 <= len(text); count += 8 {
		word := binary.LittleEndian.Uint64(text[count:])
		if found := equalBytes(word, quote) | equalBytes(word, '\\'); found != 0 {
			return count + bits.TrailingZeros64(found)/8
		}
	}
	for count < len(text) && text[count] != quote && text[count] != '\\' {
		count++
	}
	return count
}

func (e *Encoder) escape(quote byte) error {
	letter := e.text[e.at+1]
	if at := strings.IndexByte(escapeLetters, letter); at >= 0 {
		e.out, e.at = append(e.out, escapedBytes[at]), e.at+2
		return nil
	}
	if letter == '/' || letter == quote {
		e.out, e.at = append(e.out, letter), e.at+2
		return nil
	}
	unit, ok := codeUnit(e.text[e.at:])
	if !ok {
		return e.errorf("unknown escape in a string")
	}
	low, _ := codeUnit(e.text[e.at+6:])
	switch pair := utf16.DecodeRune(unit, low); {
	case pair != utf8.RuneError:
		e.out, e.at = utf8.AppendRune(e.out, pair), e.at+12
	case utf16.IsSurrogate(unit): // UTF-8 cannot hold half a pair, so it stays as it was written.
		e.out, e.at = append(e.out, e.text[e.at:e.at+6]...), e.at+6
	default:
		e.out, e.at = utf8.AppendRune(e.out, unit), e.at+6
	}
	return nil
}

func codeUnit(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(unit), err == nil
}

// word reads a keyword or a number.
func (e *Encoder) word() (Kind, error) {
	if e.plainNumber() {
		return Number, nil
	}
	word := e.bare("+-.")
	switch {
	case bytes.EqualFold(word, []byte("null")):
		return Null, nil
	case bytes.EqualFold(word, []byte("true")):
		return True, nil
	case bytes.EqualFold(word, []byte("false")):
		return False, nil
	case e.integer(word):
		return Number, nil
	}
	number, err := strconv.ParseFloat(string(word), 64)
	switch {
	case err != nil && !errors.Is(err, strconv.ErrRange):
		e.at -= len(word)
		return Null, e.errorf("expected a value")
	case math.IsNaN(number):
		e.out = append(e.out, nanTag)
	case math.IsInf(number, 1):
		e.out = append(e.out, plusInfTag)
	case math.IsInf(number, -1):
		e.out = append(e.out, minusInfTag)
	default:
		e.appendDouble(number)
	}
	return Number, nil
}

func (e *Encoder) appendDouble(number float64) {
	e.out = binary.BigEndian.AppendUint64(append(e.out, doubleTag), math.Float64bits(number))
}

// plainNumber reads the commonest numbers in one pass: a few digits, with or without a minus and a fraction.
func (e *Encoder) plainNumber() bool {
	const mostDigits = 18
	text, sign := e.text[e.at:], 0
	if len(text) > 0 && text[0] == '-' {
		sign = 1
	}
	digits, end := addDigits(0, text, sign)
	point := end
	if end < len(text) && text[end] == '.' {
		digits, end = addDigits(digits, text, end+1)
	}
	decimals := max(end-point-1, 0)
	goesOn := end < len(text) && (isLetterOrDigit(text[end]) || text[end] == '+' || text[end] == '-' || text[end] == '.')
	switch {
	case point == sign || end == point+1 || point-sign > mostDigits || decimals > 2*mostDigits || goesOn:
		return false
	case decimals == 0:
		e.appendInteger(digits, sign == 1)
	case point-sign+decimals <= mostDigits && digits < 1<<53: // Both are exact doubles, so their quotient is rounded once.
		e.appendDouble(math.Copysign(float64(digits)/math.Pow10(decimals), float64(1-2*sign)))
	default:
		number, _ := strconv.ParseFloat(string(text[:end]), 64) // It is well formed, and far from too large.
		e.appendDouble(number)
	}
	e.at += end
	return true
}

// addDigits continues a number with the digits from a position on, and returns where they end.
func addDigits(number uint64, text []byte, at int) (uint64, int) {
	for ; at < len(text) && text[at]-'0' < 10; at++ {
		number = 10*number + uint64(text[at]-'0')
	}
	return number, at
}

// integer appends a word that is an integer of at most 64 bits.
func (e *Encoder) integer(word []byte) bool {
	digits, negative := bytes.CutPrefix(bytes.TrimSuffix(word, []byte(".")), []byte("-"))
	if !negative {
		digits = bytes.TrimPrefix(digits, []byte("+"))
	}
	base := 10
	if len(digits) > 2 && digits[0] == '0' && digits[1]|0x20 == 'x' {
		digits, base = digits[2:], 16
	}
	if bytes.IndexByte(digits, '.') >= 0 {
		return false
	}
	size, err := strconv.ParseUint(string(digits), base, 64)
	if err != nil || negative && size > 1<<63 {
		return false
	}
	e.appendInteger(size, negative)
	return true
}

func (e *Encoder) appendInteger(size uint64, negative bool) {
	if size == 0 {
		e.out = append(e.out, zeroTag)
		return
	}
	tag, word, needed := byte(unsignedTag), size, size
	if negative {
		tag, word, needed = signedTag, -size, (size-1)<<1
	}
	width := 1
	for width < 8 && needed>>(8*width) != 0 {
		width *= 2
	}
	e.out = binary.BigEndian.AppendUint64(append(e.out, tag), word<<(64-8*width))
	e.out = e.out[:len(e.out)-8+width]
}
