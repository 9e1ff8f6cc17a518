package input

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/fault"
)

// names is what a pipeline knows of its columns before it sees a file. Each
// map's keys are folded.
type names struct {
	pipeline *config.Pipeline
	// configured are the names in the settings, the key first.
	configured []string
	spelling   map[string]string
	types      map[string]config.ColumnType
	mentioned  map[string]bool
}

func newNames(p *config.Pipeline, mentioned []string) *names {
	n := &names{pipeline: p, spelling: map[string]string{}, types: map[string]config.ColumnType{}, mentioned: map[string]bool{}}
	n.configured = slices.Concat([]string{p.Key}, p.Input.Names,
		slices.Sorted(maps.Keys(p.Input.Columns)), slices.Sorted(maps.Keys(p.To.Qualifiers)))
	for _, name := range slices.Backward(n.configured) {
		n.spelling[fold(name)] = trim(name)
	}
	for name, t := range p.Input.Columns {
		n.types[fold(name)] = t
	}
	for _, word := range mentioned {
		n.mentioned[fold(word)] = true
	}
	return n
}

func (n *names) typeOf(name string) config.ColumnType {
	if t, ok := n.types[fold(name)]; ok {
		return t
	}
	return config.TypeString
}

// respell keeps a change in a header's case from moving cells to new
// qualifiers. A column that the settings name takes their spelling. If the
// first such column shows that the file capitalises what the settings write in
// lower case, the other columns go to lower case too.
func (n *names) respell(columns []Column) {
	lower := false
	for _, name := range n.configured {
		folded := fold(name)
		if i := slices.IndexFunc(columns, func(c Column) bool { return fold(c.Name) == folded }); i >= 0 {
			lower = name == folded && trim(columns[i].Name) != name
			break
		}
	}
	for i, column := range columns {
		name, ok := n.spelling[fold(column.Name)]
		switch {
		case ok:
		case lower:
			name = fold(column.Name)
		default:
			name = trim(column.Name)
		}
		columns[i].Name = name
	}
}

// optional lists the columns that exist even if no JSON object has their key.
func (n *names) optional(noRows bool) []string {
	if noRows && n.pipeline.SQL == "" {
		return n.configured
	}
	return slices.Sorted(maps.Keys(n.pipeline.Input.Columns))
}

// Describe gives a file's columns the spelling and the types of the pipeline's settings.
func Describe(p *config.Pipeline, header []string) []Column {
	n := newNames(p, nil)
	var columns []Column
	for _, name := range header {
		columns = append(columns, Column{name, n.types[fold(name)]})
	}
	n.respell(columns)
	return columns
}

// CheckDeclared fails if a file lacks a column of input.columns.
func CheckDeclared(p *config.Pipeline, file string, header []string) error {
	if name, ok := missing(slices.Sorted(maps.Keys(p.Input.Columns)), header); ok {
		return fault.Permanentf("%s has no column %q, which input.columns declares; its columns start with %.60q", file, name, header[:min(len(header), 20)])
	}
	return nil
}

// CheckPart fails if two parts of an upload have different columns.
func CheckPart(first string, firstHeader []string, part string, header []string) error {
	const rule = "every part must have the same columns"
	if name, ok := missing(firstHeader, header); ok {
		return fault.Permanentf("%s lacks the column %.60q of %s; %s", part, name, first, rule)
	}
	if name, ok := missing(header, firstHeader); ok {
		return fault.Permanentf("%s has a column %.60q that %s lacks; %s", part, name, first, rule)
	}
	return nil
}

func missing(wanted, header []string) (string, bool) {
	has := map[string]bool{}
	for _, name := range header {
		has[fold(name)] = true
	}
	for _, name := range wanted {
		if !has[fold(name)] {
			return name, true
		}
	}
	return "", false
}

func trim(name string) string {
	return strings.TrimFunc(name, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' })
}

// fold gives the form in which two spellings of a name are equal.
func fold(name string) string { return strings.ToLower(trim(name)) }
