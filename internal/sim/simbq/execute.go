package simbq

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	bq "google.golang.org/api/bigquery/v2"

	"github.com/jaguchi/jaguchi/internal/blob"
)

// tableName has no project: the model keeps one set of datasets for all.
type tableName struct{ dataset, id string }

func (n tableName) sql() string { return quoteName(n.dataset) + "." + quoteName(n.id) }

type table struct {
	schema  []*bq.TableFieldSchema
	rows    uint64
	expires atomic.Int64 // milliseconds since 1970, or 0
}

// execute does a job's work. The statements of a script share temporary tables.
func (s *Server) execute(ctx context.Context, config *bq.JobConfigurationQuery, statements []nodes) error {
	return s.inSession(ctx, func(c *session) error {
		for name, definition := range config.TableDefinitions {
			if err := s.defineExternal(ctx, c, name, definition); err != nil {
				return err
			}
		}
		if to := config.DestinationTable; to != nil {
			name := tableName{to.DatasetId, to.TableId}
			if _, err := s.findTable(name); err == nil && config.WriteDisposition != "WRITE_TRUNCATE" {
				return failf("duplicate", "Already Exists: Table %s.%s", name.dataset, name.id)
			}
			return s.fillTable(ctx, c, name, statements)
		}
		for _, statement := range statements {
			var err error
			switch {
			case isQuery(statement):
				_, err = c.store(ctx, "TEMP TABLE "+resultTable, resultTable, statement)
			case isExport(statement):
				err = s.export(ctx, c, statement)
			case len(statement) > 5 && statement.starts("CREATE", "TEMP", "TABLE") && statement[4].is("AS"):
				name := quoteName(statement[3].text)
				_, err = c.store(ctx, "TEMP TABLE "+name, name, statement[5:])
			default:
				err = failf("notImplemented", "The BigQuery model runs queries, CREATE TEMP TABLE AS and EXPORT DATA, but not this %s statement", statement[0].text)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func isQuery(statement nodes) bool {
	return statement.starts("SELECT") || statement.starts("WITH") || statement.starts("FROM") || statement.starts("(")
}

func isExport(statement nodes) bool { return statement.starts("EXPORT", "DATA") }

// defineExternal copies a Parquet file into the model's folder, and names it for this session.
func (s *Server) defineExternal(ctx context.Context, c *session, name string, definition bq.ExternalDataConfiguration) error {
	if definition.SourceFormat != "PARQUET" || len(definition.SourceUris) != 1 || definition.Schema != nil {
		return failf("notImplemented", "The BigQuery model's external tables are one Parquet file, with no schema")
	}
	ref, err := blob.ParseURL(definition.SourceUris[0])
	if err != nil {
		return failf("invalid", "%v", err)
	}
	object, err := s.options.Store.Open(ctx, ref)
	if errors.Is(err, blob.ErrNotFound) {
		return failf("notFound", "Not found: URI %s", ref.URL())
	} else if err != nil {
		return err
	}
	defer object.Close()
	file, err := os.CreateTemp(c.dir, "*.parquet")
	if err != nil {
		return err
	}
	c.files = append(c.files, file.Name())
	_, err = io.Copy(file, object)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	source := "read_parquet(" + quoteString(file.Name()) + ")"
	schema, err := c.describe(ctx, "SELECT * FROM "+source)
	if err != nil {
		return err
	}
	var columns []string
	for _, field := range schema {
		column := quoteName(field.Name)
		if field.Type == "DATETIME" && field.Mode != repeated { // Parquet's timestamps are all TIMESTAMP to BigQuery
			column = "CAST(" + column + " AS TIMESTAMPTZ) AS " + column
		}
		columns = append(columns, column)
	}
	return c.exec(ctx, "CREATE TEMP VIEW "+quoteName(name)+" AS SELECT "+strings.Join(columns, ", ")+" FROM "+source)
}

func (s *Server) fillTable(ctx context.Context, c *session, name tableName, statements []nodes) error {
	if len(statements) != 1 || !isQuery(statements[0]) {
		return failf("invalid", "configuration.query.destinationTable cannot be set for scripts, DDL or DML")
	}
	if err := s.warehouse.createDataset(ctx, name.dataset); err != nil {
		return err
	}
	t, err := c.store(ctx, "TABLE "+name.sql(), name.sql(), statements[0])
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables[name] = t
	return nil
}

func (s *Server) findTable(name tableName) (*table, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tables[name]; t != nil {
		if expires := t.expires.Load(); expires == 0 || expires > time.Now().UnixMilli() {
			return t, nil
		}
	}
	return nil, failf("notFound", "Not found: Table %s.%s", name.dataset, name.id)
}

func (s *Server) dropTable(ctx context.Context, name tableName) error {
	if _, err := s.findTable(name); err != nil {
		return err
	}
	s.mu.Lock()
	delete(s.tables, name)
	for id, stream := range s.streams {
		if stream.table == name {
			delete(s.streams, id)
		}
	}
	s.mu.Unlock()
	return s.inSession(ctx, func(c *session) error { return c.exec(ctx, "DROP TABLE IF EXISTS "+name.sql()) })
}

// Tables lists the stored tables, as DATASET.TABLE in order.
func (s *Server) Tables() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var names []string
	for name := range s.tables {
		names = append(names, name.dataset+"."+name.id)
	}
	slices.Sort(names)
	return names
}
