package ledger

import (
	"cmp"
	"context"
	"time"

	"github.com/jaguchi/jaguchi/internal/config"
)

// maxNudges bounds the controls row. A nudge that is pushed out unseen only
// means that a message is acknowledged later.
const maxNudges = 200

// Controls is what operators have asked of the fleet. Every worker polls it.
type Controls struct {
	// Paused maps the name of a pipeline or pool to when it was paused.
	Paused map[string]time.Time `json:"paused,omitempty"`
	// Limits override the settings of pools until they are cleared.
	Limits map[string]Limit `json:"limits,omitempty"`
	// Nudges are the latest of NudgeCount waiting jobs that an operator changed.
	Nudges     []string `json:"nudges,omitempty"`
	NudgeCount int      `json:"nudge_count,omitempty"`
}

// Limit overrides a pool's settings where it is not 0.
type Limit struct {
	MaxJobs          int `json:"max_jobs,omitempty"`
	MaxRowsPerSecond int `json:"max_rows_per_second,omitempty"`
}

// Or fills what l leaves at 0 from other.
func (l Limit) Or(other Limit) Limit {
	return Limit{cmp.Or(l.MaxJobs, other.MaxJobs), cmp.Or(l.MaxRowsPerSecond, other.MaxRowsPerSecond)}
}

// PausedBy returns the name, of the pipeline or of its pool, that holds it back.
func (c *Controls) PausedBy(pipeline *config.Pipeline) (name string, paused bool) {
	for _, name := range []string{pipeline.Name, pipeline.Pool} {
		if _, ok := c.Paused[name]; ok {
			return name, true
		}
	}
	return "", false
}

// LimitOf returns the limits in force for a pool.
func (c *Controls) LimitOf(pool *config.Pool) Limit {
	return c.Limits[pool.Name].Or(Limit{pool.MaxJobs, pool.MaxRowsPerSecond})
}

// Nudge asks the worker that holds a waiting job to read it again.
func (c *Controls) Nudge(id string) {
	c.Nudges = append(c.Nudges[max(0, len(c.Nudges)-maxNudges+1):], id)
	c.NudgeCount++
}

// NudgesSince returns the jobs nudged since an earlier reading.
func (c *Controls) NudgesSince(earlier *Controls) []string {
	unseen := min(max(0, c.NudgeCount-earlier.NudgeCount), len(c.Nudges))
	return c.Nudges[len(c.Nudges)-unseen:]
}

// Controls returns the controls in force.
func (l *Ledger) Controls(ctx context.Context) (*Controls, error) {
	return l.UpdateControls(ctx, func(*Controls) error { return ErrUnchanged })
}

// UpdateControls changes the controls. Their maps are never nil.
func (l *Ledger) UpdateControls(ctx context.Context, change func(*Controls) error) (*Controls, error) {
	r, err := update(ctx, l, "controls", func(r *record[Controls]) error {
		if r.Value.Paused == nil {
			r.Value.Paused = map[string]time.Time{}
		}
		if r.Value.Limits == nil {
			r.Value.Limits = map[string]Limit{}
		}
		return change(&r.Value)
	})
	if err != nil {
		return nil, err
	}
	return &r.Value, nil
}
