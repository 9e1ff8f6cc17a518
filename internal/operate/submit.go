package operate

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/upload"
)

// Submission is what a submit did, or would do.
type Submission struct {
	// Queued are the jobs that have not ended, oldest upload first.
	Queued []*ledger.Job `json:"queued"`
	// Ended counts the jobs that were left as they are, by state.
	Ended map[ledger.State]int `json:"ended"`
	// Unmatched counts the objects that no pipeline wants.
	Unmatched int `json:"unmatched"`
}

// SubmitOptions narrow a submit.
type SubmitOptions struct {
	Pipeline string
	DryRun   bool
}

// Submit queues the object at url or, if there is none, each under that prefix.
func (o *Operator) Submit(ctx context.Context, url string, opts SubmitOptions) (*Submission, error) {
	if opts.Pipeline != "" && o.Config.Pipelines[opts.Pipeline] == nil {
		return nil, refuseName("there is no pipeline %q; the pipelines are %s", opts.Pipeline, strings.Join(names(o.Config.Pipelines), ", "))
	}
	objects, err := o.find(ctx, url)
	if err != nil {
		return nil, err
	}
	s := &Submission{Queued: []*ledger.Job{}, Ended: map[ledger.State]int{}}
	var jobs []*ledger.Job
	for _, object := range objects {
		matched := upload.Jobs(o.Config, object, opts.Pipeline)
		if jobs = append(jobs, matched...); len(matched) == 0 {
			s.Unmatched++
		}
	}
	if len(jobs) == 0 {
		return nil, refuse("no pipeline matches anything at %s", url)
	}
	// All are recorded before any is published, so that a series sees its whole order.
	if err := o.record(ctx, jobs, opts.DryRun); err != nil {
		return nil, err
	}
	for _, job := range jobs {
		if job.State.Final() {
			s.Ended[job.State]++
		} else {
			s.Queued = append(s.Queued, job)
		}
	}
	if opts.DryRun {
		return s, nil
	}
	return s, upload.Publish(ctx, o.Clients, o.Config, s.Queued...)
}

// find returns the objects that a URL stands for, oldest first.
func (o *Operator) find(ctx context.Context, url string) ([]blob.Object, error) {
	ref, err := blob.ParseURL(url)
	if err != nil {
		return nil, refusal{err}
	}
	store, err := o.Clients.Store()
	if err != nil {
		return nil, err
	}
	if ref.Name != "" && !strings.HasSuffix(ref.Name, "/") {
		if object, err := store.Stat(ctx, ref); !errors.Is(err, blob.ErrNotFound) {
			return []blob.Object{object}, err
		}
	}
	var objects []blob.Object
	for object, err := range store.List(ctx, ref) {
		if err != nil {
			return nil, err
		}
		if upload.Ignorable(object.Name) == "" {
			objects = append(objects, object)
		}
	}
	if objects == nil {
		return nil, refuse("there is no object at or under %s", url)
	}
	slices.SortStableFunc(objects, func(a, b blob.Object) int { return a.Created.Compare(b.Created) })
	return objects, nil
}

// record replaces each job with the ledger's, storing those that are new unless it is a dry run.
func (o *Operator) record(ctx context.Context, jobs []*ledger.Job, dryRun bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callsAtOnce)
	for i, job := range jobs {
		group.Go(func() (err error) {
			if !dryRun {
				jobs[i], _, err = o.Ledger.Record(ctx, job)
			} else if jobs[i], err = o.Ledger.Job(ctx, job.ID); errors.Is(err, ledger.ErrNoJob) {
				jobs[i], err = job, nil
			}
			return err
		})
	}
	return group.Wait()
}
