package jsonb

import (
	"bytes"
	"slices"
	"strconv"

	"lance_go/engine/internal/errs"
)

// ParsePath compiles a path:
//
//	$.name  $."two words"  $["name"]  $.*  $.**       members; the leading `$.` may be left out
//	$[0]  $[last - 1]  $[0, 2 to 4]  $[*]             items
//	$.items[*]?(@.n > 1 && exists(@.tag))             filters
//	$.n >= 3                                          a test, which gives true or false
func ParsePath(text string) (*Path, error) {
	p := &pathParser{Encoder: Encoder{text: []byte(text)}}
	path := &Path{}
	if !p.accept('$') {
		if name := p.bare("_"); len(name) > 0 {
			path.steps = append(path.steps, memberStep(name))
		}
	}
	path.steps = append(path.steps, p.steps()...)
	p.peek()
	if !p.failed && p.at < len(text) {
		p.at = 0
		path.predicate = p.either()
	}
	p.peek()
	if p.failed || p.at < len(text) {
		return nil, errs.Invalid.Errorf("invalid JSON path %.200q near byte %d", text, p.at)
	}
	return path, nil
}

const maxPathDepth = 64

// pathParser borrows the encoder's reading of white space, names and literals.
type pathParser struct {
	Encoder
	failed bool
	depth  int
}

func (p *pathParser) expect(ok bool) { p.failed = p.failed || !ok }

func (p *pathParser) acceptText(text string) bool {
	p.peek()
	if p.failed || !bytes.HasPrefix(p.text[p.at:], []byte(text)) {
		return false
	}
	p.at += len(text)
	return true
}

func (p *pathParser) steps() (steps []step) {
	for {
		switch {
		case p.acceptText(".**"):
			steps = append(steps, everyLevel)
		case p.acceptText(".*"):
			steps = append(steps, everyMember)
		case p.acceptText(".") || p.acceptText(":"):
			steps = append(steps, memberStep(p.name()))
		case p.acceptText("["):
			steps = append(steps, p.subscript())
			p.expect(p.accept(']'))
		case p.acceptText("?"):
			p.expect(p.peek() == '(')
			steps = append(steps, filterStep(p.test()))
		default:
			return steps
		}
	}
}

func (p *pathParser) name() []byte {
	if next := p.peek(); next == '"' || next == '\'' {
		return p.literal().payload
	}
	name := p.bare("_")
	p.expect(len(name) > 0)
	return name
}

func (p *pathParser) literal() Value {
	p.out = nil
	entry, err := p.value(0)
	p.expect(err == nil)
	return Value{Kind(entry >> 28), p.out}
}

func (p *pathParser) subscript() step {
	if p.accept('*') {
		return everyItem
	}
	if next := p.peek(); next == '"' || next == '\'' {
		return memberStep(p.name())
	}
	var ranges [][2]position
	for more := true; more; more = p.acceptText(",") {
		first := p.position()
		last := first
		if p.acceptText("to") {
			last = p.position()
		}
		ranges = append(ranges, [2]position{first, last})
	}
	return itemsStep(ranges)
}

func (p *pathParser) position() position {
	fromLast, sign := p.acceptText("last"), 1
	if p.accept('-') {
		sign = -1
	} else if !p.accept('+') && fromLast {
		return position{0, true}
	}
	p.peek()
	offset, err := strconv.ParseInt(string(p.bare("")), 10, 32)
	p.expect(err == nil)
	return position{sign * int(offset), fromLast}
}

func (p *pathParser) either() condition { return p.chain("||", true, p.both) }
func (p *pathParser) both() condition   { return p.chain("&&", false, p.test) }

// chain reads terms of which the first to give `decisive` settles the whole.
func (p *pathParser) chain(operator string, decisive bool, term func() condition) condition {
	terms := []condition{term()}
	for p.acceptText(operator) {
		terms = append(terms, term())
	}
	return func(current, root Value) (bool, error) {
		for _, term := range terms {
			if holds, err := term(current, root); holds == decisive || err != nil {
				return holds, err
			}
		}
		return !decisive, nil
	}
}

var comparisons = []struct {
	operator string
	orders   []int
}{
	{"==", []int{0}}, {"!=", []int{-1, 1}}, {"<>", []int{-1, 1}},
	{"<=", []int{-1, 0}}, {">=", []int{0, 1}}, {"<", []int{-1}}, {">", []int{1}},
}

func (p *pathParser) test() condition {
	p.depth++
	defer func() { p.depth-- }()
	p.expect(p.depth <= maxPathDepth)
	switch {
	case p.acceptText("("):
		inner := p.either()
		p.expect(p.accept(')'))
		return inner
	case p.acceptText("exists"):
		p.expect(p.accept('('))
		inner := p.operand()
		p.expect(p.accept(')'))
		return func(current, root Value) (bool, error) {
			found, err := inner(current, root)
			return len(found) > 0, err
		}
	}
	left := p.operand()
	for _, c := range comparisons {
		if p.acceptText(c.operator) {
			return comparison(left, p.operand(), func(order int) bool { return slices.Contains(c.orders, order) })
		}
	}
	p.expect(false)
	return nil
}

func (p *pathParser) operand() operand {
	switch {
	case p.acceptText("@"):
		steps := p.steps()
		return func(current, root Value) ([]Value, error) { return follow(steps, current, root, nil) }
	case p.acceptText("$"):
		steps := p.steps()
		return func(_, root Value) ([]Value, error) { return follow(steps, root, root, nil) }
	}
	values := []Value{p.literal()}
	return func(_, _ Value) ([]Value, error) { return values, nil }
}
