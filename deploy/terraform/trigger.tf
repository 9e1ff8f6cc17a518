locals {
  eventarc     = var.trigger == "eventarc"
  notification = var.trigger == "notification"
}

# trigger = "eventarc": bucket -> Eventarc -> workflow -> topic.

resource "google_service_account" "workflow" {
  count = local.eventarc ? 1 : 0

  project      = google_project_service.api["iam"].project
  account_id   = "${var.name}-workflow"
  display_name = "Publishes uploads as Jaguchi jobs"
}

resource "google_pubsub_topic_iam_member" "workflow" {
  count = local.eventarc ? 1 : 0

  project = var.project
  topic   = local.topic_id
  role    = "roles/pubsub.publisher"
  member  = google_service_account.workflow[0].member
}

resource "google_workflows_workflow" "enqueue" {
  count = local.eventarc ? 1 : 0

  project             = google_project_service.api["workflows"].project
  name                = "${var.name}-enqueue"
  region              = var.region
  service_account     = google_service_account.workflow[0].id
  source_contents     = file("${path.module}/workflow.yaml")
  user_env_vars       = { JOBS_TOPIC = local.topic_id }
  deletion_protection = false
}

resource "google_service_account" "trigger" {
  count = local.eventarc ? 1 : 0

  project      = google_project_service.api["iam"].project
  account_id   = "${var.name}-trigger"
  display_name = "Starts Jaguchi's workflow"
}

resource "google_project_iam_member" "trigger" {
  for_each = toset(local.eventarc ? ["roles/eventarc.eventReceiver", "roles/workflows.invoker"] : [])

  project = var.project
  role    = each.key
  member  = google_service_account.trigger[0].member
}

# Eventarc makes its own topic, so this grant cannot be narrower. Other
# triggers in the project rely on it too, and lose it if this is destroyed.
resource "google_project_iam_member" "storage_agent" {
  count = local.eventarc ? 1 : 0

  project = var.project
  role    = "roles/pubsub.publisher"
  member  = data.google_storage_project_service_account.agent.member
}

resource "google_eventarc_trigger" "uploads" {
  for_each = toset(local.eventarc ? keys(var.upload_buckets) : [])

  project = google_project_service.api["eventarc"].project
  # A bucket's name can be too long for a trigger's, or hold dots.
  name            = "${var.name}-${substr(sha256(each.key), 0, 12)}"
  location        = local.upload_buckets[each.key].location
  service_account = google_service_account.trigger[0].email

  matching_criteria {
    attribute = "type"
    value     = "google.cloud.storage.object.v1.finalized"
  }
  matching_criteria {
    attribute = "bucket"
    value     = local.upload_buckets[each.key].name
  }

  destination {
    workflow = google_workflows_workflow.enqueue[0].id
  }

  # A message published before the subscription exists is dropped.
  depends_on = [
    google_project_iam_member.storage_agent,
    google_project_iam_member.trigger,
    google_pubsub_subscription.jobs,
    google_pubsub_topic_iam_member.workflow,
  ]
}

# trigger = "notification": bucket -> topic.

resource "google_pubsub_topic_iam_member" "storage_agent" {
  count = local.notification ? 1 : 0

  project = var.project
  topic   = local.topic_id
  role    = "roles/pubsub.publisher"
  member  = data.google_storage_project_service_account.agent.member
}

resource "google_storage_notification" "uploads" {
  for_each = toset(local.notification ? keys(var.upload_buckets) : [])

  bucket         = local.upload_buckets[each.key].name
  topic          = local.topic_id
  event_types    = ["OBJECT_FINALIZE"]
  payload_format = "JSON_API_V1"

  depends_on = [google_pubsub_subscription.jobs, google_pubsub_topic_iam_member.storage_agent]
}
