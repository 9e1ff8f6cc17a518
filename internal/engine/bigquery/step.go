package bigquery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	bq "google.golang.org/api/bigquery/v2"

	"github.com/jaguchi/jaguchi/internal/clock"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/fault"
)

// The steps besides engine.StepExport.
const (
	stepStage = "stage"
	stepCheck = "check"
	// stepVoid is a trivial query that only uses up an ID.
	stepVoid = "void"
)

// The labels of a BigQuery job.
const (
	labelJob      = "jaguchi-job"
	labelPipeline = "jaguchi-pipeline"
	labelStep     = "jaguchi-step"
	labelWork     = "jaguchi-work"
)

// errSpent means that a step's ID was used up or cancelled before this attempt came to it.
var errSpent = errors.New("stopped before it could finish")

// attempt is a Job and all that is known of its steps.
type attempt struct {
	*Engine
	job   *Job
	steps []engine.Step
}

func (e *Engine) attempt(job *Job) *attempt { return &attempt{e, job, slices.Clone(job.Steps)} }

// task is the work of a step.
type task struct {
	name  string
	query *bq.JobConfigurationQuery
	// work is a digest of what decides the result. It tells a later attempt,
	// whose settings may differ, whether that result is still the one it wants.
	work string
}

// latest returns the last try of a step, and how many there have been.
func (a *attempt) latest(name string) (last engine.Step, tries int) {
	for _, step := range a.steps {
		if step.Name == name {
			last, tries = step, tries+1
		}
	}
	return last, tries
}

func (a *attempt) record(ctx context.Context, step engine.Step) error {
	if err := a.job.Record(ctx, step); err != nil {
		return err
	}
	if i := slices.IndexFunc(a.steps, func(s engine.Step) bool { return s.ID == step.ID }); i >= 0 {
		a.steps[i] = step
	} else {
		a.steps = append(a.steps, step)
	}
	return nil
}

// run re-attaches to the task's running try, or else submits a new one, and
// returns the job once it has succeeded.
func (a *attempt) run(ctx context.Context, t task) (*bq.Job, error) {
	if err := a.settleOthers(ctx, t.name); err != nil {
		return nil, err
	}
	for {
		step, tries := a.latest(t.name)
		inherited := step.State == engine.StepRunning
		if !inherited {
			step = engine.Step{
				Name:      t.name,
				ID:        fmt.Sprintf("jaguchi-%s-%s-%d", a.job.ID, t.name, tries+1),
				Location:  a.config.BigQuery.Location,
				State:     engine.StepRunning,
				Submitted: time.Now().UTC(),
			}
		}
		if err := a.record(ctx, step); err != nil {
			return nil, err
		}
		job, err := a.submit(ctx, step, t, inherited)
		if err == nil {
			job, err = a.follow(ctx, step, job)
		}
		if err == nil {
			return job, nil
		} else if !errors.Is(err, errSpent) {
			return nil, fmt.Errorf("run BigQuery job %s: %w", step.ID, err)
		}
	}
}

// settleOthers waits for a later step that an earlier attempt left running. A
// job has one slot, so it must never have two BigQuery jobs at once.
func (a *attempt) settleOthers(ctx context.Context, name string) error {
	for _, step := range a.steps {
		if step.Name == name || step.State != engine.StepRunning {
			continue
		}
		if err := a.record(ctx, step); err != nil {
			return err
		}
		job, err := a.findOrVoid(ctx, step)
		if err == nil {
			_, err = a.follow(ctx, step, job)
		}
		if err != nil && !errors.Is(err, errSpent) {
			return fmt.Errorf("wait for BigQuery job %s: %w", step.ID, err)
		}
	}
	return nil
}

// submit inserts the step's job, or adopts the one that already has its ID.
func (a *attempt) submit(ctx context.Context, step engine.Step, t task, inherited bool) (*bq.Job, error) {
	query := *t.query
	query.UseLegacySql, query.UseQueryCache = new(false), new(false)
	query.MaximumBytesBilled = a.config.BigQuery.MaxBytesBilled
	request := &bq.Job{
		JobReference: &bq.JobReference{ProjectId: a.config.Project, Location: step.Location, JobId: step.ID},
		Configuration: &bq.JobConfiguration{Query: &query, Reservation: a.config.BigQuery.Reservation, Labels: map[string]string{
			labelJob: labelValue(a.job.ID), labelPipeline: labelValue(a.job.Pipeline.Name), labelStep: t.name, labelWork: t.work,
		}},
	}
	mayExist := inherited
	job, refusal := call(ctx, a.Engine, a.job.Pressure, func(ctx context.Context, api *bq.Service) (*bq.Job, error) {
		job, err := api.Jobs.Insert(a.config.Project, request).Context(ctx).Do()
		mayExist = mayExist || statusOf(err)/100 != 4
		return job, err
	})
	switch status := statusOf(refusal); {
	case status == http.StatusConflict:
		return a.find(ctx, step)
	case status/100 != 4:
		return job, refusal
	case mayExist:
		// This insert was refused, but an earlier one may have landed or may yet.
		job, err := a.findOrVoid(ctx, step)
		if err != nil {
			return nil, refusal
		} else if !isVoid(job) {
			return job, nil
		}
	}
	return nil, a.fail(ctx, step, refusal)
}

