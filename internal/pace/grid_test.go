package pace_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/sim/simtable"
)

var heldOut = flag.Uint64("heldout", 0, "print the table of docs/pacing.md, for models drawn from this seed")

// outcome is how some replicas fared on a table whose capacity changes every 15 s.
type outcome struct {
	simtable.Counts
	fairness float64
}

func runSteps(config simtable.Config, replicas, rowBytes int) outcome {
	config.Step = 15 * second
	w, span := newWorld(config), config.Step*time.Duration(len(config.Capacity))
	for range replicas {
		w.add(rowBytes, 0)
	}
	return outcome{w.run(span).Counts, w.fairness(0, span)}
}

func (o outcome) meetsTargets() bool {
	return o.Used >= 0.9 && o.RefusedShare() < 0.005 && o.ReadP99 < 100*ms
}

func (o outcome) String() string {
	return fmt.Sprintf("%.1f / %.2f / %d", 100*o.Used, 100*o.RefusedShare(), o.ReadP99.Milliseconds())
}

func TestChangingCapacity(t *testing.T) {
	for name, c := range map[string]struct {
		simtable.Config
		rowBytes int
	}{
		"long queue":    {simtable.Config{QueueTime: second, Base: 10 * ms}, 200},
		"near, endless": {simtable.Config{Base: 2 * ms}, 50},
		"far, endless":  {simtable.Config{Base: 50 * ms}, 10_000},
		"short queue":   {simtable.Config{QueueTime: 5 * ms, Base: 10 * ms}, 1000},
	} {
		c.Capacity, c.Noise, c.Seed = []float64{56e3, 140e3, 56e3, 22.4e3, 14e3, 140e3, 100e3, 40e3}, 0.2, 1
		for _, replicas := range []int{1, 2, 4} {
			t.Run(fmt.Sprint(name, " x", replicas), func(t *testing.T) {
				t.Parallel()
				if o := runSteps(c.Config, replicas, c.rowBytes); !o.meetsTargets() || o.fairness < 0.7 {
					t.Errorf("used %% / refused %% / read p99 = %s, fairness %.2f", o, o.fairness)
				}
			})
		}
	}
}

// walk returns eight capacities from 14,000 to 140,000. Every fall is of 60%.
func walk(random *rand.Rand) []float64 {
	steps := []float64{14e3 + 126e3*random.Float64()}
	for len(steps) < 8 {
		last := steps[len(steps)-1]
		next := 0.4 * last
		if next < 14e3 || last < 100e3 && random.IntN(3) == 0 {
			next = last + (140e3-last)*(0.3+0.7*random.Float64())
		}
		steps = append(steps, next)
	}
	return steps
}

// TestHeldOut reports on models that played no part in choosing the constants.
// After tuning on one of its misses, publish the table for a new seed.
func TestHeldOut(t *testing.T) {
	if *heldOut == 0 {
		t.Skip("prints a table when run with -heldout SEED")
	}
	random := rand.New(rand.NewPCG(*heldOut, 0))
	fmt.Println("| Queue | Base | Row | 1 replica | 2 replicas | 4 replicas | Fairness |\n|---|--:|--:|--:|--:|--:|--:|")
	runs, met := 0, 0
	for i, queue := range []struct {
		name string
		simtable.Config
	}{
		{"never refuses", simtable.Config{}},
		{"300 ms", simtable.Config{QueueTime: 300 * ms}},
		{"2,000 rows", simtable.Config{QueueRows: 2000}},
		{"20 ms, whole calls", simtable.Config{QueueTime: 20 * ms, RefuseWhole: true}},
		{"6 ms", simtable.Config{QueueTime: 6 * ms}},
	} {
		for j, base := range []time.Duration{2 * ms, 17 * ms, 50 * ms} {
			rowBytes, fairness := []int{50, 1500, 10_000}[(i+j)%3], 1.0
			fmt.Printf("| %s | %d ms | %d B |", queue.name, base.Milliseconds(), rowBytes)
			for _, replicas := range []int{1, 2, 4} {
				config := queue.Config
				config.Capacity, config.Base, config.Noise, config.Seed = walk(random), base, 0.1+0.2*random.Float64(), random.Uint64()
				o := runSteps(config, replicas, rowBytes)
				runs, fairness = runs+1, min(fairness, o.fairness)
				if o.meetsTargets() {
					met++
					fmt.Printf(" %s |", o)
				} else {
					fmt.Printf(" **%s** |", o)
				}
			}
			fmt.Printf(" %.2f |\n", fairness)
		}
	}
	fmt.Printf("\n%d of %d runs meet all three targets.\n", met, runs)
}
