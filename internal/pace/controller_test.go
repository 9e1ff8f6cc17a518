package pace_test

import (
	"math"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/pace"
	"github.com/jaguchi/jaguchi/internal/sim/simtable"
)

func steady(capacity float64, base time.Duration) simtable.Config {
	return simtable.Config{Capacity: []float64{capacity}, Base: base, Noise: 0.15, Seed: 7}
}

func within(t *testing.T, what string, got, low, high float64) {
	t.Helper()
	t.Logf("%s = %.4g", what, got)
	if !(low <= got && got <= high) {
		t.Errorf("%s = %.4g, want %.4g to %.4g", what, got, low, high)
	}
}

func wantLimit(t *testing.T, r *replica, want pace.Limit) {
	t.Helper()
	if got := r.Status(r.clock()).Limit; got != want {
		t.Errorf("limit = %s, want %s", got, want)
	}
}

// worstWait returns the worst wait of reads, in ms, over the last few seconds.
func worstWait(report simtable.Report, last time.Duration) float64 {
	var worst time.Duration
	for _, p := range report.Timeline[len(report.Timeline)-int(last/simtable.Tick):] {
		worst = max(worst, p.ReadP99)
	}
	return worst.Seconds() * 1000
}

func TestStartsSlowlyAndClimbsQuickly(t *testing.T) {
	small := newWorld(steady(14e3, 5*ms))
	for range 4 {
		small.add(200, 0)
	}
	within(t, "worst wait in a small table's first seconds", worstWait(small.run(2*second), 2*second), 0, 100)

	large := newWorld(steady(1e6, 10*ms))
	r := large.add(200, 0)
	large.run(2 * second)
	within(t, "rate after half a second", r.rate(500*ms, 2*second), 0.95e6, 1.02e6)
	wantLimit(t, r, pace.LimitLatency)
	status := r.Status(r.clock())
	within(t, "reported rate", status.Rate, 0.9e6, 1.05e6)
	within(t, "reported allowance", status.Allowed, 0.8e6, 1.3e6)
}

func TestEasesOffOnLatencyBeforeAnyRefusal(t *testing.T) {
	config := steady(140e3, 10*ms)
	config.Capacity, config.Step, config.QueueTime = []float64{140e3, 56e3}, 5*second, 200*ms
	w := newWorld(config)
	r := w.add(200, 0)
	report := w.run(7 * second)
	within(t, "refused", float64(report.Refused), 0, 0)
	within(t, "worst wait half a second after the fall", worstWait(report, 1500*ms), 0, 50)
	within(t, "rate", r.rate(5500*ms, 7*second), 52e3, 57e3)
	wantLimit(t, r, pace.LimitLatency)
}

func TestRefusalsAloneFindTheRate(t *testing.T) {
	config := steady(140e3, 30*ms)
	config.Capacity, config.Step, config.QueueTime = []float64{140e3, 56e3}, 5*second, 3*ms
	w := newWorld(config)
	r := w.add(200, 0)
	before := w.run(5500 * ms)
	after := w.run(10 * second)
	within(t, "rate just after the fall", r.rate(5500*ms, 6500*ms), 35e3, 57e3)
	within(t, "rate", r.rate(6500*ms, 15500*ms), 50e3, 57e3)
	within(t, "refused since", float64(after.Refused-before.Refused)/float64(after.Accepted-before.Accepted), 0, 0.005)
	wantLimit(t, r, pace.LimitOverload)
}

func TestABusyWorkerDoesNotBlameTheTable(t *testing.T) {
	w := newWorld(steady(100e3, 2*ms))
	r := w.add(200, 0)
	w.run(3 * second)
	r.lag = func() time.Duration { return w.upTo(30 * ms) }
	r.extra = func() time.Duration { return r.lag() + r.lag() + r.lag() }
	report := w.run(10 * second)
	within(t, "rate", r.rate(4*second, 13*second), 85e3, 101e3)
	within(t, "read p99", report.ReadP99.Seconds()*1000, 0, 100)
}

