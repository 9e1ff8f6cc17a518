// Package incident replays a burst of uploads against a modelled table, in real
// time, under three policies. The workers and Google's clients are real; the
// table is simtable's model. docs/simulate.md says how to read the result.
package incident

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/jaguchi/jaguchi/internal/clock"
	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/sim/simtable"
)

// The table and its rows, which are the same in every scenario.
const (
	queueTime   = time.Second
	baseLatency = 10 * time.Millisecond
	noise       = 0.2
	valueBytes  = 40
)

const (
	// jobsPerReplica is the talk's MaxOutstandingMessages.
	jobsPerReplica = 3
	watchInterval  = 20 * time.Millisecond
)

// Policy is a way to decide how much work runs at once.
type Policy string

// The policies.
const (
	NoLimit    Policy = "no limit"
	PerReplica Policy = "3 per replica"
	Jaguchi    Policy = "Jaguchi"
)

// Policies lists every policy, in the order of a Result.
func Policies() []Policy { return []Policy{NoLimit, PerReplica, Jaguchi} }

// Scenario is a burst and the table that meets it.
type Scenario struct {
	Replicas int `json:"replicas"`
	Uploads  int `json:"uploads"`
	// Capacity is the rows a second that the table can write.
	Capacity int    `json:"capacity_rows_per_second"`
	Seed     uint64 `json:"seed"`
	// Work is how long the table needs for the whole burst. It sizes the uploads.
	Work time.Duration `json:"-"`
	// Patience is when a policy that has not finished is stopped.
	Patience time.Duration `json:"-"`
}

// Talk returns the talk's incident, scaled to end within a minute. As there,
// the table can queue what a few jobs send at once, but not what the burst does.
func Talk() Scenario {
	return Scenario{Replicas: 2, Uploads: 12, Capacity: 60_000, Seed: 1, Work: 15 * time.Second, Patience: 45 * time.Second}
}

// Rows returns the rows in each upload.
func (s Scenario) Rows() int { return int(float64(s.Capacity) * s.Work.Seconds() / float64(s.Uploads)) }

// Ending is how a run ended.
type Ending string

// The endings.
const (
	Loaded  Ending = "loaded"
	Failed  Ending = "failed"
	Stopped Ending = "stopped" // by the end of the replay
)

// Run is a job at work on one upload. Times count from the burst.
type Run struct {
	Upload     int
	Start, End time.Duration
	Ending     Ending
}

// Outcome is how one policy fared.
type Outcome struct {
	Policy Policy
	// Finished says whether every upload was loaded. Took is the time to that, or else to being stopped.
	Finished bool
	Took     time.Duration
	Loaded   int
	// FailedJobs counts each time that a job ended in an error, though a retry may have made it good.
	FailedJobs int
	Runs       []Run
	Table      simtable.Report
}

// Result is a whole replay.
type Result struct {
	Scenario
	Outcomes []Outcome
}

// Replay runs the policies side by side, each with its own queue and table.
// Progress is told, often and from several goroutines, how many uploads each has loaded.
func Replay(ctx context.Context, s Scenario, progress func(policy Policy, loaded int)) (*Result, error) {
	files := newBucket(s.Uploads, s.Rows(), valueBytes)
	result := &Result{Scenario: s, Outcomes: make([]Outcome, len(Policies()))}
	group, running := errgroup.WithContext(ctx)
	for i, policy := range Policies() {
		group.Go(func() (err error) {
			if result.Outcomes[i], err = s.replay(running, policy, files, progress); err != nil {
				return fmt.Errorf("simulate %s: %w", policy, err)
			}
			return nil
		})
	}
	if err := group.Wait(); ctx.Err() != nil {
		return nil, ctx.Err() // gRPC reports a cancellation in its own words
	} else if err != nil {
		return nil, err
	}
	return result, nil
}

// loader is a policy at work in a rig.
type loader interface {
	serve(context.Context, *cloud.Clients) error
	// loaded counts the uploads that are in the table so far.
	loaded() int
	// history is called once every replica has stopped.
	history(context.Context) (runs []Run, failures int, err error)
}

func (s Scenario) loader(policy Policy, r *rig) loader {
	switch policy {
	case NoLimit:
		return &plain{rig: r, maxOutstanding: -1, seed: s.Seed}
	case PerReplica:
		return &plain{rig: r, maxOutstanding: jobsPerReplica, seed: s.Seed}
	default:
		return &paced{rig: r}
	}
}

func (s Scenario) replay(ctx context.Context, policy Policy, files *bucket, progress func(Policy, int)) (o Outcome, err error) {
	model := simtable.Config{Capacity: []float64{float64(s.Capacity)}, QueueTime: queueTime, Base: baseLatency, Noise: noise, Seed: s.Seed}
	r, err := newRig(ctx, model, files)
	if err != nil {
		return o, err
	}
	defer func() { err = errors.Join(err, r.close()) }()

	o.Policy = policy
	l := s.loader(policy, r)
	o.Table, err = r.run(ctx, s.Replicas, l.serve, func(ctx context.Context) error {
		for !o.Finished && o.Took < s.Patience {
			if err := clock.Sleep(ctx, watchInterval); err != nil {
				return err
			}
			o.Loaded, o.Took = l.loaded(), r.elapsed()
			o.Finished = o.Loaded >= s.Uploads
			progress(policy, o.Loaded)
		}
		return nil
	})
	if err != nil {
		return o, err
	}
	o.Runs, o.FailedJobs, err = l.history(ctx)
	return o, err
}
