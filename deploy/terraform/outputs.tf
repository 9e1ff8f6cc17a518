output "helm_values" {
  description = "Values for the chart, as YAML. Add your pipelines and image in a second file."
  value       = yamlencode(local.helm_values)
}

output "config" {
  description = "The start of a jaguchi.yaml for the command line or another host, as YAML. Append your pipelines."
  value       = yamlencode(local.config)
}

output "load_app_profile" {
  description = "The app profile to name in each pipeline's to.app_profile."
  value       = google_bigtable_app_profile.load.app_profile_id
}

output "worker_service_account" {
  description = "The email of the workers' service account, for further grants or another host."
  value       = google_service_account.worker.email
}
