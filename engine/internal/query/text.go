package query

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/catalog"
	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/index/text"
	"lance_go/engine/internal/index/text/rank"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/table"
)

// TextSearch asks for the rows that match some words best. If it is a lone leaf without a column, it
// searches every column that has a text index.
type TextSearch = text.Query

func scoreField(name string) *schema.Field {
	return &schema.Field{ID: -1, Name: name, LogicalType: "float", Nullable: true, Type: arrow.PrimitiveTypes.Float32}
}

// searchField describes a column that a search makes.
func searchField(field arrow.Field) *schema.Field {
	converted, err := schema.FromArrow(arrow.NewSchema([]arrow.Field{field}, nil))
	if err != nil {
		panic(err) // The field is a constant.
	}
	converted.Fields[0].ID = -1
	return converted.Fields[0]
}

var (
	textFields = []*schema.Field{scoreField("_score")}
	// elementField is a list, as pylance has a number for each list on the way to the document.
	elementField = searchField(arrow.Field{Name: "_doc_index", Type: arrow.ListOfNonNullable(arrow.PrimitiveTypes.Uint32)})
)

// fields describes the columns of the search's hits.
func (s *textSearch) fields() []*schema.Field {
	if s.elements {
		return append([]*schema.Field{elementField}, textFields...)
	}
	return textFields
}

// textSearch is a checked TextSearch, with its columns found.
type textSearch struct {
	snapshot    *table.Snapshot
	query       *text.Query
	columns     map[string]textColumn // by the names in the query
	indexedOnly bool
	elements    bool // of a list are the documents
}

type textColumn struct {
	field    *schema.Field
	index    *catalog.Index // or nil
	elements bool
}

// boundLeaf is the column that a lone leaf turned out to search, which does not depend on its words.
type boundLeaf struct {
	known       *catalog.Catalog
	asked       string
	granularity text.Granularity

	column  string
	columns map[string]textColumn
}

func (p *Plan) bindText(ctx context.Context, query *TextSearch) (*textSearch, error) {
	s := &textSearch{snapshot: p.source.Snapshot, query: query, indexedOnly: p.request.FastSearch}
	if err := query.Check(); err != nil {
		return nil, err
	}
	known, err := catalog.Of(ctx, s.snapshot, p.source.Indices)
	if err != nil {
		return nil, err
	}
	last := p.scope.lastText.Load()
	if last != nil && query.IsLeaf() && last.known == known && last.asked == query.Column &&
		last.granularity == query.Granularity {
		if query.Column != last.column {
			s.query = new(*query)
			s.query.Column = last.column
		}
		s.columns, s.elements = last.columns, last.columns[last.column].elements
		return s, nil
	}
	s.columns = map[string]textColumn{}
	if query.IsLeaf() && query.Column == "" {
		err = s.spreadOverIndexed(ctx, known)
	} else {
		err = s.resolveColumns(ctx, known, query, "")
	}
	if err == nil && s.query.IsLeaf() {
		p.scope.lastText.Store(&boundLeaf{known, query.Column, query.Granularity, s.query.Column, s.columns})
	}
	return s, err
}

// resolveColumns finds those of a part of the query. Its leaves have some granularity unless they name their own.
func (s *textSearch) resolveColumns(ctx context.Context, known *catalog.Catalog, q *text.Query,
	usual text.Granularity,
) error {
	if q.Kind == text.BestOf || q.Kind == text.Combined {
		usual = text.ByRow
	}
	if !q.IsLeaf() {
		for _, part := range slices.Concat(q.Must, q.Should, q.MustNot) {
			if err := s.resolveColumns(ctx, known, part, usual); err != nil {
				return err
			}
		}
		return nil
	}
	field := catalog.Resolve(s.snapshot.Schema, q.Column)
	if field == nil {
		return errs.Invalid.Errorf("cannot search the column %q, which does not exist in the dataset schema", q.Column)
	}
	c := s.newColumn(ctx, known, field, cmp.Or(q.Granularity, usual))
	for _, other := range s.columns {
		if (c.elements || other.elements) && c != other {
			return errs.Invalid.Errorf("a query that finds the elements of a list cannot also search whole rows or "+
				"another column, as with %q and %q", other.field.Name, field.Name)
		}
	}
	s.columns[q.Column], s.elements = c, c.elements
	return text.CheckColumn(field, c.elements)
}

