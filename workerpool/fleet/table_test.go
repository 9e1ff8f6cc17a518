package fleet_test

import (
	"bytes"
	"context"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/bttest"
	"go.uber.org/goleak"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/jaguchi/jaguchi/workerpool/fleet"
)

const (
	patience = 30 * time.Second
	// longLease never runs out or needs renewing within a test.
	longLease = time.Hour
	// shortLease is for members that are meant to expire.
	shortLease = time.Second
)

var errDown = status.Error(codes.Unavailable, "injected outage")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// emulator is a Bigtable on loopback with a table for pools.
type emulator struct {
	*bttest.Server
	clients []interface{ Close() error }
}

func newEmulator() *emulator {
	e := &emulator{Server: must(bttest.NewServer("127.0.0.1:0"))}
	ctx := context.Background()
	admin := must(bigtable.NewAdminClient(ctx, "test", "test", e.dial()...))
	e.clients = append(e.clients, admin)
	must(0, admin.CreateTable(ctx, "state"))
	must(0, admin.CreateColumnFamily(ctx, "state", fleet.Family))
	return e
}

func (e *emulator) dial(opts ...grpc.DialOption) []option.ClientOption {
	opts = append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	return []option.ClientOption{option.WithGRPCConn(must(grpc.NewClient("passthrough:///"+e.Addr, opts...))), option.WithoutAuthentication()}
}

func (e *emulator) open(table string, opts ...grpc.DialOption) *bigtable.Table {
	config := bigtable.ClientConfig{MetricsProvider: bigtable.NoopMetricsProvider{}, DisableDirectAccess: true, DisableSession: true}
	client := must(bigtable.NewClientWithConfig(context.Background(), "test", "test", config, e.dial(opts...)...))
	e.clients = append(e.clients, client)
	return client.Open(table)
}

func (e *emulator) close() {
	for _, client := range e.clients {
		_ = client.Close()
	}
	e.Close()
}

func testEmulator(t *testing.T) *emulator {
	t.Parallel()
	e := newEmulator()
	t.Cleanup(e.close)
	return e
}

// writeFault stands between a member and each of its writes. Send delivers it.
type writeFault func(send func() error) error

// node is a member on a connection of its own, which can be made to misbehave.
type node struct {
	*fleet.Pool
	down          atomic.Bool
	fault         atomic.Pointer[writeFault]
	reads, writes atomic.Int64
}

func (n *node) inject(f writeFault) { n.fault.Store(&f) }

func (n *node) write(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	n.writes.Add(1)
	if n.down.Load() {
		return errDown
	}
	if f := n.fault.Load(); f != nil {
		return (*f)(func() error { return invoke(context.WithoutCancel(ctx), method, request, reply, conn) })
	}
	return invoke(ctx, method, request, reply, conn, opts...)
}

func (n *node) read(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, stream grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	n.reads.Add(1)
	if n.down.Load() {
		return nil, errDown
	}
	return stream(ctx, desc, conn, method, opts...)
}

func (e *emulator) join(t testing.TB, opts fleet.Options) *node {
	t.Helper()
	if opts.Lease == 0 {
		opts.Lease = longLease
	}
	opts.Logger = slog.New(slog.DiscardHandler)
	n := &node{}
	var err error
	n.Pool, err = fleet.Join(t.Context(), e.open("state", grpc.WithUnaryInterceptor(n.write), grpc.WithStreamInterceptor(n.read)), opts)
	check(t, err)
	t.Cleanup(func() {
		n.down.Store(false)
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		check(t, n.Leave(ctx))
	})
	return n
}

// claim starts a claim, whose slot arrives on the result.
func (n *node) claim(t testing.TB, c fleet.Claim) <-chan *fleet.Slot {
	granted := make(chan *fleet.Slot, 1)
	go func() {
		if slot, err := n.Acquire(t.Context(), c); err == nil {
			granted <- slot
		}
	}()
	return granted
}

func (n *node) take(t testing.TB, c fleet.Claim) *fleet.Slot {
	t.Helper()
	return receive(t, n.claim(t, c))
}

// bid starts a claim and waits until the stored document shows it.
func (e *emulator) bid(t testing.TB, n *node, c fleet.Claim) <-chan *fleet.Slot {
	t.Helper()
	granted, table := n.claim(t, c), e.open("state")
	eventually(t, "the bid for "+c.Key, func() bool { return bytes.Contains(stored(t, table), []byte(`"key":"`+c.Key+`"`)) })
	return granted
}

// stored returns the default pool's document.
func stored(t testing.TB, table *bigtable.Table) []byte {
	row := must(table.ReadRow(t.Context(), "pool#default", bigtable.RowFilter(bigtable.ColumnFilter("document"))))
	return row[fleet.Family][0].Value
}

func receive[T any](t testing.TB, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatal("timed out")
	}
	return value
}

// stillWaiting gives a claim time to be wrongly granted.
func stillWaiting(t testing.TB, granted <-chan *fleet.Slot) {
	t.Helper()
	select {
	case <-granted:
		t.Fatal("got a slot too soon")
	case <-time.After(300 * time.Millisecond):
	}
}

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}
