package simbq

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/duckdb/duckdb-go/v2"
)

// resultTable holds a result that has no destination.
const resultTable = `"the result"`

// warehouse is the DuckDB database behind the model. A dataset is a schema in it.
type warehouse struct {
	parent string

	mu     sync.Mutex
	db     *sql.DB // nil until first needed
	dir    string
	closed bool
}

func (w *warehouse) open() (*sql.DB, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil, errors.New("the BigQuery model is closed")
	} else if w.db != nil {
		return w.db, nil
	}
	dir, err := os.MkdirTemp(w.parent, "jaguchi-bigquery-")
	if err != nil {
		return nil, err
	}
	connector, err := duckdb.NewConnector("?autoinstall_known_extensions=false&autoload_known_extensions=false&allow_community_extensions=false", nil)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(0) // a job's temporary tables must end with it
	_, err = db.Exec(fmt.Sprintf(`
		SET GLOBAL TimeZone = 'UTC';
		SET GLOBAL Calendar = 'gregorian';
		SET GLOBAL default_null_order = 'nulls_first_on_asc_last_on_desc';
		SET temp_directory = %s;
		SET allowed_directories = [%s];
		SET enable_external_access = false;
		SET lock_configuration = true;`, quoteString(filepath.Join(dir, "spill")), quoteString(dir)) + functionsSQL)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start DuckDB: %w", err), db.Close(), os.RemoveAll(dir))
	}
	w.db, w.dir = db, dir
	return db, nil
}

func (w *warehouse) close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	if w.db == nil {
		return nil
	}
	return errors.Join(w.db.Close(), os.RemoveAll(w.dir))
}

// createDataset takes turns, since two that create one schema would conflict.
func (w *warehouse) createDataset(ctx context.Context, name string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err := w.db.ExecContext(ctx, "CREATE SCHEMA IF NOT EXISTS "+quoteName(name))
	return err
}

// session is one job's connection, and the files that go when it ends.
type session struct {
	conn  *sql.Conn
	dir   string
	files []string
}

func (s *Server) inSession(ctx context.Context, work func(*session) error) error {
	db, err := s.warehouse.open()
	if err != nil {
		return err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	c := &session{conn: conn, dir: s.warehouse.dir}
	defer func() {
		_ = conn.Close()
		for _, file := range c.files {
			_ = os.Remove(file)
		}
	}()
	return work(c)
}

func (c *session) exec(ctx context.Context, statement string) error {
	_, err := c.conn.ExecContext(ctx, statement)
	return queryFailure(err)
}

// store runs a GoogleSQL query into the table called name; kind is what to CREATE.
func (c *session) store(ctx context.Context, kind, name string, query nodes) (*table, error) {
	translated := translate(query)
	// DuckDB would rename a repeated column as it stored it.
	columns, err := c.columns(ctx, translated)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, column := range columns {
		if seen[strings.ToLower(column.name)] {
			return nil, failf("invalidQuery", "Duplicate column names in the result are not supported. Found duplicate(s): %s", column.name)
		}
		seen[strings.ToLower(column.name)] = true
	}
	if err := c.exec(ctx, "CREATE OR REPLACE "+kind+" AS "+translated); err != nil {
		return nil, err
	}
	t := &table{}
	if t.schema, err = c.describe(ctx, "SELECT * FROM "+name); err != nil {
		return nil, err
	}
	return t, c.conn.QueryRowContext(ctx, "SELECT count(*) FROM "+name).Scan(&t.rows)
}

// queryFailure blames the query for DuckDB's error, less its quotation of the translated SQL.
func queryFailure(err error) error {
	if err == nil {
		return nil
	}
	message, _, _ := strings.Cut(err.Error(), "\n\nLINE ")
	return failf("invalidQuery", "%s", message)
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func quoteString(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, "\x00") { // it would end the statement
		return "(" + strings.ReplaceAll(quoted, "\x00", "' || chr(0) || '") + ")"
	}
	return quoted
}
