resource "google_project_service" "api" {
  for_each = toset(concat(
    ["bigtable", "bigtableadmin", "cloudresourcemanager", "iam", "iamcredentials", "monitoring", "pubsub", "storage"],
    var.trigger == "eventarc" ? ["eventarc", "workflowexecutions", "workflows"] : [],
    var.bigquery == null ? [] : ["bigquery", "bigqueryreservation", "bigquerystorage"],
  ))

  project            = var.project
  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false
}

data "google_project" "this" {
  project_id = var.project
}

# Reading this creates the agent, which a project does not have until it is asked for.
data "google_storage_project_service_account" "agent" {
  project = google_project_service.api["storage"].project
}
