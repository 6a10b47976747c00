package text

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/index/text/analysis"
	"lance_go/engine/internal/index/text/posting"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/rowid"
)

// A run ends at either limit. Its documents then fit 16 bits, and sorting it stays in the CPU's caches.
const (
	runDocuments = 1 << 16
	runTokens    = 1 << 20
)

// run is the tokens of some neighbouring documents, sorted by token.
type run struct {
	order   int // of its rows among all
	ids     []uint64
	lengths []uint32
	// elements is the number of each document in its list, if documents are elements.
	elements []uint32
	// These are from mem.
	tokens    []uint32 // those that occur, by their inverter's numbers
	ends      []uint32 // of each of them in documents
	documents []uint16 // one for each occurrence
	positions []uint32 // likewise, or nil
}

func (r *run) size() int64 {
	perDocument := 2 * (12*len(r.ids) + 4*len(r.elements))
	return int64(perDocument + (8+pieceSize)*len(r.tokens) + 2*len(r.documents) + 4*len(r.positions))
}

func (r *run) freeDirectory() {
	mem.FreeOf(r.tokens)
	mem.FreeOf(r.ends)
	r.tokens, r.ends = nil, nil
}

func (r *run) free() {
	r.freeDirectory()
	mem.FreeOf(r.documents)
	mem.FreeOf(r.positions)
	*r = run{}
}

