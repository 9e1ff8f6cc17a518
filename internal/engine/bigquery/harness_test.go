package bigquery

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/local/folder"
	"github.com/jaguchi/jaguchi/internal/scratch"
	"github.com/jaguchi/jaguchi/internal/sim/simbq"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

var (
	must       = testenv.Must
	uploadedAt = time.Date(2026, 3, 4, 5, 6, 7, 8_900_000, time.UTC)
	errTooMany = fault.Permanentf("too many bad rows")
)

const (
	location = "asia-northeast1"
	twoUsers = "rowkey,score\na,1\nb,2\n"
)

func testConfig() *config.Config {
	return &config.Config{
		Project:  testenv.Project,
		State:    config.State{Files: "gs://state/files"},
		BigQuery: config.BigQuery{Location: location, Dataset: "staging"},
	}
}

// bucketsIn returns a folder as Cloud Storage, as in `jaguchi dev`.
func bucketsIn(t testing.TB, dir string) blob.Store {
	root, err := os.OpenRoot(dir)
	must(t, err)
	t.Cleanup(func() { _ = root.Close() })
	cfg := testConfig()
	cfg.Dir = dir
	return folder.New(cfg, root, slog.New(slog.DiscardHandler))
}

// world is an engine, the model and the emulators.
type world struct {
	*testenv.Env
	t      *testing.T
	model  *simbq.Server
	engine *Engine
	jobs   int
}

func newWorld(t *testing.T, options simbq.Options) *world {
	t.Helper()
	w := &world{Env: testenv.Start(t), t: t}
	w.Buckets = bucketsIn(t, t.TempDir())
	w.restartModel(options)
	return w
}

// restartModel points a new engine at a model that knows no job or table.
func (w *world) restartModel(options simbq.Options) {
	options.Store, options.Clients, options.Dir = w.Buckets, w.Clients, w.t.TempDir()
	model, err := simbq.Start(options)
	must(w.t, err)
	clients := &cloud.Clients{Project: w.Project, Endpoints: w.Endpoints, Buckets: w.Buckets}
	clients.Endpoints.BigQuery, clients.Endpoints.BigQueryStorage = model.Addr, model.StorageAddr
	w.t.Cleanup(func() { must(w.t, errors.Join(clients.Close(), model.Close())) })
	w.model, w.engine = model, New(clients, testConfig())
}

// testJob plays the worker's part: it keeps the steps between attempts.
type testJob struct {
	t        testing.TB
	id       string
	pipeline *config.Pipeline
	captures config.Captures
	name     string
	content  []byte
	families cells.Families

	mu        sync.Mutex
	steps     []engine.Step
	pressures []string
	rejects   []engine.BadRow // of the latest attempt
	opened    int
}

func newJob(t testing.TB, id, csv string) *testJob {
	return &testJob{
		t: t, id: id, name: "upload.csv", content: []byte(csv), families: cells.Families{"f": 0},
		pipeline: &config.Pipeline{Name: "Users", Engine: config.EngineExport, Key: "rowkey", Timeout: time.Hour, To: config.Destination{
			Instance: "serving", Table: id, AppProfile: "batch", Family: "f", Encoding: config.EncodingText, Nulls: config.NullsEmpty,
		}},
	}
}

// newJob returns a job with a table of its own.
func (w *world) newJob(csv string) *testJob {
	w.jobs++
	j := newJob(w.t, fmt.Sprint("job-", w.jobs), csv)
	w.CreateTable("serving", j.id, "f", "g", "cause")
	return j
}

func (j *testJob) attempt() *Job {
	dir, err := scratch.New(j.t.TempDir(), scratch.DefaultLimit)
	must(j.t, err)
	j.rejects = nil
	job := &Job{ID: j.id, Steps: slices.Clone(j.steps), Record: j.record, Request: engine.Request{
		Pipeline: j.pipeline, Captures: j.captures, Scratch: dir,
		Reject: func(row engine.BadRow) error {
			if j.rejects = append(j.rejects, row); len(j.rejects) > j.pipeline.MaxBadRows {
				return errTooMany
			}
			return nil
		},
	}}
	job.Pressure = func(reason string) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.pressures = append(j.pressures, reason)
	}
	if j.pipeline.Input.Files != config.FilesNone {
		job.Files = []engine.File{{Name: j.name, Size: int64(len(j.content)), Open: func(context.Context) (io.ReadCloser, error) {
			j.opened++
			return io.NopCloser(bytes.NewReader(j.content)), nil
		}}}
	}
	return job
}

func (j *testJob) record(_ context.Context, step engine.Step) error {
	for i, other := range j.steps {
		if other.ID == step.ID {
			j.steps[i] = step
			return nil
		} else if other.State == engine.StepRunning {
			j.t.Errorf("step %s was recorded while %s was running", step.ID, other.ID)
		}
	}
	j.steps = append(j.steps, step)
	return nil
}

// wantSteps takes each step's name, try and state, such as "stage-1 done".
func (j *testJob) wantSteps(want ...string) {
	j.t.Helper()
	var got []string
	for _, step := range j.steps {
		got = append(got, strings.TrimPrefix(step.ID, "jaguchi-"+j.id+"-")+" "+string(step.State))
	}
	if !slices.Equal(got, want) {
		j.t.Errorf("steps are %q, want %q", got, want)
	}
}

