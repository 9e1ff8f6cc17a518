package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/jaguchi/jaguchi/internal/operate"
)

func (a *app) pauseCommand() *cobra.Command {
	return a.tapCommand((*operate.Operator).Pause, "Paused", &cobra.Command{
		Use:   "pause NAME",
		Short: "Stop a pipeline's or a pool's jobs across the fleet",
		Long: `Stop a pipeline's or a pool's jobs across the fleet, within 3 s. They keep their
checkpoints and lose no attempt, and uploads go on being queued. A running export finishes.`,
		Example: `  jaguchi pause default    # the whole pool
  jaguchi pause profiles   # one pipeline`,
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.tapCommand((*operate.Operator).Resume, "Resumed", &cobra.Command{
		Use:     "resume NAME",
		Short:   "Let a paused pipeline or pool go on from its checkpoints",
		Example: "  jaguchi resume default",
	})
}

func (a *app) tapCommand(turn func(*operate.Operator, context.Context, string) (*operate.Change, error), done string, cmd *cobra.Command) *cobra.Command {
	cmd.Args = takes(1, 1)
	cmd.ValidArgsFunction = a.completeName(a.pipelineNames, a.poolNames)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		operator, err := a.connect(cmd.Context())
		if err != nil {
			return err
		}
		change, err := turn(operator, cmd.Context(), args[0])
		if err != nil {
			return err
		}
		return show(a, change, func(w io.Writer) {
			fmt.Fprintf(w, "%s %s.\n", done, change.Name)
			for _, note := range change.Notes {
				fmt.Fprintf(w, "Note: %s.\n", printable(a.aimed(note)))
			}
		})
	}
	return cmd
}
