package query

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/spill"
	"lance_go/engine/internal/table"
)

// Plan is a request that is checked, and bound to one snapshot. It is immutable, and may run any number of times.
//
// Each run has the planner make it a tree of nodes. That cannot be done once and for all here: choosing among
// indices reads them, which a caller who only wants the schema should not wait for, and a run should be charged for.
type Plan struct {
	source     Source
	request    Request
	sizes      sizes
	scope      *scope
	fragments  []*table.Fragment
	nearest    *nearest    // nil without a vector search
	text       *textSearch // nil without a text search
	conditions conditions
	// highlighted says that the hits need Highlights.
	highlighted bool
	schema      *arrow.Schema
	// projection makes the result's columns, and after them any that are only sorted by.
	projection *projection
	sortKeys   []spill.Key
}

// Prepare checks a request and binds it. It reads no data.
func Prepare(ctx context.Context, source Source, request Request) (*Plan, error) {
	if err := request.check(); err != nil {
		return nil, err
	}
	p := &Plan{source: source, request: request, sizes: sizesOf(&request), fragments: request.Fragments}
	if p.fragments == nil {
		p.fragments = source.Snapshot.Fragments
	}
	p.scope = scopeOf(source.Snapshot, request.Blobs)
	if err := p.bindSearch(ctx); err != nil {
		return nil, err
	}
	if err := p.bindConditions(ctx); err != nil {
		return nil, err
	}
	p.bindHighlights()
	if err := p.bindProjection(); err != nil {
		return nil, err
	}
	return p, nil
}

// bindSearch binds the request's searches, if any, and adds their scores to the scope.
func (p *Plan) bindSearch(ctx context.Context) (err error) {
	r := &p.request
	if r.Text != nil {
		p.text, err = p.bindText(ctx, r.Text)
	}
	if r.Nearest != nil && err == nil {
		p.nearest, err = bindNearest(ctx, p.source, r)
	}
	if err != nil || !r.searches() {
		return err
	}
	var scores []*schema.Field
	switch {
	case p.nearest == nil:
		scores = p.text.fields()
	case p.text == nil:
		scores = p.nearest.fields()
	case p.text.elements:
		err = errs.Invalid.Errorf("a hybrid search ranks rows, so its text query cannot find the elements of a list")
	default:
		scores, err = fusedFields(p.nearest)
	}
	if err == nil {
		p.scope = p.scope.withScores(scores)
	}
	return err
}

func (p *Plan) bindProjection() (err error) {
	r := &p.request
	if r.Columns == nil && !r.WithRowID && !r.WithRowAddress && !r.Stored && !r.searches() {
		p.projection, err = p.scope.everything()
	} else {
		p.projection, err = p.scope.projectAgain(p.scope.wantedColumns(r), r.Stored)
	}
	if err != nil {
		return err
	}
	if r.Computed != nil {
		p.projection = p.scope.extend(p.projection, r.Computed...)
	}
	p.schema = p.projection.schema
	if len(r.OrderBy) > 0 {
		p.projection, p.sortKeys, err = p.scope.projectWithKeys(p.scope.wantedColumns(r), r.OrderBy, r.Stored)
	}
	return err
}

// Schema is the schema of the plan's batches.
func (p *Plan) Schema() *arrow.Schema { return p.schema }

// fragment finds one of the request's fragments, or else of the snapshot's. It may return nil.
func (p *Plan) fragment(id uint32) *table.Fragment {
	if i := slices.IndexFunc(p.request.Fragments, func(f *table.Fragment) bool { return f.ID == id }); i >= 0 {
		return p.request.Fragments[i]
	}
	return p.source.Snapshot.Fragment(uint64(id))
}
