package jsonb

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"lance_go/engine/internal/column/columntest"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/mem/memtest"
)

func TestMain(m *testing.M) { memtest.Main(m) }

func textOf(t *testing.T, v Value) string {
	text, err := v.AppendText(nil)
	require.NoError(t, err)
	return string(text)
}

func parsed(t *testing.T, text string) Value {
	document, err := new(Encoder).Encode([]byte(text))
	require.NoError(t, err, text)
	v, err := Parse(document)
	require.NoError(t, err)
	return v
}

func TestBytesAndTextAreThoseOfPylance(t *testing.T) {
	for _, c := range [][3]string{
		{"-0", "0", "200000002000000100"},
		{"256", "256", "2000000020000003500100"},
		{"-128", "-128", "20000000200000024080"},
		{"-129", "-129", "200000002000000340ff7f"},
		{"-9223372036854775808", "-9223372036854775808", "2000000020000009408000000000000000"},
		{"18446744073709551616", "1.8446744073709552e+19", "20000000200000096043f0000000000000"},
		{"1e3", "1000.0", "200000002000000960408f400000000000"},
		{"1e-5", "0.00001", "2000000020000009603ee4f8b588e368f1"},
		{"1e-7", "1e-7", "2000000020000009603e7ad7f29abcaf48"},
		{"NaN", "null", "200000002000000110"},
		{"-1e400", "null", "200000002000000130"},
		{" ", "null", "2000000000000000"},
		{"{a:0x1}", `{"a":1}`, "400000011000000120000002615001"},
		{"[1,]", "[1,null]", "8000000220000002000000005001"},
		{"[[]]", "[[]]", "800000015000000480000000"},
		{`"\ud83d"`, `"\\ud83d"`, "20000000100000065c7564383364"},
		{`"a\u0001\b\f\n\r\t\/\u007f\u00e9\ud83d\ude00"`, `"a\u0001\b\f\n\r\t/` + "\x7fé😀\"", "200000001000000f6101080c0a0d092f7fc3a9f09f9880"},
		{
			`{"b":1, "a":[true,null,{}], "B":2,"aa":3,"é":1}`, `{"B":2,"a":[true,null,{}],"aa":3,"b":1,"é":1}`,
			"40000005100000011000000110000002100000011000000220000002500000142000000220000002200000024261616162c3a9" +
				"50028000000340000000000000005000000440000000500350015001",
		},
	} {
		v := parsed(t, c[0])
		require.Equal(t, c[2], hex.EncodeToString(v.AppendDocument(nil)), c[0])
		require.Equal(t, c[1], textOf(t, v))
	}
}

