package text

import (
	"cmp"
	"context"
	"slices"

	"lance_go/engine/internal/index"
	"lance_go/engine/internal/index/text/analysis"
	"lance_go/engine/internal/index/text/rank"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/sched"
	"lance_go/engine/internal/schema"
)

// Column is what to search of one column. Its masks, like the hits, are in row ids.
type Column struct {
	Settings
	Field    *schema.Field
	Segments []Masked
	// Rest is the rows that the segments do not cover, or nil.
	Rest     index.Rows
	RestMask *rowid.Mask
}

// Masked is a segment, among those that gave the Settings, and which of its rows may be found.
type Masked struct {
	*index.Segment
	Mask *rowid.Mask
}

// leaf is a Match or a Phrase, with its words.
type leaf struct {
	*Query
	// words are in order of position. Those at one position are alternatives, unless they are n-grams.
	words []analysis.Token
	in    *corpus
	// loaded is what loadTerms gave, once the leaf has been ranked.
	loaded []rank.Term
}

// corpus is the partitions of one column.
type corpus struct {
	*Column
	// pooled says that all rows are scored by the statistics of all rows. Scores are to equal pylance's, which does
	// so only for elements, for a fuzzy or combined leaf, and for a lone one on plain strings. Otherwise it scores
	// the rows of an index by those of the index, and leaves the unindexed rows that a prefilter rejects out of account.
	pooled     bool
	leaves     []*leaf
	partitions []*partition
	indexed    int // how many of them, the first, belong to segments
}

type search struct {
	leaves  map[*Query]*leaf
	corpora []*corpus
}

// newSearch analyses the leaves of a query. pools says which of those outside a Combined one have pooled statistics.
func newSearch(query *Query, columns map[string]*Column, pools func(*Query, *Column) bool) (*search, error) {
	s := &search{leaves: map[*Query]*leaf{}}
	return s, s.add(query, columns, pools)
}

func (s *search) add(q *Query, columns map[string]*Column, pools func(*Query, *Column) bool) (err error) {
	switch {
	case q.IsLeaf():
		return s.addLeaf(q, columns[q.Column], pools(q, columns[q.Column]))
	case q.Kind == Combined:
		parts, err := combinedColumns(q, columns)
		for i := 0; i < len(parts) && err == nil; i++ {
			err = s.addLeaf(q.Should[i], parts[i], pools(q, parts[i]))
		}
		return err
	}
	for _, part := range q.parts() {
		err = cmp.Or(err, s.add(part, columns, pools))
	}
	return err
}

func (s *search) addLeaf(q *Query, column *Column, pooled bool) (err error) {
	i := slices.IndexFunc(s.corpora, func(c *corpus) bool { return c.Column == column && c.pooled == pooled })
	if i < 0 {
		i, s.corpora = len(s.corpora), append(s.corpora, &corpus{Column: column, pooled: pooled})
	}
	s.leaves[q], err = s.corpora[i].addLeaf(q)
	return err
}

// Search returns up to limit matches of a checked query, the best first. columns has those of its leaves.
func Search(ctx context.Context, query *Query, columns map[string]*Column, limit int) (hits []rank.Hit, err error) {
	s, err := newSearch(query, columns, func(q *Query, c *Column) bool {
		isPlain := c.Field.IsLeaf() && !c.params.readsJSON()
		return c.Rest == nil || q.Kind == Combined || q.Fuzziness > 0 || c.params.Elements || q == query && isPlain
	})
	if limit == 0 || err != nil {
		return nil, err
	}
	err = sched.Compute(ctx, func(ctx context.Context) (err error) {
		for _, c := range s.corpora {
			if err := c.load(ctx); err != nil {
				return err
			}
		}
		hits, err = s.evaluate(ctx, query, limit)
		hits = rank.Top(hits, limit)
		return err
	})
	return hits, err
}

func (c *corpus) addLeaf(q *Query) (*leaf, error) {
	if q.Kind == Phrase && !c.params.WithPosition {
		return nil, c.errNoPositions(q.Column)
	}
	words, err := c.wordsOf(q)
	l := &leaf{Query: q, words: words, in: c}
	if len(words) > 0 {
		c.leaves = append(c.leaves, l)
	}
	return l, err
}

// wordsOf analyses the text of a leaf.
func (s *Settings) wordsOf(q *Query) (words []analysis.Token, err error) {
	analyzer := s.analyzer
	if q.Fuzziness > 0 {
		analyzer = analyzer.ForFuzzyWords()
	}
	if s.params.readsJSON() {
		words, err = analyzer.JSONTokens(q.Text)
	} else {
		words = analyzer.Tokens(q.Text)
	}
	for i := range words {
		if q.Fuzziness > 0 {
			err = cmp.Or(err, checkFuzzyWord(words[i].Text))
		}
		if analyzer.CutsNGrams() {
			words[i].Position = uint32(i)
		}
	}
	slices.SortStableFunc(words, byPosition)
	return slices.CompactFunc(words, func(a, b analysis.Token) bool {
		return a.Position == b.Position && a.Text == b.Text
	}), err
}

func byPosition(a, b analysis.Token) int { return cmp.Compare(a.Position, b.Position) }

func (c *corpus) load(ctx context.Context) error {
	if len(c.leaves) == 0 {
		return nil
	}
	if err := c.loadSegments(ctx); err != nil || c.Rest == nil {
		return err
	}
	settings := c.params.inversion(c.analyzer)
	settings.wanted = wantedBy(c.leaves)
	settings.withPositions = slices.ContainsFunc(c.leaves, func(l *leaf) bool { return l.Kind == Phrase })
	if !c.pooled {
		settings.only = c.RestMask
	}
	rest, err := analyse(ctx, c.Rest, settings)
	for _, p := range rest {
		p.mask = c.RestMask
	}
	c.partitions = append(c.partitions, rest...)
	return err
}

func (c *corpus) loadSegments(ctx context.Context) error {
	type place struct{ segment, partition int }
	var places []place
	for i, segment := range c.Segments {
		for j := range c.headers[segment.Segment].partitions {
			places = append(places, place{i, j})
		}
	}
	c.partitions, c.indexed = make([]*partition, len(places)), len(places)
	return sched.InTurn(ctx, len(places), func(ctx context.Context, i int) (err error) {
		segment := c.Segments[places[i].segment]
		if c.partitions[i], err = c.headers[segment.Segment].load(ctx, segment.Segment, places[i].partition); err == nil {
			c.partitions[i].mask = segment.Mask
		}
		return err
	})
}
