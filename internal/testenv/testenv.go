// Package testenv starts Pub/Sub, Bigtable and Cloud Storage emulators on
// loopback, for tests and benchmarks.
package testenv

import (
	"io"
	"net"
	"strings"
	"testing"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/bttest"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"github.com/fsouza/fake-gcs-server/fakestorage"
	"google.golang.org/grpc"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/local/queue"
	"github.com/jaguchi/jaguchi/internal/sim/simtable"
)

// Project is the project that Env's clients use.
const Project = "test-project"

// Env is a running set of emulators, with clients aimed at them.
type Env struct {
	*cloud.Clients
	PubSubServer  *pstest.Server
	StorageServer *fakestorage.Server
	t             testing.TB
}

// Start starts the emulators and stops them when the test ends. Options go to
// the Bigtable server, where interceptors can add faults. BigQuery points at a
// closed loopback port until the test sets its endpoints.
func Start(t testing.TB, bigtableOptions ...grpc.ServerOption) *Env {
	t.Helper()
	tables, err := bttest.NewServer("127.0.0.1:0", append(bigtableOptions, grpc.MaxRecvMsgSize(cloud.MaxMessageBytes))...)
	Must(t, err)
	t.Cleanup(tables.Close)
	pubsub, err := queue.Start()
	Must(t, err)
	t.Cleanup(func() { _ = pubsub.Close() })
	buckets, err := fakestorage.NewServerWithOptions(fakestorage.Options{Scheme: "http", Host: "127.0.0.1", Writer: io.Discard})
	Must(t, err)
	t.Cleanup(buckets.Stop)

	closed, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	Must(t, closed.Close())

	clients := &cloud.Clients{Project: Project, Endpoints: cloud.Endpoints{
		PubSub:          pubsub.Addr,
		Bigtable:        tables.Addr,
		Storage:         strings.TrimPrefix(buckets.URL(), "http://"),
		BigQuery:        closed.Addr().String(),
		BigQueryStorage: closed.Addr().String(),
	}}
	t.Cleanup(func() { _ = clients.Close() })
	return &Env{clients, pubsub.Server, buckets, t}
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// CreateBucket makes a versioned bucket.
func (e *Env) CreateBucket(name string) {
	e.StorageServer.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: name, VersioningEnabled: true})
}

// Upload stores an object in a bucket that exists, and describes it.
func (e *Env) Upload(url string, content []byte) blob.Object {
	e.t.Helper()
	ref, err := blob.ParseURL(url)
	Must(e.t, err)
	store, err := e.Store()
	Must(e.t, err)
	Must(e.t, store.Put(e.t.Context(), ref, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}))
	object, err := store.Stat(e.t.Context(), ref)
	Must(e.t, err)
	return object
}

// CreateQueue makes a topic and a subscription, both called name.
func (e *Env) CreateQueue(name string) {
	e.t.Helper()
	client, err := e.PubSub()
	Must(e.t, err)
	topic, err := client.TopicAdminClient.CreateTopic(e.t.Context(), &pubsubpb.Topic{Name: "projects/" + Project + "/topics/" + name})
	Must(e.t, err)
	_, err = client.SubscriptionAdminClient.CreateSubscription(e.t.Context(),
		&pubsubpb.Subscription{Name: "projects/" + Project + "/subscriptions/" + name, Topic: topic.Name})
	Must(e.t, err)
}

// CreateTable makes a table as simtable.Create does.
func (e *Env) CreateTable(instance, table string, families ...string) {
	e.t.Helper()
	Must(e.t, simtable.Create(e.t.Context(), e.Clients, instance, table, families...))
}

// Rows maps row keys to the newest value of each "family:qualifier".
type Rows map[string]map[string]string

// ReadTable returns all that a table holds.
func (e *Env) ReadTable(instance, table string) Rows {
	e.t.Helper()
	client, err := e.Bigtable(instance, "")
	Must(e.t, err)
	rows := Rows{}
	Must(e.t, client.Open(table).ReadRows(e.t.Context(), bigtable.InfiniteRange(""), func(row bigtable.Row) bool {
		values := map[string]string{}
		for _, items := range row {
			for _, item := range items {
				values[item.Column] = string(item.Value)
			}
		}
		rows[row.Key()] = values
		return true
	}, bigtable.RowFilter(bigtable.LatestNFilter(1))))
	return rows
}
