package text

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"lance_go/engine/internal/errs"
)

// QueryKind says how a Query is answered.
type QueryKind string

// The kinds of query.
const (
	// Match finds the rows with any, or all, of the words of Text.
	Match QueryKind = "match"
	// Phrase finds the rows with the words of Text in order.
	Phrase QueryKind = "match_phrase"
	// BestOf finds the rows that match any of Should, and gives each its best score.
	BestOf QueryKind = "multi_match"
	// Boolean finds the rows that match all of Must (if there is none, any of Should) and none of MustNot.
	// The scores of Must and Should add up.
	Boolean QueryKind = "boolean"
	// Demote finds the rows that match its one Must, and takes Boost times the score of its one Should off.
	Demote QueryKind = "boost"
	// Combined searches the columns of Should, Match queries with one Text, as one column. Their boosts, of 1 or
	// more, weigh them.
	Combined QueryKind = "combined_fields"
)

// Granularity says what a document is.
type Granularity string

// The granularities.
const (
	ByRow     Granularity = "row"
	ByElement Granularity = "list_element"
)

// Query is a tree whose leaves are Match and Phrase queries.
type Query struct {
	Kind   QueryKind `json:"kind"`
	Column string    `json:"column"`
	Text   string    `json:"text"`
	// Boost multiplies the score of a Match. Nil is 1.
	Boost    *float32 `json:"boost"`
	AllWords bool     `json:"all_words"`
	// Fuzziness lets a word stand for up to MaxExpansions tokens, over the whole query, that start with its
	// first PrefixLength characters and are within that many edits of it.
	Fuzziness     int    `json:"fuzziness"`
	MaxExpansions int    `json:"max_expansions"`
	PrefixLength  int    `json:"prefix_length"`
	Slop          uint32 `json:"slop"`
	// Granularity is that of a leaf. By default it is that of its column's oldest index.
	Granularity Granularity `json:"document_granularity"`
	// SnippetLength, of the root, is the most characters in a Highlight's snippet, if not 0.
	SnippetLength int `json:"snippet_length"`

	Must    []*Query `json:"must"`
	Should  []*Query `json:"should"`
	MustNot []*Query `json:"must_not"`
}

// Limits that keep a query's stack and its table of edit distances small.
const (
	maxDepth     = 256
	maxFuzziness = 64
)

// Check says what is wrong with a query. The other methods need one that has passed.
func (q *Query) Check() error { return q.check(1) }

func (q *Query) check(depth int) error {
	if q == nil {
		return errs.Invalid.Errorf("a part of the text query is missing")
	}
	if depth > maxDepth {
		return errs.Invalid.Errorf("the text query is nested more than %d deep: list its parts in one %w", maxDepth,
			errs.Advice{Go: "TextBoolean", Python: "BooleanQuery"})
	}
	if boost := float64(q.boost()); !(boost >= 0) || math.IsInf(boost, 0) {
		return errs.Invalid.Errorf("a boost must be finite and non-negative, not %g", boost)
	}
	if err := q.checkShape(); err != nil {
		return err
	}
	for _, part := range q.parts() {
		if err := part.check(depth + 1); err != nil {
			return err
		}
	}
	return nil
}

func (q *Query) checkShape() error {
	switch {
	case !slices.Contains([]QueryKind{Match, Phrase, BestOf, Boolean, Demote, Combined}, q.Kind):
		return errs.Invalid.Errorf("unknown kind of text query %q", q.Kind)
	case q.Fuzziness < 0 || q.Fuzziness > maxFuzziness:
		return errs.Invalid.Errorf("fuzziness must be from 0 to %d, not %d", maxFuzziness, q.Fuzziness)
	case q.MaxExpansions < 0 || q.PrefixLength < 0 || q.SnippetLength < 0:
		return errs.Invalid.Errorf("max_expansions, prefix_length and snippet_length must not be negative")
	case q.Granularity != "" && q.Granularity != ByRow && q.Granularity != ByElement:
		return errs.Invalid.Errorf("unknown document granularity %q", q.Granularity)
	case q.Kind == Combined && slices.ContainsFunc(q.Should, q.cannotCombine):
		return errs.Invalid.Errorf("the parts of a combined fields query must be exact matches of the same words " +
			"in whole rows, with boosts of 1 or more")
	case q.Kind == Boolean && len(q.Must)+len(q.Should) == 0:
		return errs.Invalid.Errorf("a boolean query needs a MUST or SHOULD part, as MUST_NOT only removes rows")
	case q.IsLeaf() && len(q.parts()) > 0, q.Kind == Phrase && q.Fuzziness > 0,
		(q.Kind == BestOf || q.Kind == Combined) && (len(q.Should) == 0 || len(q.Must)+len(q.MustNot) > 0),
		q.Kind == Demote && (len(q.Must) != 1 || len(q.Should) != 1 || len(q.MustNot) > 0):
		return errs.Invalid.Errorf("a %s query has the wrong parts", q.Kind)
	}
	return nil
}

func (q *Query) cannotCombine(part *Query) bool {
	return part == nil || part.Kind != Match || part.Fuzziness > 0 || part.Granularity == ByElement || part.boost() < 1 ||
		part.Text != q.Should[0].Text || part.AllWords != q.Should[0].AllWords
}

// IsLeaf reports whether the query is a Match or a Phrase.
func (q *Query) IsLeaf() bool { return q.Kind == Match || q.Kind == Phrase }

func (q *Query) parts() []*Query { return slices.Concat(q.Must, q.Should, q.MustNot) }

// has reports whether the query or any part of it is of a kind.
func (q *Query) has(kind QueryKind) bool {
	return q.Kind == kind || slices.ContainsFunc(q.parts(), func(part *Query) bool { return part.has(kind) })
}

func (q *Query) boost() float32 {
	if q.Boost == nil {
		return 1
	}
	return *q.Boost
}

// String is for plans.
func (q *Query) String() string {
	if q.IsLeaf() {
		return fmt.Sprintf("%s(%s, %q)", q.Kind, q.Column, q.Text)
	}
	var parts []string
	for i, group := range [][]*Query{q.Must, q.Should, q.MustNot} {
		for _, part := range group {
			parts = append(parts, []string{"+", "", "-"}[i]+part.String())
		}
	}
	return fmt.Sprintf("%s(%s)", q.Kind, strings.Join(parts, " "))
}
