package spill

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/column/columntest"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem"
	"lance_go/engine/internal/mem/memtest"
)

func TestMain(m *testing.M) { memtest.Main(m) }

func TestSpoolGivesBackEveryTypeTwice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, kind := range columntest.Types {
		schema := arrow.NewSchema([]arrow.Field{{Name: "x", Type: kind, Nullable: true}}, nil)
		spool := NewSpool(schema, 100)
		var want []string
		for range 6 {
			a := columntest.Random(random, kind, random.IntN(30))
			batch := array.NewRecordBatch(schema, []arrow.Array{a}, int64(a.Len()))
			require.NoError(t, spool.Add(t.Context(), batch))
			want = append(want, columntest.Rows(a)...)
			batch.Release()
			a.Release()
		}
		for range 2 {
			var got []string
			require.NoError(t, spool.Each(t.Context(), func(batch arrow.RecordBatch) error {
				got = append(got, columntest.Rows(batch.Column(0))...)
				return nil
			}))
			require.Equal(t, want, got, kind)
		}
		spool.Close()
	}
}

// record has a value for each column but the last, which numbers the rows. Nil is null.
type record [4]any

var recordSchema = arrow.NewSchema([]arrow.Field{
	{Name: "n", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	{Name: "f", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
	{Name: "s", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "d", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}, Nullable: true},
	{Name: "row", Type: arrow.PrimitiveTypes.Int64},
}, nil)

func randomRecord(random *rand.Rand, spread uint) record {
	r := record{
		int64(random.Uint64()) >> spread,
		[]float64{math.NaN(), math.Inf(-1), 0, math.Copysign(0, -1), random.NormFloat64(), 1 + random.Float64()/1e9}[random.IntN(6)],
		strings.Repeat("shared ", []int{0, 1, 30}[random.IntN(3)]) + strings.Repeat("\x00", random.IntN(2)) + fmt.Sprint(random.IntN(50))[1:],
		fmt.Sprint(random.IntN(300)),
	}
	if i := random.IntN(20); i < len(r) {
		r[i] = nil
	}
	return r
}

func batchOf(records []record, first int) arrow.RecordBatch {
	builder := array.NewRecordBuilder(mem.Allocator, recordSchema)
	defer builder.Release()
	for row, r := range records {
		for i, value := range append(r[:], first+row) {
			if value == nil {
				builder.Field(i).AppendNull()
			} else if err := builder.Field(i).AppendValueFromString(fmt.Sprint(value)); err != nil {
				panic(err)
			}
		}
	}
	return builder.NewRecordBatch()
}

func compareValues(a, b any, key Key) (order int) {
	if a == nil || b == nil {
		rank := func(value any) int { return map[bool]int{true: 1}[value == nil != key.NullsFirst] }
		return rank(a) - rank(b)
	}
	switch a := a.(type) {
	case int64:
		order = cmp.Compare(a, b.(int64))
	case float64:
		order = cmp.Compare(-b.(float64), -a) // Go puts NaN first.
	case string:
		order = cmp.Compare(a, b.(string))
	}
	if key.Descending {
		return -order
	}
	return order
}

// Small budgets make many chunks and buckets of few rows.
func TestSorterAgreesWithAStableSort(t *testing.T) {
	for seed := range uint64(15) {
		random := rand.New(rand.NewPCG(seed, 2))
		records, spread := make([]record, random.IntN(2500)), []uint{0, 40, 61}[seed%3]
		want := make([]int64, len(records))
		for i := range records {
			records[i], want[i] = randomRecord(random, spread), int64(i)
		}
		var keys []Key
		for _, i := range random.Perm(4)[:1+random.IntN(3)] {
			keys = append(keys, Key{i, random.IntN(2) == 0, random.IntN(2) == 0})
		}
		slices.SortStableFunc(want, func(a, b int64) (order int) {
			for _, key := range keys {
				order = cmp.Or(order, compareValues(records[a][key.Column], records[b][key.Column], key))
			}
			return order
		})
		options := SortOptions{Limit: []int64{0, 0, 7, 500}[random.IntN(4)], BatchRows: 200, Budget: []int64{0, 0, 0, 100_000, 5000}[seed%5]}
		if options.Limit > 0 {
			want = want[:min(len(want), int(options.Limit))]
		}
		sorter := NewSorter(recordSchema, keys, options)
		for at := 0; at < len(records); {
			end := min(at+random.IntN(70), len(records))
			batch := batchOf(records[at:end], at)
			require.NoError(t, sorter.Add(t.Context(), batch))
			batch.Release()
			at = end
		}
		got := []int64{}
		require.NoError(t, column.EachBatch(t.Context(), sorter, func(batch arrow.RecordBatch) error {
			require.LessOrEqual(t, int(batch.NumRows()), options.BatchRows)
			got = append(got, column.Values[int64](batch.Column(4))...)
			return nil
		}))
		sorter.Close()
		require.Equal(t, want, got, "seed %d: %+v, %+v", seed, keys, options)
	}
}

// sortRows returns the last column of the sorted batches, which numbers the rows.
func sortRows(t *testing.T, columns []arrow.Array, keys []Key, options SortOptions) []int64 {
	numbers := make([]int64, columns[0].Len())
	for i := range numbers {
		numbers[i] = int64(i)
	}
	columns = append(slices.Clone(columns), column.FromValues(arrow.PrimitiveTypes.Int64, numbers))
	defer columns[len(columns)-1].Release()
	var fields []arrow.Field
	for _, a := range columns {
		fields = append(fields, arrow.Field{Type: a.DataType(), Nullable: true})
	}
	whole := array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(len(numbers)))
	defer whole.Release()
	sorter := NewSorter(whole.Schema(), keys, options)
	defer sorter.Close()
	parts := cutInto([]arrow.RecordBatch{whole}, 1001)
	defer releaseAll(parts)
	for _, part := range parts {
		require.NoError(t, sorter.Add(t.Context(), part))
	}
	given, got := columntest.Rows(columns[0]), []int64{}
	require.NoError(t, column.EachBatch(t.Context(), sorter, func(batch arrow.RecordBatch) error {
		rows := column.Values[int64](batch.Column(len(columns) - 1))
		for i, value := range columntest.Rows(batch.Column(0)) {
			if value != given[rows[i]] {
				t.Fatalf("row %d has changed from %s to %s", rows[i], given[rows[i]], value)
			}
		}
		got = append(got, rows...)
		return nil
	}))
	return got
}

