package text

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/index/text/analysis"
	"lance_go/engine/internal/index/text/posting"
	"lance_go/engine/internal/index/text/rank"
)

// A Combined query is scored by BM25F: a token's frequency and a row's length are weighted sums over the columns,
// and the number of rows, and of those with a token, are the largest of any column.

// combinedColumns returns the column of each part. They share one analysis, which those without an index borrow.
func combinedColumns(q *Query, columns map[string]*Column) ([]*Column, error) {
	parts := make([]*Column, len(q.Should))
	for i, part := range q.Should {
		parts[i] = columns[part.Column]
	}
	model := parts[max(slices.IndexFunc(parts, func(c *Column) bool { return c.headers != nil }), 0)]
	for i, c := range parts {
		if slices.IndexFunc(parts[:i], func(other *Column) bool { return other.Field == c.Field }) >= 0 {
			return nil, errs.Invalid.Errorf("a combined fields query names the column %q twice", q.Should[i].Column)
		}
		if c.headers == nil {
			parts[i] = new(*c)
			parts[i].analyzer, parts[i].params.Options = model.analyzer, model.params.Options
		}
		alike := reflect.DeepEqual(parts[i].params.Options, model.params.Options)
		if !alike || c.params.readsJSON() != model.params.readsJSON() {
			return nil, errs.Invalid.Errorf("the columns of a combined fields query must have the same tokenizer and "+
				"options, but %q and %q differ", model.Field.Name, c.Field.Name)
		}
	}
	return parts, nil
}

// distinctWords numbers the words afresh, without repeats.
func distinctWords(words []analysis.Token) (distinct []analysis.Token) {
	seen := map[string]bool{}
	for _, word := range words {
		if !seen[word.Text] {
			seen[word.Text] = true
			distinct = append(distinct, analysis.Token{Text: word.Text, Position: uint32(len(distinct))})
		}
	}
	return distinct
}

// occurrence is a word's weighted frequency in one column of a row.
type occurrence struct {
	id        uint64
	word      uint32
	frequency float32
}

// blend is the statistics of several columns taken as one.
type blend struct {
	occurrences []occurrence
	documents   int64
	tokens      float64
	holders     []int64 // by word
}

func (s *search) combinedMatches(ctx context.Context, q *Query) ([]rank.Hit, error) {
	words := distinctWords(s.leaves[q.Should[0]].words)
	if len(words) == 0 {
		return nil, nil
	}
	b := blend{holders: make([]int64, len(words))}
	for _, part := range q.Should {
		if err := b.add(ctx, s.leaves[part], words); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(b.occurrences, func(x, y occurrence) int {
		return cmp.Or(cmp.Compare(x.id, y.id), cmp.Compare(x.word, y.word))
	})
	ids := make([]uint64, len(b.occurrences))
	for i, o := range b.occurrences {
		ids[i] = o.id
	}
	ids = slices.Compact(ids)
	lengths := make([]float32, len(ids))
	for _, part := range q.Should {
		for _, p := range s.leaves[part].in.partitions {
			p.addLengths(lengths, ids, part.boost())
		}
	}
	index.Compared(ctx, len(b.occurrences))
	return b.score(lengths, q.Should[0].AllWords), ctx.Err()
}

func (b *blend) add(ctx context.Context, l *leaf, words []analysis.Token) error {
	terms, err := l.loadTerms(ctx, words)
	if err != nil {
		return err
	}
	var documents int64
	holders := make([]int64, len(words))
	for i, p := range l.in.partitions {
		documents += int64(p.documents.IDs.Len())
		b.tokens += float64(l.boost()) * float64(p.documents.tokens)
		for word, term := range terms[i*len(words):][:len(words)] {
			if term.List != nil {
				holders[word] += int64(term.List.Count)
				b.addList(p, term.List, uint32(word), l.boost())
			}
		}
	}
	b.documents = max(b.documents, documents)
	for word, count := range holders {
		b.holders[word] = max(b.holders[word], count)
	}
	return nil
}

func (b *blend) addList(p *partition, list *posting.List, word uint32, weight float32) {
	var buffers [2]posting.Group
	for block := range list.Blocks {
		frequencies := list.Frequencies(block, &buffers[1])
		for i, document := range list.Documents(block, &buffers[0]) {
			if id := p.documents.IDs.At(document); p.mask.Allows(id) {
				b.occurrences = append(b.occurrences, occurrence{id, word, weight * float32(frequencies[i])})
			}
		}
	}
}

// addLengths adds the weighted length of each of some rows, in rising order, that the partition has.
func (p *partition) addLengths(lengths []float32, ids []uint64, weight float32) {
	docs := p.documents
	for _, document := range docs.IDs.Find(ids) {
		if id := docs.IDs.At(document); p.mask.Allows(id) {
			row, _ := slices.BinarySearch(ids, id)
			lengths[row] += float32(weight * float32(docs.Lengths.Of[document]))
		}
	}
}

// score takes the length of each row that has occurrences.
func (b *blend) score(lengths []float32, allWords bool) (hits []rank.Hit) {
	meanLength := float32(b.tokens / float64(b.documents))
	rarities := make([]float32, len(b.holders))
	for word, count := range b.holders {
		rarities[word] = posting.Rarity(count, b.documents)
	}
	rest := b.occurrences
	for _, length := range lengths {
		hit, words := rank.Hit{ID: rest[0].id}, 0
		for ; len(rest) > 0 && rest[0].id == hit.ID; words++ {
			word, frequency := rest[0].word, float32(0)
			for ; len(rest) > 0 && rest[0].id == hit.ID && rest[0].word == word; rest = rest[1:] {
				frequency += rest[0].frequency
			}
			hit.Score += float32(rarities[word] * posting.BlendedWeight(frequency, length, meanLength))
		}
		if !allWords || words == len(rarities) {
			hits = append(hits, hit)
		}
	}
	return hits
}
