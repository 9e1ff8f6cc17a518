variable "project" {
  description = "The ID of the project that holds the Bigtable instance and everything made here."
  type        = string
}

variable "region" {
  description = "The region of the Bigtable cluster. New buckets, the workflow and the dataset go there."
  type        = string
}

variable "name" {
  description = "The prefix of the names that the module chooses."
  type        = string
  default     = "jaguchi"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,19}[a-z0-9]$", var.name))
    error_message = "The name must be 2 to 21 lower-case letters, digits or hyphens, to fit in a service account's ID."
  }
}

variable "bigtable" {
  description = "An existing instance, and the cluster that both app profiles route to."
  type        = object({ instance = string, cluster = string })
}

variable "tables" {
  description = "The tables that pipelines write, by name. One with create_families is created; any other must exist."
  type        = map(object({ create_families = optional(set(string), []) }))
}

variable "upload_buckets" {
  description = "The buckets that files are uploaded to, by name. Set create = false for one that exists."
  type        = map(object({ create = optional(bool, true) }))
}

variable "files_bucket" {
  description = "The bucket for Jaguchi's own files; by default PROJECT-NAME-state. One that exists keeps its lifecycle rules."
  type        = object({ name = optional(string), create = optional(bool, true) })
  default     = {}

  validation {
    condition     = !contains(keys(var.upload_buckets), coalesce(var.files_bucket.name, "${var.project}-${var.name}-state"))
    error_message = "The files bucket must not be an upload bucket, where each of Jaguchi's own files would be announced as an upload."
  }
}

variable "topic" {
  description = "The topic of jobs; by default NAME-jobs. Set create = false for one that exists."
  type        = object({ name = optional(string), create = optional(bool, true) })
  default     = {}
}

variable "state_table" {
  description = "The table of the ledger and slots; by default NAME_state. Set create = false for one that `jaguchi setup` made."
  type        = object({ name = optional(string), create = optional(bool, true) })
  default     = {}
}

variable "trigger" {
  description = "How an upload reaches the topic: eventarc (through a workflow), notification (directly), or none (you publish)."
  type        = string
  default     = "eventarc"

  validation {
    condition     = contains(["eventarc", "notification", "none"], var.trigger)
    error_message = "The trigger must be eventarc, notification or none."
  }
}

variable "bigquery" {
  description = <<-EOT
    Set, if only to {}, for the bigquery and export engines. source_datasets are the project's datasets that
    pipelines read. reservation_max_slots creates the Enterprise reservation that the export engine needs, and
    assigns ALL of the project's queries in the location to it.
  EOT
  type = object({
    location              = optional(string)
    source_datasets       = optional(set(string), [])
    reservation_max_slots = optional(number)
  })
  default = null
}

variable "kubernetes" {
  description = "Where the chart is installed, for Workload Identity; project is the cluster's. Null for another host."
  type = object({
    project         = optional(string)
    namespace       = optional(string, "jaguchi")
    service_account = optional(string, "jaguchi")
  })
  default = {}
}

variable "alerts" {
  description = "Cloud Monitoring channels to notify, and how long a message may wait before they are."
  type = object({
    notification_channels = optional(list(string), [])
    max_backlog_hours     = optional(number, 6)
  })
  default = {}
}
