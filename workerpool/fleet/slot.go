package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"
)

// maxNameBytes bounds keys, groups and pins, which every read carries.
const maxNameBytes = 16 << 10

// A Claim asks for a slot. Across all members, higher priorities go first,
// equal priorities take turns by group, and a group goes oldest first.
type Claim struct {
	// Key, unless empty, has at most one slot in the pool. A claim whose key is
	// held waits without blocking others, and one whose key is orphaned adopts
	// that slot whatever the limit or order.
	Key string

	Group    string
	Priority int

	// Since is the claim's age. Default now.
	Since time.Time

	// Alone has the claim run while this member holds no other slot in the pool.
	Alone bool
}

// Acquire waits for a slot, through any outage, until ctx ends or the member
// leaves. The slot does not depend on ctx, and must be released.
func (p *Pool) Acquire(ctx context.Context, c Claim) (*Slot, error) {
	slot, err := p.acquire(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("acquire a slot in pool %q: %w", p.store.pool, err)
	}
	return slot, nil
}

func (p *Pool) acquire(ctx context.Context, c Claim) (slot *Slot, err error) {
	if err := errors.Join(checkName("key", c.Key), checkName("group", c.Group), ctx.Err()); err != nil {
		return nil, err
	}
	if c.Since.IsZero() {
		c.Since = time.Now()
	}
	w := newWaiter(c)
	p.update(func(s *state) { s.queue.add(w) })
	select {
	case slot := <-w.granted:
		return slot, nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-p.leaving:
		err = ErrLeft
	}
	p.update(func(s *state) {
		if w.waiting {
			s.queue.remove(w)
		} else {
			(<-w.granted).release(time.Now())
		}
	})
	return nil, err
}

// checkName refuses text that would not come back from the document as it went in.
func checkName(what, name string) error {
	if len(name) > maxNameBytes {
		return fmt.Errorf("%s is %d bytes long: at most %d are allowed", what, len(name), maxNameBytes)
	}
	if !utf8.ValidString(name) {
		return fmt.Errorf("%s %q is not valid UTF-8", what, name)
	}
	return nil
}

// Enter makes a Pool a workerpool.Gate. Older messages go first, and two
// deliveries of one message never run at once.
func (p *Pool) Enter(ctx context.Context, id string, published time.Time) (held context.Context, leave func(), err error) {
	slot, err := p.Acquire(ctx, Claim{Key: id, Since: published})
	if err != nil {
		return nil, nil, err
	}
	return slot.Context(), slot.Release, nil
}

// A Slot is the right to run one job. It is safe for concurrent use.
type Slot struct {
	pool   *Pool
	id     string
	ctx    context.Context
	cancel context.CancelCauseFunc

	// Guarded by pool.mu.
	pin       string // as stored
	wantedPin string
	ended     time.Time
	released  bool
}

func newSlot(p *Pool, t tenure) *Slot {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &Slot{pool: p, id: t.ID, ctx: ctx, cancel: cancel, pin: t.Pin, wantedPin: t.Pin}
}

func (s *Slot) over() bool { return s.ctx.Err() != nil }

func (s *Slot) end(at time.Time, cause error) {
	if !s.over() {
		s.ended = at
		s.cancel(cause)
	}
}

func (s *Slot) release(now time.Time) {
	s.end(now, context.Canceled)
	s.released = true
}

// lock locks the pool and checks the lease, since a process that has just been
// resumed may get here before its timers fire.
func (s *Slot) lock() (unlock func()) {
	s.pool.mu.Lock()
	s.pool.state.lapse(time.Now())
	return s.pool.mu.Unlock
}

// Context ends when the slot is released, or with the cause ErrLost a sixth of
// the lease before any other member could take it.
func (s *Slot) Context() context.Context {
	defer s.lock()()
	return s.ctx
}

// Deadline is the time by which the holder's writes must end. It moves forward
// with each renewal, and is in the past for good once the slot has ended.
func (s *Slot) Deadline() time.Time {
	defer s.lock()()
	if s.over() {
		return s.ended.Add(-time.Nanosecond)
	}
	return s.pool.state.deadline
}

// Pin names work that goes on even if this process dies, such as a remote job;
// "" unpins. A pinned slot that is lost or released becomes an orphan, and
// counts against the limit until it is adopted or reaped.
//
// Pin returns nil once the pin is stored and the slot is still held, so call it
// before starting the work. After an error the pin may still take effect.
func (s *Slot) Pin(ctx context.Context, pin string) error {
	if err := checkName("pin", pin); err != nil {
		return err
	}
	s.pool.update(func(*state) {
		if !s.over() {
			s.wantedPin = pin
		}
	})
	for {
		retry, err := s.checkPin(pin)
		if retry != nil {
			select {
			case <-retry:
				continue
			case <-s.ctx.Done():
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		if err != nil {
			return fmt.Errorf("pin a slot in pool %q: %w", s.pool.store.pool, err)
		}
		return nil
	}
}

// checkPin returns the outcome of a Pin, or a channel that says when to ask again.
func (s *Slot) checkPin(pin string) (retry <-chan struct{}, err error) {
	defer s.lock()()
	if s.over() {
		return nil, ErrLost
	}
	if s.wantedPin != pin {
		return nil, errors.New("a later pin replaced it")
	}
	// A write still on its way may carry an earlier pin.
	if w := s.pool.state.pending; s.pin != pin || w != nil && w.doc.slot(s.id).Pin != pin {
		return s.pool.observed, nil
	}
	return nil, nil
}

// Pinned returns the stored pin, which for an adopted slot starts as the orphan's.
func (s *Slot) Pinned() string {
	defer s.lock()()
	return s.pin
}

// Release gives up the slot, or orphans it if it is pinned. It does not wait
// for Bigtable, and may be called more than once.
func (s *Slot) Release() {
	s.pool.update(func(*state) { s.release(time.Now()) })
}
