package doctor_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/iam/apiv1/iampb"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	bq "google.golang.org/api/bigquery/v2"
	reservation "google.golang.org/api/bigqueryreservation/v1"
	gcs "google.golang.org/api/storage/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

const (
	topics        = "projects/" + testenv.Project + "/topics/"
	subscriptions = "projects/" + testenv.Project + "/subscriptions/"
	reservations  = "projects/admin/locations/asia-northeast1/reservations/"
	agent         = "serviceAccount:service-42@gcp-sa-pubsub.iam.gserviceaccount.com"

	settings = `
project: test-project
subscription: jobs
state: {instance: serving, app_profile: state, files: "gs://own/jaguchi"}
bigquery: {location: asia-northeast1, dataset: staging}
pipelines:
  profiles:
    match: gs://uploads/profiles/*.csv
    mode: snapshot
    to: {instance: serving, table: users, app_profile: load, family: profile}
  joined:
    match: gs://uploads/joined/*.csv
    engine: bigquery
    to: {instance: serving, table: users, app_profile: load, family: seg}
  segments:
    match: gs://uploads/segments/*.csv
    engine: export
    to: {instance: serving, table: users, app_profile: export, family: seg}
`
)

// A world describes a project. The emulators hold what they can, and the fakes
// here answer for the rest: IAM, profiles, clusters, bucket settings, BigQuery.
type world struct {
	iampb.UnimplementedIAMPolicyServer

	cfg           *config.Config
	topics        []string
	subscriptions map[string]*pubsubpb.Subscription
	agentRoles    map[string]string // by resource
	lacks         []string          // permissions
	tables        map[string]map[string]bigtable.GCPolicy
	profiles      map[string]*adminpb.AppProfile
	zones         map[string]string // by cluster
	buckets       map[string]*gcs.Bucket
	notifications []*gcs.Notification
	datasets      map[string]*bq.Dataset
	assignments   []*reservation.Assignment
	reservations  map[string]*reservation.Reservation

	// refuse, if it returns an error, is the answer to a read of Bigtable's settings.
	refuse func() error
	// restCalls counts calls to Cloud Storage and BigQuery; restStatus, if set, answers them.
	restCalls  atomic.Int64
	restStatus int
}

func singleCluster(transactions bool, priority adminpb.AppProfile_Priority) *adminpb.AppProfile {
	return &adminpb.AppProfile{
		RoutingPolicy: &adminpb.AppProfile_SingleClusterRouting_{SingleClusterRouting: &adminpb.AppProfile_SingleClusterRouting{ClusterId: "tokyo", AllowTransactionalWrites: transactions}},
		Isolation:     &adminpb.AppProfile_StandardIsolation_{StandardIsolation: &adminpb.AppProfile_StandardIsolation{Priority: priority}},
	}
}

func deleteRule(condition gcs.BucketLifecycleRuleCondition) *gcs.BucketLifecycleRule {
	return &gcs.BucketLifecycleRule{Action: &gcs.BucketLifecycleRuleAction{Type: "Delete"}, Condition: &condition}
}

// healthy returns a project as the Terraform module leaves it.
func healthy(t *testing.T) *world {
	cfg, err := config.Parse([]byte(settings), t.TempDir())
	testenv.Must(t, err)
	one := bigtable.MaxVersionsPolicy(1)
	return &world{
		cfg:    cfg,
		topics: []string{"jobs", "dead"},
		subscriptions: map[string]*pubsubpb.Subscription{
			"jobs": {
				Topic:            topics + "jobs",
				ExpirationPolicy: &pubsubpb.ExpirationPolicy{},
				RetryPolicy:      &pubsubpb.RetryPolicy{MinimumBackoff: durationpb.New(10 * time.Second)},
				DeadLetterPolicy: &pubsubpb.DeadLetterPolicy{DeadLetterTopic: topics + "dead", MaxDeliveryAttempts: 100},
			},
			"dead": {Topic: topics + "dead", ExpirationPolicy: &pubsubpb.ExpirationPolicy{}},
		},
		agentRoles: map[string]string{subscriptions + "jobs": "roles/pubsub.subscriber", topics + "dead": "roles/pubsub.publisher"},
		tables: map[string]map[string]bigtable.GCPolicy{
			"jaguchi_state": {"fleet": one, "ledger": one},
			"users":         {"profile": one, "seg": one, "unrelated": bigtable.NoGcPolicy()},
		},
		profiles: map[string]*adminpb.AppProfile{
			"default": singleCluster(false, adminpb.AppProfile_PRIORITY_HIGH),
			"state":   singleCluster(true, adminpb.AppProfile_PRIORITY_HIGH),
			"load":    singleCluster(false, adminpb.AppProfile_PRIORITY_LOW),
			"export":  singleCluster(false, adminpb.AppProfile_PRIORITY_LOW),
		},
		zones: map[string]string{"tokyo": "asia-northeast1-b"},
		buckets: map[string]*gcs.Bucket{
			"uploads": {Name: "uploads", Location: "US", Versioning: &gcs.BucketVersioning{Enabled: true}},
			"own": {Name: "own", Location: "ASIA-NORTHEAST1", Lifecycle: &gcs.BucketLifecycle{Rule: []*gcs.BucketLifecycleRule{
				deleteRule(gcs.BucketLifecycleRuleCondition{Age: new(int64(14)), MatchesPrefix: []string{"jaguchi/staging/"}}),
				deleteRule(gcs.BucketLifecycleRuleCondition{DaysSinceNoncurrentTime: 7}),
			}}},
		},
		notifications: []*gcs.Notification{{Id: "1", EventTypes: []string{"OBJECT_FINALIZE"}}},
		datasets:      map[string]*bq.Dataset{"staging": {Location: "asia-northeast1"}},
		assignments:   []*reservation.Assignment{{Name: reservations + "main/assignments/1", JobType: "QUERY"}},
		reservations:  map[string]*reservation.Reservation{"main": {Edition: "ENTERPRISE"}},
		refuse:        func() error { return nil },
	}
}

