package operate

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/testenv"
	"github.com/jaguchi/jaguchi/internal/upload"
	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

const settings = `
project: test-project
subscription: jobs
state: {instance: serving, table: state, files: "gs://files/state"}
bigquery: {location: US, dataset: staging}
pools:
  default: {max_jobs: 1}
  exports: {max_jobs: 2}
pipelines:
  profiles: {match: "gs://uploads/profiles/*.csv", to: {instance: serving, table: users, family: p}}
  lists: {match: "gs://uploads/lists/*.csv", mode: snapshot, to: {instance: serving, table: users, family: l}}
  changes: {match: "gs://uploads/changes/*.csv", to: {instance: serving, table: users, family: c, nulls: delete}}
  export:
    match: gs://uploads/export/*.csv
    engine: export
    pool: exports
    to: {instance: serving, table: users, app_profile: low, family: e}
`

var must = testenv.Must

// world is a deployment whose workers the test plays.
type world struct {
	*Operator
	t   testing.TB
	env *testenv.Env
	// rowsRead counts the rows that Bigtable has sent.
	rowsRead atomic.Int64
	uploads  atomic.Int64
}

func newWorld(t testing.TB) *world {
	w := &world{t: t}
	w.env = testenv.Start(t, grpc.StreamInterceptor(func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		return handle(server, countingStream{stream, &w.rowsRead})
	}))
	w.env.CreateTable("serving", "state", ledger.Families()...)
	w.env.CreateQueue("jobs")
	w.env.CreateBucket("uploads")
	cfg, err := config.Parse([]byte(settings), t.TempDir())
	must(t, err)
	w.Operator, err = New(cfg, w.env.Clients)
	must(t, err)
	return w
}

type countingStream struct {
	grpc.ServerStream
	rows *atomic.Int64
}

func (s countingStream) SendMsg(message any) error {
	if response, ok := message.(*bigtablepb.ReadRowsResponse); ok {
		for _, chunk := range response.Chunks {
			if chunk.GetCommitRow() {
				s.rows.Add(1)
			}
		}
	}
	return s.ServerStream.SendMsg(message)
}

// A step is something that a worker does to a job.
type step func(*ledger.Job)

func starts(j *ledger.Job) {
	j.Attempts++
	j.State, j.Owner = ledger.Running, ledger.Owner{Pool: "default", Worker: "w", Token: "t"}
	j.Note("attempt started on w")
}

func exports(j *ledger.Job) {
	j.SetStep(engine.Step{Name: engine.StepExport, ID: "bq1", State: engine.StepRunning})
}

func backsOff(j *ledger.Job) { j.Requeue("attempt failed", "reset", time.Hour) }
func succeeds(j *ledger.Job) { j.Finish(ledger.Done, "") }
func fails(j *ledger.Job)    { j.Finish(ledger.Failed, "line 3") }

func (w *world) newObject(name string) blob.Object {
	n := w.uploads.Add(1)
	return blob.Object{Ref: blob.Ref{Bucket: "uploads", Name: name, Generation: n}, Created: time.Unix(1767225600+n, 0).UTC()}
}

// job records a newer upload than any before, and takes it through the steps.
func (w *world) job(name string, steps ...step) *ledger.Job {
	return w.record(upload.Jobs(w.Config, w.newObject(name), "")[0], steps...)
}

func (w *world) record(job *ledger.Job, steps ...step) *ledger.Job {
	job, _, err := w.Ledger.Record(w.t.Context(), job)
	must(w.t, err)
	return w.advance(job, steps...)
}

func (w *world) advance(job *ledger.Job, steps ...step) *ledger.Job {
	for _, step := range steps {
		var err error
		job, err = w.Ledger.Update(w.t.Context(), job.ID, func(j *ledger.Job) error {
			step(j)
			return nil
		})
		must(w.t, err)
	}
	return job
}

// join adds a worker to the default pool. Its long lease keeps its own reads out of rowsRead.
func (w *world) join(report ledger.Report) *fleet.Pool {
	pool, err := fleet.Join(w.t.Context(), w.Ledger.Table(), fleet.Options{Limit: 1, Info: report.String(), Lease: 24 * time.Hour})
	must(w.t, err)
	w.t.Cleanup(func() { _ = pool.Leave(context.Background()) })
	return pool
}

// published returns the IDs of the jobs that the topic has been sent since the last call.
func (w *world) published() (ids []string) {
	for _, message := range w.env.PubSubServer.Messages() {
		event, err := upload.Parse(message.Data, message.Attributes)
		must(w.t, err)
		ids = append(ids, ledger.NewJob(event.Pipeline, event.Object).ID)
	}
	w.env.PubSubServer.ClearMessages()
	return ids
}

func (w *world) nudged() []string {
	controls, err := w.Ledger.Controls(w.t.Context())
	must(w.t, err)
	return controls.Nudges
}

func idsOf(jobs ...*ledger.Job) (ids []string) {
	for _, job := range jobs {
		ids = append(ids, job.ID)
	}
	return ids
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(PoolStatus{})); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func refused(t *testing.T, err error, why string) {
	t.Helper()
	if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), why) {
		t.Errorf("got %v, want a refusal that says %q", err, why)
	}
}
