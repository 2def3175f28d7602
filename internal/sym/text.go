package sym

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strconv"
	"strings"
)

// String writes e with its symbols' names. Division rounds down.
func (e Expr) String() string { return e.Format(func(s Symbol) string { return s.Name }) }

// ShapeString writes a shape as [batch, 197, 768].
func ShapeString(shape []Expr) string {
	const longest = 200 // nobody reads a longer size
	parts := make([]string, len(shape))
	for i, e := range shape {
		if parts[i] = e.String(); len(parts[i]) > longest {
			parts[i] = "..."
		}
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// Format writes e in the syntax that Parse reads, calling name for each symbol.
func (e Expr) Format(name func(Symbol) string) string {
	terms := e.allTerms()
	if e.poly == nil {
		return strconv.FormatInt(e.constant, 10)
	}
	var b strings.Builder
	for i, t := range terms {
		switch {
		case t.coef < 0 && i == 0:
			b.WriteString("-")
		case t.coef < 0:
			b.WriteString(" - ")
		case i > 0:
			b.WriteString(" + ")
		}
		var factors []string
		if abs(t.coef) != 1 || len(t.atoms) == 0 {
			factors = append(factors, strconv.FormatUint(uint64(abs(t.coef)), 10))
		}
		for _, a := range t.atoms {
			text := a.format(name)
			if (a.kind == kindDiv || a.kind == kindMod) && (t.coef != 1 || len(t.atoms) > 1) {
				text = "(" + text + ")"
			}
			factors = append(factors, text)
		}
		b.WriteString(strings.Join(factors, "*"))
	}
	return b.String()
}

func (a *atom) format(name func(Symbol) string) string {
	operand := func(e Expr) string {
		if _, scale, offset, _ := e.Affine(); scale == 1 && offset == 0 || e.poly == nil {
			return e.Format(name)
		}
		return "(" + e.Format(name) + ")"
	}
	switch a.kind {
	case kindSymbol:
		return name(a.symbol)
	case kindDiv:
		return operand(a.a) + "/" + operand(a.b)
	case kindMod:
		return operand(a.a) + "%" + operand(a.b)
	}
	if a.kind == kindBroadcast { // a chain has a link for each input, and is written in one pass
		operands := a.b.appendOperands(a.a.operands(a.kind), a.kind)
		text := []byte(strings.Repeat(functions[a.kind]+"(", len(operands)-1) + operands[0].Format(name))
		for _, operand := range operands[1:] {
			text = append(text, ", "+operand.Format(name)+")"...)
		}
		return string(text)
	}
	argument := func(e Expr) string {
		if x, constant := (Real{e}).Const(); constant && a.kind > kindReal && x-x == 0 { // what is not finite goes as its bits
			return strconv.FormatFloat(x, 'e', -1, 64)
		}
		return e.Format(name)
	}
	if a.kind.isUnary() {
		return functions[a.kind] + "(" + argument(a.a) + ")"
	}
	return functions[a.kind] + "(" + argument(a.a) + ", " + argument(a.b) + ")"
}

var functions = [...]string{
	kindMin: "min", kindMax: "max", kindBroadcast: "broadcast",
	kindReal: "float", kindSum: "fadd", kindProduct: "fmul", kindQuotient: "fdiv", kindLarger: "fmax",
	kindRoot: "sqrt", kindSingle: "float32", kindRound: "round", kindFloor: "floor",
}

// MaxWeight bounds the sizes that a model or a file may hold. Real ones weigh under a hundred.
const MaxWeight = 1 << 14

// ErrTooComplex reports a size beyond MaxWeight.
var ErrTooComplex = errors.New("the size expression is too complex")

// Parse reads integers, names, + - * / %, min and max, calling lookup for each name.
func Parse(text string, lookup func(name string) (Expr, bool)) (Expr, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return Int(n), nil
	}
	if len(text) > 16*MaxWeight {
		return Zero, ErrTooComplex
	}
	tree, err := parser.ParseExpr(text)
	if err == nil {
		var e Expr
		if e, err = fromSyntax(tree, lookup); err == nil {
			return e, nil
		}
	}
	return Zero, fmt.Errorf("size %.80q: %w", text, err)
}

func fromSyntax(tree ast.Expr, lookup func(string) (Expr, bool)) (Expr, error) {
	apply := func(op func(Expr, Expr) Expr, x, y ast.Expr) (Expr, error) {
		a, err := fromSyntax(x, lookup)
		if err != nil {
			return Zero, err
		}
		b, err := fromSyntax(y, lookup)
		if err != nil {
			return Zero, err
		}
		if TooComplex(a, b) {
			return Zero, ErrTooComplex
		}
		return op(a, b), nil
	}
	switch t := tree.(type) {
	case *ast.ParenExpr:
		return fromSyntax(t.X, lookup)
	case *ast.BasicLit:
		if t.Kind == token.FLOAT {
			x, err := strconv.ParseFloat(t.Value, 64)
			return RealOf(x).bits, err
		}
		n, err := strconv.ParseUint(t.Value, 10, 64)
		return Int(int64(n)), err
	case *ast.Ident:
		if e, ok := lookup(t.Name); ok {
			return e, nil
		}
		return Zero, fmt.Errorf("unknown name %q", t.Name)
	case *ast.UnaryExpr:
		if literal, ok := t.X.(*ast.BasicLit); ok && literal.Kind == token.FLOAT && t.Op == token.SUB {
			x, err := strconv.ParseFloat(literal.Value, 64)
			return RealOf(-x).bits, err
		}
		if t.Op == token.SUB {
			e, err := fromSyntax(t.X, lookup)
			return e.Neg(), err
		}
	case *ast.BinaryExpr:
		ops := map[token.Token]func(Expr, Expr) Expr{
			token.ADD: Expr.Add, token.SUB: Expr.Sub, token.MUL: Expr.Mul, token.QUO: Expr.Div, token.REM: Expr.Mod,
		}
		if op := ops[t.Op]; op != nil {
			return apply(op, t.X, t.Y)
		}
	case *ast.CallExpr:
		if f, ok := t.Fun.(*ast.Ident); ok {
			switch k := slices.Index(functions[:], f.Name); {
			case k < 0:
			case kind(k).isUnary() && len(t.Args) == 1:
				return apply(constructor(kind(k)), t.Args[0], &ast.BasicLit{Value: "0"})
			case !kind(k).isUnary() && len(t.Args) == 2:
				return apply(constructor(kind(k)), t.Args[0], t.Args[1])
			}
		}
	}
	return Zero, errors.New("only integers, names, + - * / %, min and max are allowed")
}

// Heavy reports whether e should go by a name of its own, so that whatever one op makes of it
// stays far below MaxWeight.
func (e Expr) Heavy() bool { return e.Weight() > MaxWeight/64 || len(e.allTerms()) > 24 }

// TooComplex reports whether combining a and b could take time out of proportion to any model.
func TooComplex(a, b Expr) bool {
	return a.Weight()+b.Weight() > MaxWeight || len(a.allTerms())*len(b.allTerms()) > MaxWeight/16
}
