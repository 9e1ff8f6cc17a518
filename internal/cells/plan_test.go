package cells_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/fault"
)

var (
	uploaded = time.Date(2026, 1, 31, 9, 30, 0, 123_456_789, time.UTC)
	id       = field("id", cells.String)
	changed  = field(cells.TimestampColumn, cells.Timestamp)
)

func field(name string, t cells.Type, members ...cells.Field) cells.Field {
	return cells.Field{Name: name, Type: t, SQLType: "T", Fields: members}
}

func text(name string) cells.Field { return field(name, cells.String) }

// pipeline has the defaults, with the key id and the family f, and then the changes.
func pipeline(changes ...func(*config.Pipeline)) *config.Pipeline {
	p := &config.Pipeline{Key: "id", Mode: config.ModeMerge,
		To: config.Destination{Family: "f", Encoding: config.EncodingText, Nulls: config.NullsEmpty}}
	for _, change := range changes {
		change(p)
	}
	return p
}

func noFamily(p *config.Pipeline)   { p.To.Family = "" }
func asSnapshot(p *config.Pipeline) { p.Mode = config.ModeSnapshot }

func nulls(mode config.Nulls) func(*config.Pipeline) {
	return func(p *config.Pipeline) { p.To.Nulls = mode }
}

func qualifier(column, template string) func(*config.Pipeline) {
	return func(p *config.Pipeline) { p.To.Qualifiers = map[string]string{column: template} }
}

var sports = config.Captures{"segment": "sports"}

func compile(t *testing.T, p *config.Pipeline, schema ...cells.Field) *cells.Plan {
	t.Helper()
	plan, err := cells.Compile(schema, p, sports, uploaded)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func wantPermanent(t *testing.T, err error, want string) {
	t.Helper()
	if fault.ClassOf(err) != fault.ClassPermanent || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a permanent error with %q", err, want)
	}
}

func TestAddresses(t *testing.T) {
	pair := field("s", cells.Struct, text("a"), text("b"))
	for _, c := range []struct {
		pipeline *config.Pipeline
		schema   []cells.Field
		want     string
	}{
		{pipeline(), []cells.Field{text("a"), text("ID"), text("B")}, "a>f:a B>f:B"},
		{pipeline(), []cells.Field{id, field("_change_timestamp", cells.Timestamp), text("a")}, "a>f:a"},
		{pipeline(qualifier("A", "{segment}.v")), []cells.Field{id, text("a"), text("b")}, "a>f:sports.v b>f:b"},
		{pipeline(noFamily), []cells.Field{id, text("a"), pair}, "a>a: s.a>s:a s.b>s:b"},
		{pipeline(noFamily, qualifier("s.b", "{segment}")), []cells.Field{id, pair}, "s.a>s:a s.b>s:sports"},
	} {
		var got []string
		for _, column := range compile(t, c.pipeline, c.schema...).Columns {
			got = append(got, column.Name()+">"+column.String())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestRefusedSchemas(t *testing.T) {
	wide := []cells.Field{id}
	for i := range cells.MaxColumns + 1 {
		wide = append(wide, text(fmt.Sprint("c", i)))
	}
	for _, c := range []struct {
		pipeline *config.Pipeline
		schema   []cells.Field
		want     string
	}{
		{pipeline(), []cells.Field{text("user"), text("a")}, `"id" is missing: the columns are "user", "a"`},
		{pipeline(), []cells.Field{id, text("ID"), text("a")}, "appears twice"},
		{pipeline(), []cells.Field{field("id", cells.Float64), text("a")}, "CAST(id AS STRING)"},
		{pipeline(), []cells.Field{id}, "no column to write"},
		{pipeline(), wide, "the limit is 10000"},
		{pipeline(), []cells.Field{id, field("list", cells.Unsupported)}, "CAST(list AS STRING)"},
		{pipeline(), []cells.Field{id, field("s", cells.Struct, text("a"))}, "no form as a cell"},
		{pipeline(noFamily), []cells.Field{id, field("s", cells.Struct, field("t", cells.Struct))}, `"s.t"`},
		{pipeline(qualifier("x", "q")), []cells.Field{id, text("a")}, `to.qualifiers names the column "x"`},
		{pipeline(qualifier("a", "b")), []cells.Field{id, text("a"), text("b")}, `both be written to "f:b"`},
		{pipeline(), []cells.Field{id, text(strings.Repeat("q", cells.MaxQualifierBytes+1))}, "16385 bytes"},
		{pipeline(), []cells.Field{id, text(cells.TimestampColumn), text("a")}, "declare it as timestamp"},
		{pipeline(), []cells.Field{id, changed, changed, text("a")}, "appears twice"},
		{pipeline(asSnapshot), []cells.Field{id, changed, text("a")}, "a pipeline that deletes"},
		{pipeline(nulls(config.NullsDelete)), []cells.Field{id, changed, text("a")}, "a pipeline that deletes"},
	} {
		_, err := cells.Compile(c.schema, c.pipeline, sports, uploaded)
		wantPermanent(t, err, c.want)
	}
}

func TestFit(t *testing.T) {
	const day = 24 * time.Hour
	families := cells.Families{"a": 0, "b": 30 * day, "c": 7 * day, "unused": time.Hour}
	plan := func() *cells.Plan { return compile(t, pipeline(noFamily), id, text("c"), text("a"), text("b")) }

	fresh := plan()
	if err := fresh.Fit("users", families, uploaded.Add(6*day)); err != nil || fresh.MaxAge != 7*day {
		t.Errorf("got %v and a maximum age of %s, want the shortest among the plan's families", err, fresh.MaxAge)
	}
	wantPermanent(t, plan().Fit("users", families, uploaded.Add(8*day)), "would expire at once")
	wantPermanent(t, plan().Fit("users", cells.Families{"a": 0}, uploaded), `no column family "c" (it has ["a"]); set to.family`)
	wantPermanent(t, compile(t, pipeline(), id, text("a")).Fit("users", families, uploaded), "); create it with: cbt createfamily users")

	fresh.Retire([]cells.Address{{Family: "dropped"}, {Family: "unused"}})
	if !slices.Equal(fresh.Retired, []cells.Address{{Family: "unused"}}) {
		t.Errorf("retired %v, want only what the table still has", fresh.Retired)
	}
}
