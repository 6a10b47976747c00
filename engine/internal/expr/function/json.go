package function

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/jsonb"
)

// Conversions between JSON as text and as it is stored.
const (
	ParseJSON = "parse json"
	PrintJSON = "print json"
)

var stored = arrow.BinaryTypes.LargeBinary

func init() {
	define(ParseJSON, plain(stored, func(c *Call) (arrow.Array, error) {
		s, encoder := c.bytes(0, ""), new(jsonb.Encoder)
		return texts(c, func(_ []byte, row int) ([]byte, error) {
			return encoder.Encode(s.At(row))
		})
	}, 0, text))
	define(PrintJSON, plain(text, func(c *Call) (arrow.Array, error) {
		return jsonTexts(c, documents(c), jsonb.Value.AppendText)
	}, 0, stored))

	define("json_get", byKey(stored, func(c *Call, at jsonReader) (arrow.Array, error) {
		return jsonTexts(c, at, func(v jsonb.Value, out []byte) ([]byte, error) { return v.AppendDocument(out), nil })
	}))
	define("json_get_string", byKey(text, func(c *Call, at jsonReader) (arrow.Array, error) {
		return jsonTexts(c, at, func(v jsonb.Value, out []byte) ([]byte, error) { return orNull(v.AppendString(out)) })
	}))
	define("json_get_int", byKey(integer, func(c *Call, at jsonReader) (arrow.Array, error) {
		return words(c, converted(at, jsonb.Value.Int))
	}))
	define("json_get_float", byKey(double, func(c *Call, at jsonReader) (arrow.Array, error) {
		return words(c, converted(at, jsonb.Value.Float))
	}))
	define("json_get_bool", byKey(boolean, func(c *Call, at jsonReader) (arrow.Array, error) {
		return bools(c, converted(at, jsonb.Value.Bool))
	}))

	define("json_extract", byPath(2, text, extract))
	define("json_exists", byPath(2, boolean, func(c *Call, at pathReader) (arrow.Array, error) {
		return bools(c, func(row int) (bool, error) { found, err := at(row); return len(found) > 0, err })
	}))
	define("json_array_length", byPath(2, integer, func(c *Call, at pathReader) (arrow.Array, error) {
		return counts(c, func(row int) (int64, error) {
			found, err := at(row)
			if err != nil {
				return 0, err
			}
			if len(found) == 0 || found[0].Kind != jsonb.Array {
				return 0, errNull
			}
			return int64(found[0].Len()), nil
		})
	}))
	define("json_array_contains", byPath(3, boolean, arrayContains))
}

type (
	// jsonReader gives errNull where there is no value.
	jsonReader func(row int) (jsonb.Value, error)
	pathReader func(row int) ([]jsonb.Value, error)
)

// documents reads the first argument, which is stored JSON or its text.
//
//go:noinline
func documents(c *Call) jsonReader {
	s := c.bytes(0, "")
	if cast.ClassOf(c.Args[0].DataType()) != cast.Text {
		return func(row int) (jsonb.Value, error) { return jsonb.Parse(s.At(row)) }
	}
	encoder := new(jsonb.Encoder)
	return func(row int) (jsonb.Value, error) {
		document, err := encoder.Encode(s.At(row))
		if err != nil {
			return jsonb.Value{}, err
		}
		return jsonb.Parse(document)
	}
}

// jsonParams takes a document and then `count` - 1 arguments that are read as text.
func jsonParams(args []Arg, count int) ([]arrow.DataType, error) {
	if len(args) != count {
		return nil, errArguments
	}
	params := []arrow.DataType{args[0].Type, text, text}[:count]
	if args[0].Type.ID() == arrow.NULL {
		params[0] = stored
	}
	if cast.ClassOf(params[0]) != cast.Text && params[0].ID() != arrow.LARGE_BINARY ||
		!cast.Possible(args[1].Type, text) || !cast.Possible(args[count-1].Type, text) {
		return nil, errArguments
	}
	return params, nil
}

//go:noinline
func byKey(result arrow.DataType, run func(*Call, jsonReader) (arrow.Array, error)) resolver {
	return func(args []Arg) (*Overload, error) {
		params, err := jsonParams(args, 2)
		return &Overload{
			Params: params, Result: result, Cost: searchCost, FollowsKeys: true,
			Run: func(c *Call) (arrow.Array, error) { return run(c, members(c)) },
		}, err
	}
}

