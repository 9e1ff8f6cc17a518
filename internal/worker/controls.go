package worker

import (
	"context"
	"sync"
	"time"

	"github.com/jaguchi/jaguchi/internal/clock"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

// controlsInterval bounds how long a pause takes to reach a worker.
const controlsInterval = 500 * time.Millisecond

// controls is the worker's copy of what operators have asked for.
type controls struct {
	config *config.Config

	mu      sync.Mutex
	current *ledger.Controls
	gates   map[string]gate               // by pipeline
	wakers  map[string]context.CancelFunc // by the ID of a waiting job
}

// gate is a spell during which a pipeline is paused, or is not.
type gate struct {
	paused bool
	spell  context.Context
	end    context.CancelFunc
}

func newGate(paused bool) gate {
	spell, end := context.WithCancel(context.Background())
	return gate{paused, spell, end}
}

func newControls(cfg *config.Config) *controls {
	c := &controls{config: cfg, current: &ledger.Controls{}, gates: map[string]gate{}, wakers: map[string]context.CancelFunc{}}
	for name := range cfg.Pipelines {
		c.gates[name] = newGate(false)
	}
	return c
}

func (w *Worker) followControls(ctx context.Context) {
	defer w.ready.Store(false)
	clock.Every(ctx, controlsInterval, func() {
		err := w.readControls(ctx)
		if w.ready.Store(err == nil); err != nil && ctx.Err() == nil {
			w.metrics.ledgerErrors.Inc()
		}
	})
}

func (w *Worker) readControls(ctx context.Context) error {
	latest, err := w.ledger.Controls(ctx)
	if err == nil {
		w.controls.apply(latest)
	}
	return err
}

func (c *controls) apply(latest *ledger.Controls) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, pipeline := range c.config.Pipelines {
		if _, paused := latest.PausedBy(pipeline); paused != c.gates[name].paused {
			c.gates[name].end()
			c.gates[name] = newGate(paused)
		}
	}
	for _, id := range latest.NudgesSince(c.current) {
		if wake, ok := c.wakers[id]; ok {
			wake()
		}
	}
	c.current = latest
}

func (c *controls) gate(pipeline string) gate {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.gates[pipeline]
}

func (c *controls) limit(pool *config.Pool) ledger.Limit {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current.LimitOf(pool)
}

// untilNudged returns a context that ends when an operator changes the job.
func (c *controls) untilNudged(ctx context.Context, id string) (_ context.Context, done func()) {
	ctx, wake := context.WithCancel(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wakers[id] = wake
	return ctx, func() {
		wake()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.wakers, id)
	}
}
