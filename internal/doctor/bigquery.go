package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	bq "google.golang.org/api/bigquery/v2"
	reservation "google.golang.org/api/bigqueryreservation/v1"
	resources "google.golang.org/api/cloudresourcemanager/v3"

	"github.com/jaguchi/jaguchi/internal/config"
)

// within reports whether a place is the BigQuery location, or a region of that multi-region.
func within(place, location string) bool {
	place, location = strings.ToLower(place), strings.ToLower(location)
	switch {
	case place == location:
		return true
	case location == "us":
		return strings.HasPrefix(place, "us-")
	case location == "eu":
		// London and Zürich are outside the European Union.
		return strings.HasPrefix(place, "europe-") && place != "europe-west2" && place != "europe-west6"
	}
	return false
}

func (d doctor) bigQuery() []exam {
	if !d.uses(config.EngineBigQuery, config.EngineExport) {
		return nil
	}
	if d.local() {
		return []exam{func(_ context.Context, r *report) {
			r.subject = d.cfg.Project
			r.skip(errLocal, "BigQuery")
		}}
	}
	exams := []exam{d.queryPermissions}
	if d.cfg.BigQuery.Dataset != "" {
		exams = append(exams, d.dataset)
	}
	if d.uses(config.EngineExport) || d.cfg.BigQuery.Reservation != "" {
		exams = append(exams, d.reservation)
	}
	return exams
}

func (d doctor) testProject(ctx context.Context, project string) func([]string) ([]string, error) {
	return func(permissions []string) ([]string, error) {
		service, err := d.clients.BigQueryProjects()
		if err != nil {
			return nil, err
		}
		held, err := service.Projects.TestIamPermissions("projects/"+project, &resources.TestIamPermissionsRequest{Permissions: permissions}).Context(ctx).Do()
		if err != nil {
			return nil, err
		}
		return held.Permissions, nil
	}
}

func (d doctor) queryPermissions(ctx context.Context, r *report) {
	r.subject = d.cfg.Project
	bind, test := shell("gcloud", "projects", "add-iam-policy-binding", d.cfg.Project), d.testProject(ctx, d.cfg.Project)
	r.permissions(nil, grant{"roles/bigquery.jobUser", bind, []string{"bigquery.jobs.create"}}, test)
	if d.uses(config.EngineBigQuery) {
		r.permissions(nil, grant{"roles/bigquery.readSessionUser", bind, []string{"bigquery.readsessions.create"}}, test)
	}
}

// inherited reports a permission that may be granted on the resource itself,
// where it is not tested, and so is known only if held on the whole project.
func (d doctor) inherited(ctx context.Context, r *report, permission string) {
	switch held, err := d.testProject(ctx, d.cfg.Project)([]string{permission}); {
	case err != nil:
		r.skip(err, permission)
	case slices.Contains(held, permission):
		r.ok(permission, "")
	default:
		r.add(permission, StatusNotChecked, "not held on the whole project; a grant on this resource alone is not tested", "")
	}
}

func (d doctor) dataset(ctx context.Context, r *report) {
	want := d.cfg.BigQuery
	r.subject = want.Dataset
	var dataset *bq.Dataset
	service, err := d.clients.BigQuery()
	if err == nil {
		dataset, err = service.Datasets.Get(d.cfg.Project, want.Dataset).Context(ctx).Do()
	}
	r.exists("dataset", err, d.bq("mk", "--dataset", want.Dataset))
	if err != nil {
		r.skip(err, "dataset location")
	} else {
		r.expect("dataset location", strings.EqualFold(dataset.Location, want.Location), StatusFailed,
			fmt.Sprintf("it is in %s and queries run in %s; correct bigquery.location, or name a new dataset", dataset.Location, want.Location),
			d.bq("mk", "--dataset", want.Dataset+"_"+strings.ReplaceAll(want.Location, "-", "_")))
	}
	d.inherited(ctx, r, "bigquery.tables.create")
}

func (d doctor) reservation(ctx context.Context, r *report) {
	create := d.bq("mk", "--reservation", "--edition=ENTERPRISE", "--slots=0", "--autoscale_max_slots=100", "jaguchi") + " && " +
		d.bq("mk", "--reservation_assignment", "--reservation_id=jaguchi", "--job_type=QUERY", "--assignee_type=PROJECT", "--assignee_id="+d.cfg.Project)
	r.subject = d.cfg.Project
	service, err := d.clients.BigQueryReservations()
	if err != nil {
		r.skip(err, "reservation")
		return
	}
	name := d.cfg.BigQuery.Reservation
	if name != "" {
		r.subject = name
		d.inherited(ctx, r, "bigquery.reservations.use")
	} else {
		if name, err = d.assignedReservation(ctx, service); err != nil {
			r.skip(err, "reservation assignment", "reservation edition")
			return
		}
		r.expect("reservation assignment", name != "", StatusFailed,
			"EXPORT DATA needs a QUERY assignment to an Enterprise reservation; the fix moves all of the project's queries in this location to it", create)
		if name == "" {
			return
		}
		r.subject = name
	}

	found, err := service.Projects.Locations.Reservations.Get(name).Context(ctx).Do()
	r.exists("reservation", err, create)
	switch {
	case !d.uses(config.EngineExport):
	case err != nil:
		r.skip(err, "reservation edition")
	default:
		r.expect("reservation edition", found.Edition == "ENTERPRISE" || found.Edition == "ENTERPRISE_PLUS", StatusFailed,
			"EXPORT DATA needs Enterprise or Enterprise Plus, not "+found.Edition, create)
	}
}

// assignedReservation returns the reservation that the project's queries run
// on, or "" if they run on demand.
func (d doctor) assignedReservation(ctx context.Context, service *reservation.Service) (name string, err error) {
	search := service.Projects.Locations.SearchAllAssignments("projects/-/locations/" + d.cfg.BigQuery.Location).Query("assignee=projects/" + d.cfg.Project)
	err = search.Pages(ctx, func(page *reservation.SearchAllAssignmentsResponse) error {
		for _, assignment := range page.Assignments {
			// An assignment to "none" asks for on-demand pricing.
			if parent, _, _ := strings.Cut(assignment.Name, "/assignments/"); assignment.JobType == "QUERY" && !strings.HasSuffix(parent, "/none") {
				name = parent
			}
		}
		return nil
	})
	return name, err
}
