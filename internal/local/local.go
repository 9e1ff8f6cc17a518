// Package local runs Jaguchi with no cloud: Pub/Sub and Bigtable embedded on
// loopback, and a folder as the buckets. One process of a project hosts the
// services, and the others attach to it.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/local/atomicfile"
	"github.com/jaguchi/jaguchi/internal/local/folder"
	"github.com/jaguchi/jaguchi/internal/local/queue"
	"github.com/jaguchi/jaguchi/internal/local/tables"
)

const (
	// StateDir is the folder beside the config that holds everything but the uploads.
	StateDir = ".jaguchi"
	// nowhere stands for a service that is not embedded, since no endpoint would mean Google's.
	nowhere = "127.0.0.1:1"
)

// Options adjusts Open.
type Options struct {
	// Resident is for a command that runs until it is stopped. It always hosts,
	// or else Open fails with ErrRunning.
	Resident bool
	// Logger may be nil.
	Logger *slog.Logger
}

// Services is a project's embedded services, as one process sees them.
type Services struct {
	// Clients reach the services. Those for BigQuery reach nothing until their endpoints are set.
	Clients *cloud.Clients
	// Host is true if this process runs the services, and false if it is attached to one that does.
	Host bool

	folder *folder.Folder
	// closers run last to first.
	closers []func() error
}

// Open starts the services of the project that cfg is in, or attaches to the
// process that has. Each pipeline's table and to.family exist when it returns.
func Open(ctx context.Context, cfg *config.Config, opts Options) (*Services, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	s := &Services{}
	if err := s.open(ctx, cfg, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("start local mode: %w", err), s.Close())
	}
	return s, nil
}

func (s *Services) open(ctx context.Context, cfg *config.Config, opts Options) error {
	state, err := openState(filepath.Join(cfg.Dir, StateDir))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, state.Close)
	seat, err := takeSeat(ctx, state, opts.Resident, opts.Logger)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, seat.lock.Close)
	host := seat.host
	if s.Host = host == nil; s.Host {
		if host, err = s.serve(ctx, cfg, seat, opts); err != nil {
			return err
		}
	}

	s.folder = folder.New(cfg, state, opts.Logger)
	s.Clients = &cloud.Clients{Project: cfg.Project, Buckets: s.folder, Endpoints: cloud.Endpoints{
		PubSub: host.PubSub, Bigtable: host.Bigtable, Storage: nowhere, BigQuery: nowhere, BigQueryStorage: nowhere,
	}}
	s.closers = append(s.closers, s.Clients.Close)
	for _, p := range cfg.Pipelines {
		if p.To.Table == "" {
			continue
		}
		if err := s.EnsureFamilies(ctx, p.To.Instance, p.To.Table, strings.Fields(p.To.Family)); err != nil {
			return err
		}
	}
	return nil
}

func openState(dir string) (*os.Root, error) {
	switch err := os.Mkdir(dir, 0o700); {
	case err == nil:
		if err := os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o666); err != nil {
			return nil, err
		}
	case !errors.Is(err, fs.ErrExist):
		return nil, err
	}
	return os.OpenRoot(dir)
}

// serve starts the services and lets other processes attach.
func (s *Services) serve(ctx context.Context, cfg *config.Config, seat *seat, opts Options) (*notice, error) {
	if err := seat.state.RemoveAll(atomicfile.Drafts); err != nil {
		return nil, err
	}
	store, err := tables.Start(seat.state, opts.Logger)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, store.Close)

	pubsub, err := queue.Start()
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, pubsub.Close)
	topic, err := pubsub.GServer.CreateTopic(ctx, &pubsubpb.Topic{Name: "projects/" + cfg.Project + "/topics/" + cfg.Topic})
	if err != nil {
		return nil, fmt.Errorf("create topic %s: %w", cfg.Topic, err)
	}
	subscription := &pubsubpb.Subscription{Name: "projects/" + cfg.Project + "/subscriptions/" + cfg.Subscription, Topic: topic.Name}
	if _, err := pubsub.GServer.CreateSubscription(ctx, subscription); err != nil {
		return nil, fmt.Errorf("create subscription %s: %w", cfg.Subscription, err)
	}

	s.closers = append(s.closers, func() error {
		return seat.withdraw(func() bool { return opts.Resident || ctx.Err() != nil })
	})
	n := notice{Version: noticeVersion, PID: os.Getpid(), Resident: opts.Resident, PubSub: pubsub.Addr, Bigtable: store.Addr}
	return &n, seat.announce(n)
}

// Close closes the clients. A host then stops its services, once the processes
// attached to it have finished. It waits for them only briefly if it has been
// told to stop: if it is a resident, or the context given to Open has ended.
func (s *Services) Close() error {
	var errs []error
	for _, closer := range slices.Backward(s.closers) {
		errs = append(errs, closer())
	}
	s.closers = nil
	return errors.Join(errs...)
}

// Scan returns every upload in the folder, oldest first. It waits a while for
// files that are still being written, then logs them and leaves them out.
func (s *Services) Scan(ctx context.Context) ([]blob.Object, error) { return s.folder.Scan(ctx) }

// Watch passes each upload to found, oldest first, and then each new or changed
// file once it has settled. It returns nil when ctx ends, or the first error.
func (s *Services) Watch(ctx context.Context, found func(blob.Object) error) error {
	return s.folder.Watch(ctx, found)
}

// EnsureFamilies creates a table and those of the families that it lacks.
func (s *Services) EnsureFamilies(ctx context.Context, instance, table string, families []string) error {
	admin, err := s.Clients.BigtableAdmin(instance)
	if err != nil {
		return err
	}
	if err := admin.CreateTable(ctx, table); err != nil && status.Code(err) != codes.AlreadyExists {
		return fmt.Errorf("create table %s: %w", table, err)
	}
	info, err := admin.TableInfo(ctx, table)
	if err != nil {
		return fmt.Errorf("look up table %s: %w", table, err)
	}
	for _, family := range families {
		if slices.ContainsFunc(info.FamilyInfos, func(f bigtable.FamilyInfo) bool { return f.Name == family }) {
			continue
		}
		if err := admin.CreateColumnFamily(ctx, table, family); err != nil && status.Code(err) != codes.AlreadyExists {
			return fmt.Errorf("create family %q in table %s: %w", family, table, err)
		}
	}
	return nil
}
