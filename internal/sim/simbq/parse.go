package simbq

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	bq "google.golang.org/api/bigquery/v2"
)

type kind int

const (
	word   kind = iota // a keyword or a bare name
	quoted             // a name in backticks
	symbol             // an operator or punctuation
	str                // a string literal
	ready              // a number, bytes or a parameter, already in DuckDB's SQL
	group              // what is between brackets; its text is the opening one
)

// node is a token of GoogleSQL, with escapes undone, or a bracketed run of them.
type node struct {
	kind     kind
	text     string
	children nodes
}

type nodes []node

// is reports whether the node is one of these keywords, symbols or opening brackets.
func (n node) is(choices ...string) bool {
	return (n.kind == word || n.kind == symbol || n.kind == group) &&
		slices.ContainsFunc(choices, func(s string) bool { return strings.EqualFold(n.text, s) })
}

// at returns node i, or one that is nothing.
func (ns nodes) at(i int) node {
	if i < 0 || i >= len(ns) {
		return node{kind: ready}
	}
	return ns[i]
}

func (ns nodes) starts(with ...string) bool {
	for i, s := range with {
		if !ns.at(i).is(s) {
			return false
		}
	}
	return true
}

// index finds a keyword or symbol that is not within a type's angle brackets, or returns -1.
func (ns nodes) index(s string) int {
	depth := 0
	for i, n := range ns {
		switch {
		case n.is("<") && ns.at(i-1).is("STRUCT", "ARRAY"):
			depth++
		case depth > 0 && n.is(">", ">>"):
			depth -= len(n.text)
		case depth <= 0 && n.is(s):
			return i
		}
	}
	return -1
}

// split leaves out empty parts.
func (ns nodes) split(separator string) []nodes {
	var parts []nodes
	for len(ns) > 0 {
		i := ns.index(separator)
		if i < 0 {
			return append(parts, ns)
		} else if i > 0 {
			parts = append(parts, ns[:i])
		}
		ns = ns[i+1:]
	}
	return parts
}

// token's groups are: space, a literal's prefix, the literal, a quoted name,
// a number, a parameter, a word and a symbol.
var token = regexp.MustCompile(`^(?s:(\s+|(?:--|#)[^\n]*|/\*.*?\*/)` +
	`|((?i:rb|br|r|b)?)('''(?:\\.|[^\\])*?'''|"""(?:\\.|[^\\])*?"""|'(?:\\.|[^\\'\n])*'|"(?:\\.|[^\\"\n])*")` +
	"|`((?:\\\\.|[^\\\\`\n])+)`" +
	`|(0[xX][[:xdigit:]]+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)` +
	"|@(\\w+|`\\w+`)" +
	`|(\w+)` +
	`|(<=|>=|<>|!=|<<|>>|\|\||=>|[-+*/=<>,.;&|^~()\[\]]))`)

// parse splits GoogleSQL into statements, with each parameter replaced by its value.
func parse(sql string, parameters []*bq.QueryParameter) ([]nodes, error) {
	open := []node{{}} // the groups not yet closed, within one for the whole text
	for rest := sql; rest != ""; {
		m := token.FindStringSubmatch(rest)
		if m == nil {
			return nil, syntaxError(sql, rest, fmt.Errorf("unclosed literal or illegal character %.1q", rest))
		}
		n, err := nodeOf(m, parameters)
		switch last := len(open) - 1; {
		case err != nil:
			return nil, syntaxError(sql, rest, err)
		case m[1] != "":
		case n.is("(", "["):
			open = append(open, node{kind: group, text: n.text})
		case n.is(")") && open[last].text == "(", n.is("]") && open[last].text == "[":
			open[last-1].children = append(open[last-1].children, open[last])
			open = open[:last]
		case n.is(")", "]"), n.is(";") && last > 0:
			return nil, syntaxError(sql, rest, fmt.Errorf("unexpected %q", n.text))
		default:
			open[last].children = append(open[last].children, n)
		}
		rest = rest[len(m[0]):]
	}
	statements := open[0].children.split(";")
	if len(open) > 1 || statements == nil {
		return nil, failf("invalidQuery", "Syntax error: unexpected end of script")
	}
	return statements, nil
}

func syntaxError(sql, rest string, cause error) error {
	before := sql[:len(sql)-len(rest)]
	return failf("invalidQuery", "Syntax error: %v at [%d:%d]", cause, strings.Count(before, "\n")+1, len(before)-strings.LastIndex(before, "\n"))
}

func nodeOf(m []string, parameters []*bq.QueryParameter) (node, error) {
	switch prefix, literal, quotedName, number, parameter := strings.ToLower(m[2]), m[3], m[4], m[5], m[6]; {
	case literal != "":
		return literalOf(prefix, literal)
	case quotedName != "":
		value, err := unescape(quotedName, false)
		return node{kind: quoted, text: value}, err
	case strings.ContainsAny(number, "xX"):
		value, err := strconv.ParseInt(number, 0, 64)
		return node{kind: ready, text: strconv.FormatInt(value, 10)}, err
	case strings.ContainsAny(number, ".eE"): // DuckDB would take 1.5 as a decimal
		return node{kind: ready, text: "CAST('" + number + "' AS DOUBLE)"}, nil
	case number != "":
		return node{kind: ready, text: number}, nil
	case parameter != "":
		for _, p := range parameters {
			if strings.EqualFold(p.Name, strings.Trim(parameter, "`")) && p.ParameterType != nil && p.ParameterValue != nil {
				return node{kind: ready, text: "CAST(" + quoteString(p.ParameterValue.Value) + " AS " + scalarType(p.ParameterType.Type) + ")"}, nil
			}
		}
		return node{}, fmt.Errorf("query parameter '%s' not found", parameter)
	case m[7] != "":
		return node{kind: word, text: m[7]}, nil
	}
	return node{kind: symbol, text: m[8]}, nil
}

func literalOf(prefix, literal string) (n node, err error) {
	marks, isBytes := 1, strings.Contains(prefix, "b")
	if len(literal) >= 6 && literal[1] == literal[0] {
		marks = 3
	}
	value := literal[marks : len(literal)-marks]
	if !strings.Contains(prefix, "r") {
		value, err = unescape(value, isBytes)
	}
	if isBytes {
		return node{kind: ready, text: fmt.Sprintf("unhex('%x')", value)}, err
	}
	return node{kind: str, text: value}, err
}

// unescape leans on Go's escapes, which GoogleSQL's only add to.
func unescape(rest string, isBytes bool) (string, error) {
	var out strings.Builder
	for rest != "" {
		if len(rest) > 1 && rest[0] == '\\' && strings.ContainsRune("'\"`?", rune(rest[1])) {
			out.WriteByte(rest[1])
			rest = rest[2:]
			continue
		}
		r, multibyte, tail, err := strconv.UnquoteChar(rest, 0)
		if err != nil {
			return "", fmt.Errorf("illegal escape sequence %.2s", rest)
		}
		if rest = tail; isBytes && !multibyte {
			out.WriteByte(byte(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String(), nil
}
