package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
)

// jsonReader turns objects into rows. Each key is a column.
type jsonReader struct {
	*loader
	text    *text
	source  bytes.Buffer
	decoder jsontext.Decoder

	row     [][]byte
	given   []bool // which of row's columns the object has named
	values  []byte // the space for row's values
	ordered []jsonKey
}

// jsonKey remembers the key that an object had at some position, since the
// next object nearly always has the same.
type jsonKey struct {
	quoted string
	column int
}

func (l *loader) readJSON(t *text, format config.Format) error {
	if l.shaped != "" {
		return errMixedText
	}
	r := &jsonReader{loader: l, text: t}
	first, err := r.peek()
	switch {
	case atEnd(err) && format == config.FormatJSON:
		l.blank = l.file
		return nil
	case err != nil && !atEnd(err):
		return err
	}
	l.keyed = true
	end, _, _ := t.lineEnd(t.pos)
	switch line := bytes.TrimSpace(t.buf[t.pos:end]); {
	case first == '[':
		return r.readArray()
	case string(line) == "{", format == config.FormatJSON && r.isCutShort(line):
		return r.readIndented()
	}
	return r.readLines()
}

// isCutShort reports whether a line starts a value that goes on below it.
func (r *jsonReader) isCutShort(line []byte) bool {
	r.decode(line)
	return errors.Is(r.decoder.SkipValue(), io.ErrUnexpectedEOF)
}

func (r *jsonReader) readLines() error {
	for {
		number := r.text.line
		line, err := r.text.nextLine()
		if atEnd(err) {
			return nil
		}
		if err == nil && !isBlank(line) {
			err = r.add(number, bytes.TrimPrefix(line, []byte(bom)))
		}
		if err != nil {
			return err
		}
	}
}

// readIndented reads objects that each take several lines, as jq prints them.
func (r *jsonReader) readIndented() error {
	for {
		if _, err := r.peek(); atEnd(err) {
			return nil
		} else if err != nil {
			return err
		}
		if err := r.readValue(); err != nil {
			return err
		}
	}
}

func (r *jsonReader) readArray() error {
	r.text.skip(len("["))
	for separated := true; ; {
		c, err := r.peek()
		switch {
		case atEnd(err):
			return r.errorAt(r.text.line, "the file ends before its JSON array does")
		case err != nil:
			return err
		case c == ']':
			r.text.skip(1)
			if _, err = r.peek(); err == nil {
				return r.errorAt(r.text.line, "text follows the JSON array; a file is one array of objects, or one object a line")
			} else if atEnd(err) {
				return nil
			}
			return err
		case separated:
			if err := r.readValue(); err != nil {
				return err
			}
		case c == ',':
			r.text.skip(1)
		default:
			return r.errorAt(r.text.line, "malformed JSON: expected a comma or the end of the array")
		}
		separated = !separated
	}
}

// peek skips white space and returns the next byte.
func (r *jsonReader) peek() (byte, error) {
	for t := r.text; ; {
		rest := t.rest()
		if word := bytes.TrimLeft(rest, " \t\r\n"); len(word) > 0 {
			t.skip(len(rest) - len(word))
			return word[0], nil
		}
		if t.done {
			t.skip(len(rest))
			return 0, io.EOF
		}
		t.skip(len(bytes.TrimSuffix(rest, []byte("\r"))))
		if err := t.fill(); err != nil {
			return 0, err
		}
	}
}

// readValue reads a row that may span lines. Bad syntax ends the file, since
// nothing then says where the next row starts.
func (r *jsonReader) readValue() error {
	for t := r.text; ; {
		r.decode(t.rest())
		value, err := r.decoder.ReadValue()
		switch {
		case errors.Is(err, io.ErrUnexpectedEOF) && !t.done:
			if err := t.fill(); err != nil {
				return err
			}
		case err != nil:
			line := t.line
			if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
				line += countLines(t.rest()[:syntax.ByteOffset])
			}
			return r.errorAt(line, "%s", malformed(err))
		default:
			line, object := t.line, t.rest()[:len(value)]
			t.skip(len(object))
			return r.add(line, object)
		}
	}
}

