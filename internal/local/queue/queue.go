// Package queue serves Google's Pub/Sub emulator on loopback, with deliveries
// in batches as Pub/Sub makes them. The emulator's own stream sends about a
// hundred messages a second, which would be all that a burst ever waited for.
package queue

import (
	"fmt"
	"net"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"google.golang.org/grpc"
)

const deliveryInterval = 10 * time.Millisecond

// Server is a running emulator.
type Server struct {
	*pstest.Server
	// Addr is the host:port for clients.
	Addr  string
	front *grpc.Server
}

// Start starts an emulator that has no topics.
func Start() (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start the Pub/Sub emulator: %w", err)
	}
	s := &Server{pstest.NewServerWithAddress("127.0.0.1:0"), listener.Addr().String(), grpc.NewServer()}
	pubsubpb.RegisterPublisherServer(s.front, &s.GServer)
	pubsubpb.RegisterSubscriberServer(s.front, batching{&s.GServer})
	go func() { _ = s.front.Serve(listener) }() // until Close
	return s, nil
}

// Close stops the emulator, which forgets its messages.
func (s *Server) Close() error {
	s.front.Stop()
	return s.Server.Close()
}

type batching struct{ *pstest.GServer }

func (b batching) StreamingPull(stream pubsubpb.Subscriber_StreamingPullServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	// Clients acknowledge by other calls, so each later request is a ping.
	pings := make(chan struct{}, 1)
	go func() {
		for _, err := stream.Recv(); err == nil; _, err = stream.Recv() {
			select {
			case pings <- struct{}{}:
			default:
			}
		}
	}()
	pull := &pubsubpb.PullRequest{Subscription: first.Subscription, ReturnImmediately: true} // or the emulator naps for 500 ms
	for err == nil {
		select {
		case <-stream.Context().Done():
			return nil
		case <-pings:
			err = stream.Send(&pubsubpb.StreamingPullResponse{})
		case <-time.After(deliveryInterval):
			var batch *pubsubpb.PullResponse
			if batch, err = b.Pull(stream.Context(), pull); len(batch.GetReceivedMessages()) > 0 {
				err = stream.Send(&pubsubpb.StreamingPullResponse{ReceivedMessages: batch.ReceivedMessages})
			}
		}
	}
	return err
}
