package edit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/fragment/fragmentwriter"
	"lance_go/engine/internal/query"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
)

// Action is what a merge does with a row of the table whose key is in the source.
type Action string

// The actions.
const (
	KeepMatched   Action = ""
	UpdateMatched Action = "update"
	DeleteMatched Action = "delete"
	FailOnMatch   Action = "fail"
)

// Merge says how the rows of a source join those of a table. A key with a null matches nothing.
type Merge struct {
	On        []string // none for the table's primary key
	Matched   Action
	Condition *string // SQL over source.x and target.x that limits UpdateMatched
	// Values, if not nil, is what UpdateMatched sets, as in Update but over source.x and target.x. The source may then
	// have columns that the table lacks. Otherwise it sets the columns that the source has.
	Values map[string]string
	Insert bool // the source's rows that match none
	// DeleteUnmatched, if not nil, deletes the table's rows that pass it and match none.
	DeleteUnmatched *query.Filter

	NoIndex     bool
	InPlace     bool   // replace the source's columns inside their fragments, rather than move whole rows
	FileVersion string // "" for the table's
	Resident    bool   // the caller holds the whole source in memory, so keeping its batches costs nothing

	Targets []fragmentwriter.Target // of the new fragments
}

// Keys finds the columns to join on, in the order of their ids.
func (m Merge) Keys(fields *schema.Schema) ([]*schema.Field, error) {
	keys := slices.DeleteFunc(slices.Clone(fields.Fields), func(f *schema.Field) bool { return !f.PrimaryKey || len(m.On) > 0 })
	for _, name := range m.On {
		key, err := fields.ResolveColumn(name)
		if err != nil {
			return nil, fmt.Errorf("cannot merge on it: %w", err)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errs.Invalid.Errorf("a merge requires join keys: name the columns in `on`, or give the table a primary key")
	}
	if blob := slices.IndexFunc(keys, holdsBlobs); blob >= 0 {
		return nil, errs.Invalid.Errorf("cannot merge on the blob column %q", keys[blob].Name)
	}
	slices.SortFunc(keys, func(a, b *schema.Field) int { return cmp.Compare(a.ID, b.ID) })
	return slices.Compact(keys), nil
}

func holdsBlobs(f *schema.Field) bool {
	return slices.ContainsFunc(slices.Collect(f.All()), (*schema.Field).IsBlob)
}

// mergePlan is a merge that was checked against a snapshot and the schema of a source.
type mergePlan struct {
	Merge
	keys       []*schema.Field
	supplied   []*schema.Field // the columns that the source has, in the table's order
	given      []*schema.Field // the same, without the members of structs that it lacks
	missing    []*schema.Field
	sourceKeys []int // in supplied
	// extra is the source's other columns. In a staged batch they follow those that are supplied.
	extra     []arrow.Field
	condition *expr.Expr
	compared  []*schema.Field // the table's columns that the condition reads
	assigned  *assignments    // nil without Values
	inputs    []*schema.Field // the table's columns that those read
}

func (m Merge) bind(snapshot *table.Snapshot, source *arrow.Schema) (p *mergePlan, err error) {
	p = &mergePlan{Merge: m}
	if p.keys, err = m.Keys(snapshot.Schema); err != nil {
		return nil, err
	}
	if m.Matched == KeepMatched && !m.Insert && m.DeleteUnmatched == nil {
		return nil, errs.Invalid.Errorf("the merge is not configured to change the data in any way: add a when_... clause")
	}
	if m.DeleteUnmatched != nil {
		if err := requireCondition(*m.DeleteUnmatched); err != nil {
			return nil, err
		}
	}
	if m.Matched == UpdateMatched && m.Values != nil {
		isExtra := func(f arrow.Field) bool { return snapshot.Schema.Field(f.Name) == nil }
		p.extra = slices.DeleteFunc(source.Fields(), func(f arrow.Field) bool { return !isExtra(f) })
		source = arrow.NewSchema(slices.DeleteFunc(source.Fields(), isExtra), nil)
	}
	supplied, err := snapshot.Schema.Supplied(source)
	if err != nil {
		return nil, err
	}
	p.given = supplied.Fields
	for _, field := range p.given {
		p.supplied = append(p.supplied, snapshot.Schema.Field(field.Name))
	}
	p.missing = slices.DeleteFunc(slices.Clone(snapshot.Schema.Fields), func(f *schema.Field) bool { return supplied.Field(f.Name) != nil })
	for _, key := range p.keys {
		at := slices.Index(p.supplied, key)
		p.sourceKeys = append(p.sourceKeys, at)
		if at < 0 {
			return nil, errs.Invalid.Errorf("the source lacks the key column %q", key.Name)
		}
		if p.given[at] != key {
			return nil, errs.Invalid.Errorf("the source lacks members of the key column %q", key.Name)
		}
	}
	if m.InPlace {
		err = p.checkInPlace()
	}
	if err == nil && m.Matched == UpdateMatched {
		err = p.bindExpressions(snapshot.Schema)
	}
	return p, err
}

func (p *mergePlan) checkInPlace() error {
	var obstacle string
	switch {
	case p.Matched != UpdateMatched || p.Insert || p.DeleteUnmatched != nil:
		obstacle = "it can only update matched rows, and neither insert nor delete"
	case p.Values != nil:
		obstacle = "it can only set the source's own values"
	case len(p.missing) == 0 && len(p.partial()) == 0:
		obstacle = "the source has every column"
	case len(p.supplied) == len(p.keys):
		obstacle = "the source has no column besides the key"
	case slices.ContainsFunc(p.supplied, holdsBlobs):
		obstacle = "the source has a blob column"
	default:
		return nil
	}
	return errs.Invalid.Errorf("the write mode rewrite_columns cannot express this merge: %s", obstacle)
}

// The columns that a condition or a value sees.
const (
	sourceSide = iota
	targetSide
)

func (p *mergePlan) bindExpressions(table *schema.Schema) (err error) {
	if p.Condition == nil && p.Values == nil {
		return nil
	}
	sides := arrow.NewSchema([]arrow.Field{
		sourceSide: {Name: "source", Type: arrow.StructOf(append(asRead(p.given), p.extra...)...)},
		targetSide: {Name: "target", Type: arrow.StructOf(asRead(table.Fields)...)},
	}, nil)
	if p.Condition != nil {
		tree, err := expr.ParseSQL(*p.Condition)
		if err == nil {
			p.condition, err = expr.BindFilter(tree, sides)
		}
		if err == nil {
			p.compared, err = targetColumns(table, p.condition.Refs())
		}
		if err != nil {
			return fmt.Errorf("the condition, in which columns are source.NAME and target.NAME: %w", err)
		}
	}
	if p.Values != nil {
		p.assigned, err = bindAssignments(table, p.Values, sides)
		if err == nil {
			p.inputs, err = targetColumns(table, p.assigned.refs())
		}
		if err != nil {
			return fmt.Errorf("the updates, in which columns are source.NAME and target.NAME: %w", err)
		}
	}
	return nil
}

// targetColumns checks what an expression reads of both sides, and returns what it reads of the table.
func targetColumns(table *schema.Schema, refs []expr.Ref) (fields []*schema.Field, err error) {
	for _, ref := range refs {
		if len(ref.Path) == 0 {
			return nil, errs.Invalid.Errorf("it must name columns of source and target, not whole rows")
		}
		field := table.Field(ref.Path[0])
		if ref.Column == sourceSide && field != nil && holdsBlobs(field) {
			return nil, errs.Invalid.Errorf("it cannot read the source's blob column %q", field.Name)
		}
		if ref.Column == targetSide && !slices.Contains(fields, field) {
			fields = append(fields, field)
		}
	}
	return fields, nil
}

// indexedKey returns the place among the keys of one that a look-up may serve, or -1.
func (p *mergePlan) indexedKey(snapshot *table.Snapshot) int {
	return slices.IndexFunc(p.keys, func(key *schema.Field) bool {
		for _, entry := range snapshot.Indices {
			if slices.Contains(entry.FieldIds, key.ID) {
				return !p.NoIndex && canBeListed(key)
			}
		}
		return false
	})
}

func canBeListed(key *schema.Field) bool { return !key.IsJSON() && expr.CanBeMember(key.Type) }

func namesOf(fields []*schema.Field) string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return "[" + strings.Join(names, ", ") + "]"
}

