package pt2

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxExpressionTokens = 1 << 14
	maxExpressionDepth  = 100
)

// An expression is the syntax tree of a size or a guard. The file has sizes as SymPy writes them,
// Mul(Integer(4), Symbol('s0')), and guards as Python, L['x'].size()[0] % 4 == 0. Both fit one
// small grammar.
type expression struct {
	form     form
	text     string        // a literal, a name, or a function
	operands []*expression // of an application
}

type form int

const (
	numberForm      form = iota // text is its digits
	stringForm                  // text is what the quotes hold
	pathForm                    // a name with its attributes and subscripts, as in L.x.size.0
	applicationForm             // of the function named by text; an operator goes by its Python name
)

// infix holds Python's binary operators, from the loosest to the tightest.
var infix = map[string]struct {
	function   string
	precedence int
}{
	"or": {"or_", 2}, "and": {"and_", 3},
	"==": {"eq", 5}, "!=": {"ne", 5}, "<": {"lt", 5}, "<=": {"le", 5}, ">": {"gt", 5}, ">=": {"ge", 5},
	"|": {"or_", 6}, "&": {"and_", 7},
	"+": {"add", 8}, "-": {"sub", 8},
	"*": {"mul", 9}, "/": {"truediv", 9}, "//": {"floordiv", 9}, "%": {"mod", 9},
	"**": {"pow", 11},
}

const (
	conditionalPrecedence = 1
	notPrecedence         = 4
	comparisonPrecedence  = 5
	negationPrecedence    = 10
)

var tokenPattern = regexp.MustCompile(`[A-Za-z_]\w*|\d+\.?\d*(?:[eE][-+]?\d+)?|'[^']*'|"[^"]*"|[=!<>]=|//|\*\*|\S`)

// A parser keeps its first error, and has no tokens left from then on.
type parser struct {
	tokens []string
	depth  int
	err    error
}

func parseExpression(text string) (*expression, error) {
	p := parser{tokens: tokenPattern.FindAllString(text, maxExpressionTokens+1)}
	if len(p.tokens) > maxExpressionTokens {
		p.failf("it has more than %d tokens", maxExpressionTokens)
	}
	e := p.expression(conditionalPrecedence)
	if len(p.tokens) > 0 {
		p.failf("%.20q is out of place", p.peek())
	}
	if p.err != nil {
		return nil, fmt.Errorf("%.200q is not a size expression: %w", text, p.err)
	}
	return e, nil
}

func (p *parser) failf(format string, args ...any) {
	if p.err == nil {
		p.tokens, p.err = nil, fmt.Errorf(format, args...)
	}
}

func (p *parser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *parser) next() string {
	token := p.peek()
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return token
}

func (p *parser) accept(token string) bool { return p.peek() == token && p.next() != "" }

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.failf("%q is missing", token)
	}
}

func application(function string, operands ...*expression) *expression {
	return &expression{form: applicationForm, text: function, operands: operands}
}

// expression reads operands joined by operators that bind at least as tightly as least.
func (p *parser) expression(least int) *expression {
	defer func() { p.depth-- }()
	if p.depth++; p.depth > maxExpressionDepth {
		p.failf("it nests deeper than %d", maxExpressionDepth)
	}
	left := p.operand()
	var compared *expression // the last operand of a comparison, which a < b < c uses twice
	for op := infix[p.peek()]; op.precedence >= least; op = infix[p.peek()] {
		tighter := op.precedence + 1
		if p.next() == "**" {
			tighter = negationPrecedence
		}
		right := p.expression(tighter)
		if op.precedence == comparisonPrecedence && compared != nil {
			if len(compared.operands) > 0 {
				p.failf("the middle of a chain of comparisons must be a name or a number")
			}
			left = application("and_", left, application(op.function, compared, right))
		} else {
			left = application(op.function, left, right)
		}
		if compared = nil; op.precedence == comparisonPrecedence {
			compared = right
		}
	}
	if least == conditionalPrecedence && p.accept("if") {
		test := p.expression(least + 1)
		p.expect("else")
		return application("sym_ite", test, left, p.expression(least))
	}
	return left
}

