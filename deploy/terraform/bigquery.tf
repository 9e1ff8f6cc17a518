locals {
  bigquery  = var.bigquery != null
  max_slots = try(var.bigquery.reservation_max_slots, null)
}

resource "google_bigquery_dataset" "staging" {
  count = local.bigquery ? 1 : 0

  project     = google_project_service.api["bigquery"].project
  dataset_id  = local.dataset
  location    = local.location
  description = "Results of Jaguchi's queries, on their way to Bigtable"

  default_table_expiration_ms = 14 * 86400 * 1000
  delete_contents_on_destroy  = true
}

# With no baseline, slots are billed only as queries scale them up.
resource "google_bigquery_reservation" "export" {
  count = local.max_slots == null ? 0 : 1

  project       = google_project_service.api["bigqueryreservation"].project
  name          = var.name
  location      = local.location
  edition       = "ENTERPRISE"
  slot_capacity = 0

  autoscale {
    max_slots = local.max_slots
  }
}

resource "google_bigquery_reservation_assignment" "queries" {
  count = local.max_slots == null ? 0 : 1

  project     = var.project
  location    = local.location
  reservation = google_bigquery_reservation.export[0].id
  assignee    = "projects/${var.project}"
  job_type    = "QUERY"
}