func holdsElements(x *catalog.Index) bool { return text.OfElements(x.Segments[0].Entry) }

func granularityOf(x *catalog.Index) text.Granularity {
	if holdsElements(x) {
		return text.ByElement
	}
	return text.ByRow
}

// newColumn takes the field's oldest text index, so that adding another changes no result.
func (s *textSearch) newColumn(ctx context.Context, known *catalog.Catalog, field *schema.Field, wanted text.Granularity,
) textColumn {
	fits := func(x *catalog.Index) bool { return wanted == "" || wanted == granularityOf(x) }
	usable := known.On(ctx, field.ID, index.Text)
	for _, entry := range s.snapshot.Indices {
		if i := slices.IndexFunc(usable, func(x *catalog.Index) bool { return x.Name == entry.Name && fits(x) }); i >= 0 {
			return textColumn{field, usable[i], holdsElements(usable[i])}
		}
	}
	for _, x := range known.Indices {
		if x.Field == field && x.Is(text.Kind) && fits(x) {
			return textColumn{field, x, holdsElements(x)} // Its rows are scanned, but it still says how to analyse them.
		}
	}
	return textColumn{field: field, elements: wanted == text.ByElement}
}

// spreadOverIndexed puts a leaf for each column with a text index in the place of one without a column.
func (s *textSearch) spreadOverIndexed(ctx context.Context, known *catalog.Catalog) error {
	var leaves []*text.Query
	wanted := cmp.Or(s.query.Granularity, text.ByRow)
	for _, x := range known.Indices {
		if x.Field == nil || !x.Is(text.Kind) || granularityOf(x) != wanted {
			continue
		}
		leaf := *s.query
		leaf.Column = catalog.PathOf(s.snapshot.Schema, x.Field.ID)
		if slices.ContainsFunc(leaves, func(other *text.Query) bool { return other.Column == leaf.Column }) {
			continue
		}
		if catalog.Resolve(s.snapshot.Schema, leaf.Column) == nil {
			return errs.Unsupported.Errorf("the index %q is on a field inside a list, which is not supported: name the columns to search", x.Name)
		}
		leaves = append(leaves, &leaf)
	}
	// Plain words are no query for a JSON column, so it is left out if there are others.
	onJSON := func(leaf *text.Query) bool { return catalog.Resolve(s.snapshot.Schema, leaf.Column).IsJSON() }
	if others := slices.DeleteFunc(slices.Clone(leaves), onJSON); len(others) > 0 {
		leaves = others
	}
	if len(leaves) == 0 {
		return errs.Invalid.Errorf("the text query names no column, and none has an INVERTED index: " +
			`call create_scalar_index(column, "INVERTED"), or name a column with MatchQuery`)
	}
	if s.query = leaves[0]; len(leaves) > 1 {
		s.query = &text.Query{Kind: text.BestOf, Should: leaves, SnippetLength: s.query.SnippetLength}
	}
	return s.resolveColumns(ctx, known, s.query, wanted)
}

// textSearchNode ranks the rows of text indices together with those that no index covers, which it tokenizes.
type textSearchNode struct {
	*meter
	*textSearch
	among     searchScope
	unindexed part
}

func (p planner) textSearch(bound *textSearch, among searchScope) *textSearchNode {
	n := &textSearchNode{meter: p.meter(), textSearch: bound, among: among}
	n.unindexed = part{meter: p.meter(), description: n.describeUnindexed}
	for _, c := range n.columns {
		n.unindexed.expected = n.unindexed.expected || len(n.uncovered(c)) > 0
	}
	return n
}

