CREATE TEMP TABLE upload AS SELECT
  CAST(NULL AS STRING) AS `rowkey`;

-- @segment = 'a'
-- stage: into `test-project.staging.jaguchi_JOB_stage`
SELECT * FROM upload
;

-- export
CREATE TEMP TABLE upload AS SELECT * FROM `test-project.staging.jaguchi_JOB_stage`; EXPORT DATA OPTIONS (format = "CLOUD_BIGTABLE", uri = "https://bigtable.googleapis.com/projects/p/instances/serving/appProfiles/batch/tables/users", overwrite = true) AS (SELECT rowkey, @segment AS f FROM upload); -- done
