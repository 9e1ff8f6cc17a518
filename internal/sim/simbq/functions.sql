-- GoogleSQL's NAME(...) becomes bq_NAME(...) wherever this file defines it.

-- Casts. Each branch has to bind for every type, hence the detours through text.
CREATE MACRO bq_string(x) AS CASE
  WHEN typeof(x) = 'BLOB' THEN decode(CAST(CAST(x AS VARCHAR) AS BLOB))
  WHEN typeof(x) = 'DOUBLE' OR typeof(x) LIKE 'DECIMAL%' THEN
    regexp_replace(regexp_replace(CAST(x AS VARCHAR), '^(-?)\.', '\10.'), '(\.\d*[1-9])0+$|\.0+$', '\1')
  ELSE CAST(x AS VARCHAR) END;
CREATE MACRO bq_bytes(x) AS if(typeof(x) = 'BLOB', CAST(x AS BLOB), encode(CAST(x AS VARCHAR)));

-- Numbers
CREATE MACRO bq_div(a, b) AS a // b;
CREATE MACRO bq_safe_divide(a, b) AS a / nullif(b, 0);
CREATE MACRO bq_safe_add(a, b) AS TRY(a + b);
CREATE MACRO bq_safe_subtract(a, b) AS TRY(a - b);
CREATE MACRO bq_safe_multiply(a, b) AS TRY(a * b);
CREATE MACRO bq_is_nan(x) AS isnan(x);
CREATE MACRO bq_is_inf(x) AS isinf(x);
CREATE MACRO bq_log(x) AS ln(x), (x, base) AS ln(x) / ln(base);
CREATE MACRO bq_rand() AS random();
-- Stable, but not BigQuery's numbers.
CREATE MACRO bq_farm_fingerprint(x) AS CASE WHEN x IS NOT NULL THEN CAST(CAST(hash(x) AS HUGEINT) - 9223372036854775808 AS BIGINT) END;

-- Strings and bytes
CREATE MACRO bq_length(x) AS if(typeof(x) = 'BLOB', octet_length(CAST(x AS BLOB)), length(CAST(x AS VARCHAR)));
CREATE MACRO bq_byte_length(x) AS octet_length(bq_bytes(x));
CREATE MACRO substr_start(x, p) AS greatest(1, if(p < 0, bq_length(x) + p + 1, p));
CREATE MACRO bq_substr(x, p) AS array_slice(x, substr_start(x, p), -1), (x, p, n) AS array_slice(x, substr_start(x, p), substr_start(x, p) + n - 1);
CREATE MACRO bq_split(x) AS string_split(x, ','), (x, separator) AS string_split(x, separator);
CREATE MACRO bq_lpad(x, n) AS lpad(x, CAST(n AS INTEGER), ' '), (x, n, pad) AS lpad(x, CAST(n AS INTEGER), pad);
CREATE MACRO bq_rpad(x, n) AS rpad(x, CAST(n AS INTEGER), ' '), (x, n, pad) AS rpad(x, CAST(n AS INTEGER), pad);
CREATE MACRO bq_contains_substr(x, part) AS contains(lower(x), lower(part));
CREATE MACRO bq_regexp_contains(x, pattern) AS regexp_matches(x, pattern);
CREATE MACRO bq_regexp_replace(x, pattern, replacement) AS regexp_replace(x, pattern, replacement, 'g');
CREATE MACRO regexp_group(pattern) AS CAST(regexp_matches(pattern, '(^|[^\\])\(([^?]|\?P)') AS INTEGER);
CREATE MACRO bq_regexp_extract_all(x, pattern) AS regexp_extract_all(x, pattern, regexp_group(pattern));
CREATE MACRO bq_regexp_extract(x, pattern) AS bq_regexp_extract_all(x, pattern)[1];
CREATE MACRO bq_to_hex(x) AS lower(hex(x));
CREATE MACRO bq_md5(x) AS unhex(md5(x));
CREATE MACRO bq_sha1(x) AS unhex(sha1(x));
CREATE MACRO bq_sha256(x) AS unhex(sha256(x));
CREATE MACRO bq_generate_uuid() AS CAST(uuid() AS VARCHAR);

