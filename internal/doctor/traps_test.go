package doctor_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	gcs "google.golang.org/api/storage/v1"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/jaguchi/jaguchi/internal/doctor"
)

// A trap is one change to a healthy world, and the one complaint that it must draw.
type trap struct {
	set  func(*world)
	want string // status: check (subject)
	fix  string // part of the command
	// fatal says that a worker must refuse to start.
	fatal bool
}

func pubsubTraps() map[string]trap {
	days := func(n time.Duration) *durationpb.Duration { return durationpb.New(n * 24 * time.Hour) }
	return map[string]trap{
		"no subscription": {func(w *world) { delete(w.subscriptions, "jobs") },
			"failed: subscription (jobs)", "subscriptions create jobs --topic=jobs --expiration-period=never", true},
		"another topic": {func(w *world) { w.cfg.Topic = "dead" },
			"failed: subscription topic (jobs)", "--topic=dead", false},
		"default expiry": {func(w *world) { w.subscriptions["jobs"].ExpirationPolicy = nil },
			"warning: subscription expiry (jobs)", "update jobs --expiration-period=never", false},
		"stated expiry": {func(w *world) { w.subscriptions["jobs"].ExpirationPolicy.Ttl = days(31) },
			"warning: subscription expiry (jobs)", "update jobs --expiration-period=never", false},
		"short retention": {func(w *world) { w.subscriptions["jobs"].MessageRetentionDuration = days(1) },
			"warning: message retention (jobs)", "--message-retention-duration=31d", false},
		"no retry policy": {func(w *world) { w.subscriptions["jobs"].RetryPolicy = nil },
			"warning: retry policy (jobs)", "--min-retry-delay=10s", false},
		"push": {func(w *world) {
			w.subscriptions["jobs"].PushConfig = &pubsubpb.PushConfig{PushEndpoint: "https://example.invalid"}
		},
			"failed: subscription delivery (jobs)", "modify-push-config jobs", false},
		"filter": {func(w *world) { w.subscriptions["jobs"].Filter = `attributes.eventType = "OBJECT_FINALIZE"` },
			"warning: subscription filter (jobs)", "subscriptions create", false},
		"few attempts": {func(w *world) { w.subscriptions["jobs"].DeadLetterPolicy.MaxDeliveryAttempts = 5 },
			"warning: delivery attempts (jobs)", "--max-delivery-attempts=100", false},
		"agent cannot subscribe": {func(w *world) { delete(w.agentRoles, subscriptions+"jobs") },
			"warning: dead-letter grant (jobs)", "subscriptions add-iam-policy-binding " + subscriptions + "jobs --role=roles/pubsub.subscriber", false},
		"agent cannot publish": {func(w *world) { w.agentRoles[topics+"dead"] = "roles/pubsub.viewer" },
			"warning: dead-letter grant (dead)", "topics add-iam-policy-binding " + topics + "dead --role=roles/pubsub.publisher", false},
		"dead letters are not kept": {func(w *world) { delete(w.subscriptions, "dead") },
			"failed: dead-letter subscription (dead)", "subscriptions create dead --topic=" + topics + "dead", false},
		"dead letters expire": {func(w *world) { w.subscriptions["dead"].ExpirationPolicy = nil },
			"warning: dead-letter expiry (dead)", "dead --expiration-period=never", false},
	}
}

