package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// head is six lines, so a pipeline's first setting is on line 7.
const head = `project: acme
subscription: jobs
state: {instance: serving, files: "gs://own/state"}
bigquery: {location: US, dataset: staging}
pipelines:
  p:
`

const (
	match = "match: gs://up/{segment}/*.csv"
	to    = "to: {instance: serving, table: users}"
)

func pipelineFile(settings ...string) string {
	return head + "    " + strings.Join(settings, "\n    ") + "\n"
}

func mustParse(t *testing.T, text, dir string) *Config {
	t.Helper()
	cfg, err := Parse([]byte(text), dir)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

var samePattern = cmp.Comparer(func(a, b Pattern) bool { return a.String() == b.String() })

func TestLoadAppliesDefaults(t *testing.T) {
	got, err := Load("testdata/full.yaml")
	if err != nil {
		t.Fatal(err)
	}
	dir, _ := filepath.Abs("testdata")
	want := &Config{
		Project: "acme-ads", Subscription: "jaguchi-jobs", Topic: "jaguchi-jobs", Lease: 30 * time.Second, Dir: dir,
		State:    State{"serving", "jaguchi_state", "jaguchi-state", "gs://acme-jaguchi/state"},
		BigQuery: BigQuery{Location: "asia-northeast1", Dataset: "jaguchi_staging"},
		Pools:    map[string]*Pool{"default": {"default", 3, 50000, 20 * time.Millisecond}},
		Pipelines: map[string]*Pipeline{
			"profiles": {
				Name: "profiles", Match: mustPattern(t, "gs://acme-uploads/profiles/**/*.csv"), Engine: EngineDuckDB,
				Key: "user_id", Pool: "default", Mode: ModeMerge, MaxDeletePercent: 30, MaxAttempts: 5, Timeout: 6 * time.Hour,
				To: Destination{Instance: "serving", Table: "users", Family: "profile", Encoding: EncodingText, Nulls: NullsEmpty},
			},
			"segments": {
				Name: "segments", Match: mustPattern(t, "gs://acme-uploads/segments/{segment}/*.csv.gz"), Engine: EngineBigQuery,
				Key: "rowkey", Pool: "default", Mode: ModeMerge, MaxDeletePercent: 30, MaxAttempts: 5, Timeout: 6 * time.Hour,
				SQL:   "SELECT user_id AS rowkey, score FROM upload WHERE score > 20",
				Input: Input{Columns: map[string]ColumnType{"score": TypeInt64}},
				To:    Destination{"serving", "users", "batch-low", "seg", map[string]string{"score": "{segment}"}, EncodingText, NullsEmpty},
			},
		},
	}
	if diff := cmp.Diff(want, got, samePattern); diff != "" {
		t.Error(diff)
	}
}

func TestSettingsAsPeopleWriteThem(t *testing.T) {
	tab := func(p *Pipeline) bool { return p.Input.Delimiter == "\t" }
	for _, c := range []struct {
		settings string
		holds    func(*Pipeline) bool
	}{
		{`input: {delimiter: "\t"}`, tab},
		{`input: {delimiter: '\t'}`, tab},
		{`input: {delimiter: tab}`, tab},
		{"input: {columns: {a: INT, b: Varchar, c: double, d: BOOLEAN, e: decimal}}", func(p *Pipeline) bool {
			return fmt.Sprint(p.Input.Columns) == "map[a:int64 b:string c:float64 d:bool e:numeric]"
		}},
		{"input: {header: no, names: [id, 007], charset: Shift_JIS}", func(p *Pipeline) bool { return !p.Input.HasHeader() && p.Input.Names[1] == "007" }},
		{"mode: snapshot\n    series: []\n    max_delete_percent: 0", func(p *Pipeline) bool { return p.MaxDeletePercent == 0 && p.Deletes() }},
		{"mode: snapshot\n    series: [segment]\n    sql: SELECT $segment || id AS rowkey, v FROM upload", func(p *Pipeline) bool { return len(p.Series) == 1 }},
		{"max_bad_rows: 1_000_000\n    priority: -010", func(p *Pipeline) bool { return p.MaxBadRows == 1e6 && p.Priority == -10 }},
		{"<<: [{priority: 1, key: a}, {priority: 2, max_attempts: 9}]\n    key: b", func(p *Pipeline) bool {
			return p.Priority == 1 && p.Key == "b" && p.MaxAttempts == 9
		}},
		{`sql: "-- EXPORT DATA\nSELECT 1 /* */ EXPORT DATA"`, func(p *Pipeline) bool { return !p.OwnStatement }},
		{`sql: "# a\n-- b\n/* c * d **/ export /**/ Data OPTIONS() AS SELECT 1"` + "\n    engine: export", func(p *Pipeline) bool { return p.OwnStatement }},
	} {
		if p := mustParse(t, pipelineFile(match, to, c.settings), ".").Pipelines["p"]; !c.holds(p) {
			t.Errorf("%s gave %+v", c.settings, p)
		}
	}
}

func TestAnchorsShareSettingsButNotMemory(t *testing.T) {
	cfg := mustParse(t, pipelineFile(match, "to: &to {instance: serving, table: users}")+
		"  q: {match: 'gs://up/q', to: {<<: *to, table: other}}\npools: {slow: }\n", ".")
	if p, q := cfg.Pipelines["p"].To, cfg.Pipelines["q"].To; p.Table != "users" || q.Table != "other" || q.Instance != "serving" {
		t.Errorf("got %+v and %+v", p, q)
	}
	if cfg.Pools["slow"].MaxJobs != 3 || cfg.Pools[DefaultPool].MaxJobs != 3 {
		t.Errorf("got pools %+v", cfg.Pools)
	}
}

func TestFilesSavedOnWindows(t *testing.T) {
	dir := t.TempDir()
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	const sql = "EXPORT DATA\nOPTIONS() AS SELECT 1\n"
	if err := os.WriteFile(filepath.Join(dir, "q.sql"), []byte(windows(sql)), 0o666); err != nil {
		t.Fatal(err)
	}
	text := pipelineFile(match, "engine: export", "sql_file: q.sql")
	got := mustParse(t, windows(text), dir)
	if diff := cmp.Diff(mustParse(t, text, dir), got, samePattern); diff != "" {
		t.Error(diff)
	}
	if p := got.Pipelines["p"]; p.SQL != sql || !p.OwnStatement {
		t.Errorf("got %+v", p)
	}
}

func TestLoadNamesTheFileAndEveryProblem(t *testing.T) {
	path := filepath.Join(t.TempDir(), "prod.yaml")
	if _, err := Load(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if err := os.WriteFile(path, []byte(pipelineFile(match, to, "timout: 1h", "mode: snapshoot")+"lease: 1s\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	_, err := Load(path)
	want := strings.ReplaceAll(`F:9: pipelines.p.timout: unknown setting; did you mean "timeout"?
F:10: pipelines.p.mode: unknown value "snapshoot"; did you mean "snapshot"?
F:11: lease: must be at least 10s, not 1s`, "F", path)
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestAliasesCannotBlowUp(t *testing.T) {
	text := pipelineFile(match, to, "input: &in {header: false, names: ["+strings.Repeat("a,", 5000)+"]}")
	for i := range 5000 {
		text += fmt.Sprintf("  p%d: {input: *in}\n", i)
	}
	if _, err := Parse([]byte(text), "."); err == nil || !strings.Contains(err.Error(), "aliases are expanded") {
		t.Errorf("got %.200v", err)
	}
}

func FuzzParse(f *testing.F) {
	full, err := os.ReadFile("testdata/full.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(full))
	f.Add("pipelines: &a {<<: *a, p: *a}")
	for _, m := range mistakes() {
		f.Add(m.text)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "sql_file") {
			t.Skip("could name any file on the machine")
		}
		cfg, err := Parse([]byte(text), dir)
		if err != nil {
			problems, _ := errors.AsType[Problems](err)
			if len(problems) == 0 {
				t.Fatalf("%v is not a list of problems", err)
			}
			for _, p := range problems {
				if p.Line < 1 || p.Message == "" || strings.Contains(p.Message, "%!") && !strings.Contains(text, "%") {
					t.Errorf("badly formed problem %q", p)
				}
			}
			return
		}
		if cfg.Project == "" || cfg.Topic == "" || cfg.Lease < minLease || len(cfg.Pipelines) == 0 {
			t.Errorf("accepted %+v", cfg)
		}
		for _, p := range cfg.Pipelines {
			if pool := cfg.Pools[p.Pool]; pool == nil || pool.MaxJobs < 1 || p.Match.Bucket() == "" || p.MaxAttempts < 1 ||
				p.Timeout <= 0 || p.To.Table == "" && !p.OwnStatement || p.Engine == EngineExport && p.Deletes() {
				t.Errorf("accepted %+v", p)
			}
		}
	})
}
