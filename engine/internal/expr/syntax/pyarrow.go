package syntax

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"lance_go/engine/internal/errs"
)

// sameMeaning gives our name for each pyarrow function that needs no options.
var sameMeaning = map[string]string{
	"equal": "=", "not_equal": "!=", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=",
	"and_kleene": "and", "or_kleene": "or", "invert": "not", "is_nan": "isnan", "coalesce": "coalesce",
	"add": "wrapping +", "subtract": "wrapping -", "multiply": "wrapping *", "divide": "/",
	"add_checked": "+", "subtract_checked": "-", "multiply_checked": "*", "divide_checked": "checked /",
	"negate": "wrapping negate", "abs": "wrapping abs", "negate_checked": Negate, "abs_checked": "abs",
	"bit_wise_and": "&", "bit_wise_or": "|", "bit_wise_xor": "^",
	"utf8_lower": "simple lower", "utf8_upper": "simple upper", "utf8_length": "length",
}

var errMalformed = errs.Invalid.Errorf("the pyarrow Expression is malformed")

// ParseArrow reads a pickled pyarrow Expression. What only pyarrow can run is errs.Unsupported.
//
// The pickle is an IPC file with one row. Its schema's metadata, whose keys repeat, is the tree in prefix order:
//
//	expr = ("literal", column) | ("field_ref", name) | ("nested_field_ref", n) then n field_refs
//	     | ("call", function) expr* [("options", column)] ("end", function)
func ParseArrow(pickled []byte) (tree *Tree, err error) {
	defer func() {
		if recover() != nil { // Arrow's flatbuffer accessors panic on damage.
			tree, err = nil, errMalformed
		}
	}()
	file, err := ipc.NewFileReader(bytes.NewReader(pickled))
	if err != nil {
		return nil, errs.Invalid.Errorf("%w: %w", errMalformed, err)
	}
	row, err := file.RecordBatchAt(0) // It stays on the Go heap, and lives as long as the tree.
	if err != nil {
		return nil, errs.Invalid.Errorf("%w: %w", errMalformed, err)
	}
	metadata := row.Schema().Metadata()
	return decode(metadata.Keys(), metadata.Values(), row.Columns())
}

// openCall is a call whose end has not come yet.
type openCall struct {
	name    string
	args    []*Node
	options *array.Struct
	merged  int // ANDs or ORs inside it that are open too, and add their operands to its own
}

func decode(keys, values []string, columns []arrow.Array) (*Tree, error) {
	open := []openCall{{}}
	for i := 0; i < len(keys); i++ {
		top, value := &open[len(open)-1], values[i]
		number, err := strconv.Atoi(value)
		var held arrow.Array
		if err == nil && number >= 0 && number < len(columns) && columns[number].Len() == 1 {
			held = columns[number]
		}
		switch key := keys[i]; {
		case key == "literal" && held != nil:
			top.args = append(top.args, &Node{Kind: Value, Value: held})
		case key == "options" && held != nil:
			top.options, _ = held.(*array.Struct)
		case key == "field_ref":
			top.args = append(top.args, &Node{Kind: Name, Text: value})
		case key == "nested_field_ref" && number > 0 && number < min(len(keys)-i, MaxDepth):
			top.args = append(top.args, members(&Node{Kind: Name, Text: values[i+1]}, values[i+2:i+1+number]))
			i += number
		case key == "call" && value == top.name && (value == "and_kleene" || value == "or_kleene"):
			top.merged++
		case key == "call":
			open = append(open, openCall{name: value})
		case key == "end" && top.merged > 0:
			top.merged--
		case key == "end" && len(open) > 1:
			node, err := top.translate()
			if err != nil {
				return nil, err
			}
			if node.depth > MaxDepth {
				return nil, errs.Invalid.Errorf("%w", errTooDeep)
			}
			open = open[:len(open)-1]
			open[len(open)-1].args = append(open[len(open)-1].args, node)
		default:
			return nil, errMalformed
		}
	}
	if len(open) != 1 || len(open[0].args) != 1 {
		return nil, errMalformed
	}
	return &Tree{Root: open[0].args[0], Pyarrow: true}, nil
}

