package worker_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/pstest"
	"github.com/google/go-cmp/cmp"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/operate"
	"github.com/jaguchi/jaguchi/internal/sim/simbq"
	"github.com/jaguchi/jaguchi/internal/testenv"
	"github.com/jaguchi/jaguchi/internal/worker"
	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

var must = testenv.Must

const (
	stateTable = "jaguchi_state"
	liveTable  = "users"
	topic      = "projects/" + testenv.Project + "/topics/jobs"

	// shortLease is for tests that wait for a lease to end. Users' configs refuse it.
	shortLease = 2 * time.Second
	// patience only turns a hang into a report.
	patience = 2 * time.Minute
)

const commonSettings = `
project: ` + testenv.Project + `
subscription: jobs
lease: 10s
state: {instance: serving, table: ` + stateTable + `, files: "gs://state/files"}
bigquery: {location: US, dataset: staging}
`

// pipeline returns the settings of a pipeline that loads gs://uploads/NAME/
// into the family NAME. Each of extra is one more setting.
func pipeline(name string, extra ...string) string {
	settings := fmt.Sprintf("  %s:\n    match: gs://uploads/%[1]s/**\n    to: {instance: serving, table: %s, app_profile: batch, family: %[1]s}\n", name, liveTable)
	for _, setting := range extra {
		if to, ok := strings.CutPrefix(setting, "to."); ok {
			settings = strings.Replace(settings, "to: {", "to: {"+to+", ", 1)
		} else {
			settings += "    " + setting + "\n"
		}
	}
	return settings
}

// world is the services, as workers and an operator see them.
type world struct {
	*testenv.Env
	*operate.Operator
	t        *testing.T
	bigtable *wiretap
	bigquery *simbq.Server
	// settings is the file that new workers read.
	settings   string
	lastUpload time.Time
}

