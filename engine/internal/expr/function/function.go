// Package function holds the operators and functions that expressions call. Each works on whole arrays.
package function

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/cast"
)

// Arg is what is known of an argument before any row is read.
type Arg struct {
	Type     arrow.DataType
	Constant arrow.Array // nil unless it is the same for every row
}

// Overload is a function as it applies to arguments of certain types.
type Overload struct {
	Params      []arrow.DataType // what to cast the arguments to
	Result      arrow.DataType
	Run         func(*Call) (arrow.Array, error)
	SeesNulls   bool // otherwise a null argument gives null
	Volatile    bool // it gives another value each time
	FollowsKeys bool // in place of a json_get as its first argument, Run takes that call's own
	Cost        int  // beyond that of adding two numbers
}

type (
	resolver func(args []Arg) (*Overload, error)
	runner   = func(*Call) (arrow.Array, error)
)

var (
	resolvers = map[string]resolver{}
	// errArguments is what a resolver gives for arguments of the wrong number or types.
	errArguments = errors.New("wrong arguments")
)

// Short names for the types that signatures use.
var (
	boolean = arrow.FixedWidthTypes.Boolean
	integer = arrow.PrimitiveTypes.Int64
	double  = arrow.PrimitiveTypes.Float64
	text    = arrow.BinaryTypes.String
)

// define registers a resolver under names that commas separate.
func define(names string, resolve resolver) {
	for name := range strings.SplitSeq(names, ",") {
		resolvers[name] = resolve
	}
}

// Names lists every function and operator.
func Names() []string { return slices.Sorted(maps.Keys(resolvers)) }

// Exists reports whether Resolve knows a name.
func Exists(name string) bool { return resolvers[name] != nil }

// Resolve finds the overload of a function that exists.
func Resolve(name string, args []Arg) (*Overload, error) {
	overload, err := resolvers[name](args)
	if errors.Is(err, errArguments) {
		types := make([]string, min(len(args), 8))
		for i := range types {
			types[i] = args[i].Type.String()
		}
		return nil, errs.Invalid.Errorf("%q does not take arguments of types (%s)", name, strings.Join(types, ", "))
	}
	return overload, err
}

// match returns the types to cast to if the arguments suit a signature, whose last `optional` parameters may be
// left out. Any text suits text, any integer suits integer, and any number suits double.
func match(args []Arg, optional int, signature ...arrow.DataType) ([]arrow.DataType, error) {
	if len(args) > len(signature) || len(args) < len(signature)-optional {
		return nil, errArguments
	}
	params := slices.Clone(signature[:len(args)])
	for i, arg := range args {
		switch given, wanted := cast.ClassOf(arg.Type), cast.ClassOf(params[i]); {
		case given == cast.Text && wanted == cast.Text:
			params[i] = arg.Type
		case given != wanted && given != cast.Null && (wanted != cast.Float || !given.IsNumber()):
			return nil, errArguments
		}
	}
	return params, nil
}

// plain makes the resolver of a function with one signature. A text result is as large as the first argument.
func plain(result arrow.DataType, run runner, optional int, signature ...arrow.DataType) resolver {
	return func(args []Arg) (*Overload, error) {
		params, err := match(args, optional, signature...)
		overload := &Overload{Params: params, Result: result, Run: run, Cost: rowCost}
		if result == text && len(params) > 0 && params[0].ID() == arrow.LARGE_STRING {
			overload.Result = params[0]
		}
		return overload, err
	}
}

// asLarge makes a result of text or binary large if any argument is.
func asLarge(resolve resolver) resolver {
	return func(args []Arg) (*Overload, error) {
		overload, err := resolve(args)
		if err == nil && slices.ContainsFunc(args, func(arg Arg) bool { return arrow.IsLargeBinaryLike(arg.Type.ID()) }) {
			overload.Result = cast.BytesType(cast.ClassOf(overload.Result), true)
		}
		return overload, err
	}
}

// Costs of a function that takes some steps a row, and of one that parses or searches each row.
const (
	rowCost    = 10
	searchCost = 100
)

// constantText returns an argument that must be written out as text.
func constantText(args []Arg, i int, role string) (string, error) {
	if i >= len(args) || cast.ClassOf(args[i].Type) != cast.Text {
		return "", errArguments
	}
	if args[i].Constant == nil || args[i].Constant.IsNull(0) {
		return "", errs.Invalid.Errorf("the %s must be constant text", role)
	}
	return string(column.BytesAt(args[i].Constant)(0)), nil
}

// optionalText is constantText for an argument that may be left out.
func optionalText(args []Arg, i int, role string) (string, error) {
	if i >= len(args) {
		return "", nil
	}
	return constantText(args, i, role)
}

func overflow(t arrow.DataType) error {
	return errs.Invalid.Errorf("overflow: a result is out of the range of %s", t)
}

// common returns the type in which all arguments meet, once for each.
func common(args []Arg) ([]arrow.DataType, error) {
	shared := arrow.Null
	for _, arg := range args {
		if shared = cast.Common(shared, arg.Type); shared == nil {
			return nil, errArguments
		}
	}
	return slices.Repeat([]arrow.DataType{shared}, len(args)), nil
}
