// Package cli is the jaguchi command, with one file for each subcommand.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/local"
	"github.com/jaguchi/jaguchi/internal/operate"
)

// Exit statuses.
const (
	exitFailure = 1
	exitMisuse  = 2
)

// misuse is an error in how a command was called.
type misuse struct{ error }

func misusef(format string, args ...any) error { return misuse{fmt.Errorf(format, args...)} }

// Main runs the process's command, stops it on a signal, and exits.
func Main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(Run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// Run runs one command and returns its exit status.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: stderr}
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	addBuiltins(root)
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
	if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx)) || status.Code(err) == codes.Canceled) {
		err = errors.New("interrupted")
	}
	_, misused := errors.AsType[misuse](err)
	if misused || !parsed || errors.Is(err, operate.ErrUnknownName) || errors.Is(err, ledger.ErrBadCursor) {
		fmt.Fprintf(stderr, "jaguchi: %s\nRun '%s --help' for usage.\n", printableLines(err.Error()), cmd.CommandPath())
		return exitMisuse
	}
	a.reportFailure(err)
	return exitFailure
}

func (a *app) reportFailure(err error) {
	if a.jsonLog != nil {
		a.jsonLog.Error("worker failed", "error", err)
		return
	}
	fmt.Fprintln(a.stderr, "jaguchi:", printableLines(a.aimed(err.Error())))
	if a.remote && exists(filepath.Join(a.cfg.Dir, local.StateDir)) {
		a.notef("To use this project's local services instead, add --local.")
	}
}

// takes checks a command's arguments against the words of its usage line.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("%s is missing, in: jaguchi %s", strings.Fields(cmd.Use)[1+len(args)], cmd.Use)
		case len(args) > most:
			return fmt.Errorf("%q is one argument too many, in: jaguchi %s", args[most], cmd.Use)
		}
		return nil
	}
}

// addBuiltins adds cobra's own commands, which would take an unknown argument as success.
func addBuiltins(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.RunE = func(*cobra.Command, []string) error { return misusef("name a shell: bash, zsh, fish or powershell") }
		}
	}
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
	flags.StringVarP(&a.configPath, "config", "c", config.FileName, "the settings `FILE`")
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
	group("Develop:", a.initCommand(), a.devCommand(), a.previewCommand(), a.getCommand(), a.simulateCommand())
	group("Deploy:", a.setupCommand(), a.doctorCommand(), a.workerCommand())
	group("Watch:", a.statusCommand(), a.jobsCommand(), a.jobCommand(), a.uiCommand())
	group("Act:", a.pauseCommand(), a.resumeCommand(), a.limitCommand(), a.cancelCommand(), a.retryCommand(), a.submitCommand())
	root.AddCommand(a.versionCommand())
	return root
}