func members(of *Node, names []string) *Node {
	for _, name := range names {
		of = (&Node{Kind: Member, Text: name, Args: []*Node{of}}).measure()
	}
	return of
}

func (c *openCall) option(name string) arrow.Array {
	if c.options != nil {
		if i, ok := c.options.DataType().(*arrow.StructType).FieldIdx(name); ok {
			return c.options.Field(i)
		}
	}
	return nil
}

func (c *openCall) flag(name string) bool {
	flag, ok := c.option(name).(*array.Boolean)
	return ok && flag.Value(0)
}

func (c *openCall) text(name string) string {
	switch text := c.option(name).(type) {
	case *array.Binary:
		return text.ValueString(0)
	case nil:
		return ""
	default:
		return text.ValueStr(0)
	}
}

func text(value string) *Node { return &Node{Kind: String, Text: value} }

func keyword(value bool) *Node { return &Node{Kind: Keyword, Text: strconv.FormatBool(value)} }

func (c *openCall) translate() (*Node, error) {
	if name, ok := sameMeaning[c.name]; ok {
		return call(name, 0, c.args...), nil
	}
	if c.name == "if_else" && len(c.args) == 3 { // Unlike CASE, it gives null for a null condition.
		return call(CaseOf, 0, c.args[0], keyword(true), c.args[1], keyword(false), c.args[2],
			&Node{Kind: Keyword, Text: "null"}), nil
	}
	if len(c.args) == 1 {
		if node := c.translateUnary(c.args[0]); node != nil {
			return node, nil
		}
	}
	return nil, errs.Unsupported.Errorf("the pyarrow function %.80q is not built in", c.name)
}

func (c *openCall) translateUnary(arg *Node) *Node {
	switch c.name {
	case "is_valid":
		return negatedIf(true, call(IsNull, 0, arg))
	case "is_null":
		if c.flag("nan_is_null") {
			return call("is null or nan", 0, arg)
		}
		return call(IsNull, 0, arg)
	case "is_in":
		set, ok := c.option("value_set").(array.ListLike)
		if behaviour := c.text("null_matching_behavior"); ok && (behaviour == "0" || behaviour == "1") {
			from, to := set.ValueOffsets(0)
			return call(InSet, 0, arg, &Node{Kind: Value, Value: array.NewSlice(set.ListValues(), from, to)},
				keyword(behaviour == "0"))
		}
	case "cast":
		// An unsafe cast wraps and truncates in ways that only pyarrow knows.
		if target := c.option("to_type"); target != nil && !strings.Contains(c.options.ValueStr(0), "true") {
			return (&Node{Kind: Cast, Text: Lossless, Args: []*Node{arg}, Type: target.DataType()}).measure()
		}
	case "struct_field":
		if path, ok := strings.CutPrefix(c.text("field_ref"), "."); ok && !strings.ContainsAny(path, `[\`) {
			return members(arg, strings.Split(path, "."))
		}
	case "year", "quarter", "month", "day", "hour", "minute", "second":
		return (&Node{Kind: Cast, Text: Lossy, Args: []*Node{call("date_part", 0, text(c.name), arg)},
			Type: arrow.PrimitiveTypes.Int64}).measure()
	case "starts_with", "ends_with", "match_substring", "match_like", "match_substring_regex":
		return c.translateMatch(arg, c.text("pattern"), c.flag("ignore_case"))
	}
	return nil
}

func (c *openCall) translateMatch(arg *Node, pattern string, ignoreCase bool) *Node {
	if c.name == "match_substring_regex" {
		if _, err := regexp.Compile(pattern); err != nil {
			return nil
		}
		if ignoreCase {
			pattern = "(?i)" + pattern
		}
		return call("~", 0, arg, text("(?-u)"+pattern)) // pyarrow's \w and its like know only ASCII.
	}
	if c.name != "match_like" {
		pattern = EscapeLike(pattern)
		if c.name != "starts_with" {
			pattern = "%" + pattern
		}
		if c.name != "ends_with" {
			pattern += "%"
		}
	}
	if ignoreCase {
		return call("ilike", 0, arg, text(pattern))
	}
	return call("like", 0, arg, text(pattern))
}

// EscapeLike returns the LIKE pattern that matches only this text.
func EscapeLike(text string) string { return likeEscaper.Replace(text) }

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)
