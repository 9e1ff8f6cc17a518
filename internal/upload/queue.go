package upload

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

const (
	// publishTimeout bounds the client's own retries.
	publishTimeout = 30 * time.Second
	// messagesPerPublish is Pub/Sub's limit.
	messagesPerPublish = 1000
)

// Publish queues a message for each recorded job.
func Publish(ctx context.Context, clients *cloud.Clients, cfg *config.Config, jobs ...*ledger.Job) error {
	client, err := clients.PubSub()
	if err != nil {
		return err
	}
	for some := range slices.Chunk(jobs, messagesPerPublish) {
		publish := &pubsubpb.PublishRequest{Topic: "projects/" + cfg.Project + "/topics/" + cfg.Topic}
		for _, job := range some {
			data, err := json.Marshal(requestFor(job))
			if err != nil {
				return err
			}
			publish.Messages = append(publish.Messages, &pubsubpb.PubsubMessage{Data: data})
		}
		ctx, cancel := context.WithTimeout(ctx, publishTimeout)
		_, err := client.TopicAdminClient.Publish(ctx, publish)
		if cancel(); err != nil {
			return fmt.Errorf("publish to topic %s: %w", cfg.Topic, err)
		}
	}
	return nil
}

func requestFor(job *ledger.Job) request {
	ref := job.Ref()
	return request{Bucket: ref.Bucket, Name: ref.Name, Generation: json.Number(strconv.FormatInt(ref.Generation, 10)), Pipeline: job.Pipeline}
}