func (a *attempt) find(ctx context.Context, step engine.Step) (*bq.Job, error) {
	return call(ctx, a.Engine, a.job.Pressure, func(ctx context.Context, api *bq.Service) (*bq.Job, error) {
		return api.Jobs.Get(a.config.Project, step.ID).Location(step.Location).Context(ctx).Do()
	})
}

func (a *attempt) findOrVoid(ctx context.Context, step engine.Step) (*bq.Job, error) {
	return call(ctx, a.Engine, a.job.Pressure, func(ctx context.Context, api *bq.Service) (*bq.Job, error) {
		return a.Engine.findOrVoid(ctx, api, step.Location, step.ID)
	})
}

// follow polls a job until it ends, and records how it did.
func (a *attempt) follow(ctx context.Context, step engine.Step, job *bq.Job) (*bq.Job, error) {
	if isVoid(job) || hasReason(verdict(job), reasonStopped) {
		return nil, a.fail(ctx, withStatistics(step, job), errSpent)
	}
	fed := time.Now()
	for pause := newPolling(); !isOver(job); {
		if !isStarved(job) {
			fed = time.Now()
		} else if time.Since(fed) >= a.starvedAfter {
			a.job.Pressure("BigQuery job " + step.ID + " is waiting for slots")
			fed = time.Now()
		}
		err := clock.Sleep(ctx, pause.NextBackOff())
		if err != nil {
			return nil, err
		}
		if job, err = a.findOrVoid(ctx, step); err != nil {
			return nil, err
		}
	}
	if isVoid(job) {
		return nil, a.fail(ctx, step, errSpent)
	}
	step = withStatistics(step, job)
	if err := verdict(job); err != nil {
		if fault.ClassOf(err) == fault.ClassOverload {
			a.job.Pressure(err.Error())
		}
		return nil, a.fail(ctx, step, err)
	}
	step.State = engine.StepDone
	return job, a.record(ctx, step)
}

// fail records the step as failed, and returns cause if that worked.
func (a *attempt) fail(ctx context.Context, step engine.Step, cause error) error {
	step.State, step.Error = engine.StepFailed, cause.Error()
	if err := a.record(ctx, step); err != nil {
		return err
	}
	return cause
}

func labelOf(job *bq.Job, key string) string {
	if job.Configuration == nil {
		return ""
	}
	return job.Configuration.Labels[key]
}

var notInLabel = regexp.MustCompile(`[^a-z0-9_-]`)

func labelValue(text string) string {
	text = notInLabel.ReplaceAllString(strings.ToLower(text), "_")
	return text[:min(len(text), 63)]
}

func isVoid(job *bq.Job) bool { return labelOf(job, labelStep) == stepVoid }

// isOver reports whether the job can do no more work. A void one never does any.
func isOver(job *bq.Job) bool { return isVoid(job) || job.Status != nil && job.Status.State == "DONE" }

// isStarved reports whether the job is queued, or has work ready and no slot for it.
func isStarved(job *bq.Job) bool {
	if job.Status != nil && job.Status.State == "PENDING" {
		return true
	}
	if job.Statistics == nil || job.Statistics.Query == nil {
		return false
	}
	samples := job.Statistics.Query.Timeline
	return len(samples) > 0 && samples[len(samples)-1].EstimatedRunnableUnits > 0
}

// verdict returns the classed error of a job that failed.
func verdict(job *bq.Job) error {
	if job.Status == nil || job.Status.ErrorResult == nil {
		return nil
	}
	return (&serviceError{reason: job.Status.ErrorResult.Reason, message: job.Status.ErrorResult.Message}).classed()
}

func withStatistics(step engine.Step, job *bq.Job) engine.Step {
	if stats := job.Statistics; stats != nil {
		step.QueueMillis, step.SlotMillis = max(0, stats.StartTime-stats.CreationTime), stats.TotalSlotMs
		if stats.Query != nil {
			step.BytesBilled = stats.Query.TotalBytesBilled
		}
	}
	return step
}
