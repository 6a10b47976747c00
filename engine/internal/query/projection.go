package query

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr"
	"lance_go/engine/internal/fragment"
	"lance_go/engine/internal/jsonb"
	"lance_go/engine/internal/schema"
)

// projection makes the columns of a result from the columns that were read.
type projection struct {
	schema  *arrow.Schema
	inputs  []input
	outputs []output
}

type output struct {
	column   int        // in the scope, if there is nothing to compute
	computed *expr.Expr // nil for a column as it is
	// If these differ, the first holds JSONB where the second has text.
	stored, shown *schema.Field
}

// wantedColumns lists a request's columns, followed by those that come unasked.
func (s *scope) wantedColumns(request *Request) []Column {
	var columns []Column
	if request.Columns == nil {
		columns = s.tableColumns()
	} else {
		columns = make([]Column, 0, len(request.Columns)+2)
		for _, wanted := range request.Columns {
			switch {
			case wanted == Column{Name: "*"} && s.table.Field("*") == nil:
				columns = append(columns, s.tableColumns()...)
			case wanted == Column{Name: RowID} && request.WithRowID, wanted == Column{Name: RowAddress} && request.WithRowAddress:
			default:
				columns = append(columns, wanted)
			}
		}
	}
	for _, field := range s.fields[s.stored():] {
		switch {
		case slices.ContainsFunc(columns, func(c Column) bool { return c.Name == field.Name }):
		case field.Name == QueryIndex:
			columns = slices.Insert(columns, 0, Column{Name: field.Name})
		case request.Columns == nil || !request.OnlyListedScores:
			columns = append(columns, Column{Name: field.Name})
		}
	}
	if request.WithRowID {
		columns = append(columns, Column{Name: RowID})
	}
	if request.WithRowAddress {
		columns = append(columns, Column{Name: RowAddress})
	}
	return columns
}

type recentProjection struct {
	*projection
	columns   []Column
	keepJSONB bool
}

// projectAgain is project, which it spares a run of queries for the same plain columns.
func (s *scope) projectAgain(columns []Column, keepJSONB bool) (*projection, error) {
	if last := s.last.Load(); last != nil && last.keepJSONB == keepJSONB && slices.Equal(last.columns, columns) {
		return last.projection, nil
	}
	p, err := s.project(columns, keepJSONB)
	// SQL may read the clock when it is bound.
	if err == nil && !slices.ContainsFunc(columns, func(c Column) bool { return c.SQL != "" }) {
		s.last.Store(&recentProjection{p, slices.Clone(columns), keepJSONB})
	}
	return p, err
}

func (s *scope) project(columns []Column, keepJSONB bool) (*projection, error) {
	p, fields := &projection{outputs: make([]output, len(columns))}, make([]arrow.Field, len(columns))
	wanted := needs{make([]int, 0, len(columns)), make(map[int][][]string, len(columns))}
	for i, c := range columns {
		out := &p.outputs[i]
		if err := s.bindColumn(c, out, &wanted); err != nil {
			return nil, err
		}
		if out.stored == nil {
			fields[i] = out.computed.Field()
		} else {
			out.shown = out.stored
			if !keepJSONB {
				out.shown = out.stored.Replace(schema.JSONText)
			}
			fields[i] = out.shown.Arrow()
		}
		fields[i].Name = c.Name
	}
	metadata := arrow.MetadataFrom(s.table.Metadata)
	p.schema, p.inputs = arrow.NewSchema(fields, &metadata), wanted.inputs(s)
	for _, c := range columns {
		if len(p.schema.FieldIndices(c.Name)) > 1 {
			return nil, errs.Invalid.Errorf("duplicate column name %q", c.Name)
		}
	}
	return p, nil
}

