package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

const maxBackoff = 10 * time.Minute

// Why an attempt may stop through no fault of its job. See also errShutdown.
var (
	errPaused    = errors.New("paused")
	errCancelled = errors.New("cancelled by an operator")
	errSlotLost  = errors.New("the worker lost its slot")
	errYield     = errors.New("an older upload of its series goes first")
)

var (
	errTimeout   = errors.New("timed out")
	errOvertaken = errors.New("a newer upload of its series has started writing")
)

// outcome is how an attempt ended. Its values label a metric.
type outcome string

const (
	outcomeDone        outcome = "done"
	outcomeFailed      outcome = "failed"
	outcomeCancelled   outcome = "cancelled"
	outcomeOvertaken   outcome = "overtaken"
	outcomeTransient   outcome = "transient"
	outcomeOverload    outcome = "overload"
	outcomeInterrupted outcome = "interrupted"
)

func (a *attempt) outcomeOf(err error) outcome {
	switch {
	case err == nil:
		return outcomeDone
	case errors.Is(err, errCancelled):
		return outcomeCancelled
	case errors.Is(err, errOvertaken):
		return outcomeOvertaken
	case errors.Is(err, errPaused), errors.Is(err, errShutdown), errors.Is(err, errSlotLost), errors.Is(err, errYield):
		return outcomeInterrupted
	case fault.ClassOf(err) == fault.ClassOverload:
		return outcomeOverload
	case fault.ClassOf(err) == fault.ClassPermanent, a.job.Attempts >= a.pipeline.MaxAttempts:
		return outcomeFailed
	}
	return outcomeTransient
}

// conclude records the end of the attempt, and returns the job as it then stands.
func (a *attempt) conclude(ctx context.Context, cause error) *ledger.Job {
	outcome := a.outcomeOf(cause)
	a.metrics.attempts.WithLabelValues(a.pipeline.Name, string(outcome)).Inc()
	span := trace.SpanFromContext(ctx)
	if span.SetAttributes(attribute.String("jaguchi.outcome", string(outcome))); outcome == outcomeFailed {
		span.SetStatus(codes.Error, "the job failed")
	}

	// A BigQuery job is left running for whoever makes the next attempt, unless
	// there will be none or it is the very thing to stop.
	if outcome == outcomeFailed || outcome == outcomeCancelled || outcome == outcomeOvertaken ||
		errors.Is(cause, errTimeout) || errors.Is(cause, errPaused) {
		a.cancelStep(cause)
	}

	var wrote bool
	job, err := a.update(a.recording, a.job.ID, func(j *ledger.Job) error {
		switch {
		case j.Owner == a.owner:
			a.progress.copyTo(j)
			a.apply(j, outcome, cause)
			wrote = true
		case j.Crashed == a.owner.Token && !j.State.Final():
			j.Crashed = ""
			j.Attempts--
			j.Note("worker " + a.name + " was only cut off; that attempt is not counted")
		default:
			return ledger.ErrUnchanged
		}
		return nil
	})
	switch {
	case err != nil:
		a.Logger.WarnContext(ctx, "job's outcome was not recorded; it will run again", "job", a.job.ID, "error", err)
	case wrote && job.State.Final():
		a.announce(job)
	default:
		a.Logger.InfoContext(ctx, "job will run again", "job", job.ID, "pipeline", job.Pipeline, "outcome", outcome, "cause", loggable(cause))
	}
	return job
}

func (a *attempt) apply(j *ledger.Job, outcome outcome, cause error) {
	_, inBigQuery := j.RunningStep()
	switch {
	case outcome == outcomeDone:
		j.Finish(ledger.Done, "")
	case outcome == outcomeCancelled, j.CancelRequested && !inBigQuery:
		j.Finish(ledger.Cancelled, errCancelled.Error())
	case outcome == outcomeOvertaken:
		j.Finish(overtaken(a.pipeline))
	case outcome == outcomeFailed:
		j.Finish(ledger.Failed, cause.Error())
	case outcome == outcomeTransient:
		j.Requeue(fmt.Sprintf("attempt %d failed", j.Attempts), cause.Error(), a.backoff(j.Attempts))
	case outcome == outcomeOverload:
		j.Attempts--
		j.Overloads++
		j.Requeue("backing off", cause.Error(), a.backoff(j.Overloads))
	default:
		j.Attempts--
		j.Requeue(cause.Error(), "", 0)
	}
}

// backoff triples with each failure. Jitter keeps a burst from returning as one.
func (w *Worker) backoff(failures int) time.Duration {
	delay := w.FirstBackoff
	for ; failures > 1 && delay < maxBackoff; failures-- {
		delay *= 3
	}
	delay = min(delay, maxBackoff)
	return delay - rand.N(delay/4+1)
}

// finishIf ends a job that no attempt of ours owns, if it still qualifies.
func (w *Worker) finishIf(ctx context.Context, id string, state ledger.State, cause string, qualifies func(*ledger.Job) bool) error {
	var wrote bool
	job, err := w.update(ctx, id, func(j *ledger.Job) error {
		if !qualifies(j) {
			return ledger.ErrUnchanged
		}
		j.Finish(state, cause)
		wrote = true
		return nil
	})
	if err == nil && wrote && job.State.Final() {
		w.announce(job)
	}
	return err
}

// announce tells of a job that has ended. Its error may quote the file, so logs only point to it.
func (w *Worker) announce(job *ledger.Job) {
	w.metrics.finished(job)
	if w.OnFinal != nil {
		w.OnFinal(job)
		return
	}
	level, attrs := slog.LevelInfo, []slog.Attr{
		slog.String("job", job.ID), slog.String("pipeline", job.Pipeline), slog.String("object", job.Object),
		slog.Int64("rows", job.Rows), slog.Int64("bad_rows", job.BadRows), slog.Int("attempts", job.Attempts),
	}
	if job.State == ledger.Failed {
		level, attrs = slog.LevelError, append(attrs, slog.String("cause", "see: jaguchi job "+job.ID))
	}
	w.Logger.LogAttrs(context.Background(), level, "job "+string(job.State), attrs...)
}

// loggable returns an error's text, unless it is of the class that quotes users' data.
func loggable(err error) string {
	if err == nil || fault.ClassOf(err) == fault.ClassPermanent {
		return ""
	}
	return err.Error()
}
