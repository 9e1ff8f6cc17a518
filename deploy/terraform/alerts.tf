locals {
  subscription_metric = "resource.type = \"pubsub_subscription\" AND resource.labels.subscription_id = \"%s\" AND metric.type = \"pubsub.googleapis.com/subscription/%s\""

  alerts = {
    backlog = {
      title     = "An upload has waited over ${var.alerts.max_backlog_hours} hours"
      filter    = format(local.subscription_metric, local.subscription, "oldest_unacked_message_age")
      aligner   = "ALIGN_MAX"
      threshold = var.alerts.max_backlog_hours * 3600
      advice    = "Run `jaguchi status`: look for a pause, a full pool or no live worker. Messages are kept for ${local.retention_days} days."
    }
    dead_letters = {
      title     = "Messages were dead-lettered"
      filter    = format(local.subscription_metric, google_pubsub_subscription.dead_letters.name, "num_undelivered_messages")
      aligner   = "ALIGN_MAX"
      threshold = 0
      advice    = "Look for each upload in `jaguchi jobs`, queue any that is missing with `jaguchi submit`, then acknowledge the messages."
    }
    workflow = {
      title     = "The workflow gave up on an upload"
      filter    = "resource.type = \"workflows.googleapis.com/Workflow\" AND resource.labels.workflow_id = \"${var.name}-enqueue\" AND metric.type = \"workflows.googleapis.com/finished_execution_count\" AND metric.labels.status = \"FAILED\""
      aligner   = "ALIGN_SUM"
      threshold = 0
      advice    = "The upload was not queued. Mend the error that the execution shows, then run `jaguchi submit` on the bucket."
    }
  }
}

resource "google_monitoring_alert_policy" "this" {
  for_each = toset(concat(["backlog", "dead_letters"], local.eventarc ? ["workflow"] : []))

  project               = google_project_service.api["monitoring"].project
  display_name          = "${var.name}: ${local.alerts[each.key].title}"
  combiner              = "OR"
  notification_channels = var.alerts.notification_channels

  conditions {
    display_name = local.alerts[each.key].title

    condition_threshold {
      filter          = local.alerts[each.key].filter
      comparison      = "COMPARISON_GT"
      threshold_value = local.alerts[each.key].threshold
      duration        = "0s"

      aggregations {
        alignment_period   = "300s"
        per_series_aligner = local.alerts[each.key].aligner
      }
    }
  }

  documentation {
    mime_type = "text/markdown"
    content   = local.alerts[each.key].advice
  }
}
