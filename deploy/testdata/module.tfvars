project        = "acme-ads"
region         = "asia-northeast1"
bigtable       = { instance = "serving", cluster = "serving-c1" }
upload_buckets = { acme-uploads = {} }
tables         = { users = {} }
bigquery       = { reservation_max_slots = 100 }
