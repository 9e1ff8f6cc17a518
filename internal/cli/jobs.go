package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jaguchi/jaguchi/internal/ledger"
)

// filterFlags choose jobs, for jobs and retry.
type filterFlags struct {
	pipeline, object string
	states           []string
}

func (a *app) registerFilter(cmd *cobra.Command, f *filterFlags) {
	cmd.Flags().StringVar(&f.pipeline, "pipeline", "", "only jobs of the pipeline `NAME`")
	cmd.Flags().StringVar(&f.object, "object", "", "only jobs whose object starts with this gs:// `URL`")
	cmd.Flags().StringSliceVar(&f.states, "state", nil, "only jobs in these `STATES`, separated by commas")
	var states []string
	for _, state := range ledger.States() {
		states = append(states, string(state))
	}
	// These fail only for an unknown flag.
	_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(states, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("pipeline", a.completeName(a.pipelineNames))
}

func (f *filterFlags) filter() (ledger.Filter, error) {
	filter := ledger.Filter{Pipeline: f.pipeline, Object: f.object}
	if f.object != "" && !strings.HasPrefix(f.object, "gs://") {
		return filter, misusef("--object takes the start of a gs:// URL, not %q", f.object)
	}
	for _, state := range f.states {
		if !slices.Contains(ledger.States(), ledger.State(state)) {
			return filter, misusef("%q is not a state; the states are %v", state, ledger.States())
		}
		filter.States = append(filter.States, ledger.State(state))
	}
	return filter, nil
}

func (a *app) jobsCommand() *cobra.Command {
	var chosen filterFlags
	var limit int
	var after string
	cmd := &cobra.Command{
		Use:   "jobs",
		Short: "List jobs, newest first",
		Example: `  jaguchi jobs --state failed
  jaguchi jobs --object gs://uploads/profiles/today.csv   # is this file live?
  jaguchi jobs --pipeline profiles --limit 1000 --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			filter, err := chosen.filter()
			if err != nil {
				return err
			}
			if limit < 1 {
				return misusef("--limit must be at least 1")
			}
			operator, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			page, err := operator.Ledger.List(cmd.Context(), filter, after, limit)
			if err != nil {
				return err
			}
			if page.Next != "" {
				defer fmt.Fprintf(a.stderr, "There are more: add --after %s\n", page.Next)
			}
			return show(a, page.Jobs, func(w io.Writer) { printJobTable(w, page.Jobs) })
		},
	}
	a.registerFilter(cmd, &chosen)
	cmd.Flags().IntVar(&limit, "limit", 100, "list at most `N` jobs")
	cmd.Flags().StringVar(&after, "after", "", "continue from the `CURSOR` that the previous page printed")
	return cmd
}

func printJobTable(w io.Writer, jobs []*ledger.Job) {
	t := newTable(w, "ID", "PIPELINE", "STATE", "ATTEMPTS", "QUEUED", "OBJECT", "RESULT")
	defer t.Flush()
	for _, job := range jobs {
		t.row(job.ID, job.Pipeline, string(job.State), strconv.Itoa(job.Attempts), ago(job.QueuedAt), job.Object, fmt.Sprintf("%.120s", summary(job)))
	}
}
