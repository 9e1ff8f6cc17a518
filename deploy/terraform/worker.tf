# The worker's identity and all that it may do. The viewer and legacyBucketReader
# roles show settings, not data; the start-up checks and `jaguchi doctor` use them.

resource "google_service_account" "worker" {
  project      = google_project_service.api["iam"].project
  account_id   = local.worker_account
  display_name = "Jaguchi's workers"
}

resource "google_service_account_iam_member" "workload_identity" {
  count = var.kubernetes == null ? 0 : 1

  service_account_id = google_service_account.worker.name
  role               = "roles/iam.workloadIdentityUser"
  member             = "serviceAccount:${coalesce(var.kubernetes.project, var.project)}.svc.id.goog[${var.kubernetes.namespace}/${var.kubernetes.service_account}]"
}

resource "google_pubsub_subscription_iam_member" "worker" {
  for_each = toset(["roles/pubsub.subscriber", "roles/pubsub.viewer"])

  project      = var.project
  subscription = google_pubsub_subscription.jobs.name
  role         = each.key
  member       = google_service_account.worker.member
}

# The sweep republishes unfinished jobs.
resource "google_pubsub_topic_iam_member" "worker" {
  for_each = toset(["roles/pubsub.publisher", "roles/pubsub.viewer"])

  project = var.project
  topic   = local.topic_id
  role    = each.key
  member  = google_service_account.worker.member
}

resource "google_storage_bucket_iam_member" "worker_uploads" {
  for_each = {
    for pair in setproduct(keys(var.upload_buckets), ["roles/storage.objectViewer", "roles/storage.legacyBucketReader"]) :
    join(" ", pair) => { bucket = pair[0], role = pair[1] }
  }

  bucket = local.upload_buckets[each.value.bucket].name
  role   = each.value.role
  member = google_service_account.worker.member
}

resource "google_storage_bucket_iam_member" "worker_files" {
  for_each = toset(["roles/storage.objectUser", "roles/storage.legacyBucketReader"])

  bucket = local.files_bucket_name
  role   = each.key
  member = google_service_account.worker.member
}

resource "google_bigtable_table_iam_member" "worker" {
  for_each = setunion(keys(var.tables), [local.state_table])

  project       = var.project
  instance_name = var.bigtable.instance
  table         = each.key
  role          = "roles/bigtable.user"
  member        = google_service_account.worker.member

  depends_on = [google_bigtable_table.this]
}

resource "google_bigtable_instance_iam_member" "worker" {
  project  = google_project_service.api["bigtableadmin"].project
  instance = var.bigtable.instance
  role     = "roles/bigtable.viewer"
  member   = google_service_account.worker.member
}

# BigQuery grants these on a project only.
resource "google_project_iam_member" "worker" {
  for_each = toset(local.bigquery ? ["roles/bigquery.jobUser", "roles/bigquery.readSessionUser"] : [])

  project = var.project
  role    = each.key
  member  = google_service_account.worker.member
}

resource "google_bigquery_dataset_iam_member" "worker_staging" {
  count = local.bigquery ? 1 : 0

  project    = var.project
  dataset_id = google_bigquery_dataset.staging[0].dataset_id
  role       = "roles/bigquery.dataEditor"
  member     = google_service_account.worker.member
}

# Unlike dataset_iam_member, this leaves a dataset's authorized views in place.
resource "google_bigquery_dataset_access" "worker_sources" {
  for_each = try(var.bigquery.source_datasets, toset([]))

  project       = var.project
  dataset_id    = each.key
  role          = "READER"
  user_by_email = google_service_account.worker.email
}
