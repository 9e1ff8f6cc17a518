package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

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
		Args:              takes(1, 1),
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
	a.notef("%s.", describeSubmission(submission, options.DryRun))
	if !wait {
		if !options.DryRun {
			defer a.noteIfNoDev(submission.Queued)
		}
		return a.showJobLines(submission.Queued)
	}

	if a.local && a.services.Host && len(submission.Queued) > 0 {
		return errors.New("there is no worker to wait for: run `jaguchi dev`")
	}
	a.makeRoomForBars()
	stopBars := a.showProgress(ctx, operator.Ledger)
	ended, err := operator.Wait(ctx, submission.Queued)
	stopBars()
	if earlier := submission.Ended[ledger.Failed] + submission.Ended[ledger.Cancelled]; err == nil && earlier > 0 {
		err = fmt.Errorf("%s had already failed or been cancelled; see `jaguchi jobs --object %s`", count(earlier, "job"), shellWord(url))
	}
	return errors.Join(err, a.showJobLines(ended), verdict(ended))
}

func describeSubmission(s *operate.Submission, dryRun bool) string {
	verb := "Queued "
	if dryRun {
		verb = "Would queue "
	}
	parts := []string{verb + count(len(s.Queued), "job")}
	for _, state := range slices.Sorted(maps.Keys(s.Ended)) {
		parts = append(parts, fmt.Sprintf("%d already %s", s.Ended[state], state))
	}
	if s.Unmatched > 0 {
		parts = append(parts, "no pipeline matches "+count(s.Unmatched, "object"))
	}
	return strings.Join(parts, "; ")
}
