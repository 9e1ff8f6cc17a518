resource "google_storage_bucket" "uploads" {
  for_each = { for name, bucket in var.upload_buckets : name => bucket if bucket.create }

  project                     = google_project_service.api["storage"].project
  name                        = each.key
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"

  # A job reads the generation that it was told of, which may be overwritten while it waits.
  versioning {
    enabled = true
  }

  # A replaced generation outlives any message about it.
  lifecycle_rule {
    action {
      type = "Delete"
    }
    condition {
      days_since_noncurrent_time = local.retention_days + 1
    }
  }
}

data "google_storage_bucket" "uploads" {
  for_each = { for name, bucket in var.upload_buckets : name => bucket if !bucket.create }

  name = each.key
}

resource "google_storage_bucket" "files" {
  count = var.files_bucket.create ? 1 : 0

  project                     = google_project_service.api["storage"].project
  name                        = local.files_bucket
  location                    = local.location
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"

  # snapshots/ has no rule: the next snapshot finds its deletes there, however late it comes.
  dynamic "lifecycle_rule" {
    for_each = { "staging/" = 14, "bad-rows/" = 30 }

    content {
      action {
        type = "Delete"
      }
      condition {
        age            = lifecycle_rule.value
        matches_prefix = ["${local.files_folder}/${lifecycle_rule.key}"]
      }
    }
  }
}

locals {
  upload_buckets = {
    for name, bucket in var.upload_buckets : name => {
      name     = bucket.create ? google_storage_bucket.uploads[name].name : name
      location = lower(bucket.create ? var.region : data.google_storage_bucket.uploads[name].location)
    }
  }
  files_bucket_name = var.files_bucket.create ? google_storage_bucket.files[0].name : local.files_bucket
}
