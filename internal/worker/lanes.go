package worker

import (
	"context"
	"sync"

	"github.com/jaguchi/jaguchi/internal/ledger"
)

// laneOf names what must not run twice at once: a job's series, or the job.
// It is also the key of the job's slot.
func laneOf(job *ledger.Job) string {
	if job.Series != "" {
		return "series " + job.Series
	}
	return job.ID
}

// lanes lets one message at a time act for each lane, so that duplicates and a
// series' backlog cost the ledger nothing while they wait.
type lanes struct {
	mu     sync.Mutex
	byName map[string]*lane
}

type lane struct {
	turn    chan struct{}
	waiters int
}

func (l *lanes) enter(ctx context.Context, name string) (leave func(), err error) {
	ours := l.count(name, 1)
	select {
	case ours.turn <- struct{}{}:
		return func() {
			<-ours.turn
			l.count(name, -1)
		}, nil
	case <-ctx.Done():
		l.count(name, -1)
		return nil, context.Cause(ctx)
	}
}

// count keeps a lane for as long as it has waiters.
func (l *lanes) count(name string, change int) *lane {
	l.mu.Lock()
	defer l.mu.Unlock()
	ours := l.byName[name]
	if ours == nil {
		ours = &lane{turn: make(chan struct{}, 1)}
		l.byName[name] = ours
	}
	if ours.waiters += change; ours.waiters == 0 {
		delete(l.byName, name)
	}
	return ours
}