// start brings the world up, and returns clients aimed at it.
func (w *world) start(t *testing.T) *cloud.Clients {
	env := testenv.Start(t, grpc.UnaryInterceptor(w.bigtableAdmin))
	queue := pstest.NewServerWithCallback(0, func(s *grpc.Server) { iampb.RegisterIAMPolicyServer(s, w) })
	t.Cleanup(func() { _ = queue.Close() })
	rest := httptest.NewServer(w.rest())
	t.Cleanup(rest.Close)
	env.Endpoints.PubSub, env.Endpoints.Storage, env.Endpoints.BigQuery = queue.Addr, rest.URL, rest.URL

	for _, name := range w.topics {
		_, err := queue.GServer.CreateTopic(t.Context(), &pubsubpb.Topic{Name: topics + name})
		testenv.Must(t, err)
	}
	for name, sub := range w.subscriptions {
		sub.Name, sub.AckDeadlineSeconds = subscriptions+name, 10
		_, err := queue.GServer.CreateSubscription(t.Context(), sub)
		testenv.Must(t, err)
	}
	admin, err := env.BigtableAdmin("serving")
	testenv.Must(t, err)
	for name, rules := range w.tables {
		conf := &bigtable.TableConf{TableID: name, ColumnFamilies: map[string]bigtable.Family{}}
		for family, rule := range rules {
			conf.ColumnFamilies[family] = bigtable.Family{GCPolicy: rule}
		}
		testenv.Must(t, admin.CreateTableFromConf(t.Context(), conf))
	}
	return env.Clients
}

func (w *world) held(permissions []string) []string {
	return slices.DeleteFunc(permissions, func(p string) bool { return slices.Contains(w.lacks, p) })
}

func (w *world) TestIamPermissions(_ context.Context, req *iampb.TestIamPermissionsRequest) (*iampb.TestIamPermissionsResponse, error) {
	return &iampb.TestIamPermissionsResponse{Permissions: w.held(req.Permissions)}, nil
}

func (w *world) GetIamPolicy(_ context.Context, req *iampb.GetIamPolicyRequest) (*iampb.Policy, error) {
	return &iampb.Policy{Bindings: []*iampb.Binding{
		{Role: w.agentRoles[req.Resource], Members: []string{agent}},
		{Role: "roles/pubsub.subscriber", Members: []string{"serviceAccount:worker@test-project.iam.gserviceaccount.com"}},
	}}, nil
}

func (w *world) bigtableAdmin(ctx context.Context, req any, _ *grpc.UnaryServerInfo, emulator grpc.UnaryHandler) (any, error) {
	if _, creating := req.(*adminpb.CreateTableRequest); !creating {
		if err := w.refuse(); err != nil {
			return nil, err
		}
	}
	switch req := req.(type) {
	case *iampb.TestIamPermissionsRequest:
		return w.TestIamPermissions(ctx, req)
	case *adminpb.GetAppProfileRequest:
		if profile := w.profiles[path.Base(req.Name)]; profile != nil {
			return profile, nil
		}
		return nil, status.Error(codes.NotFound, "no such profile")
	case *adminpb.ListClustersRequest:
		var list adminpb.ListClustersResponse
		for name, zone := range w.zones {
			list.Clusters = append(list.Clusters, &adminpb.Cluster{Name: req.Parent + "/clusters/" + name, Location: "projects/p/locations/" + zone})
		}
		return &list, nil
	}
	return emulator(ctx, req)
}

// answer serves what find returns as JSON, or 404 for nil.
func answer[T any](find func(*http.Request) *T) http.HandlerFunc {
	return func(rw http.ResponseWriter, r *http.Request) {
		if found := find(r); found != nil {
			_ = json.NewEncoder(rw).Encode(found)
			return
		}
		http.NotFound(rw, r)
	}
}

func byName[T any](resources map[string]*T) http.HandlerFunc {
	return answer(func(r *http.Request) *T { return resources[r.PathValue("name")] })
}

func (w *world) rest() http.Handler {
	type permissions struct {
		Permissions []string `json:"permissions"`
	}
	mux := http.NewServeMux()
	mux.Handle("GET /storage/v1/b/{name}", byName(w.buckets))
	mux.Handle("GET /storage/v1/b/{name}/iam/testPermissions", answer(func(r *http.Request) *permissions {
		return &permissions{w.held(r.URL.Query()["permissions"])}
	}))
	mux.Handle("GET /storage/v1/b/uploads/notificationConfigs", answer(func(*http.Request) *gcs.Notifications {
		return &gcs.Notifications{Items: w.notifications}
	}))
	mux.Handle("GET /bigquery/v2/projects/test-project/datasets/{name}", byName(w.datasets))
	mux.Handle("GET /v1/"+reservations+"{name}", byName(w.reservations))
	mux.Handle("GET /v1/projects/-/locations/asia-northeast1:searchAllAssignments", answer(func(*http.Request) *reservation.SearchAllAssignmentsResponse {
		return &reservation.SearchAllAssignmentsResponse{Assignments: w.assignments}
	}))
	mux.Handle("POST /v3/projects/test-project:testIamPermissions", answer(func(r *http.Request) *permissions {
		var asked permissions
		_ = json.NewDecoder(r.Body).Decode(&asked)
		return &permissions{w.held(asked.Permissions)}
	}))
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.restCalls.Add(1)
		if w.restStatus != 0 {
			rw.WriteHeader(w.restStatus)
			return
		}
		mux.ServeHTTP(rw, r)
	})
}
