package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/jaguchi/jaguchi/internal/ledger"
)

func (a *app) setupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "setup",
		Short:   "Create the state table, if it is missing",
		Example: "  jaguchi setup && jaguchi doctor",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			clients, err := a.clients(cmd.Context())
			if err != nil {
				return err
			}
			created, err := ledger.Setup(cmd.Context(), clients, a.cfg.State)
			if err != nil {
				return err
			}
			result := struct {
				Table   string `json:"table"`
				Created bool   `json:"created"`
			}{a.cfg.State.Table, created}
			return show(a, result, func(w io.Writer) {
				verb := "was already set up"
				if created {
					verb = "is now set up"
				}
				fmt.Fprintf(w, "State table %s in instance %s %s.\n", result.Table, a.cfg.State.Instance, verb)
			})
		},
	}
}
