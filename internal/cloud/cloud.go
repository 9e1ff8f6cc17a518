// Package cloud is the one place where Google's clients are built. Each is
// built on first use, so a command touches only the services that it needs.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"

	bqstorage "cloud.google.com/go/bigquery/storage/apiv1"
	"cloud.google.com/go/pubsub/v2"
	"cloud.google.com/go/storage"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/jaguchi/jaguchi/internal/blob"
)

// MaxMessageBytes is the gRPC message size that Google's own clients allow.
const MaxMessageBytes = 256 << 20

// storageAttempts ends, within about 15 s, retries that would otherwise go on
// for as long as Cloud Storage is down.
const storageAttempts = 5

// Endpoints redirects services to a host:port, in plain text and with no
// credentials looked up. An empty one means Google Cloud.
type Endpoints struct {
	PubSub          string `json:"pubsub"`
	Bigtable        string `json:"bigtable"`
	Storage         string `json:"storage"`
	BigQuery        string `json:"bigquery"`
	BigQueryStorage string `json:"bigquery_storage"`
}

func (e *Endpoints) variables() map[string]*string {
	return map[string]*string{
		"PUBSUB_EMULATOR_HOST":           &e.PubSub,
		"BIGTABLE_EMULATOR_HOST":         &e.Bigtable,
		"STORAGE_EMULATOR_HOST":          &e.Storage,
		"BIGQUERY_EMULATOR_HOST":         &e.BigQuery,
		"BIGQUERY_STORAGE_EMULATOR_HOST": &e.BigQueryStorage,
	}
}

// EndpointsFromEnv reads the *_EMULATOR_HOST variables.
func EndpointsFromEnv() Endpoints {
	var e Endpoints
	for name, host := range e.variables() {
		*host = os.Getenv(name)
	}
	return e
}

// Environ returns the variables that aim a child process at e.
func (e Endpoints) Environ() []string {
	var env []string
	for name, host := range e.variables() {
		env = append(env, name+"="+*host)
	}
	return env
}

// Clients builds and keeps the clients of one project. It is safe for
// concurrent use once its fields are set.
type Clients struct {
	Project   string
	Endpoints Endpoints
	// Buckets, if set, stands in for Cloud Storage.
	Buckets blob.Store

	mu      sync.Mutex
	built   map[string]any
	closers []io.Closer
}

// once returns the client called name, building it if need be. Clients outlive
// the call that first needs them, so they get a context of their own.
func once[T any](c *Clients, name string, build func(context.Context) (T, error)) (T, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if client, ok := c.built[name]; ok {
		return client.(T), nil
	}
	client, err := build(context.Background())
	if err != nil {
		return client, fmt.Errorf("connect to %s: %w", name, err)
	}
	if c.built == nil {
		c.built = map[string]any{}
	}
	c.built[name] = client
	if closer, ok := any(client).(io.Closer); ok {
		c.closers = append(c.closers, closer)
	}
	return client, nil
}

// Close closes every client that was built.
func (c *Clients) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, closer := range slices.Backward(c.closers) {
		errs = append(errs, closer.Close())
	}
	c.built, c.closers = nil, nil
	return errors.Join(errs...)
}

func dialEmulator(host string, extra ...grpc.DialOption) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+host, append(extra,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxMessageBytes), grpc.MaxCallSendMsgSize(MaxMessageBytes)),
	)...)
}

// viaGRPC builds a client for Google Cloud, or for the emulator at host.
func viaGRPC[T any](host string, build func(...option.ClientOption) (T, error)) (client T, err error) {
	if host == "" {
		return build()
	}
	conn, err := dialEmulator(host)
	if err != nil {
		return client, err
	}
	return build(option.WithGRPCConn(conn), option.WithoutAuthentication())
}

func httpOptions(host, path string) []option.ClientOption {
	if host == "" {
		return nil
	}
	if !strings.Contains(host, "://") {
		host = "http://" + host
	}
	return []option.ClientOption{option.WithEndpoint(host + path), option.WithoutAuthentication()}
}

// PubSub returns the Pub/Sub client.
func (c *Clients) PubSub() (*pubsub.Client, error) {
	return once(c, "Pub/Sub", func(ctx context.Context) (*pubsub.Client, error) {
		return viaGRPC(c.Endpoints.PubSub, func(opts ...option.ClientOption) (*pubsub.Client, error) {
			return pubsub.NewClient(ctx, c.Project, opts...)
		})
	})
}

// Storage returns the Cloud Storage client. Use Store for objects.
func (c *Clients) Storage() (*storage.Client, error) {
	return once(c, "Cloud Storage", func(ctx context.Context) (*storage.Client, error) {
		client, err := storage.NewClient(ctx, append(httpOptions(c.Endpoints.Storage, "/storage/v1/"), storage.WithJSONReads())...)
		if err == nil {
			client.SetRetry(storage.WithMaxAttempts(storageAttempts))
		}
		return client, err
	})
}

// Store returns the buckets.
func (c *Clients) Store() (blob.Store, error) {
	if c.Buckets != nil {
		return c.Buckets, nil
	}
	client, err := c.Storage()
	return blob.GCS{Client: client}, err
}

// BigQuery returns the generated REST client. Unlike the hand-written one it
// does not retry, so callers see rate limits for what they are.
func (c *Clients) BigQuery() (*bq.Service, error) {
	return once(c, "BigQuery", func(ctx context.Context) (*bq.Service, error) {
		return bq.NewService(ctx, httpOptions(c.Endpoints.BigQuery, "/bigquery/v2/")...)
	})
}

// BigQueryRead returns the Storage Read API client.
func (c *Clients) BigQueryRead() (*bqstorage.BigQueryReadClient, error) {
	return once(c, "the BigQuery Storage Read API", func(ctx context.Context) (*bqstorage.BigQueryReadClient, error) {
		return viaGRPC(c.Endpoints.BigQueryStorage, func(opts ...option.ClientOption) (*bqstorage.BigQueryReadClient, error) {
			return bqstorage.NewBigQueryReadClient(ctx, opts...)
		})
	})
}