func (j *testJob) plan(result engine.Result) (*cells.Plan, error) {
	plan, err := cells.Compile(result.Schema(), j.pipeline, j.captures, uploadedAt)
	if err != nil {
		return nil, err
	}
	return plan, plan.Fit(j.pipeline.To.Table, j.families, uploadedAt)
}

// outcome is what an engine makes of an upload.
type outcome struct {
	// Cells maps a key, a column and a timestamp to the value there.
	Cells map[string]string
	// Bad has the key of each bad row, in order.
	Bad  []string
	Good int
}

func cellID(key, column string, micros int64) string {
	return fmt.Sprintf("%q %q %d", key, column, micros)
}

// export is one attempt by the export engine.
func (j *testJob) export(ctx context.Context, e *Engine) (outcome, error) {
	staged, err := e.Stage(ctx, j.attempt())
	if err != nil {
		return outcome{}, err
	}
	plan, err := j.plan(staged)
	if err != nil {
		return outcome{}, err
	}
	good, _, err := staged.Check(ctx, plan)
	if err == nil {
		err = staged.Export(ctx, plan)
	}
	if err != nil {
		return outcome{}, err
	}
	out := outcome{Cells: map[string]string{}, Good: int(good)}
	for _, row := range j.rejects {
		out.Bad = append(out.Bad, row.Key)
	}
	slices.Sort(out.Bad)
	client, err := e.clients.Bigtable(j.pipeline.To.Instance, j.pipeline.To.AppProfile)
	must(j.t, err)
	return out, client.Open(j.pipeline.To.Table).ReadRows(ctx, bigtable.InfiniteRange(""), func(row bigtable.Row) bool {
		for _, items := range row {
			for _, item := range items {
				out.Cells[cellID(item.Row, item.Column, int64(item.Timestamp))] = string(item.Value)
			}
		}
		return true
	})
}

// stream is one attempt by the bigquery engine.
func (j *testJob) stream(ctx context.Context, e *Engine) (outcome, error) {
	staged, err := e.Stage(ctx, j.attempt())
	if err != nil {
		return outcome{}, err
	}
	return j.collect(ctx, staged)
}

// local is one attempt by the duckdb engine.
func (j *testJob) local(ctx context.Context) (outcome, error) {
	result, err := duckdb.Query(ctx, j.attempt().Request)
	if err != nil {
		return outcome{}, err
	}
	return j.collect(ctx, result)
}

// collect applies the rules of package cells to a result.
func (j *testJob) collect(ctx context.Context, result engine.Result) (outcome, error) {
	defer result.Close()
	plan, err := j.plan(result)
	if err != nil {
		return outcome{}, err
	}
	out, groups := outcome{Cells: map[string]string{}}, map[string][]cells.Row{}
	err = result.Read(ctx, plan, func(batch *cells.Batch) error {
		for i := range batch.Rows {
			if row, err := plan.AppendRow(nil, batch, i); err != nil {
				key := plan.KeyOf(nil, batch, i)
				out.Bad = append(out.Bad, string(key[:min(len(key), cells.MaxKeyBytes)]))
			} else {
				groups[string(row.Identity())] = append(groups[string(row.Identity())], row)
			}
		}
		return nil
	})
	for _, rows := range groups {
		key, micros, values := rows[0].Open(plan)
		if slices.ContainsFunc(rows, func(row cells.Row) bool { _, err := plan.Merge(rows[0], row); return err != nil }) {
			out.Bad = append(out.Bad, slices.Repeat([]string{string(key)}, len(rows))...)
			continue
		}
		out.Good += len(rows)
		for _, column := range plan.Columns {
			var value []byte
			value, values = values.Next()
			out.Cells[cellID(string(key), column.String(), micros)] = string(value)
		}
	}
	slices.Sort(out.Bad)
	return out, err
}

func isStep(name string) func(simbq.Job) bool {
	return func(job simbq.Job) bool { return job.Labels[labelStep] == name }
}

// count returns how many jobs of a step the model has seen.
func (w *world) count(step string) int {
	return len(slices.DeleteFunc(w.model.Jobs(), func(job simbq.Job) bool { return !isStep(step)(job) }))
}

// dieDuring starts an export attempt, and ends it while BigQuery runs a step.
func (w *world) dieDuring(j *testJob, step string) (running simbq.Job, release func()) {
	w.t.Helper()
	release = w.model.Hold(isStep(step))
	ctx, die := context.WithCancel(w.t.Context())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		running, _ = w.model.Await(ctx, func(job simbq.Job) bool { return isStep(step)(job) && job.Ended.IsZero() })
		die()
	})
	_, err := j.export(ctx, w.engine)
	die()
	watcher.Wait()
	if !errors.Is(err, context.Canceled) {
		w.t.Fatalf("the attempt ended with %v", err)
	}
	return running, release
}

func (w *world) awaitEnd(id string) simbq.Job {
	job, err := w.model.Await(w.t.Context(), func(job simbq.Job) bool { return job.ID == id && !job.Ended.IsZero() })
	must(w.t, err)
	return job
}

func wantError(t *testing.T, err error, class fault.Class, text string) {
	t.Helper()
	if err == nil || fault.ClassOf(err) != class || !strings.Contains(err.Error(), text) {
		t.Errorf("got the %s error %v, want a %s one with %q", fault.ClassOf(err), err, class, text)
	}
}