func (p *parser) operand() *expression {
	switch token := p.next(); {
	case token == "":
		p.failf("it ends early")
	case token == "not":
		return application("sym_not", p.expression(notPrecedence))
	case token == "-":
		return application("neg", p.expression(negationPrecedence))
	case token == "(":
		inner := p.expression(conditionalPrecedence)
		p.expect(")")
		return inner
	case token[0] >= '0' && token[0] <= '9':
		return &expression{form: numberForm, text: token}
	case len(token) > 1 && (token[0] == '\'' || token[0] == '"'):
		return &expression{form: stringForm, text: token[1 : len(token)-1]}
	case token[0] == '_' || token[0]|' ' >= 'a' && token[0]|' ' <= 'z':
		return p.pathOrCall(token)
	default:
		p.failf("%q is out of place", token)
	}
	return &expression{}
}

func (p *parser) pathOrCall(name string) *expression {
	steps := []string{name}
	for {
		switch {
		case p.accept("."):
			steps = append(steps, p.next())
		case p.accept("["):
			steps = append(steps, strings.Trim(p.next(), `'"`))
			p.expect("]")
		case !p.accept("("):
			return &expression{form: pathForm, text: strings.Join(steps, ".")}
		case !p.accept(")"):
			return application(steps[len(steps)-1], p.arguments()...)
		}
	}
}

// arguments reads up to the closing bracket, and drops keyword arguments: SymPy's assumptions.
func (p *parser) arguments() (positional []*expression) {
	for more := true; more; more = p.accept(",") {
		if e := p.expression(conditionalPrecedence); p.accept("=") {
			p.expression(conditionalPrecedence)
		} else {
			positional = append(positional, e)
		}
	}
	p.expect(")")
	return positional
}

// find returns the first part of e, itself included, that matches, or nil.
func (e *expression) find(matches func(*expression) bool) *expression {
	if matches(e) {
		return e
	}
	for _, operand := range e.operands {
		if found := operand.find(matches); found != nil {
			return found
		}
	}
	return nil
}

func (e *expression) applies(functions ...string) bool {
	return e.form == applicationForm && slices.Contains(functions, e.text)
}

// split returns the operands of a chain of one function, such as a, b and c in "a and b and c".
func (e *expression) split(function string) []*expression {
	if !e.applies(function) || len(e.operands) != 2 {
		return []*expression{e}
	}
	return append(e.operands[0].split(function), e.operands[1].split(function)...)
}

// factors returns those of a product that are not numbers.
func (e *expression) factors() []*expression {
	return slices.DeleteFunc(e.split("mul"), func(factor *expression) bool { return factor.form == numberForm })
}

// symbol returns the name in Symbol('s0'), or "".
func (e *expression) symbol() string {
	if e.applies("Symbol") && len(e.operands) == 1 {
		return e.operands[0].text
	}
	return ""
}

// A linear is scale*symbol + offset. A constant has no symbol, and a scale of 0.
type linear struct {
	symbol        string
	scale, offset int
}

// linear returns a SymPy expression in the form that a derived dim has, if it has that form.
func (e *expression) linear() (l linear, ok bool) {
	const limit = 1 << 30 // keeps products from overflowing
	switch {
	case e.form == numberForm:
		n, err := strconv.Atoi(e.text)
		return linear{offset: n}, err == nil && n < limit
	case e.symbol() != "":
		return linear{symbol: e.symbol(), scale: 1}, true
	case e.applies("Mul"):
		l.offset = 1
	case e.applies("neg"):
		l.offset = -1
	case !e.applies("Add", "Integer"):
		return l, false
	}
	for _, operand := range e.operands {
		term, ok := operand.linear()
		if !ok || l.symbol != "" && term.symbol != "" {
			return l, false
		}
		if l.symbol += term.symbol; e.applies("Mul", "neg") {
			l.scale, l.offset = l.scale*term.offset+term.scale*l.offset, l.offset*term.offset
		} else {
			l.scale, l.offset = l.scale+term.scale, l.offset+term.offset
		}
		if max(l.scale, -l.scale, l.offset, -l.offset) >= limit {
			return l, false
		}
	}
	return l, true
}
