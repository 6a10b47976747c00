package text

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/index"
	"lance_go/engine/internal/index/text/analysis"
	"lance_go/engine/internal/rowid"
	"lance_go/engine/internal/schema"
)

// header is what metadata.lance says of a segment.
type header struct {
	file       string // that has the settings
	params     params
	layout     layout
	partitions []uint64
	// unreadable says why the segment's files cannot be used, though its settings can.
	unreadable error
	built      atomic.Pointer[analysis.Analyzer]
}

// analyzer is made on first use, since it may read a dictionary. It fails if we lack the segment's tokenizer.
func (h *header) analyzer() (*analysis.Analyzer, error) {
	if built := h.built.Load(); built != nil {
		return built, nil
	}
	built, err := h.params.analyzer()
	h.built.Store(built)
	return built, err
}

func headerOf(ctx context.Context, segment *index.Segment) (*header, error) {
	return index.Header(ctx, segment, func() (*header, int64, error) { return readHeader(ctx, segment) })
}

// Preload opens a segment that is about to be searched. See index.Segment.Preload.
func Preload(ctx context.Context, segment *index.Segment) error {
	_, err := index.Header(ctx, segment, func() (*header, int64, error) {
		if err := segment.Preload(ctx); err != nil {
			return nil, 0, err
		}
		return readHeader(ctx, segment)
	})
	return err
}

func readHeader(ctx context.Context, segment *index.Segment) (*header, int64, error) {
	h := &header{file: metadataFile}
	metadata, err := readMetadata(ctx, segment, metadataFile)
	if err != nil {
		if names, _ := segment.Names(ctx); !slices.Contains(names, invertFile) {
			return nil, 0, err
		}
		err = h.readUnpartitioned(ctx, segment)
	} else {
		err = h.parse(metadata)
	}
	h.params.Elements = OfElements(segment.Entry)
	isOld := metadata[blockSizeKey] == ""
	if err == nil && isOld && h.unreadable == nil && !h.params.Elements && segment.Field != nil && !segment.Field.IsLeaf() {
		err = h.checkOneDocumentARow(ctx, segment)
	}
	// Custom stop words are held twice, in the settings and in a set.
	return h, int64(512 + 8*len(metadata[paramsKey]) + 8*len(h.partitions)), err
}

func (h *header) parse(metadata map[string]string) (err error) {
	if h.params, err = parseParams(metadata[paramsKey]); err != nil {
		return err
	}
	err = json.Unmarshal([]byte(metadata[partitionsKey]), &h.partitions)
	if count := len(h.partitions); err != nil || len(slices.Compact(slices.Sorted(slices.Values(h.partitions)))) != count {
		return errs.Corrupt.Errorf("its list of partitions is malformed")
	}
	h.layout, h.unreadable = parseLayout(metadata, h.params)
	return nil
}

// checkOneDocumentARow sets h.unreadable if the segment has a document for each element of a list, as pylance 8 and
// before wrote them. A search would give such a row several times. Only the repeats among its row ids tell.
func (h *header) checkOneDocumentARow(ctx context.Context, segment *index.Segment) (err error) {
	for i := 0; i < len(h.partitions) && err == nil && h.unreadable == nil; i++ {
		previous := uint64(rowid.Gone)
		err = h.files(segment, i).readAll(ctx, docsFile, []arrow.Field{rowIDField}, func(columns []arrow.Array) error {
			for _, id := range column.Values[uint64](columns[0]) {
				if id == previous && id != rowid.Gone {
					h.unreadable = errs.Unsupported.Errorf("an old release made each element of a list a document: " +
						"create the index again")
					break
				}
				previous = id
			}
			return nil
		})
	}
	return err
}

// readUnpartitioned gets the settings of a segment from Lance 0.27 or before, so that a scan can stand in for it.
func (h *header) readUnpartitioned(ctx context.Context, segment *index.Segment) error {
	h.file = tokensFile
	h.unreadable = errs.Unsupported.Errorf("its layout, from before indices had partitions, is not supported")
	metadata, err := readMetadata(ctx, segment, tokensFile)
	if err != nil {
		return err
	}
	settings, ok := metadata["tokenizer"]
	if !ok {
		settings = `{"stem": false, "remove_stop_words": false, "ascii_folding": false}`
	}
	h.params, err = parseParams(settings)
	h.params.WithPosition = h.params.Tokenizer != analysis.NGram // It was the default.
	return err
}

func readMetadata(ctx context.Context, segment *index.Segment, name string) (map[string]string, error) {
	reader, err := segment.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	fields, err := reader.Schema(ctx)
	if err != nil {
		return nil, err
	}
	return fields.Metadata, nil
}

// agreesWith reports whether the tokens of two segments mean the same.
func (h *header) agreesWith(other *header) bool {
	return h == other || h.params.WithPosition == other.params.WithPosition && h.params.Elements == other.params.Elements &&
		reflect.DeepEqual(h.params.Options, other.params.Options)
}

// Settings says how a column is searched.
type Settings struct {
	analyzer *analysis.Analyzer
	params   params
	name     string // of the index
	headers  map[*index.Segment]*header
	// Unreadable, if not nil, is why the index's rows must be scanned like those that it does not cover.
	Unreadable error
}

// Unindexed is for a column without an index, which is analysed as an index without options would do it.
func Unindexed(field *schema.Field, elements bool) (Settings, error) {
	analyzer, err := analysis.Default()
	options := Options{Options: analysis.Defaults(""), WithPosition: true, Elements: elements}
	return Settings{analyzer: analyzer, params: options.params(field)}, err
}

// SettingsOf opens the segments of an index. It refuses one whose tokenizer or language we lack.
func SettingsOf(ctx context.Context, segments []*index.Segment) (Settings, error) {
	settings := Settings{headers: make(map[*index.Segment]*header, len(segments))}
	for _, segment := range segments {
		h, err := headerOf(ctx, segment)
		if err != nil {
			return settings, err
		}
		analyzer, err := h.analyzer()
		if err != nil {
			return settings, errs.Unsupported.Errorf("the index %q cannot be searched: %w (its settings are in %s)",
				segment.Entry.Name, err, segment.Locate(h.file))
		}
		settings.headers[segment] = h
		first := settings.headers[segments[0]]
		if h == first {
			settings.analyzer, settings.params, settings.name = analyzer, h.params, segment.Entry.Name
		}
		if h.unreadable != nil {
			settings.Unreadable = h.unreadable
		} else if !h.agreesWith(first) {
			settings.Unreadable = errors.New("its segments analyse text differently")
		}
	}
	return settings, nil
}
