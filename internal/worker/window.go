package worker

import (
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

const (
	// recordersPerShare bounds the ledger calls of a burst. Each pipeline has
	// its own, so that a small upload is not recorded behind another's burst.
	recordersPerShare = 16
	// maxExcess bounds the memory for jobs that were recorded and handed back.
	maxExcess = 200_000
)

// window divides the messages that a worker holds among its pipelines, with a
// share left over for messages that are only passing through.
type window struct {
	shares map[string]*share
	// strays are the recorders for messages that reach no pipeline.
	strays *semaphore.Weighted
}

func newWindow(cfg *config.Config, size int) *window {
	w := &window{shares: map[string]*share{}, strays: semaphore.NewWeighted(recordersPerShare)}
	for name := range cfg.Pipelines {
		w.shares[name] = &share{
			recorders: semaphore.NewWeighted(recordersPerShare),
			size:      max(1, size/(len(cfg.Pipelines)+1)),
			jobs:      map[string]heldJob{},
			excess:    map[string]struct{}{},
		}
	}
	return w
}

// share is one pipeline's part of the window.
type share struct {
	recorders *semaphore.Weighted

	mu       sync.Mutex
	size     int
	messages int
	jobs     map[string]heldJob
	// excess spares the ledger each time a message that was handed back returns.
	excess map[string]struct{}
}

type heldJob struct {
	messages int
	uploaded time.Time
}

// admit makes room for a job's message. If there is none, recorded says whether
// the ledger is known to have the job already.
func (s *share) admit(job *ledger.Job) (held, recorded bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.messages == s.size {
		_, recorded = s.excess[job.ID]
		return false, recorded
	}
	s.messages++
	s.jobs[job.ID] = heldJob{s.jobs[job.ID].messages + 1, job.UploadedAt}
	delete(s.excess, job.ID)
	return true, false
}

func (s *share) release(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.messages--
	if job := s.jobs[id]; job.messages > 1 {
		s.jobs[id] = heldJob{job.messages - 1, job.uploaded}
	} else {
		delete(s.jobs, id)
	}
}

func (s *share) rememberExcess(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.excess) == maxExcess {
		clear(s.excess)
	}
	s.excess[id] = struct{}{}
}

func (s *share) holds(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.jobs[id]
	return ok
}

func (s *share) room() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size - s.messages
}

// backlog returns how many jobs are held, and the age of the oldest upload.
func (s *share) backlog() (jobs int, oldest time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, job := range s.jobs {
		oldest = max(oldest, now.Sub(job.uploaded))
	}
	return len(s.jobs), oldest
}
