package tables

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// maxPeeks is how many lookups by key are served by searching the journal.
// Together they cost about as much as loading it, which the next one does.
const maxPeeks = 20

// table is one table. Its journal is the truth: whenever memory might differ,
// memory is dropped and read again.
type table struct {
	name string
	log  *slog.Logger

	// mu keeps the journal in the order applied, and readers from seeing what is not in it yet.
	mu      sync.Mutex
	journal *journal
	schema  *emulator // the families; nil until needed
	rows    *emulator // the cells; nil until needed
	churn   *churn    // of the journal that rows came from
	peeks   int
	closed  bool
}

func notFound(table string) error { return status.Errorf(codes.NotFound, "table %q not found", table) }

// diskError is not one of the codes that clients retry unseen.
func diskError(err error) error { return status.Error(codes.DataLoss, err.Error()) }

func (t *table) loadSchema() (err error) {
	if t.closed {
		return notFound(t.name)
	}
	if t.schema == nil {
		if _, t.schema, err = readSchema(t.journal); err != nil {
			return diskError(err)
		}
	}
	return nil
}

func (t *table) loadRows() (err error) {
	if t.closed {
		return notFound(t.name)
	}
	if t.rows == nil {
		t.churn = newChurn()
		if t.rows, err = readRows(t.journal, t.name, nil, t.churn); err != nil {
			return diskError(err)
		}
	}
	return nil
}

func (t *table) unload() {
	for _, e := range []*emulator{t.schema, t.rows} {
		if e != nil {
			e.close()
		}
	}
	t.schema, t.rows, t.churn = nil, nil, nil
}

func (t *table) close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unload()
	t.closed = true
	return t.journal.close()
}

// record journals a request that has been applied.
func (t *table) record(k kind, request proto.Message) error {
	if err := t.journal.append(k, request); err != nil {
		t.unload()
		return diskError(err)
	}
	if t.rows != nil && t.churn.due() {
		if err := t.compact(); err != nil {
			t.log.Warn("could not compact a local table; its journal is intact", "table", t.name, "error", err)
		}
	}
	return nil
}

func (t *table) recordRows(entries ...*bigtablepb.MutateRowsRequest_Entry) error {
	t.churn.wrote(entries)
	return t.record(kindMutateRows, &bigtablepb.MutateRowsRequest{Entries: entries})
}

func (t *table) describe() (*adminpb.Table, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.describeLocked()
}

func (t *table) describeLocked() (*adminpb.Table, error) {
	if err := t.loadSchema(); err != nil {
		return nil, err
	}
	return t.schema.GetTable(context.Background(), &adminpb.GetTableRequest{Name: t.name})
}

func (t *table) administer(k kind, request proto.Message) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.loadSchema(); err != nil {
		return err
	}
	if err := t.schema.administer(request); err != nil {
		t.schema.close() // bttest does not undo the part that worked.
		t.schema = nil
		return err
	}
	if t.rows != nil {
		t.churn.administered(request)
		if err := t.rows.administer(withoutGC(request)); err != nil {
			t.unload()
			return err
		}
	}
	return t.record(k, request)
}

func (t *table) mutateRows(req *bigtablepb.MutateRowsRequest) (*bigtablepb.MutateRowsResponse, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.loadRows(); err != nil {
		return nil, err
	}
	for _, entry := range req.Entries {
		fixServerTime(entry.Mutations)
	}
	response, err := t.rows.mutate(req)
	if err != nil {
		return nil, err
	}
	return response, t.recordRows(req.Entries...)
}

// mutateRow is a conditional write; a plain one has the same mutations either way.
func (t *table) mutateRow(ctx context.Context, req *bigtablepb.CheckAndMutateRowRequest) (*bigtablepb.CheckAndMutateRowResponse, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.loadRows(); err != nil {
		return nil, err
	}
	fixServerTime(req.TrueMutations)
	fixServerTime(req.FalseMutations)
	response, err := t.rows.CheckAndMutateRow(ctx, req)
	if err != nil {
		t.unload() // bttest does not undo the part that worked.
		return nil, err
	}
	applied := req.FalseMutations
	if response.PredicateMatched {
		applied = req.TrueMutations
	}
	if len(applied) == 0 {
		return response, nil
	}
	return response, t.recordRows(&bigtablepb.MutateRowsRequest_Entry{RowKey: req.RowKey, Mutations: applied})
}

// fixServerTime puts in the time, so that a replay gives the same cells.
func fixServerTime(mutations []*bigtablepb.Mutation) {
	for _, mutation := range mutations {
		if set := mutation.GetSetCell(); set != nil && set.TimestampMicros == int64(bigtable.ServerTime) {
			set.TimestampMicros = time.Now().UnixMilli() * 1000
		}
	}
}

// query returns the replies of a streaming read. They are sent afterwards, so
// that a slow reader never holds up a writer. Keys, if any, are all that it reads.
func query[T any](ctx context.Context, t *table, keys [][]byte, read func(*emulator, replies[T]) error) (all []*T, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var rows *emulator
	if t.rows == nil && !t.closed && len(keys) > 0 && t.peeks < maxPeeks {
		t.peeks++
		wanted := map[string]bool{}
		for _, key := range keys {
			wanted[string(key)] = true
		}
		if rows, err = readRows(t.journal, t.name, wanted, newChurn()); err != nil {
			return nil, diskError(err)
		}
		defer rows.close()
	} else {
		if err := t.loadRows(); err != nil {
			return nil, err
		}
		rows = t.rows
	}
	err = read(rows, replies[T]{ctx: ctx, send: func(reply *T) error {
		all = append(all, reply)
		return nil
	}})
	return all, err
}
