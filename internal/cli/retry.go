package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/jaguchi/jaguchi/internal/ledger"
)

func (a *app) retryCommand() *cobra.Command {
	var chosen filterFlags
	var force bool
	cmd := &cobra.Command{
		Use:   "retry [ID...]",
		Short: "Run failed or cancelled jobs again",
		Long: `Run failed or cancelled jobs again, with fresh attempts, or end a job's back-off.
Give IDs or a filter. A filter with no --state chooses failed jobs.`,
		Example: `  jaguchi retry 3f9a1c
  jaguchi retry --state failed
  jaguchi retry --pipeline profiles
  jaguchi retry 3f9a1c --force   # rerun a finished job, or approve a snapshot's large delete`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, ids []string) error {
			filter, err := chosen.filter()
			if err != nil {
				return err
			}
			if filtered := filter.Pipeline != "" || filter.Object != "" || filter.States != nil; filtered == (len(ids) > 0) {
				return misusef("give either job IDs or a filter, such as --state failed")
			}
			operator, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			if len(ids) > 0 {
				return a.forEachJob(ids, func(id string) (*ledger.Job, error) { return operator.Retry(cmd.Context(), id, force) })
			}
			if filter.States == nil {
				filter.States = []ledger.State{ledger.Failed}
			}
			retried, refused, err := operator.RetryAll(cmd.Context(), filter, force)
			err = errors.Join(err, a.showJobLines(retried))
			a.notef("Queued %s.", count(len(retried), "job"))
			if refused > 0 {
				a.notef("%s could not be retried; `jaguchi retry ID` says why.", count(refused, "other job"))
			}
			a.noteIfNoDev(retried)
			if err == nil && len(retried)+refused == 0 {
				return a.checkPipeline(filter)
			}
			return err
		},
	}
	a.registerFilter(cmd, &chosen)
	cmd.Flags().BoolVar(&force, "force", false, "also rerun finished jobs; for a snapshot, write every row and approve any delete")
	return cmd
}
