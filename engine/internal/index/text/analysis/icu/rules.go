package icu

import (
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// rules is a state machine over classes of characters:
//
//	u8 states | u8 last state that is a class | u8 class of the text's end | u8 class that needs a dictionary
//	u8 action for each state and class | u8 page for each 256 code points | pages of 256 classes
type rules struct {
	states, lastClass, end, unspaced int
	actions, pageOf, classes         string
}

func rulesOf(table string) rules {
	r := rules{states: int(table[0]), lastClass: int(table[1]), end: int(table[2]), unspaced: int(table[3])}
	const pages = (unicode.MaxRune + 1) / 256
	r.actions, table = table[4:][:r.states*r.states], table[4+r.states*r.states:]
	r.pageOf, r.classes = table[:pages], table[pages:]
	return r
}

// An action below accepting is the next state of a rule that looks ahead. From there up to cut it is the
// same plus accepting, and what was read so far stays together even if the rule then fails.
const (
	accepting = 120
	cut       = 253
	noRule    = 254
	join      = 255
)

func (r *rules) classAt(text []byte, at int) (class, next int) {
	character, size := Decode(text, at)
	return r.classOf(character), at + size
}

// Decode is utf8.DecodeRune at a place, but quicker for Chinese.
func Decode(text []byte, at int) (character rune, size int) {
	text = text[at:]
	if text[0] < utf8.RuneSelf {
		return rune(text[0]), 1
	}
	if len(text) >= 3 && text[0]&0xF0 == 0xE0 && (text[1]^0x80)|(text[2]^0x80) < 0x40 {
		character = rune(text[0]&0x0F)<<12 | rune(text[1]&0x3F)<<6 | rune(text[2]&0x3F)
		if character >= 0x800 && !utf16.IsSurrogate(character) {
			return character, 3
		}
	}
	return utf8.DecodeRune(text)
}

func (r *rules) classOf(character rune) int {
	return int(r.classes[int(r.pageOf[character>>8])<<8|int(character&0xFF)])
}

// nextBreak returns the first break after at. Or, if it meets two characters that need a dictionary, where they start.
func (r *rules) nextBreak(text []byte, at int) (place int, needsDictionary bool) {
	left, next := int(r.classes[text[at]]), at+1
	if text[at] >= utf8.RuneSelf {
		left, next = r.classAt(text, at)
	}
	for next < len(text) {
		right, after := int(r.classes[text[next]]), next+1
		if text[next] >= utf8.RuneSelf {
			right, after = r.classAt(text, next)
		}
		switch {
		case right == r.unspaced && left == right:
			return at, true
		case right == r.unspaced:
			return next, false
		}
		switch action := int(r.actions[left*r.states+right]); action {
		case join:
			at, left, next = next, right, after
		case cut, noRule:
			return next, false
		default:
			reached, joined := r.lookAhead(text, next, after, action%accepting)
			if !joined {
				return reached, false
			}
			at = reached
			left, next = r.classAt(text, at)
		}
	}
	return len(text), false
}

// lookAhead follows a rule of several characters from at. It returns the character that the rule joins on, or else
// a break, which is fallback if the rule fails.
func (r *rules) lookAhead(text []byte, fallback, at, state int) (place int, joined bool) {
	for at < len(text) {
		class, next := r.classAt(text, at)
		action := int(r.actions[state*r.states+class])
		switch {
		case action == join, action == cut:
			return at, action == join
		case action == noRule:
			return fallback, false
		case action >= accepting, state <= r.lastClass:
			fallback = at
		}
		at, state = next, action%accepting
	}
	if r.actions[state*r.states+r.end] == noRule {
		return fallback, false
	}
	return at, false
}