// appendTo adds the occurrences from start to end to a list that has room. The run's first document is base.
func (r *run) appendTo(list *posting.Plain, base, start, end uint32) {
	occurrences, count := r.documents[start:end], len(list.Documents)
	documents := slices.Grow(list.Documents, len(occurrences))[:count+len(occurrences)]
	frequencies := slices.Grow(list.Frequencies, len(occurrences))[:len(documents)]
	previous, frequency := uint32(math.MaxUint32), uint32(0)
	for _, occurrence := range occurrences { // Free of branches: whether a document repeats cannot be predicted.
		document := base + uint32(occurrence)
		isNew := oneIf(document != previous)
		count, frequency = count+isNew, frequency&uint32(isNew-1)+1
		documents[count-1], frequencies[count-1], previous = document, frequency, document
	}
	list.Documents, list.Frequencies = documents[:count], frequencies[:count]
	if r.positions != nil {
		list.Positions = append(list.Positions, r.positions[start:end]...)
	}
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// inversion says what to make of rows.
type inversion struct {
	analyzer      *analysis.Analyzer
	readsJSON     bool
	elements      bool // of lists are the documents
	withPositions bool
	// wanted makes a test for the tokens to record, for one goroutine. Nil wants all.
	wanted func() func(token []byte) bool
	// only is the rows that become documents.
	only *rowid.Mask
}

// unwanted is the number of every token that counts towards its document's length, and is not recorded.
const unwanted = 0

// inverter turns rows into runs, on one goroutine at a time.
type inverter struct {
	inversion
	encoder  *analysis.Encoder
	isWanted func(token []byte) bool
	tokens   vocabulary
	runs     []*run
	bytes    int64 // held by the tokens and the runs

	// The run under way.
	current   run
	stream    []uint32 // its recorded tokens, in the order of the text; from mem
	positions []uint32 // of those; from mem
	ends      []uint32 // of each document in stream
	words     []uint32
	joined    []byte
}

func newInverter(settings inversion) *inverter {
	v := &inverter{inversion: settings, tokens: newVocabulary()}
	if settings.wanted != nil {
		v.isWanted = settings.wanted()
	}
	v.encoder = settings.analyzer.NewEncoder(v.number)
	return v
}

// tokenOverhead is what a token costs besides its bytes, here and when the partition is written.
const tokenOverhead = 160

func (v *inverter) number(token []byte) uint32 {
	number, free, hash := v.tokens.find(token)
	if number != 0 {
		return number
	}
	if v.isWanted != nil && !v.isWanted(token) {
		return unwanted
	}
	v.bytes += int64(len(token) + tokenOverhead)
	return v.tokens.add(token, free, hash)
}

// textsOf returns a function that gives the text of a row that is not null, valid until its next call. As in
// pylance, that of a list is its elements with spaces between.
func textsOf(values arrow.Array, joined *[]byte) func(row int) []byte {
	list, isList := values.(array.ListLike)
	if !isList {
		return column.BytesAt(values)
	}
	elements := list.ListValues()
	elementAt := column.BytesAt(elements)
	return func(row int) []byte {
		text := (*joined)[:0]
		start, end := list.ValueOffsets(row)
		for i := int(start); i < int(end); i++ {
			if elements.IsNull(i) {
				continue
			}
			if len(text) > 0 {
				text = append(text, ' ')
			}
			text = append(text, elementAt(i)...)
		}
		*joined = text
		return text
	}
}

// maxTextBytes keeps positions, and offsets into a run, within 32 bits.
const maxTextBytes = 1 << 30

func (v *inverter) addChunk(chunk index.Chunk) error {
	textAt := textsOf(chunk.Values, &v.joined)
	v.current.ids, v.current.lengths = slices.Grow(v.current.ids, len(chunk.IDs)), slices.Grow(v.current.lengths, len(chunk.IDs))
	for row, id := range chunk.IDs {
		if chunk.Values.IsNull(row) || !v.only.Allows(id) {
			continue
		}
		var err error
		if v.elements {
			err = v.addElements(id, chunk.Values.(array.ListLike), row)
		} else {
			err = v.addText(id, textAt(row))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *inverter) addElements(id uint64, list array.ListLike, row int) (err error) {
	elements := list.ListValues()
	elementAt := column.BytesAt(elements)
	start, end := list.ValueOffsets(row)
	for i := int(start); i < int(end) && err == nil; i++ {
		var text []byte
		if elements.IsValid(i) {
			text = elementAt(i)
		}
		v.current.elements = append(v.current.elements, uint32(i-int(start)))
		err = v.addText(id, text)
	}
	return err
}

func (v *inverter) addText(id uint64, text []byte) (err error) {
	switch {
	case len(text) > maxTextBytes:
		return errs.Invalid.Errorf("a text of %d bytes is too long to search: split it into rows of under 1 GiB", len(text))
	case v.readsJSON:
		v.words, err = v.encoder.EncodeJSON(v.words[:0], text)
	default:
		v.words = v.encoder.Encode(v.words[:0], text)
	}
	v.addDocument(id)
	if len(v.ends) == runDocuments || len(v.stream) >= runTokens {
		v.endRun()
	}
	return err
}

func extend(values []uint32, extra int) []uint32 {
	if len(values) > runTokens/16 && cap(values) < runTokens { // Doubling all the way would strand as much again in the pool.
		values = mem.View[uint32](mem.Reserve(mem.Bytes(values), 4*runTokens))
	}
	return mem.View[uint32](mem.Extend(mem.Bytes(values), 4*extra))
}

// addDocument keeps the recorded tokens among the words, without a branch on which those are.
func (v *inverter) addDocument(id uint64) {
	start := len(v.stream)
	v.stream = extend(v.stream, len(v.words))
	stream, recorded, length := v.stream[start:], 0, 0
	for _, number := range v.words {
		stream[recorded] = number
		recorded += isRecorded(number)
		length += oneIf(number != analysis.Dropped)
	}
	v.stream = v.stream[:start+recorded]
	if v.withPositions {
		v.positions = extend(v.positions, len(v.words))
		positions, at := v.positions[start:], 0
		for position, number := range v.words {
			positions[at] = uint32(position)
			at += isRecorded(number)
		}
		v.positions = v.positions[:start+recorded]
		if own := v.encoder.Positions(); len(own) > 0 {
			for i, word := range positions[:recorded] {
				positions[i] = own[word]
			}
		}
	}
	if length > 0 || v.elements {
		v.current.ids, v.current.lengths = append(v.current.ids, id), append(v.current.lengths, uint32(length))
		v.ends = append(v.ends, uint32(len(v.stream)))
	}
}

func isRecorded(number uint32) int { return oneIf(number-1 < analysis.Dropped-1) }

// endRun sorts the run under way, by counting.
func (v *inverter) endRun() {
	if len(v.ends) == 0 {
		return
	}
	r, next := new(v.current), mem.View[uint32](mem.Zeroed(4*(v.tokens.len()+1)))
	defer mem.FreeOf(next)
	v.runs = append(v.runs, r)
	for _, number := range v.stream {
		next[number]++
	}
	r.listTokens(next)
	r.documents = mem.AllocOf[uint16](len(v.stream))
	if v.withPositions {
		r.positions = mem.AllocOf[uint32](len(v.stream))
	}
	start := uint32(0)
	for document, end := range v.ends {
		if numbers := v.stream[start:end]; v.withPositions {
			scatterWithPositions(r, next, numbers, v.positions[start:end], uint16(document))
		} else {
			scatter(r.documents, next, numbers, uint16(document))
		}
		start = end
	}
	v.bytes += r.size()
	v.current, v.stream, v.positions, v.ends = run{order: r.order}, v.stream[:0], v.positions[:0], v.ends[:0]
}

// listTokens turns the count of each token into the place of its first occurrence.
func (r *run) listTokens(counts []uint32) {
	distinct := 0
	for _, count := range counts {
		distinct += oneIf(count != 0)
	}
	r.tokens, r.ends = mem.AllocOf[uint32](distinct), mem.AllocOf[uint32](distinct)
	tokens, ends := r.tokens[:distinct+1], r.ends[:distinct+1] // The blocks' slack saves a branch.
	at, end := 0, uint32(0)
	for number, count := range counts {
		counts[number], end = end, end+count
		tokens[at], ends[at] = uint32(number), end
		at += oneIf(count != 0)
	}
}

func scatter(documents []uint16, next, numbers []uint32, document uint16) {
	for _, number := range numbers {
		at := next[number]
		documents[at], next[number] = document, at+1
	}
}

func scatterWithPositions(r *run, next, numbers, positions []uint32, document uint16) {
	for i, number := range numbers {
		at := next[number]
		r.documents[at], r.positions[at], next[number] = document, positions[i], at+1
	}
}

// stop frees what only analysis needs. The tokens and the runs stay.
func (v *inverter) stop() {
	mem.FreeOf(v.stream)
	mem.FreeOf(v.positions)
	v.tokens.freeSlots()
	if v.encoder != nil {
		v.encoder.Close()
	}
	*v = inverter{tokens: v.tokens, runs: v.runs}
}

func (v *inverter) free() {
	v.stop()
	v.tokens.free()
	for _, r := range v.runs {
		r.free()
	}
}
