// Package syntax turns SQL text and pickled pyarrow Expressions into one kind of unbound tree.
package syntax

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/text/width"

	"lance_go/engine/internal/errs"
)

// Limits on what comes from outside. A chain of AND or OR and a list after IN are one level, however long.
const (
	MaxDepth  = 10_000
	MaxLength = 64 << 20
)

// Kind says what a node is.
type Kind uint8

// The kinds of node.
const (
	Name    Kind = iota // Text names a column
	Quoted              // Text stood in double quotes
	Number              // Text is an exact decimal, perhaps with a sign and an exponent
	String              // Text
	Bytes               // Text
	Keyword             // Text is true, false or null
	Typed               // Text is to be read as a Type; a timestamp without Type keeps all its digits
	Value               // Value has one row, or any number in the set of is_in
	Member              // the member Text of Args[0]
	Cast                // Args[0] to Type; Text is one of the manners below
	Call                // Text is a function's name in lower case, or an operator
)

// Manners of a Cast.
const (
	Lossless = "lossless" // fails rather than drop a digit
	Lossy    = "cast"     // drops fractions
	Try      = "try_cast" // also gives null for what it cannot convert
)

// Operators that are not spelt as in SQL. None can be the name of a function.
const (
	Negate    = "unary -"
	IsNull    = "is null"
	IsTrue    = "is true"
	IsFalse   = "is false"
	Distinct  = "is distinct from"
	Subscript = "[]"
	// Case has pairs of a condition and a result, and then the result if none holds.
	Case = "case when"
	// CaseOf is Case with a subject first, and values in place of the conditions.
	CaseOf = "case of"
	// InSet is pyarrow's is_in: a value, a set, and whether a null in the set matches a null.
	InSet = "in set"
)

// Node is one node of a tree.
type Node struct {
	Kind  Kind
	Text  string
	Args  []*Node
	Type  arrow.DataType
	Value arrow.Array // on the Go heap
	At    int         // byte of the source
	depth int
}

// Tree is a parsed expression. It is never changed, so it can be bound many times.
type Tree struct {
	Root    *Node
	Source  string
	Pyarrow bool // names match exactly, literals keep their types, and NaN compares as IEEE 754 says
}

var errTooDeep = fmt.Errorf("the expression is nested more than %d deep", MaxDepth)

func (n *Node) measure() *Node {
	for _, arg := range n.Args {
		n.depth = max(n.depth, arg.depth+1)
	}
	return n
}

// Blame returns an error that shows where in the source its cause lies.
func (t *Tree) Blame(at int, cause error) error {
	kind := errs.Invalid
	if errs.KindOf(cause) == errs.Unsupported {
		kind = errs.Unsupported
	}
	if t.Pyarrow {
		return kind.Errorf("%w", cause)
	}
	const context = 40
	before, after := t.Source[max(0, at-context):at], t.Source[at:min(len(t.Source), at+context)]
	printable := func(text string) string {
		return strings.Map(func(r rune) rune { return max(r, ' ') }, strings.ToValidUTF8(text, ""))
	}
	before, after = printable(before), printable(after)
	return kind.Errorf("%w, at position %d:\n  %s%s\n  %*s^%s", cause, utf8.RuneCountInString(t.Source[:at])+1,
		before, after, displayWidth(before), "", punctuationHint(after))
}

// displayWidth counts the columns that text takes on a terminal.
func displayWidth(text string) (columns int) {
	for _, r := range text {
		columns++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			columns++
		}
	}
	return columns
}

// punctuationHint names a full-width sign, a curly quote or a special space in the word that text starts with.
// Input methods and word processors type those, and the lexer takes them for letters of a name.
func punctuationHint(text string) string {
	for _, r := range text[:skip(text, 0, isWordByte)] {
		if r >= utf8.RuneSelf && unicode.In(r, unicode.Punct, unicode.Sm, unicode.Space) {
			return fmt.Sprintf("\n%q is not SQL's punctuation: type its ASCII form", string(r))
		}
	}
	return ""
}
