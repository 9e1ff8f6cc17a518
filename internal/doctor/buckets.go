package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/storage"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/config"
)

// findBucket reports on a bucket and on the permissions needed there. The
// handle is nil only if err is not.
func (d doctor) findBucket(ctx context.Context, r *report, check, name, role string, permissions ...string) (*storage.BucketHandle, *storage.BucketAttrs, error) {
	r.subject = "gs://" + name
	if d.local() {
		r.add(check, StatusNotChecked, "a folder stands in for it in local mode", "")
		return nil, nil, errLocal
	}
	client, err := d.clients.Storage()
	if err != nil {
		r.skip(err, append([]string{check}, permissions...)...)
		return nil, nil, err
	}
	bucket := client.Bucket(name)
	attrs, err := bucket.Attrs(ctx)
	r.exists(check, err, d.createBucket(name))
	r.permissions(err, grant{role, d.gcloud("storage buckets add-iam-policy-binding", r.subject), permissions},
		func(permissions []string) ([]string, error) { return bucket.IAM().TestPermissions(ctx, permissions) })
	return bucket, attrs, err
}

func (d doctor) createBucket(name string) string {
	args := []string{"gs://" + name, "--uniform-bucket-level-access"}
	if location := d.cfg.BigQuery.Location; location != "" {
		args = append(args, "--location="+location)
	}
	return d.gcloud("storage buckets create", args...)
}

// uploadBuckets returns an exam for each bucket that a pipeline matches in.
func (d doctor) uploadBuckets() []exam {
	buckets := map[string]bool{}
	for _, p := range d.pipelines() {
		buckets[p.Match.Bucket()] = true
	}
	var exams []exam
	for _, name := range slices.Sorted(maps.Keys(buckets)) {
		exams = append(exams, func(ctx context.Context, r *report) { d.uploadBucket(ctx, r, name) })
	}
	return exams
}

func (d doctor) uploadBucket(ctx context.Context, r *report, name string) {
	bucket, attrs, err := d.findBucket(ctx, r, "upload bucket", name, "roles/storage.objectViewer", "storage.objects.get", "storage.objects.list")
	if err != nil {
		r.skip(err, "bucket versioning", "bucket notification")
		return
	}
	r.expect("bucket versioning", attrs.VersioningEnabled, StatusWarning,
		"an upload that is overwritten or deleted while it waits is gone, and its job fails",
		d.gcloud("storage buckets update", r.subject, "--versioning"))

	// An Eventarc trigger works through a notification too.
	notifications, err := bucket.Notifications(ctx)
	if err != nil {
		r.skip(err, "bucket notification")
		return
	}
	announced := slices.ContainsFunc(slices.Collect(maps.Values(notifications)), func(n *storage.Notification) bool {
		return len(n.EventTypes) == 0 || slices.Contains(n.EventTypes, storage.ObjectFinalizeEvent)
	})
	r.expect("bucket notification", announced, StatusWarning, "nothing announces its uploads, so only submit starts a job",
		d.gcloud("storage buckets notifications create", r.subject, "--topic="+d.topicName(), "--event-types="+storage.ObjectFinalizeEvent))
}

func (d doctor) stateFiles(ctx context.Context, r *report) {
	files, err := blob.ParseURL(d.cfg.State.Files)
	if err != nil {
		r.subject = "state.files"
		r.skip(err, "state bucket")
		return
	}
	_, attrs, err := d.findBucket(ctx, r, "state bucket", files.Bucket, "roles/storage.objectUser",
		"storage.objects.get", "storage.objects.list", "storage.objects.create", "storage.objects.delete")

	if slices.ContainsFunc(d.pipelines(), func(p *config.Pipeline) bool { return p.Mode == config.ModeSnapshot }) {
		snapshots := files.Join("snapshots/")
		if err != nil {
			r.skip(err, "snapshot lifetime")
		} else {
			r.expect("snapshot lifetime", !slices.ContainsFunc(attrs.Lifecycle.Rules, deletesLive(snapshots.Name)), StatusFailed,
				"a lifecycle rule deletes "+snapshots.URL()+", so vanished rows would stay in the table; the fix removes all of the bucket's rules",
				d.gcloud("storage buckets update", r.subject, "--clear-lifecycle"))
		}
	}
	if slices.ContainsFunc(d.pipelines(), func(p *config.Pipeline) bool {
		return p.Engine != config.EngineDuckDB && p.Input.Files != config.FilesNone
	}) {
		if err != nil {
			r.skip(err, "bucket location")
		} else {
			d.stagingLocation(r, attrs)
		}
	}
}

// deletesLive tells whether a rule can delete live objects under prefix.
func deletesLive(prefix string) func(storage.LifecycleRule) bool {
	return func(rule storage.LifecycleRule) bool {
		c := rule.Condition
		noncurrent := c.Liveness == storage.Archived || c.NumNewerVersions > 0 || c.DaysSinceNoncurrentTime > 0 || !c.NoncurrentTimeBefore.IsZero()
		overlaps := func(p string) bool { return strings.HasPrefix(prefix, p) || strings.HasPrefix(p, prefix) }
		return rule.Action.Type == storage.DeleteAction && !noncurrent &&
			(len(c.MatchesPrefix) == 0 || slices.ContainsFunc(c.MatchesPrefix, overlaps))
	}
}

func (d doctor) stagingLocation(r *report, attrs *storage.BucketAttrs) {
	const check = "bucket location"
	places := []string{attrs.Location}
	if attrs.CustomPlacementConfig != nil {
		places = append(places, attrs.CustomPlacementConfig.DataLocations...)
	}
	near := slices.ContainsFunc(places, func(place string) bool { return within(place, d.cfg.BigQuery.Location) })
	if !near && attrs.LocationType == "dual-region" && attrs.CustomPlacementConfig == nil {
		r.add(check, StatusNotChecked, "dual-region "+attrs.Location+" must include "+d.cfg.BigQuery.Location, "")
		return
	}
	r.expect(check, near, StatusFailed,
		fmt.Sprintf("BigQuery in %s cannot read files staged in %s; move state.files to a bucket there", d.cfg.BigQuery.Location, attrs.Location),
		d.createBucket(attrs.Name+"-"+strings.ToLower(d.cfg.BigQuery.Location)))
}
