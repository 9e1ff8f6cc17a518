# One upload bucket and one new table, on a Bigtable instance that exists.

variable "project" {
  type = string
}

variable "region" {
  description = "The region of the Bigtable cluster."
  type        = string
}

variable "instance" {
  description = "The Bigtable instance."
  type        = string
}

variable "cluster" {
  description = "The Bigtable cluster that takes the writes."
  type        = string
}

module "jaguchi" {
  source = "./.."

  project        = var.project
  region         = var.region
  bigtable       = { instance = var.instance, cluster = var.cluster }
  upload_buckets = { "${var.project}-uploads" = {} }
  tables         = { users = { create_families = ["profile"] } }
}

locals {
  pipelines = {
    profiles = {
      match = "gs://${var.project}-uploads/profiles/**/*.csv"
      key   = "user_id"
      to = {
        instance    = var.instance
        table       = "users"
        family      = "profile"
        app_profile = module.jaguchi.load_app_profile
      }
    }
  }
}

output "helm_values" {
  value = module.jaguchi.helm_values
}

output "pipeline_values" {
  description = "A first pipeline, as values for the chart."
  value       = yamlencode({ config = { pipelines = local.pipelines } })
}

output "config" {
  description = "The same settings as one jaguchi.yaml, for the command line."
  value       = "${module.jaguchi.config}${yamlencode({ pipelines = local.pipelines })}"
}

output "worker_service_account" {
  value = module.jaguchi.worker_service_account
}
