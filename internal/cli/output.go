package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/jaguchi/jaguchi/internal/ledger"
)

// show prints a result as JSON under --json, and otherwise with text.
func show[T any](a *app, result T, text func(io.Writer)) error {
	if !a.json {
		text(a.stdout)
		return nil
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// printable escapes whatever a terminal would obey or hide.
func printable(text string) string {
	return escape(text, func(r rune) bool { return unicode.IsGraphic(r) })
}

// printableLines is printable for text that is meant to span lines.
func printableLines(text string) string {
	return escape(text, func(r rune) bool { return unicode.IsGraphic(r) || r == '\n' || r == '\t' })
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

// table aligns columns, and makes every cell printable.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer, heading ...string) table {
	t := table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	if heading != nil {
		t.row(heading...)
	}
	return t
}

func (t table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = printable(cell)
	}
	fmt.Fprintln(t, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func ago(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return humanize.Time(t)
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func perSecond(rows float64) string { return humanize.Comma(int64(rows)) + " rows/s" }

// summary says in a line what came of a job, or how far it is.
func summary(job *ledger.Job) string {
	var text string
	switch {
	case job.State == ledger.Running && job.Phase == ledger.Writing:
		text = fmt.Sprintf("writing: %s of %s at %s", humanize.Comma(job.Written), count(job.ToWrite, "row"), perSecond(job.RowsPerSecond))
	case job.State == ledger.Running:
		text = string(job.Phase)
	case job.State != ledger.Done:
		return job.Error
	case job.Rows == 0 && job.Steps != nil && job.ToWrite == 0:
		return "finished in BigQuery"
	case job.Removed > 0:
		text = fmt.Sprintf("%s, %s written, %s removed", count(job.Rows, "row"), humanize.Comma(max(0, job.Written-job.Removed)), humanize.Comma(job.Removed))
	case job.Written != job.Rows:
		text = fmt.Sprintf("%s, %s written", count(job.Rows, "row"), humanize.Comma(job.Written))
	default:
		text = count(job.Rows, "row")
	}
	if job.BadRows > 0 {
		text += ", " + count(job.BadRows, "bad row") + " left out"
	}
	return text
}

// printJob prints a job on a line of its own, for output that comes a job at a time.
func printJob(w io.Writer, job *ledger.Job) {
	line := fmt.Sprintf("%-10s %s  %s  %s  %s", job.State, job.ID, job.Pipeline, job.Object, summary(job))
	fmt.Fprintln(w, printable(strings.TrimSpace(line)))
}

func (a *app) showJobLines(jobs []*ledger.Job) error {
	return show(a, jobs, func(w io.Writer) {
		for _, job := range jobs {
			printJob(w, job)
		}
	})
}

// verdict fails a command that waited for jobs, if any did not end well.
func verdict(jobs []*ledger.Job) error {
	var failed, paused int
	for _, job := range jobs {
		switch job.State {
		case ledger.Failed, ledger.Cancelled:
			failed++
		case ledger.Queued:
			paused++
		}
	}
	switch {
	case failed > 0:
		return fmt.Errorf("%s failed; `jaguchi job ID` has the details", count(failed, "job"))
	case paused > 0:
		return fmt.Errorf("%s cannot run until `jaguchi resume`", count(paused, "paused job"))
	}
	return nil
}
