package simbq

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jaguchi/jaguchi/internal/testenv"
)

// firstValue runs a query, and returns the type and datum of its first value.
func firstValue(t *testing.T, s *Server, query string) (got string, err error) {
	statements, err := parse(query, nil)
	if err != nil {
		return "", err
	}
	err = s.inSession(t.Context(), func(c *session) error {
		result, err := c.store(t.Context(), "TEMP TABLE "+resultTable, resultTable, statements[0])
		if err != nil {
			return err
		}
		return c.scan(t.Context(), resultTable, result.schema, func(row []*value) error {
			got = fmt.Sprint(row[0].Type, " ", row[0].datum)
			return nil
		})
	})
	return got, err
}

func TestGoogleSQL(t *testing.T) {
	s, err := Start(Options{Dir: t.TempDir()})
	testenv.Must(t, err)
	defer s.Close()
	testenv.Must(t, s.CreateTable(t.Context(), "crm.users", `SELECT * FROM UNNEST([STRUCT('a' AS id, 7 AS n, ['x', 'y'] AS tags), STRUCT('b' AS id, 9 AS n, ['z'] AS tags)])`))

	for selected, want := range map[string]string{
		`"it's" || '\x41\u00e9\'' || r'\d' || """a"b""" # ; '`: `STRING it'sAé'\da"b`,
		`LENGTH('a\000é') + LENGTH(b'\xff\x00') /* ) */`:       "INTEGER 5",
		"`a\\`\"` FROM (SELECT 0x10 AS `a\\`\"`)":              "INTEGER 16",
		`1.5`:                                               "FLOAT 1.5",
		`DIV(7, 2) + MOD(7, 2)`:                             "INTEGER 4",
		`SAFE_DIVIDE(1, 0)`:                                 "FLOAT <nil>",
		`SAFE_CAST('x' AS INT64)`:                           "INTEGER <nil>",
		`CAST('2' AS FLOAT64)`:                              "FLOAT 2",
		`CAST(2.0 AS STRING)`:                               "STRING 2",
		`CAST(NULL AS BYTES)`:                               "BYTES <nil>",
		`CAST(NULL AS STRING)`:                              "STRING <nil>",
		`CAST('é\\x' AS BYTES)`:                             "BYTES [195 169 92 120]",
		`CAST(b'\xc3\xa9' AS STRING)`:                       "STRING é",
		`CAST(NUMERIC '10.50' AS STRING)`:                   "STRING 10.5",
		`CAST(NULL AS STRUCT<a INT64, b ARRAY<STRING>>)`:    "RECORD <nil>",
		`TO_JSON_STRING(STRUCT<a INT64, b STRING>(1, 'x'))`: `STRING {"a":1,"b":"x"}`,
		`TO_JSON_STRING(STRUCT(u.id, n + 1 AS m)) FROM crm.users u WHERE n = 7`:                                `STRING {"id":"a","m":8}`,
		`CONCAT('a', CAST(NULL AS STRING))`:                                                                    "STRING <nil>",
		`CONCAT(SUBSTR('héllo', 2, 3), SUBSTR('hello', -2), SUBSTR('a', 1, 0))`:                                "STRING élllo",
		`FORMAT('%s-%03d', 'a', 7)`:                                                                            "STRING a-007",
		`SPLIT('a,b,c')[OFFSET(1)] || SPLIT('a,b')[0]`:                                                         "STRING ba",
		`REGEXP_EXTRACT('ab12', r'b(\d)') || REGEXP_EXTRACT('ab12', r'\d+') || REGEXP_REPLACE('aa', 'a', 'b')`: "STRING 112bb",
		`REGEXP_EXTRACT('a', 'b')`:                                                                             "STRING <nil>",
		`SUBSTR(TO_HEX(SHA256('a')), 1, 6)`:                                                                    "STRING ca9781",
		`JSON_VALUE('{"a":{"b":1}}', '$.a.b')`:                                                                 "STRING 1",
		`IF(2 IN UNNEST([1, 2]), 'in', 'out')`:                                                                 "STRING in",
		"SUM(n) FROM `acme-ads.crm.users`":                                                                     "INTEGER 16",
		"COUNTIF(a.n > 8) FROM acme-ads.crm.users a JOIN `acme-ads`.crm.users b USING (id)":                    "INTEGER 1",
		`STRING_AGG(CONCAT(tag, i), '' ORDER BY tag) FROM crm.users, UNNEST(tags) AS tag WITH OFFSET AS i`:     "STRING x0y1z0",
		`ARRAY_AGG(id IGNORE NULLS ORDER BY n DESC LIMIT 1)[SAFE_OFFSET(0)] FROM crm.users`:                    "STRING b",
		`* EXCEPT (id) FROM crm.users QUALIFY ROW_NUMBER() OVER (ORDER BY n DESC) = 1`:                         "INTEGER 9",
		`x FROM UNNEST([1, NULL]) x ORDER BY x LIMIT 1`:                                                        "INTEGER <nil>",
		`LOGICAL_OR(n > 8) FROM crm.users`:                                                                     "BOOLEAN true",
		`TIMESTAMP_ADD(TIMESTAMP '1970-01-01 09:00:00+09', INTERVAL 1 + 1 SECOND)`:                             "TIMESTAMP 2000000",
		`TIMESTAMP_TRUNC(TIMESTAMP_MICROS(1999), MILLISECOND)`:                                                 "TIMESTAMP 1000",
		`TIMESTAMP_DIFF(CURRENT_TIMESTAMP(), TIMESTAMP_SUB(CURRENT_TIMESTAMP, INTERVAL 2 HOUR), MINUTE)`:       "INTEGER 120",
		`FORMAT_TIMESTAMP('%F %T', TIMESTAMP_SECONDS(0), 'Asia/Tokyo')`:                                        "STRING 1970-01-01 09:00:00",
		`DATE_DIFF(DATE_SUB(DATE(2024, 3, 1), INTERVAL 1 DAY), PARSE_DATE('%Y%m%d', '20240201'), DAY)`:         "INTEGER 28",
		`CAST(DATE_TRUNC(DATE '2024-03-06', WEEK) AS STRING)`:                                                  "STRING 2024-03-03",
		`EXTRACT(YEAR FROM d.day) FROM (SELECT DATE '2024-03-06' AS day) d`:                                    "INTEGER 2024",
		`SAFE.PARSE_DATE('%F', 'soon')`:                                                                        "DATE <nil>",
	} {
		if got, err := firstValue(t, s, "SELECT "+selected); got != want || err != nil {
			t.Errorf("SELECT %s\n got %q, %v\nwant %q", selected, got, err, want)
		}
	}

	outside := filepath.Join(t.TempDir(), "outside.csv")
	testenv.Must(t, os.WriteFile(outside, []byte("a\n1\n"), 0o600))
	for query, want := range map[string]string{
		"SELECT 'a":                  "unclosed literal",
		"SELECT 1,\n '\\q'":          `illegal escape sequence \q at [2:2]`,
		"SELECT (1; SELECT 2)":       `unexpected ";"`,
		"SELECT @missing":            "'missing' not found",
		"SELECT 1 AS a, 2 AS A":      "Duplicate column names",
		"SELECT nope FROM crm.users": "nope",
		"SELECT * FROM read_csv('" + filepath.ToSlash(outside) + "')": "disabled",
	} {
		if _, err := firstValue(t, s, query); err == nil || failureOf(err).reason != "invalidQuery" || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want invalidQuery with %q", query, err, want)
		}
	}
}
