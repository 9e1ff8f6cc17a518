package config

import (
	"errors"
	"strings"
	"testing"
)

type mistake struct {
	text string
	// want is the start of the only problem, less the file's name.
	want string
}

func mistakes() []mistake {
	good := pipelineFile(match, to)
	with := func(settings ...string) string { return pipelineFile(append([]string{match, to}, settings...)...) }
	dest := func(extra string, settings ...string) string {
		return pipelineFile(append([]string{match, "to: {instance: serving, table: users, " + extra + "}"}, settings...)...)
	}
	edit := func(old, changed string) string { return strings.Replace(good, old, changed, 1) }
	const export, own = "engine: export", "sql: EXPORT DATA OPTIONS() AS SELECT 1"
	return []mistake{
		{"", "1: the file has no settings"},
		{"- a", "1: want `name: value` pairs"},
		{edit("subscription: jobs", "subscription: a: b"), "2: mapping values are not allowed"},
		{good + "---\nlease: 1m", "9: a second YAML document"},
		{good + "# \x8e\xd6", "9: the text is not UTF-8"},
		{good + "project: b", "9: project: is written twice"},
		{edit("project: acme\n", ""), "1: project: is required"},
		{edit("project:", "projet:"), `1: projet: unknown setting; did you mean "project"?`},
		{edit("acme", "a`b"), "1: project: want a project ID"},
		{edit("jobs", "projects/a/subscriptions/b"), "2: subscription: want a Pub/Sub ID"},
		{edit("jobs", "google-jobs"), "2: subscription: Pub/Sub keeps"},
		{edit(`, files: "gs://own/state"`, ""), "3: state.files: is required"},
		{edit("own/state", "own/../x"), "3: state.files: want a folder"},
		{edit("staging", "acme.staging"), "4: bigquery.dataset: want a dataset ID"},
		{edit("staging", "staging, reservation: r"), "4: bigquery.reservation: want projects/"},
		{strings.TrimSuffix(head, "  p:\n"), "5: pipelines: at least one"},
		{good + "lease: 30", "9: lease: want a duration"},
		{good + "lease:", "9: lease: has no value"},
		{good + "pools: {default: {max_jobs: 0}}", "9: pools.default.max_jobs: must be at least 1"},
		{good + "pools: {default: {max_jobs: 1.5}}", "9: pools.default.max_jobs: want a whole number"},
		{good + "pools: {p: {}}", "6: pipelines.p: a pool has this name too"},
		{edit("  p:", "  a b:"), `6: pipelines."a b": want a name`},
		{pipelineFile(to), "6: pipelines.p.match: is required"},
		{pipelineFile(match, "to: {instance: serving}", "table: users"), `9: pipelines.p.table: unknown setting here; it belongs under "to"`},
		{edit("up/{segment}/*.csv", "own/**/*.csv"), "7: pipelines.p.match: can match Jaguchi's own files"},
		{edit("table: users", "table: jaguchi_state"), "8: pipelines.p.to.table: is Jaguchi's own state table"},
		{with("pool: defaults"), `9: pipelines.p.pool: unknown pool "defaults"; did you mean "default"?`},
		{with("engine: spark"), `9: pipelines.p.engine: unknown value "spark"; want one of duckdb, bigquery, export`},
		{strings.Replace(with("engine: bigquery"), ", dataset: staging", "", 1), "9: pipelines.p.engine: bigquery needs the setting bigquery.dataset"},
		{with(export), "8: pipelines.p.to.app_profile: is required"},
		{dest("app_profile: low", export, "mode: snapshot"), "10: pipelines.p.mode: the export engine cannot"},
		{dest("app_profile: low, nulls: skip", export), "8: pipelines.p.to.nulls: the export engine cannot"},
		{dest("app_profile: low", export) + "pools: {default: {max_rows_per_second: 5}}", "9: pipelines.p.engine: an export cannot be paced"},
		{with(own), "6: pipelines.p.engine: must be export"},
		{with(export, own, "key: id"), "11: pipelines.p.key: has no effect"},
		{dest("encoding: text", export, own), "8: pipelines.p.to.encoding: has no effect"},
		{pipelineFile(match, "to: {table: users}", export, own), "8: pipelines.p.to.instance: is required"},
		{with("sql: SELECT 1", "sql_file: q.sql"), "10: pipelines.p.sql_file: cannot be used with"},
		{with("sql_file: absent.sql"), "9: pipelines.p.sql_file: open "},
		{with(`sql: " "`), "9: pipelines.p.sql: holds no SQL"},
		{with("input: {header: false}"), "9: pipelines.p.input.names: is required"},
		{with("input: {names: [a]}"), "9: pipelines.p.input.names: is for a file with no header"},
		{with("input: {header: false, names: [a, A]}"), `9: pipelines.p.input.names: names the column "A" twice`},
		{with("input: {header: false, names: [score], columns: {scor: int}}"), `9: pipelines.p.input.columns: "scor" is not in`},
		{with("input: {format: parquet, charset: utf-8}"), "9: pipelines.p.input.charset: does not apply to parquet"},
		{with("input: {format: tsv, delimiter: ';'}"), "9: pipelines.p.input.delimiter: contradicts"},
		{with("input: {delimiter: comma}"), "9: pipelines.p.input.delimiter: want tab"},
		{with("input: {charset: shift_jsi}"), `9: pipelines.p.input.charset: unknown charset "shift_jsi"; did you mean "shift_jis"?`},
		{with("input: {charset: iso-2022-kr}"), "9: pipelines.p.input.charset: unknown charset"},
		{with("input: {files: none}"), "9: pipelines.p.input.files: none needs `sql`"},
		{with("input: {files: none, format: csv}", "sql: SELECT 1"), "9: pipelines.p.input.format: has no effect"},
		{with("input: {files: '../*'}"), "9: pipelines.p.input.files: want none, or a glob"},
		{with("input: {files: '{segment}.csv'}"), "9: pipelines.p.input.files: cannot use captures"},
		{with("series: []"), "9: pipelines.p.series: applies only"},
		{with("max_delete_percent: 5"), "9: pipelines.p.max_delete_percent: applies only"},
		{with("mode: snapshot", "series: []", "max_delete_percent: NaN"), "11: pipelines.p.max_delete_percent: must be from 0 to 100"},
		{with("mode: snapshot", "series: []", "max_bad_rows: 1"), "11: pipelines.p.max_bad_rows: must be 0 in a snapshot"},
		{with("max_bad_rows: 1000001"), "9: pipelines.p.max_bad_rows: must be from 0 to 1000000"},
		{dest("nulls: delete"), "6: pipelines.p.series: is required"},
		{with("mode: snapshot", "series: [segmnt]"), `10: pipelines.p.series: "segmnt" is not among the captures`},
		{with("mode: snapshot", "series: [segment]", "sql: SELECT '$segment', $segments -- $segment"), `10: pipelines.p.series: "segment" reaches neither`},
		{dest("qualifiers: {v: '{day}'}"), `8: pipelines.p.to.qualifiers.v: "day" is not among the captures`},
		{dest("qualifiers: {v: {segment}}"), "8: pipelines.p.to.qualifiers.v: want a single value; put quotes"},
	}
}

func TestEachMistakeIsReportedOnceWithItsLine(t *testing.T) {
	dir := t.TempDir()
	for _, m := range mistakes() {
		_, err := Parse([]byte(m.text), dir)
		problems, _ := errors.AsType[Problems](err)
		if len(problems) != 1 || !strings.HasPrefix(err.Error(), FileName+":"+m.want) || strings.Contains(err.Error(), "%!") {
			t.Errorf("got  %v\nwant %s", err, m.want)
		}
	}
}
