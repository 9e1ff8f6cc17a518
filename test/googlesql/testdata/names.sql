CREATE TEMP TABLE upload AS SELECT
  CAST(NULL AS STRING) AS `rowkey`,
  CAST(NULL AS STRING) AS `select`,
  CAST(NULL AS STRING) AS `a b`,
  CAST(NULL AS STRING) AS `a.b`,
  CAST(NULL AS STRING) AS `it's`,
  CAST(NULL AS STRING) AS `say "x"`,
  CAST(NULL AS STRING) AS `back\`tick`,
  CAST(NULL AS STRING) AS `back\\slash`,
  CAST(NULL AS STRING) AS `名前`,
  CAST(NULL AS STRING) AS `line\U0000000abreak`,
  CAST(NULL AS STRING) AS `@p`,
  CAST(NULL AS STRING) AS `%s%d`,
  CAST(NULL AS STRING) AS `x'); --`,
  CAST(NULL AS STRING) AS `{v}`,
  CAST(NULL AS STRING) AS `c0`,
  CAST(NULL AS STRING) AS `c1`,
  CAST(NULL AS STRING) AS `cause`,
  CAST(NULL AS STRING) AS `micros`,
  CAST(NULL AS STRING) AS `staged`,
  CAST(NULL AS STRING) AS `flaw`;

-- @segment = '\'\U0000000a\\"`'
-- stage: into `test-project.staging.jaguchi_JOB_stage`
SELECT * FROM upload WHERE rowkey != @segment -- a comment
;

