package ngram

import (
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/expr/pattern"
)

// literalsOf returns texts that a string holds, in some case, wherever a condition on it is true.
func literalsOf(condition *expr.Expr) []string {
	if condition.Op() == expr.Within {
		return []string{commonStart(condition)}
	}
	var args []string
	for _, arg := range condition.Args()[1:] {
		text, ok := arg.AsText()
		if !ok {
			return nil
		}
		args = append(args, text)
	}
	switch name := condition.Function(); name {
	case "like", "ilike":
		return likeLiterals(args[0], append(args, `\`)[1], name == "ilike")
	case "regexp_like", "~", "~*":
		if strings.Trim(append(args, "")[1], "gimsU") != "" { // Another flag might change what a literal is.
			return nil
		}
		parsed, err := pattern.Parse(args[0])
		if err != nil {
			return nil
		}
		return regexpLiterals(parsed, nil)
	}
	return nil
}

// commonStart returns what all the strings that a Within matches start with.
func commonStart(within *expr.Expr) string {
	bounds, ranges := within.Ranges()
	defer bounds.Release()
	if len(ranges) == 0 || ranges[0].Low < 0 || ranges[len(ranges)-1].High < 0 {
		return ""
	}
	at, last := column.BytesAt(bounds), ranges[len(ranges)-1]
	low, high := string(at(ranges[0].Low)), string(at(last.High))
	shared := 0
	for shared < min(len(low), len(high)) && low[shared] == high[shared] {
		shared++
	}
	if last.HighOpen && len(high) == shared+1 && len(low) > shared && low[shared]+1 == high[shared] {
		shared++ // The range ends just past a prefix.
	}
	return low[:shared]
}

// onlyASCII parts a text at every other character, whose cases may fold to different letters.
func onlyASCII(text string) []string {
	return strings.FieldsFunc(text, func(character rune) bool { return character >= utf8.RuneSelf })
}

func likeLiterals(pattern, escape string, anyCase bool) (literals []string) {
	var text strings.Builder
	escaped := false
	for _, character := range pattern {
		switch {
		case !escaped && string(character) == escape:
			escaped = true
		case !escaped && (character == '%' || character == '_'):
			text.WriteByte(' ') // No trigram spans a space.
		default:
			text.WriteRune(character)
			escaped = false
		}
	}
	if anyCase {
		return onlyASCII(text.String())
	}
	return []string{text.String()}
}

func regexpLiterals(node *syntax.Regexp, literals []string) []string {
	switch {
	case node.Op == syntax.OpLiteral:
		return append(literals, onlyASCII(string(node.Rune))...)
	case node.Op == syntax.OpConcat, node.Op == syntax.OpCapture, node.Op == syntax.OpPlus,
		node.Op == syntax.OpRepeat && node.Min > 0:
		for _, part := range node.Sub {
			literals = regexpLiterals(part, literals)
		}
	}
	return literals
}