// members reads what the keys after the first argument lead to.
//
//go:noinline
func members(c *Call) jsonReader {
	s, keys, varying := c.bytes(0, ""), make([][]byte, len(c.Args)-1), map[int]*column.Texts{}
	for i := range keys {
		own := c.bytes(i+1, "")
		keys[i] = own.At(0)
		if !own.IsConstant() {
			varying[i] = own
		}
	}
	var encoder *jsonb.Encoder
	if cast.ClassOf(c.Args[0].DataType()) == cast.Text {
		encoder = new(jsonb.Encoder)
	}
	return func(row int) (value jsonb.Value, err error) {
		document := s.At(row)
		if encoder != nil {
			document, err = encoder.Encode(document)
			if err != nil {
				return value, err
			}
		}
		for i := 0; len(varying) > 0 && i < len(keys); i++ {
			if own := varying[i]; own != nil {
				keys[i] = own.At(row)
			}
		}
		value, err = jsonb.Follow(document, keys)
		if err == nil && value.Kind == jsonb.Missing {
			err = errNull
		}
		return value, err
	}
}

//go:noinline
func byPath(count int, result arrow.DataType, run func(*Call, pathReader) (arrow.Array, error)) resolver {
	return func(args []Arg) (*Overload, error) {
		params, err := jsonParams(args, count)
		if err != nil || cast.ClassOf(args[1].Type) != cast.Text {
			return nil, errArguments
		}
		paths, err := patternsOf(args, 1, jsonb.ParsePath)
		return &Overload{Params: params, Result: result, Cost: searchCost, Run: func(c *Call) (arrow.Array, error) {
			document, paths, found := documents(c), paths.of(c), []jsonb.Value(nil)
			return run(c, func(row int) ([]jsonb.Value, error) {
				path, err := paths.at(row)
				if err != nil {
					return nil, err
				}
				root, err := document(row)
				if err != nil {
					return nil, err
				}
				found, err = path.Select(root, found)
				return found, err
			})
		}}, err
	}
}

//go:noinline
func converted[T any](at jsonReader, convert func(jsonb.Value) (T, bool)) func(int) (T, error) {
	return func(row int) (none T, err error) {
		value, err := at(row)
		if err != nil {
			return none, err
		}
		return orNull(convert(value))
	}
}

func jsonTexts(c *Call, at jsonReader, write func(jsonb.Value, []byte) ([]byte, error)) (arrow.Array, error) {
	return texts(c, func(out []byte, row int) ([]byte, error) {
		value, err := at(row)
		if err != nil {
			return out, err
		}
		return write(value, out)
	})
}

// extract gives the text of what a path finds, as an array if that is several values.
func extract(c *Call, at pathReader) (arrow.Array, error) {
	return texts(c, func(out []byte, row int) ([]byte, error) {
		found, err := at(row)
		switch {
		case err != nil:
			return out, err
		case len(found) == 0:
			return out, errNull
		case len(found) == 1:
			return found[0].AppendText(out)
		}
		separator := byte('[')
		for _, value := range found {
			if out, err = value.AppendText(append(out, separator)); err != nil {
				return out, err
			}
			separator = ','
		}
		return append(out, ']'), nil
	})
}

// arrayContains compares items by their text, with or without the quotes of a string.
func arrayContains(c *Call, at pathReader) (arrow.Array, error) {
	wanted := c.bytes(2, "")
	var items []jsonb.Value
	var text []byte
	return bools(c, func(row int) (bool, error) {
		found, err := at(row)
		items = items[:0]
		for _, value := range found {
			if err == nil && value.Kind == jsonb.Array {
				items, err = value.AppendItems(items)
			}
		}
		for i := 0; i < len(items) && err == nil; i++ {
			if text, err = items[i].AppendText(text[:0]); bytes.Equal(text, wanted.At(row)) {
				return true, err
			}
			if text, _ = items[i].AppendString(text[:0]); items[i].Kind == jsonb.String && bytes.Equal(text, wanted.At(row)) {
				return true, err
			}
		}
		return false, err
	})
}
