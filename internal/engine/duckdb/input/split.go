package input

import (
	"bytes"
	"fmt"
	"io"

	"github.com/jaguchi/jaguchi/internal/cells"
)

// maxFields is above cells.MaxColumns, since a spreadsheet may pad its rows to 16,384 fields.
const maxFields = 20_000

var tooWide = fmt.Sprintf("the row has more than %d fields; the limit is %d columns", maxFields, cells.MaxColumns)

// splitter cuts text into the records of RFC 4180. Unlike encoding/csv it
// copies nothing, takes CR as a line end, bounds a record, and takes a quote
// within an unquoted field literally without also overlooking an unclosed one.
type splitter struct {
	*text
	// delimiter is empty for a file of one column.
	delimiter []byte
	// spaced drops a space after each delimiter.
	spaced bool

	record
	unescaped []byte
}

// record is good until the next one is read.
type record struct {
	start  int64 // its first line
	raw    []byte
	fields [][]byte
	// flaw says why it has no fields. Such a record is one line long, so that
	// a stray quote costs only its own row.
	flaw string
}

// next reads a record. It returns io.EOF after the last.
func (s *splitter) next() error {
	for {
		if s.done && s.pos == len(s.buf) {
			return io.EOF
		}
		if s.split() {
			return nil
		}
		if err := s.fill(); err != nil {
			return err
		}
	}
}

// split reads a record, unless the window ends too soon.
func (s *splitter) split() bool {
	end, next, ok := s.lineEnd(s.pos)
	if !ok {
		return false
	}
	s.start, s.fields, s.flaw, s.unescaped = s.line, s.fields[:0], "", s.unescaped[:0]
	buf, at, lines := s.buf, s.pos, int64(1)
	for {
		if len(s.fields) == maxFields {
			return s.flawed(tooWide)
		}
		var field []byte
		quoted := false
		if open := s.skipSpaces(at, end); open < end && buf[open] == '"' {
			closing, escaped := closingQuote(buf, open+1)
			if closing < 0 {
				return (s.done || s.atLimit()) && s.flawed("a quote is never closed")
			}
			wraps := closing > end
			if wraps {
				lines += countLines(buf[open:closing])
				if end, next, ok = s.lineEnd(closing); !ok {
					return false
				}
			}
			switch after := s.skipSpaces(closing+1, end); {
			case after == end || s.delimitsAt(after):
				quoted, field, at = true, buf[open+1:closing], after
				if escaped {
					field = s.unescape(field)
				}
			case wraps:
				return s.flawed("a quote is never closed")
			case string(s.delimiter) != "\t": // many writers of tabs never quote
				return s.flawed(`a quoted field goes on after its closing quote; write a quote within it as ""`)
			}
		}
		if !quoted {
			field = buf[at:end]
			if i := s.delimiterIn(field); i >= 0 {
				field = field[:i]
			}
			if at += len(field); len(s.delimiter) == 0 {
				field = bytes.Trim(field, " \t") // in a list they are unseen, and would make another key
			}
		}
		s.fields = append(s.fields, field)
		if at == end {
			s.raw, s.pos, s.line = buf[s.pos:end], next, s.line+lines
			return true
		}
		if at += len(s.delimiter); s.spaced && at < end && buf[at] == ' ' {
			at++
		}
	}
}

func (s *splitter) flawed(flaw string) bool {
	s.raw, _ = s.nextLine() // split has seen this line's end
	s.fields, s.flaw = s.fields[:0], flaw
	return true
}

func (s *splitter) delimiterIn(b []byte) int {
	switch len(s.delimiter) {
	case 0:
		return -1
	case 1:
		return bytes.IndexByte(b, s.delimiter[0])
	}
	return bytes.Index(b, s.delimiter)
}

func (s *splitter) delimitsAt(i int) bool {
	return len(s.delimiter) > 0 && bytes.HasPrefix(s.buf[i:], s.delimiter)
}

func (s *splitter) unescape(field []byte) []byte {
	start := len(s.unescaped)
	for {
		i := bytes.IndexByte(field, '"')
		if i < 0 {
			s.unescaped = append(s.unescaped, field...)
			return s.unescaped[start:]
		}
		s.unescaped, field = append(s.unescaped, field[:i+1]...), field[i+2:]
	}
}

// closingQuote finds the first quote that is not doubled, or returns -1.
func closingQuote(buf []byte, from int) (at int, escaped bool) {
	for {
		i := bytes.IndexByte(buf[from:], '"')
		if i < 0 {
			return -1, false
		}
		if at = from + i; at+1 == len(buf) || buf[at+1] != '"' {
			return at, escaped
		}
		from, escaped = at+2, true
	}
}

func (s *splitter) skipSpaces(at, end int) int {
	for at < end && s.buf[at] == ' ' && !s.delimitsAt(at) {
		at++
	}
	return at
}

// isEmpty reports whether the record is a blank line, or delimiters alone.
func (r *record) isEmpty() bool { return r.flaw == "" && allBlank(r.fields) }

// filled counts the fields that are not blank.
func (r *record) filled() (n int) {
	for _, field := range r.fields {
		if !isBlank(field) {
			n++
		}
	}
	return n
}

func allBlank(fields [][]byte) bool {
	for _, field := range fields {
		if !isBlank(field) {
			return false
		}
	}
	return true
}
