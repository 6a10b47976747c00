package main

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine"
	"lance_go/engine/host"
)

// All of these get their numbers as the binary argument.
func init() {
	registerRepeated("take", take)
	registerShort("blobs.open", openBlobs)
	registerShort("blobs.read", readBlobs)
}

var numberings = map[string]engine.Numbering{
	"": engine.ByPosition, "indices": engine.ByPosition, "ids": engine.ByID, "addresses": engine.ByAddress,
}

type takeOptions struct {
	Columns  []engine.Column `json:"columns"`
	By       string          `json:"by"`
	Fragment *uint64         `json:"fragment"` // whose live rows the positions count
}

func take(c *call, ds *engine.Dataset, options takeOptions) (any, error) {
	request := engine.Request{Columns: options.Columns}
	if options.Fragment != nil {
		fragment, err := ds.Fragment(*options.Fragment)
		if err != nil {
			return nil, err
		}
		request.Fragments = []engine.Fragment{fragment}
	}
	plan, err := ds.Prepare(c.ctx, request)
	if err == nil {
		c.returnStream(host.StreamOf(plan.Take(c.ctx, numberings[options.By], c.numbers())))
	}
	return nil, err
}

func openBlobs(c *call, ds *engine.Dataset, options struct{ Column, By string }) (any, error) {
	blobs, err := ds.Blobs(c.ctx, options.Column, numberings[options.By], c.numbers())
	if err != nil {
		return nil, err
	}
	sizes := make([]*int64, blobs.Len())
	for i := range sizes {
		if size, present := blobs.Size(i); present {
			sizes[i] = &size
		}
	}
	return map[string]any{"handle": c.keep(blobs), "sizes": sizes}, nil
}

var blobBytes = arrow.NewSchema([]arrow.Field{{Name: "bytes", Type: arrow.BinaryTypes.LargeBinary, Nullable: true}}, nil)

func readBlobs(c *call, blobs *engine.Blobs, _ none) (any, error) {
	var ranges []engine.BlobRange
	for asked := range slices.Chunk(c.numbers(), 3) {
		ranges = append(ranges, engine.BlobRange{Blob: asked[0], Offset: asked[1], Length: asked[2]})
	}
	values, err := blobs.Read(c.ctx, ranges)
	if err != nil {
		return nil, err
	}
	defer values.Release()
	c.returnBatches(blobBytes, array.NewRecordBatch(blobBytes, []arrow.Array{values}, int64(values.Len())))
	return nil, nil
}
