package pace_test

import (
	"cmp"
	"container/heap"
	"math/rand/v2"
	"time"

	"github.com/jaguchi/jaguchi/internal/pace"
	"github.com/jaguchi/jaguchi/internal/sim/simtable"
)

const ms, second = time.Millisecond, time.Second

// world is a discrete-event simulation of workers writing to one modelled table.
type world struct {
	table    *simtable.Model
	random   *rand.Rand
	now      time.Duration
	events   events
	replicas []*replica
}

// replica does what a writer.Tap with one endless job does.
type replica struct {
	*pace.Controller
	world    *world
	rowBytes int
	skew     time.Duration // of its clock
	stopped  bool
	// extra is added to the latency of each batch.
	extra func() time.Duration
	// lag is how late it wakes from a sleep.
	lag func() time.Duration
	// slowReads is added to the latency of each probe.
	slowReads time.Duration
	// replied is called with each reply.
	replied func()
	// rowTime is the CPU time that making a row takes.
	rowTime time.Duration

	busyUntil time.Duration
	alarm     int     // counts timers, so that only the newest fires
	written   []int64 // rows in each tenth of a second
}

func newWorld(config simtable.Config) *world {
	w := &world{table: simtable.New(config), random: rand.New(rand.NewPCG(config.Seed, 1))}
	w.every(10*ms, func() { w.table.Read(w.now) })
	return w
}

// add starts a replica within 100 ms of now.
func (w *world) add(rowBytes int, maxReadLatency time.Duration) *replica {
	r := &replica{Controller: pace.New(maxReadLatency), world: w, rowBytes: rowBytes, skew: w.upTo(2 * ms)}
	r.lag = func() time.Duration { return w.upTo(ms) }
	r.watchLag()
	w.replicas = append(w.replicas, r)
	w.after(w.upTo(100*ms), r.pump)
	if maxReadLatency > 0 {
		w.every(100*ms, func() {
			latency := w.table.Read(w.now) + r.slowReads
			w.after(latency, func() { r.ObserveRead(r.clock(), latency) })
		})
	}
	return r
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.random.Int64N(int64(d))) }

func (w *world) after(d time.Duration, do func()) { heap.Push(&w.events, event{w.now + d, do}) }

func (w *world) every(d time.Duration, do func()) {
	w.after(d, func() { do(); w.every(d, do) })
}

// run advances the clock by d, and reports on the whole run.
func (w *world) run(d time.Duration) simtable.Report {
	end := w.now + d
	for w.events[0].at < end {
		e := heap.Pop(&w.events).(event)
		w.now = e.at
		e.do()
	}
	w.now = end
	return w.table.Report(end)
}

func (r *replica) clock() time.Time {
	return time.Unix(1_800_000_000, 7e8).Add(r.world.now + r.skew)
}

func (r *replica) watchLag() {
	late := r.lag()
	r.world.after(pace.LagInterval+late, func() { r.ObserveLag(late); r.watchLag() })
}

// pump sends whatever the controller admits.
func (r *replica) pump() {
	for w := r.world; !r.stopped; {
		wait := r.busyUntil - w.now
		if wait <= 0 {
			if wait = r.Admit(r.clock()); wait == 0 {
				r.send()
				continue
			}
			wait += r.lag()
		}
		r.alarm++
		alarm := r.alarm
		w.after(wait, func() {
			if alarm == r.alarm {
				r.pump()
			}
		})
		return
	}
}

func (r *replica) send() {
	w, size := r.world, r.BatchSize(r.clock())
	rows := min(size.Rows, int(size.Cost/pace.Cost(1, r.rowBytes))+1)
	ticket := r.Send(r.clock(), rows, rows*r.rowBytes)
	r.busyUntil = w.now + time.Duration(rows)*r.rowTime
	accepted, latency := w.table.Write(w.now, rows, rows*r.rowBytes)
	if r.extra != nil {
		latency += r.extra()
	}
	w.after(latency, func() {
		r.Done(r.clock(), ticket, pace.Outcome{Written: accepted, Refused: rows - accepted})
		for len(r.written) <= int(w.now/(100*ms)) {
			r.written = append(r.written, 0)
		}
		r.written[w.now/(100*ms)] += int64(accepted)
		if r.replied != nil {
			r.replied()
		}
		r.pump()
	})
}

// rate returns the rows a second that the replica wrote between two times.
func (r *replica) rate(from, to time.Duration) float64 {
	var rows int64
	for i := from / (100 * ms); i < to/(100*ms) && int(i) < len(r.written); i++ {
		rows += r.written[i]
	}
	return float64(rows) / (to - from).Seconds()
}

// fairness returns the slowest replica's rate as a share of an equal split.
func (w *world) fairness(from, to time.Duration) float64 {
	var least, sum float64
	for _, r := range w.replicas {
		rate := r.rate(from, to)
		least, sum = min(cmp.Or(least, rate), rate), sum+rate
		if rate == 0 {
			return 0
		}
	}
	return least * float64(len(w.replicas)) / sum
}

type event struct {
	at time.Duration
	do func()
}

type events []event

func (e events) Len() int           { return len(e) }
func (e events) Less(i, j int) bool { return e[i].at < e[j].at }
func (e events) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)        { *e = append(*e, x.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}
