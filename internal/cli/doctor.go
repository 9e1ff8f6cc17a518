package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/jaguchi/jaguchi/internal/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check every resource, setting and permission that the settings need",
		Long: `Check every resource, setting and permission that the settings need, and print
the command that fixes each problem. The permissions are those of whoever runs it.`,
		Example: "  jaguchi doctor -c production.yaml",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			clients, err := a.clients(cmd.Context())
			if err != nil {
				return err
			}
			findings := doctor.Run(cmd.Context(), a.cfg, clients)
			totals := map[doctor.Status]int{}
			for _, finding := range findings {
				totals[finding.Status]++
			}
			err = show(a, findings, func(w io.Writer) {
				for _, f := range findings {
					line := fmt.Sprintf("%-12s %s: %s", f.Status, f.Check, f.Subject)
					if f.Detail != "" {
						line += ": " + f.Detail
					}
					if fmt.Fprintln(w, printable(line)); f.Fix != "" {
						fmt.Fprintf(w, "%12s fix: %s\n", "", printable(f.Fix))
					}
				}
				fmt.Fprintf(w, "\n%d ok, %s, %d failed, %d not checked\n", totals[doctor.StatusOK],
					count(totals[doctor.StatusWarning], "warning"), totals[doctor.StatusFailed], totals[doctor.StatusNotChecked])
			})
			switch {
			case totals[doctor.StatusFailed] > 0:
				return errors.Join(err, fmt.Errorf("%s failed", count(totals[doctor.StatusFailed], "check")))
			case totals[doctor.StatusNotChecked] == len(findings):
				return errors.Join(err, errors.New("nothing could be checked"))
			}
			return err
		},
	}
}
