package pace

import (
	"cmp"
	"math"
	"time"
)

const (
	// The queue aimed for is usualQueue at usualRate, and queueStep shorter for
	// each doubling of the rate. All writers see one queue, so the slower ones
	// grow and the faster ones shrink until their rates are equal.
	usualRate             = 14_000
	usualQueue, queueStep = 26 * time.Millisecond, 6 * time.Millisecond
	minQueue, maxQueue    = 8 * time.Millisecond, 70 * time.Millisecond
	// depthMemory is how long the queue is kept short after a refusal or a slow read.
	depthMemory = 30 * time.Second
	// depthDoubling relaxes a guess at the depth, or a low one would starve its writer.
	depthDoubling = 10 * time.Second
	// lagSpan is the time over which the worker's own lag is averaged.
	lagSpan = 300 * time.Millisecond
	// maxOwnDelay bounds what a starved worker may blame on itself.
	maxOwnDelay = 200 * time.Millisecond
)

// target says how far latency may stand above the baseline.
type target struct {
	jitter time.Duration // the usual spread of latency within a round
	lag    time.Duration // how late the worker's goroutines get a CPU

	depth     time.Duration // the queue that brings refusals or slow reads; 0 if unknown
	depthSeen time.Time
	measuring bool // the batches ahead of a refusal will show the depth
}

// at returns the delay to aim for at a rate.
func (t *target) at(rate float64) time.Duration {
	queue := min(max(usualQueue-scale(queueStep, math.Log2(rate/usualRate)), minQueue), maxQueue)
	if t.depth > 0 {
		queue = min(queue, scale(queue, float64(t.depth/2)/float64(usualQueue)))
	}
	// Neither noise nor a busy CPU may look like a queue.
	return queue + time.Millisecond + min(t.jitter/2, minQueue) + t.ownDelay()
}

// ownDelay estimates the part of a round trip spent waiting for a CPU. A call
// passes through several goroutines, and each waits its turn.
func (t *target) ownDelay() time.Duration { return min(3*t.lag, maxOwnDelay) }

// catchUp returns how much lost time a lagging sender may make up in one burst,
// which must fit in the table's queue.
func (t *target) catchUp() time.Duration {
	return min(t.ownDelay(), cmp.Or(t.depth/2, maxOwnDelay))
}

// lagged weighs a wake-up by its length, as a long one holds up more batches.
func (t *target) lagged(late time.Duration) {
	late = max(late-time.Millisecond, 0) // timers are that late on an idle machine
	t.lag += scale(late-t.lag, min(float64(LagInterval+late)/float64(lagSpan), 1))
}

// full notes a refusal behind a queue of at least that much.
func (t *target) full(now time.Time, queue time.Duration) {
	t.depth, t.depthSeen, t.measuring = max(queue, time.Millisecond), now, true
}

// tolerate keeps the queue well under a delay, for a while.
func (t *target) tolerate(now time.Time, delay time.Duration) {
	t.depth, t.depthSeen, t.measuring = min(cmp.Or(t.depth, delay), delay), now, false
}

// observe takes a round, the queue that it showed, and how long it took.
func (t *target) observe(now time.Time, r round, queue, took time.Duration) {
	t.jitter += (r.spread - t.jitter) / 8
	t.depth = scale(t.depth, math.Exp2(took.Seconds()/depthDoubling.Seconds()))
	if age := now.Sub(t.depthSeen); t.measuring && age < 2*max(r.latency, minRound) {
		t.depth = max(t.depth, queue)
	} else if age > depthMemory {
		t.depth = 0
	}
}