func bigtableTraps() map[string]trap {
	anyCluster := &adminpb.AppProfile_MultiClusterRoutingUseAny_{MultiClusterRoutingUseAny: &adminpb.AppProfile_MultiClusterRoutingUseAny{}}
	high, low := adminpb.AppProfile_PRIORITY_HIGH, adminpb.AppProfile_PRIORITY_LOW
	return map[string]trap{
		"no state table": {func(w *world) { delete(w.tables, "jaguchi_state") },
			"failed: state table (serving/jaguchi_state)", "jaguchi setup", true},
		"no state family": {func(w *world) { delete(w.tables["jaguchi_state"], "ledger") },
			"failed: column family (serving/jaguchi_state:ledger)", "jaguchi setup", true},
		"state keeps every version": {func(w *world) { w.tables["jaguchi_state"]["fleet"] = bigtable.NoGcPolicy() },
			"warning: garbage collection (serving/jaguchi_state:fleet)", "setgcpolicy jaguchi_state fleet maxversions=1", false},
		"state ages out": {func(w *world) {
			w.tables["jaguchi_state"]["ledger"] = bigtable.UnionPolicy(bigtable.MaxVersionsPolicy(1), bigtable.MaxAgePolicy(time.Hour))
			w.tables["jaguchi_state"]["fleet"] = bigtable.IntersectionPolicy(bigtable.MaxVersionsPolicy(1), bigtable.MaxAgePolicy(time.Hour))
		}, "failed: garbage collection (serving/jaguchi_state:ledger)", "setgcpolicy jaguchi_state ledger maxversions=1", false},
		"no state profile": {func(w *world) { delete(w.profiles, "state") },
			"failed: state profile (serving/state)", "app-profiles create state --instance=serving --transactional-writes", true},
		"no transactions": {func(w *world) { w.profiles["state"] = singleCluster(false, high) },
			"failed: state transactions (serving/state)", "--route-to=tokyo", true},
		"state on any cluster": {func(w *world) { w.profiles["state"].RoutingPolicy = anyCluster },
			"failed: state transactions (serving/state)", `--route-to="$(gcloud bigtable clusters list`, true},
		"state on the default profile": {func(w *world) { w.cfg.State.AppProfile = "" },
			"failed: state transactions (serving/default)", "app-profiles create jaguchi-state", true},
		"state at low priority": {func(w *world) { w.profiles["state"] = singleCluster(true, low) },
			"warning: state priority (serving/state)", "--priority=PRIORITY_HIGH", false},
		"no table": {func(w *world) { delete(w.tables, "users") },
			"failed: table (serving/users)", "createtable users", false},
		"no family": {func(w *world) { delete(w.tables["users"], "seg") },
			"failed: column family (serving/users:seg)", "createfamily users seg:maxversions=1", false},
		"every version": {func(w *world) { w.tables["users"]["seg"] = bigtable.NoGcPolicy() },
			"warning: garbage collection (serving/users:seg)", "setgcpolicy users seg maxversions=1", false},
		"every version, where the query names families": {func(w *world) { w.cfg.Pipelines["joined"].To.Family = "" },
			"warning: garbage collection (serving/users:unrelated)", "setgcpolicy users unrelated", false},
		"no load profile": {func(w *world) { delete(w.profiles, "load") },
			"failed: load profile (serving/load)", "app-profiles create load --instance=serving --priority=PRIORITY_LOW", false},
		"loads at high priority": {func(w *world) { w.profiles["load"] = singleCluster(false, high) },
			"warning: load priority (serving/load)", "app-profiles update load --instance=serving --priority=PRIORITY_LOW", false},
		"loads on the default profile": {func(w *world) { w.cfg.Pipelines["profiles"].To.AppProfile = "" },
			"warning: load priority (serving/default)", "app-profiles create jaguchi-load", false},
		"loads on any cluster": {func(w *world) { w.profiles["load"].RoutingPolicy = anyCluster },
			"warning: load routing (serving/load)", "--route-to=", false},
		"exports at high priority": {func(w *world) { w.profiles["export"].Isolation = nil },
			"failed: load priority (serving/export)", "--priority=PRIORITY_LOW", false},
		"exports on any cluster": {func(w *world) { w.profiles["export"].RoutingPolicy = anyCluster },
			"failed: load routing (serving/export)", "--route-to=", false},
		"exports to the far cluster": {func(w *world) { w.zones = map[string]string{"tokyo": "asia-northeast2-a", "near": "asia-northeast1-a"} },
			"failed: cluster location (serving/export)", "--route-to=near", false},
		"no cluster near": {func(w *world) { w.zones["tokyo"] = "us-east1-b" },
			"failed: cluster location (serving/export)", "--location=us-east1 mk --dataset", false},
	}
}

