package writer

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

func TestWritesAndBoundedDeletesOnTheEmulator(t *testing.T) {
	env := testenv.Start(t)
	env.CreateTable("i", "t", "f")
	conn, err := env.BigtableConn()
	testenv.Must(t, err)
	table := Table{Conn: conn, Project: testenv.Project, Instance: "i", Name: "t"}
	write := func(plan *cells.Plan, rows ...cells.Row) error {
		return Write(t.Context(), Job{Table: table, Plan: plan, Tap: NewTap(TapOptions{}), Next: rowsOf(len(rows), func(i int) cells.Row { return rows[i] })})
	}
	old, later, huge := textPlan(2), textPlan(2), strings.Repeat("x", cells.MaxCellBytes)
	later.Micros += 1000
	testenv.Must(t, write(old, textRow(old, "kept", []byte("1")), textRow(old, "null", []byte("1")), textRow(old, "gone", []byte("1"))))
	testenv.Must(t, write(later, textRow(later, "newer", []byte("2"))))

	next := textPlan(1)
	next.Nulls, next.Retired = config.NullsDelete, []cells.Address{old.Columns[1].Address}
	testenv.Must(t, write(next, textRow(next, "kept", []byte(huge)), textRow(next, "null", nil),
		cells.AppendRemoval(nil, []byte("gone")), cells.AppendRemoval(nil, []byte("newer"))))
	want := testenv.Rows{"kept": {"f:col0": huge}, "newer": {"f:col0": "2", "f:col1": "2"}}
	if got := env.ReadTable("i", "t"); !cmp.Equal(got, want) {
		t.Errorf("table holds %.20q", got)
	}

	table.Name = "missing"
	if err := write(old, textRow(old, "k", []byte("1"))); fault.ClassOf(err) != fault.ClassPermanent || !strings.Contains(err.Error(), "not found") {
		t.Errorf("missing table: %v", err)
	}
}

func TestRoutingHeaders(t *testing.T) {
	var got metadata.MD
	table := serve(t, func(r *request, out stream) error {
		got, _ = metadata.FromIncomingContext(out.Context())
		return accept(r, out)
	})
	testenv.Must(t, Write(t.Context(), numbered(table, nil, 1)))
	for name, want := range map[string]string{
		"x-goog-request-params":        "table_name=projects%2Fp%2Finstances%2Fi%2Ftables%2Ft&app_profile_id=a+b",
		"google-cloud-resource-prefix": "projects/p/instances/i/tables/t",
		"bigtable-features":            "GAEoAQ==",
		"content-type":                 "application/grpc",
	} {
		if !cmp.Equal(got[name], []string{want}) {
			t.Errorf("%s = %q, want %q", name, got[name], want)
		}
	}
}

// The server answers out of order and in several replies, fails some entries,
// and loses the rest of some streams.
func TestOnlyUnconfirmedEntriesAreResent(t *testing.T) {
	bothGates(t, func(t *testing.T, tap *Tap) {
		const rows = 20_000
		var mu sync.Mutex
		random, confirmed := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
		script := func(r *request) (replies []*pb.MutateRowsResponse, delay time.Duration, end error) {
			mu.Lock()
			defer mu.Unlock()
			order := random.Perm(len(r.Entries))
			if random.IntN(10) == 0 {
				order, end = order[:random.IntN(len(order))], status.Error(codes.Code(random.IntN(2))*codes.Unavailable, "lost")
			}
			for n, i := range order {
				if n%150 == 0 {
					replies = append(replies, &pb.MutateRowsResponse{})
				}
				k, code := string(r.Entries[i].RowKey), codes.OK
				if confirmed[k] {
					t.Errorf("%s was sent again after it was confirmed", k)
				}
				if random.IntN(500) == 0 {
					code = []codes.Code{codes.Aborted, codes.ResourceExhausted, codes.Internal, 99}[random.IntN(4)]
				}
				confirmed[k] = code == codes.OK
				last := replies[len(replies)-1]
				last.Entries = append(last.Entries, entryResult(i, code))
			}
			return replies, time.Duration(1+random.IntN(9)) * time.Millisecond, end
		}
		job := numbered(serve(t, func(r *request, out stream) error {
			replies, delay, end := script(r)
			time.Sleep(delay)
			for _, reply := range replies {
				_ = out.Send(reply)
			}
			return end
		}), tap, rows)
		var acked int64
		job.Acked = func(n int64) {
			mu.Lock()
			defer mu.Unlock()
			if n <= acked {
				t.Errorf("acked %d after %d", n, acked)
			}
			for ; acked < n; acked++ {
				if !confirmed[key(int(acked))] {
					t.Errorf("row %d was acked before it was confirmed", acked)
				}
			}
		}
		testenv.Must(t, Write(t.Context(), job))
		if acked != rows {
			t.Errorf("acked %d rows, want %d", acked, rows)
		}
	})
}

