EXPORT DATA OPTIONS (
  format = 'CLOUD_BIGTABLE',
  uri = 'https://bigtable.googleapis.com/projects/acme-ads/instances/serving/appProfiles/batch-low/tables/users',
  overwrite = TRUE,
  auto_create_column_families = TRUE,
  bigtable_options = """{"columnFamilies": [{"familyId": "freq", "encoding": "TEXT"}]}"""
) AS
SELECT
  user_id AS rowkey,
  STRUCT(COUNT(*) AS impressions, COUNT(DISTINCT campaign) AS campaigns) AS freq,
  TIMESTAMP_TRUNC(MAX(seen_at), MILLISECOND) AS _CHANGE_TIMESTAMP
FROM upload
GROUP BY user_id;