func newWorld(t *testing.T, maxJobs int, pipelines ...string) *world {
	t.Helper()
	w := &world{t: t, bigtable: newWiretap()}
	w.Env = testenv.Start(t, w.bigtable.options()...)
	store, err := w.Store()
	must(t, err)
	w.bigquery, err = simbq.Start(simbq.Options{Store: store, Clients: w.newClients(), Dir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { must(t, w.bigquery.Close()) })
	w.Endpoints.BigQuery, w.Endpoints.BigQueryStorage = w.bigquery.Addr, w.bigquery.StorageAddr

	w.CreateBucket("uploads")
	w.CreateBucket("state")
	w.CreateQueue("jobs")
	w.CreateTable("serving", liveTable)
	w.CreateTable("serving", stateTable, ledger.Families()...)
	w.configure(maxJobs, pipelines...)
	return w
}

func (w *world) newClients() *cloud.Clients {
	clients := &cloud.Clients{Project: testenv.Project, Endpoints: w.Endpoints}
	w.t.Cleanup(func() { _ = clients.Close() })
	return clients
}

// configure gives new settings to the operator and to workers that start from now on.
func (w *world) configure(maxJobs int, pipelines ...string) {
	w.t.Helper()
	w.settings = filepath.Join(w.t.TempDir(), "jaguchi.yaml")
	text := fmt.Sprintf("%spools: {default: {max_jobs: %d}, other: {max_jobs: 1}}\npipelines:\n%s", commonSettings, maxJobs, strings.Join(pipelines, ""))
	must(w.t, os.WriteFile(w.settings, []byte(text), 0o600))
	cfg, err := config.Load(w.settings)
	must(w.t, err)
	w.Operator, err = operate.New(cfg, w.Env.Clients)
	must(w.t, err)

	admin, err := w.BigtableAdmin("serving")
	must(w.t, err)
	info, err := admin.TableInfo(w.t.Context(), liveTable)
	must(w.t, err)
	for name := range cfg.Pipelines {
		if !slices.Contains(info.Families, name) {
			must(w.t, admin.CreateColumnFamily(w.t.Context(), liveTable, name))
		}
	}
}

func withShortLease(o *worker.Options) { o.Config.Lease = shortLease }

// startWorker runs a worker in this process, until stop is called or the test ends.
func (w *world) startWorker(adjust ...func(*worker.Options)) (stop func()) {
	w.t.Helper()
	cfg, err := config.Load(w.settings)
	must(w.t, err)
	options := worker.Options{
		Config: cfg, Clients: w.newClients(), ScratchDir: w.t.TempDir(), FirstBackoff: 10 * time.Millisecond,
		Logger: slog.New(slog.NewTextHandler(w.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	for _, change := range adjust {
		change(&options)
	}
	replica, err := worker.New(options)
	must(w.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- replica.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		must(w.t, <-ended)
	})
	w.t.Cleanup(stop)
	return stop
}

// put stores an upload, with no message. Each has a millisecond to itself, so
// the timestamp of a cell tells which upload wrote it.
func (w *world) put(name, content string) blob.Object {
	w.t.Helper()
	for {
		object := w.Upload("gs://uploads/"+name, []byte(content))
		if created := object.Created.Truncate(time.Millisecond); created.After(w.lastUpload) {
			w.lastUpload = created
			return object
		}
	}
}

// notify sends Cloud Storage's own notification of an upload.
func (w *world) notify(object blob.Object) (messageID string) {
	return w.PubSubServer.Publish(topic, nil, map[string]string{
		"eventType": "OBJECT_FINALIZE", "bucketId": object.Bucket, "objectId": object.Name,
		"objectGeneration": fmt.Sprint(object.Generation), "eventTime": object.Created.Format(time.RFC3339Nano),
	})
}

func (w *world) upload(name, content string) blob.Object {
	w.t.Helper()
	object := w.put(name, content)
	w.notify(object)
	return object
}

// idOf returns the ID of the job that the pipeline named by an upload's folder makes of it.
func idOf(object blob.Object) string {
	name, _, _ := strings.Cut(object.Name, "/")
	return ledger.NewJob(name, object).ID
}

// until waits for a condition, and looks again each time a worker writes to Bigtable or polls it.
func (w *world) until(what string, holds func() bool) {
	w.t.Helper()
	timeout := time.After(patience)
	for {
		activity := w.bigtable.nextActivity()
		if holds() {
			return
		}
		select {
		case <-activity:
		case <-timeout:
			w.t.Fatalf("gave up waiting until %s; unfinished jobs:\n%s", what, w.bigtable.describeUnfinished())
		}
	}
}

// await returns an upload's job once it passes a test.
func (w *world) await(object blob.Object, what string, passes func(*ledger.Job) bool) (job *ledger.Job) {
	w.t.Helper()
	w.until(object.Name+" is "+what, func() bool {
		job = w.bigtable.job(idOf(object))
		return job != nil && passes(job)
	})
	return job
}

func (w *world) awaitRecorded(object blob.Object) *ledger.Job {
	w.t.Helper()
	return w.await(object, "recorded", func(*ledger.Job) bool { return true })
}

// expect waits for an upload's job to end, which it must in the given state.
func (w *world) expect(object blob.Object, state ledger.State) *ledger.Job {
	w.t.Helper()
	job := w.await(object, "final", func(j *ledger.Job) bool { return j.State.Final() })
	if job.State != state {
		w.t.Fatalf("want %s, got %s", state, describe(job))
	}
	return job
}

func describe(job *ledger.Job) string {
	text := fmt.Sprintf("%s %s, attempts %d, holder %s\n", job.State, job.Object, job.Attempts, job.Holder)
	for _, event := range job.Timeline {
		text += fmt.Sprintf("  %s %s\n", event.At.Format("15:04:05.000"), event.Text)
	}
	return text
}

func (w *world) awaitAllAcked() {
	w.t.Helper()
	w.until("every message is acknowledged", func() bool {
		return !slices.ContainsFunc(w.PubSubServer.Messages(), func(m *pstest.Message) bool { return m.Acks == 0 })
	})
}

func (w *world) pool() fleet.View {
	view, err := fleet.Inspect(w.t.Context(), w.Ledger.Table(), config.DefaultPool)
	must(w.t, err)
	return view
}

// awaitRenewals lets time pass, by the workers' own measure: until each has renewed its lease n times.
func (w *world) awaitRenewals(n int) {
	w.t.Helper()
	for range n {
		since := time.Now()
		w.until("every worker has renewed its lease", func() bool {
			members := w.pool().Members
			return len(members) > 0 && !slices.ContainsFunc(members, func(m fleet.MemberView) bool { return m.Seen.Before(since) })
		})
	}
}

func (w *world) expectTable(want testenv.Rows) {
	w.t.Helper()
	if diff := cmp.Diff(want, w.ReadTable("serving", liveTable)); diff != "" {
		w.t.Fatalf("table (-want +got):\n%.4000s", diff)
	}
}

// csvOf returns a file of n rows, keyed PREFIX0 and up, whose column v holds value.
func csvOf(prefix string, n int, value string) string {
	var file strings.Builder
	file.WriteString("rowkey,v\n")
	for i := range n {
		fmt.Fprintf(&file, "%s%d,%s\n", prefix, i, value)
	}
	return file.String()
}
