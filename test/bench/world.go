package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/sim/simtable"
	"github.com/jaguchi/jaguchi/internal/upload"
)

// world is a fresh set of services, in a process of their own.
type world struct {
	*suite
	clients *cloud.Clients
	ask     io.Writer
	answers *json.Decoder
	// generation is the last that an upload was given, and counted the sink's last total.
	generation int64
	counted    int
}

// inWorld generates the files, and calls use while services are running.
func (s *suite) inWorld(ctx context.Context, files []file, use func(*world) error) (err error) {
	for _, f := range files {
		if err := f.generate(ctx, s.data); err != nil {
			return err
		}
	}
	cmd := again("services", s.data)
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	w := &world{suite: s, clients: &cloud.Clients{Project: project}, ask: in, answers: json.NewDecoder(out)}
	defer func() { err = errors.Join(err, w.clients.Close(), in.Close(), cmd.Wait()) }()
	if err := w.answers.Decode(&w.clients.Endpoints); err != nil {
		return fmt.Errorf("start the services: %w", err)
	}
	if err := errors.Join(w.createQueue(ctx), w.createTables(ctx)); err != nil {
		return err
	}
	return use(w)
}

func (w *world) createQueue(ctx context.Context) error {
	client, err := w.clients.PubSub()
	if err != nil {
		return err
	}
	topic, err := client.TopicAdminClient.CreateTopic(ctx, &pubsubpb.Topic{Name: "projects/" + project + "/topics/" + queueName})
	if err != nil {
		return err
	}
	_, err = client.SubscriptionAdminClient.CreateSubscription(ctx,
		&pubsubpb.Subscription{Name: "projects/" + project + "/subscriptions/" + queueName, Topic: topic.Name, AckDeadlineSeconds: 600})
	return err
}

func (w *world) createTables(ctx context.Context) error {
	state := w.config.State
	return errors.Join(
		simtable.Create(ctx, w.clients, state.Instance, state.Table, ledger.Families()...),
		simtable.Create(ctx, w.clients, instance, table, family))
}

// publish announces n new uploads of a file, at once.
func (w *world) publish(ctx context.Context, pipeline string, f file, n int) error {
	jobs := make([]*ledger.Job, n)
	for i := range jobs {
		w.generation = max(w.generation+1, time.Now().UnixMicro())
		ref := blob.Ref{Bucket: uploadBucket, Name: pipeline + "/" + f.name(), Generation: w.generation}
		jobs[i] = ledger.NewJob(pipeline, blob.Object{Ref: ref})
	}
	return upload.Publish(ctx, w.clients, w.config, jobs...)
}

// newRows returns the rows that the sink has taken since the last call.
func (w *world) newRows() (int, error) {
	before := w.counted
	if _, err := fmt.Fprintln(w.ask); err != nil {
		return 0, err
	}
	err := w.answers.Decode(&w.counted)
	return w.counted - before, err
}

// explain returns the recorded cause of a job's failure, which logs leave out.
func (w *world) explain(ctx context.Context, id string) error {
	state, err := ledger.Open(w.clients, w.config.State)
	if err != nil {
		return err
	}
	job, err := state.Job(ctx, id)
	if err != nil {
		return err
	}
	return fmt.Errorf("the job for %s is %s: %s", job.Object, job.State, job.Error)
}
