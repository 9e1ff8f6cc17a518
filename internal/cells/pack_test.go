package cells_test

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
)

var null = cells.Vector{Null: []bool{true}}

func str(s string) cells.Vector    { return cells.Vector{Bytes: [][]byte{[]byte(s)}} }
func integer(n int64) cells.Vector { return cells.Vector{Ints: []int64{n}} }
func float(f float64) cells.Vector { return cells.Vector{Floats: []float64{f}} }
func boolean(b bool) cells.Vector  { return cells.Vector{Bools: []bool{b}} }
func at(t time.Time) cells.Vector  { return integer(t.UnixMicro()) }

func pack(plan *cells.Plan, values ...cells.Vector) (cells.Row, error) {
	return plan.AppendRow(nil, &cells.Batch{Rows: 1, Vectors: values}, 0)
}

func mustPack(t *testing.T, plan *cells.Plan, values ...cells.Vector) cells.Row {
	t.Helper()
	row, err := pack(plan, values...)
	if err != nil {
		t.Fatal(err)
	}
	return row
}

// valuesOf joins a row's values with commas.
func valuesOf(plan *cells.Plan, row cells.Row) string {
	var all []string
	for _, _, values := row.Open(plan); len(values) > 0; {
		var value []byte
		if value, values = values.Next(); value == nil {
			value = []byte("NULL")
		}
		all = append(all, string(value))
	}
	return strings.Join(all, ",")
}

func TestEncodings(t *testing.T) {
	const instant = "2026-01-31T09:30:00.123456Z"
	for _, c := range []struct {
		kind         cells.Type
		value        cells.Vector
		text, binary string
	}{
		{cells.String, str("花子"), "花子", "花子"},
		{cells.Bytes, str("\x00\xff"), "\x00\xff", "\x00\xff"},
		{cells.Int64, integer(-2), "-2", "\xff\xff\xff\xff\xff\xff\xff\xfe"},
		{cells.Float64, float(1.5), "1.5", "\x3f\xf8\x00\x00\x00\x00\x00\x00"},
		{cells.Float64, float(1e20), "100000000000000000000", "\x44\x15\xaf\x1d\x78\xb5\x8c\x40"},
		{cells.Float64, float(1e21), "1e+21", "\x44\x4b\x1a\xe4\xd6\xe2\xef\x50"},
		{cells.Float64, float(math.Inf(-1)), "-Inf", "\xff\xf0\x00\x00\x00\x00\x00\x00"},
		{cells.Bool, boolean(true), "true", "\x01"},
		{cells.Bool, boolean(false), "false", "\x00"},
		{cells.Timestamp, at(uploaded), instant, instant},
		{cells.Date, str("2026-01-31"), "2026-01-31", "2026-01-31"},
		{cells.Decimal, str("-0.5"), "-0.5", "-0.5"},
		{cells.Int64, null, "", ""},
	} {
		for encoding, want := range map[config.Encoding]string{config.EncodingText: c.text, config.EncodingBinary: c.binary} {
			plan := compile(t, pipeline(func(p *config.Pipeline) { p.To.Encoding = encoding }), field("id", cells.Int64), field("v", c.kind))
			row := mustPack(t, plan, integer(42), c.value)
			if got := valuesOf(plan, row); got != want || string(row.Key()) != "42" {
				t.Errorf("%s: got %q under the key %q, want %q under 42", encoding, got, row.Key(), want)
			}
		}
	}
}

func TestFloatTextReadsBackExactly(t *testing.T) {
	plan := compile(t, pipeline(), id, field("v", cells.Float64))
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Float64().Draw(t, "float")
		row, _ := pack(plan, str("k"), float(want))
		if got, err := strconv.ParseFloat(valuesOf(plan, row), 64); err != nil || math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("got %q", valuesOf(plan, row))
		}
	})
}

func TestNulls(t *testing.T) {
	for _, c := range []struct {
		pipeline *config.Pipeline
		mode     config.Nulls
		want     string
	}{
		{pipeline(), config.NullsEmpty, ",,x"},
		{pipeline(nulls(config.NullsSkip)), config.NullsSkip, "NULL,,x"},
		{pipeline(nulls(config.NullsDelete)), config.NullsDelete, "NULL,,x"},
		{pipeline(asSnapshot), config.NullsEmpty, ",,x"},
		{pipeline(asSnapshot, nulls(config.NullsSkip)), config.NullsDelete, "NULL,,x"},
	} {
		plan := compile(t, c.pipeline, id, text("a"), text("b"), text("c"))
		if got := valuesOf(plan, mustPack(t, plan, str("k"), null, str(""), str("x"))); got != c.want || plan.Nulls != c.mode {
			t.Errorf("%s, %s: got %q under %s, want %q under %s", c.pipeline.Mode, c.pipeline.To.Nulls, got, plan.Nulls, c.want, c.mode)
		}
	}
}

