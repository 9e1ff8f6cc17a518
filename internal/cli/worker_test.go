package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/local"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

// secret is in every row that a worker is given.
const secret = "s3cret"

// onEmulators returns the starter project, aimed at emulators that lack only the state table.
func onEmulators(t *testing.T) (*sandbox, *testenv.Env) {
	s := initialised(t)
	s.edit("jaguchi.yaml", "my-project", testenv.Project)
	env := testenv.Start(t)
	env.CreateQueue("jaguchi-jobs")
	env.CreateBucket("uploads")
	env.CreateBucket("my-jaguchi-files")
	env.CreateTable("serving", "users", "profile")
	s.env = env.Endpoints.Environ()
	return s, env
}

// loadGoodAndBad has a worker end one job each way.
func loadGoodAndBad(s *sandbox, env *testenv.Env) (good, bad *ledger.Job) {
	env.Upload("gs://uploads/profiles/good.csv", []byte("user_id,plan\n"+secret+","+secret+"\n"))
	env.Upload("gs://uploads/profiles/bad.csv", []byte("user_id,plan\n"+secret+",a"+secret+"\n"+secret+",b"+secret+"\n"))
	stdout, _ := s.exits(exitFailure, "submit", "gs://uploads/", "--wait", "--json")
	jobs := decoded[[]*ledger.Job](s.t, stdout)
	if good, bad = jobs[0], jobs[1]; good.State == ledger.Failed {
		good, bad = bad, good
	}
	equal(s.t, []ledger.State{good.State, bad.State}, []ledger.State{ledger.Done, ledger.Failed})
	contains(s.t, bad.Error, secret)
	return good, bad
}

func fetch(t *testing.T, url string) (code int, body string) {
	t.Helper()
	response, err := http.Get(url)
	must(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(content)
}

type logLine struct {
	Time                          time.Time
	Severity, Message, Job, Error string
}

func logLines(t *testing.T, text string) (lines []logLine) {
	t.Helper()
	for raw := range strings.Lines(text) {
		line := decoded[logLine](t, raw)
		if line.Time.IsZero() || line.Message == "" || !slices.Contains([]string{"INFO", "WARNING", "ERROR"}, line.Severity) {
			t.Errorf("Cloud Logging would misread %s", raw)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestWorkerServesProbesAndLogsNoRows(t *testing.T) {
	s, env := onEmulators(t)
	env.CreateTable("serving", "jaguchi_state", ledger.Families()...)
	worker := s.start("worker", "--listen", "127.0.0.1:0")
	server := "http://" + worker.prints(`"address":"([^"]+)"`)
	good, bad := loadGoodAndBad(s, env)
	worker.prints(`(?s)job done.*job failed|job failed.*job done`)

	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/metrics": 200, "/": 404, "/api/status": 404, "/debug/pprof/": 404, "/debug/vars": 404} {
		if code, _ := fetch(t, server+path); code != want {
			t.Errorf("%s answered %d, want %d", path, code, want)
		}
	}
	_, metrics := fetch(t, server+"/metrics")
	contains(t, metrics, `jaguchi_jobs_finished_total{pipeline="profiles",state="done"} 1`, `jaguchi_rows_written_total{pool="default"} 1`)
	equal(t, worker.stop(syscall.SIGTERM), 0)

	equal(t, worker.stdout.String(), "")
	lastWord := map[string]string{}
	for _, line := range logLines(t, worker.stderr.String()) {
		lastWord[line.Job] = line.Severity + " " + line.Message
	}
	equal(t, []string{lastWord[good.ID], lastWord[bad.ID]}, []string{"INFO job done", "ERROR job failed"})
	if strings.Contains(worker.stderr.String()+metrics, secret) {
		t.Error("a row reached the logs or the metrics")
	}
}

func TestWorkerIsAliveButNotReadyWithoutItsServices(t *testing.T) {
	worker := initialised(t).start("worker", "--listen", "127.0.0.1:0")
	server := "http://" + worker.prints(`"address":"([^"]+)"`)
	alive, _ := fetch(t, server+"/healthz")
	ready, _ := fetch(t, server+"/readyz")
	equal(t, []int{alive, ready, worker.stop(syscall.SIGTERM)}, []int{http.StatusOK, http.StatusServiceUnavailable, 0})
}

func TestMissingStateTableIsExplainedAndSetUp(t *testing.T) {
	s, _ := onEmulators(t)
	_, stderr := s.exits(exitFailure, "worker")
	lines := logLines(t, stderr)
	contains(t, lines[len(lines)-1].Error, "jaguchi setup")
	stdout, _ := s.exits(exitFailure, "doctor")
	contains(t, stdout, "fix: jaguchi setup")
	s.write(local.StateDir+"/.gitignore", "*")
	_, stderr = s.exits(exitFailure, "status")
	contains(t, stderr, "`jaguchi setup`", "add --local")

	contains(t, s.ok("setup"), "is now set up")
	contains(t, s.ok("setup"), "was already set up")
	contains(t, s.ok("status"), "0 workers")
}

func TestTracesFollowTheStandardVariables(t *testing.T) {
	for name, c := range map[string]struct {
		endpoint string
		other    string
		traced   bool
	}{
		"endpoint":    {"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_SERVICE_NAME=loader", true},
		"disabled":    {"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_SDK_DISABLED=true", false},
		"no exporter": {"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_TRACES_EXPORTER=none", false},
		"only logs":   {"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", "OTEL_SERVICE_NAME=loader", false},
	} {
		t.Run(name, func(t *testing.T) {
			s, env := onEmulators(t)
			env.CreateTable("serving", "jaguchi_state", ledger.Families()...)
			var received output
			collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&received, r.Body) }))
			defer collector.Close()
			s.env = append(s.env, c.endpoint+"="+collector.URL, c.other, "OTEL_BSP_SCHEDULE_DELAY=10")
			worker := s.start("worker")
			good, bad := loadGoodAndBad(s, env)
			// Protocol buffers keep strings as they are.
			traced := func() bool {
				return strings.Contains(received.String(), good.ID) && strings.Contains(received.String(), bad.ID)
			}
			if c.traced {
				eventually(t, "both jobs are traced", traced)
				contains(t, received.String(), "loader", "jaguchi.outcome")
			}
			equal(t, worker.stop(syscall.SIGTERM), 0)
			equal(t, received.String() != "", c.traced)
			if strings.Contains(received.String(), secret) {
				t.Error("a row reached a trace")
			}
		})
	}
}
