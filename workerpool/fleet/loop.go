package fleet

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/internal/clock"
)

const (
	// A call may take a renewal period, within these bounds, so that one that
	// hangs leaves time for another before the lease ends.
	minCallTimeout = 250 * time.Millisecond
	maxCallTimeout = 5 * time.Second

	conflictPause = 5 * time.Millisecond
	maxErrorPause = time.Second

	maxReapPeriod = 5 * time.Second
	reapTimeout   = time.Minute
)

var errConflict = errors.New("another member wrote first")

// join makes the first write. It gives up on errors that waiting will not mend.
func (p *Pool) join(ctx context.Context) error {
	for failures := 0; ; failures++ {
		_, err := p.step(ctx)
		if err == nil {
			return nil
		}
		if !transient(err) || clock.Sleep(ctx, p.pause(err, failures)) != nil {
			return err
		}
	}
}

func transient(err error) bool {
	switch status.Code(err) {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Aborted, codes.ResourceExhausted:
		return true
	default:
		return errors.Is(err, errConflict) || errors.Is(err, context.DeadlineExceeded)
	}
}

// run steps until the member has left, or ctx ends.
func (p *Pool) run(ctx context.Context) {
	defer close(p.left)
	for failures := 0; ctx.Err() == nil; {
		idle, err := p.step(ctx)
		if err != nil {
			if !errors.Is(err, errConflict) && ctx.Err() == nil {
				if failures++; failures == 1 {
					p.log.Warn("pool unreachable; retrying", "error", err)
				}
			}
			_ = clock.Sleep(ctx, p.pause(err, failures))
			continue
		}
		if failures > 0 && idle > 0 {
			p.log.Info("pool reachable again")
			failures = 0
		}
		if p.hasLeft() {
			return
		}
		select {
		case <-p.wake:
		case <-time.After(idle):
		case <-ctx.Done():
		}
	}
}

func (p *Pool) hasLeft() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state.leaving && !p.state.joined() && p.state.pending == nil
}

// pause is the wait after a failed step, jittered to keep members out of step.
func (p *Pool) pause(err error, failures int) time.Duration {
	if errors.Is(err, errConflict) {
		return rand.N(conflictPause)
	}
	longest := min(frontPoll<<min(failures, 8), maxErrorPause, p.state.renewal()/2)
	return longest/2 + rand.N(longest/2)
}

// step makes at most one read and one write. If neither was called for, it says
// how long that will stay so unless the caller changes something.
func (p *Pool) step(ctx context.Context) (idle time.Duration, err error) {
	w, idle := p.decide()
	if idle > 0 {
		return idle, nil
	}
	timeout := min(max(p.state.renewal(), minCallTimeout), maxCallTimeout)
	if w == nil {
		call, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		asked := time.Now()
		doc, err := p.store.read(call, p.state.doc) // only this goroutine replaces doc
		if err != nil {
			return 0, err
		}
		p.observe(doc, asked)
		if w = p.propose(); w == nil {
			return 0, nil
		}
	}
	call, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	asked := time.Now()
	stored, err := p.store.swap(call, w.base, w.doc)
	if err != nil {
		return 0, err
	}
	if !stored {
		return 0, errConflict
	}
	p.observe(w.doc, asked)
	return 0, nil
}

// decide returns a write to make without reading, or a time to stay idle, or
// neither if the document should be read.
func (p *Pool) decide() (*write, time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, now := p.state, time.Now()
	if s.pending != nil {
		return nil, 0
	}
	w := s.plan(now)
	if w == nil {
		return nil, min(s.readDue().Sub(now), s.writeDue().Sub(now))
	}
	if s.mayWriteUnread(now) {
		s.pending = w
	}
	return s.pending, 0
}

// propose returns the write to make on a fresh document, if any. One whose
// outcome is open is sent again as it was, so that there are never two.
func (p *Pool) propose() *write {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state.pending == nil {
		p.state.pending = p.state.plan(time.Now())
	}
	return p.state.pending
}

// observe passes a stored document to the state, and wakes those it concerns.
func (p *Pool) observe(doc *document, asked time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s, now := p.state, time.Now()
	if w := s.observe(doc, asked, now); w != nil {
		p.expiry.Reset(s.deadline.Sub(now))
		s.handOut(w, now, p)
	}
	close(p.observed)
	p.observed = make(chan struct{})
}

// reapOrphans asks after every orphan's work, periodically, until ctx ends.
func (p *Pool) reapOrphans(ctx context.Context, reap func(context.Context, string) (bool, error)) {
	var calls sync.WaitGroup
	defer calls.Wait()
	asking := map[string]bool{} // guarded by p.mu
	for clock.Sleep(ctx, min(p.state.renewal(), maxReapPeriod)) == nil {
		p.mu.Lock()
		for _, t := range p.state.doc.Slots {
			if !t.orphaned() || asking[t.ID] || p.state.reaped[t.ID] {
				continue
			}
			asking[t.ID] = true
			calls.Go(func() {
				call, cancel := context.WithTimeout(ctx, reapTimeout)
				defer cancel()
				ended, err := reap(call, t.Pin)
				if err != nil && ctx.Err() == nil {
					p.log.Warn("cannot tell whether an orphaned slot's work has ended", "pin", t.Pin, "error", err)
				}
				p.update(func(s *state) {
					delete(asking, t.ID)
					if ended && err == nil {
						s.reaped[t.ID] = true // an adoption meanwhile has changed the ID
					}
				})
			})
		}
		p.mu.Unlock()
	}
}
