locals {
  # Pub/Sub's maximum. A message stays unacknowledged until its jobs end.
  retention_days = 31
  retention      = "${local.retention_days * 86400}s"

  topic_id     = var.topic.create ? google_pubsub_topic.jobs[0].id : "projects/${var.project}/topics/${local.topic}"
  pubsub_agent = "serviceAccount:service-${data.google_project.this.number}@gcp-sa-pubsub.iam.gserviceaccount.com"
}

resource "google_pubsub_topic" "jobs" {
  count = var.topic.create ? 1 : 0

  project = google_project_service.api["pubsub"].project
  name    = local.topic
}

resource "google_pubsub_subscription" "jobs" {
  project                    = var.project
  name                       = local.subscription
  topic                      = local.topic_id
  ack_deadline_seconds       = 30
  message_retention_duration = local.retention

  # Without this, Pub/Sub deletes a subscription after 31 idle days.
  expiration_policy {
    ttl = ""
  }

  # A deploy hands a message back once, so it returns soon. A pipeline's excess
  # is handed back again and again, and the long delay makes its attempts last.
  retry_policy {
    minimum_backoff = "10s"
    maximum_backoff = "600s"
  }

  # Only a backstop: failed jobs are kept in the ledger.
  dead_letter_policy {
    dead_letter_topic     = google_pubsub_topic.dead_letters.id
    max_delivery_attempts = 100
  }
}

resource "google_pubsub_topic" "dead_letters" {
  project = google_project_service.api["pubsub"].project
  name    = "${var.name}-dead-letters"
}

resource "google_pubsub_subscription" "dead_letters" {
  project                    = var.project
  name                       = "${var.name}-dead-letters"
  topic                      = google_pubsub_topic.dead_letters.id
  message_retention_duration = local.retention

  expiration_policy {
    ttl = ""
  }
}

# Pub/Sub forwards dead letters as its own service agent, and silently does not without both grants.
resource "google_pubsub_topic_iam_member" "dead_letters" {
  project = var.project
  topic   = google_pubsub_topic.dead_letters.name
  role    = "roles/pubsub.publisher"
  member  = local.pubsub_agent
}

resource "google_pubsub_subscription_iam_member" "dead_letters" {
  project      = var.project
  subscription = google_pubsub_subscription.jobs.name
  role         = "roles/pubsub.subscriber"
  member       = local.pubsub_agent
}
