package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

// show prints a result as JSON under --json, and otherwise with text.
func show[T any](a *app, result T, text func(io.Writer)) error {
	if !a.json {
		text(a.stdout)
		return nil
	}
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if !a.streaming {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(result); err != nil {
		return err
	}
	_, err := io.WriteString(a.stdout, printableJSON(encoded.String()))
	return err
}

// notef tells the user something that is no part of the result.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, printable(a.aimed(fmt.Sprintf(format, args...))))
}

// aimed adds this run's --local and -c to each `jaguchi ...` that text suggests,
// so that a pasted command never reaches another deployment.
func (a *app) aimed(text string) string {
	command := "`jaguchi "
	if a.configPath != config.FileName {
		command += "-c " + shellWord(a.configPath) + " "
	}
	if a.local {
		command += "--local "
	}
	return strings.ReplaceAll(text, "`jaguchi ", command)
}

var plainWord = regexp.MustCompile(`^[\w./:=-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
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
	line := fmt.Sprintf("%-10s %s  %s  %s  %s", job.State, job.ID, cmp.Or(job.Pipeline, "-"), cmp.Or(job.Object, "-"), summary(job))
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
	byState := map[ledger.State][]*ledger.Job{}
	for _, job := range jobs {
		byState[job.State] = append(byState[job.State], job)
	}
	var errs []error
	if failed := byState[ledger.Failed]; len(failed) == 1 {
		errs = append(errs, fmt.Errorf("1 job failed; see `jaguchi job %s`", failed[0].ID))
	} else if failed != nil {
		errs = append(errs, fmt.Errorf("%s failed; see `jaguchi jobs --state failed`", count(len(failed), "job")))
	}
	if cancelled := byState[ledger.Cancelled]; cancelled != nil {
		errs = append(errs, fmt.Errorf("an operator cancelled %s", count(len(cancelled), "job")))
	}
	if paused := byState[ledger.Queued]; paused != nil {
		errs = append(errs, fmt.Errorf("%s cannot run; `jaguchi status` shows what is paused", count(len(paused), "job")))
	}
	return errors.Join(errs...)
}
