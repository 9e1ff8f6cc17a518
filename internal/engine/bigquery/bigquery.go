// Package bigquery runs a pipeline's SQL on BigQuery, for the bigquery and
// export engines. Both stage the result in an expiring table; one then reads
// it, and the other checks and exports it there.
//
// Each BigQuery job is a step whose ID any worker can derive, so an attempt
// takes up what the one before it left. When a context ends, calls return and
// leave the BigQuery job running. So may a call that fails: a step is over only
// once it has been recorded as done or failed.
package bigquery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	bq "google.golang.org/api/bigquery/v2"

	"github.com/jaguchi/jaguchi/internal/clock"
	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
)

// Engine runs jobs on BigQuery. It is safe for concurrent use, and its errors are classed.
type Engine struct {
	clients *cloud.Clients
	config  *config.Config
	// patience is how long a failing call is repeated.
	patience time.Duration
	// starvedAfter is how long a job may wait for slots before that is pressure.
	starvedAfter time.Duration
}

// New returns an engine. It contacts nothing.
func New(clients *cloud.Clients, cfg *config.Config) *Engine {
	return &Engine{clients: clients, config: cfg, patience: time.Minute, starvedAfter: 2 * time.Second}
}

// Job is one attempt at an upload.
type Job struct {
	engine.Request
	// ID is made of [a-z0-9-], and is the same on every attempt of a round.
	ID string
	// Steps are what earlier attempts of the round recorded, oldest first.
	Steps []engine.Step
	// Record durably stores a step, replacing the one with its ID. A step is
	// recorded as running before it is submitted or re-attached to, and again
	// once it is seen to end. If Record fails, nothing is submitted.
	Record func(context.Context, engine.Step) error
	// Pressure hears of each rate limit, and of a job kept waiting for slots.
	// Calls may overlap.
	Pressure func(reason string)
}

// Ended takes one look at a BigQuery job and reports whether it is over. If
// there is no such job it uses up the ID, so that there never will be.
func (e *Engine) Ended(ctx context.Context, location, id string) (bool, error) {
	job, err := once(ctx, e, func(ctx context.Context, api *bq.Service) (*bq.Job, error) {
		return e.findOrVoid(ctx, api, location, id)
	})
	if err != nil {
		return false, fmt.Errorf("look up BigQuery job %s: %w", id, classify(err))
	}
	return isOver(job), nil
}

// Cancel stops a BigQuery job and waits until it is over. If there is no such
// job it uses up the ID.
func (e *Engine) Cancel(ctx context.Context, location, id string) error {
	for pause := newPolling(); ; {
		job, err := call(ctx, e, nil, func(ctx context.Context, api *bq.Service) (*bq.Job, error) {
			job, err := e.findOrVoid(ctx, api, location, id)
			if err == nil && !isOver(job) {
				// A request to cancel may not take effect, so each look repeats it.
				_, err = api.Jobs.Cancel(e.config.Project, id).Location(location).Context(ctx).Do()
			}
			return job, err
		})
		if err != nil {
			return fmt.Errorf("cancel BigQuery job %s: %w", id, err)
		}
		if isOver(job) {
			return nil
		}
		if err := clock.Sleep(ctx, pause.NextBackOff()); err != nil {
			return err
		}
	}
}

// findOrVoid returns the job called id, which is a void one if there was none.
func (e *Engine) findOrVoid(ctx context.Context, api *bq.Service, location, id string) (*bq.Job, error) {
	find := api.Jobs.Get(e.config.Project, id).Location(location).Context(ctx)
	job, err := find.Do()
	if statusOf(err) != http.StatusNotFound {
		return job, err
	}
	job, err = api.Jobs.Insert(e.config.Project, &bq.Job{
		JobReference: &bq.JobReference{ProjectId: e.config.Project, Location: location, JobId: id},
		Configuration: &bq.JobConfiguration{
			Labels: map[string]string{labelStep: stepVoid},
			Query:  &bq.JobConfigurationQuery{Query: "SELECT 1", UseLegacySql: new(false)},
		},
	}).Context(ctx).Do()
	if statusOf(err) == http.StatusConflict {
		return find.Do()
	}
	return job, err
}

// Cleanup removes the files and tables of the Job with this ID, once it has a final state.
func (e *Engine) Cleanup(ctx context.Context, id string) error {
	errs := []error{e.removeUpload(ctx, id)}
	for _, step := range []string{stepStage, stepCheck} {
		table := tableOf(e.config, id, step)
		_, err := call(ctx, e, nil, func(ctx context.Context, api *bq.Service) (struct{}, error) {
			return struct{}{}, api.Tables.Delete(table.ProjectId, table.DatasetId, table.TableId).Context(ctx).Do()
		})
		if err != nil && statusOf(err) != http.StatusNotFound {
			errs = append(errs, fmt.Errorf("delete table %s: %w", table.TableId, err))
		}
	}
	return errors.Join(errs...)
}

// tableOf names the table that a step of a job fills.
func tableOf(cfg *config.Config, id, step string) *bq.TableReference {
	return &bq.TableReference{
		ProjectId: cfg.Project,
		DatasetId: cfg.BigQuery.Dataset,
		TableId:   "jaguchi_" + strings.ReplaceAll(id, "-", "_") + "_" + step,
	}
}
