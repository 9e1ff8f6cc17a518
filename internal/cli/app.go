package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"

	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/local"
	"github.com/jaguchi/jaguchi/internal/operate"
	"github.com/jaguchi/jaguchi/internal/sim/simbq"
	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

// app is what the commands share: the global flags, and what has been opened for them.
type app struct {
	stdout, stderr io.Writer
	configPath     string
	local, json    bool
	// streaming is for a command with many results, which each get one line of JSON.
	streaming bool
	// jsonLog, if set, takes the command's error too, so that stderr stays all JSON.
	jsonLog *slog.Logger
	// display is nil unless the terminal has room for progress bars.
	display *mpb.Progress

	cfg *config.Config
	// remote is set once the command has turned to Google Cloud.
	remote bool
	// services is nil unless the command is local and has connected.
	services *local.Services
	closers  []func() error
}

func (a *app) close() error {
	var errs []error
	for _, closer := range slices.Backward(a.closers) {
		errs = append(errs, closer())
	}
	a.closers, a.services = nil, nil
	return errors.Join(errs...)
}

func (a *app) loadConfig() (err error) {
	if a.cfg == nil {
		a.cfg, err = config.Load(a.configPath)
	}
	if errors.Is(err, fs.ErrNotExist) && !exists(a.configPath) {
		return fmt.Errorf("there is no %s; name your settings with -c FILE, or start a project with 'jaguchi init'", a.configPath)
	}
	return err
}

func (a *app) pipeline(name string) (*config.Pipeline, error) {
	if err := a.loadConfig(); err != nil {
		return nil, err
	}
	if pipeline, ok := a.cfg.Pipelines[name]; ok {
		return pipeline, nil
	}
	return nil, misusef("there is no pipeline %q; the pipelines are %s", name, strings.Join(a.pipelineNames(), ", "))
}

// connect returns an operator for Google Cloud or, with --local, for the embedded services.
func (a *app) connect(ctx context.Context) (*operate.Operator, error) {
	clients, err := a.clients(ctx)
	if err != nil {
		return nil, err
	}
	return operate.New(a.cfg, clients)
}

func (a *app) clients(ctx context.Context) (*cloud.Clients, error) {
	if err := a.loadConfig(); err != nil {
		return nil, err
	}
	if !a.local {
		a.remote = true
		clients := &cloud.Clients{Project: a.cfg.Project, Endpoints: cloud.EndpointsFromEnv()}
		a.closers = append(a.closers, clients.Close)
		return clients, nil
	}
	if a.services == nil {
		if err := a.openLocal(ctx, a.cfg, false); err != nil {
			return nil, err
		}
	}
	return a.services.Clients, nil
}

// stayLocal makes a long-running local command the host of the services, or
// attaches it to the one that already is.
func (a *app) stayLocal(ctx context.Context) error {
	if err := a.loadConfig(); err != nil || !a.local {
		return err
	}
	if err := a.openLocal(ctx, a.cfg, true); !errors.Is(err, local.ErrRunning) {
		return err
	}
	return a.openLocal(ctx, a.cfg, false)
}

func (a *app) openLocal(ctx context.Context, cfg *config.Config, resident bool) error {
	services, err := local.Open(ctx, cfg, local.Options{Resident: resident, Logger: newLogger(a.stderr, slog.LevelWarn, false)})
	if err != nil {
		return err
	}
	a.services, a.closers = services, append(a.closers, services.Close)
	if !services.Host {
		return nil
	}
	if _, err := ledger.Setup(ctx, services.Clients, cfg.State); err != nil {
		return err
	}
	state, err := ledger.Open(services.Clients, cfg.State)
	if err != nil {
		return err
	}
	// Any worker on record died with the last host, so its lease need not be waited out.
	return fleet.Reset(ctx, state.Table())
}

// modelBigQuery stands the model in for BigQuery in the embedded services' clients.
func (a *app) modelBigQuery() error {
	clients := a.services.Clients
	model, err := simbq.Start(simbq.Options{Store: clients.Buckets, Clients: clients, Location: a.cfg.BigQuery.Location})
	if err != nil {
		return err
	}
	clients.Endpoints.BigQuery, clients.Endpoints.BigQueryStorage = model.Addr, model.StorageAddr
	a.closers = append(a.closers, model.Close)
	return nil
}

func (a *app) pipelineNames() []string { return slices.Sorted(maps.Keys(a.cfg.Pipelines)) }
func (a *app) poolNames() []string     { return slices.Sorted(maps.Keys(a.cfg.Pools)) }

// noteIfNoDev says what it takes to run jobs that were queued with dev stopped.
func (a *app) noteIfNoDev(jobs []*ledger.Job) {
	if a.local && a.services.Host && slices.ContainsFunc(jobs, func(job *ledger.Job) bool { return !job.State.Final() }) {
		a.notef("No worker is running; `jaguchi dev` starts one.")
	}
}

// completeName completes a command's first argument with names from the settings.
func (a *app) completeName(sources ...func() []string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		if a.loadConfig() == nil {
			for _, source := range sources {
				names = append(names, source()...)
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
