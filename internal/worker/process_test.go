package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/cli"
	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/worker"
)

// roleVariable makes the test binary a worker process.
const roleVariable = "JAGUCHI_TEST_ROLE"

type role string

const (
	// asReleased is `jaguchi worker`, as users run it.
	asReleased role = "command"
	// impatient is the same worker with shortLease and short back-offs.
	impatient role = "impatient"
)

func TestMain(m *testing.M) {
	role := role(os.Getenv(roleVariable))
	if role == "" {
		os.Exit(m.Run())
	}
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	settings, scratchDir := os.Args[1], os.Args[2]
	if role == asReleased {
		os.Exit(cli.Run(ctx, []string{"worker", "-c", settings, "--scratch-dir", scratchDir}, os.Stdout, os.Stderr))
	}
	if err := workImpatiently(ctx, settings, scratchDir); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func workImpatiently(ctx context.Context, settings, scratchDir string) error {
	cfg, err := config.Load(settings)
	if err != nil {
		return err
	}
	cfg.Lease = shortLease
	w, err := worker.New(worker.Options{
		Config: cfg, Clients: &cloud.Clients{Project: cfg.Project, Endpoints: cloud.EndpointsFromEnv()},
		ScratchDir: scratchDir, FirstBackoff: 50 * time.Millisecond,
		Logger: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	})
	if err != nil {
		return err
	}
	return w.Run(ctx)
}

// process is a worker that can be killed.
type process struct {
	*exec.Cmd
	// exited is closed once ProcessState is set.
	exited chan struct{}
}

func (w *world) startProcess(role role) *process {
	w.t.Helper()
	p := &process{exec.Command(os.Args[0], w.settings, w.t.TempDir()), make(chan struct{})}
	p.Env = append(w.Endpoints.Environ(), roleVariable+"="+string(role))
	p.Stderr = w.t.Output()
	must(w.t, p.Start())
	go func() {
		_ = p.Wait() // the tests that care read ProcessState
		close(p.exited)
	}()
	w.t.Cleanup(func() { p.end(syscall.SIGKILL) })
	return p
}

// end signals the process, and returns its exit status once it has gone.
func (p *process) end(signal syscall.Signal) int {
	_ = p.Process.Signal(signal) // it may have gone already
	<-p.exited
	return p.ProcessState.ExitCode()
}