// checkOrder compares sorts with and without limits to a stable sort of the rows' encoded keys.
func checkOrder(t *testing.T, random *rand.Rand, columns []arrow.Array) {
	defer column.Release(columns)
	keys, fields, bytes := make([]Key, len(columns)), make([]arrow.Field, len(columns)), int64(8*columns[0].Len())
	for i, a := range columns {
		keys[i], fields[i].Type = Key{i, random.IntN(2) == 0, random.IntN(2) == 0}, a.DataType()
		bytes += column.Bytes(a)
	}
	batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(columns[0].Len()))
	defer batch.Release()
	encoder, err := KeysOf(batch, keys)
	require.NoError(t, err)
	defer encoder.Close()
	encoded, want := make([]string, batch.NumRows()), make([]int64, batch.NumRows())
	for row := range want {
		key, _ := encoder.Append(nil, row)
		encoded[row], want[row] = string(key), int64(row)
	}
	slices.SortFunc(want, func(a, b int64) int { return cmp.Or(strings.Compare(encoded[a], encoded[b]), int(a-b)) })
	// One budget makes buckets and the other runs on disk. They take most of the time, so each check has one.
	tight := SortOptions{Budget: []int64{4 * bytes, bytes}[random.IntN(2)]}
	if random.IntN(3) == 0 {
		tight.Limit = 1 + random.Int64N(batch.NumRows()/2)
	}
	for _, options := range []SortOptions{{}, {Limit: 1 + random.Int64N(50)}, tight} {
		wanted := want[:cmp.Or(options.Limit, batch.NumRows())]
		if !slices.Equal(wanted, sortRows(t, columns, keys, options)) {
			t.Fatalf("wrong order of %v by %+v with %+v", fields, keys, options)
		}
	}
}

// repeated draws rows from so many random values.
func repeated(t *testing.T, random *rand.Rand, kind arrow.DataType, distinct, rows int) arrow.Array {
	values, picks := columntest.Random(random, kind, distinct), make([]uint32, rows)
	defer values.Release()
	for i := range picks {
		picks[i] = random.Uint32N(uint32(distinct))
	}
	taken, err := column.Take(values, picks)
	require.NoError(t, err)
	return taken
}

func TestEveryTypeSortsAsItsKeysDo(t *testing.T) {
	const rows = 3000
	random := rand.New(rand.NewPCG(3, 4))
	for _, kind := range columntest.Types {
		other := columntest.Types[random.IntN(len(columntest.Types))]
		checkOrder(t, random, []arrow.Array{repeated(t, random, kind, 100, rows)})
		checkOrder(t, random, []arrow.Array{repeated(t, random, kind, 4, rows), repeated(t, random, other, 100, rows)})
	}
}

