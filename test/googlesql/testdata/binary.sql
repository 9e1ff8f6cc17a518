CREATE TEMP TABLE upload AS SELECT
  CAST(NULL AS STRING) AS `rowkey`,
  CAST(NULL AS TIMESTAMP) AS `_CHANGE_TIMESTAMP`,
  CAST(NULL AS STRING) AS `s`,
  CAST(NULL AS BYTES) AS `y`,
  CAST(NULL AS INT64) AS `i`,
  CAST(NULL AS BOOL) AS `b`,
  CAST(NULL AS TIMESTAMP) AS `t`,
  CAST(NULL AS DATE) AS `d`,
  CAST(NULL AS NUMERIC) AS `n`,
  CAST(NULL AS BIGNUMERIC) AS `bn`;

-- stage: into `test-project.staging.jaguchi_JOB_stage`
SELECT * FROM upload
;

-- check: the bad rows, into `test-project.staging.jaguchi_JOB_check`
WITH encoded AS (
  SELECT
    IFNULL(CAST(staged.`rowkey` AS BYTES), b'') AS rowkey,
    IFNULL(UNIX_MICROS(staged.`_CHANGE_TIMESTAMP`), 1772600767008000) AS micros,
    IFNULL(CAST(staged.`s` AS BYTES), b'') AS c0,
    IFNULL(staged.`y`, b'') AS c1,
    IFNULL(FROM_HEX(FORMAT('%08x%08x', (staged.`i` >> 32) & 0xFFFFFFFF, staged.`i` & 0xFFFFFFFF)), b'') AS c2,
    IFNULL(CASE staged.`b` WHEN TRUE THEN b'\x01' WHEN FALSE THEN b'\x00' END, b'') AS c3,
    IFNULL(CAST(REGEXP_REPLACE(FORMAT_TIMESTAMP('%E4Y-%m-%dT%H:%M:%E6SZ', staged.`t`, 'UTC'), r'\.?0+Z$', 'Z') AS BYTES), b'') AS c4,
    IFNULL(CAST(CAST(staged.`d` AS STRING) AS BYTES), b'') AS c5,
    IFNULL(CAST(REGEXP_REPLACE(CAST(staged.`n` AS STRING), r'(\.\d*[1-9])0+$|\.0+$', r'\1') AS BYTES), b'') AS c6,
    IFNULL(CAST(REGEXP_REPLACE(CAST(staged.`bn` AS STRING), r'(\.\d*[1-9])0+$|\.0+$', r'\1') AS BYTES), b'') AS c7
  FROM `test-project.staging.jaguchi_JOB_stage` AS staged
), measured AS (
  SELECT *, CASE
    WHEN rowkey = b'' THEN 'the key (column "rowkey") is empty'
    WHEN LENGTH(rowkey) > 4096 THEN CONCAT('the key has ', CAST(LENGTH(rowkey) AS STRING), ' bytes; the limit is 4096')
    WHEN micros < 0 THEN '_CHANGE_TIMESTAMP is not between 1970 and 9999'
    WHEN micros < @oldest_micros THEN CONCAT('the timestamp ', REGEXP_REPLACE(FORMAT_TIMESTAMP('%E4Y-%m-%dT%H:%M:%E6SZ', TIMESTAMP_MICROS(micros), 'UTC'), r'\.?0+Z$', 'Z'), ' is past the family\'s maximum age of 0s')
    WHEN LENGTH(c0) > 10485760 THEN CONCAT('column "s" has ', CAST(LENGTH(c0) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c1) > 10485760 THEN CONCAT('column "y" has ', CAST(LENGTH(c1) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c2) > 10485760 THEN CONCAT('column "i" has ', CAST(LENGTH(c2) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c3) > 10485760 THEN CONCAT('column "b" has ', CAST(LENGTH(c3) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c4) > 10485760 THEN CONCAT('column "t" has ', CAST(LENGTH(c4) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c5) > 10485760 THEN CONCAT('column "d" has ', CAST(LENGTH(c5) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c6) > 10485760 THEN CONCAT('column "n" has ', CAST(LENGTH(c6) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c7) > 10485760 THEN CONCAT('column "bn" has ', CAST(LENGTH(c7) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN (((LENGTH(rowkey) + LENGTH(c0)) + (LENGTH(c1) + LENGTH(c2))) + ((LENGTH(c3) + LENGTH(c4)) + (LENGTH(c5) + (LENGTH(c6) + LENGTH(c7))))) > 67108864 THEN CONCAT('the row has ', CAST((((LENGTH(rowkey) + LENGTH(c0)) + (LENGTH(c1) + LENGTH(c2))) + ((LENGTH(c3) + LENGTH(c4)) + (LENGTH(c5) + (LENGTH(c6) + LENGTH(c7))))) AS STRING), ' bytes; the limit is 67108864')
  END AS flaw
  FROM encoded
), checked AS (
  SELECT *, CASE
    WHEN flaw IS NOT NULL THEN flaw
    WHEN MIN(c0) OVER same != MAX(c0) OVER same THEN 'rows with this key give column "s" different values'
    WHEN MIN(c1) OVER same != MAX(c1) OVER same THEN 'rows with this key give column "y" different values'
    WHEN MIN(c2) OVER same != MAX(c2) OVER same THEN 'rows with this key give column "i" different values'
    WHEN MIN(c3) OVER same != MAX(c3) OVER same THEN 'rows with this key give column "b" different values'
    WHEN MIN(c4) OVER same != MAX(c4) OVER same THEN 'rows with this key give column "t" different values'
    WHEN MIN(c5) OVER same != MAX(c5) OVER same THEN 'rows with this key give column "d" different values'
    WHEN MIN(c6) OVER same != MAX(c6) OVER same THEN 'rows with this key give column "n" different values'
    WHEN MIN(c7) OVER same != MAX(c7) OVER same THEN 'rows with this key give column "bn" different values'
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
  bigtable_options = '{"columnFamilies":[{"familyId":"f","encoding":"BINARY","columns":[{"fieldName":"c0","qualifierString":"s"},{"fieldName":"c1","qualifierString":"y"},{"fieldName":"c2","qualifierString":"i"},{"fieldName":"c3","qualifierString":"b"},{"fieldName":"c4","qualifierString":"t"},{"fieldName":"c5","qualifierString":"d"},{"fieldName":"c6","qualifierString":"n"},{"fieldName":"c7","qualifierString":"bn"}]}]}'
) AS
WITH encoded AS (
  SELECT
    IFNULL(CAST(staged.`rowkey` AS BYTES), b'') AS rowkey,
    IFNULL(UNIX_MICROS(staged.`_CHANGE_TIMESTAMP`), 1772600767008000) AS micros,
    IFNULL(CAST(staged.`s` AS BYTES), b'') AS c0,
    IFNULL(staged.`y`, b'') AS c1,
    IFNULL(FROM_HEX(FORMAT('%08x%08x', (staged.`i` >> 32) & 0xFFFFFFFF, staged.`i` & 0xFFFFFFFF)), b'') AS c2,
    IFNULL(CASE staged.`b` WHEN TRUE THEN b'\x01' WHEN FALSE THEN b'\x00' END, b'') AS c3,
    IFNULL(CAST(REGEXP_REPLACE(FORMAT_TIMESTAMP('%E4Y-%m-%dT%H:%M:%E6SZ', staged.`t`, 'UTC'), r'\.?0+Z$', 'Z') AS BYTES), b'') AS c4,
    IFNULL(CAST(CAST(staged.`d` AS STRING) AS BYTES), b'') AS c5,
    IFNULL(CAST(REGEXP_REPLACE(CAST(staged.`n` AS STRING), r'(\.\d*[1-9])0+$|\.0+$', r'\1') AS BYTES), b'') AS c6,
    IFNULL(CAST(REGEXP_REPLACE(CAST(staged.`bn` AS STRING), r'(\.\d*[1-9])0+$|\.0+$', r'\1') AS BYTES), b'') AS c7
  FROM `test-project.staging.jaguchi_JOB_stage` AS staged
)
SELECT
  rowkey,
  TIMESTAMP_MILLIS(DIV(micros, 1000)) AS _CHANGE_TIMESTAMP,
  STRUCT(c0, c1, c2, c3, c4, c5, c6, c7) AS `f`
FROM encoded
;

-- export: if there are some, within max_bad_rows
EXPORT DATA OPTIONS (
  format = 'CLOUD_BIGTABLE',
  uri = 'https://bigtable.googleapis.com/projects/test-project/instances/serving/appProfiles/batch/tables/users',
  overwrite = TRUE,
  bigtable_options = '{"columnFamilies":[{"familyId":"f","encoding":"BINARY","columns":[{"fieldName":"c0","qualifierString":"s"},{"fieldName":"c1","qualifierString":"y"},{"fieldName":"c2","qualifierString":"i"},{"fieldName":"c3","qualifierString":"b"},{"fieldName":"c4","qualifierString":"t"},{"fieldName":"c5","qualifierString":"d"},{"fieldName":"c6","qualifierString":"n"},{"fieldName":"c7","qualifierString":"bn"}]}]}'
) AS
WITH encoded AS (
  SELECT
    IFNULL(CAST(staged.`rowkey` AS BYTES), b'') AS rowkey,
    IFNULL(UNIX_MICROS(staged.`_CHANGE_TIMESTAMP`), 1772600767008000) AS micros,
    IFNULL(CAST(staged.`s` AS BYTES), b'') AS c0,
    IFNULL(staged.`y`, b'') AS c1,
    IFNULL(FROM_HEX(FORMAT('%08x%08x', (staged.`i` >> 32) & 0xFFFFFFFF, staged.`i` & 0xFFFFFFFF)), b'') AS c2,
    IFNULL(CASE staged.`b` WHEN TRUE THEN b'\x01' WHEN FALSE THEN b'\x00' END, b'') AS c3,
    IFNULL(CAST(REGEXP_REPLACE(FORMAT_TIMESTAMP('%E4Y-%m-%dT%H:%M:%E6SZ', staged.`t`, 'UTC'), r'\.?0+Z$', 'Z') AS BYTES), b'') AS c4,
    IFNULL(CAST(CAST(staged.`d` AS STRING) AS BYTES), b'') AS c5,
    IFNULL(CAST(REGEXP_REPLACE(CAST(staged.`n` AS STRING), r'(\.\d*[1-9])0+$|\.0+$', r'\1') AS BYTES), b'') AS c6,
    IFNULL(CAST(REGEXP_REPLACE(CAST(staged.`bn` AS STRING), r'(\.\d*[1-9])0+$|\.0+$', r'\1') AS BYTES), b'') AS c7
  FROM `test-project.staging.jaguchi_JOB_stage` AS staged
), measured AS (
  SELECT *, CASE
    WHEN rowkey = b'' THEN 'the key (column "rowkey") is empty'
    WHEN LENGTH(rowkey) > 4096 THEN CONCAT('the key has ', CAST(LENGTH(rowkey) AS STRING), ' bytes; the limit is 4096')
    WHEN micros < 0 THEN '_CHANGE_TIMESTAMP is not between 1970 and 9999'
    WHEN micros < 0 THEN CONCAT('the timestamp ', REGEXP_REPLACE(FORMAT_TIMESTAMP('%E4Y-%m-%dT%H:%M:%E6SZ', TIMESTAMP_MICROS(micros), 'UTC'), r'\.?0+Z$', 'Z'), ' is past the family\'s maximum age of 0s')
    WHEN LENGTH(c0) > 10485760 THEN CONCAT('column "s" has ', CAST(LENGTH(c0) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c1) > 10485760 THEN CONCAT('column "y" has ', CAST(LENGTH(c1) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c2) > 10485760 THEN CONCAT('column "i" has ', CAST(LENGTH(c2) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c3) > 10485760 THEN CONCAT('column "b" has ', CAST(LENGTH(c3) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c4) > 10485760 THEN CONCAT('column "t" has ', CAST(LENGTH(c4) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c5) > 10485760 THEN CONCAT('column "d" has ', CAST(LENGTH(c5) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c6) > 10485760 THEN CONCAT('column "n" has ', CAST(LENGTH(c6) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c7) > 10485760 THEN CONCAT('column "bn" has ', CAST(LENGTH(c7) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN (((LENGTH(rowkey) + LENGTH(c0)) + (LENGTH(c1) + LENGTH(c2))) + ((LENGTH(c3) + LENGTH(c4)) + (LENGTH(c5) + (LENGTH(c6) + LENGTH(c7))))) > 67108864 THEN CONCAT('the row has ', CAST((((LENGTH(rowkey) + LENGTH(c0)) + (LENGTH(c1) + LENGTH(c2))) + ((LENGTH(c3) + LENGTH(c4)) + (LENGTH(c5) + (LENGTH(c6) + LENGTH(c7))))) AS STRING), ' bytes; the limit is 67108864')
  END AS flaw
  FROM encoded
), checked AS (
  SELECT *, CASE
    WHEN flaw IS NOT NULL THEN flaw
    WHEN MIN(c0) OVER same != MAX(c0) OVER same THEN 'rows with this key give column "s" different values'
    WHEN MIN(c1) OVER same != MAX(c1) OVER same THEN 'rows with this key give column "y" different values'
    WHEN MIN(c2) OVER same != MAX(c2) OVER same THEN 'rows with this key give column "i" different values'
    WHEN MIN(c3) OVER same != MAX(c3) OVER same THEN 'rows with this key give column "b" different values'
    WHEN MIN(c4) OVER same != MAX(c4) OVER same THEN 'rows with this key give column "t" different values'
    WHEN MIN(c5) OVER same != MAX(c5) OVER same THEN 'rows with this key give column "d" different values'
    WHEN MIN(c6) OVER same != MAX(c6) OVER same THEN 'rows with this key give column "n" different values'
    WHEN MIN(c7) OVER same != MAX(c7) OVER same THEN 'rows with this key give column "bn" different values'
  END AS cause
  FROM measured
  WINDOW same AS (PARTITION BY rowkey, DIV(micros, 1000), flaw)
)
SELECT
  rowkey,
  TIMESTAMP_MILLIS(DIV(micros, 1000)) AS _CHANGE_TIMESTAMP,
  STRUCT(c0, c1, c2, c3, c4, c5, c6, c7) AS `f`
FROM checked WHERE checked.cause IS NULL
;
