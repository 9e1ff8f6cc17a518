package pace

import (
	"math"
	"time"
)

// brake is a rate limit that is applied on trouble and lets go by itself:
// slowly up to the rate where the trouble began, then faster and faster.
type brake struct {
	since    time.Time
	from, to float64 // the rate at the trouble, and just after
	recovery time.Duration
}

func (b *brake) apply(now time.Time, load, keep float64, recovery time.Duration) {
	*b = brake{since: now, from: load, to: max(load*keep, minRate), recovery: recovery}
}

// deepen lowers the rate further for the same trouble.
func (b *brake) deepen(by float64) { b.to = max(b.to-by, b.from/4, minRate) }

func (b *brake) rate(now time.Time) float64 {
	x := now.Sub(b.since).Seconds() / b.recovery.Seconds()
	if b.since.IsZero() || x > 6 {
		return math.Inf(1)
	}
	// The first term favours slower writers, and the second finds new capacity.
	return (b.to + 8*math.Sqrt(b.to)*x) * math.Exp(0.06*x*x*x*x)
}

// hint follows Bigtable's RateLimitInfo: multiply the load by a factor, at most
// once a period. It lapses when hints stop.
type hint struct {
	limit        float64
	next, lapses time.Time
}

func (h *hint) apply(now time.Time, load, factor float64, period time.Duration) {
	if !(factor > 0) || period <= 0 {
		return
	}
	active := now.Before(h.lapses)
	if !active && factor >= 1 {
		// Room to grow must not tie a cold start to one step a period.
		return
	}
	period = min(period, time.Minute)
	h.lapses = now.Add(3 * period)
	if now.Before(h.next) {
		return
	}
	if factor >= 1 {
		load = h.limit
	}
	h.limit, h.next = max(load*factor, minRate), now.Add(period)
}

func (h *hint) rate(now time.Time) float64 {
	if now.Before(h.lapses) {
		return h.limit
	}
	return math.Inf(1)
}

// bucket is a token bucket that lends: a batch leaves whenever there is no debt.
type bucket struct {
	tokens float64
	filled time.Time
}

// wait fills the bucket, up to slack's worth, and returns how long the debt will last.
func (b *bucket) wait(now time.Time, rate float64, slack time.Duration) time.Duration {
	elapsed := now.Sub(b.filled)
	b.filled = now
	if math.IsInf(rate, 1) {
		b.tokens = 0
		return 0
	}
	b.tokens = min(b.tokens+rate*elapsed.Seconds(), rate*slack.Seconds())
	switch {
	case rate <= 0:
		return MaxWait
	case b.tokens >= 0:
		return 0
	}
	return time.Duration(min(-b.tokens/rate, MaxWait.Seconds())*float64(time.Second)) + time.Microsecond
}

func (b *bucket) take(n float64) { b.tokens -= n }

// meter measures a rate over a sliding span.
type meter struct {
	span  time.Duration
	start time.Time // of the newest slot
	slots [10]float64
}

func (m *meter) slot() time.Duration { return m.span / time.Duration(len(m.slots)) }

func (m *meter) advance(now time.Time) {
	if now.Sub(m.start) > 2*m.span {
		*m = meter{span: m.span, start: now}
	}
	for now.Sub(m.start) >= m.slot() {
		copy(m.slots[1:], m.slots[:])
		m.slots[0], m.start = 0, m.start.Add(m.slot())
	}
}

func (m *meter) add(now time.Time, n float64) {
	m.advance(now)
	m.slots[0] += n
}

func (m *meter) rate(now time.Time) float64 {
	m.advance(now)
	var sum float64
	for _, n := range m.slots {
		sum += n
	}
	return sum / (m.span - m.slot() + now.Sub(m.start)).Seconds()
}
