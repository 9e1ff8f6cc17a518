package input

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/fault"
)

// layout maps one file's fields to the upload's columns.
type layout struct {
	names []string
	// padded is the header's width with its blank trailing fields.
	padded int
	// listed is set when the names are input.names, and not a header's.
	listed bool
	// order gives each column's field. It is nil when they agree.
	order []int
}

func (l *loader) readDelimited(t *text, format config.Format) error {
	found := l.findDialect(t, format)
	s := &splitter{text: t, delimiter: []byte(found.delimiter)}
	in := l.req.Pipeline.Input
	shape := &layout{names: in.Names, padded: len(in.Names), listed: true}
	if len(in.Names) == 1 {
		shape.padded = maxFields // a spreadsheet's empty columns cannot shift a lone value
	}
	if in.HasHeader() {
		var err error
		if shape, err = l.readHeader(s, found.header); atEnd(err) {
			l.blank = l.file
			return nil
		} else if err != nil {
			return err
		}
	}
	if err := l.adopt(shape); err != nil {
		return err
	}

	row := make([][]byte, len(shape.names))
	for first := true; ; {
		if err := s.next(); atEnd(err) {
			return nil
		} else if err != nil {
			return err
		}
		// Files joined with cat repeat their header. In a list of one column
		// that could be a value, except on top.
		if s.isEmpty() || (first && !in.HasHeader() || len(row) > 1) && shape.isHeader(s.fields) {
			continue
		}
		first = false
		cause := s.misencoded(s.raw)
		if cause == "" {
			cause = shape.misfit(&s.record)
		}
		if cause == "" && s.done && l.isTotals(s, len(row)) {
			cause = fmt.Sprintf("the last row looks like totals; remove it, or if it is expected, name '%s' in the SQL to filter or keep it", bytes.TrimSpace(s.fields[0]))
		}
		var err error
		if cause == "" {
			values := shape.arrange(row, s.fields)
			if cause = l.columns.convert(values); cause == "" {
				err = l.keep(s.start, values)
			}
		}
		if cause != "" {
			err = l.reject(s.start, s.raw, cause)
		}
		if err != nil {
			return err
		}
	}
}

var totalsLabel = regexp.MustCompile(`(?i)^ *((grand )?totals?|合計|総計):? *$`)

// isTotals reports whether the record is a spreadsheet's footer that the SQL
// does not expect: the last row, with a label for its first value, and gaps.
func (l *loader) isTotals(s *splitter, columns int) bool {
	if len(bytes.TrimLeft(s.rest(), " \t\r\n\x1a"+string(s.delimiter))) > 0 || s.filled() == columns || !totalsLabel.Match(s.fields[0]) {
		return false
	}
	return !strings.Contains(strings.ToLower(l.req.Pipeline.SQL), "'"+fold(string(s.fields[0])))
}

// readHeader reads up to and including the header. It returns io.EOF if there is none.
func (l *loader) readHeader(s *splitter, line int64) (*layout, error) {
	var above []titleLine
	for {
		if err := s.next(); err != nil {
			return nil, err
		}
		if s.isEmpty() {
			continue
		}
		if s.start >= line {
			break
		}
		above = append(above, titleLine{s.start, s.filled(), bytes.Clone(s.raw)})
	}
	if cause := s.misencoded(s.raw); cause != "" {
		return nil, l.errorAt(s.start, "%s", cause)
	}
	if bytes.IndexByte(s.raw, 0) >= 0 {
		return nil, l.errorAt(s.start, "the header is not text; if the file is UTF-16, set input.charset to utf-16le or utf-16be")
	}
	if s.flaw != "" {
		return nil, l.errorAt(s.start, "in the header, %s", s.flaw)
	}
	shape := &layout{padded: len(s.fields)}
	for _, field := range s.fields {
		shape.names = append(shape.names, trim(string(field)))
	}
	for len(shape.names) > 1 && shape.names[len(shape.names)-1] == "" {
		shape.names = shape.names[:len(shape.names)-1]
	}
	if len(shape.names) > cells.MaxColumns {
		return nil, l.errorAt(s.start, "the header has %d columns; the limit is %d", len(shape.names), cells.MaxColumns)
	}
	seen := map[string]int{}
	for i, name := range shape.names {
		if name == "" {
			return nil, l.errorAt(s.start, "column %d of the header has no name", i+1)
		}
		if other, ok := seen[fold(name)]; ok {
			return nil, l.errorAt(s.start, "columns %d and %d of the header are both named %.60q", other+1, i+1, name)
		}
		seen[fold(name)] = i
	}
	gaps := len(shape.names) - 1
	s.spaced = gaps > 0 && bytes.Count(s.raw, append(slices.Clone(s.delimiter), ' ')) >= gaps
	return shape, l.rejectRowsAbove(above, s.start, len(shape.names))
}

// titleLine is a record above the header.
type titleLine struct {
	start  int64
	filled int
	raw    []byte
}

// rejectRowsAbove keeps data from passing for a title, as it would in a file
// that was sorted with its header. A line or two of one or two fields, such as
// `Exported:,2024-01-01`, is a title even in a file as narrow.
func (l *loader) rejectRowsAbove(above []titleLine, header int64, columns int) error {
	above = slices.DeleteFunc(above, func(r titleLine) bool { return r.filled != columns })
	if columns <= 2 && len(above) <= 2 {
		return nil
	}
	for _, r := range above {
		if err := l.reject(r.start, r.raw, fmt.Sprintf("the row looks like data, but is above the header on line %d", header)); err != nil {
			return err
		}
	}
	return nil
}

// adopt takes the first file's columns as the upload's, and matches the others' to them.
func (l *loader) adopt(shape *layout) error {
	if l.keyed {
		return errMixedText
	}
	if l.shaped == "" {
		l.shaped = l.file
		for _, name := range shape.names {
			l.columns.add(Column{name, l.names.typeOf(name)})
		}
		if err := CheckDeclared(l.req.Pipeline, l.file, shape.names); err != nil || l.onHeader == nil {
			return err
		}
		return l.onHeader()
	}
	var first []string
	for _, column := range l.columns.list {
		first = append(first, column.Name)
	}
	if err := CheckPart(l.shaped, first, l.file, shape.names); err != nil {
		return err
	}
	shape.order = make([]int, len(first))
	for field, name := range shape.names {
		column, _ := l.columns.find(name)
		shape.order[column] = field
	}
	return nil
}

var errMixedText = fault.Permanentf("the parts mix JSON with delimited files; narrow input.files to one format")

func (s *layout) isHeader(fields [][]byte) bool {
	if len(fields) < len(s.names) || len(fields[0]) < len(s.names[0]) {
		return false
	}
	// Nearly every row differs in its first byte.
	if c := fields[0][0]; c|0x20 != s.names[0][0]|0x20 && c != bom[0] && c != ' ' {
		return false
	}
	for i, name := range s.names {
		if !strings.EqualFold(trim(string(fields[i])), name) {
			return false
		}
	}
	return true
}

// misfit says why a record does not fit the header, or returns "".
func (s *layout) misfit(r *record) string {
	switch n := len(r.fields); {
	case r.flaw != "":
		return r.flaw
	case s.listed && (n < len(s.names) || n > s.padded || !allBlank(r.fields[len(s.names):])):
		return fmt.Sprintf("the row has %d fields, but input.names lists %d; check the names and input.delimiter", n, len(s.names))
	case n < len(s.names) || n > s.padded:
		return fmt.Sprintf("expected %d fields, found %d", len(s.names), n)
	case !allBlank(r.fields[len(s.names):]):
		return fmt.Sprintf("there is a value past column %d, where the header has no name", len(s.names))
	}
	return ""
}

// arrange fills row in the order of the upload's columns. An empty field is NULL.
func (s *layout) arrange(row, fields [][]byte) [][]byte {
	if s.order == nil {
		row = fields[:len(row)]
	}
	for column, field := range s.order {
		row[column] = fields[field]
	}
	for i, value := range row {
		if len(value) == 0 {
			row[i] = nil
		}
	}
	return row
}
