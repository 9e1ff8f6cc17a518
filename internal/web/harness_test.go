package web_test

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/operate"
	"github.com/jaguchi/jaguchi/internal/testenv"
	"github.com/jaguchi/jaguchi/internal/upload"
	"github.com/jaguchi/jaguchi/internal/web"
	"github.com/jaguchi/jaguchi/internal/worker"
)

// The table lacks the family of the pipeline "scores", whose jobs therefore fail.
const settings = `
project: test-project
subscription: jobs
state: {instance: serving, table: state, files: "gs://acme-jaguchi/state"}
pipelines:
  profiles:
    match: gs://acme-uploads/profiles/**/*.csv
    key: user_id
    to: {instance: serving, table: users, family: profile}
  segments:
    match: gs://acme-uploads/segments/{segment}/*.csv
    key: user_id
    to: {instance: serving, table: users, family: seg, qualifiers: {score: "{segment}"}}
  scores:
    match: gs://acme-uploads/scores/*.csv
    key: user_id
    to: {instance: serving, table: users, family: score}
`

const bucket = "gs://acme-uploads/"

// site is a deployment on the emulators, with its dashboard.
type site struct {
	*testenv.Env
	t        testing.TB
	operator *operate.Operator
	address  string
	// stopDashboard returns once the port is closed.
	stopDashboard func()
}

func newSite(t testing.TB, bigtableOptions ...grpc.ServerOption) *site {
	t.Helper()
	cfg, err := config.Parse([]byte(settings), t.TempDir())
	testenv.Must(t, err)
	s := &site{Env: testenv.Start(t, bigtableOptions...), t: t}
	s.CreateBucket("acme-uploads")
	s.CreateBucket("acme-jaguchi")
	s.CreateQueue("jobs")
	s.CreateTable("serving", "users", "profile", "seg")
	s.CreateTable("serving", "state", ledger.Families()...)
	s.operator, err = operate.New(cfg, s.Clients)
	testenv.Must(t, err)
	s.startDashboard("127.0.0.1:0")
	return s
}

func (s *site) startDashboard(address string) {
	listener, err := web.Listen(address)
	testenv.Must(s.t, err)
	s.address = listener.Addr().String()
	s.stopDashboard = s.background(func(ctx context.Context) error { return web.Serve(ctx, listener, s.operator) })
}

func (s *site) startWorker() {
	w, err := worker.New(worker.Options{Config: s.operator.Config, Clients: s.Clients, ScratchDir: s.t.TempDir()})
	testenv.Must(s.t, err)
	s.background(w.Run)
}

func (s *site) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			s.t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	s.t.Cleanup(stop)
	return stop
}

// load uploads a file and queues its job.
func (s *site) load(name string, content []byte) *ledger.Job {
	s.t.Helper()
	s.Upload(bucket+name, content)
	submission, err := s.operator.Submit(s.t.Context(), bucket+name, operate.SubmitOptions{})
	testenv.Must(s.t, err)
	return submission.Queued[0]
}

// record adds a job that ended in the given state, with no upload behind it.
func (s *site) record(name string, state ledger.State) *ledger.Job {
	s.t.Helper()
	job := upload.Jobs(s.operator.Config, objectNamed(name), "")[0]
	job.Finish(state, "")
	job, _, err := s.operator.Ledger.Record(s.t.Context(), job)
	testenv.Must(s.t, err)
	return job
}

func objectNamed(name string) blob.Object {
	return blob.Object{Ref: blob.Ref{Bucket: "acme-uploads", Name: name, Generation: 1}, Created: time.Now()}
}

func (s *site) job(id string) *ledger.Job {
	s.t.Helper()
	job, err := s.operator.Ledger.Job(s.t.Context(), id)
	testenv.Must(s.t, err)
	return job
}

func users(rows int) []byte {
	file := bytes.NewBufferString("user_id,score\n")
	for i := range rows {
		fmt.Fprintf(file, "u%07d,%d\n", i, i%100)
	}
	return file.Bytes()
}
