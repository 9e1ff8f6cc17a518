package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/jaguchi/jaguchi/internal/sim/incident"
)

func (a *app) simulateCommand() *cobra.Command {
	s := &simulation{app: a, scenario: incident.Talk()}
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Replay a burst of uploads against a modelled table, under three policies",
		Long: `Replay a burst of uploads with no limit, with 3 jobs per replica, and with Jaguchi.
The workers are real and the table is a model. It takes under a minute, and needs
no settings and no network.`,
		Example: `  jaguchi simulate
  jaguchi simulate --replicas 4     # 3 per replica is now 12 jobs
  jaguchi simulate --json --html ""`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.IntVar(&s.scenario.Replicas, "replicas", s.scenario.Replicas, "run `N` workers under each policy")
	flags.IntVar(&s.scenario.Uploads, "uploads", s.scenario.Uploads, "split the burst into `N` files")
	flags.IntVar(&s.scenario.Capacity, "capacity", s.scenario.Capacity, "the table writes `ROWS` a second; the burst is "+s.scenario.Work.String()+" of that")
	flags.Uint64Var(&s.scenario.Seed, "seed", s.scenario.Seed, "seed the table's noise and the retries' jitter with `N`")
	flags.StringVar(&s.html, "html", "jaguchi-simulate.html", "write the page of charts to `FILE`; \"\" for none")
	flags.StringVar(&s.svg, "svg", "", "write the charts alone to `FILE`")
	return cmd
}

type simulation struct {
	*app
	scenario  incident.Scenario
	html, svg string
}

func (s *simulation) run(ctx context.Context) error {
	if err := s.check(); err != nil {
		return err
	}
	s.notef("Replaying %s. This takes under a minute.", s.scenario)
	result, err := s.replay(ctx)
	if err != nil {
		return err
	}
	summary := result.Summary()
	err = show(s.app, summary, func(w io.Writer) {
		heading := append([]string{"policy (modelled)"}, incident.Headings()...)
		for i := range heading {
			heading[i] = strings.ToUpper(heading[i])
		}
		t := newTable(heading...)
		for _, figures := range summary.Policies {
			t.row(append([]string{string(figures.Policy)}, figures.Text()...)...)
		}
		t.print(w)
	})
	return errors.Join(err, s.save(s.html, result.WriteHTML), s.save(s.svg, result.WriteSVG))
}

// check keeps the replay within what one process can run in real time, and
// finds a mistyped path before the wait rather than after.
func (s *simulation) check() error {
	for _, flag := range []struct {
		name               string
		value, least, most int
	}{
		{"replicas", s.scenario.Replicas, 1, 8},
		{"uploads", s.scenario.Uploads, 1, 24},
		{"capacity", s.scenario.Capacity, 10_000, 100_000}, // any less, and one plain job overflows the queue
	} {
		if flag.value < flag.least || flag.value > flag.most {
			return misusef("--%s must be from %d to %d, not %d", flag.name, flag.least, flag.most, flag.value)
		}
	}
	for _, path := range []string{s.html, s.svg} {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			return misusef("cannot write %s: it is a folder", path)
		}
		if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
			return misusef("cannot write %s: there is no folder %s", path, filepath.Dir(path))
		}
	}
	return nil
}

// replay shows a bar for each policy, when stderr is a terminal.
func (s *simulation) replay(ctx context.Context) (*incident.Result, error) {
	if !isTerminal(s.stderr) {
		return incident.Replay(ctx, s.scenario, func(incident.Policy, int) {})
	}
	display := mpb.New(mpb.WithOutput(s.stderr), mpb.WithWidth(30))
	defer display.Wait()
	bars := map[incident.Policy]*mpb.Bar{}
	for _, policy := range incident.Policies() {
		// A bar made with no total stays until it is aborted.
		bar := display.AddBar(0,
			mpb.PrependDecorators(decor.Name(string(policy), decor.WCSyncSpaceR)),
			mpb.AppendDecorators(decor.CountersNoUnit("%d of %d uploads loaded")))
		bar.SetTotal(int64(s.scenario.Uploads), false)
		defer bar.Abort(true)
		bars[policy] = bar
	}
	return incident.Replay(ctx, s.scenario, func(policy incident.Policy, loaded int) { bars[policy].SetCurrent(int64(loaded)) })
}

func (s *simulation) save(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return fmt.Errorf("draw the charts: %w", err)
	}
	if err := os.WriteFile(path, content.Bytes(), 0o666); err != nil {
		return fmt.Errorf("save the charts: %w", err)
	}
	s.notef("Charts: %s", path)
	return nil
}
