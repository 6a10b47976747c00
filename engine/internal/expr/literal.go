package expr

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/errs"
	"lance_go/engine/internal/expr/calendar"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/function"
	"lance_go/engine/internal/expr/syntax"
	"lance_go/engine/internal/mem"
)

var (
	boolean = arrow.FixedWidthTypes.Boolean

	trueConstant    = wordConstant(boolean, uint8(1))
	falseConstant   = wordConstant(boolean, uint8(0))
	nullConstant    = constant(array.NewNull(1))
	unknownConstant = constant(array.MakeArrayOfNull(memory.NewGoAllocator(), boolean, 1))
)

func oneRow(t arrow.DataType, buffers ...*memory.Buffer) *Expr {
	return constant(array.MakeFromData(array.NewData(t, 1, buffers, nil, 0, 0)))
}

func wordConstant[T mem.Word](t arrow.DataType, value T) *Expr {
	return oneRow(t, nil, memory.NewBufferBytes(mem.Bytes([]T{value})))
}

func bytesConstant(t arrow.DataType, value string) *Expr {
	return oneRow(t, nil, memory.NewBufferBytes(mem.Bytes([]int32{0, int32(len(value))})),
		memory.NewBufferBytes([]byte(value)))
}

func textConstant(value string) *Expr { return bytesConstant(arrow.BinaryTypes.String, value) }

func boolConstant(value bool) *Expr {
	if value {
		return trueConstant
	}
	return falseConstant
}

func numberConstant(digits string) (e *Expr) {
	if value, err := strconv.ParseInt(digits, 10, 64); err == nil {
		e = wordConstant(arrow.PrimitiveTypes.Int64, value)
	} else if value, err := strconv.ParseUint(digits, 10, 64); err == nil {
		e = wordConstant(arrow.PrimitiveTypes.Uint64, value)
	} else {
		value, _ := strconv.ParseFloat(digits, 64) // Out of range gives infinity.
		e = wordConstant(arrow.PrimitiveTypes.Float64, value)
	}
	e.literal, e.digits = true, digits
	return e
}

// typedConstant reads a literal such as DATE '2024-01-31'.
func typedConstant(n *syntax.Node) (*Expr, error) {
	t := n.Type
	if t == nil || t.ID() == arrow.TIMESTAMP {
		moment, _ := calendar.Parse([]byte(strings.TrimSpace(n.Text)))
		stamp := arrow.TimestampType{Unit: arrow.Microsecond}
		if t != nil {
			stamp.Unit, stamp.TimeZone = t.(*arrow.TimestampType).Unit, t.(*arrow.TimestampType).TimeZone
		} else if moment.Nanos%1000 != 0 {
			stamp.Unit = arrow.Nanosecond
		}
		if moment.Zoned {
			stamp.TimeZone = "UTC"
		}
		t = &stamp
	}
	if t.ID() == arrow.DECIMAL128 && t.(arrow.DecimalType).GetPrecision() == 38 &&
		t.(arrow.DecimalType).GetScale() == 10 {
		t = decimalFor(n.Text) // No digits were declared.
	}
	return castTo(textConstant(n.Text), t, cast.Options{})
}

// decimalFor returns the smallest decimal type that holds a number exactly.
func decimalFor(digits string) arrow.DataType {
	value := cast.ParseNumber(digits)
	if value == nil {
		return cast.DecimalOf(38, 10)
	}
	scale, _ := value.FloatPrec()
	return cast.DecimalOf(int32(max(scale, len(strings.TrimLeft(strings.Replace(value.FloatString(scale), ".", "", 1),
		"-0")))), int32(scale))
}

// clockConstant gives the value of now() and its kin, which stays the same for a whole query.
func clockConstant(name string, now time.Time) *Expr {
	switch name {
	case "now", "current_timestamp":
		return wordConstant(arrow.FixedWidthTypes.Timestamp_ns, now.UnixNano())
	case "current_time":
		return wordConstant(arrow.FixedWidthTypes.Time64ns, now.UnixNano()%(calendar.DaySeconds*1e9))
	case "today", "current_date":
		return wordConstant(arrow.FixedWidthTypes.Date32, int32(now.Unix()/86400))
	}
	return nil
}

// adapted gives a literal the type of the numbers that it meets, or of their list, if that keeps its kind and value.
func adapted(e *Expr, other arrow.DataType) *Expr {
	if !e.literal {
		return e
	}
	own := e.typ
	if e.class() == cast.List {
		own = cast.Item(own)
	}
	if cast.ClassOf(other) == cast.List {
		other = cast.Item(other)
	}
	switch other = cast.Plain(other); {
	case !cast.ClassOf(own).IsNumber():
		return e
	case cast.ClassOf(other) == cast.Decimal && e.digits != "":
		if exact := decimalFor(e.digits); !arrow.TypeEqual(cast.Common(exact, other), other) {
			other = exact
		}
	case cast.ClassOf(other) != cast.Float && (cast.ClassOf(other) != cast.Integer ||
		cast.ClassOf(own) != cast.Integer):
		return e
	}
	if e.class() == cast.List {
		other = arrow.ListOf(other)
	}
	if changed, err := castTo(e, other, cast.Options{}); err == nil {
		return changed
	}
	return e
}

