package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Log messages that the suite follows. The baseline logs the same ones.
const (
	logServing = "serving probes and metrics"
	logStarted = "worker started"
	logDone    = "job done"
	logFailed  = "job failed"
	logAgain   = "job will run again"

	levelInfo = "INFO"
)

const (
	// patience is how long a loader may go without ending a job.
	patience = 15 * time.Minute
	// settle lets a new loader finish connecting before anything is measured.
	settle = 300 * time.Millisecond
)

// program is what loads the files.
type program int

const (
	jaguchi program = iota
	plain           // the baseline
)

// loader is a running `jaguchi worker`, or the baseline.
type loader struct {
	*world
	pid     int
	events  <-chan event
	address string // of /metrics
	scratch string
}

// event is a line of a loader's log.
type event struct {
	Message string `json:"message"`
	Level   string `json:"severity"`
	Job     string `json:"job"`
	Address string `json:"address"`
}

// withLoader calls use while a new, idle loader is running.
func (w *world) withLoader(ctx context.Context, p program, use func(*loader) error) (err error) {
	events := make(chan event, 1<<15) // more than any case has jobs, so the loader never waits on its log
	l := &loader{world: w, events: events, scratch: filepath.Join(w.temp, "scratch")}
	cmd := again("baseline")
	if p == jaguchi {
		cmd = exec.Command(w.jaguchi, "worker", "-c", w.configPath, "--listen", "127.0.0.1:0", "--scratch-dir", l.scratch)
	}
	cmd.Env = append(cmd.Environ(), w.clients.Endpoints.Environ()...)
	logs, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	l.pid = cmd.Process.Pid
	go follow(logs, events)
	defer func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // if it has died, Wait says how
		for range events {
		}
		err = errors.Join(err, cmd.Wait())
	}()
	if err := l.await(ctx, logStarted, 1); err != nil {
		return err
	}
	if p == jaguchi && w.perf != "" {
		stop, err := l.profile()
		if err != nil {
			return err
		}
		defer stop()
	}
	time.Sleep(settle)
	return use(l)
}

// follow passes on the lines that the suite waits for, and shows any trouble.
func follow(logs io.Reader, events chan<- event) {
	defer close(events)
	for lines := bufio.NewScanner(logs); lines.Scan(); {
		var e event
		if json.Unmarshal(lines.Bytes(), &e) != nil || e.Level != levelInfo {
			log.Printf("loader: %s", lines.Bytes())
		}
		switch e.Message {
		case logServing, logStarted, logDone, logFailed, logAgain:
			events <- e
		}
	}
}

// await returns once the loader has logged a message n times.
func (l *loader) await(ctx context.Context, message string, n int) error {
	for n > 0 {
		select {
		case e, running := <-l.events:
			switch {
			case !running:
				return errors.New("the loader exited")
			case e.Message == message:
				n--
			case e.Message == logServing:
				l.address = e.Address
			case e.Message == logFailed, e.Message == logAgain:
				return l.explain(ctx, e.Job)
			}
		case <-time.After(patience):
			return fmt.Errorf("the loader has not logged %q for %s", message, patience)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// profile attaches perf, which sees DuckDB and the kernel as well as Go.
func (l *loader) profile() (stop func(), err error) {
	if err := os.MkdirAll(l.perf, 0o755); err != nil {
		return nil, err
	}
	path := filepath.Join(l.perf, fmt.Sprintf("%s.%d.data", strings.ReplaceAll(l.current, "/", "-"), l.pid))
	cmd := exec.Command("perf", "record", "--quiet", "-g", "-F", "999", "-o", path, "-p", strconv.Itoa(l.pid))
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() {
		_ = cmd.Process.Signal(os.Interrupt)
		_ = cmd.Wait() // perf ends by that signal
		log.Printf("profile: perf report -i %s", path)
	}, nil
}