func (s *textSearch) uncovered(c textColumn) []*table.Fragment {
	switch {
	case s.indexedOnly:
		return nil
	case c.index == nil:
		return s.snapshot.Fragments
	}
	return c.index.Uncovered
}

func (n *textSearchNode) describe() string {
	line := "TextSearch: " + n.query.String()
	for _, name := range slices.Sorted(maps.Keys(n.columns)) {
		if x := n.columns[name].index; x != nil {
			line += fmt.Sprintf(", index=%q", x.Name)
		}
	}
	return line
}

func (n *textSearchNode) describeUnindexed() string {
	var scans []string
	for _, name := range slices.Sorted(maps.Keys(n.columns)) {
		scans = append(scans, fmt.Sprintf("column=%q, num_fragments=%d", name, len(n.uncovered(n.columns[name]))))
	}
	return "UnindexedText: " + strings.Join(scans, ", ")
}

func (n *textSearchNode) children() []node { return n.among.appendPrefilter(n.unindexed.appendTo(nil)) }

// meteredRows charges the reading and tokenizing of unindexed rows to their part of the tree.
type meteredRows struct {
	index.Rows
	meter *meter
}

func (r meteredRows) Read(ctx context.Context, chunk int, use func(index.Chunk) error) error {
	return r.meter.measure(ctx, func(ctx context.Context) (rows int64, err error) {
		err = r.Rows.Read(ctx, chunk, func(c index.Chunk) error {
			rows += int64(len(c.IDs))
			return use(c)
		})
		return rows, err
	})
}

func (n *textSearchNode) hits(ctx context.Context) (hits, error) {
	s := n.textSearch
	allowed, err := s.allowedRows(ctx, n.among)
	if err != nil {
		return hits{}, err
	}
	columns := make(map[string]*text.Column, len(s.columns))
	for name, c := range s.columns {
		opened, err := s.open(ctx, c, allowed)
		if err != nil {
			return hits{}, err
		}
		if opened.Rest != nil {
			opened.Rest = meteredRows{opened.Rest, n.unindexed.meter}
		}
		columns[name] = opened
	}
	limit := rank.Unlimited
	if n.among.wanted != unlimited {
		limit = int(n.among.wanted)
	}
	found, err := text.Search(ctx, s.query, columns, limit)
	if err != nil {
		return hits{}, err
	}
	addresses := make([]uint64, len(found))
	for i, hit := range found {
		addresses[i] = hit.ID
	}
	if err := s.locate(ctx, addresses); err != nil {
		return hits{}, err
	}
	scores := scoreColumn(len(found), func(i int) float32 { return found[i].Score })
	if s.elements {
		return hits{addresses, []arrow.Array{elementColumn(found), scores}}, nil
	}
	return hits{addresses, []arrow.Array{scores}}, nil
}

func elementColumn(found []rank.Hit) arrow.Array {
	lists := array.NewListBuilderWithField(mem.Allocator, elementField.Type.(*arrow.ListType).ElemField())
	defer lists.Release()
	for _, hit := range found {
		lists.Append(true)
		lists.ValueBuilder().(*array.Uint32Builder).Append(hit.Element)
	}
	return lists.NewArray()
}

func scoreColumn(rows int, scoreAt func(row int) float32) arrow.Array {
	scores := mem.AllocOf[float32](rows)
	for row := range scores {
		scores[row] = scoreAt(row)
	}
	return (&column.Parts{Type: arrow.PrimitiveTypes.Float32, Rows: rows, Values: mem.Bytes(scores)}).Array()
}

