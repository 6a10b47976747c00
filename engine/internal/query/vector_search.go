package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/catalog"
	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/index/vector"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/table"
)

// openSegment is a segment that is ready to search, with the rows of it that count.
type openSegment struct {
	*catalog.Segment
	opened *vector.Index
	mask   *rowid.Mask
}

// vectorSearchNode takes some rows from an index's segments, and measures the rest exactly.
type vectorSearchNode struct {
	*meter
	*nearest
	among          searchScope
	indexed, exact part

	// What divide has decided:
	segments []openSegment
	rest     []*table.Fragment
	only     *rowid.Selection // if not nil, the rows of the rest that count
}

func (p planner) vectorSearch(among searchScope) *vectorSearchNode {
	if among.restricted {
		byID := func(a, b *table.Fragment) int { return cmp.Compare(a.ID, b.ID) }
		among.fragments = slices.SortedFunc(slices.Values(among.fragments), byID)
		among.fragments = slices.CompactFunc(among.fragments, func(a, b *table.Fragment) bool { return a.ID == b.ID })
	}
	n := &vectorSearchNode{meter: p.meter(), nearest: p.nearest, among: among}
	n.rest = n.unindexed()
	n.indexed = part{p.meter(), n.describeIndexed, n.index != nil}
	n.exact = part{p.meter(), n.describeExact, len(n.rest) > 0}
	return n
}

func (n *vectorSearchNode) describe() string {
	column := nameList([]string{n.Column}, strings.Clone)
	text := fmt.Sprintf("VectorSearch: column=%s, k=%d, metric=%s", column, n.K, n.metric)
	if second := n.second; second != nil {
		column = nameList([]string{second.Column}, strings.Clone)
		text += fmt.Sprintf(", refine_column=%s, refine_k=%d, refine_metric=%s", column, second.K, second.metric)
	}
	return text
}

func (n *vectorSearchNode) describeIndexed() string {
	most := "None"
	if n.MaxProbes != 0 {
		most = strconv.Itoa(n.MaxProbes)
	}
	text := fmt.Sprintf("ANNSubIndex: name=%q, deltas=%d, minimum_nprobes=%d, maximum_nprobes=%s",
		n.index.Name, len(n.index.Live()), max(n.MinProbes, 1), most)
	if n.Refine != 0 {
		text += fmt.Sprintf(", refine_factor=%d", n.Refine)
	}
	if n.Recall != 0 {
		text += fmt.Sprintf(", recall=%v", n.Recall)
	}
	return text
}

func (n *vectorSearchNode) describeExact() string {
	return fmt.Sprintf("KNNVectorDistance: num_fragments=%d", len(n.rest))
}

func (n *vectorSearchNode) children() []node {
	return n.among.appendPrefilter(n.exact.appendTo(n.indexed.appendTo(nil)))
}

func (n *vectorSearchNode) hits(ctx context.Context) (hits, error) {
	if most := n.mostRowsToTest(); most > 0 {
		found, err := n.byBestRows(ctx, most)
		if !errors.Is(err, errTooFewPass) {
			return found, err
		}
	}
	allowed, err := n.among.allowed(ctx)
	if err != nil {
		return hits{}, err
	}
	if err := n.divide(ctx, allowed); err != nil {
		return hits{}, err
	}
	return n.rank(ctx, n.estimate)
}

// estimator returns the index's nearest rows for one query, by address and nearest first.
type estimator func(context.Context, vector.Search) ([]vector.Hit, error)

// rank finds each query's nearest rows among those that divide has left.
func (n *vectorSearchNode) rank(ctx context.Context, estimate estimator) (hits, error) {
	tops := make([]*vector.Top, len(n.Queries))
	for i := range tops {
		tops[i] = vector.NewTop(n.K, n.Range)
	}
	counts := func(f *table.Fragment) bool { return n.only == nil || n.only.Offsets(f.ID) != nil }
	anyExact := slices.ContainsFunc(n.rest, counts)
	if len(n.segments) > 0 {
		// Estimates do not compare fairly with true distances.
		inexact := func(s openSegment) bool { return !s.opened.Exact() }
		wantsTruth := anyExact || n.Recall != 0
		refine := n.Refine != 0 || n.shape.Multi || wantsTruth && slices.ContainsFunc(n.segments, inexact)
		err := n.indexed.measure(ctx, func(ctx context.Context) (int64, error) {
			err := sched.Each(ctx, len(tops), func(ctx context.Context, i int) error {
				return n.offerIndexed(ctx, n.Queries[i], tops[i], estimate, refine)
			})
			return rowsIn(tops), err
		})
		if err != nil {
			return hits{}, err
		}
	}
	if anyExact {
		err := n.exact.measure(ctx, func(ctx context.Context) (int64, error) {
			measured, err := n.offerExact(ctx, n.Queries, tops, n.rest, n.only)
			n.exact.countScanned(measured)
			return min(measured, int64(n.K)) * int64(len(tops)), err
		})
		if err != nil {
			return hits{}, err
		}
	}
	if n.second != nil {
		if err := n.second.rerank(ctx, tops); err != nil {
			return hits{}, err
		}
	}
	return n.hitsOf(tops), nil
}

