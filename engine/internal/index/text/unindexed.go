package text

import (
	"context"
	"slices"

	"lance_go/engine/internal/index"
	"lance_go/engine/internal/index/text/fst"
	"lance_go/engine/internal/index/text/posting"
	"lance_go/engine/internal/sched"
)

// heldLists is the lists of rows that were analysed for one query, by token id.
type heldLists struct {
	lists  []*posting.List
	places []*posting.Positions
}

func (h *heldLists) list(_ context.Context, token uint32) (*posting.List, error) {
	return h.lists[token], nil
}

func (h *heldLists) positions(_ context.Context, token uint32) (*posting.Positions, error) {
	return h.places[token], nil
}

// analyse makes partitions of rows that no index covers. They hold only the tokens that the inversion wants.
func analyse(ctx context.Context, rows index.Rows, settings inversion) (partitions []*partition, err error) {
	for feed := newRowFeed(rows, sched.Threads()); feed.stepsLeft() > 0; {
		p, err := analyseSome(ctx, feed, settings)
		if err != nil {
			return nil, err
		}
		partitions = append(partitions, p)
	}
	return partitions, nil
}

// unindexedDraftBytes is small, as what stays of a draft is packed, and partitions cost a query little.
const unindexedDraftBytes = 32 << 20

func analyseSome(ctx context.Context, feed *rowFeed, settings inversion) (*partition, error) {
	d := newDraft(settings.withPositions)
	defer d.free()
	if err := d.addRows(ctx, feed, settings, unindexedDraftBytes); err != nil {
		return nil, err
	}
	if err := d.arrange(ctx); err != nil {
		return nil, err
	}
	var tokens []string
	held, docs := &heldLists{}, d.documents
	err := d.eachSlab(ctx, func(_ context.Context, s *slab) error {
		for row, token := range s.tokens {
			stored := s.Row(row)
			list, err := stored.Load(docs.Lengths)
			if err != nil {
				return err
			}
			tokens = append(tokens, token)
			held.lists, held.places = append(held.lists, list), append(held.places, stored.Positions.Clone())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	dictionary, err := fst.Open(fst.Numbered(tokens))
	return &partition{dictionary: dictionary, documents: docs, lists: held}, err
}

// wantedBy returns an inversion's test for the tokens that some leaves could match.
func wantedBy(leaves []*leaf) func() func([]byte) bool {
	return func() func([]byte) bool {
		exact := map[string]bool{}
		var near []*neighbourhood
		for _, l := range leaves {
			for _, word := range l.words {
				if exact[word.Text] = true; l.Fuzziness > 0 {
					near = append(near, l.in.neighbourhood(word.Text, l.Query))
				}
			}
		}
		return func(token []byte) bool {
			return exact[string(token)] || slices.ContainsFunc(near, func(n *neighbourhood) bool { return n.has(token) })
		}
	}
}
