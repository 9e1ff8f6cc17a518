package cli

import (
	"errors"
	"math"

	"github.com/spf13/cobra"

	"github.com/jaguchi/jaguchi/internal/ledger"
)

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "cancel ID...",
		Short:             "Stop jobs for good, and their BigQuery jobs too",
		Long:              "Stop jobs for good, and their BigQuery jobs too. Rows that they have written stay.\nCancelling a failed job takes it off the failed list.",
		Example:           "  jaguchi cancel 3f9a1c",
		Args:              takes(1, math.MaxInt),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, ids []string) error {
			operator, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			return a.forEachJob(ids, func(id string) (*ledger.Job, error) {
				job, err := operator.Cancel(cmd.Context(), id)
				if job != nil && job.CancelRequested {
					a.notef("Job %s is under way, so a worker must stop it; `jaguchi job %[1]s` shows when one has.", job.ID)
				}
				return job, err
			})
		},
	}
}

// forEachJob acts on every job even if some refuse, and shows those that it changed.
func (a *app) forEachJob(ids []string, act func(id string) (*ledger.Job, error)) error {
	changed := []*ledger.Job{}
	var errs []error
	for _, id := range ids {
		job, err := act(id)
		if errs = append(errs, err); job != nil {
			changed = append(changed, job)
		}
	}
	defer a.noteIfNoDev(changed)
	return errors.Join(append(errs, a.showJobLines(changed))...)
}
