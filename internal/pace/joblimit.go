package pace

import "time"

const (
	// jobCutEvery makes one burst of errors count once.
	jobCutEvery = 10 * time.Second
	// jobStepEvery is the calm that earns one more job. A new job needs about
	// this long to show its effect.
	jobStepEvery = 30 * time.Second
)

// JobLimit adapts the number of BigQuery jobs, whose work cannot be paced. It
// halves under pressure and recovers a job at a time. It is not safe for
// concurrent use.
type JobLimit struct {
	limit        int // as of the last pressure; 0 if there has been none
	cut, pressed time.Time
}

// NewJobLimit returns a limit that has seen no pressure.
func NewJobLimit() *JobLimit { return &JobLimit{} }

// Pressure reports a rate-limit error, slot queueing or slow probe reads, seen
// with that many jobs running.
func (l *JobLimit) Pressure(now time.Time, running int) {
	if l.limit > 0 {
		l.limit = l.recovered(now)
		// Jobs from before a cut run on, and must not hide it.
		running = min(running, l.limit)
	}
	l.pressed = now
	if now.Sub(l.cut) >= jobCutEvery {
		l.limit, l.cut = max(1, (running+1)/2), now
	}
}

// Limit returns how many jobs may run, from 1 to maxJobs.
func (l *JobLimit) Limit(now time.Time, maxJobs int) int {
	if l.limit == 0 {
		return maxJobs
	}
	return min(l.recovered(now), maxJobs)
}

func (l *JobLimit) recovered(now time.Time) int {
	return l.limit + int(max(0, now.Sub(l.pressed))/jobStepEvery)
}
