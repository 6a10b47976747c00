package main

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine"
	"lance_go/engine/host"
)

func init() {
	registerPlan("scan.rows", streamRows)
	registerRepeated("scan.bundles", func(c *call, ds *engine.Dataset, options scanOptions) (any, error) {
		options.bundled = true
		return options.run(c, ds, streamRows)
	})
	registerPlan("scan.schema", func(c *call, plan engine.Plan) (any, error) {
		c.returnBatches(plan.Schema())
		return nil, nil
	})
	registerPlan("scan.explain", func(c *call, plan engine.Plan) (any, error) { return plan.Explain(c.ctx) })
	registerPlan("scan.analyze", func(c *call, plan engine.Plan) (any, error) { return plan.Analyze(c.ctx) })
	registerPlan("scan.analyze_count", func(c *call, plan engine.Plan) (any, error) { return plan.AnalyzeCount(c.ctx) })
	registerPlan("scan.count", countRows)
}

// scanOptions has the names of the Python arguments.
type scanOptions struct {
	Columns   []engine.Column   `json:"columns"`
	Filter    engine.Filter     `json:"filter"`
	Limit     *int64            `json:"limit"`
	Offset    int64             `json:"offset"`
	OrderBy   []engine.Ordering `json:"order_by"`
	Fragments []struct {
		Of placeOptions `json:"of"`
		ID uint64       `json:"id"`
	} `json:"fragments"`

	TextFilter *engine.TextQuery `json:"search_filter"`
	Allowed    *rowSetOption     `json:"row_addr_allowlist"`
	Blocked    *rowSetOption     `json:"row_addr_blocklist"`

	WithRowID      bool `json:"with_row_id"`
	WithRowAddress bool `json:"with_row_address"`
	WithDeleted    bool `json:"include_deleted_rows"`
	BlobBytes      bool `json:"blob_handling"`

	Nearest          *nearestOptions   `json:"nearest"`
	IndexSegments    []string          `json:"index_segments"`
	Text             *engine.TextQuery `json:"full_text_query"`
	Prefilter        *bool             `json:"prefilter"`
	FastSearch       bool              `json:"fast_search"`
	UseScalarIndex   *bool             `json:"use_scalar_index"`
	OnlyListedScores bool              `json:"disable_scoring_autoprojection"`

	BatchSize       int   `json:"batch_size"`
	BatchBytes      int64 `json:"batch_size_bytes"`
	StrictBatchSize bool  `json:"strict_batch_size"`
	IOBufferSize    int64 `json:"io_buffer_size"`
	BatchReadahead  int   `json:"batch_readahead"`
	WantsStats      bool  `json:"scan_stats_callback"`

	// Apart names the option whose text is the binary argument, so that the options stay the same from query to query.
	Apart string `json:"apart"`

	bundled bool
}

type planUse func(*call, engine.Plan) (any, error)

func registerPlan(name string, use planUse) {
	registerRepeated(name, func(c *call, ds *engine.Dataset, options scanOptions) (any, error) {
		return options.run(c, ds, use)
	})
}

func (o *scanOptions) run(c *call, ds *engine.Dataset, use planUse) (any, error) {
	request, err := o.request(c, ds)
	if err != nil {
		return nil, err
	}
	plan, err := ds.Prepare(c.ctx, request)
	if err != nil {
		return nil, err
	}
	return use(c, plan)
}

