package workerpool_test

import (
	"context"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/jaguchi/jaguchi/workerpool"
)

const (
	topic        = "projects/test/topics/jobs"
	subscription = "projects/test/subscriptions/jobs"
	patience     = time.Minute
)

// queue is an emulated subscription on loopback.
type queue struct {
	server *pstest.Server
	front  *grpc.Server
	client *pubsub.Client

	counting sync.Mutex // server.Messages rewrites what it returned before
}

type delivery int

const (
	plain delivery = iota
	ordered
	batched
)

// batchingServer streams in batches, as Pub/Sub does. The emulator's own stream
// sends about one message every 10 ms, which would hide the client's speed.
type batchingServer struct{ *pstest.GServer }

func (s batchingServer) StreamingPull(stream pubsubpb.Subscriber_StreamingPullServer) error {
	for stream.Context().Err() == nil {
		batch, err := s.Pull(stream.Context(), &pubsubpb.PullRequest{Subscription: subscription})
		if err != nil {
			return err
		}
		if err := stream.Send(&pubsubpb.StreamingPullResponse{ReceivedMessages: batch.ReceivedMessages}); err != nil {
			return err
		}
	}
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newQueue starts a subscription that holds the messages "0" to "n-1".
func newQueue(n int, mode delivery) *queue {
	ctx := context.Background()
	server := pstest.NewServerWithAddress("127.0.0.1:0")
	front, listener := grpc.NewServer(), must(net.Listen("tcp", "127.0.0.1:0"))
	pubsubpb.RegisterPublisherServer(front, &server.GServer)
	if mode == batched {
		pubsubpb.RegisterSubscriberServer(front, batchingServer{&server.GServer})
	} else {
		pubsubpb.RegisterSubscriberServer(front, &server.GServer)
	}
	go func() { _ = front.Serve(listener) }()
	conn := must(grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))
	client := must(pubsub.NewClient(ctx, "test", option.WithGRPCConn(conn), option.WithoutAuthentication()))
	must(client.TopicAdminClient.CreateTopic(ctx, &pubsubpb.Topic{Name: topic}))
	must(client.SubscriptionAdminClient.CreateSubscription(ctx, &pubsubpb.Subscription{Name: subscription, Topic: topic, EnableMessageOrdering: mode == ordered}))
	request := &pubsubpb.PublishRequest{Topic: topic}
	for i := range n {
		request.Messages = append(request.Messages, &pubsubpb.PubsubMessage{Data: []byte(strconv.Itoa(i))})
	}
	must(server.GServer.Publish(ctx, request))
	return &queue{server: server, front: front, client: client}
}

func (q *queue) subscriber() *pubsub.Subscriber { return q.client.Subscriber(subscription) }

func (q *queue) close() {
	_ = q.client.Close()
	q.front.Stop()
	_ = q.server.Close()
}

func testQueue(t *testing.T, n int, mode delivery) *queue {
	t.Parallel()
	q := newQueue(n, mode)
	t.Cleanup(q.close)
	return q
}

// start runs a pool. The result shuts it down and checks that Run returned nil.
func (q *queue) start(t *testing.T, opts workerpool.Options, handler workerpool.Handler) (stop func()) {
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- workerpool.Run(ctx, q.subscriber(), handler, opts) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := receive(t, done); err != nil {
			t.Errorf("Run: %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// settled counts the messages that the server saw acked, and those it saw nacked.
func (q *queue) settled() (acked, nacked int) {
	q.counting.Lock()
	defer q.counting.Unlock()
	for _, m := range q.server.Messages() {
		acked += m.Acks
		for _, change := range m.Modacks {
			if change.AckDeadline == 0 {
				nacked++
				break
			}
		}
	}
	return acked, nacked
}

func (q *queue) awaitAcks(t *testing.T, n int) {
	t.Helper()
	eventually(t, "acks", func() bool { acked, _ := q.settled(); return acked == n })
}

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatal("timed out")
	}
	return value
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}
