package main

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"strings"

	"cloud.google.com/go/pubsub/v2"

	"github.com/jaguchi/jaguchi/internal/baseline"
	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/upload"
)

// runBaseline is the process that Jaguchi is compared with: the talk's pattern
// around the plain loader.
func runBaseline(ctx context.Context) error {
	clients := &cloud.Clients{Project: project, Endpoints: cloud.EndpointsFromEnv()}
	defer clients.Close()
	client, err := clients.PubSub()
	if err != nil {
		return err
	}
	subscriber := client.Subscriber(queueName)
	subscriber.ReceiveSettings.MaxOutstandingMessages = 3
	announce := func(message string) { _ = json.NewEncoder(os.Stderr).Encode(event{Message: message, Level: levelInfo}) }
	announce(logStarted)
	return subscriber.Receive(ctx, func(ctx context.Context, message *pubsub.Message) {
		if err := loadPlainly(ctx, clients, message); err != nil {
			log.Fatal(err) // a retry would spoil the measurement
		}
		message.Ack()
		announce(logDone)
	})
}

func loadPlainly(ctx context.Context, clients *cloud.Clients, message *pubsub.Message) error {
	uploaded, err := upload.Parse(message.Data, message.Attributes)
	if err != nil {
		return err
	}
	store, err := clients.Store()
	if err != nil {
		return err
	}
	tables, err := clients.Bigtable(instance, "")
	if err != nil {
		return err
	}
	object, err := store.Open(ctx, uploaded.Object.Ref)
	if err != nil {
		return err
	}
	defer object.Close()
	var text io.Reader = bufio.NewReaderSize(object, 64<<10) // or it would pay a system call for each 4 KiB
	if strings.HasSuffix(uploaded.Object.Name, ".gz") {
		if text, err = gzip.NewReader(text); err != nil {
			return err
		}
	}
	_, err = baseline.Load(ctx, tables.Open(table), family, text)
	return err
}
