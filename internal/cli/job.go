package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/operate"
)

func (a *app) jobCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "job ID",
		Short:             "Show one job: its progress, what it waits for, its bad rows and its timeline",
		Example:           "  jaguchi job 3f9a1c   # the start of an ID is enough",
		Args:              takes(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if strings.HasPrefix(args[0], "gs://") {
				return misusef("%s", a.aimed("job takes an ID; `jaguchi jobs --object "+shellWord(args[0])+"` lists an object's jobs"))
			}
			operator, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			detail, err := operator.Job(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			detail.WaitingFor = a.aimed(detail.WaitingFor)
			return show(a, detail, func(w io.Writer) { printDetail(w, detail) })
		},
	}
}

func printDetail(w io.Writer, job *operate.Detail) {
	t := newTable()
	field := func(name, value string) {
		if value != "" {
			t.row(name, value)
		}
	}
	field("Job", job.ID)
	field("Pipeline", job.Pipeline)
	field("Object", job.Object)
	if job.Generation != 0 {
		field("Upload", fmt.Sprintf("generation %d, %s, %s", job.Generation, humanize.IBytes(uint64(job.Size)), job.UploadedAt.Local().Format(time.RFC3339)))
	}
	if job.Payload != nil {
		field("Message", shorten(string(job.Payload.Data), 500))
	}
	field("Series", job.Series)
	field("State", string(job.State))
	field("Attempts", strconv.Itoa(job.Attempts))
	field("Worker", job.Owner.Worker)
	if text := summary(job.Job); text != job.Error {
		field("Progress", text)
	} else if job.Written > 0 {
		field("Progress", fmt.Sprintf("%s of %s written", humanize.Comma(job.Written), count(job.ToWrite, "row")))
	}
	if job.ETASeconds > 0 {
		field("ETA", (time.Duration(job.ETASeconds+1) * time.Second).String())
	}
	field("Waiting for", job.WaitingFor)
	field("Error", job.Error)
	field("Bad rows", job.BadRowsFile)
	t.print(w)

	if len(job.FirstBadRows) > 0 {
		fmt.Fprintln(w)
		printBadRows(w, job.FirstBadRows)
	}
	if job.Steps != nil {
		fmt.Fprintln(w)
		t = newTable("BIGQUERY JOB", "STATE", "QUEUED", "SLOT TIME", "BILLED", "ERROR")
		millis := func(n int64) string { return (time.Duration(n) * time.Millisecond).String() }
		for _, step := range job.Steps {
			t.row(step.Location+"."+step.ID, string(step.State), millis(step.QueueMillis), millis(step.SlotMillis), humanize.IBytes(uint64(step.BytesBilled)), step.Error)
		}
		t.print(w)
	}
	fmt.Fprintln(w, "\nTimeline")
	for _, event := range job.Timeline {
		fmt.Fprintf(w, "  %s  %s\n", event.At.Local().Format("2006-01-02 15:04:05.000"), printable(event.Text))
	}
}

func printBadRows(w io.Writer, rows []engine.BadRow) {
	fmt.Fprintln(w, "First bad rows")
	for _, row := range rows {
		if fmt.Fprintln(w, " ", printable(row.String())); row.Text != "" {
			fmt.Fprintln(w, "   ", printable(row.Text))
		}
	}
}
