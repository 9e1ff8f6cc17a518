package prometheus_test

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/operate"
	"github.com/jaguchi/jaguchi/internal/testenv"
	"github.com/jaguchi/jaguchi/internal/worker"
)

// The ceiling keeps the job writing until a probe read has been timed.
const settings = `
project: test-project
subscription: jobs
state: {instance: serving, table: state, files: "gs://files/state"}
pools:
  default: {max_read_latency: 10s, max_rows_per_second: 20}
pipelines:
  profiles:
    match: gs://uploads/*.csv
    to: {instance: serving, table: users, family: profile}
`

type fleet struct {
	*testenv.Env
	operator *operate.Operator
	registry *prometheus.Registry
}

// startWorker returns once the worker is ready.
func startWorker(t *testing.T) fleet {
	t.Helper()
	cfg, err := config.Parse([]byte(settings), t.TempDir())
	testenv.Must(t, err)
	f := fleet{Env: testenv.Start(t), registry: prometheus.NewRegistry()}
	f.CreateBucket("uploads")
	f.CreateBucket("files")
	f.CreateQueue("jobs")
	f.CreateTable("serving", "users", "profile")
	f.CreateTable("serving", "state", ledger.Families()...)
	f.operator, err = operate.New(cfg, f.Clients)
	testenv.Must(t, err)
	w, err := worker.New(worker.Options{Config: cfg, Clients: f.Clients, Metrics: f.registry, ScratchDir: t.TempDir()})
	testenv.Must(t, err)
	stopped := make(chan error)
	go func() { stopped <- w.Run(t.Context()) }()
	t.Cleanup(func() { testenv.Must(t, <-stopped) })
	eventually(t, "the worker is ready", w.Ready)
	return f
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for !holds() {
		select {
		case <-ctx.Done():
			t.Fatalf("gave up waiting until %s", what)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// metric is what a scrape says of one name.
type metric struct {
	kind   string
	labels []string
	// matchers are the label="value" pairs of its series.
	matchers []string
}

func (f fleet) scrape(t *testing.T) map[string]metric {
	t.Helper()
	families, err := f.registry.Gather()
	testenv.Must(t, err)
	metrics := map[string]metric{}
	for _, family := range families {
		m := metric{kind: strings.ToLower(family.GetType().String())}
		for i, series := range family.Metric {
			for _, label := range series.Label {
				if m.matchers = append(m.matchers, fmt.Sprintf("%s=%q", label.GetName(), label.GetValue())); i == 0 {
					m.labels = append(m.labels, label.GetName())
				}
			}
		}
		metrics[family.GetName()] = m
	}
	return metrics
}

// A counter that first appears at 1 shows no increase, so what the rules use
// must be there before any job.
func TestANewWorkerExposesWhatTheRulesUse(t *testing.T) {
	metrics := startWorker(t).scrape(t)
	selector := regexp.MustCompile(`(?:by \(namespace(?:, (\w+))?\) [(a-z]*\()?(jaguchi_\w+)(?:\{(.*?)\})?`)
	for _, r := range rules(t) {
		uses := selector.FindAllStringSubmatch(r.Expr, -1)
		if uses == nil {
			t.Errorf("%s uses no metric", r.Alert)
		}
		for _, use := range uses {
			label, name, matcher := use[1], use[2], use[3]
			m, exposed := metrics[name]
			if !exposed || label != "" && !slices.Contains(m.labels, label) || matcher != "" && !slices.Contains(m.matchers, matcher) {
				t.Errorf("%s uses %s, but a worker has %+v", r.Alert, use[0], m)
			}
		}
	}
}

func TestTheManualListsEveryMetric(t *testing.T) {
	f := startWorker(t)
	file := "rowkey,name\n"
	for i := range 5000 {
		file += fmt.Sprintf("u%d,Aki\n", i)
	}
	object := f.Upload("gs://uploads/users.csv", []byte(file))
	_, err := f.operator.Submit(t.Context(), object.URL(), operate.SubmitOptions{})
	testenv.Must(t, err)
	exposes := func(name string) func() bool { return func() bool { return f.scrape(t)[name].kind != "" } }
	eventually(t, "a probe read is timed", exposes("jaguchi_probe_read_seconds"))
	_, err = f.operator.Limit(t.Context(), config.DefaultPool, ledger.Limit{MaxRowsPerSecond: 1e6}, false)
	testenv.Must(t, err)
	eventually(t, "the job is done", exposes("jaguchi_upload_to_done_seconds"))

	text, metrics := read(t, manual), f.scrape(t)
	for name, m := range metrics {
		if row := fmt.Sprintf("| `%s` | %s | %s |", name, m.kind, strings.Join(m.labels, ", ")); !strings.Contains(text, strings.Replace(row, "|  |", "| |", 1)) {
			t.Errorf("the manual has no row that starts %s", row)
		}
	}
	for _, name := range regexp.MustCompile("`(jaguchi_\\w+)`").FindAllStringSubmatch(text, -1) {
		if _, exposed := metrics[name[1]]; !exposed {
			t.Errorf("the manual names %s, which a worker does not expose", name[1])
		}
	}
}