func TestLatecomersGetEqualShares(t *testing.T) {
	for _, base := range []time.Duration{2 * ms, 50 * ms} {
		w := newWorld(steady(56e3, base))
		for range 4 {
			w.add(200, 0) // each first sees the table behind the others' queue
			w.run(3300 * ms)
		}
		report := w.run(30*second - w.now)
		within(t, "fairness", w.fairness(20*second, 30*second), 0.8, 1)
		within(t, "worst wait", worstWait(report, 10*second), 0, 60)
	}
}

func TestQueueStaysBoundedWhenClocksDisagree(t *testing.T) {
	for _, base := range []time.Duration{2 * ms, 20 * ms} {
		w := newWorld(steady(30e3, base))
		for i := range 4 {
			w.add(200, 0).skew = time.Duration(i) * 500 * ms // no two drain together
		}
		report := w.run(300 * second)
		within(t, "worst wait", worstWait(report, 60*second), 0, 130)
		within(t, "used", report.Used, 0.95, 1)
		within(t, "fairness", w.fairness(240*second, 300*second), 0.25, 1) // unequal, but none starves
	}
}

func TestBaselineTakenWhenBusyDoesNotStick(t *testing.T) {
	w := newWorld(steady(50e3, 5*ms))
	w.every(10*ms, func() { // another client holds the queue at 300 ms, and then goes
		if wait := w.table.Read(w.now); w.now < 10*second && wait < 300*ms {
			rows := int(50e3 * (300*ms - wait).Seconds())
			w.table.Write(w.now, rows, rows)
		}
	})
	w.run(second)
	r := w.add(200, 0)
	report := w.run(24 * second)
	within(t, "worst wait", worstWait(report, 8*second), 0, 50)
	within(t, "rate", r.rate(17*second, 25*second), 47e3, 51e3)
}

func TestBaselineRisesWithASlowerPath(t *testing.T) {
	w := newWorld(steady(50e3, 5*ms))
	r := w.add(200, 0)
	w.run(5 * second)
	r.extra = func() time.Duration { return 80 * ms }
	w.run(25 * second)
	within(t, "rate", r.rate(20*second, 30*second), 46e3, 51e3)
}

func TestLargerBatchesAreNotTakenForAQueue(t *testing.T) {
	config := steady(140e3, 5*ms)
	config.PerRow = 40 * time.Microsecond
	w := newWorld(config)
	w.add(200, 0)
	report := w.run(30 * second)
	within(t, "used", report.Used, 0.93, 1)
	within(t, "read p99", report.ReadP99.Seconds()*1000, 0, 60)
}

func TestUnlimitedTableCostsLittle(t *testing.T) {
	for _, stall := range []time.Duration{0, 10 * ms, 40 * ms} {
		w := newWorld(simtable.Config{Base: 500 * time.Microsecond, Noise: 0.5, Seed: 3})
		r := w.add(200, 0)
		r.rowTime = time.Microsecond
		// A busy CPU notices replies late, and all at once.
		var until time.Duration
		r.extra = func() time.Duration {
			if w.now > until && stall > 0 && w.random.IntN(4) == 0 {
				until = w.now + w.upTo(stall)
			}
			return max(0, until-w.now)
		}
		r.lag = func() time.Duration { return max(0, until-w.now) }
		w.run(10 * second)
		within(t, "rate with stalls of "+stall.String(), r.rate(0, 10*second), 0.92e6, 1e6)
	}
}

