package cli

import (
	"context"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/operate"
	"github.com/jaguchi/jaguchi/internal/upload"
	"github.com/jaguchi/jaguchi/internal/web"
	"github.com/jaguchi/jaguchi/internal/worker"
)

func (a *app) devCommand() *cobra.Command {
	d := &dev{app: a}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run everything in one process, with a folder as the bucket",
		Long: `Run the worker, Pub/Sub, Bigtable and the dashboard in one process.
gs://NAME/ is the folder buckets/NAME/ beside the settings; state is kept in .jaguchi/.`,
		Example: `  jaguchi dev            # load each file as it appears, until Ctrl-C
  jaguchi dev --once     # load what is there, then exit`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return d.run(cmd.Context()) },
	}
	cmd.Flags().BoolVar(&d.once, "once", false, "load what is there and exit, with status 1 if a job failed")
	cmd.Flags().StringVar(&d.listen, "listen", "", "serve the dashboard on this loopback `ADDR` (default "+dashboardAddress+", or any free port)")
	d.disk.register(cmd)
	return cmd
}

type dev struct {
	*app
	once   bool
	listen string
	disk   scratchFlags

	operator *operate.Operator
	printing sync.Mutex
}

func (d *dev) run(ctx context.Context) (err error) {
	d.local, d.streaming = true, !d.once
	d.makeRoomForBars()
	if err := d.loadConfig(); err != nil {
		return err
	}
	if err := d.openLocal(ctx, d.cfg, true); err != nil {
		return err
	}
	options, err := d.workerOptions(ctx, d.disk, newLogger(d.stderr, slog.LevelWarn, false))
	if err != nil {
		return err
	}
	if d.operator, err = d.connect(ctx); err != nil {
		return err
	}
	options.OnFinal = d.report
	w, err := worker.New(options)
	if err != nil {
		return err
	}
	stopBars := d.showProgress(ctx, d.operator.Ledger)
	defer stopBars()
	waiting, err := d.queueWhatIsThere(ctx)
	if err != nil {
		return err
	}
	if d.once {
		return d.drain(ctx, w, waiting)
	}
	return d.serve(ctx, w)
}

// queueWhatIsThere records the folder's uploads, and publishes every unfinished
// job: the embedded Pub/Sub starts empty.
func (d *dev) queueWhatIsThere(ctx context.Context) (waiting []*ledger.Job, err error) {
	objects, err := d.services.Scan(ctx)
	if err != nil {
		return nil, err
	}
	var failedBefore int
	for _, object := range objects {
		jobs, err := d.record(ctx, object)
		if err != nil {
			return nil, err
		}
		for _, job := range jobs {
			if job.State == ledger.Failed {
				failedBefore++
			}
		}
	}
	if failedBefore > 0 {
		d.notef("%s failed earlier and will not run again unasked; see `jaguchi jobs --state failed`.", count(failedBefore, "job"))
	}
	for job, err := range d.operator.Ledger.All(ctx, ledger.Filter{States: []ledger.State{ledger.Queued, ledger.Running}}) {
		if err != nil {
			return nil, err
		}
		waiting = append(waiting, job)
	}
	slices.Reverse(waiting)
	return waiting, upload.Publish(ctx, d.operator.Clients, d.cfg, waiting...)
}

// record returns an upload's jobs as the ledger has them.
func (d *dev) record(ctx context.Context, object blob.Object) ([]*ledger.Job, error) {
	jobs := upload.Jobs(d.cfg, object, "")
	if len(jobs) == 0 {
		jobs = append(jobs, upload.Unmatched(object))
	}
	for i, job := range jobs {
		stored, created, err := d.operator.Ledger.Record(ctx, job)
		if err != nil {
			return nil, err
		}
		if jobs[i] = stored; created && stored.State.Final() {
			d.report(stored)
		}
	}
	return jobs, nil
}

// report prints a job as it ends. With --json and --once, all come as one array instead.
func (d *dev) report(job *ledger.Job) {
	d.printing.Lock()
	defer d.printing.Unlock()
	if !d.json || d.streaming {
		_ = show(d.app, job, func(w io.Writer) { printJob(w, job) }) // lost output is no reason to stop loading
	}
}

func (d *dev) drain(ctx context.Context, w *worker.Worker, waiting []*ledger.Job) error {
	ended := []*ledger.Job{}
	if len(waiting) > 0 {
		group, ctx := errgroup.WithContext(ctx)
		working, stop := context.WithCancel(ctx)
		group.Go(func() error { return w.Run(working) })
		group.Go(func() (err error) {
			defer stop()
			ended, err = d.operator.Wait(ctx, waiting)
			return err
		})
		if err := group.Wait(); err != nil {
			return err
		}
	} else {
		d.notef("Nothing new to load in %s.", d.buckets())
	}
	if d.json {
		if err := d.showJobLines(ended); err != nil {
			return err
		}
	}
	return verdict(ended)
}

func (d *dev) serve(ctx context.Context, w *worker.Worker) error {
	listener, err := listenForDashboard(d.listen)
	if err != nil {
		return err
	}
	d.notef("Watching %s for uploads, until Ctrl-C. Dashboard: http://%s/", d.buckets(), listener.Addr())
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return w.Run(running) })
	group.Go(func() error { return web.Serve(running, listener, d.operator) })
	group.Go(func() error {
		return d.services.Watch(running, func(object blob.Object) error {
			jobs, err := d.record(running, object)
			if err != nil {
				return err
			}
			unheld := slices.DeleteFunc(jobs, func(job *ledger.Job) bool { return job.State.Final() || job.Holder != "" })
			return upload.Publish(running, d.operator.Clients, d.cfg, unheld...)
		})
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func (d *dev) buckets() string { return filepath.Join(filepath.Dir(d.configPath), "buckets") + "/" }
