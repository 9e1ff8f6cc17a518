// Package tables is an embedded Bigtable that survives restarts and crashes:
// Google's bttest emulator, behind a journal for each table.
package tables

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path"
	"regexp"
	"sync"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/internal/cloud"
)

const journalDir = "tables"

// Server serves the Bigtable data and table admin APIs on loopback. A bulk
// write creates the table and families that it needs.
type Server struct {
	// Addr is the host:port that the server listens on.
	Addr string

	root *os.Root
	log  *slog.Logger
	grpc *grpc.Server

	mu     sync.Mutex
	tables map[string]*table
}

// Start serves the tables journalled under root, which no other Server may be
// using. It checks every journal, but loads a table only when it is used.
func Start(root *os.Root, log *slog.Logger) (*Server, error) {
	s := &Server{root: root, log: log, tables: map[string]*table{}}
	if err := s.openJournals(); err != nil {
		return nil, errors.Join(err, s.closeTables())
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(fmt.Errorf("listen for Bigtable calls: %w", err), s.closeTables())
	}
	s.Addr = listener.Addr().String()
	s.grpc = grpc.NewServer(grpc.MaxRecvMsgSize(cloud.MaxMessageBytes), grpc.WaitForHandlers(true))
	bigtablepb.RegisterBigtableServer(s.grpc, dataAPI{server: s})
	adminpb.RegisterBigtableTableAdminServer(s.grpc, adminAPI{server: s})
	go func() { _ = s.grpc.Serve(listener) }()
	return s, nil
}

// Close stops serving and flushes the journals to disk.
func (s *Server) Close() error {
	s.grpc.Stop()
	return s.closeTables()
}

func (s *Server) closeTables() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, t := range s.tables {
		errs = append(errs, t.close())
	}
	return errors.Join(errs...)
}

func (s *Server) openJournals() error {
	files, err := fs.ReadDir(s.root.FS(), journalDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("list the local tables: %w", err)
	}
	for _, file := range files {
		if path.Ext(file.Name()) != ".journal" {
			continue
		}
		j := &journal{root: s.root, name: path.Join(journalDir, file.Name())}
		name, schema, err := readSchema(j)
		if err != nil {
			return err
		}
		if j.name != journalName(name) {
			schema.close() // Someone's spare copy must not stand in for the real one.
			continue
		}
		s.tables[name] = &table{name: name, log: s.log, journal: j, schema: schema}
	}
	return nil
}

func tableName(req *adminpb.CreateTableRequest) string { return req.Parent + "/tables/" + req.TableId }

// journalName tells tables apart by instance, and by case where file names do not.
func journalName(table string) string {
	hash := sha256.Sum256([]byte(table))
	return fmt.Sprintf("%s/%s-%x.journal", journalDir, path.Base(table), hash[:6])
}

var fullTableName = regexp.MustCompile(`^projects/[^/]+/instances/[^/]+/tables/[A-Za-z0-9_][A-Za-z0-9_.-]{0,49}$`)

func (s *Server) table(name string) (*table, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tables[name]; t != nil {
		return t, nil
	}
	return nil, notFound(name)
}

func (s *Server) create(req *adminpb.CreateTableRequest) (*table, error) {
	name := tableName(req)
	if !fullTableName.MatchString(name) {
		return nil, status.Errorf(codes.InvalidArgument, "%q is not a table's name", name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables[name] != nil {
		return nil, status.Errorf(codes.AlreadyExists, "table %q already exists", name)
	}
	trial, err := newEmulator()
	if err != nil {
		return nil, err
	}
	defer trial.close()
	if err := trial.administer(req); err != nil {
		return nil, err
	}
	j := &journal{root: s.root, name: journalName(name)}
	if err := j.replace(func(add addFunc) error { return add(kindCreateTable, req) }); err != nil {
		return nil, diskError(err)
	}
	s.tables[name] = &table{name: name, log: s.log, journal: j}
	return s.tables[name], nil
}

func (s *Server) delete(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tables[name]
	if t == nil {
		return notFound(name)
	}
	delete(s.tables, name)
	if err := errors.Join(t.close(), s.root.Remove(t.journal.name)); err != nil {
		return diskError(err)
	}
	return nil
}
