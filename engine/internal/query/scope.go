package query

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/fragment"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
)

// scope numbers the columns that a query can name: the table's, the system's, and a search's.
type scope struct {
	table    *schema.Schema
	fields   []*schema.Field
	numbers  map[string]int // of all but a search's
	options  fragment.Options
	bindable func() *arrow.Schema
	// everything is the projection of all the table's columns, which most queries share.
	everything func() (*projection, error)
	last       atomic.Pointer[recentProjection]
	lastText   atomic.Pointer[boundLeaf]
	// scored keeps the wider scopes of searches, by the names of their scores.
	scored sync.Map
}

func scopeOf(snapshot *table.Snapshot, blobs BlobHandling) *scope {
	if known, ok := snapshot.Scope.Load().(*scope); ok && blobs == BlobDescriptions {
		return known
	}
	fields := slices.Concat(snapshot.Schema.Fields, fragment.SystemFields)
	s := &scope{table: snapshot.Schema, numbers: make(map[string]int, len(fields)), options: fragment.Options{BlobBytes: blobs == BlobBytes}}
	for i, field := range slices.Backward(fields) {
		s.numbers[field.Name] = i
	}
	s = s.with(fields)
	if blobs == BlobDescriptions {
		snapshot.Scope.Store(s)
	}
	return s
}

// with returns a scope that has more fields.
func (s *scope) with(more []*schema.Field) *scope {
	wider := &scope{table: s.table, fields: slices.Concat(s.fields, more), numbers: s.numbers, options: s.options}
	wider.bindable = sync.OnceValue(func() *arrow.Schema {
		fields := make([]arrow.Field, len(wider.fields))
		for i, field := range wider.fields {
			fields[i] = wider.options.Presented(field).Arrow()
			if first, named := s.numbers[field.Name]; named && first < i { // In SQL, the table's own column has the name.
				fields[i].Name = "\x00" + field.Name
			}
		}
		return arrow.NewSchema(fields, nil)
	})
	wider.everything = sync.OnceValues(func() (*projection, error) { return wider.project(wider.tableColumns(), false) })
	return wider
}

// withScores returns the scope of a search that has some columns of its own.
func (s *scope) withScores(scores []*schema.Field) *scope {
	var names [4]string
	for i, field := range scores {
		names[i] = field.Name
	}
	known, found := s.scored.Load(names)
	if !found {
		known, _ = s.scored.LoadOrStore(names, s.with(scores))
	}
	return known.(*scope)
}

// system returns the number of one of the columns that every table has.
func (s *scope) system(name string) int {
	return len(s.table.Fields) + slices.IndexFunc(fragment.SystemFields, func(f *schema.Field) bool { return f.Name == name })
}

// stored is the number of fields that fragments can give.
func (s *scope) stored() int { return len(s.table.Fields) + len(fragment.SystemFields) }

func (s *scope) tableColumns() []Column {
	columns := make([]Column, len(s.table.Fields))
	for i, field := range s.table.Fields {
		columns[i].Name = field.Name
	}
	return columns
}

func (s *scope) number(name string) (int, bool) {
	if i := slices.IndexFunc(s.fields[s.stored():], func(f *schema.Field) bool { return f.Name == name }); i >= 0 {
		return s.stored() + i, true
	}
	i, found := s.numbers[name]
	return i, found
}

// resolve reads a column's name, or a dotted path into one, whose parts may stand in backticks.
func (s *scope) resolve(name string) (column int, path []string, err error) {
	if column, found := s.number(name); found {
		return column, nil, nil
	}
	fields, err := (&schema.Schema{Fields: s.fields}).ResolveMember(name)
	if err != nil {
		return 0, nil, err
	}
	for _, member := range fields[1:] {
		path = append(path, member.Name)
	}
	column, _ = s.number(fields[0].Name)
	return column, path, nil
}

// input is a column to read, without the members of structs that nobody wants.
type input struct {
	column int
	field  *schema.Field
}

// needs gathers the paths that are wanted of each column.
type needs struct {
	order []int
	paths map[int][][]string
}

func (n *needs) add(column int, path []string) {
	if n.paths == nil {
		n.paths = map[int][][]string{}
	}
	if n.paths[column] == nil {
		n.order = append(n.order, column)
	}
	if len(path) == 0 {
		n.paths[column] = wholeColumn
	} else {
		n.paths[column] = append(n.paths[column], path)
	}
}

// wholeColumn has no spare capacity, so appending to it copies.
var wholeColumn = [][]string{nil}

func (n *needs) addRefs(e *expr.Expr) {
	for _, ref := range e.Refs() {
		n.add(ref.Column, ref.Path)
	}
}

func (n *needs) inputs(s *scope) []input {
	inputs := make([]input, len(n.order))
	for i, column := range n.order {
		inputs[i] = input{column, prune(s.fields[column], n.paths[column])}
	}
	return inputs
}

func prune(field *schema.Field, paths [][]string) *schema.Field {
	if field.IsLeaf() || field.Type.ID() != arrow.STRUCT || slices.ContainsFunc(paths, func(path []string) bool { return len(path) == 0 }) {
		return field
	}
	var kept []*schema.Field
	for _, child := range field.Children {
		var below [][]string
		for _, path := range paths {
			if path[0] == child.Name {
				below = append(below, path[1:])
			}
		}
		if below != nil {
			kept = append(kept, prune(child, below))
		}
	}
	if kept == nil || slices.Equal(kept, field.Children) {
		return field
	}
	pruned, _ := field.WithChildren(kept) // A struct takes any members.
	return pruned
}

// fixedWidth adds up the bytes of a row's fixed-width values, and reports whether it has no others.
func fixedWidth(inputs []input) (bytes int64, exact bool) {
	exact = true
	for _, in := range inputs {
		bits, fixed := schema.FixedBits(in.field.Type)
		bytes, exact = bytes+int64(bits+7)/8, exact && fixed
	}
	return bytes, exact
}
