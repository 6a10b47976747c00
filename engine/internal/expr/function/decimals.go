package function

import (
	"github.com/apache/arrow-go/v18/arrow"

	"lance_go/engine/internal/column"
	"lance_go/engine/internal/expr/cast"
	"lance_go/engine/internal/expr/decimal"
	"lance_go/engine/internal/kernel/lanes"
	"lance_go/engine/internal/mem"
)

// resolveDecimal gives the result the digits that it has in pylance.
func (o operator) resolveDecimal(left, right arrow.DataType) *Overload {
	if left.ID() == arrow.NULL || right.ID() == arrow.NULL {
		left = cast.Common(left, right)
		right = left
	}
	a, b := cast.AsDecimal(left), cast.AsDecimal(right)
	wholeA, wholeB := a.GetPrecision()-a.GetScale(), b.GetPrecision()-b.GetScale()
	digits, scale := max(wholeA, wholeB)+1, max(a.GetScale(), b.GetScale())
	switch o.symbol {
	case '*':
		digits, scale = wholeA+wholeB+1, a.GetScale()+b.GetScale()
	case '/':
		digits, scale = wholeA+b.GetScale(), a.GetScale()+4
	case '%':
		digits = min(wholeA, wholeB)
	}
	if cast.Bits(a) <= 128 && cast.Bits(b) <= 128 && scale <= 38 {
		digits = min(digits, 38-scale)
	}
	result := cast.DecimalOf(digits+scale, scale)
	// Both sides are scaled so that the operation on their digits gives those of the result.
	shiftA, shiftB := result.GetScale()-a.GetScale(), result.GetScale()-b.GetScale()
	switch o.symbol {
	case '*':
		shiftA, shiftB = shiftA-b.GetScale(), 0
	case '/':
		shiftA, shiftB = shiftA+b.GetScale(), 0
	}
	d := decimalOperator{o.symbol, shiftA, shiftB, result}
	return &Overload{Params: []arrow.DataType{a, b}, Result: result, Cost: 2, Run: d.run}
}

// decimalOperator works on digits, to which it first appends some zeros. A negative number of those drops digits.
type decimalOperator struct {
	symbol         byte
	zerosA, zerosB int32
	result         arrow.DecimalType
}

func (d decimalOperator) run(c *Call) (arrow.Array, error) {
	a, b := decimal.ColumnOf(c.Args[0]), decimal.ColumnOf(c.Args[1])
	switch {
	case d.zerosA < 0 || max(d.zerosA, d.zerosB) > decimal.MaxSmall:
	case a.Width == 16 && b.Width == 16 && d.result.ID() == arrow.DECIMAL128:
		return byBlocks(c, d.kernel(), func(x, y decimal.Int128) (decimal.Int128, error) {
			left, right := x.Wide(), y.Wide()
			err := d.compute(&left, &right)
			return left.Int128(), err
		})
	case a.Width >= 16 && b.Width >= 16 && d.result.ID() == arrow.DECIMAL256:
		if out, ok := d.throughNarrow(c, a, b); ok {
			return c.allRows(out.Bytes)
		}
	}
	out := decimal.NewColumn(c.Rows, cast.Bits(d.result)/8)
	clear(out.Bytes)
	for row := range column.SetBits(c.Wanted, c.Rows) {
		left, right := a.At(row), b.At(row)
		if err := d.compute(&left, &right); err != nil {
			mem.Free(out.Bytes)
			return nil, err
		}
		out.Set(row, &left)
	}
	return c.allRows(out.Bytes)
}

// throughNarrow gives results of 256 bits by way of the kernel, if that can take every row.
func (d decimalOperator) throughNarrow(c *Call, a, b decimal.Column) (_ decimal.Column, ok bool) {
	var operands [2]lane[decimal.Int128]
	for i, values := range []decimal.Column{a, b} {
		if values.Width == 32 {
			values, ok = values.Narrowed()
			if !ok {
				return values, false
			}
			defer mem.Free(values.Bytes)
		}
		operands[i] = lane[decimal.Int128]{values.Int128s(), column.RowMask(c.Args[i])}.blocks(c.Rows)
	}
	out, kernel := decimal.NewColumn(c.Rows, 16), d.kernel()
	defer mem.Free(out.Bytes)
	for start := 0; start < c.Rows; start += blockRows {
		block := out.Int128s()[start:min(start+blockRows, c.Rows)]
		if !kernel(block, operands[0].from(start), operands[1].from(start)) {
			return out, false
		}
	}
	return out.Widened(), true
}

// compute takes any digits, and leaves the result in a.
func (d decimalOperator) compute(a, b *decimal.Wide) error {
	var ok bool
	switch {
	case d.symbol == '*':
		ok = a.Multiply(b, -d.zerosA)
	case b.IsZero() && (d.symbol == '/' || d.symbol == '%'):
		return errDivideByZero
	case d.symbol == '/':
		ok = a.Divide(b, d.zerosA)
	case !a.Append(max(d.zerosA, 0)) || !b.Append(max(d.zerosB, 0)):
	case d.symbol == '%':
		a.Remainder(b)
		ok = true
	default:
		if d.symbol == '-' {
			b.Negate()
		}
		ok = a.Add(b)
	}
	if !ok || !a.Fits(d.result.GetPrecision()) {
		return overflow(d.result)
	}
	return nil
}