func rowsIn(tops []*vector.Top) (rows int64) {
	for _, top := range tops {
		rows += int64(top.Len())
	}
	return rows
}

// offerIndexed offers the index's nearest rows to a query's Top.
func (n *vectorSearchNode) offerIndexed(
	ctx context.Context, query []float32, top *vector.Top, estimate estimator, refine bool,
) error {
	if refine && n.Refine == 0 && (n.Recall != 0 || n.shape.Multi) {
		near, err := n.refineToRecall(ctx, query, estimate)
		top.AddAll(near)
		return err
	}
	request := vector.Search{Vector: query, K: n.candidates(), Range: n.Range, Probing: n.Probing}
	if refine { // An estimate may lie past the upper bound where the truth does not.
		request.Range.Upper = nil
	}
	near, err := estimate(ctx, request)
	if err == nil && refine {
		return n.refine(ctx, query, near, top)
	}
	top.AddAll(near)
	return err
}

// divide opens the segments that will serve, and lists the fragments that are left to measure exactly.
// If allowed is not nil, no other rows count.
func (n *vectorSearchNode) divide(ctx context.Context, allowed *rowid.Selection) error {
	n.segments, n.rest, n.only = nil, slices.Clip(n.unindexed()), allowed
	if n.index == nil {
		return nil
	}
	// To find k of n scattered rows, an index scans about k/n of its own, each far quicker than a read.
	const scannedForOneRead = 256
	k := float64(n.K)
	few := allowed != nil && float64(allowed.Len()) <= max(k, math.Sqrt(k*float64(n.index.Rows)/scannedForOneRead))
	if n.Snapshot.Remote() && !few && !n.among.restricted {
		err := n.indexed.measure(ctx, func(ctx context.Context) (int64, error) {
			return 0, n.index.Preload(ctx, allowed == nil, func(ctx context.Context, segment *index.Segment) error {
				_, err := vector.Open(ctx, segment)
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	for _, segment := range n.index.Live() {
		covered := segment.Fragments
		if n.among.restricted {
			foreign := func(f *table.Fragment) bool { return !n.holds(segment, f) }
			covered = slices.DeleteFunc(slices.Clone(n.among.fragments), foreign)
		}
		if few || len(covered) == 0 {
			n.rest = append(n.rest, covered...)
			continue
		}
		err := n.indexed.measure(ctx, func(ctx context.Context) (int64, error) {
			return 0, n.addSegment(ctx, segment, covered, allowed)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *vectorSearchNode) addSegment(
	ctx context.Context, segment *catalog.Segment, covered []*table.Fragment, allowed *rowid.Selection,
) error {
	opened, err := n.open(ctx, segment)
	if opened == nil {
		n.rest = append(n.rest, covered...)
		return err
	}
	mask, err := n.maskOf(ctx, segment, covered, allowed)
	if err == nil && mask.Len() > 0 {
		n.segments = append(n.segments, openSegment{segment, opened, mask})
	}
	return err
}

// holds reports whether a segment is true to a fragment that the caller chose, which may be of another version.
func (n *nearest) holds(segment *catalog.Segment, f *table.Fragment) bool {
	return segment.Covers(f.ID) && n.Snapshot.Fragment(uint64(f.ID)) == f
}

// unindexed lists the fragments that count, but that no segment covers.
func (n *vectorSearchNode) unindexed() []*table.Fragment {
	switch {
	case n.coveredOnly:
		return nil
	case n.index == nil:
		return n.among.fragments
	case !n.among.restricted:
		return n.index.Uncovered
	}
	return slices.DeleteFunc(slices.Clone(n.among.fragments), func(f *table.Fragment) bool {
		return slices.ContainsFunc(n.index.Segments, func(segment *catalog.Segment) bool { return n.holds(segment, f) })
	})
}

// open returns nil for a segment that cannot serve this search.
func (n *nearest) open(ctx context.Context, segment *catalog.Segment) (*vector.Index, error) {
	opened, err := vector.Open(ctx, segment.Segment)
	if errors.Is(err, errs.Unsupported) {
		n.index.Warn(ctx, err)
		return nil, nil
	}
	if err != nil || opened.Metric() != n.metric {
		return nil, err
	}
	return opened, nil
}

// maskOf allows the rows of some of a segment's fragments that the search may return.
func (n *vectorSearchNode) maskOf(
	ctx context.Context, segment *catalog.Segment, covered []*table.Fragment, allowed *rowid.Selection,
) (*rowid.Mask, error) {
	switch {
	case allowed != nil && !n.among.restricted:
		return segment.MaskOf(ctx, *allowed)
	case allowed == nil && len(covered) == len(segment.Fragments):
		return segment.Mask(ctx)
	}
	extents, err := catalog.Extents(ctx, n.Snapshot.Table, covered)
	if err != nil {
		return nil, err
	}
	var rows rowid.Selection
	for _, extent := range extents {
		if allowed != nil {
			rows = rows.With(extent.Fragment, allowed.Offsets(extent.Fragment))
		} else {
			rows = rows.With(extent.Fragment, extent.Dead.AppendLive(nil, 0, extent.Rows))
		}
	}
	return segment.MaskOf(ctx, rows)
}

// offerExact reads the vectors of some fragments, or only some of their rows, and offers them to each
// query's Top. It returns their number.
func (n *nearest) offerExact(
	ctx context.Context, queries [][]float32, tops []*vector.Top, fragments []*table.Fragment, only *rowid.Selection,
) (int64, error) {
	rows, err := catalog.RowsOf(ctx, n.Snapshot, n.field, fragments, catalog.RowsOptions{Only: only, Addresses: true})
	if err != nil {
		return 0, err
	}
	const worthSharing = 256 // rows
	exact, each := vector.NewExact(n.shape, n.metric, queries), sched.Each
	if rows.Len()*int64(len(queries)) < worthSharing {
		each = sched.InTurn
	}
	return rows.Len(), each(ctx, rows.Chunks(), func(ctx context.Context, i int) error {
		return rows.Read(ctx, i, func(chunk index.Chunk) error {
			index.Compared(ctx, len(chunk.IDs)*len(queries))
			return exact.Offer(ctx, tops, chunk.Values, chunk.IDs)
		})
	})
}

// estimate is the estimator that asks every segment.
func (n *vectorSearchNode) estimate(ctx context.Context, request vector.Search) ([]vector.Hit, error) {
	if n.shape.Multi {
		return n.estimateBags(ctx, request)
	}
	return n.estimateVector(ctx, request)
}

func (n *vectorSearchNode) estimateVector(ctx context.Context, request vector.Search) ([]vector.Hit, error) {
	found := make([][]vector.Hit, len(n.segments))
	err := sched.InTurn(ctx, len(found), func(ctx context.Context, i int) (err error) {
		request := request
		request.Mask = n.segments[i].mask
		if n.shape.Multi {
			request.Rows = n.segments[i].HeldRows
		}
		if found[i], err = n.segments[i].opened.Search(ctx, request); err != nil {
			return err
		}
		addresses := idsOf(found[i])
		err = n.segments[i].Addresses(ctx, addresses)
		for j, address := range addresses {
			found[i][j].ID = address
		}
		return err
	})
	if err != nil || len(found) == 1 {
		return found[0], err
	}
	best := vector.NewTop(request.K+request.Spare, vector.Range{})
	best.AddAll(slices.Concat(found...))
	return best.Sorted(), nil
}

func idsOf(near []vector.Hit) []uint64 {
	ids := make([]uint64, len(near))
	for i, hit := range near {
		ids[i] = hit.ID
	}
	return ids
}

// hitsOf lists each query's rows in turn.
func (n *nearest) hitsOf(tops []*vector.Top) hits {
	count := int(rowsIn(tops))
	found := hits{addresses: make([]uint64, 0, count)}
	distances, numbers := mem.AllocOf[float32](count), mem.AllocOf[int32](count)
	for number, top := range tops {
		for _, hit := range top.Sorted() {
			distances[len(found.addresses)], numbers[len(found.addresses)] = hit.Distance, int32(number)
			found.addresses = append(found.addresses, hit.ID)
		}
	}
	found.columns = []arrow.Array{(&column.Parts{Type: distanceField.Type, Rows: count, Values: mem.Bytes(distances)}).Array()}
	if n.Numbered {
		found.columns = append(found.columns, (&column.Parts{Type: queryIndexField.Type, Rows: count, Values: mem.Bytes(numbers)}).Array())
	} else {
		mem.FreeOf(numbers)
	}
	return found
}
