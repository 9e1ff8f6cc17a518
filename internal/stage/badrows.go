package stage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/fault"
)

const (
	// extraBadRows is how far past the limit the search goes on, so that one
	// report shows most of what needs mending.
	extraBadRows = 1000
	// The first rows keep their text; it would take too much memory for all.
	rowsWithText = 10_000
	maxTextBytes = 500
)

var errEnoughBadRows = fault.Permanent(errors.New("too many bad rows"))

// BadRows collects the rows that a job leaves out.
type BadRows struct {
	// Count can exceed len(Rows), when BigQuery counted more than it listed.
	Count int64
	Rows  []*engine.BadRow

	allowed int
	stopped bool
}

func (b *BadRows) reject(row engine.BadRow) error {
	if len(b.Rows) >= b.allowed+extraBadRows {
		b.stopped = true
		return errEnoughBadRows
	}
	if len(b.Rows) >= rowsWithText {
		row.Text = ""
	}
	row.Key, row.Text = excerpt(row.Key), excerpt(row.Text)
	b.Count++
	b.Rows = append(b.Rows, &row)
	return nil
}

func excerpt(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxTextBytes)], "\ufffd"))
}

// locate finds the lines of the rows that failed a check, and sorts all by file and line.
func (b *BadRows) locate(ctx context.Context, result engine.Result) error {
	numbered := slices.DeleteFunc(slices.Clone(b.Rows), func(r *engine.BadRow) bool { return r.Row == 0 })
	if len(numbered) > 0 {
		if err := result.Locate(ctx, numbered); err != nil {
			return err
		}
	}
	slices.SortStableFunc(b.Rows, func(x, y *engine.BadRow) int {
		if x.File == "" || y.File == "" { // such rows come last
			return strings.Compare(y.File, x.File)
		}
		return cmp.Or(strings.Compare(x.File, y.File), cmp.Compare(x.Line, y.Line))
	})
	return nil
}

// verdict fails the job if it has more bad rows than are allowed.
func (b *BadRows) verdict() error {
	switch {
	case b.Count <= int64(b.allowed):
		return nil
	case b.Count == 1 && len(b.Rows) == 1:
		return fault.Permanentf("%s", b.Rows[0])
	}
	count := fmt.Sprint(b.Count)
	if b.stopped && b.Count == int64(len(b.Rows)) {
		count = "over " + count
	}
	if len(b.Rows) == 0 {
		return fault.Permanentf("%s bad rows, with %d allowed", count, b.allowed)
	}
	return fault.Permanentf("%s (%s bad rows in all, with %d allowed)", b.Rows[0], count, b.allowed)
}

// First returns up to n of the rows.
func (b *BadRows) First(n int) []engine.BadRow {
	var first []engine.BadRow
	for _, row := range b.Rows[:min(n, len(b.Rows))] {
		first = append(first, *row)
	}
	return first
}

// WriteReport writes the rows as JSON Lines.
func (b *BadRows) WriteReport(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	for _, row := range b.Rows {
		if err := encoder.Encode(row); err != nil {
			return err
		}
	}
	return nil
}