func TestTimestamps(t *testing.T) {
	plan := compile(t, pipeline(), id, text("a"), changed)
	earlier := uploaded.Add(-time.Hour)
	identities := map[string]bool{}
	for _, c := range []struct {
		given cells.Vector
		want  time.Time
	}{
		{null, uploaded}, {at(uploaded), uploaded}, {at(earlier), earlier}, {at(earlier.Add(time.Microsecond)), earlier}, {integer(0), time.Unix(0, 0)},
	} {
		row := mustPack(t, plan, str("k"), c.given, str("x"))
		if _, micros, _ := row.Open(plan); micros != c.want.UnixMilli()*1000 || valuesOf(plan, row) != "x" {
			t.Errorf("got %q at %d, want x at %s in whole milliseconds", valuesOf(plan, row), micros, c.want)
		}
		identities[string(row.Identity())] = true
	}
	if len(identities) != 3 {
		t.Errorf("got %d identities, want one for each millisecond", len(identities))
	}
}

func TestMaximumAgeIsCheckedByRow(t *testing.T) {
	plan, now := compile(t, pipeline(), id, changed, text("a")), uploaded.Add(2*time.Hour)
	if err := plan.Fit("users", cells.Families{"f": time.Hour}, now); err != nil {
		t.Fatal(err)
	}
	mustPack(t, plan, str("k"), at(now.Add(-59*time.Minute)), str("x"))
	for _, old := range []cells.Vector{at(now.Add(-61 * time.Minute)), null} {
		if _, err := pack(plan, str("k"), old, str("x")); err == nil || !strings.Contains(err.Error(), "maximum age of 1h") {
			t.Errorf("got %v for an expired row", err)
		}
	}
}

func TestBadRows(t *testing.T) {
	plan := compile(t, pipeline(), id, changed, text("a"))
	longest, largest := strings.Repeat("k", cells.MaxKeyBytes), strings.Repeat("v", cells.MaxCellBytes)
	mustPack(t, plan, str(longest), null, str(largest))
	for _, c := range []struct {
		values []cells.Vector
		want   string
	}{
		{[]cells.Vector{null, null, null}, `the key (column "id") is empty`},
		{[]cells.Vector{str(""), null, null}, "is empty"},
		{[]cells.Vector{str(longest + "k"), null, null}, "the key has 4097 bytes"},
		{[]cells.Vector{str("k"), null, str(largest + "v")}, `column "a" has 10485761 bytes`},
		{[]cells.Vector{str("k"), integer(-1), null}, "between 1970 and 9999"},
		{[]cells.Vector{str("k"), at(time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)), null}, "between 1970 and 9999"},
	} {
		dst, err := plan.AppendRow(cells.Row("before"), &cells.Batch{Rows: 1, Vectors: c.values}, 0)
		if err == nil || !strings.Contains(err.Error(), c.want) || string(dst) != "before" {
			t.Errorf("got %v and %.20q, want %q and nothing appended", err, dst, c.want)
		}
	}
}

func TestRowLimit(t *testing.T) {
	large := str(strings.Repeat("v", cells.MaxCellBytes))
	schema := []cells.Field{id}
	for i := range 7 {
		schema = append(schema, text(fmt.Sprint("c", i)))
	}
	plan := compile(t, pipeline(nulls(config.NullsSkip)), schema...)
	_, whole := pack(plan, str("k"), large, large, large, large, large, large, large)
	_, merged := plan.Merge(
		mustPack(t, plan, str("k"), large, large, large, large, null, null, null),
		mustPack(t, plan, str("k"), null, null, null, null, large, large, large))
	for _, err := range []error{whole, merged} {
		if err == nil || !strings.Contains(err.Error(), "the row has") {
			t.Errorf("got %v for a row of 70 MiB", err)
		}
	}
}

func TestSeriesKeepToTheirOwnCells(t *testing.T) {
	bySegment := func(p *config.Pipeline) { p.Mode, p.Series = config.ModeSnapshot, []string{"segment"} }
	p := pipeline(bySegment, qualifier("a", "{segment}"))
	mustPack(t, compile(t, p, id, text("a")), str("u1"), null)

	shared := compile(t, p, id, text("a"), text("b"))
	mustPack(t, shared, str("u1#sports"), null, null)
	if _, err := pack(shared, str("u1"), null, null); err == nil || !strings.Contains(err.Error(), `lacks "sports"`) {
		t.Errorf("got %v for a cell that every series would write", err)
	}
}

func TestMerge(t *testing.T) {
	const conflict = `rows with this key give column "b" different values`
	for _, c := range []struct {
		mode config.Nulls
		x, y cells.Vector
		want string
	}{
		{config.NullsEmpty, str("1"), str("1"), "same,1"},
		{config.NullsEmpty, null, str(""), "same,"},
		{config.NullsEmpty, null, str("1"), conflict},
		{config.NullsSkip, null, null, "same,NULL"},
		{config.NullsSkip, null, str("1"), "same,1"},
		{config.NullsSkip, str(""), str("1"), conflict},
		{config.NullsDelete, null, str(""), conflict},
	} {
		plan := compile(t, pipeline(nulls(c.mode)), id, text("a"), text("b"))
		x, y := mustPack(t, plan, str("k"), str("same"), c.x), mustPack(t, plan, str("k"), str("same"), c.y)
		for _, rows := range [][2]cells.Row{{x, y}, {y, x}} {
			merged, err := plan.Merge(rows[0], rows[1])
			got := fmt.Sprint(err)
			if err == nil && bytes.Equal(merged.Identity(), x.Identity()) {
				got = valuesOf(plan, merged)
			}
			if got != c.want {
				t.Errorf("%s: merging %q gave %q, want %q", c.mode, rows, got, c.want)
			}
		}
	}
}