// allowedRows returns nil if every live row may be found.
func (s *textSearch) allowedRows(ctx context.Context, among searchScope) (*rowid.Selection, error) {
	passed, err := among.allowed(ctx)
	if err != nil || !among.restricted {
		return passed, err
	}
	chosen := map[uint32]bool{}
	for _, f := range among.fragments {
		if chosen[f.ID] = true; s.snapshot.Fragment(uint64(f.ID)) == nil {
			return nil, errs.Invalid.Errorf("cannot search fragment %d, which is not in this version of the dataset", f.ID)
		}
	}
	fragments := slices.DeleteFunc(slices.Clone(s.snapshot.Fragments), func(f *table.Fragment) bool { return !chosen[f.ID] })
	extents, err := catalog.Extents(ctx, s.snapshot.Table, fragments)
	var live rowid.Selection
	for _, extent := range extents {
		live = live.With(extent.Fragment, extent.Dead.AppendLive(nil, 0, extent.Rows))
	}
	if passed != nil {
		live = live.Intersect(*passed)
	}
	return &live, err
}

func segmentsOf(x *catalog.Index) []*index.Segment {
	segments := make([]*index.Segment, len(x.Segments))
	for i, segment := range x.Segments {
		segments[i] = segment.Segment
	}
	return segments
}

// settingsOf returns a column without any rows.
func (s *textSearch) settingsOf(ctx context.Context, c textColumn) (opened *text.Column, err error) {
	opened = &text.Column{Field: c.field}
	if c.index == nil {
		opened.Settings, err = text.Unindexed(c.field, c.elements)
	} else {
		opened.Settings, err = text.SettingsOf(ctx, segmentsOf(c.index))
	}
	return opened, err
}

// open divides a column's rows between its index and a scan.
func (s *textSearch) open(ctx context.Context, c textColumn, allowed *rowid.Selection) (*text.Column, error) {
	if c.index != nil {
		if err := c.index.Preload(ctx, allowed == nil, text.Preload); err != nil {
			return nil, err
		}
	}
	opened, err := s.settingsOf(ctx, c)
	if err != nil {
		return nil, err
	}
	scanned := s.uncovered(c)
	if c.index != nil {
		unreadable, err := s.openIndex(ctx, opened, c.index, allowed)
		if err != nil {
			return nil, err
		}
		scanned = slices.Concat(scanned, unreadable)
	}
	if len(scanned) == 0 {
		return opened, nil
	}
	if opened.Rest, err = catalog.RowsOf(ctx, s.snapshot, c.field, scanned, catalog.RowsOptions{}); err == nil && allowed != nil {
		opened.RestMask, err = catalog.MaskOfRows(ctx, s.snapshot, *allowed)
	}
	return opened, err
}

// openIndex returns the fragments of the segments that it cannot read, which are left to scan.
func (s *textSearch) openIndex(ctx context.Context, opened *text.Column, x *catalog.Index, allowed *rowid.Selection) (scanned []*table.Fragment, err error) {
	if x.Kind == nil {
		return s.snapshot.Fragments, nil
	}
	for _, segment := range x.Segments { // Those whose rows have all gone still count in the statistics.
		masked := text.Masked{Segment: segment.Segment}
		switch {
		case opened.Unreadable != nil:
			x.Warn(ctx, opened.Unreadable)
			scanned = slices.Concat(scanned, segment.Fragments)
			continue
		case allowed != nil:
			masked.Mask, err = segment.MaskOf(ctx, *allowed)
		default:
			masked.Mask, err = segment.Mask(ctx)
		}
		if err != nil {
			return nil, err
		}
		opened.Segments = append(opened.Segments, masked)
	}
	return scanned, nil
}

// locate turns the row ids of hits into addresses. Any segment can do that, and blames its index for a row
// that does not exist.
func (s *textSearch) locate(ctx context.Context, ids []uint64) error {
	for _, c := range s.columns {
		if c.index != nil {
			return c.index.Segments[0].Addresses(ctx, ids)
		}
	}
	if !s.snapshot.StableRowIDs() {
		return nil
	}
	finder, err := s.snapshot.IDIndex(ctx)
	for i := 0; err == nil && i < len(ids); i++ {
		ids[i], _ = finder.Find(ids[i]) // They were read from the table a moment ago.
	}
	return err
}
