package main

import (
	"net"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"google.golang.org/grpc"
)

const deliveryInterval = 10 * time.Millisecond

// serveQueue starts Pub/Sub's emulator, and returns its address.
func serveQueue() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	emulator, front := &pstest.NewServerWithAddress("127.0.0.1:0").GServer, grpc.NewServer()
	pubsubpb.RegisterPublisherServer(front, emulator)
	pubsubpb.RegisterSubscriberServer(front, batching{emulator})
	go func() { _ = front.Serve(listener) }() // until the process ends
	return listener.Addr().String(), nil
}

// batching streams messages in batches, as Pub/Sub does. The emulator's own
// stream sends about a hundred a second, which is all that a burst would measure.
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