// smallest gives a number the narrowest type of its kind that holds it, as pyarrow does to a literal.
func smallest(e *Expr) *Expr {
	if e.op != Constant || e.isNullConstant() {
		return e
	}
	types := arrow.PrimitiveTypes
	candidates := []arrow.DataType{types.Int8, types.Int16, types.Int32}
	switch id := e.typ.ID(); {
	case id == arrow.FLOAT64:
		if value := column.Values[float64](e.value)[0]; float64(float32(value)) == value || math.IsNaN(value) {
			return wordConstant(types.Float32, float32(value))
		}
		return e
	case arrow.IsUnsignedInteger(id):
		candidates = []arrow.DataType{types.Uint8, types.Uint16, types.Uint32}
	case !arrow.IsInteger(id):
		return e
	}
	for _, t := range candidates {
		if narrow, err := castTo(e, t, cast.Options{}); err == nil {
			return narrow
		}
	}
	return e
}

// spellingCost is that of making text of a number or a time.
const spellingCost = 20

// fallibleCost is added for what fails on ordinary values.
const fallibleCost = 1000

func castTo(e *Expr, t arrow.DataType, options cast.Options) (*Expr, error) {
	if e.typ == t || arrow.TypeEqual(e.typ, t, arrow.CheckMetadata()) {
		return e, nil
	}
	if !cast.Possible(e.typ, t) {
		return nil, errs.Invalid.Errorf("cannot cast %s to %s", e.typ, t)
	}
	if class := cast.ClassOf(t); e.digits != "" && (class == cast.Decimal || class == cast.Float) {
		e = textConstant(e.digits)
	}
	converted := &Expr{op: opCast, args: []*Expr{e}, typ: t, options: options, cost: 1, required: !options.Try}
	if !options.Try && mayFail(e.typ, t) {
		converted.cost = fallibleCost
	} else if cast.ClassOf(t) == cast.Text && !e.class().IsBytes() {
		converted.cost = spellingCost
	}
	return folded(converted.finished())
}

// mayFail reports whether a cast parses text or narrows a number.
func mayFail(from, to arrow.DataType) bool {
	switch source, target := cast.ClassOf(from), cast.ClassOf(to); {
	case source == cast.Text:
		return !target.IsBytes()
	case source.IsNumber() && (target == cast.Integer || target == cast.Decimal):
		return !arrow.TypeEqual(cast.Common(from, to), to)
	}
	return false
}

// call applies a function that exists.
func call(name string, args ...*Expr) (*Expr, error) {
	known := make([]function.Arg, len(args))
	for i, arg := range args {
		known[i] = function.Arg{Type: cast.Plain(arg.typ), Constant: arg.value}
	}
	overload, err := function.Resolve(name, known)
	if err != nil {
		return nil, err
	}
	e := &Expr{op: opCall, name: name, overload: overload, typ: cast.Plain(overload.Result),
		args: make([]*Expr, len(args))}
	e.cost, e.volatile, e.required = overload.Cost+1, overload.Volatile, isOperator(name)
	if strings.HasSuffix(name, "/") || name == "%" || name == "mod" {
		e.cost = fallibleCost
	}
	for i, arg := range args {
		if e.args[i], err = castTo(arg, overload.Params[i], cast.Options{}); err != nil {
			return nil, err
		}
	}
	return folded(e.finished())
}

func isOperator(name string) bool { return name[0] != '[' && (name[0] < 'a' || name[0] > 'z') }

// folded computes an expression that reads no column.
func folded(e *Expr) (*Expr, error) {
	coded := func(f arrow.Field) bool { return f.Type.ID() == arrow.DICTIONARY }
	// Copies of a dictionary array share its values, which must not be on the Go heap.
	if e.source != noColumn || e.op == Constant || coded(arrow.Field{Type: e.typ}) || anyField(e.typ, coded) {
		return e, nil
	}
	value, err := (&evaluator{rows: 1}).everyRow(e)
	if err != nil {
		return nil, err
	}
	return constantOf(value), nil
}

// typedText is the literal that plain text stands for when it is compared with a time of some class.
func typedText(text string, class cast.Class) *syntax.Node {
	literal := &syntax.Node{Kind: syntax.Typed, Text: text}
	if class == cast.Time {
		literal.Type = arrow.FixedWidthTypes.Time64ns
	}
	return literal
}