func TestSkewedAndOrderedKeysSort(t *testing.T) {
	const rows = 8000
	random := rand.New(rand.NewPCG(5, 6))
	oneOf := func(values ...string) string { return values[random.IntN(len(values))] }
	text, wide := arrow.BinaryTypes.String, &arrow.Decimal128Type{Precision: 38}
	long := strings.Repeat("long ", 60)
	for _, shape := range []struct {
		kind  arrow.DataType
		value func(row int) any
	}{
		{arrow.PrimitiveTypes.Int64, func(row int) any { return row / 7 }},
		{arrow.PrimitiveTypes.Int64, func(int) any { return int64(random.Uint64()) >> random.IntN(64) }},
		{arrow.PrimitiveTypes.Int32, func(int) any { return oneOf("-2147483648", "2147483647", "0") }},
		{arrow.PrimitiveTypes.Uint64, func(int) any { return oneOf("0", "18446744073709551615", "(null)") }},
		{arrow.PrimitiveTypes.Float32, func(int) any { return oneOf("NaN", "-Inf", "Inf", "0", "-0", "1e-45") }},
		{arrow.PrimitiveTypes.Float64, func(int) any { return random.NormFloat64() }},
		{wide, func(int) any { return fmt.Sprint(random.IntN(9)-4, oneOf("", "0000000000000000000"), "0") }},
		{text, func(int) any { return "https://例子.example/" + fmt.Sprint(random.IntN(5000)) }},
		{text, func(int) any { return strings.Repeat("a", random.IntN(300)) + oneOf("", "\x00", "b") }},
		{text, func(int) any { return oneOf(long, long, long+"er", "(null)") }},
		// A few neighbouring rows have most of the bytes.
		{text, func(row int) any { return fmt.Sprint(strings.Repeat(long, row%97/96*20), random.IntN(999)) }},
	} {
		for keys := 1; keys <= 2; keys++ {
			builder := array.NewBuilder(mem.Allocator, shape.kind)
			for row := range rows {
				require.NoError(t, builder.AppendValueFromString(fmt.Sprint(shape.value(row))))
			}
			columns := []arrow.Array{builder.NewArray()}
			builder.Release()
			if keys == 2 {
				columns = append(columns, repeated(t, random, arrow.PrimitiveTypes.Int16, 50, rows))
			}
			checkOrder(t, random, columns)
		}
	}
}

func TestNullsAreEqualWhateverBytesTheyHide(t *testing.T) {
	const rows = 3000
	random := rand.New(rand.NewPCG(9, 10))
	texts, valid := repeated(t, random, arrow.BinaryTypes.String, 100, rows), make([]byte, rows/8)
	defer texts.Release()
	for i := range valid {
		valid[i] = byte(random.Uint32())
	}
	second := repeated(t, random, arrow.PrimitiveTypes.Int8, 9, rows)
	checkOrder(t, random, []arrow.Array{column.Masked(texts, valid), second})
}

func TestALimitSurvivesASampleOfOnlyTheLeastRows(t *testing.T) {
	const rows, wanted = 1021, 250 // Every fourth row is sampled.
	packed, spare := make([]uint64, rows), make([]uint64, rows)
	for i := range packed {
		packed[i] = uint64(i%4)<<30 | uint64(i)<<10 | uint64(i)
	}
	require.GreaterOrEqual(t, len(keepLeast(packed, spare, wanted, 10)), wanted)
}

func TestALargeDictionaryIsNotSpilledWithEachBatch(t *testing.T) {
	const rows = 8000
	random := rand.New(rand.NewPCG(7, 8))
	coded := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	for _, kind := range []arrow.DataType{coded, arrow.ListOf(coded)} {
		values := make([]string, rows)
		for i := range values {
			values[i] = []string{"null", fmt.Sprintf(`"entry %d"`, random.IntN(rows))}[min(i%9, 1)]
			if kind != coded {
				values[i] = "[" + values[i] + "]"
			}
		}
		a := columntest.FromJSON(kind, "["+strings.Join(values, ",")+"]")
		columns := arrow.NewSchema([]arrow.Field{{Type: kind, Nullable: true}}, nil)
		whole := array.NewRecordBatch(columns, []arrow.Array{a}, rows)
		sorter := NewSorter(whole.Schema(), []Key{{}}, SortOptions{Budget: column.Bytes(a) / 2})
		parts, spilled := cutInto([]arrow.RecordBatch{whole}, 500), int64(0)
		for _, part := range parts {
			require.NoError(t, sorter.Add(t.Context(), part))
		}
		for _, r := range sorter.onDisk {
			spilled += r.spool.size
		}
		require.Positive(t, spilled)
		require.Less(t, spilled, 4*column.Bytes(a))
		sorter.Close()
		releaseAll(append(parts, whole))
		checkOrder(t, random, []arrow.Array{a})
	}
}

func TestAFolderThatCannotBeWrittenIsNamed(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	batch, spool := batchOf([]record{{}}, 0), NewSpool(recordSchema, 0)
	defer batch.Release()
	defer spool.Close()
	err := spool.Add(t.Context(), batch)
	require.ErrorIs(t, err, errs.IO)
	require.ErrorContains(t, err, "absent (set TMPDIR")
}

func TestTheLowestLimitOfAnyParentGroupCounts(t *testing.T) {
	root := t.TempDir()
	for name, limit := range map[string]string{"a/b/memory.max": "max\n", "a/memory.max": "5000\n", "memory/c/memory.limit_in_bytes": "700\n"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(limit), 0o644))
	}
	for membership, want := range map[string]int64{"0::/a/b\n": 5000, "3:cpu:/a\n2:memory:/c\n": 700, "0::/other\n": 9999, "": 9999} {
		require.Equal(t, want, cgroupLimit(root, membership, 9999), membership)
	}
}
