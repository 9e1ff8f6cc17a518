package pace

import (
	"math"
	"time"
)

const (
	// baselineAge spans a few drains. A baseline lasts one to two of these, so
	// that it can rise when the table or the network has become slower.
	baselineAge = 5 * time.Second
	// sizeClasses has room for each power of two up to the largest row.
	sizeClasses = 18
	// maxCostLatency is the most that a unit of cost is believed to add to a
	// batch's latency when there is no queue.
	maxCostLatency = 50 * time.Microsecond
)

// baseline remembers the lowest recent latency for each size of batch.
type baseline struct {
	since    time.Time
	new, old [sizeClasses]time.Duration // 0 where unknown
	queued   bool                       // a drain in this period has lowered the latency
}

func sizeClass(cost float64) int { return min(int(math.Round(math.Log2(cost))), sizeClasses-1) }

// age forgets the older latencies, when it is time. While the writer's own
// queue is known to stand, it keeps any that would rise by more than drift:
// else writers that never drain together would each take the others' queue for
// the baseline, and add their own on top, without end.
func (b *baseline) age(now time.Time, drift time.Duration) {
	if now.Sub(b.since) < baselineAge {
		return
	}
	for class, old := range b.old {
		if latest := b.new[class]; !b.queued || old == 0 || latest != 0 && latest < old+drift {
			b.old[class] = latest
		}
	}
	*b = baseline{since: now, old: b.old}
}

func (b *baseline) add(cost float64, latency time.Duration) {
	if low := &b.new[sizeClass(cost)]; *low == 0 || latency < *low {
		*low = latency
	}
}

// of returns the latency with no queue for a size that has been added. Other
// sizes bound it, in case this one has been seen only behind a queue: a larger
// batch is no faster, and a smaller one is faster only by so much.
func (b *baseline) of(cost float64) time.Duration {
	own, lowest := sizeClass(cost), time.Duration(math.MaxInt64)
	for class := range sizeClasses {
		for _, latency := range [...]time.Duration{b.new[class], b.old[class]} {
			if latency == 0 {
				continue
			}
			if class < own {
				latency += maxCostLatency * (1<<own - 1<<class)
			}
			lowest = min(lowest, latency)
		}
	}
	return lowest
}
