package file_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/column/columntest"
	"lance_go/engine/internal/encoding"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/file"
	"lance_go/engine/internal/file/filewriter"
	"lance_go/engine/internal/mem/memtest"
	"lance_go/engine/internal/schema"
	"lance_go/engine/internal/store"
	"lance_go/engine/internal/store/memory"
)

func TestMain(m *testing.M) { memtest.Main(m) }

const name = "f.lance"

type sample struct {
	bytes []byte
	rows  []string
}

// samples writes a file for every type, format and hint that go together.
func samples(tb testing.TB, random *rand.Rand, mostRows int) (all []sample) {
	hints := []string{"", "compression=zstd", "compression=lz4", "compression=fsst", "structural-encoding=fullzip"}
	for _, kind := range columntest.Types {
		for round := range 7 {
			format, field := schema.Format(max(0, round-4)), arrow.Field{Name: "c", Type: kind, Nullable: true}
			if format == schema.Format20 && kind.ID() == arrow.STRUCT || format != schema.Format22 && kind.ID() == arrow.MAP {
				continue
			}
			if key, value, ok := strings.Cut(hints[round%len(hints)], "="); ok {
				field.Metadata = arrow.MetadataFrom(map[string]string{"lance-encoding:" + key: value})
			}
			values := columntest.Random(random, kind, 1+random.IntN(mostRows))
			all = append(all, sample{write(tb, field, values, format), columntest.Rows(values)})
			values.Release()
		}
	}
	return all
}

func write(tb testing.TB, field arrow.Field, values arrow.Array, format schema.Format) []byte {
	ctx, in := tb.Context(), memory.New("")
	batch := array.NewRecordBatch(arrow.NewSchema([]arrow.Field{field}, nil), []arrow.Array{values}, int64(values.Len()))
	defer batch.Release()
	fields, err := schema.FromArrow(batch.Schema())
	require.NoError(tb, err)
	w, err := filewriter.Create(ctx, in, name, fields, filewriter.Options{Format: format, MaxPageBytes: 24 << 10})
	require.NoError(tb, err)
	defer w.Abort(ctx)
	require.NoError(tb, w.Write(ctx, batch))
	_, err = w.Finish(ctx)
	require.NoError(tb, err)
	written, err := in.ReadAll(ctx, name)
	require.NoError(tb, err)
	return written
}

// read prints the rows that choose picks from a file's first column.
func read(ctx context.Context, stored []byte, choose func(rows int) encoding.Rows) ([]string, error) {
	in := memory.New("")
	if err := in.Put(ctx, name, stored, store.Replace); err != nil {
		return nil, err
	}
	reader, err := file.Open(ctx, in, name, store.UnknownSize, nil)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	batch, err := reader.Read(ctx, nil, choose(int(min(reader.Rows(), 1<<14))))
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	if batch.NumCols() == 0 {
		return nil, nil
	}
	return columntest.Rows(batch.Column(0)), nil
}

func somePicks(random *rand.Rand, rows int) encoding.Rows {
	var picks []uint32
	for row, gap := random.IntN(rows+1), 1+random.IntN(1<<random.IntN(11)); row < rows; row += 1 + random.IntN(gap) {
		picks = append(picks, uint32(row))
	}
	return encoding.Picked(picks, 0)
}

func TestAnyChoiceOfRowsReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, s := range samples(t, random, 6000) {
		for range 5 {
			rows, want := somePicks(random, len(s.rows)), []string{}
			for i := range rows.Len() {
				want = append(want, s.rows[rows.At(i)])
			}
			got, err := read(t.Context(), s.bytes, func(int) encoding.Rows { return rows })
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	}
}

// requireDataOrBlame reads a file that may be damaged.
func requireDataOrBlame(t *testing.T, stored []byte, seed uint64) {
	_, err := read(t.Context(), stored, func(rows int) encoding.Rows {
		if seed%2 == 0 {
			return encoding.Span(0, rows)
		}
		return somePicks(rand.New(rand.NewPCG(seed, 0)), rows)
	})
	if err != nil {
		require.NotEqual(t, errs.Internal, errs.KindOf(err), "%v", err)
		require.ErrorContains(t, err, name)
	}
}

func TestDamageGivesDataOrAnErrorThatNamesTheFile(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, s := range samples(t, random, 200) {
		for trial := range uint64(150) {
			damaged := bytes.Clone(s.bytes)
			at := random.IntN(len(damaged))
			if trial%3 == 0 { // Metadata, where a byte matters most.
				at = len(damaged) - 1 - random.IntN(min(len(damaged), 300))
			}
			damaged[at] ^= byte(1 << random.IntN(8))
			requireDataOrBlame(t, damaged, trial)
		}
		requireDataOrBlame(t, s.bytes[:random.IntN(len(s.bytes))], 0)
	}
}

func FuzzFile(f *testing.F) {
	for i, s := range samples(f, rand.New(rand.NewPCG(5, 6)), 150) {
		f.Add(s.bytes, uint64(i))
	}
	f.Fuzz(func(t *testing.T, stored []byte, seed uint64) {
		memtest.Modest(t)
		requireDataOrBlame(t, stored, seed)
	})
}
