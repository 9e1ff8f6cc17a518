package upload

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

// publishTimeout bounds the client's own retries.
const publishTimeout = 30 * time.Second

// Publish queues a message for a recorded job.
func Publish(ctx context.Context, clients *cloud.Clients, cfg *config.Config, job *ledger.Job) error {
	client, err := clients.PubSub()
	if err != nil {
		return err
	}
	ref := job.Ref()
	data, err := json.Marshal(request{
		Bucket:     ref.Bucket,
		Name:       ref.Name,
		Generation: json.Number(strconv.FormatInt(ref.Generation, 10)),
		Pipeline:   job.Pipeline,
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	_, err = client.TopicAdminClient.Publish(ctx, &pubsubpb.PublishRequest{
		Topic:    "projects/" + cfg.Project + "/topics/" + cfg.Topic,
		Messages: []*pubsubpb.PubsubMessage{{Data: data}},
	})
	if err != nil {
		return fmt.Errorf("publish to topic %s: %w", cfg.Topic, err)
	}
	return nil
}
