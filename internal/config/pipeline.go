package config

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jaguchi/jaguchi/internal/blob"
)

func checkPipeline(s *setting, cfg *Config, p *Pipeline) {
	checkOwnName(s, p.Name)
	if cfg.Pools[p.Name] != nil {
		s.notef(s.line(), "a pool has this name too, and `pause %s` must mean one thing; rename the pipeline", p.Name)
	}
	if cfg.Pools[p.Pool] == nil {
		s.at("pool").failf("unknown pool %.80q; %s", p.Pool, suggest(p.Pool, slices.Sorted(maps.Keys(cfg.Pools))))
	}
	checkMatch(s.at("match"), cfg, p)
	loadSQL(s, cfg.Dir, p)
	checkEngine(s, cfg, p)
	checkDestination(s, cfg, p)
	checkSeries(s, p)
	checkInput(s.at("input"), &p.Input)
	if p.Input.Files == FilesNone && !s.at("sql").written() && !s.at("sql_file").written() {
		s.at("input", "files").failf("none needs `sql`, since there is no file to copy columns from")
	}

	if p.Mode != ModeSnapshot && !s.at("mode").broken() {
		s.forbid("applies only to `mode: snapshot`", "max_delete_percent")
	}
	if inRange := p.MaxDeletePercent >= 0 && p.MaxDeletePercent <= 100; !inRange {
		s.at("max_delete_percent").failf("must be from 0 to 100, not %v", p.MaxDeletePercent)
	}
	if p.MaxBadRows < 0 || p.MaxBadRows > maxBadRows {
		s.at("max_bad_rows").failf("must be from 0 to %d, not %d", maxBadRows, p.MaxBadRows)
	}
	if p.MaxBadRows > 0 && p.Mode == ModeSnapshot {
		s.at("max_bad_rows").failf("must be 0 in a snapshot, where a row that is left out would be deleted")
	}
	atLeast(s.at("max_attempts"), p.MaxAttempts, 1)
	atLeast(s.at("timeout"), p.Timeout, time.Millisecond)
}

func checkMatch(s *setting, cfg *Config, p *Pipeline) {
	if !s.written() {
		s.failf("is required: a pattern such as gs://BUCKET/folder/*.csv")
	}
	if files, err := blob.ParseURL(cfg.State.Files); err == nil && p.Match.reaches(files.Join("")) {
		s.notef(s.line(), "can match Jaguchi's own files under %.200q; narrow it, or move state.files", cfg.State.Files)
	}
}

func checkEngine(s *setting, cfg *Config, p *Pipeline) {
	if p.OwnStatement && p.Engine != EngineExport {
		s.at("engine").failf("must be export, since the SQL is an EXPORT DATA statement")
	}
	if p.Engine == EngineDuckDB {
		return
	}
	for _, key := range []string{"location", "dataset"} {
		if needed := s.parent.parent.at("bigquery", key); !needed.written() && !needed.broken() {
			s.at("engine").notef(s.at("engine").line(), "%s needs the setting %s", p.Engine, needed.path)
		}
	}
	if p.Engine != EngineExport {
		return
	}
	if p.Mode == ModeSnapshot {
		s.at("mode").failf("the export engine cannot run snapshots; use `engine: bigquery`")
	}
	if p.To.Nulls != NullsEmpty && !p.OwnStatement {
		s.at("to", "nulls").failf("the export engine cannot %s NULLs; use `engine: bigquery`", p.To.Nulls)
	}
	if !p.OwnStatement && !s.at("to", "app_profile").written() && !sqlUnknown(s) {
		s.at("to", "app_profile").failf("is required by the export engine: a profile with single-cluster routing and low priority")
	}
	if pool := cfg.Pools[p.Pool]; pool != nil && pool.MaxRowsPerSecond > 0 {
		s.at("engine").notef(s.at("engine").line(),
			"an export cannot be paced, but pool %q sets max_rows_per_second; use another pool, or `engine: bigquery`", p.Pool)
	}
}

func checkDestination(s *setting, cfg *Config, p *Pipeline) {
	to := s.at("to")
	if p.OwnStatement {
		const why = "has no effect on an EXPORT DATA statement, which runs as written; remove it"
		s.forbid(why, "key")
		to.forbid(why, "family", "qualifiers", "encoding", "nulls")
	}
	if !p.OwnStatement || to.at("instance").written() || to.at("table").written() {
		instanceName.require(to.at("instance"), p.To.Instance)
		tableName.require(to.at("table"), p.To.Table)
	}
	tableName.check(to.at("app_profile"), p.To.AppProfile)
	familyName.check(to.at("family"), p.To.Family)
	if p.To.Instance == cfg.State.Instance && p.To.Table == cfg.State.Table && to.at("table").written() {
		to.at("table").failf("is Jaguchi's own state table; write to another")
	}
	if strings.TrimSpace(p.Key) == "" {
		s.at("key").failf("want the name of a column")
	}

	columns := slices.Sorted(maps.Keys(p.To.Qualifiers))
	checkColumnNames(to.at("qualifiers"), columns)
	for _, column := range columns {
		qualifier := to.at("qualifiers", column)
		if strings.EqualFold(column, p.Key) {
			qualifier.failf("is the key column, which has no qualifier")
		}
		for _, used := range placeholder.FindAllStringSubmatch(p.To.Qualifiers[column], -1) {
			checkCapture(qualifier, p, used[1])
		}
	}
}

func checkCapture(s *setting, p *Pipeline, name string) {
	// With no usable pattern there is no telling.
	if names := p.Match.Names(); p.Match.names != nil && !slices.Contains(names, name) {
		s.failf("%.80q is not among the captures of `match`; %s", name, suggest(name, names))
	}
}

// checkSeries makes sure that two series of a deleting pipeline never share a cell.
func checkSeries(s *setting, p *Pipeline) {
	series := s.at("series")
	if !p.Deletes() {
		if !s.at("mode").broken() && !s.at("to", "nulls").broken() {
			s.forbid("applies only to a pipeline that deletes: `mode: snapshot` or `to.nulls: delete`", "series")
		}
		return
	}
	if names := p.Match.Names(); len(names) > 0 && !series.written() && p.Engine != EngineExport {
		series.failf("is required when a pipeline with captures deletes: list those of [%s] that tell one series of uploads from another, or write [] if all uploads are one series",
			strings.Join(names, ", "))
	}
	for i, name := range p.Series {
		checkCapture(series, p, name)
		if slices.Contains(p.Series[:i], name) {
			series.failf("lists %.80q twice", name)
		}
		if series.broken() {
			return
		}
		inQualifier := slices.ContainsFunc(slices.Collect(maps.Values(p.To.Qualifiers)), func(q string) bool {
			return strings.Contains(q, "{"+name+"}")
		})
		if !inQualifier && !usesParameter(p.SQL, name) && !sqlUnknown(s) {
			series.failf("%.80q reaches neither the key nor a qualifier, so one series would delete another's cells; use it in to.qualifiers as {%[1]s}, or in the SQL for the key as $%[1]s (@%[1]s on BigQuery)", name)
		}
	}
}
