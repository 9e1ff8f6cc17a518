package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// printable escapes whatever a terminal would obey or hide.
func printable(text string) string { return escape(text, unicode.IsGraphic) }

// printableLines is printable for text that is meant to span lines.
func printableLines(text string) string {
	return escape(text, func(r rune) bool { return unicode.IsGraphic(r) || r == '\n' || r == '\t' })
}

// printableJSON is printable in JSON's own escapes, so the values do not change.
// An encoder escapes only the ASCII controls.
func printableJSON(encoded string) string {
	var out strings.Builder
	for _, r := range encoded {
		if unicode.IsGraphic(r) || r == '\n' {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// cellText returns stored bytes as they are if they are UTF-8, which is all
// that JSON can hold, and otherwise with escapes.
func cellText(value []byte) string {
	if utf8.Valid(value) {
		return string(value)
	}
	return escape(string(value), func(r rune) bool { return r < utf8.RuneSelf && unicode.IsGraphic(r) && r != '\\' })
}

func escape(text string, keep func(rune) bool) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if keep(r) && (r != utf8.RuneError || size > 1) {
			out.WriteString(text[:size])
		} else {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}

// shorten cuts text to a width on screen, and shows that it did.
func shorten(text string, width int) string { return runewidth.Truncate(text, width, "…") }

// table aligns columns by their width on screen, which text/tabwriter gets
// wrong for Japanese, and makes every cell printable.
type table struct {
	rows   [][]string
	widths []int
}

func newTable(heading ...string) *table {
	t := new(table)
	if heading != nil {
		t.row(heading...)
	}
	return t
}

func (t *table) row(cells ...string) {
	for i, cell := range cells {
		if i == len(t.widths) {
			t.widths = append(t.widths, 0)
		}
		cells[i] = printable(cell)
		t.widths[i] = max(t.widths[i], runewidth.StringWidth(cells[i]))
	}
	t.rows = append(t.rows, cells)
}

func (t *table) print(w io.Writer) {
	for _, cells := range t.rows {
		last := len(cells) - 1
		for last > 0 && cells[last] == "" {
			last--
		}
		var line strings.Builder
		for i, cell := range cells[:last] {
			line.WriteString(runewidth.FillRight(cell, t.widths[i]+2))
		}
		fmt.Fprintln(w, line.String()+cells[last])
	}
}
