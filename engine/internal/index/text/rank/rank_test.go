package rank

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/index/text/posting"
	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/rowid"
)

func TestMain(m *testing.M) { memtest.Main(m) }

const vocabulary = 200

// corpus is documents of token numbers, with the list of each token.
type corpus struct {
	texts [][]int
	ids   []uint64
	Documents
	terms [vocabulary]Term
}

// skewed picks low numbers far more often than high ones.
func skewed(random *rand.Rand) int { return random.IntN(1 + random.IntN(1+random.IntN(vocabulary))) }

func newCorpus(t *testing.T, random *rand.Rand, count int) *corpus {
	c := &corpus{Documents: Documents{Lengths: posting.Lengths{Mean: 8}}}
	var lists [vocabulary]posting.Plain
	for document := range uint32(count) {
		text := make([]int, 1+random.IntN(15))
		for position := range text {
			text[position] = skewed(random) / (1 + int(document)/3000%3) // Some tokens are absent for whole windows.
			list := &lists[text[position]]
			if !slices.Contains(text[:position], text[position]) {
				list.Documents, list.Frequencies = append(list.Documents, document), append(list.Frequencies, 0)
			}
			list.Frequencies[len(list.Frequencies)-1]++
			list.Positions = append(list.Positions, uint32(position))
		}
		c.texts, c.ids, c.Lengths.Of = append(c.texts, text), append(c.ids, uint64(document^document>>12%2*0x55)), append(c.Lengths.Of, uint32(len(text)))
	}
	c.IDs.Append(c.ids)
	for token := range lists {
		if len(lists[token].Documents) == 0 {
			continue
		}
		var encoder posting.Encoder
		encoder.Reset(c.Lengths)
		require.NoError(t, encoder.Add(&lists[token]))
		stored := encoder.Row(0)
		list, err := stored.Load(c.Lengths)
		require.NoError(t, err)
		c.terms[token] = Term{List: list, Positions: &stored.Positions, Rarity: posting.Rarity(int64(list.Count), int64(count))}
	}
	c.terms[1].Rarity = 0 // as rounding makes it for a token in nearly all of millions of documents
	return c
}

func phraseFrom(text, tokens []int, phrase *Phrase, word, at int) bool {
	if at >= len(text) || text[at] != tokens[word] {
		return false
	}
	for extra := 0; word+1 < len(tokens) && extra <= int(phrase.Slop); extra++ {
		if phraseFrom(text, tokens, phrase, word+1, at+int(phrase.Positions[word+1]-phrase.Positions[word])+extra) {
			return true
		}
	}
	return word+1 == len(tokens)
}

func (c *corpus) scoreEverything(query Query, tokens []int) (hits []Hit) {
	for document, text := range c.texts {
		hit, words, inOrder := Hit{ID: c.ids[document]}, 0, query.Phrase == nil
		lastWord := -1
		for i, term := range query.Terms {
			var frequency uint32
			for at, token := range text {
				if token == tokens[i] {
					frequency++
					inOrder = inOrder || len(tokens) == query.Required && phraseFrom(text, tokens, query.Phrase, 0, at)
				}
			}
			if frequency > 0 {
				hit.Score += float32(term.Rarity * posting.Weight(frequency, uint32(len(text)), query.MeanLength))
				if term.Word != lastWord {
					words, lastWord = words+1, term.Word
				}
			}
		}
		if words >= max(query.Required, 1) && inOrder && query.Mask.Allows(hit.ID) {
			hits = append(hits, hit)
		}
	}
	slices.SortFunc(hits, compare)
	return hits
}

func (c *corpus) randomQuery(random *rand.Rand) (query Query, tokens []int) {
	query.MeanLength = []float32{8, 8, 3, 20}[random.IntN(4)]
	words, perWord := 1+random.IntN(4), 1
	switch random.IntN(5) {
	case 0:
		query.Required, perWord = words, 1+random.IntN(3)
	case 1:
		query.Required, query.Phrase = words, &Phrase{Slop: random.Uint32N(3), Positions: []uint32{0, 1, 3, 4}}
	}
	for i := range words * perWord {
		token := skewed(random) >> random.IntN(4)
		if term := c.terms[token]; term.List != nil {
			term.Word = i / perWord
			query.Terms, tokens = append(query.Terms, term), append(tokens, token)
		}
	}
	if random.IntN(3) == 0 {
		query.Mask = &rowid.Mask{}
		query.Mask.Add(slices.DeleteFunc(slices.Clone(c.ids), func(uint64) bool { return random.IntN(4) > 0 }))
	}
	return query, tokens
}

