package simbq

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"
)

// Point is a place where a Fault can strike.
type Point string

// The points.
const (
	AtInsert      Point = "jobs.insert"       // the job is not created
	AtInsertReply Point = "jobs.insert reply" // the job is created, and the caller told otherwise
	AtGet         Point = "jobs.get"
	AtCancel      Point = "jobs.cancel"
	AtRun         Point = "run"      // the job ends with this errorResult, having done nothing
	AtReadRows    Point = "ReadRows" // the stream breaks after its next batch
)

// Fault is an error to inject.
type Fault struct {
	At Point
	// Reason is BigQuery's, such as rateLimitExceeded. With none, a call gets a bare 503.
	Reason string
	// Times is how often it strikes. Default once.
	Times int
	// Match picks the jobs to strike. Default: any. It must not call the Server.
	Match func(Job) bool
}

// Inject adds a fault. Faults strike in the order they were added.
func (s *Server) Inject(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &fault)
}

// strike returns the error of the first fault that applies, or nil.
func (s *Server) strike(at Point, job Job) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, fault := range s.faults {
		if fault.At == at && (fault.Match == nil || fault.Match(job)) {
			if fault.Times--; fault.Times <= 0 {
				s.faults = slices.Delete(s.faults, i, i+1)
			}
			return failf(fault.Reason, "Injected fault at %s", at)
		}
	}
	return nil
}

type hold struct {
	match    func(Job) bool
	released chan struct{}
}

// Hold keeps each job that matches RUNNING, with its work not yet begun, until
// release is called. match must not call the Server.
func (s *Server) Hold(match func(Job) bool) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := hold{match, make(chan struct{})}
	s.holds = append(s.holds, h)
	return sync.OnceFunc(func() { close(h.released) })
}

// failure is an error as BigQuery reports it.
type failure struct{ reason, message string }

func failf(reason, format string, args ...any) error {
	return &failure{reason, fmt.Sprintf(format, args...)}
}

func (f *failure) Error() string { return f.message }

func (f *failure) httpStatus() int {
	return cmp.Or(map[string]int{
		"":                  http.StatusServiceUnavailable,
		"backendError":      http.StatusServiceUnavailable,
		"internalError":     http.StatusInternalServerError,
		"duplicate":         http.StatusConflict,
		"notFound":          http.StatusNotFound,
		"accessDenied":      http.StatusForbidden,
		"billingNotEnabled": http.StatusForbidden,
		"blocked":           http.StatusForbidden,
		"quotaExceeded":     http.StatusForbidden,
		"rateLimitExceeded": http.StatusForbidden,
		"responseTooLarge":  http.StatusForbidden,
	}[f.reason], http.StatusBadRequest)
}
