package incident

import (
	"context"
	"errors"
	"os"
	"time"

	"cloud.google.com/go/bigtable/bttest"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/jaguchi/jaguchi/internal/clock"
	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/operate"
	"github.com/jaguchi/jaguchi/internal/sim/simtable"
	"github.com/jaguchi/jaguchi/internal/upload"
)

// settings has only what is required, so every limit is at its default.
const settings = `
project: simulation
subscription: jobs
state: {instance: serving, files: "gs://state/jaguchi"}
pipelines:
  segments:
    match: gs://uploads/*.csv
    to: {instance: serving, table: users, family: seg}
`

const (
	pipelineName = "segments"
	// leadIn lets every replica subscribe before the burst, or the first would get it all.
	leadIn = time.Second
	// readInterval is the time between serving reads.
	readInterval = 10 * time.Millisecond
	// nowhere stands for a service that is not embedded, since no endpoint would mean Google's.
	nowhere = "127.0.0.1:1"
)

// rig is one world: a bucket, a queue and a modelled table, on loopback.
type rig struct {
	config   *config.Config
	bucket   *bucket
	table    simtable.Front // its Start is the moment of the burst
	tables   *bttest.Server
	queue    *pstest.Server
	operator *operate.Operator
	scratch  string
}

// newRig starts the services. The burst is due after leadIn.
func newRig(ctx context.Context, model simtable.Config, files *bucket) (_ *rig, err error) {
	r := &rig{bucket: files}
	if r.config, err = config.Parse([]byte(settings), os.TempDir()); err != nil {
		return nil, err
	}
	r.table = simtable.Front{Table: r.destination().Table, Model: simtable.New(model), Start: time.Now().Add(leadIn), Discard: true}
	if r.tables, err = bttest.NewServer("127.0.0.1:0", r.table.ServerOption(), grpc.MaxRecvMsgSize(cloud.MaxMessageBytes)); err != nil {
		return nil, err
	}
	r.queue = pstest.NewServerWithAddress("127.0.0.1:0")
	if err := r.provision(ctx); err != nil {
		return nil, errors.Join(err, r.close())
	}
	return r, nil
}

func (r *rig) provision(ctx context.Context) (err error) {
	if r.operator, err = operate.New(r.config, r.newClients()); err != nil {
		return err
	}
	if r.scratch, err = os.MkdirTemp("", "jaguchi-simulate-"); err != nil {
		return err
	}
	project := "projects/" + r.config.Project
	topic, err := r.queue.GServer.CreateTopic(ctx, &pubsubpb.Topic{Name: project + "/topics/" + r.config.Topic})
	if err != nil {
		return err
	}
	subscription := &pubsubpb.Subscription{Name: project + "/subscriptions/" + r.config.Subscription, Topic: topic.Name}
	if _, err := r.queue.GServer.CreateSubscription(ctx, subscription); err != nil {
		return err
	}
	state, to := r.config.State, r.destination()
	return errors.Join(
		simtable.Create(ctx, r.operator.Clients, state.Instance, state.Table, ledger.Families()...),
		simtable.Create(ctx, r.operator.Clients, to.Instance, to.Table, to.Family))
}

func (r *rig) close() (err error) {
	if r.operator != nil {
		err = r.operator.Clients.Close()
	}
	r.tables.Close()
	return errors.Join(err, r.queue.Close(), os.RemoveAll(r.scratch))
}

func (r *rig) destination() config.Destination { return r.config.Pipelines[pipelineName].To }

func (r *rig) newClients() *cloud.Clients {
	return &cloud.Clients{Project: r.config.Project, Buckets: r.bucket, Endpoints: cloud.Endpoints{
		PubSub: r.queue.Addr, Bigtable: r.tables.Addr, Storage: nowhere, BigQuery: nowhere, BigQueryStorage: nowhere,
	}}
}

// elapsed is the time since the burst.
func (r *rig) elapsed() time.Duration { return time.Since(r.table.Start) }

// replica loads uploads until its context ends.
type replica func(context.Context, *cloud.Clients) error

// run starts the replicas, each with its own clients, and announces every upload
// at once. It stops them when watch returns, and gives the table's view up to then.
func (r *rig) run(ctx context.Context, replicas int, serve replica, watch func(context.Context) error) (simtable.Report, error) {
	group, ctx := errgroup.WithContext(ctx)
	serving, stop := context.WithCancel(ctx)
	defer stop()
	for range replicas {
		group.Go(func() error {
			clients := r.newClients()
			return errors.Join(serve(serving, clients), clients.Close())
		})
	}
	group.Go(func() error {
		for clock.Sleep(serving, max(readInterval, -r.elapsed())) == nil {
			r.table.Model.Read(r.elapsed())
		}
		return nil
	})
	var report simtable.Report
	group.Go(func() error {
		defer stop()
		if err := r.burst(ctx); err != nil {
			return err
		}
		err := watch(ctx)
		report = r.table.Report()
		return err
	})
	err := group.Wait()
	return report, err
}

func (r *rig) burst(ctx context.Context) error {
	var jobs []*ledger.Job
	for _, object := range r.bucket.uploads {
		jobs = append(jobs, ledger.NewJob(pipelineName, object))
	}
	if err := clock.Sleep(ctx, -r.elapsed()); err != nil {
		return err
	}
	return upload.Publish(ctx, r.operator.Clients, r.config, jobs...)
}
