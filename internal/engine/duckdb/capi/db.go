// Package capi is a small, safe layer over DuckDB's C API, which alone can
// stream a result. No C object or unsafe pointer leaves it.
package capi

import (
	"context"
	"errors"
	"fmt"
	"time"

	duck "github.com/duckdb/duckdb-go-bindings"

	"github.com/jaguchi/jaguchi/internal/cells"
)

// Error is a failure that DuckDB reported.
type Error string

func (e Error) Error() string { return string(e) }

// DB is an in-memory database and its one connection, for one goroutine at a time.
type DB struct {
	db     duck.Database
	conn   duck.Connection
	params map[string]string
	// scanErr is the first failure of a Table's scan, which DuckDB knows only as text.
	scanErr error
}

// Open starts a database. Statements get their $parameters from params.
func Open(settings, params map[string]string) (*DB, error) {
	var config duck.Config
	defer duck.DestroyConfig(&config)
	if duck.CreateConfig(&config) != duck.StateSuccess {
		return nil, errors.New("configure DuckDB: out of memory")
	}
	for name, value := range settings {
		if duck.SetConfig(config, name, value) != duck.StateSuccess {
			return nil, fmt.Errorf("configure DuckDB: it refuses %s = %s", name, value)
		}
	}
	db := &DB{params: params}
	var message string
	if duck.OpenExt("", &db.db, config, &message) != duck.StateSuccess || duck.Connect(db.db, &db.conn) != duck.StateSuccess {
		db.Close()
		return nil, fmt.Errorf("open DuckDB: %s", message)
	}
	return db, nil
}

// Close frees the database and deletes its temporary files.
func (db *DB) Close() {
	duck.Disconnect(&db.conn)
	duck.Close(&db.db)
}

// CheckSelect fails unless sql is one valid SELECT. It runs nothing.
func (db *DB) CheckSelect(ctx context.Context, sql string) error {
	defer db.watch(ctx)()
	statement, err := db.prepare(sql)
	if err != nil {
		return db.blame(ctx, err)
	}
	defer duck.DestroyPrepare(&statement)
	if duck.PreparedStatementType(statement) != duck.StatementTypeSelect {
		return errNotSelect
	}
	return nil
}

const errNotSelect = Error("it must be one SELECT statement")

// Exec runs statements that have no parameters, and drops their results.
func (db *DB) Exec(ctx context.Context, sql string) error {
	defer db.watch(ctx)()
	var result duck.Result
	defer duck.DestroyResult(&result)
	if duck.Query(db.conn, sql, &result) != duck.StateSuccess {
		return db.blame(ctx, Error(duck.ResultError(&result)))
	}
	return nil
}

// Stream runs one statement and passes its result to emit, in DuckDB's own
// memory. Columns past those wanted are skipped. The wanted ones must be
// VARCHAR, BLOB, BIGINT, DOUBLE or BOOLEAN.
func (db *DB) Stream(ctx context.Context, sql string, columns int, emit func(*cells.Batch) error) error {
	defer db.watch(ctx)()
	statement, err := db.prepare(sql)
	if err != nil {
		return db.blame(ctx, err)
	}
	defer duck.DestroyPrepare(&statement)
	var result duck.Result
	defer duck.DestroyResult(&result)
	if duck.ExecutePreparedStreaming(statement, &result) != duck.StateSuccess {
		return db.blame(ctx, Error(duck.ResultError(&result)))
	}
	view, err := newChunkView(&result, columns)
	if err != nil {
		return err
	}
	var chunk duck.DataChunk
	defer duck.DestroyDataChunk(&chunk)
	for ctx.Err() == nil {
		duck.DestroyDataChunk(&chunk)
		if chunk = duck.FetchChunk(result); chunk.Ptr == nil {
			if message := duck.ResultError(&result); message != "" {
				return db.blame(ctx, Error(message))
			}
			break
		}
		err := emit(view.of(chunk))
		if view.forget(); err != nil {
			return err
		}
	}
	return db.blame(ctx, nil)
}

// Strings returns the first columns of a small result, which must be VARCHAR.
func (db *DB) Strings(ctx context.Context, sql string, columns int) ([][]string, error) {
	var rows [][]string
	err := db.Stream(ctx, sql, columns, func(batch *cells.Batch) error {
		for i := range batch.Rows {
			row := make([]string, columns)
			for c := range row {
				row[c] = string(batch.Vectors[c].Bytes[i])
			}
			rows = append(rows, row)
		}
		return nil
	})
	return rows, err
}

// prepare compiles one statement and binds its parameters.
func (db *DB) prepare(sql string) (statement duck.PreparedStatement, err error) {
	// Count first: duckdb_prepare may run all statements but the last.
	var extracted duck.ExtractedStatements
	defer duck.DestroyExtracted(&extracted)
	if duck.ExtractStatements(db.conn, sql, &extracted) != 1 {
		if message := duck.ExtractStatementsError(extracted); message != "" {
			return statement, Error(message)
		}
		return statement, errNotSelect
	}
	defer func() {
		if err != nil {
			duck.DestroyPrepare(&statement)
		}
	}()
	if duck.PrepareExtractedStatement(db.conn, extracted, 0, &statement) != duck.StateSuccess {
		return statement, Error(duck.PrepareError(statement))
	}
	for i := duck.IdxT(1); i <= duck.NParams(statement); i++ {
		name := duck.ParameterName(statement, i)
		value, ok := db.params[name]
		if !ok {
			return statement, Error(fmt.Sprintf("the parameter $%s has no value: `match` has no capture {%[1]s}", name))
		}
		if duck.BindVarcharLength(statement, i, value, duck.IdxT(len(value))) != duck.StateSuccess {
			return statement, Error(duck.PrepareError(statement))
		}
	}
	return statement, nil
}

// blame prefers the cause of a failure to DuckDB's account of it.
func (db *DB) blame(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case db.scanErr != nil:
		return db.scanErr
	}
	return err
}

// watch interrupts the connection once ctx is done, until stop is called. It
// does so repeatedly, since DuckDB forgets an interrupt when a statement starts.
func (db *DB) watch(ctx context.Context) (stop func()) {
	stopped, finished := make(chan struct{}), make(chan struct{})
	unwatch := context.AfterFunc(ctx, func() {
		defer close(finished)
		for {
			duck.Interrupt(db.conn)
			select {
			case <-stopped:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	return func() {
		if close(stopped); !unwatch() {
			<-finished
		}
	}
}
