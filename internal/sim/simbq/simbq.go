// Package simbq is a model of BigQuery that Google's Go clients can talk to. It
// runs query jobs on DuckDB, serves their tables through the Storage Read API,
// and exports to Bigtable by the documented rules.
//
// It shares no code with the engines, so that each checks the other. It accepts
// some SQL that BigQuery would not, and says nothing about BigQuery's speed.
package simbq

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/cloud"
)

// Options configure a Server.
type Options struct {
	// Store holds the files of external tables.
	Store blob.Store
	// Clients reach the Bigtable emulator, for exports.
	Clients *cloud.Clients
	// Dir is where the model makes its own folder. Default: the system's temporary folder.
	Dir string
	// Location is what datasets report. Default US.
	Location string
	// Slots is how many jobs run at once; the rest are PENDING. Default: no limit.
	Slots int
	// MinDuration is how long a job runs before it starts on its work.
	MinDuration time.Duration
}

// Server is a running model. It is safe for concurrent use.
type Server struct {
	// Addr serves the REST API and StorageAddr the Storage Read API, each as host:port.
	Addr, StorageAddr string

	options   Options
	warehouse *warehouse
	slots     *semaphore.Weighted // nil for no limit
	rest      *http.Server
	storage   *grpc.Server
	ctx       context.Context // ends with Close
	stop      context.CancelFunc
	running   sync.WaitGroup

	mu      sync.Mutex
	log     []*job
	jobs    map[jobName]*job
	changed chan struct{} // closed and replaced when a job changes state
	tables  map[tableName]*table
	streams map[string]*stream
	faults  []*Fault
	holds   []hold
}

// Start serves the model on 127.0.0.1. DuckDB starts with the first query.
func Start(options Options) (*Server, error) {
	rest, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the BigQuery model: %w", err)
	}
	storage, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the BigQuery model: %w", err), rest.Close())
	}
	s := &Server{
		Addr:        rest.Addr().String(),
		StorageAddr: storage.Addr().String(),
		options:     options,
		warehouse:   &warehouse{parent: options.Dir},
		storage:     grpc.NewServer(grpc.WaitForHandlers(true)),
		jobs:        map[jobName]*job{},
		changed:     make(chan struct{}),
		tables:      map[tableName]*table{},
		streams:     map[string]*stream{},
	}
	if options.Slots > 0 {
		s.slots = semaphore.NewWeighted(int64(options.Slots))
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.rest = &http.Server{Handler: s.routes(), ReadHeaderTimeout: time.Minute}
	storagepb.RegisterBigQueryReadServer(s.storage, readService{server: s})
	s.running.Go(func() { _ = s.rest.Serve(rest) })
	s.running.Go(func() { _ = s.storage.Serve(storage) })
	return s, nil
}

// Close stops every job, and removes the model's folder.
func (s *Server) Close() error {
	s.mu.Lock()
	s.stop() // under the lock, so that no job starts after it
	s.mu.Unlock()
	err := s.rest.Close()
	s.storage.Stop()
	s.running.Wait()
	return errors.Join(err, s.warehouse.close())
}

// CreateTable makes or replaces DATASET.TABLE with the result of a GoogleSQL query.
func (s *Server) CreateTable(ctx context.Context, name, query string) error {
	dataset, id, ok := strings.Cut(name, ".")
	if !ok {
		return fmt.Errorf("create table %q: want DATASET.TABLE", name)
	}
	statements, err := parse(query, nil)
	if err == nil {
		err = s.inSession(ctx, func(c *session) error { return s.fillTable(ctx, c, tableName{dataset, id}, statements) })
	}
	if err != nil {
		return fmt.Errorf("create table %s: %w", name, err)
	}
	return nil
}
