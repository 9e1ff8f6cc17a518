// Package pace decides how fast one worker may write to a table that it shares
// with serving traffic and with other workers. It does no I/O and reads no
// clock. docs/pacing.md explains the design and tabulates its results.
//
// Five limits apply at once, and a batch leaves when all of them allow it: a
// window steered by write latency, and rates set by refusals, slow probe reads,
// the server's hints and the configured ceiling.
package pace

import (
	"math"
	"time"
)

// Limit names what holds the writes back.
type Limit string

// The limits.
const (
	LimitStarting Limit = "starting" // still climbing from a cold start
	LimitLatency  Limit = "latency"  // writes have begun to queue
	LimitOverload Limit = "overload" // the table refused writes
	LimitServer   Limit = "server"   // Bigtable's RateLimitInfo
	LimitReads    Limit = "reads"    // probe reads are slow
	LimitCeiling  Limit = "ceiling"  // max_rows_per_second
	LimitWorker   Limit = "worker"   // rows are not ready any faster
	LimitIdle     Limit = "idle"     // nothing is writing
)

const (
	// MaxWait is the longest wait that Admit asks for, since limits move meanwhile.
	MaxWait = 20 * time.Millisecond
	// LagInterval is how often ObserveLag expects to be called.
	LagInterval = 10 * time.Millisecond
	// minRate keeps a trickle going, without which recovery would go unseen.
	minRate = 20
	// timerSlack is how late a sender may wake and still make up the time.
	timerSlack = 2 * time.Millisecond
	// ceilingSlack is the same for the ceiling: 2% of a five-second window.
	ceilingSlack = 100 * time.Millisecond
	// A refusal leaves overloadKeep of the rate, which is regained in about
	// overloadRecovery plus some round trips. Being gentler or quicker is
	// refused more often; being harder or slower wastes capacity.
	overloadKeep     = 0.975
	overloadRecovery = 300 * time.Millisecond
	// readRecovery spans enough probes to see the effect of a cut.
	readRecovery = 2 * time.Second
	// limitMemory is how long a limit is reported after it last held a batch.
	limitMemory = 500 * time.Millisecond
)

// Cost estimates a table's work for a batch, in units of one small row. Windows
// and rates count cost, so that what one job has learnt fits another's rows.
func Cost(rows, bytes int) float64 { return float64(rows) + float64(bytes)/1024 }

// Size bounds a batch: it closes on reaching either figure.
type Size struct {
	Rows int
	Cost float64
}

// Ticket stands for a batch in flight.
type Ticket struct {
	sent     time.Time
	rows     int
	cost     float64
	inFlight float64 // with this batch
	draining bool
}

// Outcome counts a batch's rows. Those in neither count failed for some other
// reason, which says nothing about load.
type Outcome struct {
	Written, Refused int
	// TimedOut makes the time waited count as a latency, though no reply came.
	TimedOut bool
}

// Controller paces one worker's writes. It is not safe for concurrent use, and
// times must not go backwards.
type Controller struct {
	maxReadLatency time.Duration
	slowRead       bool // the last probe was too slow

	window   window
	overload brake
	reads    brake
	server   hint
	ceiling  float64 // rows a second

	phase          float64 // from 0 to 1; see Send
	spacing, quota bucket  // in cost for the rates, in rows for the ceiling
	flying         int
	inFlight       float64
	rowCost        float64
	sent           meter // cost, over the last moment
	written        meter // rows, over the last second or two
	held           map[Limit]time.Time
}

// New returns a cold controller. A maxReadLatency of 0 ignores probe reads.
func New(maxReadLatency time.Duration) *Controller {
	return &Controller{
		maxReadLatency: maxReadLatency,
		window:         newWindow(),
		ceiling:        math.Inf(1),
		rowCost:        1,
		sent:           meter{span: 100 * time.Millisecond},
		written:        meter{span: 1500 * time.Millisecond},
		held:           map[Limit]time.Time{},
	}
}

// SetCeiling sets a hard limit in rows a second. It may be 0, or +Inf for none.
func (c *Controller) SetCeiling(rowsPerSecond float64) { c.ceiling = rowsPerSecond }

// rate returns the lowest of the adaptive rates, in cost a second, and its name.
func (c *Controller) rate(now time.Time) (float64, Limit) {
	rate, limit := c.window.spacing(), c.window.limit()
	lower := func(r float64, l Limit) {
		if r < rate {
			rate, limit = r, l
		}
	}
	lower(c.overload.rate(now), LimitOverload)
	lower(c.reads.rate(now), LimitReads)
	lower(c.server.rate(now), LimitServer)
	return rate, limit
}

// BatchSize returns how large the next batch should be.
func (c *Controller) BatchSize(now time.Time) Size {
	size := Size{Rows: math.MaxInt32, Cost: c.window.batch}
	if rate := c.overload.rate(now); !math.IsInf(rate, 1) {
		// A short queue has room only for small batches.
		size.Cost = min(size.Cost, batchFor(rate/12))
	}
	rate, _ := c.rate(now)
	size.Cost = min(size.Cost, batchFor(2*rate))
	size.Rows = int(max(1, min(c.ceiling*MaxWait.Seconds(), float64(size.Rows))))
	return size
}

