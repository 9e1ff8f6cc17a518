package cloud

import (
	"context"

	reservation "google.golang.org/api/bigqueryreservation/v1"
	resources "google.golang.org/api/cloudresourcemanager/v3"
)

// BigQueryReservations returns the client for reservations and their assignments.
func (c *Clients) BigQueryReservations() (*reservation.Service, error) {
	return once(c, "BigQuery reservations", func(ctx context.Context) (*reservation.Service, error) {
		return reservation.NewService(ctx, httpOptions(c.Endpoints.BigQuery, "/")...)
	})
}

// BigQueryProjects returns the Resource Manager client. Its one use is to test
// BigQuery's project-wide permissions, so it follows BigQuery's endpoint.
func (c *Clients) BigQueryProjects() (*resources.Service, error) {
	return once(c, "Resource Manager", func(ctx context.Context) (*resources.Service, error) {
		return resources.NewService(ctx, httpOptions(c.Endpoints.BigQuery, "/")...)
	})
}
