package fleet_test

import (
	"sync"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

// BenchmarkSlotUse passes 3 slots among 4 members for jobs of 1 s. Claims are
// aged so that consecutive jobs are on different members, which is the slow case.
func BenchmarkSlotUse(b *testing.B) {
	const members, slots, jobs = 4, 3, 30
	e := newEmulator()
	b.Cleanup(e.close)
	var nodes []*node
	for range members {
		nodes = append(nodes, e.join(b, fleet.Options{Limit: slots, Lease: 30 * time.Second}))
	}
	for b.Loop() {
		var wg sync.WaitGroup
		for i := range jobs {
			wg.Go(func() {
				slot := must(nodes[i%members].Acquire(b.Context(), fleet.Claim{Since: time.Unix(int64(i), 0)}))
				time.Sleep(time.Second)
				slot.Release()
			})
		}
		wg.Wait()
	}
	b.ReportMetric(100*float64(jobs*b.N)/slots/b.Elapsed().Seconds(), "busy-%")
}
