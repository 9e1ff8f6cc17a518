package cli

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/operate"
)

func (s *sandbox) status() operate.Status {
	s.t.Helper()
	return decoded[operate.Status](s.t, s.ok("status", "--local", "--json"))
}

func TestOperatingWhileDevRuns(t *testing.T) {
	s := initialised(t)
	dev := s.start("dev", "--json", "--listen", "127.0.0.1:0")
	equal(t, decoded[ledger.Job](t, dev.prints(`(?m)^\{.*\}$`)).State, ledger.Done)
	_, stderr := s.exits(exitFailure, "dev", "--once")
	contains(t, stderr, "already running")

	// A job that is under way at a crawl shows when the worker has heard of the pause.
	s.ok("limit", "--local", "default", "--max-rows-per-second", "1")
	contains(t, s.ok("status", "--local"), "1 worker", "1 rows/s (set by `limit`)")
	var content strings.Builder
	content.WriteString("user_id,plan\n")
	for i := range 1000 {
		fmt.Fprintf(&content, "k%d,gold\n", i)
	}
	eventually(t, "the worker knows the limit", func() bool {
		s.ok("limit", "--local", "default", "--max-jobs", "5")
		return s.status().Pools[0].Slots == 5
	})
	s.write(profiles+"slow.csv", content.String())
	const object = "gs://uploads/profiles/slow.csv"
	var job *ledger.Job
	reaches := func(state ledger.State) {
		t.Helper()
		eventually(t, "the job is "+string(state), func() bool {
			jobs := s.jobs("jobs", "--local", "--object", object, "--state", string(state))
			if len(jobs) == 1 {
				job = jobs[0]
			}
			return len(jobs) == 1
		})
	}
	reaches(ledger.Running)
	equal(t, s.status().Running[0].ID, job.ID)

	equal(t, s.ok("pause", "--local", "profiles"), "Paused profiles.\n")
	reaches(ledger.Queued)
	equal(t, job.Attempts, 0)
	contains(t, s.ok("job", "--local", job.ID), "Waiting for", "--local resume profiles`")
	contains(t, s.ok("status", "--local"), "profiles (paused)")
	_, stderr = s.exits(exitFailure, "submit", "--local", object, "--wait")
	contains(t, stderr, "paused")

	s.ok("resume", "--local", "profiles")
	reaches(ledger.Running)
	s.ok("cancel", "--local", job.ID)
	reaches(ledger.Cancelled)

	s.ok("limit", "--local", "default", "--clear")
	s.ok("retry", "--local", job.ID)
	s.ok("submit", "--local", object, "--wait")
	equal(t, s.row("profiles", "k999"), map[string]string{"profile:plan": "gold"})
	equal(t, dev.stop(syscall.SIGINT), 0)
}

func TestOperatingWithDevStopped(t *testing.T) {
	s := initialised(t)
	s.write(profiles+"bad.csv", "user_id,plan\n,free\n")
	equal(t, len(s.jobs("submit", "--local", "gs://uploads/", "--dry-run")), 2)
	equal(t, s.ok("jobs", "--local", "--json"), "[]\n")
	_, stderr := s.exits(0, "submit", "--local", "gs://uploads/")
	contains(t, stderr, "Queued 2 jobs", "No worker is running")
	_, stderr = s.exits(exitFailure, "submit", "--local", "gs://uploads/", "--wait")
	contains(t, stderr, "no worker to wait for")

	s.ok("pause", "--local", "default")
	_, stderr = s.exits(exitFailure, "dev", "--once")
	contains(t, stderr, "2 jobs cannot run")
	contains(t, s.ok("resume", "--local", "profiles"), "stays paused")
	s.ok("resume", "--local", "default")
	s.exits(exitFailure, "dev", "--once")
	equal(t, s.status().Pipelines[0].Failed, 1)

	stdout, stderr := s.exits(0, "jobs", "--local", "--limit", "1", "--json")
	_, cursor, _ := strings.Cut(strings.TrimSpace(stderr), "--after ")
	first, rest := decoded[[]*ledger.Job](t, stdout), s.jobs("jobs", "--local", "--after", cursor)
	equal(t, append(first, rest...), s.jobs("jobs", "--local"))

	retried := s.jobs("retry", "--local", "--pipeline", "profiles")
	equal(t, len(retried), 1)
	done := s.jobs("jobs", "--local", "--state", "done")[0]
	stdout, stderr = s.exits(exitFailure, "cancel", "--local", done.ID, retried[0].ID)
	contains(t, stderr, done.ID+" has already ended")
	contains(t, stdout, "cancelled  "+retried[0].ID)
	equal(t, s.ok("retry", "--local", "--state", "failed", "--json"), "[]\n")
}

func TestWatchAndDashboardRunUntilInterrupted(t *testing.T) {
	s := initialised(t)
	watch := s.start("status", "--local", "--watch", "--json")
	watch.prints(`"paused":false`)
	s.ok("dev", "--once")
	equal(t, len(decoded[operate.Status](t, watch.prints(`(?m)^\{.*newest_loaded.*\}$`)).Pools), 1)

	ui := s.start("ui", "--local", "--listen", "127.0.0.1:0")
	code, _ := fetch(t, ui.prints(`Dashboard: (\S+)\n`))
	equal(t, code, http.StatusOK)
	equal(t, []int{watch.stop(syscall.SIGINT), ui.stop(syscall.SIGINT)}, []int{0, 0})
}
