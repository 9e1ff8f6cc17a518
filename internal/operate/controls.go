package operate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

// Change is what came of pausing or resuming.
type Change struct {
	Name   string `json:"name"`
	Paused bool   `json:"paused"`
	// Notes say where the effect is not what the command's name suggests.
	Notes []string `json:"notes"`
}

// covered returns the pipelines that the name of a pipeline or pool stands for.
func (o *Operator) covered(name string) ([]*config.Pipeline, error) {
	if o.Config.Pipelines[name] == nil && o.Config.Pools[name] == nil {
		return nil, refuseName("%q is neither a pipeline (%s) nor a pool (%s)", name,
			strings.Join(names(o.Config.Pipelines), ", "), strings.Join(names(o.Config.Pools), ", "))
	}
	var pipelines []*config.Pipeline
	for _, key := range names(o.Config.Pipelines) {
		if pipeline := o.Config.Pipelines[key]; pipeline.Name == name || pipeline.Pool == name {
			pipelines = append(pipelines, pipeline)
		}
	}
	return pipelines, nil
}

// Pause stops the jobs of a pipeline or pool across the fleet.
func (o *Operator) Pause(ctx context.Context, name string) (*Change, error) {
	pipelines, err := o.covered(name)
	if err != nil {
		return nil, err
	}
	if _, err := o.Ledger.UpdateControls(ctx, func(c *ledger.Controls) error {
		c.Paused[name] = cmp.Or(c.Paused[name], time.Now().UTC())
		return nil
	}); err != nil {
		return nil, err
	}
	change := &Change{Name: name, Paused: true, Notes: []string{}}
	for _, pipeline := range slices.DeleteFunc(pipelines, func(p *config.Pipeline) bool { return p.Engine != config.EngineExport }) {
		for job, err := range o.Ledger.All(ctx, ledger.Filter{Pipeline: pipeline.Name, States: []ledger.State{ledger.Running}}) {
			if err != nil {
				return nil, fmt.Errorf("%s is paused, but its exports could not be listed: %w", name, err)
			}
			if step, ok := job.RunningStep(); ok && step.Name == engine.StepExport {
				change.Notes = append(change.Notes, fmt.Sprintf("the running export of job %s will finish; `jaguchi cancel %[1]s` stops it", job.ID))
			}
		}
	}
	return change, nil
}

// Resume undoes Pause.
func (o *Operator) Resume(ctx context.Context, name string) (*Change, error) {
	pipelines, err := o.covered(name)
	if err != nil {
		return nil, err
	}
	var wasPaused bool
	controls, err := o.Ledger.UpdateControls(ctx, func(c *ledger.Controls) error {
		if _, wasPaused = c.Paused[name]; !wasPaused {
			return ledger.ErrUnchanged
		}
		delete(c.Paused, name)
		return nil
	})
	if err != nil {
		return nil, err
	}
	change := &Change{Name: name, Notes: []string{}}
	for _, pipeline := range pipelines {
		if by, paused := controls.PausedBy(pipeline); paused {
			change.Notes = append(change.Notes, fmt.Sprintf("pipeline %s stays paused until `jaguchi resume %s`", pipeline.Name, by))
		}
	}
	if !wasPaused && len(change.Notes) == 0 {
		change.Notes = append(change.Notes, name+" was not paused")
	}
	return change, nil
}

// Limit overrides a pool's settings where limit is not 0, and keeps earlier
// overrides elsewhere. With clear it drops those first.
func (o *Operator) Limit(ctx context.Context, name string, limit ledger.Limit, clear bool) (PoolStatus, error) {
	pool, ok := o.Config.Pools[name]
	switch {
	case !ok:
		return PoolStatus{}, refuseName("there is no pool %q; the pools are %s", name, strings.Join(names(o.Config.Pools), ", "))
	case limit.MaxJobs < 0 || limit.MaxRowsPerSecond < 0:
		return PoolStatus{}, refuse("a limit must be at least 1; to stop a pool, pause it")
	}
	if limit.MaxRowsPerSecond > 0 {
		for _, pipeline := range o.Config.Pipelines {
			if pipeline.Pool == name && pipeline.Engine == config.EngineExport {
				return PoolStatus{}, refuse("pool %s has the export pipeline %s, which no rate can hold; limit its jobs instead", name, pipeline.Name)
			}
		}
	}
	controls, err := o.Ledger.UpdateControls(ctx, func(c *ledger.Controls) error {
		if clear {
			delete(c.Limits, name)
		} else if limit == (ledger.Limit{}) {
			return ledger.ErrUnchanged
		}
		if limit != (ledger.Limit{}) {
			c.Limits[name] = limit.Or(c.Limits[name])
		}
		return nil
	})
	if err != nil {
		return PoolStatus{}, err
	}
	return o.poolStatus(ctx, pool, controls)
}