// Admit returns 0 if a batch may be sent now. Otherwise ask again after the
// time returned, or as soon as a batch is done.
func (c *Controller) Admit(now time.Time) time.Duration {
	if c.flying == 0 {
		c.window.wake(now)
	}
	rate, limit := c.rate(now)
	wait := c.spacing.wait(now, rate, timerSlack+c.window.target.catchUp())
	if quota := c.quota.wait(now, c.ceiling, ceilingSlack); quota > wait {
		wait, limit = quota, LimitCeiling
	}
	if wait == 0 && c.flying > 0 && c.inFlight+c.BatchSize(now).Cost/2 > c.window.allowed(now) {
		wait, limit = MaxWait, c.window.limit()
	}
	if wait > 0 {
		c.held[limit] = now
	}
	return wait
}

// Send records that an admitted batch is leaving. Its ticket must go to Done.
func (c *Controller) Send(now time.Time, rows, bytes int) Ticket {
	cost := Cost(rows, bytes)
	c.flying++
	c.inFlight += cost
	c.rowCost += (cost/float64(rows) - c.rowCost) / 4
	// Evenly spaced batches would always meet a full queue at its lowest, and
	// leave every refusal to slower writers. So each is a little early or late.
	phase := math.Mod(c.phase+math.Phi, 1)
	c.spacing.take(cost * (1 + 2.5*(phase-c.phase)))
	c.phase = phase
	c.quota.take(float64(rows))
	c.sent.add(now, cost)
	return Ticket{sent: now, rows: rows, cost: cost, inFlight: c.inFlight, draining: c.window.draining(now)}
}

// Done records how a batch ended.
func (c *Controller) Done(now time.Time, t Ticket, o Outcome) {
	c.flying--
	c.inFlight -= t.cost
	c.written.add(now, float64(o.Written))
	if o.Written > 0 || o.TimedOut {
		c.window.observe(now, t)
	}
	if o.Refused > 0 {
		c.refused(now, t, t.cost*float64(o.Refused)/float64(t.rows))
	}
}

// refused slows by a little for the first refusal, and then by just the excess:
// what is refused in one round trip, over that time, is the rate that did not fit.
func (c *Controller) refused(now time.Time, t Ticket, cost float64) {
	trip := max(now.Sub(t.sent), minRound)
	switch afterCut := t.sent.Sub(c.overload.since); {
	case afterCut >= trip:
		c.overload.apply(now, c.load(now), overloadKeep, overloadRecovery+10*trip)
	case afterCut > 0:
		return // it left while that cut was still deepening, so its excess is counted
	}
	// One batch can be much of a slow writer's round trip, yet proves little.
	c.overload.deepen(min(cost/trip.Seconds(), c.overload.from/15))
	c.window.starting = false
	c.window.target.full(now, c.window.latency-c.window.base)
}

// load estimates the cost a second being sent.
func (c *Controller) load(now time.Time) float64 {
	rate, _ := c.rate(now)
	if c.window.starting {
		return min(rate, c.window.rate()) // too young for the meter
	}
	return min(rate, c.sent.rate(now))
}

// ObserveRead takes the latency of a probe read.
func (c *Controller) ObserveRead(now time.Time, latency time.Duration) {
	again := c.slowRead
	if c.slowRead = c.maxReadLatency > 0 && latency > c.maxReadLatency; !c.slowRead {
		return
	}
	// One slow read shortens the queue. If that is not enough, the rate falls.
	c.window.starting = false
	c.window.target.tolerate(now, c.maxReadLatency/2)
	if again {
		keep := min(max(float64(c.maxReadLatency)/float64(latency), 0.7), 0.9)
		c.reads.apply(now, c.load(now), keep, readRecovery)
	}
}

// ObserveLag takes how late the worker woke from a sleep of LagInterval. A worker
// that is short of CPU sees replies late, which says nothing about the table.
func (c *Controller) ObserveLag(late time.Duration) { c.window.target.lagged(late) }

// Hint takes a reply's RateLimitInfo.
func (c *Controller) Hint(now time.Time, factor float64, period time.Duration) {
	c.server.apply(now, c.load(now), factor, period)
}

// Status describes a controller at one moment.
type Status struct {
	// Rate is the rows written a second, over the last second or two.
	Rate float64
	// Allowed is the rows a second that the tightest limit would let through.
	Allowed float64
	// Latency is that of a recent, typical batch.
	Latency time.Duration
	Limit   Limit
}

// Status reports on a controller that has a writer; it never says LimitIdle.
func (c *Controller) Status(now time.Time) Status {
	rate, _ := c.rate(now)
	s := Status{
		Rate:    c.written.rate(now),
		Allowed: min(min(rate, c.window.rate())/c.rowCost, c.ceiling),
		Latency: c.window.latency,
		Limit:   LimitWorker,
	}
	for _, limit := range []Limit{LimitCeiling, LimitServer, LimitReads, LimitOverload, LimitLatency, LimitStarting} {
		if now.Sub(c.held[limit]) < limitMemory {
			s.Limit = limit
			break
		}
	}
	return s
}
