// Package simtable models a Bigtable table of limited capacity: one queue, in
// which serving reads wait behind writes, and which refuses writes when full.
// The Model takes time as an argument; Front puts it before real clients.
package simtable

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"
)

// Config describes a table. The zero value has no limit and no latency.
type Config struct {
	// Capacity is in rows a second, each figure above 0. Each lasts for Step and
	// the last for ever. A row over 1 kB counts as one for each kB. Empty means no limit.
	Capacity []float64
	Step     time.Duration

	// The queue is full at QueueTime of work or at QueueRows rows. 0 is no bound.
	QueueTime time.Duration
	QueueRows int
	// RefuseWhole refuses whole calls while the queue is full, rather than the
	// entries that do not fit.
	RefuseWhole bool

	// Base is the round trip to an idle table.
	Base time.Duration
	// PerRow is latency that each row adds to its batch without using capacity.
	PerRow time.Duration
	// Noise is the standard deviation of the logarithm of those two. With any
	// noise, one call in a hundred also takes up to 30 ms longer.
	Noise float64
	Seed  uint64
}

// Model is a table's state. Times count from the start of the run. It is safe
// for concurrent use.
type Model struct {
	config Config

	mu     sync.Mutex
	random *rand.Rand
	at     time.Duration
	queued float64 // rows of work waiting, as of at
	ticks  []tick
}

// New returns an idle table.
func New(config Config) *Model {
	return &Model{config: config, random: rand.New(rand.NewPCG(config.Seed, 0))}
}

// Write offers a batch. The leading accepted rows are written and the rest are
// refused; the reply arrives after latency.
func (m *Model) Write(now time.Duration, rows, bytes int) (accepted int, latency time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.advance(now)
	weight := max(1, float64(bytes)/float64(max(rows, 1))/1000)
	accepted = rows
	if room := m.room(); room <= 0 {
		accepted = 0
	} else if !m.config.RefuseWhole {
		accepted = int(min(float64(rows), math.Ceil(room/weight)))
	}
	t := m.tick(m.at)
	t.accepted += int64(accepted)
	t.refused += int64(rows - accepted)
	if accepted > 0 && len(m.config.Capacity) > 0 {
		m.queued += float64(accepted) * weight
		latency = m.wait()
	}
	return accepted, latency + m.noisy(m.config.Base+time.Duration(accepted)*m.config.PerRow)
}

// Read returns the latency of a serving read, which uses no capacity.
func (m *Model) Read(now time.Duration) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.advance(now)
	wait, t := m.wait(), m.tick(m.at)
	t.readWaits = append(t.readWaits, wait)
	return wait + m.noisy(m.config.Base)
}

// capacity returns the rows a second at a time, and for how many more seconds.
func (m *Model) capacity(at time.Duration) (rate, lasts float64) {
	steps := m.config.Capacity
	if len(steps) == 0 {
		return math.Inf(1), math.Inf(1)
	}
	if step := m.config.Step; step > 0 && int(at/step) < len(steps)-1 {
		return steps[at/step], (step - at%step).Seconds()
	}
	return steps[len(steps)-1], math.Inf(1)
}

func (m *Model) room() float64 {
	bound := math.Inf(1)
	if m.config.QueueRows > 0 {
		bound = float64(m.config.QueueRows)
	}
	if m.config.QueueTime > 0 {
		rate, _ := m.capacity(m.at)
		bound = min(bound, rate*m.config.QueueTime.Seconds())
	}
	return bound - m.queued
}

// wait returns how long the queue will take to empty.
func (m *Model) wait() time.Duration {
	for at, left := m.at, m.queued; ; {
		rate, lasts := m.capacity(at)
		if left <= rate*lasts {
			return at - m.at + seconds(left/rate)
		}
		at, left = at+seconds(lasts), left-rate*lasts
	}
}

// advance works off the queue until now, a tick at a time.
func (m *Model) advance(now time.Duration) {
	for m.at < now {
		rate, lasts := m.capacity(m.at)
		span := min(now-m.at, Tick-m.at%Tick, seconds(min(lasts, Tick.Seconds())))
		if t := m.tick(m.at); !math.IsInf(rate, 1) {
			offered := rate * span.Seconds()
			served := min(m.queued, offered)
			t.offered, t.served, m.queued = t.offered+offered, t.served+served, m.queued-served
		}
		m.at += span
	}
}

func (m *Model) noisy(latency time.Duration) time.Duration {
	if m.config.Noise == 0 {
		return latency
	}
	latency = seconds(latency.Seconds() * math.Exp(m.config.Noise*m.random.NormFloat64()))
	if m.random.IntN(100) == 0 {
		latency += seconds(0.03 * m.random.Float64())
	}
	return latency
}

func seconds(s float64) time.Duration { return time.Duration(math.Round(s * float64(time.Second))) }
