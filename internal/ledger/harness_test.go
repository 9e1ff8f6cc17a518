package ledger

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// failure is what happens to the next conditional write.
type failure int32

const (
	works       failure = iota
	requestLost         // leaves entries for a change that never happened
	replyLost           // leaves the entries of the state before
)

type world struct {
	*testenv.Env
	next   atomic.Int32 // a failure
	tables int
}

func newWorld(t *testing.T) *world {
	w := new(world)
	w.Env = testenv.Start(t, grpc.UnaryInterceptor(func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if info.FullMethod != "/google.bigtable.v2.Bigtable/CheckAndMutateRow" {
			return handle(ctx, req)
		}
		switch failure(w.next.Swap(int32(works))) {
		case works:
			return handle(ctx, req)
		case replyLost:
			_, _ = handle(ctx, req)
		}
		return nil, status.Error(codes.Unavailable, "lost")
	}))
	return w
}

func (w *world) fail(f failure) { w.next.Store(int32(f)) }

// ledger returns an empty ledger whose family keeps every version, as a real
// one does until it is compacted.
func (w *world) ledger(t checker) *Ledger {
	w.tables++
	state := config.State{Instance: "main", Table: fmt.Sprint("state", w.tables)}
	w.CreateTable(state.Instance, state.Table, Family)
	return got(Open(w.Clients, state))(t)
}

// checker is what testing.T and rapid.T have in common.
type checker interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
}

// got turns a call's results into its value: got(f())(t).
func got[T any](value T, err error) func(checker) T {
	return func(t checker) T {
		if t.Helper(); err != nil {
			t.Fatalf("%v", err)
		}
		return value
	}
}

func equal[T any](t checker, got, want T) {
	if t.Helper(); !cmp.Equal(got, want) {
		t.Fatalf("-want +got:\n%s", cmp.Diff(want, got))
	}
}

// jobAt returns a new job whose upload was made, and recorded, so many seconds into the epoch.
func jobAt(pipeline, name string, second int) *Job {
	at := epoch.Add(time.Duration(second) * time.Second)
	job := NewJob(pipeline, blob.Object{Ref: blob.Ref{Bucket: "b", Name: name, Generation: int64(second) + 1}, Created: at})
	job.QueuedAt = at
	return job
}

func store(t checker, l *Ledger, job *Job) *Job {
	t.Helper()
	stored, _, err := l.Record(t.Context(), job)
	return got(stored, err)(t)
}

func moveTo(state State) func(*Job) error {
	return func(j *Job) error {
		j.State = state
		return nil
	}
}

func rowKeys(t checker, l *Ledger) (keys []string) {
	err := l.table.ReadRows(t.Context(), bigtable.InfiniteRange(""), func(row bigtable.Row) bool {
		keys = append(keys, row.Key())
		return true
	})
	return got(keys, err)(t)
}

// listed pages through a filter's jobs, and returns their IDs.
func listed(t checker, l *Ledger, filter Filter, limit int) (ids []string) {
	t.Helper()
	for cursor := ""; ; {
		page := got(l.List(t.Context(), filter, cursor, limit))(t)
		if len(page.Jobs) > limit || page.Next != "" && len(page.Jobs) < limit || cursor != "" && len(page.Jobs) == 0 {
			t.Fatalf("a page of %d has %d jobs, from cursor %q to %q", limit, len(page.Jobs), cursor, page.Next)
		}
		for _, job := range page.Jobs {
			ids = append(ids, job.ID)
		}
		if cursor = page.Next; cursor == "" {
			return ids
		}
	}
}