func TestCeiling(t *testing.T) {
	for _, ceiling := range []float64{10, 500, 50e3} {
		for _, base := range []time.Duration{2 * ms, 50 * ms} {
			w := newWorld(steady(140e3, base))
			r := w.add(200, 0)
			r.SetCeiling(ceiling)
			w.run(30 * second)
			var most float64
			for from := time.Duration(0); from < 25*second; from += 100 * ms {
				most = max(most, r.rate(from, from+5*second))
			}
			within(t, "fullest 5 s window", most/ceiling, 0.95, 1.045)
			within(t, "mean", r.rate(0, 30*second)/ceiling, 0.96, 1.01)
			wantLimit(t, r, pace.LimitCeiling)

			r.SetCeiling(0)
			w.run(5 * second)
			within(t, "rate with no share", r.rate(31*second, 35*second), 0, 0)
			r.SetCeiling(math.Inf(1))
			w.run(5 * second)
			within(t, "rate once lifted", r.rate(37*second, 40*second), 130e3, 142e3)
		}
	}
}

func TestSlowProbeReadsShortenTheQueue(t *testing.T) {
	w := newWorld(steady(14e3, 3*ms))
	r := w.add(200, 10*ms)
	w.add(200, 10*ms)
	report := w.run(60 * second)
	var slow float64
	for _, p := range report.Timeline {
		if p.ReadP99 > 10*ms {
			slow++
		}
	}
	within(t, "share of ticks with a slow read", slow/float64(len(report.Timeline)), 0, 0.25)
	within(t, "used", report.Used, 0.7, 1)

	r.slowReads = second // for reasons of their own
	w.run(10 * second)
	within(t, "rate while every probe is slow", r.rate(65*second, 70*second), 1, 50)
	wantLimit(t, r, pace.LimitReads)
}

func TestServerHints(t *testing.T) {
	w := newWorld(steady(100e3, 5*ms))
	r := w.add(200, 0)
	factor := 1.3
	r.replied = func() { r.Hint(r.clock(), factor, 10*second) }
	w.run(5 * second)
	within(t, "rate with room to grow", r.rate(second, 5*second), 95e3, 101e3)
	factor = 0.5
	w.run(19 * second)
	within(t, "rate after one cut", r.rate(6*second, 14*second), 45e3, 55e3)
	within(t, "rate after two", r.rate(16*second, 24*second), 21e3, 28e3)
	wantLimit(t, r, pace.LimitServer)
	factor = 1.2
	w.run(10 * second)
	within(t, "rise", r.rate(26*second, 34*second)/r.rate(16*second, 24*second), 1.15, 1.25)
	factor = math.NaN()
	w.run(36 * second)
	within(t, "rate once hints stop", r.rate(66*second, 70*second), 95e3, 101e3)
}

func TestTotalRefusalLeavesATrickleAndRecovers(t *testing.T) {
	config := steady(100e3, 5*ms)
	config.Capacity, config.Step = []float64{100e3, 0.001, 100e3}, 10*second
	config.QueueRows = 5000
	w := newWorld(config)
	r := w.add(200, 0)
	w.every(ms, func() { // another client takes every place in the queue
		if 9900*ms < w.now && w.now < 10100*ms {
			w.table.Write(w.now, 5000, 5000)
		}
	})
	before := w.run(15 * second).Refused
	within(t, "rows offered a second", float64(w.run(4*second).Refused-before)/4, 0, 200)
	w.run(21 * second)
	within(t, "rate afterwards", r.rate(26*second, 40*second), 93e3, 101e3)
}

func TestKnowledgeOutlastsAPauseButGoesStale(t *testing.T) {
	w := newWorld(steady(200e3, 10*ms))
	r := w.add(200, 0)
	burstAfter := func(pause time.Duration) float64 {
		w.run(5*second - w.now%second)
		r.stopped = true
		w.run(pause)
		r.stopped = false
		r.pump()
		before := w.table.Report(w.now).Accepted
		return float64(w.run(10*ms).Accepted - before)
	}
	within(t, "rows in the first round trip after 2 s", burstAfter(2*second), 1500, 6000)
	within(t, "rows in the first round trip after 1 min", burstAfter(time.Minute), 1, 300)
}
