package jsonb

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"unicode/utf8"

	"lance_go/engine/internal/kernel/runes"
)

// AppendText appends the value as compact JSON.
func (v Value) AppendText(out []byte) ([]byte, error) {
	ok := true
	switch v.Kind {
	case Array, Object:
		out, ok = appendContainer(out, v.payload, 0)
	case Missing:
		out = append(out, "null"...)
	default:
		out, ok = appendScalar(out, v.Kind, v.payload)
	}
	if !ok {
		return out, errDamaged
	}
	return out, nil
}

// appendDocument takes what Parse does. It checks a document while it writes its text, so that it passes over the
// entries once.
func appendDocument(out, document []byte) (_ []byte, ok bool) {
	if len(document) >= 4 && binary.BigEndian.Uint32(document) != scalarHeader {
		return appendContainer(out, document, 0)
	}
	value, err := Parse(document)
	if err == nil {
		out, err = value.AppendText(out)
	}
	return out, err == nil
}

func appendContainer(out, document []byte, depth int) (_ []byte, ok bool) {
	if len(document) < 4 || depth >= maxDepth {
		return out, false
	}
	header := binary.BigEndian.Uint32(document)
	count, isObject := int(header&maxSize), header&^maxSize == objectHeader
	// These are where the next key's entry and payload lie, and the next value's.
	keyEntry, valueEntry, opener := 4, 4, byte('[')
	if isObject {
		valueEntry, opener = 4+4*count, '{'
	}
	entriesEnd := valueEntry + 4*count
	if entriesEnd > len(document) || !isObject && header&^maxSize != arrayHeader {
		return out, false
	}
	keyAt, valueAt := entriesEnd, entriesEnd
	for at := keyEntry; at < valueEntry; at += 4 {
		valueAt += int(binary.BigEndian.Uint32(document[at:at+4]) & maxSize)
	}
	for separator := opener; valueEntry < entriesEnd; valueEntry, separator = valueEntry+4, ',' {
		entry := binary.BigEndian.Uint32(document[valueEntry : valueEntry+4])
		valueEnd := valueAt + int(entry&maxSize)
		if valueEnd > len(document) {
			return out, false
		}
		if isObject {
			keyEnd := keyAt + int(binary.BigEndian.Uint32(document[keyEntry:keyEntry+4])&maxSize)
			key, at := document[keyAt:keyEnd], len(out)
			if word, short := shortPlain(key); short && cap(out)-at >= 16 {
				room := out[at : at+16]
				binary.LittleEndian.PutUint64(room[2:], word)
				room[0], room[1], room[(len(key)+2)&15], room[(len(key)+3)&15] = separator, '"', '"', ':'
				out = out[:at+len(key)+4]
			} else {
				out, ok = appendString(append(out, separator), key)
				if !ok {
					return out, false
				}
				out = append(out, ':')
			}
			keyEntry, keyAt = keyEntry+4, keyEnd
		} else {
			out = append(out, separator)
		}
		switch kind, payload := Kind(entry>>28), document[valueAt:valueEnd]; kind {
		case Array:
			out, ok = appendContainer(out, payload, depth+1)
		case String:
			out, ok = appendString(out, payload)
		default:
			out, ok = appendScalar(out, kind, payload)
		}
		if !ok {
			return out, false
		}
		valueAt = valueEnd
	}
	if count == 0 {
		out = append(out, opener)
	}
	const toCloser = ']' - '['
	return append(out, opener+toCloser), valueAt == len(document)
}

func appendScalar(out []byte, kind Kind, payload []byte) (_ []byte, ok bool) {
	switch {
	case kind == String:
		return appendString(out, payload)
	case kind == Number && validNumber(payload):
		return appendNumber(out, payload), true
	case kind == False || kind == True:
		return strconv.AppendBool(out, kind == True), true
	}
	return append(out, "null"...), kind == Null
}

// appendNumber takes a valid one. JSON has no NaN and no infinity, so they are null.
func appendNumber(out, payload []byte) []byte {
	switch payload[0] {
	case doubleTag:
		if number := math.Float64frombits(binary.BigEndian.Uint64(payload[1:])); math.Abs(number) <= math.MaxFloat64 {
			return appendDouble(out, number)
		}
	case signedTag:
		return runes.AppendInt(out, int64(integerBits(payload)))
	case zeroTag, unsignedTag:
		return runes.AppendDigits(out, integerBits(payload), 1)
	}
	return append(out, "null"...)
}

// appendDouble spells a number as pylance does: 1000.0, 0.00001, 1e-7, 1e+16.
func appendDouble(out []byte, number float64) []byte {
	if size := math.Abs(number); size == 0 || size >= 1e-5 && size < 1e16 {
		return runes.AppendFloat(out, number, 64)
	}
	out = strconv.AppendFloat(out, number, 'e', -1, 64)
	if last := len(out) - 1; out[last-1] == '0' && out[last-2] == '-' {
		out = append(out[:last-1], out[last])
	}
	return out
}

const (
	escapedBytes  = "\"\\\b\f\n\r\t"
	escapeLetters = `"\bfnrt`
	hexDigits     = "0123456789abcdef"

	eachByte, topBits = 0x0101010101010101, 0x8080808080808080
)

// equalBytes has the top bit set in the first byte of a word that is b, and in none before it. It is 0 if none is.
func equalBytes(word uint64, b byte) uint64 {
	word ^= eachByte * uint64(b)
	return (word - eachByte) &^ word & topBits
}

// escapesIn is like equalBytes for the bytes that need an escape.
func escapesIn(word uint64) uint64 {
	return equalBytes(word, '"') | equalBytes(word, '\\') | (word-eachByte*' ')&^word&topBits
}

// shortPlain reports whether a text is ASCII that needs no escape and fits a word, as most keys and many values do.
func shortPlain(text []byte) (word uint64, ok bool) {
	if len(text) > 8 || cap(text) < 8 {
		return 0, false
	}
	word = binary.LittleEndian.Uint64(text[:8])
	return word, (escapesIn(word)|word&topBits)<<uint(64-8*len(text)) == 0
}

func appendString(out, text []byte) (_ []byte, ok bool) {
	at := len(out)
	if word, short := shortPlain(text); short && cap(out)-at >= 10 {
		room := out[at : at+10]
		binary.LittleEndian.PutUint64(room[1:], word)
		room[0], room[len(text)+1] = '"', '"'
		return out[:at+len(text)+2], true
	}
	return appendQuoted(out, text), utf8.Valid(text)
}

func appendQuoted(out, text []byte) []byte {
	out = append(out, '"')
	plain := 0
	for i := 0; i < len(text); i++ {
		for i+8 < len(text) && escapesIn(binary.LittleEndian.Uint64(text[i:])) == 0 {
			i += 8
		}
		b := text[i]
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		out, plain = append(out, text[plain:i]...), i+1
		if at := bytes.IndexByte([]byte(escapedBytes), b); at >= 0 {
			out = append(out, '\\', escapeLetters[at])
		} else {
			out = append(out, '\\', 'u', '0', '0', hexDigits[b>>4], hexDigits[b&15])
		}
	}
	return append(append(out, text[plain:]...), '"')
}
