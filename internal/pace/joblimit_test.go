package pace_test

import (
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/pace"
)

func TestJobLimit(t *testing.T) {
	start, limit := time.Unix(1e9, 0), pace.NewJobLimit()
	for _, step := range []struct {
		why           string
		at            time.Duration
		running       int // pressure is reported unless this is 0
		maxJobs, want int
	}{
		{"no pressure yet", 0, 0, 8, 8},
		{"halves", 0, 8, 8, 4},
		{"a burst counts once", 2 * second, 8, 8, 4},
		{"old jobs still running do not undo a cut", 11 * second, 8, 8, 2},
		{"falls to one", 22 * second, 8, 8, 1},
		{"never below", 33 * second, 1, 8, 1},
		{"waits for calm", 62 * second, 0, 8, 1},
		{"one step", 63 * second, 0, 8, 2},
		{"another", 93 * second, 0, 8, 3},
		{"recovers fully", time.Hour, 0, 8, 8},
		{"follows max_jobs", time.Hour, 0, 3, 3},
		{"cuts from what is running", time.Hour, 3, 8, 2},
	} {
		now := start.Add(step.at)
		if step.running > 0 {
			limit.Pressure(now, step.running)
		}
		if got := limit.Limit(now, step.maxJobs); got != step.want {
			t.Errorf("%s: limit = %d, want %d", step.why, got, step.want)
		}
	}
}
