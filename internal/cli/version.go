package cli

import (
	"cmp"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker in a release.
var version string

func currentVersion() string {
	var built string
	if info, ok := debug.ReadBuildInfo(); ok {
		built = info.Main.Version
	}
	return cmp.Or(version, built, "(devel)")
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  jaguchi version --json",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			return show(a, map[string]string{"version": currentVersion(), "go": runtime.Version()}, func(w io.Writer) {
				fmt.Fprintln(w, "jaguchi", currentVersion(), runtime.Version())
			})
		},
	}
}
