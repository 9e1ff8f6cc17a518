package pace

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// initialWindow is a few milliseconds of work for the smallest cluster.
	initialWindow = 128
	minWindow     = 4
	// A batch is about batchTime of the worker's rate: reads wait behind whole
	// batches, and smaller ones would only cost more CPU.
	batchTime          = 5 * time.Millisecond
	minBatch, maxBatch = 2, 4096
	// A round is one round trip, and long enough to tell a queue from a hiccup.
	minRound        = 20 * time.Millisecond
	minRoundSamples = 4
	// halfLife is how fast a window that is not being used is forgotten.
	halfLife = 5 * time.Second
	// Every worker drains its queue at each multiple of drainEvery on the wall
	// clock. So all see the empty table together, with no message between them.
	drainEvery = 2 * time.Second
	drainExtra = 40 * time.Millisecond
)

// sample is one batch's round trip.
type sample struct {
	latency        time.Duration
	cost, inFlight float64
}

// window bounds the cost in flight so that a short, steady queue stands at the
// table: enough to keep it busy, too little to hurt reads. A table that slows
// down slows the writer at once, because replies are what free the window.
type window struct {
	size     float64
	batch    float64
	starting bool

	baseline baseline
	base     time.Duration // latency with no queue, as of the last round
	latency  time.Duration // of the last round; 0 before the first

	began, heard time.Time // this round's start; the last reply
	round        []sample
	drained      []sample
}

func newWindow() window {
	return window{size: initialWindow, batch: initialWindow / 4, starting: true}
}

// batchFor returns the batch cost that suits a rate. Powers of two keep it
// steady, so that latencies can be compared.
func batchFor(rate float64) float64 {
	return math.Exp2(math.Floor(math.Log2(min(max(rate*batchTime.Seconds(), minBatch), maxBatch))))
}

func (w *window) limit() Limit {
	if w.starting {
		return LimitStarting
	}
	return LimitLatency
}

// rate returns the cost a second that the window yields.
func (w *window) rate() float64 { return w.size / cmp.Or(w.latency, minRound).Seconds() }

// spacing returns a rate that spreads a window over a round trip.
func (w *window) spacing() float64 { return 1.1 * w.size / w.base.Seconds() }

// target returns the queueing delay to aim for. It is lower for a faster
// writer, and all writers see one queue, so they settle only at equal rates.
func (w *window) target() time.Duration {
	const least, extra, knee = 10 * time.Millisecond, 35 * time.Millisecond, 20_000
	return least + time.Duration(float64(extra)/(1+w.rate()/knee)) + min(w.base/10, least)
}

func (w *window) draining(now time.Time) bool {
	queued := w.latency-w.base > w.target()/4
	return queued && time.Duration(now.UnixNano())%drainEvery < min(w.latency+drainExtra, drainEvery/4)
}

// allowed returns the cost that may be in flight.
func (w *window) allowed(now time.Time) float64 {
	if w.draining(now) {
		return 0.75 * w.rate() * w.base.Seconds()
	}
	return w.size
}

// wake ages what was learnt before a spell with nothing in flight.
func (w *window) wake(now time.Time) {
	idle := now.Sub(w.heard)
	if idle < time.Second {
		return
	}
	w.size *= decay(idle)
	if w.size <= initialWindow {
		*w = newWindow()
	}
	w.batch = min(w.batch, batchFor(w.rate()))
	w.began, w.heard, w.round, w.drained = now, now, nil, nil
}

func decay(d time.Duration) float64 { return math.Exp2(-d.Seconds() / halfLife.Seconds()) }

func (w *window) observe(now time.Time, t Ticket) {
	w.heard = now
	s := sample{max(now.Sub(t.sent), time.Microsecond), t.cost, t.inFlight}
	if t.draining {
		w.drained = append(w.drained, s)
		return
	}
	w.round = append(w.round, s)
	age := now.Sub(w.began)
	enough := age >= minRound && (len(w.round) >= minRoundSamples || age >= 10*minRound)
	if t.sent.Before(w.began) || !enough && !w.starting {
		return
	}
	if len(w.drained) > 0 {
		w.baseline.add(now, typical(w.drained))
	}
	w.steer(now, typical(w.round))
	w.began, w.round, w.drained = now, w.round[:0], w.drained[:0]
}

// typical returns the sample at the lower third by latency, with the mean cost
// in flight. A queue delays every batch; noise and stalls delay only some.
func typical(samples []sample) sample {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.latency, b.latency) })
	var inFlight float64
	for _, s := range samples {
		inFlight += s.inFlight
	}
	s := samples[len(samples)/3]
	s.inFlight = inFlight / float64(len(samples))
	return s
}

// steer ends a round. By Little's law, latency is proportional to the cost in
// flight once the table is busy, which gives the window that meets the target.
func (w *window) steer(now time.Time, s sample) {
	w.baseline.add(now, s)
	w.base, w.latency = w.baseline.of(s.cost), s.latency
	queue, target := w.latency-w.base, w.target()
	want := s.inFlight * float64(w.base+target) / float64(w.latency)
	if queue > target/2 {
		w.starting = false
	}
	switch {
	case queue > target:
		w.size = max(min(w.size, (w.size+want)/2, 1.2*want), w.size/2, minWindow)
	case w.starting:
		w.size = max(w.size*decay(now.Sub(w.began)), min(2*w.size, 4*s.inFlight), min(w.size, initialWindow))
	default:
		w.size = max(w.size*decay(now.Sub(w.began)), min(want, 2*s.inFlight), minWindow)
	}
	// A larger batch has a baseline of its own, so it waits for a short queue.
	fit := batchFor(min(w.rate(), w.size/2/batchTime.Seconds()))
	if fit > w.batch && queue < target/2 {
		w.batch = fit
	} else if fit < w.batch && !w.starting {
		w.batch = min(w.batch, batchFor(1.3*min(w.rate(), w.size/2/batchTime.Seconds())))
	}
}
