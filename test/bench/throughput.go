package main

import (
	"context"
	"fmt"
)

const million = 1_000_000

// The loads that others are compared with.
var (
	reference    = single("copy", six(3*million, plainCSV)).times(3)
	referenceSQL = single("sql", six(3*million, plainCSV))
)

func (job load) size() string {
	if uploads := job.rounds * job.atOnce; uploads > 1 {
		return fmt.Sprintf("%d × %s", uploads, count(job.file.rows))
	}
	return count(job.file.rows)
}

func csvSection() section {
	beside := func(name, label string, job load) benchmark {
		return benchmark{name, func(ctx context.Context, s *suite) ([]row, error) {
			ours, err := s.measure(ctx, job)
			if err != nil {
				return nil, err
			}
			theirs, err := s.measure(ctx, load{plain, "copy", job.file, job.rounds, job.atOnce})
			return []row{{
				label, job.size(), rate(ours.perCPUSecond()), rate(theirs.perCPUSecond()), ratio(ours.perCPUSecond(), theirs.perCPUSecond()),
				ratio(ours.perSecond(), theirs.perSecond()), mebibytes(ours.peak),
			}}, err
		}}
	}
	shaped := func(s *shape, rows int) load { return single("copy", file{shape: s, rows: rows, format: plainCSV}) }
	return section{
		name: "csv", title: "CSV beside the baseline",
		header: row{"File", "Rows", "Jaguchi, rows/CPU-s", "Baseline, rows/CPU-s", "Ratio", "Ratio by the clock", "Jaguchi's peak RSS"},
		cases: []benchmark{
			beside("1k", "Six columns", shaped(sixColumns, 1000).times(100)),
			beside("100k", "Six columns", shaped(sixColumns, 100_000).times(10)),
			beside("3m", "Six columns", reference),
			beside("30m", "Six columns", shaped(sixColumns, 30*million)),
			beside("narrow", "A key and 1 column", shaped(oneValue, 3*million)),
			beside("wide", "A key and 100 columns", shaped(wide, 200_000)),
			beside("long", "A key and a 1 kB value", shaped(longValue, 500_000)),
			beside("quoted", "Six columns, all quoted", single("copy", six(3*million, quotedCSV))),
			beside("gzip", "Six columns, gzip", single("copy", six(3*million, gzipCSV))),
			beside("sql", "Six columns, with SQL", referenceSQL),
			beside("sql-100k", "Six columns, with SQL", single("sql", six(100_000, plainCSV)).times(10)),
		},
	}
}

// relative is a case whose cost for each row is set beside another load's.
func relative(name, label string, job, other load) benchmark {
	return benchmark{name, func(ctx context.Context, s *suite) ([]row, error) {
		c, err := s.measure(ctx, job)
		if err != nil {
			return nil, err
		}
		s.current += "/reference" // so that its profile is not taken for this case's
		base, err := s.measure(ctx, other)
		return []row{{label, job.size(), rate(c.perCPUSecond()), percent(base.perCPUSecond(), c.perCPUSecond()), mebibytes(c.peak)}}, err
	}}
}

func formatsSection() section {
	as := func(name, label string, f format) benchmark {
		return relative(name, label, single("copy", six(3*million, f)), reference)
	}
	return section{
		name: "formats", title: "Other formats",
		header: row{"Format", "Rows", "Rows/CPU-s", "CPU a row, against CSV", "Peak RSS"},
		cases:  []benchmark{as("tsv", "TSV", tsv), as("jsonl", "JSON Lines", jsonLines), as("parquet", "Parquet", parquet)},
	}
}

func enginesSection() section {
	on := func(engine string) benchmark {
		return relative(engine, "`"+engine+"` (modelled)", single(engine, referenceSQL.file), referenceSQL)
	}
	return section{
		name: "engines", title: "Engines",
		header: row{"Engine", "Rows", "Rows/CPU-s", "CPU a row, against `duckdb`", "Peak RSS"},
		cases:  []benchmark{on("bigquery"), on("export")},
	}
}

func largeSection() section {
	large := single("copy", six(30*million, plainCSV))
	return section{
		name: "large", title: "Large jobs",
		header: row{"Jobs", "Rows", "Rows/CPU-s", "CPU a row, against 3M rows", "Peak RSS"},
		cases:  []benchmark{relative("one", "One", large, reference), relative("three", "Three at once", large.together(3), reference)},
	}
}

func snapshotsSection() section {
	return section{
		name: "snapshots", title: "Snapshots",
		header: row{"Snapshot of 10,000,000 rows", "Rows written", "Of a full load", "CPU", "Peak RSS"},
		cases: []benchmark{{"churn", func(ctx context.Context, s *suite) ([]row, error) {
			return snapshots(ctx, s, 10*million)
		}}},
	}
}

// snapshots gives each upload a new worker, which has only the bucket to go by.
func snapshots(ctx context.Context, s *suite, size int) (rows []row, err error) {
	files := []file{six(size, plainCSV), {shape: sixColumns, rows: size, format: plainCSV, churned: true}}
	err = s.inWorld(ctx, files, func(w *world) error {
		for i, label := range []string{"The first", "The next, with 2% churn"} {
			err := w.withLoader(ctx, jaguchi, func(l *loader) error {
				c, err := l.run(ctx, single("snapshot", files[i]))
				rows = append(rows, row{label, count(c.rows), percent(float64(c.rows), float64(size)), seconds(c.cpu), mebibytes(c.peak)})
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return rows, err
}
