locals {
  new_tables = merge(
    { for name, table in var.tables : name => table.create_families if length(table.create_families) > 0 },
    var.state_table.create ? { (local.state_table) = toset(["fleet", "ledger"]) } : {},
  )
  new_families = merge([
    for table, families in local.new_tables : { for family in families : "${table}:${family}" => { table = table, name = family } }
  ]...)
}

resource "google_bigtable_table" "this" {
  for_each = local.new_tables

  project             = google_project_service.api["bigtableadmin"].project
  instance_name       = var.bigtable.instance
  name                = each.key
  deletion_protection = "PROTECTED"

  dynamic "column_family" {
    for_each = each.value

    content {
      family = column_family.key
    }
  }
}

# A family keeps every version unless told otherwise.
resource "google_bigtable_gc_policy" "newest" {
  for_each = local.new_families

  project         = var.project
  instance_name   = var.bigtable.instance
  table           = google_bigtable_table.this[each.value.table].name
  column_family   = each.value.name
  gc_rules        = jsonencode({ rules = [{ max_version = 1 }] })
  deletion_policy = "ABANDON"
}

# Leases need conditional writes, and must be renewed however busy the cluster is.
resource "google_bigtable_app_profile" "state" {
  project         = google_project_service.api["bigtableadmin"].project
  instance        = var.bigtable.instance
  app_profile_id  = local.state_profile
  description     = "Jaguchi's ledger and slots"
  ignore_warnings = true

  single_cluster_routing {
    cluster_id                 = var.bigtable.cluster
    allow_transactional_writes = true
  }
  standard_isolation {
    priority = "PRIORITY_HIGH"
  }
}

# EXPORT DATA accepts only a single-cluster, low-priority profile.
resource "google_bigtable_app_profile" "load" {
  project         = google_project_service.api["bigtableadmin"].project
  instance        = var.bigtable.instance
  app_profile_id  = local.load_profile
  description     = "Jaguchi's loads, which give way to serving"
  ignore_warnings = true

  single_cluster_routing {
    cluster_id = var.bigtable.cluster
  }
  standard_isolation {
    priority = "PRIORITY_LOW"
  }
}
