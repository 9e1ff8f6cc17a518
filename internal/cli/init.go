package cli

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/local"
)

//go:embed project
var project embed.FS

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init [DIR]",
		Short:   "Write a small working project",
		Example: "  jaguchi init demo && cd demo && jaguchi dev --once",
		Args:    takes(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := filepath.Join(append(args, ".")...)
			written, err := writeProject(dir)
			if err != nil {
				return err
			}
			return show(a, map[string][]string{"files": written}, func(w io.Writer) {
				for _, path := range written {
					fmt.Fprintln(w, "wrote", printable(path))
				}
				if fmt.Fprintln(w, "\nNext:"); dir != "." {
					fmt.Fprintln(w, "  cd", printable(shellWord(dir)))
				}
				fmt.Fprintln(w, "  jaguchi dev --once\n  jaguchi get --local profiles 007")
			})
		},
	}
}

// writeProject writes nothing unless it can do so without replacing a file.
func writeProject(dir string) (written []string, err error) {
	files := map[string][]byte{filepath.Join(dir, "jaguchi.schema.json"): config.Schema()}
	if ignore := filepath.Join(dir, ".gitignore"); !exists(ignore) {
		files[ignore] = []byte(local.StateDir + "/\n")
	}
	err = fs.WalkDir(project, "project", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[filepath.Join(dir, strings.TrimPrefix(name, "project"))], err = project.ReadFile(name)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	written = slices.Sorted(maps.Keys(files))
	if i := slices.IndexFunc(written, exists); i >= 0 {
		return nil, fmt.Errorf("%s already exists; nothing was written", written[i])
	}
	for _, path := range written {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, files[path], 0o666)); err != nil {
			return nil, err
		}
	}
	return written, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
