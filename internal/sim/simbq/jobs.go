package simbq

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	bq "google.golang.org/api/bigquery/v2"
)

// Job is an entry in the model's log.
type Job struct {
	ID     string
	Labels map[string]string
	Query  string
	// Export is set if the query has an EXPORT DATA statement.
	Export bool
	// Started is zero while the job is PENDING, and Ended until it is DONE. An
	// export writes only between the two.
	Created, Started, Ended time.Time
	// Reason and Error say why the job failed. Both are empty otherwise.
	Reason, Error string
}

type jobName struct{ location, id string }

// job's Job is guarded by the server's lock.
type job struct {
	Job
	request *bq.Job
	cancel  context.CancelFunc
}

// Jobs returns every job that the model has accepted, oldest first.
func (s *Server) Jobs() []Job {
	jobs, _ := s.watch()
	return jobs
}

// Await returns the first job that matches, waiting for one if need be.
func (s *Server) Await(ctx context.Context, match func(Job) bool) (Job, error) {
	for {
		jobs, changed := s.watch()
		if i := slices.IndexFunc(jobs, match); i >= 0 {
			return jobs[i], nil
		}
		if err := wait(ctx, changed); err != nil {
			return Job{}, err
		}
	}
}

func (s *Server) watch() ([]Job, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	jobs := make([]Job, len(s.log))
	for i, j := range s.log {
		jobs[i] = j.Job
	}
	return jobs, s.changed
}

func wait[T any](ctx context.Context, event <-chan T) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-event:
		return nil
	}
}

// change runs edit under the lock, and wakes Await.
func (s *Server) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	close(s.changed)
	s.changed = make(chan struct{})
}

var (
	jobID     = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	labelPair = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,62}=[a-z0-9_-]{0,63}$`)
)

func validate(request *bq.Job) error {
	switch config := request.Configuration; {
	case request.JobReference == nil || !jobID.MatchString(request.JobReference.JobId):
		return failf("invalid", "Invalid job ID")
	case config == nil || config.Query == nil:
		return failf("notImplemented", "The BigQuery model runs only query jobs")
	case config.Query.UseLegacySql == nil || *config.Query.UseLegacySql:
		return failf("notImplemented", "The BigQuery model does not run legacy SQL")
	case len(config.Query.Query) > 1<<20:
		return failf("invalid", "The query is too large")
	}
	for key, value := range request.Configuration.Labels {
		if !labelPair.MatchString(key + "=" + value) {
			return failf("invalid", "Invalid label %q: %q", key, value)
		}
	}
	return nil
}

func (s *Server) insert(request *bq.Job) (*job, error) {
	if err := validate(request); err != nil {
		return nil, err
	}
	query, name := request.Configuration.Query, jobName{request.JobReference.Location, request.JobReference.JobId}
	statements, syntaxErr := parse(query.Query, query.QueryParameters)
	entry := Job{ID: name.id, Labels: request.Configuration.Labels, Query: query.Query, Export: slices.ContainsFunc(statements, isExport), Created: time.Now()}
	err := s.strike(AtInsert, entry)
	if err != nil {
		return nil, err
	}
	j := &job{Job: entry, request: request}
	s.change(func() {
		if s.ctx.Err() != nil {
			err = failf("backendError", "The BigQuery model is closing")
			return
		} else if s.jobs[name] != nil {
			err = failf("duplicate", "Already Exists: Job %s.%s", name.location, name.id)
			return
		}
		var ctx context.Context
		ctx, j.cancel = context.WithCancel(s.ctx)
		s.jobs[name], s.log = j, append(s.log, j)
		s.running.Go(func() {
			defer j.cancel()
			if syntaxErr != nil {
				s.end(ctx, j, syntaxErr)
			} else {
				s.run(ctx, j, statements)
			}
		})
	})
	if err != nil {
		return nil, err
	}
	return j, s.strike(AtInsertReply, entry)
}

// run takes a job from PENDING to DONE.
func (s *Server) run(ctx context.Context, j *job, statements []nodes) {
	if s.slots != nil {
		if err := s.slots.Acquire(ctx, 1); err != nil {
			s.end(ctx, j, err)
			return
		}
		defer s.slots.Release(1)
	}
	var entry Job
	s.change(func() {
		j.Started = time.Now()
		entry = j.Job
	})
	err := s.delay(ctx, entry)
	if err == nil {
		err = s.strike(AtRun, entry)
	}
	if err == nil {
		err = s.execute(ctx, j.request.Configuration.Query, statements)
	}
	s.end(ctx, j, err)
}

func (s *Server) delay(ctx context.Context, entry Job) error {
	if err := wait(ctx, time.After(s.options.MinDuration)); err != nil {
		return err
	}
	s.mu.Lock()
	holds := s.holds
	s.mu.Unlock()
	for _, h := range holds {
		if h.match(entry) {
			if err := wait(ctx, h.released); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Server) end(ctx context.Context, j *job, err error) {
	s.change(func() {
		j.Ended = time.Now()
		switch {
		case err == nil:
		case ctx.Err() != nil:
			j.Reason, j.Error = "stopped", "Job execution was cancelled: User requested cancellation"
		default:
			j.Reason, j.Error = failureOf(err).reason, err.Error()
		}
	})
}

func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	return &failure{"internalError", err.Error()}
}

// resource describes the job as the REST API does.
func (s *Server) resource(j *job) *bq.Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	status, stats := &bq.JobStatus{State: "PENDING"}, &bq.JobStatistics{CreationTime: j.Created.UnixMilli()}
	if !j.Started.IsZero() {
		status.State, stats.StartTime = "RUNNING", j.Started.UnixMilli()
	}
	if !j.Ended.IsZero() {
		status.State, stats.EndTime = "DONE", j.Ended.UnixMilli()
		if stats.StartTime != 0 {
			stats.TotalSlotMs = stats.EndTime - stats.StartTime
		}
	}
	if j.Error != "" {
		status.ErrorResult = &bq.ErrorProto{Reason: j.Reason, Message: j.Error}
	}
	return &bq.Job{JobReference: j.request.JobReference, Configuration: j.request.Configuration, Status: status, Statistics: stats}
}
