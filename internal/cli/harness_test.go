package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/local"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

const (
	// asJaguchi makes the test binary behave as the command.
	asJaguchi = "JAGUCHI_TEST_AS_COMMAND"
	// patience only ends a test that would otherwise hang.
	patience = time.Minute
)

var must = testenv.Must

func TestMain(m *testing.M) {
	if os.Getenv(asJaguchi) != "" {
		Main()
	}
	// No command may fall through to Google Cloud, or to the developer's collector.
	const nowhere = "127.0.0.1:1"
	closed := cloud.Endpoints{PubSub: nowhere, Bigtable: nowhere, Storage: nowhere, BigQuery: nowhere, BigQueryStorage: nowhere}
	for _, variable := range append(os.Environ(), closed.Environ()...) {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			_ = os.Unsetenv(name)
		} else {
			_ = os.Setenv(name, value)
		}
	}
	m.Run()
}

// sandbox is a project in a temporary folder.
type sandbox struct {
	t   *testing.T
	dir string
	// env, if set, aims commands at emulators, and so needs a process for each.
	env []string
}

func newSandbox(t *testing.T) *sandbox {
	t.Parallel()
	return &sandbox{t: t, dir: t.TempDir()}
}

func initialised(t *testing.T) *sandbox {
	s := newSandbox(t)
	s.ok("init", s.dir)
	return s
}

func copyOfExample(t *testing.T, name string) *sandbox {
	s := newSandbox(t)
	must(t, os.CopyFS(s.dir, os.DirFS(filepath.Join("../../examples", name))))
	must(t, os.RemoveAll(s.path(local.StateDir)))
	return s
}

func (s *sandbox) path(name string) string { return filepath.Join(s.dir, name) }

func (s *sandbox) write(name, content string) {
	s.t.Helper()
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o777))
	must(s.t, os.WriteFile(s.path(name), []byte(content), 0o666))
}

func (s *sandbox) edit(name, old, replacement string) {
	s.t.Helper()
	content, err := fs.ReadFile(os.DirFS(s.dir), name)
	must(s.t, err)
	contains(s.t, string(content), old)
	s.write(name, strings.Replace(string(content), old, replacement, 1))
}

// output collects what a command prints, and may be read meanwhile.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// exits runs a command, which must end with that status.
func (s *sandbox) exits(want int, args ...string) (stdout, stderr string) {
	s.t.Helper()
	var got int
	if s.env == nil {
		var out, errs output
		got = Run(s.t.Context(), append([]string{"-c", s.path("jaguchi.yaml")}, args...), &out, &errs)
		stdout, stderr = out.String(), errs.String()
	} else {
		p := s.start(args...)
		got = p.wait()
		stdout, stderr = p.stdout.String(), p.stderr.String()
	}
	if got != want {
		s.t.Fatalf("jaguchi %q: status %d, want %d\n%s%s", args, got, want, stdout, stderr)
	}
	return stdout, stderr
}

func (s *sandbox) ok(args ...string) (stdout string) {
	s.t.Helper()
	stdout, _ = s.exits(0, args...)
	return stdout
}

func decoded[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func (s *sandbox) jobs(args ...string) []*ledger.Job {
	s.t.Helper()
	return decoded[[]*ledger.Job](s.t, s.ok(append(args, "--json")...))
}

func (s *sandbox) row(pipeline, key string) map[string]string {
	s.t.Helper()
	return decoded[map[string]string](s.t, s.ok("get", "--local", "--json", pipeline, key))
}

type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

// start runs a command as a process of its own, in the project's folder.
func (s *sandbox) start(args ...string) *process {
	s.t.Helper()
	self, err := os.Executable()
	must(s.t, err)
	p := &process{t: s.t, cmd: exec.Command(self, args...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = s.dir, &p.stdout, &p.stderr
	p.cmd.Env = append(append(os.Environ(), s.env...), asJaguchi+"=1", "TMPDIR="+s.t.TempDir())
	must(s.t, p.cmd.Start())
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait()
	}()
	s.t.Cleanup(func() {
		if p.stop(syscall.SIGKILL); s.t.Failed() {
			s.t.Logf("jaguchi %q printed:\n%s%s", args, &p.stdout, &p.stderr)
		}
	})
	return p
}

func (p *process) stop(signal syscall.Signal) (status int) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		must(p.t, err)
	}
	return p.wait()
}

func (p *process) wait() (status int) {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatalf("%q did not end", p.cmd.Args)
	}
	return p.cmd.ProcessState.ExitCode()
}

// prints waits for a match in the process's output, and returns its last group.
func (p *process) prints(pattern string) string {
	p.t.Helper()
	var match []string
	eventually(p.t, "output matches "+pattern, func() bool {
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.stdout.String() + p.stderr.String())
		return match != nil
	})
	return match[len(match)-1]
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}
