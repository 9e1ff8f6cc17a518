package main

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jaguchi/jaguchi/internal/config"
)

//go:embed jaguchi.yaml
var settings []byte

// These repeat names in jaguchi.yaml, for the baseline and the services.
const (
	project, queueName      = "bench", "jobs"
	uploadBucket, ownBucket = "uploads", "state"
	instance, table, family = "serving", "users", "profile"
)

// suite is what the cases of one run share.
type suite struct {
	options
	// root is the module's folder. temp is removed at the end, and data holds generated files.
	root, temp, data string
	jaguchi          string
	configPath       string
	config           *config.Config
	// current names the case that is running.
	current string
	// costs holds the loads already measured, which several tables compare with.
	costs map[load]cost
}

// newSuite builds the product from the checkout.
func newSuite(ctx context.Context, o options) (_ *suite, err error) {
	s := &suite{options: o, costs: map[load]cost{}}
	root, err := s.goTool(ctx, "list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return nil, err
	}
	if s.temp, err = os.MkdirTemp("", "jaguchi-bench-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	s.root, s.data = strings.TrimSpace(root), cmp.Or(o.keep, s.temp)
	s.jaguchi, s.configPath = filepath.Join(s.temp, "jaguchi"), filepath.Join(s.temp, "jaguchi.yaml")
	if err := os.MkdirAll(s.data, 0o755); err != nil {
		return nil, err
	}
	if err := os.WriteFile(s.configPath, settings, 0o644); err != nil {
		return nil, err
	}
	if s.config, err = config.Load(s.configPath); err != nil {
		return nil, err
	}
	_, err = s.goTool(ctx, "build", "-o", s.jaguchi, "./cmd/jaguchi")
	return s, err
}

func (s *suite) close() { _ = os.RemoveAll(s.temp) }

func (s *suite) goTool(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = s.root, os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, out)
	}
	return string(out), nil
}

// again returns a command that runs this program in another role.
func again(role string, args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return cmd
}
