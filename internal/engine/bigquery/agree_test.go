package bigquery

import (
	"database/sql"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/fault"
	"github.com/jaguchi/jaguchi/internal/sim/simbq"
)

var seeds = flag.Uint64("seeds", 30, "how many random uploads TestEnginesAgree tries")

// samples has awkward values of each type, in DuckDB's SQL.
var samples = map[string][]string{
	"VARCHAR":        {"''", "'007'", "'it''s'", `'\x00"'`, "'蛇口🚰'", "'a' || chr(0) || chr(10)", "' '", "repeat('é', 2048)", "repeat('k', 4097)"},
	"BLOB":           {"''", `'\x00'`, `'\xFF\xFE'`, `'a\x5Cx00'`},
	"BIGINT":         {"0", "-1", "300", "4294967296", "9223372036854775807", "-9223372036854775808"},
	"BOOLEAN":        {"true", "false"},
	"DATE":           {"'0001-01-01'", "'1969-12-31'", "'2024-02-29'", "'9999-12-31'"},
	"DECIMAL(38,9)":  {"0", "100", "-0.5", "10.010", "0.000000001", "'-99999999999999999999999999999.999999999'"},
	"DECIMAL(38,20)": {"0", "-1000", "'0.00000000000000000001'"},
	"DECIMAL(4,4)":   {"0", "0.5", "-0.0001"},
	"DECIMAL(20,0)":  {"0", "10", "18446744073709551615"},
	"DOUBLE":         {"0", "2.5", "1e21", "-1e-7", "'nan'", "'inf'"},
	"TIMESTAMPTZ": {"'0001-01-01 00:00:00Z'", "'1969-12-31 23:59:59.999999Z'", "'1970-01-01 00:00:00Z'", "'2026-03-04 05:06:07.008Z'",
		"'2026-03-04 05:06:07.008999Z'", "'2026-03-04 05:06:10.1Z'", "'9999-12-31 23:59:59.999999Z'"},
}

var hostileNames = []string{
	"select", "a b", "a.b", "it's", `say "x"`, "back`tick", `back\slash`, "名前", "line\nbreak", "@p", "%s%d", "x'); --", "{v}", "c0", "c1", "cause", "micros", "staged", "flaw",
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// randomize gives the job a random Parquet upload and random settings. It
// reports whether an export has reason to refuse it.
func randomize(t *testing.T, r *rand.Rand, j *testJob) (hasFloat bool) {
	quoted := func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
	valueOf := func(sqlType string) func() string {
		return func() string {
			return "CAST(" + pick(r, append([]string{"NULL"}, samples[sqlType]...)...) + " AS " + sqlType + ")"
		}
	}
	anyValue := func() func() string {
		sqlType := pick(r, slices.Sorted(maps.Keys(samples))...)
		hasFloat = hasFloat || sqlType == "DOUBLE"
		return valueOf(sqlType)
	}
	names := slices.Clone(hostileNames)
	r.Shuffle(len(names), func(a, b int) { names[a], names[b] = names[b], names[a] })

	p := j.pipeline
	j.captures = config.Captures{"v": pick(r, hostileNames...)}
	j.families = cells.Families{"f": pick(r, 0, time.Hour), "g": 0, "cause": 0}
	p.Key, p.MaxBadRows, p.To.Encoding = names[0], 100, pick(r, config.EncodingText, config.EncodingBinary)
	key := valueOf(pick(r, "VARCHAR", "BLOB", "BIGINT", "DATE", "DECIMAL(38,9)"))
	columns, values := []string{p.Key}, []func() string{key}
	if r.IntN(2) == 0 {
		columns, values = append(columns, cells.TimestampColumn), append(values, valueOf("TIMESTAMPTZ"))
	}
	if r.IntN(3) > 0 {
		p.To.Family, p.To.Qualifiers = pick(r, "f", "cause"), map[string]string{names[1]: "q/{v}"}
		for _, name := range names[1 : 2+r.IntN(5)] {
			columns, values = append(columns, name), append(values, anyValue())
		}
	} else {
		p.To.Family = ""
		x, y := anyValue(), anyValue()
		columns, values = append(columns, "g", "f"), append(values, anyValue(), func() string {
			return fmt.Sprintf("CASE WHEN %t THEN {%s: %s, %s: %s} END", r.IntN(4) > 0, quoted(names[1]), x(), quoted(names[2]), y())
		})
	}
	var rows []string
	for range 6 {
		var row []string
		for i, value := range values {
			row = append(row, value()+" AS "+quoted(columns[i]))
		}
		rows = append(rows, slices.Repeat([]string{"SELECT " + strings.Join(row, ", ")}, pick(r, 1, 1, 2))...)
	}

	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false&autoload_known_extensions=false")
	must(t, err)
	defer db.Close()
	j.name = "upload.parquet"
	path := filepath.Join(t.TempDir(), j.name)
	_, err = db.Exec("COPY (" + strings.Join(rows, " UNION ALL ") + ") TO '" + path + "'")
	must(t, err)
	j.content, err = os.ReadFile(path)
	must(t, err)
	return hasFloat
}

// readersAgree checks the bigquery engine against the duckdb one.
func (j *testJob) readersAgree(t *testing.T, e *Engine) outcome {
	t.Helper()
	want, err := j.local(t.Context())
	must(t, err)
	got, err := j.stream(t.Context(), e)
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-duckdb +bigquery:\n%s", diff)
	}
	return want
}

// agree checks that all three engines give the same outcome.
func (j *testJob) agree(t *testing.T, e *Engine) outcome {
	t.Helper()
	want := j.readersAgree(t, e)
	got, err := j.export(t.Context(), e)
	must(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-duckdb +export:\n%s", diff)
	}
	return want
}

func TestEnginesAgree(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simbq.Options{})
	for seed := range *seeds {
		j := w.newJob("")
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			j.t = t
			if hasFloat := randomize(t, rand.New(rand.NewPCG(seed, 0)), j); !hasFloat {
				j.agree(t, w.engine)
				return
			}
			j.readersAgree(t, w.engine)
			_, err := j.export(t.Context(), w.engine)
			wantError(t, err, fault.ClassPermanent, "FLOAT64")
		})
	}
}