// extend returns a projection with further columns.
func (s *scope) extend(p *projection, computed ...*expr.Expr) *projection {
	fields, outputs := p.schema.Fields(), slices.Clip(p.outputs)
	for _, e := range computed {
		fields, outputs = append(fields, e.Field()), append(outputs, output{computed: e})
	}
	var wanted needs
	for _, out := range outputs {
		if out.computed == nil {
			wanted.add(out.column, nil)
		} else {
			wanted.addRefs(out.computed)
		}
	}
	return &projection{arrow.NewSchema(fields, nil), wanted.inputs(s), outputs}
}

func (s *scope) bindColumn(c Column, out *output, wanted *needs) (err error) {
	var path []string
	if c.SQL == "" {
		if out.column, path, err = s.resolve(c.Name); err != nil {
			return err
		}
		if len(path) > 0 {
			c.SQL = quotePath(append([]string{s.fields[out.column].Name}, path...))
		}
	}
	if c.SQL != "" {
		if out.computed, err = s.bind(c.SQL); err != nil {
			return fmt.Errorf("column %q: %w", c.Name, err)
		}
		ref, isRef := out.computed.AsRef()
		out.column, path = ref.Column, ref.Path
		if !isRef {
			wanted.addRefs(out.computed)
			if name, _ := out.computed.Field().Metadata.GetValue(schema.ExtensionNameKey); name == schema.StoredJSONExtension {
				out.stored = &schema.Field{LogicalType: "json", Nullable: true, Type: arrow.BinaryTypes.LargeBinary, Metadata: map[string]string{schema.ExtensionNameKey: name}}
			}
			return nil
		}
		if len(path) == 0 {
			out.computed = nil
		}
	}
	wanted.add(out.column, path)
	out.stored = memberOf(s.options.Presented(s.fields[out.column]), path)
	return nil
}

// memberOf follows a path. The member is nullable if a struct around it is. It is nil inside a blob's description.
func memberOf(field *schema.Field, path []string) *schema.Field {
	for _, name := range path {
		outer := field
		field = outer.Child(name)
		if field == nil {
			return nil
		}
		if outer.Nullable && !field.Nullable {
			nullable := *field
			nullable.Nullable, field = true, &nullable
		}
	}
	return field
}

func (s *scope) bind(sql string) (*expr.Expr, error) {
	tree, err := expr.ParseSQL(sql)
	if err != nil {
		return nil, err
	}
	return expr.Bind(tree, s.bindable())
}

func quotePath(parts []string) string {
	for i, part := range parts {
		parts[i] = expr.QuoteName(part)
	}
	return strings.Join(parts, ".")
}

// codedColumns marks the columns that are only computed with, and quicker so if they come dictionary-coded.
func (p *projection) codedColumns() (coded map[int]bool) {
	if !slices.ContainsFunc(p.outputs, func(out output) bool { return out.computed != nil }) {
		return nil
	}
	coded = map[int]bool{}
	for _, out := range p.outputs {
		if out.computed != nil {
			for _, ref := range out.computed.Refs() {
				coded[ref.Column] = coded[ref.Column] || out.computed.UsesCodes(ref.Column)
			}
		}
	}
	for _, out := range p.outputs {
		if out.computed == nil {
			delete(coded, out.column)
		}
	}
	return coded
}

// apply makes a batch from columns that are numbered as in the scope.
func (p *projection) apply(ctx context.Context, columns []arrow.Array, rows int) (arrow.RecordBatch, error) {
	return column.BuildBatch(p.schema, rows, func(i int) (made arrow.Array, err error) {
		out := &p.outputs[i]
		if out.computed == nil {
			made = columns[out.column]
			made.Retain()
		} else if made, err = out.computed.Eval(ctx, columns, rows); err != nil {
			return nil, err
		}
		if out.stored == out.shown {
			return made, nil
		}
		defer made.Release()
		text, err := fragment.Convert(out.stored, out.shown, made.Data(), func(_ *schema.Field, documents arrow.Array) (arrow.Array, error) {
			return jsonb.ToText(documents)
		})
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", p.schema.Field(i).Name, err)
		}
		return column.Adopt(text), nil
	})
}