// decode starts on data. Encodings and repeated keys are checked elsewhere, with better messages.
func (r *jsonReader) decode(data []byte) {
	r.source = *bytes.NewBuffer(data)
	r.decoder.Reset(&r.source, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func (r *jsonReader) add(line int64, object []byte) error {
	known := len(r.columns.list)
	cause := r.text.misencoded(object)
	if cause == "" {
		cause = r.parse(object)
	}
	if len(r.columns.list) > cells.MaxColumns {
		return r.errorAt(line, "the objects have more than the limit of %d different keys", cells.MaxColumns)
	}
	if cause == "" {
		cause = r.columns.convert(r.row)
	}
	if cause == "" {
		return r.keep(line, r.row)
	}
	// A row that is left out adds no column.
	r.columns.truncate(known)
	r.ordered = r.ordered[:0]
	return r.reject(line, object, cause)
}

// parse fills r.row, or says why it cannot.
func (r *jsonReader) parse(object []byte) (cause string) {
	r.decode(object)
	if token, err := r.decoder.ReadToken(); err != nil {
		return malformed(err)
	} else if token.Kind() != '{' {
		return "the row is not a JSON object"
	}
	n := len(r.columns.list)
	r.row, r.given = append(r.row[:0], make([][]byte, n)...), append(r.given[:0], make([]bool, n)...)
	r.values = append(r.values[:0], 0) // so that an empty string is not nil
	for i := 0; r.decoder.PeekKind() != '}' && len(r.row) <= cells.MaxColumns; i++ {
		key, err := r.decoder.ReadValue()
		if err != nil {
			return malformed(err)
		}
		if i == len(r.ordered) {
			r.ordered = append(r.ordered, jsonKey{})
		}
		if r.ordered[i].quoted != string(key) {
			if r.ordered[i], cause = r.lookUp(key); cause != "" {
				return cause
			}
		}
		column := r.ordered[i].column
		if r.given[column] {
			return fmt.Sprintf("the key %.60q appears twice", r.columns.list[column].Name)
		}
		r.given[column] = true
		value, err := r.decoder.ReadValue()
		if err == nil {
			r.row[column], err = r.textOf(value)
		}
		if err != nil {
			return malformed(err)
		}
	}
	if _, err := r.decoder.ReadToken(); err != nil {
		return malformed(err)
	}
	if !isBlank(object[r.decoder.InputOffset():]) {
		return "malformed JSON: text follows the object; a line holds one object"
	}
	return ""
}

func (r *jsonReader) lookUp(quoted []byte) (_ jsonKey, cause string) {
	unquoted, err := jsontext.AppendUnquote(nil, quoted)
	if err != nil {
		return jsonKey{}, malformed(err)
	}
	name := trim(string(unquoted))
	if name == "" || bytes.IndexByte(unquoted, 0) >= 0 {
		return jsonKey{}, fmt.Sprintf("the key %.60q cannot name a column", unquoted)
	}
	column, ok := r.columns.find(name)
	if !ok {
		column = r.columns.add(Column{name, r.names.typeOf(name)})
		r.row, r.given = append(r.row, nil), append(r.given, false)
	}
	return jsonKey{string(quoted), column}, ""
}

// textOf returns a string's contents, nil for null, and other values as they are spelled.
func (r *jsonReader) textOf(value jsontext.Value) (_ []byte, err error) {
	start := len(r.values)
	switch kind := value.Kind(); {
	case kind == 'n':
		return nil, nil
	case kind == '{' || kind == '[':
		r.values, err = jsontext.AppendFormat(r.values, value, jsontext.AllowDuplicateNames(true))
	case kind != '"':
		r.values = append(r.values, value...)
	case bytes.IndexByte(value, '\\') < 0:
		r.values = append(r.values, value[1:len(value)-1]...)
	default:
		r.values, err = jsontext.AppendUnquote(r.values, value)
	}
	return r.values[start:], err
}

func malformed(err error) string {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		err = syntax.Err
	}
	return fmt.Sprintf("malformed JSON: %.200s", err)
}
