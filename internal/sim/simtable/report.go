package simtable

import (
	"slices"
	"time"
)

// Tick is the span of one point of a timeline.
const Tick = 250 * time.Millisecond

type tick struct {
	accepted, refused int64
	offered, served   float64 // rows of work
	readWaits         []time.Duration
}

func (m *Model) tick(at time.Duration) *tick {
	for len(m.ticks) <= int(at/Tick) {
		m.ticks = append(m.ticks, tick{})
	}
	return &m.ticks[at/Tick]
}

// Counts is what a table saw over some span.
type Counts struct {
	// Accepted and Refused count entries, each time that they were offered.
	Accepted, Refused int64
	// Used is the share of the capacity that was used, or 0 with no limit.
	Used  float64
	Reads int
	// ReadP99 is of the time that reads waited behind writes, without the base latency.
	ReadP99 time.Duration
}

// RefusedShare returns the share of entries that were refused.
func (c Counts) RefusedShare() float64 {
	return float64(c.Refused) / float64(max(1, c.Accepted+c.Refused))
}

// Point is the Tick that starts At.
type Point struct {
	At time.Duration
	// Capacity is in rows a second, or +Inf.
	Capacity float64
	Counts
}

// Report is a whole run.
type Report struct {
	Counts
	Timeline []Point
}

// Report describes the run up to now.
func (m *Model) Report(now time.Duration) Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.advance(now)
	report := Report{Counts: count(m.ticks)}
	for i := range m.ticks {
		at := time.Duration(i) * Tick
		capacity, _ := m.capacity(at)
		report.Timeline = append(report.Timeline, Point{at, capacity, count(m.ticks[i : i+1])})
	}
	return report
}

func count(ticks []tick) Counts {
	var c Counts
	var offered, served float64
	var waits []time.Duration
	for _, t := range ticks {
		c.Accepted, c.Refused = c.Accepted+t.accepted, c.Refused+t.refused
		offered, served = offered+t.offered, served+t.served
		waits = append(waits, t.readWaits...)
	}
	if offered > 0 {
		c.Used = served / offered
	}
	if c.Reads = len(waits); c.Reads > 0 {
		slices.Sort(waits)
		c.ReadP99 = waits[c.Reads*99/100]
	}
	return c
}
