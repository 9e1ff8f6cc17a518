package worker_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

var errUnavailable = status.Error(codes.Unavailable, "injected")

// wiretap sits in front of the Bigtable emulator. It sees what workers really
// do, whatever they believe, and can get in their way.
type wiretap struct {
	// outages takes the state table away while it is above 0.
	outages atomic.Int32
	// repliesToLose is how many of the next changes are made, and then reported as failed.
	repliesToLose atomic.Int32
	ledgerRows    atomic.Int64 // rows read from or written to the state table

	// casOrder keeps jobs in the order in which the emulator applied their changes.
	casOrder sync.Mutex

	mu       sync.Mutex
	activity chan struct{}
	jobs     map[string]*ledger.Job
	owners   map[int64]string // the token of the attempt now running, by cell timestamp
	writes   []write
	onWrite  func(context.Context, write) error
}

// write is one batch for the live table.
type write struct {
	at time.Time
	writer
	rows int
}

// writer is one attempt at one upload, from one connection.
type writer struct {
	micros      int64
	owner, peer string
}

func microsOf(object blob.Object) int64 { return object.Created.UnixMilli() * 1000 }

func newWiretap() *wiretap {
	return &wiretap{activity: make(chan struct{}), jobs: map[string]*ledger.Job{}, owners: map[int64]string{}}
}

func (t *wiretap) options() []grpc.ServerOption {
	return []grpc.ServerOption{grpc.UnaryInterceptor(t.unary), grpc.StreamInterceptor(t.stream)}
}

func (t *wiretap) nextActivity() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.activity
}

func (t *wiretap) note(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	close(t.activity)
	t.activity = make(chan struct{})
}

// job returns a job as it was last stored, or nil.
func (t *wiretap) job(id string) *ledger.Job {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.jobs[id]
}

func (t *wiretap) jobsIn(states ...ledger.State) (jobs []*ledger.Job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, job := range t.jobs {
		if slices.Contains(states, job.State) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

func (t *wiretap) recorded() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.jobs)
}

func (t *wiretap) unfinished() []*ledger.Job { return t.jobsIn(ledger.Queued, ledger.Running) }

func (t *wiretap) describeUnfinished() (text string) {
	jobs := t.unfinished()
	for _, job := range jobs[:min(len(jobs), 10)] {
		text += describe(job)
	}
	return text
}

// log returns the batches that have arrived, in order.
func (t *wiretap) log() []write {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clip(t.writes)
}

// rowsOf returns how many rows of an upload have arrived, counting repeats.
func (t *wiretap) rowsOf(object blob.Object) (rows int) {
	for _, w := range t.log() {
		if w.micros == microsOf(object) {
			rows += w.rows
		}
	}
	return rows
}

// beforeWrites has each batch pass through do, which may delay or refuse it.
func (t *wiretap) beforeWrites(do func(context.Context, write) error) {
	t.note(func() { t.onWrite = do })
}

// stallAfter lets so many more rows through, and then holds each batch until release is called.
func (t *wiretap) stallAfter(rows int) (stalled func() bool, release func()) {
	var seen atomic.Int64
	return t.stallIf(func(w write) bool { return seen.Add(int64(w.rows))-int64(w.rows) >= int64(rows) })
}

func (t *wiretap) stallIf(chosen func(write) bool) (stalled func() bool, release func()) {
	var held atomic.Int64
	released := make(chan struct{})
	t.beforeWrites(func(ctx context.Context, w write) error {
		if !chosen(w) {
			return nil
		}
		t.note(func() { held.Add(1) })
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return func() bool { return held.Load() > 0 }, sync.OnceFunc(func() { close(released) })
}

type tableRequest interface{ GetTableName() string }

func (t *wiretap) admit(request tableRequest) error {
	if path.Base(request.GetTableName()) == stateTable && t.outages.Load() > 0 {
		t.note(func() {})
		return errUnavailable
	}
	return nil
}

func (t *wiretap) loseReply() bool {
	left := t.repliesToLose.Load()
	return left > 0 && t.repliesToLose.CompareAndSwap(left, left-1)
}

func (t *wiretap) unary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	cas, ok := request.(*bigtablepb.CheckAndMutateRowRequest)
	if !ok {
		return handle(ctx, request)
	}
	if err := t.admit(cas); err != nil {
		return nil, err
	}
	t.ledgerRows.Add(1)
	t.casOrder.Lock()
	defer t.casOrder.Unlock()
	reply, err := handle(ctx, request)
	if err != nil {
		return nil, err
	}
	applied := cas.FalseMutations
	if reply.(*bigtablepb.CheckAndMutateRowResponse).PredicateMatched {
		applied = cas.TrueMutations
	}
	var stored struct{ Value *ledger.Job }
	for _, mutation := range applied {
		if cell := mutation.GetSetCell(); bytes.HasPrefix(cas.RowKey, []byte("job#")) && string(cell.GetColumnQualifier()) == "document" {
			if err := json.Unmarshal(cell.Value, &stored); err != nil {
				return nil, err
			}
		}
	}
	t.note(func() {
		if job := stored.Value; job != nil {
			t.jobs[job.ID], t.owners[job.UploadedAt.UnixMilli()*1000] = job, job.Owner.Token
		}
	})
	if t.loseReply() {
		return nil, errUnavailable
	}
	return reply, nil
}

func (t *wiretap) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	return handle(server, &tappedStream{ServerStream: stream, tap: t, mutates: strings.HasSuffix(info.FullMethod, "/MutateRows")})
}

type tappedStream struct {
	grpc.ServerStream
	tap               *wiretap
	mutates, ofLedger bool
}

func (s *tappedStream) RecvMsg(message any) error {
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	request := message.(tableRequest)
	if err := s.tap.admit(request); err != nil {
		return err
	}
	batch, isBatch := request.(*bigtablepb.MutateRowsRequest)
	if s.ofLedger = path.Base(request.GetTableName()) == stateTable; s.ofLedger {
		s.tap.ledgerRows.Add(int64(len(batch.GetEntries())))
	}
	if read, ok := request.(*bigtablepb.ReadRowsRequest); ok && fmt.Sprintf("%s", read.Rows.GetRowKeys()) == "[controls]" {
		s.tap.note(func() {})
	}
	if s.ofLedger || !isBatch {
		return nil
	}

	from, _ := peer.FromContext(s.Context())
	w := write{at: time.Now(), rows: len(batch.Entries), writer: writer{peer: from.Addr.String()}}
	first := batch.Entries[0].Mutations[0]
	if w.micros = first.GetSetCell().GetTimestampMicros(); w.micros == 0 {
		w.micros = first.GetDeleteFromColumn().GetTimeRange().GetEndTimestampMicros() - 1000
	}
	var onWrite func(context.Context, write) error
	s.tap.note(func() {
		w.owner, onWrite = s.tap.owners[w.micros], s.tap.onWrite
		s.tap.writes = append(s.tap.writes, w)
	})
	if onWrite != nil {
		return onWrite(s.Context(), w)
	}
	return nil
}

func (s *tappedStream) SendMsg(message any) error {
	if s.mutates && s.tap.loseReply() {
		return errUnavailable
	}
	if s.ofLedger && !s.mutates {
		s.tap.ledgerRows.Add(1) // the emulator sends one row a message
	}
	return s.ServerStream.SendMsg(message)
}
