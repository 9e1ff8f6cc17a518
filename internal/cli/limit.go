package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/jaguchi/jaguchi/internal/ledger"
)

func (a *app) limitCommand() *cobra.Command {
	var limit ledger.Limit
	var clear bool
	cmd := &cobra.Command{
		Use:   "limit POOL",
		Short: "Override a pool's limits across the fleet, until cleared",
		Long: `Override a pool's limits across the fleet, until cleared. With no flag, show them.
A lower rate applies at once. Fewer jobs applies as running ones end.`,
		Example: `  jaguchi limit default --max-rows-per-second 5000
  jaguchi limit default --max-jobs 1
  jaguchi limit default --clear`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeName(a.poolNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			for flag, value := range map[string]int{"max-jobs": limit.MaxJobs, "max-rows-per-second": limit.MaxRowsPerSecond} {
				if cmd.Flags().Changed(flag) && value < 1 {
					return misusef("--%s must be at least 1; to stop a pool, pause it", flag)
				}
			}
			operator, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			pool, err := operator.Limit(cmd.Context(), args[0], limit, clear)
			if err != nil {
				return err
			}
			return show(a, pool, func(w io.Writer) { printPools(w, pool) })
		},
	}
	cmd.Flags().IntVar(&limit.MaxJobs, "max-jobs", 0, "run at most `N` jobs")
	cmd.Flags().IntVar(&limit.MaxRowsPerSecond, "max-rows-per-second", 0, "write at most `N` rows a second")
	cmd.Flags().BoolVar(&clear, "clear", false, "go back to the settings")
	return cmd
}
