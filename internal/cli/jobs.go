package cli

import (
	"cmp"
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
	// These fail only for an unknown flag.
	_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(stateNames(), cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("pipeline", a.completeName(a.pipelineNames))
}

func stateNames() (names []string) {
	for _, state := range ledger.States() {
		names = append(names, string(state))
	}
	return names
}

// checkPipeline is for a filter that chose nothing. Until then any name will
// do, since the ledger keeps the jobs of pipelines that the settings have lost.
func (a *app) checkPipeline(filter ledger.Filter) (err error) {
	if filter.Pipeline != "" {
		_, err = a.pipeline(filter.Pipeline)
	}
	return err
}

func (f *filterFlags) filter() (ledger.Filter, error) {
	filter := ledger.Filter{Pipeline: f.pipeline, Object: f.object}
	if f.object != "" && !strings.HasPrefix(f.object, "gs://") {
		return filter, misusef("--object takes the start of a gs:// URL, not %q", f.object)
	}
	for _, state := range f.states {
		if !slices.Contains(ledger.States(), ledger.State(state)) {
			return filter, misusef("%q is not a state; the states are %s", state, strings.Join(stateNames(), ", "))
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
		Long:  "List jobs, newest first. With --object they go by object, and newest first within one.",
		Example: `  jaguchi jobs --state failed
  jaguchi jobs --object gs://uploads/profiles/today.csv   # is this file live?
  jaguchi jobs --pipeline profiles --limit 1000 --json`,
		Args: takes(0, 0),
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
			return a.showPage(page, filter)
		},
	}
	a.registerFilter(cmd, &chosen)
	cmd.Flags().IntVar(&limit, "limit", 100, "list at most `N` jobs")
	cmd.Flags().StringVar(&after, "after", "", "continue from the `CURSOR` that the previous page printed")
	return cmd
}

func (a *app) showPage(page ledger.Page, filter ledger.Filter) error {
	if len(page.Jobs) > 0 {
		if page.Next != "" {
			defer a.notef("There are more: add --after %s", page.Next)
		}
		return show(a, page.Jobs, func(w io.Writer) { printJobTable(w, page.Jobs) })
	}
	if err := a.checkPipeline(filter); err != nil {
		return err
	}
	return show(a, page.Jobs, func(io.Writer) {
		if a.notef("No jobs."); filter.Object != "" && filter.States == nil {
			a.notef("If the object is there, its message has not arrived; `jaguchi submit %s` queues it.", shellWord(filter.Object))
		}
	})
}

func printJobTable(w io.Writer, jobs []*ledger.Job) {
	t := newTable("ID", "PIPELINE", "STATE", "ATTEMPTS", "RECORDED", "OBJECT", "RESULT")
	defer t.print(w)
	for _, job := range jobs {
		t.row(job.ID, cmp.Or(job.Pipeline, "-"), string(job.State), strconv.Itoa(job.Attempts), ago(job.QueuedAt), cmp.Or(job.Object, "-"), shorten(summary(job), 120))
	}
}