-- Arrays and JSON
CREATE MACRO bq_generate_array(first, last) AS generate_series(first, last), (first, last, step) AS generate_series(first, last, step);
CREATE MACRO bq_to_json_string(x) AS coalesce(CAST(to_json(x) AS VARCHAR), 'null');
CREATE MACRO bq_parse_json(x) AS CAST(x AS JSON);
CREATE MACRO bq_json_value(x) AS json_extract_string(x, '$'), (x, path) AS json_extract_string(x, path);
CREATE MACRO bq_json_extract_scalar(x, path) AS json_extract_string(x, path);
CREATE MACRO bq_json_query(x, path) AS json_extract(x, path);

-- Dates and times
CREATE MACRO local_time(t, zone) AS if(zone = 'UTC', make_timestamp(epoch_us(CAST(t AS TIMESTAMPTZ))), timezone(zone, CAST(t AS TIMESTAMPTZ)));
CREATE MACRO time_format(f) AS replace(replace(replace(replace(replace(replace(f,
  '%E4Y', '%Y'), '%E6S', '%S.%f'), '%E3S', '%S.%g'), '%F', '%Y-%m-%d'), '%T', '%H:%M:%S'), '%Ez', '%z');
CREATE MACRO bq_current_timestamp() AS now();
CREATE MACRO bq_current_date() AS CAST(now() AS DATE), (zone) AS CAST(local_time(now(), zone) AS DATE);
CREATE MACRO bq_timestamp(x) AS CAST(x AS TIMESTAMPTZ), (x, zone) AS timezone(zone, CAST(x AS TIMESTAMP));
CREATE MACRO bq_datetime(x) AS CAST(x AS TIMESTAMP), (t, zone) AS local_time(t, zone);
CREATE MACRO bq_date(x) AS CAST(x AS DATE), (t, zone) AS CAST(local_time(t, zone) AS DATE), (y, m, d) AS make_date(y, m, d);
CREATE MACRO bq_timestamp_micros(n) AS make_timestamptz(CAST(n AS BIGINT));
CREATE MACRO bq_timestamp_millis(n) AS bq_timestamp_micros(CAST(n AS BIGINT) * 1000);
CREATE MACRO bq_timestamp_seconds(n) AS bq_timestamp_micros(CAST(n AS BIGINT) * 1000000);
CREATE MACRO bq_unix_micros(t) AS epoch_us(CAST(t AS TIMESTAMPTZ));
CREATE MACRO bq_unix_millis(t) AS bq_unix_micros(t) // 1000;
CREATE MACRO bq_unix_seconds(t) AS bq_unix_micros(t) // 1000000;
CREATE MACRO bq_unix_date(d) AS CAST(d AS DATE) - DATE '1970-01-01';
CREATE MACRO bq_timestamp_add(t, span) AS CAST(t AS TIMESTAMPTZ) + span;
CREATE MACRO bq_timestamp_sub(t, span) AS CAST(t AS TIMESTAMPTZ) - span;
CREATE MACRO bq_date_add(d, span) AS CAST(CAST(d AS DATE) + span AS DATE);
CREATE MACRO bq_date_sub(d, span) AS CAST(CAST(d AS DATE) - span AS DATE);
CREATE MACRO bq_timestamp_diff(a, b, part) AS date_sub(part, CAST(b AS TIMESTAMPTZ), CAST(a AS TIMESTAMPTZ));
CREATE MACRO bq_date_diff(a, b, part) AS date_diff(part, CAST(b AS DATE), CAST(a AS DATE));
-- BigQuery's weeks start on Sunday.
CREATE MACRO cut_time(t, part) AS if(upper(part) = 'WEEK', date_trunc('week', t + INTERVAL 1 DAY) - INTERVAL 1 DAY, date_trunc(part, t));
CREATE MACRO bq_timestamp_trunc(t, part) AS cut_time(CAST(t AS TIMESTAMPTZ), part), (t, part, zone) AS timezone(zone, cut_time(local_time(t, zone), part));
CREATE MACRO bq_date_trunc(d, part) AS CAST(cut_time(CAST(d AS DATE), part) AS DATE);
