package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/operate"
)

func (a *app) submitCommand() *cobra.Command {
	var options operate.SubmitOptions
	var wait bool
	cmd := &cobra.Command{
		Use:   "submit gs://BUCKET/OBJECT_OR_PREFIX",
		Short: "Queue an object, or everything under a prefix that has not been loaded",
		Long: `Queue an object, or everything under a prefix that has not been loaded, such as
uploads whose notification never came. A job that has ended is left as it is; see retry.`,
		Example: `  jaguchi submit gs://uploads/profiles/today.csv --wait
  jaguchi submit gs://uploads/profiles/ --dry-run`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.submit(cmd.Context(), args[0], options, wait)
		},
	}
	cmd.Flags().StringVar(&options.Pipeline, "pipeline", "", "queue only for the pipeline `NAME`")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "show what would be queued")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for the jobs to end, and exit with status 1 if one failed")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "wait")
	return cmd
}

func (a *app) submit(ctx context.Context, url string, options operate.SubmitOptions, wait bool) error {
	if _, err := blob.ParseURL(url); err != nil {
		return misuse{err}
	}
	operator, err := a.connect(ctx)
	if err != nil {
		return err
	}
	submission, err := operator.Submit(ctx, url, options)
	if err != nil {
		return err
	}
	verb := "Queued"
	if options.DryRun {
		verb = "Would queue"
	}
	fmt.Fprintf(a.stderr, "%s %s", verb, count(len(submission.Queued), "job"))
	for _, state := range slices.Sorted(maps.Keys(submission.Ended)) {
		fmt.Fprintf(a.stderr, "; %d already %s", submission.Ended[state], state)
	}
	if submission.Unmatched > 0 {
		fmt.Fprintf(a.stderr, "; no pipeline matches %s", count(submission.Unmatched, "object"))
	}
	fmt.Fprintln(a.stderr, ".")
	if !wait {
		return a.showJobLines(submission.Queued)
	}

	if a.local && a.services.Host && len(submission.Queued) > 0 {
		return errors.New("there is no worker to wait for: run `jaguchi dev`")
	}
	bars := a.showProgress(ctx, operator.Ledger)
	ended, err := operator.Wait(ctx, submission.Queued)
	bars.stop()
	if earlier := submission.Ended[ledger.Failed] + submission.Ended[ledger.Cancelled]; err == nil && earlier > 0 {
		err = fmt.Errorf("%s had already failed or been cancelled; `jaguchi retry` runs them again", count(earlier, "job"))
	}
	return errors.Join(err, a.showJobLines(ended), verdict(ended))
}