// safeBits is the size of a result that surely has no more than 38 digits.
const safeBits = 126

func bitsOfFactor(factor int64) int { return decimal.Size{}.With(decimal.From64(factor)).Bits() }

// kernel takes operands whose sizes rule an overflow out, and divisors of 64 bits.
func (d decimalOperator) kernel() blockKernel[decimal.Int128, decimal.Int128, decimal.Int128] {
	factorA, factorB := decimal.Small(d.zerosA), decimal.Small(d.zerosB)
	switch d.symbol {
	case '*':
		return multiplyDecimals
	case '/':
		return func(out, a, b []decimal.Int128) bool { return divideDecimals(out, a, b, factorA) }
	case '%':
		return func(out, a, b []decimal.Int128) bool { return decimalRemainders(out, a, b, factorA, factorB) }
	case '-':
		factorB = -factorB
	}
	return func(out, a, b []decimal.Int128) bool {
		done := lanes.AddScaled128(out, a, b, factorA, factorB)
		if d.zerosA == d.zerosB {
			return addAligned(out[done:], a[done:], b[done:], d.symbol == '-')
		}
		return addScaled(out[done:], a[done:], b[done:], factorA, factorB)
	}
}

func multiplyDecimals(out, a, b []decimal.Int128) bool {
	done := lanes.Multiply128(out, a, b)
	out, a, b = out[done:], a[done:len(out)], b[done:len(out)]
	var sizeA, sizeB decimal.Size
	for i := range out {
		x, y := a[i], b[i]
		out[i], sizeA, sizeB = x.Times(y), sizeA.With(x), sizeB.With(y)
	}
	return sizeA.Bits()+sizeB.Bits() <= safeBits
}

func addAligned(out, a, b []decimal.Int128, subtract bool) bool {
	a, b = a[:len(out)], b[:len(out)]
	const half = 1 << 60
	var sizes uint64
	for i := range out {
		x, y := a[i], b[i]
		sizes |= uint64(x.High+half) | uint64(y.High+half)
		if subtract {
			out[i] = x.Sub(y)
		} else {
			out[i] = x.Add(y)
		}
	}
	return sizes < 2*half
}

func addScaled(out, a, b []decimal.Int128, factorA, factorB int64) bool {
	a, b = a[:len(out)], b[:len(out)]
	var sizeA, sizeB decimal.Size
	for i := range out {
		x, y := a[i], b[i]
		out[i] = x.Times(decimal.From64(factorA)).Add(y.Times(decimal.From64(factorB)))
		sizeA, sizeB = sizeA.With(x), sizeB.With(y)
	}
	return max(sizeA.Bits()+bitsOfFactor(factorA), sizeB.Bits()+bitsOfFactor(factorB)) < safeBits
}

func divideDecimals(out, a, b []decimal.Int128, factor int64) bool {
	a, b, ok := a[:len(out)], b[:len(out)], true
	var size decimal.Size
	for i := lanes.DivideScaled128(out, a, b, factor); i < len(out); i++ {
		x, y := a[i], b[i]
		if y.Excess() != 0 || y.Low == 0 {
			out[i], ok = decimal.Int128{}, false
		} else {
			out[i], size = x.Times(decimal.From64(factor)).Quotient(int64(y.Low)), size.With(x)
		}
	}
	return ok && size.Bits()+bitsOfFactor(factor) <= safeBits
}

func decimalRemainders(out, a, b []decimal.Int128, factorA, factorB int64) bool {
	a, b, ok := a[:len(out)], b[:len(out)], true
	var size decimal.Size
	for i := range out {
		x, y := a[i].Times(decimal.From64(factorA)), decimal.Product(int64(b[i].Low), factorB)
		if b[i].Excess()|y.Excess() != 0 || y.Low == 0 {
			out[i], ok = decimal.Int128{}, false
		} else { // A remainder fits 64 bits, so the low ones give it.
			out[i], size = decimal.From64(int64(x.Low-x.Quotient(int64(y.Low)).Low*y.Low)), size.With(a[i])
		}
	}
	return ok && size.Bits()+bitsOfFactor(factorA) <= safeBits
}

func (s signChange) ofDecimals(c *Call) (arrow.Array, error) {
	in := decimal.ColumnOf(c.Args[0])
	out := decimal.NewColumn(c.Rows, in.Width)
	if in.Width == 16 {
		all, done := -int64(bit(s.all)), lanes.Negate(out.Int128s(), in.Int128s(), s.all)
		apply(out.Int128s()[done:], in.Int128s()[done:], func(x decimal.Int128) decimal.Int128 {
			return x.Signed(x.High>>63 | all)
		})
		return c.allRows(out.Bytes)
	}
	for row := range c.Rows {
		digits := in.At(row)
		if s.all {
			digits.Negate()
		} else {
			digits.Abs()
		}
		out.Set(row, &digits)
	}
	return c.allRows(out.Bytes)
}
