package cli

import (
	"context"
	"io"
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

// progressBars shows a bar for each running job, when stderr is a terminal.
type progressBars struct {
	// stdout prints above the bars.
	stdout io.Writer
	stop   func()
}

func (a *app) showProgress(ctx context.Context, jobs *ledger.Ledger) *progressBars {
	if !isTerminal(a.stderr) || a.json {
		return &progressBars{stdout: a.stdout, stop: func() {}}
	}
	display := mpb.New(mpb.WithOutput(a.stderr), mpb.WithWidth(30))
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		bars := barSet{display: display, byJob: map[string]*bar{}}
		for {
			select {
			case <-ctx.Done():
				bars.update(nil)
				display.Wait()
				return
			case <-time.After(barsInterval):
			}
			// A failed read only leaves the bars as they were.
			if page, err := jobs.List(ctx, ledger.Filter{States: []ledger.State{ledger.Running}}, "", mostBars); err == nil {
				bars.update(page.Jobs)
			}
		}
	}()
	p := &progressBars{stdout: a.stdout, stop: func() {
		cancel()
		<-stopped
	}}
	if isTerminal(a.stdout) {
		p.stdout = display
	}
	return p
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
