package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/jaguchi/jaguchi/internal/clock"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/operate"
)

const (
	watchInterval = time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

func (a *app) statusCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show each pool's slots and rate, and each pipeline's backlog, failures and freshness",
		Example: "  jaguchi status --watch",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if watch {
				return a.watchStatus(cmd.Context())
			}
			operator, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			return a.showStatus(cmd.Context(), operator, "")
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "refresh each second, until Ctrl-C")
	return cmd
}

func (a *app) watchStatus(ctx context.Context) error {
	a.streaming = true
	separator := "\n"
	if isTerminal(a.stdout) {
		separator = clearScreen
	}
	var operator *operate.Operator
	for ctx.Err() == nil {
		var err error
		if operator == nil {
			if operator, err = a.connect(ctx); err != nil {
				return err
			}
		}
		if err := a.showStatus(ctx, operator, separator); err != nil && ctx.Err() == nil {
			a.notef("%s  %v", time.Now().Format(time.TimeOnly), err) // an outage is just when the watch must go on
		}
		if a.local { // let go between looks, so that dev can start and stop
			operator, err = nil, a.close()
		}
		if err != nil {
			return err
		}
		_ = clock.Sleep(ctx, watchInterval)
	}
	return nil
}

func (a *app) showStatus(ctx context.Context, operator *operate.Operator, before string) error {
	status, err := operator.Status(ctx)
	if err != nil {
		return err
	}
	return show(a, status, func(w io.Writer) {
		frame := bytes.NewBufferString(before) // one write does not flicker
		printStatus(frame, status)
		_, _ = frame.WriteTo(w)
	})
}

func printStatus(w io.Writer, s *operate.Status) {
	fmt.Fprintf(w, "%s at %s\n\n", count(s.Workers, "worker"), time.Now().Format(time.TimeOnly))
	printPools(w, s.Pools...)

	fmt.Fprintln(w)
	t := newTable("PIPELINE", "POOL", "RUNNING", "QUEUED", "FAILED", "NEWEST UPLOAD LOADED")
	for _, p := range s.Pipelines {
		name := p.Name
		if p.Paused {
			name += " (paused)"
		}
		t.row(name, p.Pool, p.Running.String(), p.Queued.String(), p.Failed.String(), ago(p.NewestLoaded))
	}
	t.print(w)
	if s.Unmatched > 0 {
		fmt.Fprintf(w, "\nUploads that match no pipeline: %s\n", s.Unmatched)
	}
	if s.Unreadable > 0 {
		fmt.Fprintf(w, "\nMessages that could not be read: %s\n", s.Unreadable)
	}
	if len(s.Running) > 0 {
		fmt.Fprintln(w)
		t = newTable("RUNNING", "OBJECT", "PROGRESS")
		for _, job := range s.Running {
			t.row(job.ID, job.Object, summary(job))
		}
		t.print(w)
	}
}

func printPools(w io.Writer, pools ...operate.PoolStatus) {
	t := newTable("POOL", "SLOTS", "RATE", "ALLOWED", "LATENCY", "LIMITED BY", "LIMITS")
	defer t.print(w)
	for _, p := range pools {
		slots := fmt.Sprintf("%d of %d", p.SlotsUsed, p.Slots)
		if p.Orphans > 0 {
			slots += fmt.Sprintf(" (%d in BigQuery with no worker)", p.Orphans)
		}
		rate, allowed, latency := "-", "-", "-"
		if p.AllowedRowsPerSecond > 0 {
			rate, allowed, latency = perSecond(p.RowsPerSecond), perSecond(p.AllowedRowsPerSecond), fmt.Sprintf("%.0f ms", p.LatencyMillis)
		}
		t.row(p.Name, slots, rate, allowed, latency, p.LimitedBy, describeLimits(p.Limit, p.Override))
	}
}

func describeLimits(limit, override ledger.Limit) string {
	var parts []string
	add := func(text string, overridden bool) {
		if overridden {
			text += " (set by `limit`)"
		}
		parts = append(parts, text)
	}
	add(count(limit.MaxJobs, "job"), override.MaxJobs > 0)
	if limit.MaxRowsPerSecond > 0 {
		add(perSecond(float64(limit.MaxRowsPerSecond)), override.MaxRowsPerSecond > 0)
	}
	return strings.Join(parts, ", ")
}