func TestPruningChangesNoHitAndNoScore(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{1, 300, 15000} {
		c := newCorpus(t, random, count)
		for range 200 {
			query, tokens := c.randomQuery(random)
			want := c.scoreEverything(query, tokens)
			for _, limit := range []int{1, 10, 200, Unlimited} {
				best := NewBest(limit)
				_, err := Search(t.Context(), query, &c.Documents, best)
				require.NoError(t, err)
				require.True(t, slices.Equal(want[:min(limit, len(want))], Top(best.Hits(), limit)), "%v, limit %d", tokens, limit)
			}
		}
	}
}

// randomClause returns a clause, whose terms it adds to the query, and the score of each of its matches by id.
func (c *corpus) randomClause(random *rand.Rand, query *Query, leaves *int, depth int) (*Clause, map[uint64]float32) {
	clause, scores := &Clause{Boost: []float32{1, 0, 0.3, 7}[random.IntN(4)]}, map[uint64]float32{}
	if depth == 0 {
		own, tokens := c.randomQuery(random)
		own.MeanLength, own.Mask = query.MeanLength, query.Mask
		for _, hit := range c.scoreEverything(own, tokens) {
			scores[hit.ID] = hit.Score * clause.Boost
		}
		for _, term := range own.Terms {
			term.Leaf = *leaves
			query.Terms = append(query.Terms, term)
		}
		clause.Conditions, clause.Leaf = own.Conditions, *leaves
		*leaves++
		return clause, scores
	}
	left, scores := c.randomClause(random, query, leaves, depth-1)
	right, others := c.randomClause(random, query, leaves, 0)
	must, should := []*Clause{left}, []*Clause{right}
	needsLeft, needsRight, excludes := true, false, false
	switch clause.Kind = Sum; random.IntN(6) {
	case 0:
		clause.Must, needsRight = []*Clause{left, right}, true
	case 1:
		clause.Should, needsLeft = []*Clause{left, right}, false
	case 2:
		clause.Kind, clause.Should, needsLeft = BestOf, []*Clause{left, right}, false
	case 3:
		clause.Kind, clause.Must, clause.Should = Demote, must, should
	case 4:
		clause.Must, clause.MustNot, excludes = must, should, true
	default:
		clause.Must, clause.Should = must, should
	}
	for _, id := range c.ids {
		a, hasLeft := scores[id]
		switch b, hasRight := others[id]; {
		case needsLeft && !hasLeft, needsRight && !hasRight, excludes && hasRight:
			delete(scores, id)
		case !hasRight:
		case clause.Kind == Demote:
			scores[id] = a - float32(clause.Boost*b)
		case clause.Kind == BestOf:
			scores[id] = max(a, b)
		default:
			scores[id] = a + b
		}
	}
	return clause, scores
}

func TestCompoundQueriesKeepTheirHitsAndScores(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	c := newCorpus(t, random, 9000)
	for round := range 90 {
		query, _ := c.randomQuery(random)
		query.Terms, query.Conditions = nil, Conditions{}
		clause, scores := c.randomClause(random, &query, new(0), 1+round%3)
		query.Clause = clause
		var want []Hit
		for id, score := range scores {
			want = append(want, Hit{ID: id, Score: score})
		}
		for _, limit := range []int{5000, 10, 1} {
			best := NewBest(limit)
			_, err := Search(t.Context(), query, &c.Documents, best)
			require.NoError(t, err)
			want = Top(want, limit)
			require.True(t, slices.Equal(want, Top(best.Hits(), limit)), "round %d, limit %d", round, limit)
		}
	}
}

func TestPruningSavesWork(t *testing.T) {
	c := newCorpus(t, rand.New(rand.NewPCG(3, 4)), 50000)
	query := Query{Terms: []Term{c.terms[0], c.terms[60]}, MeanLength: 8}
	all, err := Search(t.Context(), query, &c.Documents, NewBest(Unlimited))
	require.NoError(t, err)
	some, err := Search(t.Context(), query, &c.Documents, NewBest(10))
	require.NoError(t, err)
	require.Less(t, some, all/3)
}

func TestASearchAmongSomeRowsScoresThemAlike(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	c := newCorpus(t, random, 9000)
	for range 100 {
		query, tokens := c.randomQuery(random)
		share := 1 + random.IntN(200)
		rows := slices.DeleteFunc(slices.Sorted(slices.Values(c.ids)), func(uint64) bool { return random.IntN(share) > 0 })
		want := slices.DeleteFunc(c.scoreEverything(query, tokens), func(hit Hit) bool {
			_, found := slices.BinarySearch(rows, hit.ID)
			return !found
		})
		query.Among = c.IDs.Find(rows)
		best := NewBest(Unlimited)
		_, err := Search(t.Context(), query, &c.Documents, best)
		require.NoError(t, err)
		require.True(t, slices.Equal(want, Top(best.Hits(), Unlimited)), "%v", tokens)
	}
}
