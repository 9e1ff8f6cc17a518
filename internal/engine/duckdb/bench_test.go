//go:build unix

package duckdb_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
)

// BenchmarkRead measures from File.Open to emit, in CPU time for each row.
func BenchmarkRead(b *testing.B) {
	const (
		header = "id,segment,score,country,updated,tag\n"
		row    = "user-%09d,segment-%03d,%[2]d,JP,2024-01-02T03:04:05Z,abcdefgh\n"
		object = `{"id":"user-%09d","segment":"segment-%03d","score":%[2]d,"country":"JP","updated":"2024-01-02T03:04:05Z","tag":"abcdefgh"}` + "\n"
	)
	lines := func(name, header, format string) func(int) engine.File {
		return func(rows int) engine.File {
			var text strings.Builder
			text.WriteString(header)
			for i := range rows {
				fmt.Fprintf(&text, format, i, i%997)
			}
			if strings.HasSuffix(name, ".gz") {
				return file(name, gzipped(text.String()))
			}
			return file(name, text.String())
		}
	}
	wide := "id"
	for i := range 100 {
		wide += fmt.Sprint(",c", i)
	}
	withSQL := config.Pipeline{SQL: "SELECT * FROM upload WHERE country = 'JP'"}
	for _, c := range []struct {
		name string
		rows int
		p    config.Pipeline
		file func(rows int) engine.File
	}{
		{"csv", 1e6, config.Pipeline{}, lines("a.csv", header, row)},
		{"csv-sql", 1e6, withSQL, lines("a.csv", header, row)},
		{"csv-int", 1e6, config.Pipeline{Input: config.Input{Columns: declared{"score": config.TypeInt64}}}, lines("a.csv", header, row)},
		{"csv-timestamp", 1e6, config.Pipeline{Input: config.Input{Columns: declared{"updated": config.TypeTimestamp}}}, lines("a.csv", header, row)},
		{"csv-quoted", 1e6, config.Pipeline{}, lines("a.csv", header, `"`+strings.NewReplacer(",", `","`, "\n", "\"\r\n").Replace(row))},
		{"csv-gzip", 1e6, config.Pipeline{}, lines("a.csv.gz", header, row)},
		{"csv-1-column", 1e6, config.Pipeline{}, lines("a.csv", "id,v\n", "user-%09d,%d\n")},
		{"csv-100-columns", 1e5, config.Pipeline{}, lines("a.csv", wide+"\n", "user-%09d"+strings.Repeat(",value%[2]d", 100)+"\n")},
		{"csv-1kB", 1e5, config.Pipeline{}, lines("a.csv", "id,v\n", "user-%09d,%01000d\n")},
		{"jsonl", 1e6, config.Pipeline{}, lines("a.jsonl", "", object)},
		{"parquet", 1e6, config.Pipeline{}, func(rows int) engine.File {
			return parquetOf(b, "a.parquet", fmt.Sprintf(`SELECT 'user-' || (1000000000 + i) AS id, 'segment-' || (i %% 997) AS segment, i %% 997 AS score,
				'JP' AS country, TIMESTAMP '2024-01-02' AS updated, 'abcdefgh' AS tag FROM range(%d) t(i)`, rows))
		}},
		{"small", 1000, config.Pipeline{}, lines("a.csv", header, row)},
		{"small-sql", 1000, withSQL, lines("a.csv", header, row)},
	} {
		b.Run(c.name, func(b *testing.B) {
			j := newJob(b, c.p, c.file(c.rows))
			start := cpuNanos(b)
			for b.Loop() {
				if rows := countRows(b, j); rows != c.rows {
					b.Fatalf("read %d rows of %d", rows, c.rows)
				}
			}
			b.ReportMetric(float64(cpuNanos(b)-start)/float64(b.N*c.rows), "cpu-ns/row")
		})
	}
}

func cpuNanos(b *testing.B) int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}
