package web

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/operate"
)

// pageSize bounds each list of jobs that the page is sent.
const pageSize = 25

type overview struct {
	*operate.Status
	Project string    `json:"project"`
	Now     time.Time `json:"now"`
	// History holds the samples after the request's "since".
	History []sample `json:"history"`
}

func (d *dashboard) status(ctx context.Context, query url.Values) (*overview, error) {
	status, err := d.operator.Status(ctx)
	if err != nil {
		return nil, err
	}
	d.history.add(status.Pools)
	since, _ := strconv.ParseInt(query.Get("since"), 10, 64) // without it, all
	return &overview{status, d.operator.Clients.Project, time.Now(), d.history.since(since)}, nil
}

// choice is the job list's filter.
type choice struct {
	State    ledger.State `json:"state"`
	Pipeline string       `json:"pipeline"`
	Object   string       `json:"object"`
}

func (c choice) filter() (ledger.Filter, error) {
	filter := ledger.Filter{Pipeline: c.Pipeline, Object: c.Object}
	if c.State != "" {
		if !slices.Contains(ledger.States(), c.State) {
			return filter, fmt.Errorf("%w: %q is not one of the states %v", errBadRequest, c.State, ledger.States())
		}
		filter.States = []ledger.State{c.State}
	}
	return filter, nil
}

func (d *dashboard) jobs(ctx context.Context, query url.Values) (ledger.Page, error) {
	filter, err := choice{ledger.State(query.Get("state")), query.Get("pipeline"), query.Get("object")}.filter()
	if err != nil {
		return ledger.Page{}, err
	}
	return d.operator.Ledger.List(ctx, filter, query.Get("cursor"), pageSize)
}

func (d *dashboard) job(ctx context.Context, query url.Values) (*operate.Detail, error) {
	return d.operator.Job(ctx, query.Get("id"))
}

type tapRequest struct {
	Name string `json:"name"`
}

func (d *dashboard) pause(ctx context.Context, r tapRequest) (*operate.Change, error) {
	return d.operator.Pause(ctx, r.Name)
}

func (d *dashboard) resume(ctx context.Context, r tapRequest) (*operate.Change, error) {
	return d.operator.Resume(ctx, r.Name)
}

type limitRequest struct {
	Pool string `json:"pool"`
	ledger.Limit
	Clear bool `json:"clear"`
}

func (d *dashboard) limit(ctx context.Context, r limitRequest) (operate.PoolStatus, error) {
	return d.operator.Limit(ctx, r.Pool, r.Limit, r.Clear)
}

type cancelRequest struct {
	ID string `json:"id"`
}

func (d *dashboard) cancel(ctx context.Context, r cancelRequest) (*ledger.Job, error) {
	return d.operator.Cancel(ctx, r.ID)
}

type retryRequest struct {
	ID    string `json:"id"`
	Force bool   `json:"force"`
}

func (d *dashboard) retry(ctx context.Context, r retryRequest) (*ledger.Job, error) {
	return d.operator.Retry(ctx, r.ID, r.Force)
}

type retryAllRequest struct {
	choice
	Force bool `json:"force"`
}

type retryCounts struct {
	Retried int `json:"retried"`
	Refused int `json:"refused"`
}

func (d *dashboard) retryAll(ctx context.Context, r retryAllRequest) (*retryCounts, error) {
	if r.State == "" {
		return nil, fmt.Errorf("%w: choose the state of the jobs to retry", errBadRequest)
	}
	filter, err := r.filter()
	if err != nil {
		return nil, err
	}
	retried, refused, err := d.operator.RetryAll(ctx, filter, r.Force)
	if err != nil {
		return nil, fmt.Errorf("stopped after %d retries: %w", len(retried), err)
	}
	return &retryCounts{len(retried), refused}, nil
}

type submitRequest struct {
	URL      string `json:"url"`
	Pipeline string `json:"pipeline"`
	DryRun   bool   `json:"dry_run"`
}

// submission has only the first page of its QueuedCount jobs.
type submission struct {
	*operate.Submission
	QueuedCount int `json:"queued_count"`
}

func (d *dashboard) submit(ctx context.Context, r submitRequest) (*submission, error) {
	s, err := d.operator.Submit(ctx, r.URL, operate.SubmitOptions{Pipeline: r.Pipeline, DryRun: r.DryRun})
	if err != nil {
		return nil, err
	}
	count := len(s.Queued)
	s.Queued = s.Queued[:min(count, pageSize)]
	return &submission{s, count}, nil
}