func TestErrorClasses(t *testing.T) {
	entries := func(code codes.Code) func(*request, stream) error {
		return func(r *request, out stream) error { return out.Send(allResults(r, code)) }
	}
	whole := func(code codes.Code, message string) func(*request, stream) error {
		return func(*request, stream) error { return status.Error(code, message) }
	}
	for name, c := range map[string]struct {
		handle func(*request, stream) error
		class  fault.Class
		says   string
	}{
		"no family":       {entries(codes.NotFound), fault.ClassPermanent, "NotFound"},
		"no permission":   {whole(codes.PermissionDenied, "needs bigtable.tables.mutateRows"), fault.ClassPermanent, "mutateRows"},
		"invalid":         {whole(codes.InvalidArgument, "bad timestamp for "+secret), fault.ClassPermanent, "timestamp"},
		"too large":       {whole(codes.ResourceExhausted, "grpc: received message larger than max"), fault.ClassPermanent, "larger"},
		"internal":        {entries(codes.Internal), fault.ClassTransient, "gave up"},
		"down":            {whole(codes.Unavailable, "no route"), fault.ClassTransient, "no route"},
		"silent":          {whole(codes.OK, ""), fault.ClassTransient, "left out"},
		"entries refused": {entries(codes.ResourceExhausted), fault.ClassOverload, "refused for 1m"},
		"calls refused":   {whole(codes.ResourceExhausted, "busy"), fault.ClassOverload, "busy"},
		"unknown entry": {func(_ *request, out stream) error {
			return out.Send(&pb.MutateRowsResponse{Entries: []*pb.MutateRowsResponse_Entry{entryResult(5000, codes.OK)}})
		}, fault.ClassTransient, "Internal"},
		"hangs": {func(_ *request, out stream) error {
			<-out.Context().Done()
			return out.Context().Err()
		}, fault.ClassTransient, "gave up"},
	} {
		t.Run(name, func(t *testing.T) {
			bothGates(t, func(t *testing.T, tap *Tap) {
				job := numbered(serve(t, c.handle), tap, 200)
				job.Acked = func(n int64) { t.Errorf("acked %d rows", n) }
				err := Write(t.Context(), job)
				if err == nil || fault.ClassOf(err) != c.class || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), secret) {
					t.Errorf("got %s error %v, want %s with %q and no value", fault.ClassOf(err), err, c.class, c.says)
				}
			})
		})
	}
}

func TestAnErrorFromNextKeepsItsClass(t *testing.T) {
	job, broken := numbered(serve(t, accept), nil, 0), fault.Permanentf("torn spool")
	job.Next = func() (cells.Row, error) { return nil, broken }
	if err := Write(t.Context(), job); !errors.Is(err, broken) || fault.ClassOf(err) != fault.ClassPermanent {
		t.Errorf("got %v", err)
	}
}

func TestRowsWithNoMutationAreAckedButNotSent(t *testing.T) {
	for rows, wantSent := range map[int]int64{0: 0, 5: 0, 3 * maxSkipped: 1} {
		var sent atomic.Int64
		var acked int64
		job := numbered(serve(t, func(r *request, out stream) error {
			sent.Add(int64(len(r.Entries)))
			return accept(r, out)
		}), nil, 0)
		job.Acked = func(n int64) { acked = n }
		job.Next = rowsOf(rows, func(i int) cells.Row {
			if i == maxSkipped+7 {
				return textRow(job.Plan, key(i), []byte{})
			}
			return textRow(job.Plan, key(i), nil)
		})
		testenv.Must(t, Write(t.Context(), job))
		if acked != int64(rows) || sent.Load() != wantSent {
			t.Errorf("of %d rows, acked %d and sent %d", rows, acked, sent.Load())
		}
	}
}

