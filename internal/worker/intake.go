package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"golang.org/x/sync/errgroup"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/upload"
	"github.com/jaguchi/jaguchi/workerpool"
	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

// handBackDelay keeps a message that is handed back from spinning, even on a
// subscription with no retry policy.
const handBackDelay = 2 * time.Second

var (
	errShutdown    = errors.New("the worker is shutting down")
	errWindowFull  = errors.New("the pipeline's share of the window is full")
	errOtherConfig = errors.New("a worker with another config may know this job")
)

// handle returns nil, which acknowledges the message, only once each of its jobs is final.
func (w *Worker) handle(ctx context.Context, message *pubsub.Message) error {
	draining := workerpool.Draining(ctx)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-draining:
			cancel(errShutdown)
		case <-ctx.Done():
		}
	}()

	err := w.serve(ctx, message)
	switch {
	case errors.Is(err, errWindowFull), errors.Is(err, errOtherConfig):
		w.metrics.messages.WithLabelValues("handed_back").Inc()
		return workerpool.RetryAfter(handBackDelay, err)
	case err != nil && ctx.Err() != nil:
		return workerpool.RetryAfter(0, errShutdown)
	}
	return err
}

func (w *Worker) serve(ctx context.Context, message *pubsub.Message) error {
	event, err := upload.Parse(message.Data, message.Attributes)
	switch {
	case err != nil:
		w.metrics.messages.WithLabelValues("unreadable").Inc()
		return w.recordFinal(ctx, ledger.NewUnreadable(message.Data, message.Attributes, err))
	case event.Ignored != "":
		w.metrics.messages.WithLabelValues(event.Ignored).Inc()
		return nil
	}
	w.metrics.messages.WithLabelValues("upload").Inc()

	object := event.Object
	if object.Created.IsZero() {
		object.Created = message.PublishTime
	}
	var missing error
	if object.Generation == 0 { // a job's ID needs one
		if live, err := w.store.Stat(ctx, object.Ref); err == nil {
			object = live
		} else if missing = upload.ExplainGone(object.Ref, err); fault.ClassOf(err) != fault.ClassPermanent {
			return err
		}
	}
	jobs := upload.Jobs(w.Config, object, event.Pipeline)
	switch {
	case len(jobs) == 0 && event.Pipeline != "":
		return w.refuse(ctx, ledger.NewJob(event.Pipeline, object))
	case len(jobs) == 0:
		return w.recordFinal(ctx, upload.Unmatched(object))
	}
	var group errgroup.Group
	for _, job := range jobs {
		group.Go(func() error {
			if missing != nil {
				job.Finish(ledger.Failed, missing.Error())
				return w.recordFinal(ctx, job)
			}
			return w.hold(ctx, job)
		})
	}
	return group.Wait()
}

// hold records a job and stays with it until it is final.
func (w *Worker) hold(ctx context.Context, job *ledger.Job) error {
	share := w.window.shares[job.Pipeline]
	held, known := share.admit(job)
	if held {
		defer share.release(job.ID)
	} else if known {
		return errWindowFull
	}

	job, err := w.record(ctx, share, job, held)
	switch {
	case err != nil || job.State.Final():
		return err
	case !held:
		share.rememberExcess(job.ID)
		return errWindowFull
	}
	for !job.State.Final() {
		if job, err = w.takeTurn(ctx, job); err != nil {
			return err
		}
	}
	w.cleanUp(job)
	return nil
}

func (w *Worker) record(ctx context.Context, share *share, job *ledger.Job, held bool) (*ledger.Job, error) {
	if err := share.recorders.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer share.recorders.Release(1)
	// If Cloud Storage will never say when the object was made, the job goes
	// ahead on the message's word, to fail or be superseded in its turn.
	if object, err := w.store.Stat(ctx, job.Ref()); err == nil {
		job.SetObject(object)
	} else if fault.ClassOf(err) != fault.ClassPermanent {
		return nil, err
	}
	if held {
		job.Holder = w.name
	}
	stored, _, err := w.recordOnce(ctx, job)
	if err != nil || !held || stored.State.Final() || stored.Holder == w.name {
		return stored, err
	}
	return w.update(ctx, job.ID, func(j *ledger.Job) error {
		j.Holder = w.name
		return nil
	})
}

func (w *Worker) recordOnce(ctx context.Context, job *ledger.Job) (stored *ledger.Job, created bool, err error) {
	err = w.persist(ctx, func(ctx context.Context) (err error) {
		stored, created, err = w.ledger.Record(ctx, job)
		return err
	})
	return stored, created, err
}

// recordFinal records a job that is over before it began.
func (w *Worker) recordFinal(ctx context.Context, job *ledger.Job) error {
	if err := w.window.strays.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.window.strays.Release(1)
	_, created, err := w.recordOnce(ctx, job)
	if created && err == nil {
		w.announce(job)
	}
	return err
}

// refuse fails a job whose pipeline is unknown or does not match its object,
// unless a rolling deploy means that another worker might run it.
func (w *Worker) refuse(ctx context.Context, job *ledger.Job) error {
	view, err := fetch(ctx, w, func(ctx context.Context) (fleet.View, error) {
		return fleet.Inspect(ctx, w.ledger.Table(), config.DefaultPool)
	})
	if err != nil {
		return err
	}
	routes := routesOf(w.Config)
	if slices.ContainsFunc(view.Members, func(m fleet.MemberView) bool { return ledger.ParseReport(m.Info).Routes != routes }) {
		return errOtherConfig
	}
	if _, _, err := w.recordOnce(ctx, job); err != nil {
		return err
	}
	return w.finishIf(ctx, job.ID, ledger.Failed, w.whyNoMatch(job).Error(), func(j *ledger.Job) bool { return !j.State.Final() })
}

func (w *Worker) whyNoMatch(job *ledger.Job) error {
	if pipeline, ok := w.Config.Pipelines[job.Pipeline]; ok {
		return fault.Permanentf("the object does not match pipeline %s, which takes %s", job.Pipeline, pipeline.Match)
	}
	return fault.Permanentf("there is no pipeline %q in the workers' config", job.Pipeline)
}
