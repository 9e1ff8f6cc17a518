package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/doctor"
	"github.com/jaguchi/jaguchi/internal/scratch"
	"github.com/jaguchi/jaguchi/internal/worker"
)

func (a *app) workerCommand() *cobra.Command {
	var listen string
	var disk scratchFlags
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run the production worker",
		Long: `Run the production worker: pull uploads from the subscription and load them.
On SIGTERM it checkpoints its jobs, gives up its slots and exits within 10 s.`,
		Example: "  jaguchi worker -c /etc/jaguchi/jaguchi.yaml --listen :8080",
		Args:    takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.work(cmd.Context(), listen, disk) },
	}
	cmd.Flags().StringVar(&listen, "listen", "", "serve /healthz, /readyz and /metrics on `ADDR`")
	disk.register(cmd)
	return cmd
}

// scratchFlags say where jobs keep their files.
type scratchFlags struct{ dir, limit string }

func (s *scratchFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.dir, "scratch-dir", "", "keep jobs' temporary files under `DIR` (default: the system's)")
	cmd.Flags().StringVar(&s.limit, "scratch-limit", humanize.IBytes(scratch.DefaultLimit), "the disk that one job may use, as a `SIZE`")
}

// workerOptions returns what dev and worker have in common, once the services are chosen.
func (a *app) workerOptions(ctx context.Context, disk scratchFlags, logger *slog.Logger) (worker.Options, error) {
	limit, err := humanize.ParseBytes(disk.limit)
	if err != nil || int64(limit) <= 0 {
		return worker.Options{}, misusef("--scratch-limit %q is not a size such as 20GiB", disk.limit)
	}
	clients, err := a.clients(ctx)
	if err != nil {
		return worker.Options{}, err
	}
	options := worker.Options{Config: a.cfg, Clients: clients, Logger: logger, ScratchDir: disk.dir, ScratchLimit: int64(limit)}
	if a.local {
		options.CreateFamilies = a.services.EnsureFamilies
		for _, name := range a.pipelineNames() {
			if pipeline := a.cfg.Pipelines[name]; pipeline.Engine != config.EngineDuckDB {
				a.noteModel(pipeline)
			}
		}
		err = a.modelBigQuery()
	}
	return options, errors.Join(err, a.startTracing(ctx, logger))
}

func (a *app) noteModel(pipeline *config.Pipeline) {
	a.notef("Pipeline %s has engine %s: here its SQL runs on DuckDB, in a model of BigQuery.", pipeline.Name, pipeline.Engine)
}

func (a *app) work(ctx context.Context, listen string, disk scratchFlags) error {
	asJSON := a.json || !isTerminal(a.stderr)
	logger := newLogger(a.stderr, slog.LevelInfo, asJSON)
	if asJSON {
		a.jsonLog = logger
	}
	if err := a.stayLocal(ctx); err != nil {
		return err
	}
	options, err := a.workerOptions(ctx, disk, logger)
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	options.Metrics = registry
	w, err := worker.New(options)
	if err != nil {
		return err
	}
	if listen != "" {
		listener, err := net.Listen("tcp", listen)
		if err != nil {
			return fmt.Errorf("serve probes and metrics: %w", err)
		}
		server := &http.Server{Handler: probeHandler(w, registry), ReadHeaderTimeout: 10 * time.Second}
		defer server.Close()
		go func() { _ = server.Serve(listener) }() // if it stops, the liveness probe says so
		logger.Info("serving probes and metrics", "address", listener.Addr().String())
	}
	if err := doctor.Preflight(ctx, a.cfg, options.Clients); err != nil {
		return err
	}
	return w.Run(ctx)
}

func probeHandler(w *worker.Worker, metrics prometheus.Gatherer) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprintln(out, "ok") })
	mux.HandleFunc("GET /readyz", func(out http.ResponseWriter, _ *http.Request) {
		if !w.Ready() {
			http.Error(out, "starting, stopping, or unable to reach the ledger", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(out, "ok")
	})
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	return mux
}