func TestBatchesCloseOnRowsMutationsOrBytes(t *testing.T) {
	for _, c := range []struct{ rows, columns, valueBytes, wantMost int }{{2500, 1, 1, 1000}, {12, 10_000, 1, 5}, {12, 1, 600_000, 4}} {
		var mu sync.Mutex
		var most int
		table := serve(t, func(r *request, out stream) error {
			mu.Lock()
			most = max(most, len(r.Entries))
			mu.Unlock()
			return accept(r, out)
		})
		plan := textPlan(c.columns)
		row := textRow(plan, "k", make([]byte, c.valueBytes))
		testenv.Must(t, Write(t.Context(), Job{Table: table, Plan: plan, Next: rowsOf(c.rows, func(int) cells.Row { return row })}))
		if most != c.wantMost {
			t.Errorf("%+v: the largest batch had %d rows", c, most)
		}
	}
}

func TestNoCallStartsAfterTheLeaseOrOutlivesIt(t *testing.T) {
	bothGates(t, func(t *testing.T, tap *Tap) {
		var lease, calls atomic.Int64
		end := func() time.Time { return time.Unix(0, lease.Load()) }
		job := numbered(serve(t, func(r *request, out stream) error {
			calls.Add(1)
			// The deadline travels as a timeout, rounded up.
			if deadline, ok := out.Context().Deadline(); !ok || deadline.After(end().Add(time.Millisecond)) || time.Now().After(end()) {
				t.Errorf("a call at %v has deadline %v, but the lease ends at %v", time.Now(), deadline, end())
			}
			time.Sleep(300 * time.Millisecond)
			return accept(r, out)
		}), tap, 40_000)
		job.Deadline = end
		lease.Store(time.Now().Add(time.Second).UnixNano())
		done := make(chan error, 1)
		go func() { done <- Write(t.Context(), job) }()

		time.Sleep(time.Second)
		before := calls.Load()
		time.Sleep(2 * maxStall)
		if before == 0 || calls.Load() != before || len(done) > 0 {
			t.Errorf("calls went from %d to %d with no lease; %d results", before, calls.Load(), len(done))
		}
		lease.Store(time.Now().Add(time.Hour).UnixNano())
		testenv.Must(t, <-done)
	})
}

func TestTheLeaseIsCheckedAgainAfterWaitingForTheTap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end := time.Now().Add(time.Second)
		tap := NewTap(TapOptions{Ceiling: func() (float64, bool) { return 0, time.Now().Before(end) }})
		job := numbered(serve(t, func(r *request, out stream) error {
			t.Error("a call started after the lease")
			return accept(r, out)
		}), tap, 10)
		job.Deadline = func() time.Time { return end }
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := Write(ctx, job); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestCancelEndsEveryCallAndFreesTheTap(t *testing.T) {
	bothGates(t, func(t *testing.T, tap *Tap) {
		var open atomic.Int64
		table := serve(t, func(_ *request, out stream) error {
			open.Add(1)
			defer open.Add(-1)
			<-out.Context().Done()
			return nil
		})
		ctx, cancel := context.WithCancel(t.Context())
		start := time.Now()
		time.AfterFunc(time.Second, cancel)
		err := Write(ctx, numbered(table, tap, 1e9))
		synctest.Wait()
		if !errors.Is(err, context.Canceled) || time.Since(start) != time.Second || open.Load() != 0 {
			t.Errorf("got %v after %v, with %d calls open", err, time.Since(start), open.Load())
		}
		if tap != nil && !tap.memory.TryAcquire(maxBytesInFlight) {
			t.Error("the tap's memory was not all released")
		}
	})
}

func TestABufferIsNotReusedWhileGRPCHoldsIt(t *testing.T) {
	b := newBatch([]byte("header"))
	held := b.lend(0)
	b.free()
	if newBatch(nil) == b {
		t.Error("the pool handed out a batch on loan")
	}
	if held.Free(); b.lent.Load() != 0 {
		t.Error("freeing the buffer did not end the loan")
	}
}
