package pace

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// sample is one batch's round trip.
type sample struct {
	latency        time.Duration
	cost, inFlight float64
}

// round sums up the samples of about one round trip.
type round struct {
	// sample is the one at the lower third by latency, with the mean cost in
	// flight. A queue delays every batch; noise and stalls delay only some.
	sample
	count  int
	total  float64       // cost
	spread time.Duration // between the quartiles
}

// summarize reorders the samples, of which there must be at least one.
func summarize(samples []sample) round {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.latency, b.latency) })
	n := len(samples)
	r := round{sample: samples[n/3], count: n, spread: samples[n*3/4].latency - samples[n/4].latency}
	r.inFlight = 0
	for _, s := range samples {
		r.inFlight += s.inFlight / float64(n)
		r.total += s.cost
	}
	return r
}

// cautious returns the latency plus as much as luck may have taken off it.
// Otherwise the baseline would be whichever round was luckiest.
func (r round) cautious(jitter time.Duration) time.Duration {
	return r.latency + scale(jitter, 1.5/math.Sqrt(float64(r.count)))
}

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }
