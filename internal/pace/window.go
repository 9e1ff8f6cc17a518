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

// window bounds the cost in flight so that a short, steady queue stands at the
// table: enough to keep it busy, too little to hurt reads. A table that slows
// down slows the writer at once, because replies are what free the window.
type window struct {
	size, batch float64
	starting    bool // the window doubles until a queue shows

	target   target
	baseline baseline
	sure     bool          // the last drain found the baseline about right
	base     time.Duration // latency with no queue, as of the last round
	latency  time.Duration // of the last round; 0 before the first

	began, heard     time.Time // this round's start; the last reply
	samples, drained []sample  // this round's; those sent during a drain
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

// queue returns the delay that the last round showed, and the delay aimed for.
func (w *window) queue() (seen, aim time.Duration) { return w.latency - w.base, w.target.at(w.rate()) }

func (w *window) draining(now time.Time) bool {
	if time.Duration(now.UnixNano())%drainEvery >= min(w.latency+drainExtra, drainEvery/4) {
		return false
	}
	seen, aim := w.queue()
	return seen > aim/4
}

// allowed returns the cost that may be in flight. In a drain that is less than
// the table takes with no queue, and far less if the baseline may be too high.
func (w *window) allowed(now time.Time) float64 {
	switch unqueued := w.rate() * (w.base + w.target.ownDelay()).Seconds(); {
	case !w.draining(now):
		return w.size
	case w.sure:
		return 0.7 * unqueued
	default:
		return 0.3 * unqueued
	}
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
	w.began, w.heard, w.samples, w.drained = now, now, nil, nil
}

func decay(d time.Duration) float64 { return math.Exp2(-d.Seconds() / halfLife.Seconds()) }

// observe takes a reply, and ends the round when it is time.
func (w *window) observe(now time.Time, t Ticket) {
	w.heard = now
	s := sample{max(now.Sub(t.sent), time.Microsecond), t.cost, t.inFlight}
	if t.draining {
		w.drained = append(w.drained, s)
		return
	}
	w.samples = append(w.samples, s)
	age := now.Sub(w.began)
	enough := w.starting || age >= minRound && (len(w.samples) >= minRoundSamples || age >= 10*minRound)
	switch {
	case enough && !t.sent.Before(w.began):
		r := summarize(w.samples)
		w.measure(now, r)
		w.resize(r, age)
		w.rebatch(r.total / max(age, r.latency).Seconds())
		w.began, w.samples = now, w.samples[:0]
	case len(w.samples) >= minRoundSamples && w.latency > 0:
		w.shed(w.samples[len(w.samples)-minRoundSamples:])
	}
}

// measure updates the baseline and the target.
func (w *window) measure(now time.Time, r round) {
	if w.latency == 0 {
		w.target.jitter = r.latency / 4 // assume noise until rounds are large enough to show it
	}
	jitter := w.target.jitter
	if len(w.drained) > 0 {
		d := summarize(w.drained)
		w.baseline.add(d.cost, d.cautious(jitter))
		w.baseline.queued = w.baseline.queued || w.latency-d.latency > w.latency/16
		w.sure, w.drained = d.latency > w.base-w.base/8-jitter, w.drained[:0]
	}
	w.baseline.age(now, 2*time.Millisecond+jitter)
	w.baseline.add(r.cost, r.cautious(jitter))
	w.base, w.latency = min(w.baseline.of(r.cost), r.latency), r.latency
	w.target.observe(now, r, w.latency-w.base, now.Sub(w.began))
}

// fit returns the window that would have met the aim. By Little's law, latency
// is proportional to the cost in flight once the table is busy.
func (w *window) fit(s sample, aim time.Duration) float64 {
	return s.inFlight * float64(w.base+aim) / float64(s.latency)
}

// resize moves the window towards its fit, by at most a factor of two. It
// grows only as far as it was used, and what is not used fades.
func (w *window) resize(r round, took time.Duration) {
	seen, aim := w.queue()
	fit, kept := w.fit(r.sample, aim), w.size*decay(took)
	w.starting = w.starting && seen <= aim/4
	if seen < aim/4 {
		// Where the aim is a small part of the round trip, the fit alone would crawl.
		fit = max(fit, 1.1*r.inFlight+minBatch)
	}
	switch {
	case seen > aim:
		w.size = max(min(w.size, (w.size+fit)/2), w.size/2, minWindow)
	case w.starting:
		w.size = max(kept, min(2*w.size, 4*r.inFlight), min(w.size, initialWindow))
	default:
		w.size = max(kept, min(fit, 2*r.inFlight), minWindow)
	}
}

// shed shrinks the window in mid-round if the latest replies were all far too
// slow. After a fall in capacity, rounds are too long to wait for.
func (w *window) shed(latest []sample) {
	best := slices.MinFunc(latest, func(a, b sample) int { return cmp.Compare(a.latency, b.latency) })
	if _, aim := w.queue(); best.latency-w.baseline.of(best.cost) > aim+aim/2 {
		w.size = max(min(w.size, w.fit(best, aim)), minWindow)
	}
}

// rebatch follows the rate. A larger batch has a baseline of its own, so it
// waits for a short queue and for the table to have delivered that rate. A
// smaller one waits for a clear fall, or the size would flap.
func (w *window) rebatch(delivered float64) {
	rate := min(w.rate(), w.size/2/batchTime.Seconds())
	if depth := w.target.depth; depth > 0 {
		rate *= min(max(depth.Seconds()/(4*batchTime.Seconds()), 0.25), 1) // a short queue must hold several
	}
	if seen, aim := w.queue(); seen < aim/2 && w.batch < batchFor(min(rate, delivered)) {
		w.batch *= 2
	} else if !w.starting {
		w.batch = min(w.batch, batchFor(1.3*rate))
	}
}
