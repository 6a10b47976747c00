package schema

// Every name that a user gives for an existing column is resolved here, by one rule: an exact match wins, and otherwise
// the only name that differs just in case. The columns of data that is written are not such names. They match exactly.

import (
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/errs"
)

// ErrNoField is inside the error for a name that matches nothing.
var ErrNoField = errors.New("there is no column")

// MatchName returns the position of the one that a name means, among the names of count sibling fields.
func MatchName(name string, count int, nameAt func(int) string) (int, error) {
	var exact, folded []int
	for i := range count {
		if other := nameAt(i); other == name {
			exact = append(exact, i)
		} else if strings.EqualFold(other, name) {
			folded = append(folded, i)
		}
	}
	matches := exact
	if len(exact) == 0 {
		matches = folded
	}
	switch len(matches) {
	case 0:
		return 0, NoSuchName(name, count, nameAt)
	case 1:
		return matches[0], nil
	}
	return 0, errs.Invalid.Errorf("%.200q could be the column %q or %q", name, nameAt(matches[0]), nameAt(matches[1]))
}

// NoSuchName returns the error for a name that means none of some siblings. It offers the nearest.
func NoSuchName(name string, count int, nameAt func(int) string) error {
	names := make([]string, count)
	for i := range names {
		names[i] = nameAt(i)
	}
	return errs.Invalid.Errorf("%w named %.200q%s", ErrNoField, name, Suggestion(name, names))
}

func matchField(fields []*Field, name string) (*Field, error) {
	i, err := MatchName(name, len(fields), func(i int) string { return fields[i].Name })
	if err != nil {
		return nil, err
	}
	return fields[i], nil
}

// ResolveColumn returns the top-level field that a name means. The name is not read as a path.
func (s *Schema) ResolveColumn(name string) (*Field, error) {
	if field := s.Field(name); field != nil { // This spares a wide table the search.
		return field, nil
	}
	return matchField(s.Fields, name)
}

// Resolve returns the fields from a top-level one down to the one that a path means. The path is a column's name, or
// names joined by dots, each of which may stand in backticks. It may lead into lists and maps, but not into a blob.
func (s *Schema) Resolve(path string) ([]*Field, error) {
	if field := s.Field(path); field != nil {
		return []*Field{field}, nil
	}
	names := SplitPath(path)
	field, err := s.ResolveColumn(names[0])
	if err != nil {
		return nil, err
	}
	fields := []*Field{field}
	for _, name := range names[1:] {
		if field.IsBlob() {
			return nil, errs.Invalid.Errorf("%w named %.200q: %q is a blob", ErrNoField, path, field.Name)
		}
		field, err = matchField(field.Children, name)
		if err != nil {
			return nil, fmt.Errorf("in the path %.200q: %w", path, err)
		}
		fields = append(fields, field)
	}
	return fields, nil
}

// ResolveMember is Resolve for a path that leads through structs alone, and so to a field with one value a row.
func (s *Schema) ResolveMember(path string) ([]*Field, error) {
	fields, err := s.Resolve(path)
	if err != nil {
		return nil, err
	}
	for _, outer := range fields[:len(fields)-1] {
		if outer.Type.ID() != arrow.STRUCT {
			return nil, errs.Invalid.Errorf("%w named %.200q: %q is not a struct", ErrNoField, path, outer.Name)
		}
	}
	return fields, nil
}

// SplitPath cuts a dotted path into its names, which may stand in backticks.
func SplitPath(name string) []string {
	var (
		parts  []string
		part   []byte
		quoted bool
	)
	for i := 0; i < len(name); i++ {
		switch c := name[i]; {
		case c == '`' && quoted && strings.HasPrefix(name[i:], "``"):
			part, i = append(part, c), i+1
		case c == '`':
			quoted = !quoted
		case c == '.' && !quoted:
			parts, part = append(parts, string(part)), nil
		default:
			part = append(part, c)
		}
	}
	return append(parts, string(part))
}

// Suggestion returns words for the end of a message that offer the candidate nearest to a name.
// It offers none that has less than half in common with the name.
func Suggestion(name string, candidates []string) string {
	const compared = 64
	fold := func(text string) string { return strings.ToLower(text[:min(len(text), compared)]) }
	best, least := "", 2*compared
	for _, candidate := range candidates {
		a, b := fold(name), fold(candidate)
		if distance := editDistance(a, b); distance < least && 2*distance <= len(a)+len(b) {
			best, least = candidate, distance
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (the nearest is %q)", best)
}

// editDistance counts insertions and deletions, so that two swapped letters are as near as one wrong one.
func editDistance(a, b string) int {
	shared := make([]int, len(b)+1)
	for i := range len(a) {
		diagonal := 0
		for j := range len(b) {
			if a[i] == b[j] {
				diagonal, shared[j+1] = shared[j+1], diagonal+1
			} else {
				diagonal, shared[j+1] = shared[j+1], max(shared[j], shared[j+1])
			}
		}
	}
	return len(a) + len(b) - 2*shared[len(b)]
}
