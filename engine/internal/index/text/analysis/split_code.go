package analysis

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const operatorCharacters = "!%&*+-/:<=>?^|~"

// operators are those of several characters, the longest first.
var operators = strings.Fields(`>>>= !== &&= **= //= <<= <=> === >>= >>> ??= ||=
	!= %= && &= ** *= ++ += -- -= -> // /= :: := <- << <= == => >= >> ?? ^= |= |> || ~=`)

// splitCode finds identifiers, and operators if asked.
func splitCode(a *Analyzer, w *words, text []byte) {
	var position uint32
	for at := 0; at < len(text); {
		end := identifierEnd(text, at)
		switch {
		case end > at && a.options.SplitIdentifiers:
			position = w.addParts(&a.options, text[:end], at, position)
		case end > at:
			w.add(at, end)
		case a.options.IndexOperators && strings.IndexByte(operatorCharacters, text[at]) >= 0:
			end = at + operatorLength(text[at:])
			w.add(at, end)
			if a.options.SplitIdentifiers {
				w.positions, position = append(w.positions, position), position+1
			}
		default:
			end = nextCharacter(text, at)
		}
		at = end
	}
}

func identifierEnd(text []byte, at int) int {
	for at = runEnd(text, at, true); at < len(text) && text[at] == '_'; {
		at = runEnd(text, at+1, true)
	}
	return at
}

func operatorLength(text []byte) int {
	for _, operator := range operators {
		if len(text) >= len(operator) && string(text[:len(operator)]) == operator {
			return len(operator)
		}
	}
	return 1
}

// addParts adds the identifier from start to the end of text, and returns the position after it. One with a single
// part stays whole, underscores and all.
func (w *words) addParts(options *Options, text []byte, start int, position uint32) uint32 {
	parts := w.breaks[:0]
	for at := start; at < len(text); {
		if text[at] == '_' {
			at++
			continue
		}
		end := partEnd(text, at, options.SplitOnNumerics)
		parts, at = append(parts, uint32(at), uint32(end)), end
	}
	w.breaks = parts
	if len(parts) <= 2 || options.PreserveOriginal {
		w.add(start, len(text))
		w.positions = append(w.positions, position)
	}
	if len(parts) <= 2 {
		return position + 1
	}
	w.bounds = append(w.bounds, parts...)
	for range len(parts) / 2 {
		w.positions, position = append(w.positions, position), position+1
	}
	return position
}

// partEnd cuts parse|HTML|Page, and HTML|2|JSON if atDigits.
func partEnd(text []byte, at int, atDigits bool) int {
	previous, size := utf8.DecodeRune(text[at:])
	for at += size; at < len(text); at += size {
		var character rune
		character, size = utf8.DecodeRune(text[at:])
		if character == '_' || atDigits && isDigit(previous) != isDigit(character) {
			break
		}
		if isUpper(character) {
			next, _ := utf8.DecodeRune(text[at+size:])
			if isLower(previous) || isUpper(previous) && isLower(next) {
				break
			}
		}
		previous = character
	}
	return at
}

func isDigit(c rune) bool { return '0' <= c && c <= '9' }

func isUpper(c rune) bool {
	return unicode.IsUpper(c) || c >= utf8.RuneSelf && unicode.Is(unicode.Other_Uppercase, c)
}

func isLower(c rune) bool {
	return unicode.IsLower(c) || c >= utf8.RuneSelf && unicode.Is(unicode.Other_Lowercase, c)
}

func nextCharacter(text []byte, at int) int {
	for at++; at < len(text) && !utf8.RuneStart(text[at]); {
		at++
	}
	return at
}