// Explain describes how a source with some schema would be merged.
func (m Merge) Explain(snapshot *table.Snapshot, source *arrow.Schema) (string, error) {
	p, err := m.bind(snapshot, source)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "MergeInsert: on=%s, when_matched=%s, insert_unmatched=%t, delete_unmatched=%t\n",
		namesOf(p.keys), cmp.Or(m.Matched, "keep"), m.Insert, m.DeleteUnmatched != nil)
	if m.InPlace {
		fmt.Fprintf(&text, "  RewriteColumns: %s\n", namesOf(p.replaced()))
	} else if p.assigned != nil {
		fmt.Fprintf(&text, "  RewriteRows: computed=%s\n", namesOf(p.assigned.changed))
	} else if m.Matched == UpdateMatched || m.Insert {
		fmt.Fprintf(&text, "  RewriteRows: from_source=%s, from_target=%s\n", namesOf(p.supplied), namesOf(p.missing))
	}
	if p.condition != nil {
		fmt.Fprintf(&text, "  Filter: %s\n", p.condition)
	}
	fmt.Fprintf(&text, "  HashJoin: build=source, probe=scan of %s", namesOf(p.keys))
	if at := p.indexedKey(snapshot); at >= 0 {
		fmt.Fprintf(&text, ", or the index on %s if the source is small", p.keys[at].Name)
	}
	return text.String() + "\n", nil
}
