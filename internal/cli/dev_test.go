package cli

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"cloud.google.com/go/bigtable"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/local"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

const profiles = "buckets/uploads/profiles/"

func TestSegmentsExampleLoadsOnce(t *testing.T) {
	s := copyOfExample(t, "segments")
	jobs := s.jobs("dev", "--once")
	equal(t, len(jobs), 13)
	for _, job := range jobs {
		if job.State != ledger.Done || job.Rows == 0 || job.Written != job.Rows {
			t.Errorf("%s is %s, with %d of %d rows written", job.Object, job.State, job.Written, job.Rows)
		}
	}
	before := s.ok("jobs", "--local", "--json")

	stdout, stderr := s.exits(0, "dev", "--once", "--json")
	equal(t, stdout, "[]\n")
	contains(t, stderr, "Nothing new")
	equal(t, s.ok("jobs", "--local", "--json"), before)
	// The score of 16 for news is below the query's threshold.
	equal(t, s.row("segments", "u0007"), map[string]string{
		"profile:plan": "free", "profile:region": "kyushu", "seg:anime": "29", "seg:drama": "59", "seg:sports": "52",
	})
}

func TestAudiencesExampleRemovesWhoLeft(t *testing.T) {
	s := copyOfExample(t, "audiences")
	s.ok("dev", "--once")
	equal(t, s.row("audiences", "u0007"), map[string]string{"audience:news": "1", "audience:sports": "1"})

	const list = "buckets/acme-uploads/lists/sports.txt"
	s.edit(list, "u0007\n", "")
	contains(t, s.ok("preview", "--local", "audiences", s.path(list)), "0 added, 0 changed, 1 removed, 19 unchanged")
	contains(t, s.ok("dev", "--once"), "19 rows, 0 written, 1 removed")
	equal(t, s.row("audiences", "u0007"), map[string]string{"audience:news": "1"})
}

func TestTalkExampleExportsThroughTheModel(t *testing.T) {
	s := copyOfExample(t, "talk")
	contains(t, s.ok("preview", "segments", s.path("buckets/acme-uploads/segments/sports/monday.csv"), "--sql"), "EXPORT DATA")
	stdout, stderr := s.exits(0, "dev", "--once")
	equal(t, strings.Count(stdout, "done "), 3)
	contains(t, stderr, "model of BigQuery")
	row := s.row("segments", "u001")
	equal(t, []string{row["seg:sports"], row["seg:drama"]}, []string{"87", "34"})
	job := s.jobs("jobs", "--local", "--pipeline", "frequency")[0]
	contains(t, s.ok("job", "--local", job.ID), "BIGQUERY JOB", job.Steps[0].ID)
}

func TestInitWritesAWorkingProjectAndReplacesNothing(t *testing.T) {
	s := initialised(t)
	contains(t, s.ok("dev", "--once"), "done", "gs://uploads/profiles/users.csv", "3 rows")
	equal(t, s.row("profiles", "007"), map[string]string{"profile:plan": "premium", "profile:region": "kanto"})

	s.write("jaguchi.yaml", "mine")
	_, stderr := s.exits(exitFailure, "init", s.dir)
	contains(t, stderr, "nothing was written")
	content, err := os.ReadFile(s.path("jaguchi.yaml"))
	must(t, err)
	equal(t, string(content), "mine")
}

func TestBadFileFailsWithItsLineAndWritesNothing(t *testing.T) {
	s := initialised(t)
	s.write(profiles+"bad.csv", "user_id,plan\nfine,free\n,free\n")
	_, stderr := s.exits(exitFailure, "preview", "profiles", s.path(profiles+"bad.csv"))
	contains(t, stderr, "bad.csv, line 3")
	if exists(s.path(local.StateDir)) {
		t.Error("preview of a path started the local services")
	}

	stdout, stderr := s.exits(exitFailure, "dev", "--once")
	contains(t, stdout, "bad.csv, line 3", "is empty", "users.csv  3 rows")
	id := s.jobs("jobs", "--local", "--state", "failed")[0].ID
	contains(t, stderr, "`jaguchi -c "+s.path("jaguchi.yaml")+" --local job "+id+"`")
	contains(t, s.ok("job", "--local", id[:8]), "First bad rows", "line 3", "Timeline")
	s.exits(exitFailure, "get", "--local", "profiles", "fine")

	s.write(profiles+"bad.csv", "user_id,plan\nfine,free\n")
	s.ok("dev", "--once")
	equal(t, s.row("profiles", "fine"), map[string]string{"profile:plan": "free"})
}

func TestKilledDevLosesNothing(t *testing.T) {
	const files, rows = 4, 500
	s := initialised(t)
	s.ok("dev", "--once")
	want := s.table()
	for file := range files {
		content := "user_id,n\n"
		for row := range rows {
			key := fmt.Sprintf("%d-%d", file, row)
			content += fmt.Sprintf("%s,%d\n", key, row)
			want[key] = map[string]string{"profile:n": fmt.Sprint(row)}
		}
		s.write(fmt.Sprintf("%s%d.csv", profiles, file), content)
	}
	s.ok("limit", "--local", "default", "--max-rows-per-second", "20")
	dev := s.start("dev", "--listen", "127.0.0.1:0")
	dev.prints("Watching")
	eventually(t, "some jobs are part written and one waits", func() bool {
		running := s.jobs("jobs", "--local", "--state", "running")
		return len(running) == 3 && running[0].Written > 0
	})
	dev.stop(syscall.SIGKILL)
	equal(t, len(s.jobs("jobs", "--local", "--state", "running,queued")), files)

	s.ok("limit", "--local", "default", "--clear")
	equal(t, len(s.jobs("dev", "--once")), files)
	equal(t, s.table(), want)
}

// table reads all that the starter project has loaded.
func (s *sandbox) table() testenv.Rows {
	cfg, err := config.Load(s.path("jaguchi.yaml"))
	must(s.t, err)
	services, err := local.Open(s.t.Context(), cfg, local.Options{})
	must(s.t, err)
	defer services.Close()
	client, err := services.Clients.Bigtable("serving", "")
	must(s.t, err)
	rows := testenv.Rows{}
	must(s.t, client.Open("users").ReadRows(s.t.Context(), bigtable.InfiniteRange(""), func(row bigtable.Row) bool {
		rows[row.Key()] = map[string]string{}
		for _, cell := range row["profile"] {
			rows[row.Key()][cell.Column] = string(cell.Value)
		}
		return true
	}))
	return rows
}