func storageAndBigQueryTraps() map[string]trap {
	expire := func(prefixes ...string) func(*world) {
		return func(w *world) {
			w.buckets["own"].Lifecycle.Rule[0] = deleteRule(gcs.BucketLifecycleRuleCondition{Age: new(int64(30)), MatchesPrefix: prefixes})
		}
	}
	return map[string]trap{
		"no upload bucket": {func(w *world) { delete(w.buckets, "uploads") },
			"failed: upload bucket (gs://uploads)", "buckets create gs://uploads", false},
		"no versioning": {func(w *world) { w.buckets["uploads"].Versioning = nil },
			"warning: bucket versioning (gs://uploads)", "update gs://uploads --versioning", false},
		"no trigger": {func(w *world) { w.notifications[0].EventTypes = []string{"OBJECT_DELETE"} },
			"warning: bucket notification (gs://uploads)", "notifications create gs://uploads --topic=" + topics + "jobs", false},
		"no state bucket": {func(w *world) { delete(w.buckets, "own") },
			"failed: state bucket (gs://own)", "buckets create gs://own", false},
		"everything expires": {expire(), "failed: snapshot lifetime (gs://own)", "--clear-lifecycle", false},
		"own files expire":   {expire("jaguchi/"), "failed: snapshot lifetime (gs://own)", "--clear-lifecycle", false},
		"far state bucket": {func(w *world) { w.buckets["own"].Location = "US" },
			"failed: bucket location (gs://own)", "--location=asia-northeast1", false},
		"no dataset": {func(w *world) { clear(w.datasets) },
			"failed: dataset (staging)", "--location=asia-northeast1 mk --dataset staging", false},
		"far dataset": {func(w *world) { w.datasets["staging"].Location = "US" },
			"failed: dataset location (staging)", "mk --dataset", false},
		"no assignment": {func(w *world) { w.assignments = nil },
			"failed: reservation assignment (test-project)", "--edition=ENTERPRISE", false},
		"assigned for loads only": {func(w *world) { w.assignments[0].JobType = "PIPELINE" },
			"failed: reservation assignment (test-project)", "--job_type=QUERY", false},
		"assigned to on-demand": {func(w *world) { w.assignments[0].Name = reservations + "none/assignments/1" },
			"failed: reservation assignment (test-project)", "--job_type=QUERY", false},
		"standard edition": {func(w *world) { w.reservations["main"].Edition = "STANDARD" },
			"failed: reservation edition (" + reservations + "main)", "--edition=ENTERPRISE", false},
		"no such reservation": {func(w *world) { w.cfg.BigQuery.Reservation = reservations + "typo" },
			"failed: reservation (" + reservations + "typo)", "mk --reservation", false},
	}
}

func permissionTraps() map[string]trap {
	traps := map[string]trap{}
	for _, p := range []struct{ permission, subject, role string }{
		{"pubsub.subscriptions.consume", "jobs", "pubsub.subscriber"},
		{"pubsub.topics.publish", "jobs", "pubsub.publisher"},
		{"bigtable.tables.checkAndMutateRow", "serving/jaguchi_state", "bigtable.user"},
		{"storage.objects.delete", "gs://own", "storage.objectUser"},
		{"bigquery.jobs.create", "test-project", "bigquery.jobUser"},
		{"bigquery.readsessions.create", "test-project", "bigquery.readSessionUser"},
	} {
		traps[p.permission] = trap{func(w *world) { w.lacks = []string{p.permission} },
			fmt.Sprintf("failed: %s (%s)", p.permission, p.subject), "--role=roles/" + p.role, false}
	}
	return traps
}

func TestEachTrapIsCaught(t *testing.T) {
	for _, traps := range []map[string]trap{pubsubTraps(), bigtableTraps(), storageAndBigQueryTraps(), permissionTraps()} {
		for name, trap := range traps {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				w := healthy(t)
				trap.set(w)
				clients := w.start(t)

				got := having(doctor.Run(t.Context(), w.cfg, clients), doctor.StatusWarning, doctor.StatusFailed)
				if len(got) != 1 || line(got[0]) != trap.want || got[0].Detail == "" || !strings.Contains(got[0].Fix, trap.fix) {
					t.Fatalf("got %+v\nwant only %q, fixed by %q", got, trap.want, trap.fix)
				}
				err := doctor.Preflight(t.Context(), w.cfg, clients)
				if (err != nil) != trap.fatal || trap.fatal && !strings.Contains(err.Error(), got[0].Fix) {
					t.Errorf("Preflight = %v, want fatal = %t, with the fix", err, trap.fatal)
				}
			})
		}
	}
}
