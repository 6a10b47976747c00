package text

import (
	"context"
	"math"
	"unsafe"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/index/text/fst"
	"lance_go/engine/internal/index/text/posting"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
)

// partition is some documents that can be searched: those of a segment's partition, or rows analysed for one query.
type partition struct {
	dictionary *fst.Map
	documents  *documents
	lists      listSource
	mask       *rowid.Mask
	among      []uint32       // if not nil, the only documents to score for now
	segment    *index.Segment // nil if the rows were analysed for the query
}

// listSource gives the posting list and the positions of a token id.
type listSource interface {
	list(ctx context.Context, token uint32) (*posting.List, error)
	positions(ctx context.Context, token uint32) (*posting.Positions, error)
}

// find returns the id of a token.
func (p *partition) find(token string) (id uint32, found bool, err error) {
	value, found, err := p.dictionary.Get(token)
	if value > math.MaxUint32 && found {
		err = errs.Corrupt.Errorf("its dictionary has the token id %d", value)
	}
	return uint32(value), found, p.blame(err)
}

func (p *partition) blame(err error) error {
	if p.segment == nil {
		return err
	}
	return p.segment.Blame(err)
}

// cachedLists loads the lists of a segment's partition through the index cache.
type cachedLists struct {
	partitionFiles
	ordinal int64 // among the segment's partitions
	lengths posting.Lengths
}

// load returns the segment's i-th partition, through the cache.
func (h *header) load(ctx context.Context, segment *index.Segment, i int) (*partition, error) {
	files := h.files(segment, i)
	var docs *documents
	loadDocuments := func(ctx context.Context) (err error) {
		docs, err = index.Part(ctx, segment, "documents", int64(i), func() (*documents, int64, error) {
			return files.readDocuments(ctx, segment.Moves.Apply)
		})
		return err
	}
	dictionary, err := index.Part(ctx, segment, "tokens", int64(i), func() (read *fst.Map, size int64, err error) {
		// The documents are most likely missing too, and take as long to read.
		err = sched.Each(ctx, 2, func(ctx context.Context, step int) (err error) {
			if step == 0 {
				return loadDocuments(ctx)
			}
			read, size, err = files.readDictionary(ctx)
			return err
		})
		return read, size, err
	})
	if err == nil && docs == nil {
		err = loadDocuments(ctx)
	}
	if err != nil {
		return nil, err
	}
	return &partition{dictionary: dictionary, documents: docs, lists: &cachedLists{files, int64(i), docs.Lengths}, segment: segment}, nil
}

func (c *cachedLists) list(ctx context.Context, token uint32) (*posting.List, error) {
	return cachedPart(ctx, c, postingsPart, token, nil)
}

func (c *cachedLists) positions(ctx context.Context, token uint32) (*posting.Positions, error) {
	return cachedPart(ctx, c, positionsPart, token, nil)
}

// listPart is one of the two things that the cache holds of a token.
type listPart[V any] struct {
	name    string
	columns listParts
	keep    func(stored *posting.Stored, lengths posting.Lengths) (V, int64, error)
}

var postingsPart = listPart[*posting.List]{
	"postings", listParts{blocks: true},
	func(stored *posting.Stored, lengths posting.Lengths) (*posting.List, int64, error) {
		list, err := stored.Load(lengths)
		return list, list.Size(), err
	},
}

var positionsPart = listPart[*posting.Positions]{
	"positions", listParts{positions: true},
	func(stored *posting.Stored, _ posting.Lengths) (*posting.Positions, int64, error) {
		kept := stored.Positions.Clone()
		return kept, int64(unsafe.Sizeof(*kept)) + int64(cap(kept.Stream)+4*cap(kept.Offsets)), nil
	},
}

// cachedPart reads the token's row on a miss, unless the caller has it already.
func cachedPart[V any](ctx context.Context, c *cachedLists, part listPart[V], token uint32, stored *posting.Stored) (V, error) {
	return index.Part(ctx, c.segment, part.name, c.ordinal<<32|int64(token), func() (value V, size int64, err error) {
		if stored != nil {
			return part.keep(stored, c.lengths)
		}
		err = c.readLists(ctx, []uint32{token}, part.columns, func(lists []posting.Stored) (err error) {
			value, size, err = part.keep(&lists[0], c.lengths)
			return err
		})
		return value, size, err
	})
}

// prewarm loads the lists of the tokens from first up to end.
func (c *cachedLists) prewarm(ctx context.Context, first, end int, positions bool) error {
	tokens := make([]uint32, end-first)
	rowid.Count(tokens, uint32(first))
	return c.readLists(ctx, tokens, listParts{blocks: true, positions: positions}, func(lists []posting.Stored) (err error) {
		for i := 0; i < len(tokens) && err == nil; i++ {
			if _, err = cachedPart(ctx, c, postingsPart, tokens[i], &lists[i]); err == nil && positions {
				_, err = cachedPart(ctx, c, positionsPart, tokens[i], &lists[i])
			}
		}
		return err
	})
}
