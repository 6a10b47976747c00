package text

import (
	"context"
	"slices"

	"lance_go/engine/internal/index"
	"lance_go/engine/internal/index/text/analysis"
	"lance_go/engine/internal/index/text/posting"
	"lance_go/engine/internal/index/text/rank"
	"lance_go/engine/internal/sched"
)

// terms returns the tokens to look for. The Position of each is the number of the word that it stands for.
func (l *leaf) terms(ctx context.Context) (terms []analysis.Token, err error) {
	var number uint32
	for i, word := range l.words {
		if i > 0 && word.Position != l.words[i-1].Position {
			number++
		}
		tokens := []string{word.Text}
		if l.Fuzziness > 0 {
			tokens, err = l.in.neighbourhood(word.Text, l.Query).first(ctx, l.in.partitions, l.MaxExpansions-len(terms))
			if err != nil {
				return nil, err
			}
		}
		for _, token := range tokens {
			terms = append(terms, analysis.Token{Text: token, Position: number})
		}
	}
	return terms, nil
}

// loadTerms returns, for each partition in turn, each term. One that the partition lacks has no List.
func (l *leaf) loadTerms(ctx context.Context, tokens []analysis.Token) ([]rank.Term, error) {
	terms := make([]rank.Term, len(l.in.partitions)*len(tokens))
	return terms, sched.InTurn(ctx, len(terms), func(ctx context.Context, i int) error {
		p, token, term := l.in.partitions[i/len(tokens)], tokens[i%len(tokens)], &terms[i]
		id, found, err := p.find(token.Text)
		if !found || err != nil {
			return err
		}
		term.Word = int(token.Position)
		if term.List, err = p.lists.list(ctx, id); err == nil && l.Kind == Phrase && len(tokens) > 1 {
			term.Positions, err = p.lists.positions(ctx, id)
		}
		return err
	})
}

// statistics is what BM25 needs to know of the documents that scores refer to. Deleted rows still count.
type statistics struct {
	meanLength float32
	rarities   []float32 // by term
}

func measure(partitions []*partition, terms []rank.Term, perPartition int) statistics {
	var documents, tokens int64
	holders := make([]int64, perPartition)
	for i, p := range partitions {
		documents, tokens = documents+int64(p.documents.IDs.Len()), tokens+p.documents.tokens
		for j, term := range terms[i*perPartition:][:perPartition] {
			if term.List != nil {
				holders[j] += int64(term.List.Count)
			}
		}
	}
	s := statistics{posting.MeanLength(max(tokens, 1), documents), make([]float32, perPartition)}
	for j, count := range holders {
		s.rarities[j] = posting.Rarity(count, documents)
	}
	return s
}

// matches returns the leaf's best matches in no order.
func (l *leaf) matches(ctx context.Context, limit int) ([]rank.Hit, error) {
	hits, err := l.in.best(ctx, rank.Query{Conditions: l.conditions()}, []*leaf{l}, limit)
	for i := range hits {
		hits[i].Score *= l.boost()
	}
	return hits, err
}

// best returns the best matches of a query in no order. It fills in the terms, from the query's leaves.
func (c *corpus) best(ctx context.Context, query rank.Query, leaves []*leaf, limit int) ([]rank.Hit, error) {
	for _, l := range leaves {
		if l.loaded != nil {
			continue
		}
		tokens, err := l.terms(ctx)
		if err == nil {
			l.loaded, err = l.loadTerms(ctx, tokens)
		}
		if err != nil {
			return nil, err
		}
	}
	best, stats := rank.NewBest(limit), make([]statistics, len(leaves))
	for i, p := range c.partitions {
		query.Terms, query.Mask, query.Among = query.Terms[:0], p.mask, p.among
		for number, l := range leaves {
			own := l.loaded
			count := len(own) / len(c.partitions)
			if i == 0 && !c.pooled && c.indexed > 0 {
				stats[number] = measure(c.partitions[:c.indexed], own, count)
			} else if i == 0 || i == c.indexed {
				stats[number] = measure(c.partitions, own, count)
			}
			for j, term := range own[i*count:][:count] {
				if term.List != nil {
					term.Leaf, term.Rarity = number, stats[number].rarities[j]
					query.Terms = append(query.Terms, term)
				}
			}
		}
		query.MeanLength = stats[0].meanLength
		scored, err := rank.Search(ctx, query, &p.documents.Documents, best)
		if err != nil {
			return nil, p.blame(err)
		}
		index.Compared(ctx, scored)
	}
	return best.Hits(), nil
}

func (l *leaf) conditions() (query rank.Conditions) {
	if !l.AllWords && l.Kind != Phrase {
		return query
	}
	positions := make([]uint32, len(l.words))
	for i, word := range l.words {
		positions[i] = word.Position
	}
	positions = slices.Compact(positions)
	query.Required = len(positions)
	if l.Kind == Phrase {
		query.Phrase = &rank.Phrase{Positions: positions, Slop: l.Slop}
	}
	return query
}
