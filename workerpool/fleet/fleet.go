// Package fleet shares a limited number of slots among processes, on Bigtable.
//
// A pool is one row holding one document, changed only by compare-and-swap.
// Each member renews a lease by writing to it. Clocks need not agree: others
// time on their own how long a member has been silent, and the member gives up
// its slots earlier than that, counting from when it sent its last renewal.
//
// The table needs the column family [Family], and an app profile with
// single-cluster routing and single-row transactions.
package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/bigtable"
)

var (
	// ErrLost means that a slot is no longer this member's.
	ErrLost = errors.New("slot lost")

	// ErrLeft is returned by Acquire once Leave has been called.
	ErrLeft = errors.New("left the pool")
)

const (
	defaultPool = "default"
	minLease    = 10 * time.Millisecond
)

// Options configures Join.
type Options struct {
	// Pool names the pool. Default "default".
	Pool string

	// Member names this process in views. Default random.
	Member string

	// Limit is this member's view of how many slots there are. The lowest among
	// live members applies. Zero is no opinion; if no member has one, it is 1.
	Limit int

	// Lease is how long this member keeps its slots after it dies. It rides out
	// a Bigtable outage of about half that. Default 30 s.
	Lease time.Duration

	// Info is text for other members to see; see Pool.SetInfo.
	Info string

	// Reap reports whether the work that an orphaned slot's pin names has ended,
	// which frees the slot. Any member may be asked, repeatedly and for several
	// pins at once. Without it, an orphan stays until a claim adopts it.
	Reap func(ctx context.Context, pin string) (ended bool, err error)

	// Logger hears of outages. Default slog.Default().
	Logger *slog.Logger
}

// A Pool is this process's membership of a pool. It is safe for concurrent use.
type Pool struct {
	store store
	log   *slog.Logger

	wake    chan struct{} // tells the loop that the state has changed
	leaving chan struct{} // closed by Leave
	left    chan struct{} // closed when the loop ends
	stop    context.CancelFunc
	tasks   sync.WaitGroup
	expiry  *time.Timer // ends the slots on time, even while the loop is in a call

	mu       sync.Mutex
	state    *state
	observed chan struct{} // closed and replaced as each document is taken in
}

// Join makes this process a member of a pool, until Leave. A member that others
// took for dead rejoins by itself. The context bounds only the joining.
func Join(ctx context.Context, table *bigtable.Table, opts Options) (*Pool, error) {
	id := rand.Text()[:16]
	opts.Pool = cmp.Or(opts.Pool, defaultPool)
	opts.Member = storable(cmp.Or(opts.Member, id))
	opts.Info = storable(opts.Info)
	opts.Lease = cmp.Or(opts.Lease, 30*time.Second)
	switch {
	case opts.Limit < 0:
		return nil, fmt.Errorf("join pool %q: option Limit is %d: must not be negative", opts.Pool, opts.Limit)
	case opts.Lease < minLease:
		return nil, fmt.Errorf("join pool %q: option Lease is %v: must be at least %v", opts.Pool, opts.Lease, minLease)
	}
	p := &Pool{
		store: store{table, opts.Pool},
		log:   cmp.Or(opts.Logger, slog.Default()).With("pool", opts.Pool),
		wake:  make(chan struct{}, 1), leaving: make(chan struct{}), left: make(chan struct{}),
		state: newState(id, opts), observed: make(chan struct{}),
	}
	p.expiry = time.AfterFunc(opts.Lease, func() { p.update(func(s *state) { s.lapse(time.Now()) }) })
	if err := p.join(ctx); err != nil {
		p.expiry.Stop()
		return nil, fmt.Errorf("join: %w", err)
	}
	ctx, p.stop = context.WithCancel(context.WithoutCancel(ctx))
	p.tasks.Go(func() { p.run(ctx) })
	if opts.Reap != nil {
		p.tasks.Go(func() { p.reapOrphans(ctx, opts.Reap) })
	}
	return p, nil
}

// storable returns display text as JSON would bring it back.
func storable(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// update changes the state and has the loop look at it.
func (p *Pool) update(change func(*state)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(p.state)
	p.nudge()
}

func (p *Pool) nudge() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// SetLimit replaces Options.Limit. Lowering it ends no slot, but lets no claim
// in until enough have ended.
func (p *Pool) SetLimit(limit int) {
	p.update(func(s *state) { s.limit = max(limit, 0) })
}

// SetInfo replaces Options.Info, in the document within about a second. Every
// read and write of the pool carries it, so keep it small.
func (p *Pool) SetInfo(info string) {
	p.update(func(s *state) { s.info = storable(info) })
}

// Want asks for part of a budget that the members divide, such as a rate.
// Amount is what this member could use now. Total is its view of the budget,
// or zero for none; the lowest among live members applies. The division is
// max-min fair. Want is cheap: small changes wait for the next renewal.
func (p *Pool) Want(amount, total float64) {
	if math.IsNaN(amount) || amount < 0 {
		amount = 0
	}
	if math.IsNaN(total) || total < 0 || math.IsInf(total, 1) {
		total = 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.state
	if total != s.total || (amount == 0) != (s.want == 0) {
		p.nudge() // other changes are picked up by polling
	}
	s.want, s.total = amount, total
}

// Share returns how much of the budget this member may use now, which is
// nothing once its lease has lapsed. The members' shares never sum to more than
// the total, except while they learn of a lower one. Limited is false if no
// member states a total.
func (p *Pool) Share() (share float64, limited bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state.shareAt(time.Now())
}

// Leave ends the membership: waiting claims fail, and slots are lost and then
// freed, or orphaned if pinned. Stop the work that they cover first. If ctx ends
// before Bigtable answers, the other members see to it when the lease ends.
func (p *Pool) Leave(ctx context.Context) error {
	p.update(func(s *state) {
		if !s.leaving {
			s.leaving = true
			close(p.leaving)
		}
		for _, slot := range s.slots {
			slot.end(time.Now(), ErrLost)
		}
	})
	select {
	case <-p.left:
	case <-ctx.Done():
	}
	p.stop()
	p.tasks.Wait()
	p.expiry.Stop()
	if !p.hasLeft() {
		return fmt.Errorf("leave pool %q: %w", p.store.pool, cmp.Or(context.Cause(ctx), context.Canceled))
	}
	return nil
}
