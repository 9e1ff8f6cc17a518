package doctor

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"

	"github.com/jaguchi/jaguchi/internal/config"
)

const (
	highPriority = "--priority=PRIORITY_HIGH"
	lowPriority  = "--priority=PRIORITY_LOW"
	transactions = "--transactional-writes"
	// defaultProfile comes with each instance. Applications tend to serve through
	// it, so a fix never changes it.
	defaultProfile = "default"
)

// A profile is an app profile, as far as it could be fetched.
type profile struct {
	*adminpb.AppProfile
	instance, name string
	// spare is the name for a new profile to take the default's place.
	spare string
}

func (d doctor) fetchProfile(ctx context.Context, r *report, instance, name, spare string) (profile, error) {
	p := profile{instance: instance, name: cmp.Or(name, defaultProfile), spare: spare}
	r.subject = instance + "/" + p.name
	admin, err := d.clients.BigtableInstances()
	if err == nil {
		p.AppProfile, err = admin.GetAppProfile(ctx, instance, p.name)
	}
	return p, err
}

func (p profile) cluster() string { return p.GetSingleClusterRouting().GetClusterId() }

func (p profile) low() bool {
	return p.GetStandardIsolation().GetPriority() == adminpb.AppProfile_PRIORITY_LOW
}

// advise adds the step that a command cannot take.
func (p profile) advise(problem string) string {
	if p.name == defaultProfile {
		return problem + "; create a profile and set app_profile to " + p.spare
	}
	return problem
}

// mendProfile returns the command that routes p to one cluster and sets flags.
// With no cluster given it keeps p's own, or takes the instance's first.
func (d doctor) mendProfile(p profile, cluster string, flags ...string) string {
	verb, name := "update", p.name
	if p.name == defaultProfile {
		verb, name = "create", p.spare
	} else if p.AppProfile == nil {
		verb = "create"
	}
	route := `"$(` + d.gcloud("bigtable clusters list", "--instances="+p.instance, "--limit=1", "--format=value(name.basename())") + `)"`
	if cluster = cmp.Or(cluster, p.cluster()); cluster != "" {
		route = shell(cluster)
	}
	return d.gcloud("bigtable app-profiles "+verb, append([]string{name, "--instance=" + p.instance}, flags...)...) + " --route-to=" + route
}

func (d doctor) findStateProfile(ctx context.Context, r *report) (profile, error) {
	p, err := d.fetchProfile(ctx, r, d.cfg.State.Instance, d.cfg.State.AppProfile, "jaguchi-state")
	fix := d.mendProfile(p, "", transactions, highPriority)
	r.exists("state profile", err, fix)
	if err != nil {
		r.skip(err, "state transactions")
		return p, err
	}
	r.expect("state transactions", p.GetSingleClusterRouting().GetAllowTransactionalWrites(), StatusFailed,
		p.advise("slots and the ledger need single-cluster routing with transactional writes"), fix)
	return p, nil
}

func (d doctor) stateProfile(ctx context.Context, r *report) {
	p, err := d.findStateProfile(ctx, r)
	if err != nil {
		r.skip(err, "state priority")
		return
	}
	r.expect("state priority", !p.low(), StatusWarning,
		p.advise("at low priority, leases can lapse while the cluster is busy"), d.mendProfile(p, "", transactions, highPriority))
}

// loadProfiles returns an exam for each app profile that a pipeline writes through.
func (d doctor) loadProfiles() []exam {
	type key struct{ instance, name string }
	var exams []exam
	exports := map[key]bool{}
	for _, p := range d.pipelines() {
		if p.OwnStatement && (p.To.Instance == "" || p.To.AppProfile == "") {
			exams = append(exams, ownAffair(p, "load profile"))
			continue
		}
		k := key{p.To.Instance, cmp.Or(p.To.AppProfile, defaultProfile)}
		if _, seen := exports[k]; !seen {
			exams = append(exams, func(ctx context.Context, r *report) { d.loadProfile(ctx, r, k.instance, k.name, exports[k]) })
		}
		exports[k] = exports[k] || p.Engine == config.EngineExport
	}
	return exams
}

func (d doctor) loadProfile(ctx context.Context, r *report, instance, name string, export bool) {
	p, err := d.fetchProfile(ctx, r, instance, name, "jaguchi-load")
	fix := d.mendProfile(p, "", lowPriority)
	r.exists("load profile", err, fix)
	severity, priority, routing := StatusWarning,
		"loads compete with serving at its own priority", "Bigtable sends flow-control hints only with single-cluster routing"
	if export {
		severity, priority, routing = StatusFailed, "EXPORT DATA needs low priority", "EXPORT DATA needs single-cluster routing"
	}
	if err != nil {
		r.skip(err, "load priority", "load routing")
	} else {
		r.expect("load priority", p.low(), severity, p.advise(priority), fix)
		r.expect("load routing", p.cluster() != "", severity, p.advise(routing), fix)
	}
	if export {
		d.exportLocation(ctx, r, p)
	}
}

func (d doctor) exportLocation(ctx context.Context, r *report, p profile) {
	const check = "cluster location"
	if p.cluster() == "" {
		r.add(check, StatusNotChecked, "the profile's cluster is not known", "")
		return
	}
	admin, err := d.clients.BigtableInstances()
	if err != nil {
		r.skip(err, check)
		return
	}
	clusters, err := admin.Clusters(ctx, p.instance)
	if err != nil {
		r.skip(err, check)
		return
	}
	region, nearby := "", ""
	for _, cluster := range clusters {
		in := cluster.Zone[:max(0, strings.LastIndex(cluster.Zone, "-"))]
		if cluster.Name == p.cluster() {
			region = in
		}
		if within(in, d.cfg.BigQuery.Location) {
			nearby = cluster.Name
		}
	}
	problem := fmt.Sprintf("EXPORT DATA runs in %s and cannot reach cluster %s in %s", d.cfg.BigQuery.Location, p.cluster(), region)
	fix := d.mendProfile(p, nearby, lowPriority)
	if nearby == "" {
		problem += "; create a dataset there and name it under bigquery"
		fix = shell("bq", "--project_id="+d.cfg.Project, "--location="+region, "mk", "--dataset", d.cfg.BigQuery.Dataset+"_"+strings.ReplaceAll(region, "-", "_"))
	}
	r.expect(check, within(region, d.cfg.BigQuery.Location), StatusFailed, problem, fix)
}
