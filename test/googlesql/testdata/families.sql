CREATE TEMP TABLE upload AS SELECT
  CAST(NULL AS BYTES) AS `rowkey`,
  CAST(NULL AS INT64) AS `cause`,
  CAST(NULL AS BOOL) AS `micros`,
  CAST(NULL AS STRUCT<s STRING, y BYTES>) AS `order`;

-- stage: into `test-project.staging.jaguchi_JOB_stage`
SELECT * FROM upload
;

-- check: the bad rows, into `test-project.staging.jaguchi_JOB_check`
WITH encoded AS (
  SELECT
    IFNULL(staged.`rowkey`, b'') AS rowkey,
    1772600767008000 AS micros,
    IFNULL(CAST(CAST(staged.`cause` AS STRING) AS BYTES), b'') AS c0,
    IFNULL(CAST(CAST(staged.`micros` AS STRING) AS BYTES), b'') AS c1,
    IFNULL(CAST(staged.`order`.`s` AS BYTES), b'') AS c2,
    IFNULL(staged.`order`.`y`, b'') AS c3
  FROM `test-project.staging.jaguchi_JOB_stage` AS staged
), measured AS (
  SELECT *, CASE
    WHEN rowkey = b'' THEN 'the key (column "rowkey") is empty'
    WHEN LENGTH(rowkey) > 4096 THEN CONCAT('the key has ', CAST(LENGTH(rowkey) AS STRING), ' bytes; the limit is 4096')
    WHEN LENGTH(c0) > 10485760 THEN CONCAT('column "cause" has ', CAST(LENGTH(c0) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c1) > 10485760 THEN CONCAT('column "micros" has ', CAST(LENGTH(c1) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c2) > 10485760 THEN CONCAT('column "order.s" has ', CAST(LENGTH(c2) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c3) > 10485760 THEN CONCAT('column "order.y" has ', CAST(LENGTH(c3) AS STRING), ' bytes; the limit for a cell is 10485760')
  END AS flaw
  FROM encoded
), checked AS (
  SELECT *, CASE
    WHEN flaw IS NOT NULL THEN flaw
    WHEN MIN(c0) OVER same != MAX(c0) OVER same THEN 'rows with this key give column "cause" different values'
    WHEN MIN(c1) OVER same != MAX(c1) OVER same THEN 'rows with this key give column "micros" different values'
    WHEN MIN(c2) OVER same != MAX(c2) OVER same THEN 'rows with this key give column "order.s" different values'
    WHEN MIN(c3) OVER same != MAX(c3) OVER same THEN 'rows with this key give column "order.y" different values'
  END AS cause
  FROM measured
  WINDOW same AS (PARTITION BY rowkey, DIV(micros, 1000), flaw)
)
SELECT SUBSTR(rowkey, 1, 4096) AS rowkey, cause FROM checked WHERE cause IS NOT NULL
;

-- export: if there are no bad rows
EXPORT DATA OPTIONS (
  format = 'CLOUD_BIGTABLE',
  uri = 'https://bigtable.googleapis.com/projects/test-project/instances/serving/appProfiles/batch/tables/users',
  overwrite = TRUE,
  bigtable_options = '{"columnFamilies":[{"familyId":"cause","encoding":"TEXT"},{"familyId":"micros","encoding":"TEXT"},{"familyId":"order","encoding":"TEXT","columns":[{"fieldName":"c2","qualifierString":"s"},{"fieldName":"c3","qualifierString":"y"}]}]}'
) AS
WITH encoded AS (
  SELECT
    IFNULL(staged.`rowkey`, b'') AS rowkey,
    1772600767008000 AS micros,
    IFNULL(CAST(CAST(staged.`cause` AS STRING) AS BYTES), b'') AS c0,
    IFNULL(CAST(CAST(staged.`micros` AS STRING) AS BYTES), b'') AS c1,
    IFNULL(CAST(staged.`order`.`s` AS BYTES), b'') AS c2,
    IFNULL(staged.`order`.`y`, b'') AS c3
  FROM `test-project.staging.jaguchi_JOB_stage` AS staged
)
SELECT
  rowkey,
  TIMESTAMP_MILLIS(DIV(micros, 1000)) AS _CHANGE_TIMESTAMP,
  c0 AS `cause`,
  c1 AS `micros`,
  STRUCT(c2, c3) AS `order`
FROM encoded
;

-- export: if there are some, within max_bad_rows
EXPORT DATA OPTIONS (
  format = 'CLOUD_BIGTABLE',
  uri = 'https://bigtable.googleapis.com/projects/test-project/instances/serving/appProfiles/batch/tables/users',
  overwrite = TRUE,
  bigtable_options = '{"columnFamilies":[{"familyId":"cause","encoding":"TEXT"},{"familyId":"micros","encoding":"TEXT"},{"familyId":"order","encoding":"TEXT","columns":[{"fieldName":"c2","qualifierString":"s"},{"fieldName":"c3","qualifierString":"y"}]}]}'
) AS
WITH encoded AS (
  SELECT
    IFNULL(staged.`rowkey`, b'') AS rowkey,
    1772600767008000 AS micros,
    IFNULL(CAST(CAST(staged.`cause` AS STRING) AS BYTES), b'') AS c0,
    IFNULL(CAST(CAST(staged.`micros` AS STRING) AS BYTES), b'') AS c1,
    IFNULL(CAST(staged.`order`.`s` AS BYTES), b'') AS c2,
    IFNULL(staged.`order`.`y`, b'') AS c3
  FROM `test-project.staging.jaguchi_JOB_stage` AS staged
), measured AS (
  SELECT *, CASE
    WHEN rowkey = b'' THEN 'the key (column "rowkey") is empty'
    WHEN LENGTH(rowkey) > 4096 THEN CONCAT('the key has ', CAST(LENGTH(rowkey) AS STRING), ' bytes; the limit is 4096')
    WHEN LENGTH(c0) > 10485760 THEN CONCAT('column "cause" has ', CAST(LENGTH(c0) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c1) > 10485760 THEN CONCAT('column "micros" has ', CAST(LENGTH(c1) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c2) > 10485760 THEN CONCAT('column "order.s" has ', CAST(LENGTH(c2) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c3) > 10485760 THEN CONCAT('column "order.y" has ', CAST(LENGTH(c3) AS STRING), ' bytes; the limit for a cell is 10485760')
  END AS flaw
  FROM encoded
), checked AS (
  SELECT *, CASE
    WHEN flaw IS NOT NULL THEN flaw
    WHEN MIN(c0) OVER same != MAX(c0) OVER same THEN 'rows with this key give column "cause" different values'
    WHEN MIN(c1) OVER same != MAX(c1) OVER same THEN 'rows with this key give column "micros" different values'
    WHEN MIN(c2) OVER same != MAX(c2) OVER same THEN 'rows with this key give column "order.s" different values'
    WHEN MIN(c3) OVER same != MAX(c3) OVER same THEN 'rows with this key give column "order.y" different values'
  END AS cause
  FROM measured
  WINDOW same AS (PARTITION BY rowkey, DIV(micros, 1000), flaw)
)
SELECT
  rowkey,
  TIMESTAMP_MILLIS(DIV(micros, 1000)) AS _CHANGE_TIMESTAMP,
  c0 AS `cause`,
  c1 AS `micros`,
  STRUCT(c2, c3) AS `order`
FROM checked WHERE checked.cause IS NULL
;
