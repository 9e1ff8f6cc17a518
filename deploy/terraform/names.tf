# Everything here follows from the variables alone, so that the chart's values
# can be evaluated and tested with no provider.

locals {
  topic        = coalesce(var.topic.name, "${var.name}-jobs")
  subscription = "${var.name}-jobs"
  state_table  = coalesce(var.state_table.name, "${replace(var.name, "-", "_")}_state")
  files_bucket = coalesce(var.files_bucket.name, "${var.project}-${var.name}-state")
  files_folder = var.name
  dataset      = "${replace(var.name, "-", "_")}_staging"
  location     = coalesce(try(var.bigquery.location, null), var.region)

  state_profile  = "${var.name}-state"
  load_profile   = "${var.name}-load"
  worker_account = "${var.name}-worker"

  config = merge(
    {
      project      = var.project
      subscription = local.subscription
      topic        = local.topic
      state = {
        instance    = var.bigtable.instance
        table       = local.state_table
        app_profile = local.state_profile
        files       = "gs://${local.files_bucket}/${local.files_folder}"
      }
    },
    var.bigquery == null ? {} : { bigquery = { location = local.location, dataset = local.dataset } },
  )

  helm_values = {
    config = local.config
    serviceAccount = {
      name        = try(var.kubernetes.service_account, "jaguchi")
      annotations = { "iam.gke.io/gcp-service-account" = "${local.worker_account}@${var.project}.iam.gserviceaccount.com" }
    }
  }
}