-- check: the bad rows, into `test-project.staging.jaguchi_JOB_check`
WITH encoded AS (
  SELECT
    IFNULL(CAST(staged.`rowkey` AS BYTES), b'') AS rowkey,
    1772600767008000 AS micros,
    IFNULL(CAST(staged.`select` AS BYTES), b'') AS c0,
    IFNULL(CAST(staged.`a b` AS BYTES), b'') AS c1,
    IFNULL(CAST(staged.`a.b` AS BYTES), b'') AS c2,
    IFNULL(CAST(staged.`it's` AS BYTES), b'') AS c3,
    IFNULL(CAST(staged.`say "x"` AS BYTES), b'') AS c4,
    IFNULL(CAST(staged.`back\`tick` AS BYTES), b'') AS c5,
    IFNULL(CAST(staged.`back\\slash` AS BYTES), b'') AS c6,
    IFNULL(CAST(staged.`名前` AS BYTES), b'') AS c7,
    IFNULL(CAST(staged.`line\U0000000abreak` AS BYTES), b'') AS c8,
    IFNULL(CAST(staged.`@p` AS BYTES), b'') AS c9,
    IFNULL(CAST(staged.`%s%d` AS BYTES), b'') AS c10,
    IFNULL(CAST(staged.`x'); --` AS BYTES), b'') AS c11,
    IFNULL(CAST(staged.`{v}` AS BYTES), b'') AS c12,
    IFNULL(CAST(staged.`c0` AS BYTES), b'') AS c13,
    IFNULL(CAST(staged.`c1` AS BYTES), b'') AS c14,
    IFNULL(CAST(staged.`cause` AS BYTES), b'') AS c15,
    IFNULL(CAST(staged.`micros` AS BYTES), b'') AS c16,
    IFNULL(CAST(staged.`staged` AS BYTES), b'') AS c17,
    IFNULL(CAST(staged.`flaw` AS BYTES), b'') AS c18
  FROM `test-project.staging.jaguchi_JOB_stage` AS staged
), measured AS (
  SELECT *, CASE
    WHEN rowkey = b'' THEN 'the key (column "rowkey") is empty'
    WHEN LENGTH(rowkey) > 4096 THEN CONCAT('the key has ', CAST(LENGTH(rowkey) AS STRING), ' bytes; the limit is 4096')
    WHEN LENGTH(c0) > 10485760 THEN CONCAT('column "select" has ', CAST(LENGTH(c0) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c1) > 10485760 THEN CONCAT('column "a b" has ', CAST(LENGTH(c1) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c2) > 10485760 THEN CONCAT('column "a.b" has ', CAST(LENGTH(c2) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c3) > 10485760 THEN CONCAT('column "it\'s" has ', CAST(LENGTH(c3) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c4) > 10485760 THEN CONCAT('column "say \\"x\\"" has ', CAST(LENGTH(c4) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c5) > 10485760 THEN CONCAT('column "back`tick" has ', CAST(LENGTH(c5) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c6) > 10485760 THEN CONCAT('column "back\\\\slash" has ', CAST(LENGTH(c6) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c7) > 10485760 THEN CONCAT('column "名前" has ', CAST(LENGTH(c7) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c8) > 10485760 THEN CONCAT('column "line\\nbreak" has ', CAST(LENGTH(c8) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c9) > 10485760 THEN CONCAT('column "@p" has ', CAST(LENGTH(c9) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c10) > 10485760 THEN CONCAT('column "%s%d" has ', CAST(LENGTH(c10) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c11) > 10485760 THEN CONCAT('column "x\'); --" has ', CAST(LENGTH(c11) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c12) > 10485760 THEN CONCAT('column "{v}" has ', CAST(LENGTH(c12) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c13) > 10485760 THEN CONCAT('column "c0" has ', CAST(LENGTH(c13) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c14) > 10485760 THEN CONCAT('column "c1" has ', CAST(LENGTH(c14) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c15) > 10485760 THEN CONCAT('column "cause" has ', CAST(LENGTH(c15) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c16) > 10485760 THEN CONCAT('column "micros" has ', CAST(LENGTH(c16) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c17) > 10485760 THEN CONCAT('column "staged" has ', CAST(LENGTH(c17) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c18) > 10485760 THEN CONCAT('column "flaw" has ', CAST(LENGTH(c18) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN ((((LENGTH(rowkey) + LENGTH(c0)) + (LENGTH(c1) + (LENGTH(c2) + LENGTH(c3)))) + ((LENGTH(c4) + LENGTH(c5)) + (LENGTH(c6) + (LENGTH(c7) + LENGTH(c8))))) + (((LENGTH(c9) + LENGTH(c10)) + (LENGTH(c11) + (LENGTH(c12) + LENGTH(c13)))) + ((LENGTH(c14) + LENGTH(c15)) + (LENGTH(c16) + (LENGTH(c17) + LENGTH(c18)))))) > 67108864 THEN CONCAT('the row has ', CAST(((((LENGTH(rowkey) + LENGTH(c0)) + (LENGTH(c1) + (LENGTH(c2) + LENGTH(c3)))) + ((LENGTH(c4) + LENGTH(c5)) + (LENGTH(c6) + (LENGTH(c7) + LENGTH(c8))))) + (((LENGTH(c9) + LENGTH(c10)) + (LENGTH(c11) + (LENGTH(c12) + LENGTH(c13)))) + ((LENGTH(c14) + LENGTH(c15)) + (LENGTH(c16) + (LENGTH(c17) + LENGTH(c18)))))) AS STRING), ' bytes; the limit is 67108864')
  END AS flaw
  FROM encoded
), checked AS (
  SELECT *, CASE
    WHEN flaw IS NOT NULL THEN flaw
    WHEN MIN(c0) OVER same != MAX(c0) OVER same THEN 'rows with this key give column "select" different values'
    WHEN MIN(c1) OVER same != MAX(c1) OVER same THEN 'rows with this key give column "a b" different values'
    WHEN MIN(c2) OVER same != MAX(c2) OVER same THEN 'rows with this key give column "a.b" different values'
    WHEN MIN(c3) OVER same != MAX(c3) OVER same THEN 'rows with this key give column "it\'s" different values'
    WHEN MIN(c4) OVER same != MAX(c4) OVER same THEN 'rows with this key give column "say \\"x\\"" different values'
    WHEN MIN(c5) OVER same != MAX(c5) OVER same THEN 'rows with this key give column "back`tick" different values'
    WHEN MIN(c6) OVER same != MAX(c6) OVER same THEN 'rows with this key give column "back\\\\slash" different values'
    WHEN MIN(c7) OVER same != MAX(c7) OVER same THEN 'rows with this key give column "名前" different values'
    WHEN MIN(c8) OVER same != MAX(c8) OVER same THEN 'rows with this key give column "line\\nbreak" different values'
    WHEN MIN(c9) OVER same != MAX(c9) OVER same THEN 'rows with this key give column "@p" different values'
    WHEN MIN(c10) OVER same != MAX(c10) OVER same THEN 'rows with this key give column "%s%d" different values'
    WHEN MIN(c11) OVER same != MAX(c11) OVER same THEN 'rows with this key give column "x\'); --" different values'
    WHEN MIN(c12) OVER same != MAX(c12) OVER same THEN 'rows with this key give column "{v}" different values'
    WHEN MIN(c13) OVER same != MAX(c13) OVER same THEN 'rows with this key give column "c0" different values'
    WHEN MIN(c14) OVER same != MAX(c14) OVER same THEN 'rows with this key give column "c1" different values'
    WHEN MIN(c15) OVER same != MAX(c15) OVER same THEN 'rows with this key give column "cause" different values'
    WHEN MIN(c16) OVER same != MAX(c16) OVER same THEN 'rows with this key give column "micros" different values'
    WHEN MIN(c17) OVER same != MAX(c17) OVER same THEN 'rows with this key give column "staged" different values'
    WHEN MIN(c18) OVER same != MAX(c18) OVER same THEN 'rows with this key give column "flaw" different values'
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
  bigtable_options = '{"columnFamilies":[{"familyId":"f","encoding":"TEXT","columns":[{"fieldName":"c0","qualifierEncoded":"JwpcImA="},{"fieldName":"c1","qualifierString":"a b"},{"fieldName":"c2","qualifierString":"a.b"},{"fieldName":"c3","qualifierString":"it\'s"},{"fieldName":"c4","qualifierString":"say \\"x\\""},{"fieldName":"c5","qualifierString":"back`tick"},{"fieldName":"c6","qualifierString":"back\\\\slash"},{"fieldName":"c7","qualifierString":"名前"},{"fieldName":"c8","qualifierEncoded":"bGluZQpicmVhaw=="},{"fieldName":"c9","qualifierString":"@p"},{"fieldName":"c10","qualifierString":"%s%d"},{"fieldName":"c11","qualifierString":"x\'); --"},{"fieldName":"c12","qualifierString":"{v}"},{"fieldName":"c13","qualifierString":"c0"},{"fieldName":"c14","qualifierString":"c1"},{"fieldName":"c15","qualifierString":"cause"},{"fieldName":"c16","qualifierString":"micros"},{"fieldName":"c17","qualifierString":"staged"},{"fieldName":"c18","qualifierString":"flaw"}]}]}'
) AS
WITH encoded AS (
  SELECT
    IFNULL(CAST(staged.`rowkey` AS BYTES), b'') AS rowkey,
    1772600767008000 AS micros,
    IFNULL(CAST(staged.`select` AS BYTES), b'') AS c0,
    IFNULL(CAST(staged.`a b` AS BYTES), b'') AS c1,
    IFNULL(CAST(staged.`a.b` AS BYTES), b'') AS c2,
    IFNULL(CAST(staged.`it's` AS BYTES), b'') AS c3,
    IFNULL(CAST(staged.`say "x"` AS BYTES), b'') AS c4,
    IFNULL(CAST(staged.`back\`tick` AS BYTES), b'') AS c5,
    IFNULL(CAST(staged.`back\\slash` AS BYTES), b'') AS c6,
    IFNULL(CAST(staged.`名前` AS BYTES), b'') AS c7,
    IFNULL(CAST(staged.`line\U0000000abreak` AS BYTES), b'') AS c8,
    IFNULL(CAST(staged.`@p` AS BYTES), b'') AS c9,
    IFNULL(CAST(staged.`%s%d` AS BYTES), b'') AS c10,
    IFNULL(CAST(staged.`x'); --` AS BYTES), b'') AS c11,
    IFNULL(CAST(staged.`{v}` AS BYTES), b'') AS c12,
    IFNULL(CAST(staged.`c0` AS BYTES), b'') AS c13,
    IFNULL(CAST(staged.`c1` AS BYTES), b'') AS c14,
    IFNULL(CAST(staged.`cause` AS BYTES), b'') AS c15,
    IFNULL(CAST(staged.`micros` AS BYTES), b'') AS c16,
    IFNULL(CAST(staged.`staged` AS BYTES), b'') AS c17,
    IFNULL(CAST(staged.`flaw` AS BYTES), b'') AS c18
  FROM `test-project.staging.jaguchi_JOB_stage` AS staged
)
SELECT
  rowkey,
  TIMESTAMP_MILLIS(DIV(micros, 1000)) AS _CHANGE_TIMESTAMP,
  STRUCT(c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12, c13, c14, c15, c16, c17, c18) AS `f`
FROM encoded
;

-- export: if there are some, within max_bad_rows
EXPORT DATA OPTIONS (
  format = 'CLOUD_BIGTABLE',
  uri = 'https://bigtable.googleapis.com/projects/test-project/instances/serving/appProfiles/batch/tables/users',
  overwrite = TRUE,
  bigtable_options = '{"columnFamilies":[{"familyId":"f","encoding":"TEXT","columns":[{"fieldName":"c0","qualifierEncoded":"JwpcImA="},{"fieldName":"c1","qualifierString":"a b"},{"fieldName":"c2","qualifierString":"a.b"},{"fieldName":"c3","qualifierString":"it\'s"},{"fieldName":"c4","qualifierString":"say \\"x\\""},{"fieldName":"c5","qualifierString":"back`tick"},{"fieldName":"c6","qualifierString":"back\\\\slash"},{"fieldName":"c7","qualifierString":"名前"},{"fieldName":"c8","qualifierEncoded":"bGluZQpicmVhaw=="},{"fieldName":"c9","qualifierString":"@p"},{"fieldName":"c10","qualifierString":"%s%d"},{"fieldName":"c11","qualifierString":"x\'); --"},{"fieldName":"c12","qualifierString":"{v}"},{"fieldName":"c13","qualifierString":"c0"},{"fieldName":"c14","qualifierString":"c1"},{"fieldName":"c15","qualifierString":"cause"},{"fieldName":"c16","qualifierString":"micros"},{"fieldName":"c17","qualifierString":"staged"},{"fieldName":"c18","qualifierString":"flaw"}]}]}'
) AS
WITH encoded AS (
  SELECT
    IFNULL(CAST(staged.`rowkey` AS BYTES), b'') AS rowkey,
    1772600767008000 AS micros,
    IFNULL(CAST(staged.`select` AS BYTES), b'') AS c0,
    IFNULL(CAST(staged.`a b` AS BYTES), b'') AS c1,
    IFNULL(CAST(staged.`a.b` AS BYTES), b'') AS c2,
    IFNULL(CAST(staged.`it's` AS BYTES), b'') AS c3,
    IFNULL(CAST(staged.`say "x"` AS BYTES), b'') AS c4,
    IFNULL(CAST(staged.`back\`tick` AS BYTES), b'') AS c5,
    IFNULL(CAST(staged.`back\\slash` AS BYTES), b'') AS c6,
    IFNULL(CAST(staged.`名前` AS BYTES), b'') AS c7,
    IFNULL(CAST(staged.`line\U0000000abreak` AS BYTES), b'') AS c8,
    IFNULL(CAST(staged.`@p` AS BYTES), b'') AS c9,
    IFNULL(CAST(staged.`%s%d` AS BYTES), b'') AS c10,
    IFNULL(CAST(staged.`x'); --` AS BYTES), b'') AS c11,
    IFNULL(CAST(staged.`{v}` AS BYTES), b'') AS c12,
    IFNULL(CAST(staged.`c0` AS BYTES), b'') AS c13,
    IFNULL(CAST(staged.`c1` AS BYTES), b'') AS c14,
    IFNULL(CAST(staged.`cause` AS BYTES), b'') AS c15,
    IFNULL(CAST(staged.`micros` AS BYTES), b'') AS c16,
    IFNULL(CAST(staged.`staged` AS BYTES), b'') AS c17,
    IFNULL(CAST(staged.`flaw` AS BYTES), b'') AS c18
  FROM `test-project.staging.jaguchi_JOB_stage` AS staged
), measured AS (
  SELECT *, CASE
    WHEN rowkey = b'' THEN 'the key (column "rowkey") is empty'
    WHEN LENGTH(rowkey) > 4096 THEN CONCAT('the key has ', CAST(LENGTH(rowkey) AS STRING), ' bytes; the limit is 4096')
    WHEN LENGTH(c0) > 10485760 THEN CONCAT('column "select" has ', CAST(LENGTH(c0) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c1) > 10485760 THEN CONCAT('column "a b" has ', CAST(LENGTH(c1) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c2) > 10485760 THEN CONCAT('column "a.b" has ', CAST(LENGTH(c2) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c3) > 10485760 THEN CONCAT('column "it\'s" has ', CAST(LENGTH(c3) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c4) > 10485760 THEN CONCAT('column "say \\"x\\"" has ', CAST(LENGTH(c4) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c5) > 10485760 THEN CONCAT('column "back`tick" has ', CAST(LENGTH(c5) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c6) > 10485760 THEN CONCAT('column "back\\\\slash" has ', CAST(LENGTH(c6) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c7) > 10485760 THEN CONCAT('column "名前" has ', CAST(LENGTH(c7) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c8) > 10485760 THEN CONCAT('column "line\\nbreak" has ', CAST(LENGTH(c8) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c9) > 10485760 THEN CONCAT('column "@p" has ', CAST(LENGTH(c9) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c10) > 10485760 THEN CONCAT('column "%s%d" has ', CAST(LENGTH(c10) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c11) > 10485760 THEN CONCAT('column "x\'); --" has ', CAST(LENGTH(c11) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c12) > 10485760 THEN CONCAT('column "{v}" has ', CAST(LENGTH(c12) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c13) > 10485760 THEN CONCAT('column "c0" has ', CAST(LENGTH(c13) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c14) > 10485760 THEN CONCAT('column "c1" has ', CAST(LENGTH(c14) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c15) > 10485760 THEN CONCAT('column "cause" has ', CAST(LENGTH(c15) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c16) > 10485760 THEN CONCAT('column "micros" has ', CAST(LENGTH(c16) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c17) > 10485760 THEN CONCAT('column "staged" has ', CAST(LENGTH(c17) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN LENGTH(c18) > 10485760 THEN CONCAT('column "flaw" has ', CAST(LENGTH(c18) AS STRING), ' bytes; the limit for a cell is 10485760')
    WHEN ((((LENGTH(rowkey) + LENGTH(c0)) + (LENGTH(c1) + (LENGTH(c2) + LENGTH(c3)))) + ((LENGTH(c4) + LENGTH(c5)) + (LENGTH(c6) + (LENGTH(c7) + LENGTH(c8))))) + (((LENGTH(c9) + LENGTH(c10)) + (LENGTH(c11) + (LENGTH(c12) + LENGTH(c13)))) + ((LENGTH(c14) + LENGTH(c15)) + (LENGTH(c16) + (LENGTH(c17) + LENGTH(c18)))))) > 67108864 THEN CONCAT('the row has ', CAST(((((LENGTH(rowkey) + LENGTH(c0)) + (LENGTH(c1) + (LENGTH(c2) + LENGTH(c3)))) + ((LENGTH(c4) + LENGTH(c5)) + (LENGTH(c6) + (LENGTH(c7) + LENGTH(c8))))) + (((LENGTH(c9) + LENGTH(c10)) + (LENGTH(c11) + (LENGTH(c12) + LENGTH(c13)))) + ((LENGTH(c14) + LENGTH(c15)) + (LENGTH(c16) + (LENGTH(c17) + LENGTH(c18)))))) AS STRING), ' bytes; the limit is 67108864')
  END AS flaw
  FROM encoded
), checked AS (
  SELECT *, CASE
    WHEN flaw IS NOT NULL THEN flaw
    WHEN MIN(c0) OVER same != MAX(c0) OVER same THEN 'rows with this key give column "select" different values'
    WHEN MIN(c1) OVER same != MAX(c1) OVER same THEN 'rows with this key give column "a b" different values'
    WHEN MIN(c2) OVER same != MAX(c2) OVER same THEN 'rows with this key give column "a.b" different values'
    WHEN MIN(c3) OVER same != MAX(c3) OVER same THEN 'rows with this key give column "it\'s" different values'
    WHEN MIN(c4) OVER same != MAX(c4) OVER same THEN 'rows with this key give column "say \\"x\\"" different values'
    WHEN MIN(c5) OVER same != MAX(c5) OVER same THEN 'rows with this key give column "back`tick" different values'
    WHEN MIN(c6) OVER same != MAX(c6) OVER same THEN 'rows with this key give column "back\\\\slash" different values'
    WHEN MIN(c7) OVER same != MAX(c7) OVER same THEN 'rows with this key give column "名前" different values'
    WHEN MIN(c8) OVER same != MAX(c8) OVER same THEN 'rows with this key give column "line\\nbreak" different values'
    WHEN MIN(c9) OVER same != MAX(c9) OVER same THEN 'rows with this key give column "@p" different values'
    WHEN MIN(c10) OVER same != MAX(c10) OVER same THEN 'rows with this key give column "%s%d" different values'
    WHEN MIN(c11) OVER same != MAX(c11) OVER same THEN 'rows with this key give column "x\'); --" different values'
    WHEN MIN(c12) OVER same != MAX(c12) OVER same THEN 'rows with this key give column "{v}" different values'
    WHEN MIN(c13) OVER same != MAX(c13) OVER same THEN 'rows with this key give column "c0" different values'
    WHEN MIN(c14) OVER same != MAX(c14) OVER same THEN 'rows with this key give column "c1" different values'
    WHEN MIN(c15) OVER same != MAX(c15) OVER same THEN 'rows with this key give column "cause" different values'
    WHEN MIN(c16) OVER same != MAX(c16) OVER same THEN 'rows with this key give column "micros" different values'
    WHEN MIN(c17) OVER same != MAX(c17) OVER same THEN 'rows with this key give column "staged" different values'
    WHEN MIN(c18) OVER same != MAX(c18) OVER same THEN 'rows with this key give column "flaw" different values'
  END AS cause
  FROM measured
  WINDOW same AS (PARTITION BY rowkey, DIV(micros, 1000), flaw)
)
SELECT
  rowkey,
  TIMESTAMP_MILLIS(DIV(micros, 1000)) AS _CHANGE_TIMESTAMP,
  STRUCT(c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12, c13, c14, c15, c16, c17, c18) AS `f`
FROM checked WHERE checked.cause IS NULL
;
