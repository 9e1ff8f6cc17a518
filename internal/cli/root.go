// Package cli is the jaguchi command, with one file for each subcommand.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

// Exit statuses.
const (
	exitFailure = 1
	exitMisuse  = 2
)

// misuse is an error in how a command was called.
type misuse struct{ error }

func misusef(format string, args ...any) error { return misuse{fmt.Errorf(format, args...)} }

// Run runs one command and returns its exit status.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: stderr}
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	var parsed bool
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups()
		parsed = err == nil
		return err
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err = errors.Join(err, a.close()); err == nil {
		return 0
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(stderr, "jaguchi:", printableLines(err.Error()))
	if _, misused := errors.AsType[misuse](err); misused || !parsed {
		fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitMisuse
	}
	return exitFailure
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "jaguchi",
		Short: "Load uploaded files into a live Bigtable table, as fast as it can take and no faster",
		Example: `  jaguchi init demo && cd demo
  jaguchi dev --once
  jaguchi get --local profiles 007`,
		Version:       currentVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.configPath, "config", "c", "jaguchi.yaml", "the settings `FILE`")
	flags.BoolVar(&a.local, "local", false, "use the embedded services beside the settings, not Google Cloud")
	flags.BoolVar(&a.json, "json", false, "print the result as JSON")
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml") // fails only for an unknown flag

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Develop:", a.initCommand(), a.devCommand(), a.previewCommand(), a.getCommand())
	group("Deploy:", a.setupCommand(), a.doctorCommand(), a.workerCommand())
	group("Watch:", a.statusCommand(), a.jobsCommand(), a.jobCommand(), a.uiCommand())
	group("Act:", a.pauseCommand(), a.resumeCommand(), a.limitCommand(), a.cancelCommand(), a.retryCommand(), a.submitCommand())
	root.AddCommand(a.versionCommand())
	return root
}