// The standard library is the oracle for numbers, escapes and the order of keys.
func TestRandomDocumentsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		pieces, made := []string{"a", "b", "shared start", "\x00", "\n", `"`, `\`, "'", "é", "长"}, ""
		for range random.IntN(6) {
			made += pieces[random.IntN(len(pieces))]
		}
		return made
	}
	for range 2000 {
		object := map[string]any{}
		for range random.IntN(20) {
			digits := strconv.FormatInt(random.Int64()>>random.IntN(63)*int64(1-2*random.IntN(2)), 10)
			fraction := strconv.FormatUint(random.Uint64()>>random.IntN(64), 10)
			object[text()] = []any{text(), json.Number(digits), json.Number(digits + "." + fraction)}[random.IntN(3):]
		}
		given, err := json.Marshal(object)
		require.NoError(t, err)
		v := parsed(t, string(given))
		require.JSONEq(t, string(given), textOf(t, v))

		var reversed []string
		for _, key := range slices.Backward(slices.Sorted(maps.Keys(object))) {
			member, _ := json.Marshal(map[string]any{key: object[key]})
			reversed = append(reversed, string(member[1:len(member)-1]))
		}
		require.Equal(t, v, parsed(t, "{"+strings.Join(reversed, " , ")+"}"))
		if len(reversed) > 0 {
			_, err = new(Encoder).Encode([]byte("{" + strings.Join(append(reversed, reversed[0]), ",") + "}"))
			require.ErrorContains(t, err, "twice")
		}
	}
}

func TestBadTextIsRefused(t *testing.T) {
	for _, text := range []string{
		`{"a":1,"a":2}`, "1 2", `{"a":1,}`, "1e", "-", `"\x41"`, `"open`, `"\`, "[1", `{"a"}`, "\"\xff\"", strings.Repeat("[", 1e5),
	} {
		_, err := new(Encoder).Encode([]byte(text))
		require.ErrorIs(t, err, errs.Invalid, text)
	}
}

const sample = `{"i":5,"s":"hi","z":null,"a":[1,"x",2.5,{"k":1},null,true],"o":{"k":2,"m":[{"v":1},{"v":2}]},"a b":7}`

func TestDamageIsAnErrorOrAnotherValue(t *testing.T) {
	whole := parsed(t, sample).AppendDocument(nil)
	for at := range whole {
		_, err := Parse(whole[:at+1])
		require.Equal(t, at+1 < len(whole), err != nil)
		for bit := range 8 {
			damaged := slices.Clone(whole)
			damaged[at] ^= 1 << bit
			v, err := Parse(damaged)
			if err == nil {
				_, err = v.AppendText(nil)
			}
			if err != nil {
				require.ErrorIs(t, err, errs.Corrupt)
			}
		}
	}
}

func TestPaths(t *testing.T) {
	root := parsed(t, sample)
	for text, want := range map[string]string{
		"$.i": "5", "i": "5", "$:i": "5", "$.z": "null", "$.nope": "", `$."a b"`: "7", `$["a b"]`: "7",
		"$.a[1]": `"x"`, "$.a[last]": "true", "$.a[last - 1]": "null", "$.a[-1]": "", "$.a[0, 2]": "1 2.5",
		"$.a[0 to 1]": `1 "x"`, "$.o.m[*].v": "1 2", "$.o.m.v": "", "$.i[*]": "5", "$.o.*[0]": `{"v":1}`, "$.**.k": "1 2",
		"$.o.m[*]?(@.v > 1)": `{"v":2}`, `$?(@.s == "no" || exists(@.z) && @.i < 6).i`: "5", "$.i > 3": "true",
	} {
		path, err := ParsePath(text)
		require.NoError(t, err, text)
		found, err := path.Select(root, nil)
		require.NoError(t, err)
		var texts []string
		for _, v := range found {
			texts = append(texts, textOf(t, v))
		}
		require.Equal(t, want, strings.Join(texts, " "), text)
	}
	for _, text := range []string{"$.", "$..k", "$[0:1]", "$[", "$?(@.a)", "$?" + strings.Repeat("(", 1e5)} {
		_, err := ParsePath(text)
		require.ErrorIs(t, err, errs.Invalid, text)
	}
}

func TestArraysKeepNullApartFromJSONNull(t *testing.T) {
	texts := columntest.FromJSON(arrow.BinaryTypes.LargeString, `["[1, 2]", null, "null"]`)
	defer texts.Release()
	stored, err := FromText(texts)
	require.NoError(t, err)
	defer stored.Release()
	back, err := ToText(stored)
	require.NoError(t, err)
	defer back.Release()
	require.Equal(t, `["[1,2]" (null) "null"]`, back.String())
}

// checkFollow takes keys with dots between.
func checkFollow(t *testing.T, document []byte, path string) {
	keys := bytes.Split([]byte(path), []byte("."))
	want, wantErr := Parse(document)
	for i := 0; i < len(keys) && wantErr == nil; i++ {
		want, wantErr = want.Get(keys[i])
	}
	got, err := Follow(document, keys)
	require.Equal(t, wantErr, err)
	require.Equal(t, want, got)
}

func TestFollowIsAChainOfGets(t *testing.T) {
	const text = `{"a": {"b": [1, {"c": null}], "": "x", "d": {}}, "bb": 2.5, "cc": true}`
	document, err := new(Encoder).Encode([]byte(text))
	require.NoError(t, err)
	for at := range len(document) + 1 {
		for _, flipped := range []byte{1, 4, 0x10, 0x80} {
			damaged := slices.Clone(document)
			if at < len(damaged) {
				damaged[at] ^= flipped
			}
			for path := range strings.FieldsSeq("a a.b a.b.0 a.b.1.c a.b.1.c.d a. a.d.e bb cc cc.x z z.a 0") {
				checkFollow(t, damaged, path)
			}
		}
	}
}

func FuzzTextAndDocuments(f *testing.F) {
	document, _ := new(Encoder).Encode([]byte(sample))
	f.Add([]byte(sample), "$.**?(@.k > 1).m[0 to last]")
	f.Add(document, "$.a[*]")
	f.Fuzz(func(t *testing.T, input []byte, pathText string) {
		memtest.Modest(t)
		if encoded, err := new(Encoder).Encode(input); err == nil {
			v, err := Parse(encoded)
			require.NoError(t, err)
			require.Equal(t, textOf(t, v), textOf(t, parsed(t, textOf(t, v))))
			input = encoded
		}
		checkFollow(t, input, pathText)
		v, err := Parse(input)
		if err != nil {
			return
		}
		_, _ = v.AppendText(nil)
		if path, err := ParsePath(pathText); err == nil {
			_, _ = path.Select(v, nil)
		}
	})
}