func (o *scanOptions) request(c *call, ds *engine.Dataset) (request engine.Request, err error) {
	request = engine.Request{
		Columns: o.Columns, Filter: o.Filter, Limit: o.Limit, Offset: o.Offset, OrderBy: o.OrderBy, Text: o.Text,
		WithRowID: o.WithRowID, WithRowAddress: o.WithRowAddress, WithDeleted: o.WithDeleted, BlobBytes: o.BlobBytes,
		Postfilter: isFalse(o.Prefilter), FastSearch: o.FastSearch, NoIndex: isFalse(o.UseScalarIndex),
		BatchSize: o.BatchSize, BatchBytes: o.BatchBytes, StrictBatchSize: o.StrictBatchSize, Bundled: o.bundled,
		IOBufferSize: o.IOBufferSize, BatchReadahead: o.BatchReadahead, OnlyListedScores: o.OnlyListedScores,
		TextFilter: o.TextFilter, Rows: (*engine.RowSet)(o.Allowed), ExceptRows: (*engine.RowSet)(o.Blocked),
	}
	switch {
	case o.Apart == "filter":
		request.Filter.SQL = string(c.binary)
	case o.Apart == "full_text_query" && o.Text != nil:
		request.Text = new(*o.Text)
		request.Text.Text = string(c.binary)
	}
	if o.WantsStats {
		request.OnEnd = func(stats engine.ScanStats) { c.epilogue.Store(scanStats(stats)) }
	}
	request.Fragments, err = o.fragments(ds)
	if o.Nearest != nil {
		o.Nearest.apply(c, &request)
		request.Nearest.Segments = o.IndexSegments
	}
	return request, err
}

// rowSetOption is row ids: as Lance serialises a set of them, or as little-endian words.
type rowSetOption engine.RowSet

func (o *rowSetOption) UnmarshalJSON(text []byte) error {
	var given struct {
		Stored *[]byte `json:"stored"`
		IDs    []byte  `json:"ids"`
	}
	if err := decode(text, &given); err != nil {
		return err
	}
	set, err := engine.NewRowSet(arrow.GetData[uint64](given.IDs)), error(nil)
	if given.Stored != nil {
		set, err = engine.ParseRowSet(*given.Stored)
	}
	if err == nil {
		*o = rowSetOption(*set)
	}
	return err
}

// isFalse reports whether an option that is on by default was turned off.
func isFalse(option *bool) bool { return option != nil && !*option }

// fragments finds each fragment in the version that it was taken from.
func (o *scanOptions) fragments(ds *engine.Dataset) ([]engine.Fragment, error) {
	if o.Fragments == nil {
		return nil, nil
	}
	fragments := make([]engine.Fragment, len(o.Fragments))
	for i, named := range o.Fragments {
		home, err := lookUp[*engine.Dataset](named.Of.Dataset)
		if err != nil {
			return nil, err
		}
		if home != ds && home.Location() != ds.Location() {
			return nil, host.Errorf(engine.ErrInvalid, "fragment %d is of %s, not of %s", named.ID, home.Location(), ds.Location())
		}
		if fragments[i], err = home.Fragment(named.ID); err != nil {
			return nil, err
		}
	}
	return fragments, nil
}

type scanStats struct {
	OutputRows       int64 `json:"output_rows"`
	IOPS             int64 `json:"iops"`
	Requests         int64 `json:"requests"`
	BytesRead        int64 `json:"bytes_read"`
	IndicesLoaded    int64 `json:"indices_loaded"`
	PartsLoaded      int64 `json:"parts_loaded"`
	IndexComparisons int64 `json:"index_comparisons"`
	IndexCacheHits   int64 `json:"index_cache_hits"`
	IndexCacheMisses int64 `json:"index_cache_misses"`
	DiskCacheHits    int64 `json:"disk_cache_hits"`
	DiskCacheBytes   int64 `json:"disk_cache_bytes"`
}

// scanStream fails as a pylance scan does once it has begun.
type scanStream struct{ host.Stream }

func (s scanStream) Next(ctx context.Context) (arrow.RecordBatch, error) {
	batch, err := s.Stream.Next(ctx)
	if err == nil || errors.Is(err, io.EOF) || errors.Is(engine.KindOf(err), engine.ErrUnsupported) {
		return batch, err
	}
	return nil, raiseAs("ArrowInvalid", err)
}

func streamRows(c *call, plan engine.Plan) (any, error) {
	c.returnStream(scanStream{host.StreamOf(plan.Run(c.ctx))})
	return nil, nil
}

func countRows(c *call, plan engine.Plan) (any, error) {
	rows, err := plan.Count(c.ctx)
	return struct {
		Rows  int64 `json:"rows"`
		Stats any   `json:"stats,omitempty"`
	}{rows, c.epilogue.Load()}, err
}
