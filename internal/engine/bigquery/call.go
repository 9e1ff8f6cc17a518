package bigquery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/googleapi"

	"github.com/jaguchi/jaguchi/internal/fault"
)

// callTimeout bounds one REST call, so that a silent server is tried again.
const callTimeout = time.Minute

// Error reasons that change what happens next, beyond their class.
const (
	reasonQuota   = "quotaExceeded"
	reasonStopped = "stopped"
)

// serviceError is BigQuery's answer to a call, or its verdict on a job.
type serviceError struct {
	status  int // HTTP; 0 for a job's verdict
	reason  string
	message string
}

func (e *serviceError) Error() string {
	if e.reason == "" {
		return fmt.Sprintf("%s (HTTP %d)", e.message, e.status)
	}
	return fmt.Sprintf("%s (%s)", e.message, e.reason)
}

func (e *serviceError) classed() error {
	switch e.reason {
	case "rateLimitExceeded", "jobRateLimitExceeded", reasonQuota:
		return fault.Overload(e)
	case "backendError", "internalError", "jobBackendError", "jobInternalError", "tableUnavailable", reasonStopped:
		return e
	case "invalid", "invalidQuery", "accessDenied", "billingNotEnabled", "blocked", "notFound", "notImplemented",
		"resourcesExceeded", "responseTooLarge", "timeout", "bytesBilledLimitExceeded", "billingTierLimitExceeded":
		return fault.Permanent(e)
	}
	switch e.status {
	case http.StatusTooManyRequests:
		return fault.Overload(e)
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound:
		return fault.Permanent(e)
	}
	return e
}

// classify classes the error of a REST call.
func classify(err error) error {
	api, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return err
	}
	answer := &serviceError{status: api.Code, message: api.Message}
	if len(api.Errors) > 0 {
		answer.reason = api.Errors[0].Reason
	}
	if answer.message == "" {
		answer.message = http.StatusText(api.Code)
	}
	return answer.classed()
}

// statusOf returns the HTTP status behind err, or 0.
func statusOf(err error) int {
	if answer, ok := errors.AsType[*serviceError](classify(err)); ok {
		return answer.status
	}
	return 0
}

func hasReason(err error, reason string) bool {
	answer, ok := errors.AsType[*serviceError](err)
	return ok && answer.reason == reason
}

// once makes a REST call a single time.
func once[T any](ctx context.Context, e *Engine, do func(context.Context, *bq.Service) (T, error)) (T, error) {
	api, err := e.clients.BigQuery()
	if err != nil {
		return *new(T), err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return do(ctx, api)
}

// call makes a REST call, and repeats it while that may help. pressure may be nil.
func call[T any](ctx context.Context, e *Engine, pressure func(string), do func(context.Context, *bq.Service) (T, error)) (T, error) {
	return retry(ctx, e, pressure, func() (T, error) {
		result, err := once(ctx, e, do)
		return result, classify(err)
	})
}

// retry repeats do, whose errors are classed, until the engine's patience ends.
func retry[T any](ctx context.Context, e *Engine, pressure func(string), do func() (T, error)) (T, error) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 10 * time.Second}
	return backoff.Retry(ctx, func() (T, error) {
		result, err := do()
		class := fault.ClassOf(err)
		if class == fault.ClassOverload && pressure != nil {
			pressure(err.Error())
		}
		// A quota takes minutes or hours to come back.
		if class == fault.ClassPermanent || hasReason(err, reasonQuota) || statusOf(err) == http.StatusConflict {
			err = backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(e.patience))
}

// newPolling spaces the looks at a running job: a short job is seen to end at
// once, and a long one costs a call a second.
func newPolling() backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 20 * time.Millisecond, Multiplier: 1.25, MaxInterval: time.Second}
}
