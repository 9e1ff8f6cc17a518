package writer

import (
	"sync"
	"time"
)

// progress follows a job's batches, which end in any order.
type progress struct {
	report func(rows int64)

	mu      sync.Mutex
	acked   int64
	ahead   map[int64]int64 // from the first row of a finished batch to its end
	refused time.Time       // the first refusal since the last write
}

// finish records that the rows from first up to end are written.
func (p *progress) finish(first, end int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if first != p.acked {
		p.ahead[first] = end
		return
	}
	for ok := true; ok; end, ok = p.ahead[p.acked] {
		delete(p.ahead, p.acked)
		p.acked = end
	}
	if p.report != nil {
		p.report(p.acked)
	}
}

// stalled takes a verdict and returns how long the table has refused everything.
func (p *progress) stalled(v verdict) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case v.Written > 0:
		p.refused = time.Time{}
	case v.Refused == 0:
	case p.refused.IsZero():
		p.refused = time.Now()
	default:
		return time.Since(p.refused)
	}
	return 0
}
