package cli

import (
	"context"
	"path"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/jaguchi/jaguchi/internal/ledger"
)

const (
	barsInterval = 250 * time.Millisecond
	mostBars     = 20
)

// makeRoomForBars sends whatever the command prints to the terminal, logs
// included, above a place for progress bars. Elsewhere it does nothing.
func (a *app) makeRoomForBars() {
	stdout, stderr := a.stdout, a.stderr
	if !isTerminal(stderr) || a.json {
		return
	}
	a.display = mpb.New(mpb.WithOutput(stderr), mpb.WithWidth(30))
	if a.stderr = a.display; isTerminal(stdout) {
		a.stdout = a.display
	}
	a.closers = append(a.closers, func() error {
		// Text is printed only with a frame, and an empty display draws no last one.
		a.display.New(0, mpb.NopStyle()).Abort(true)
		a.display.Wait()
		a.stdout, a.stderr, a.display = stdout, stderr, nil
		return nil
	})
}

// showProgress shows a bar for each running job until stop, if there is room for bars.
func (a *app) showProgress(ctx context.Context, jobs *ledger.Ledger) (stop func()) {
	if a.display == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		bars := barSet{display: a.display, byJob: map[string]*bar{}}
		for {
			select {
			case <-ctx.Done():
				bars.update(nil)
				return
			case <-time.After(barsInterval):
			}
			// A failed read only leaves the bars as they were.
			if page, err := jobs.List(ctx, ledger.Filter{States: []ledger.State{ledger.Running}}, "", mostBars); err == nil {
				bars.update(page.Jobs)
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

type barSet struct {
	display *mpb.Progress
	byJob   map[string]*bar
}

type bar struct {
	*mpb.Bar
	caption atomic.Pointer[string]
}

func (s *barSet) update(running []*ledger.Job) {
	next := map[string]*bar{}
	for _, job := range running {
		b := s.byJob[job.ID]
		if b == nil {
			b = new(bar)
		}
		b.caption.Store(new(" " + summary(job)))
		if b.Bar == nil {
			b.Bar = s.display.AddBar(0,
				mpb.PrependDecorators(decor.Name(printable(job.Pipeline+" "+path.Base(job.Object)), decor.WCSyncSpaceR)),
				mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *b.caption.Load() })))
		}
		b.SetTotal(job.ToWrite, false)
		b.SetCurrent(job.Written)
		next[job.ID] = b
		delete(s.byJob, job.ID)
	}
	for _, ended := range s.byJob {
		ended.Abort(true)
	}
	s.byJob = next
}
