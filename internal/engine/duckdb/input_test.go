package duckdb_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb/input"
	"github.com/jaguchi/jaguchi/internal/fault"
)

const (
	cleanCSV  = "id,name\n007,Ann\n12345678901234567890,花子\n"
	cleanJSON = `{"id":"007","name":"Ann"}` + "\n" + `{"id":12345678901234567890,"name":"花子"}` + "\n"
)

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func zstded(text string) string { return string(zstd.EncodeTo(nil, []byte(text))) }

func utf16(text string, order unicode.Endianness, bom unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
	return encoded
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanCSV) }
	rows := strings.TrimPrefix(cleanCSV, "id,name\n")
	headerless := config.Input{Header: new(false), Names: []string{"id", "name"}}
	for _, c := range []struct {
		name, content string
		in            config.Input
	}{
		{name: "clean.csv", content: cleanCSV},
		{name: "UPPER.CSV.GZ", content: gzipped(cleanCSV)},
		{name: "content-encoding.csv", content: gzipped(cleanCSV)},
		{name: "already-decoded.csv.gz", content: cleanCSV},
		{name: "twice.csv.gz", content: gzipped(gzipped(cleanCSV))},
		{name: "members.csv.gz", content: gzipped(cleanCSV[:12]) + gzipped(cleanCSV[12:])},
		{name: "frames.csv.zst", content: zstded(cleanCSV[:12]) + zstded(cleanCSV[12:])},
		{name: "no-extension", content: cleanCSV, in: config.Input{Format: config.FormatCSV}},
		{name: "bom.csv", content: "\uFEFF" + swap("id", `"id"`)},
		{name: "bom-wins.csv", content: "\uFEFF" + cleanCSV, in: config.Input{Charset: "shift_jis"}},
		{name: "utf16le.txt", content: utf16(swap(",", "\t", "\n", "\r\n"), unicode.LittleEndian, unicode.UseBOM)},
		{name: "utf16be.csv", content: utf16(cleanCSV, unicode.BigEndian, unicode.UseBOM)},
		{name: "sjis.csv", content: swap("花子", "\x89\xd4\x8e\x71"), in: config.Input{Charset: "shift_jis"}},
		{name: "crlf.csv", content: swap("\n", "\r\n")},
		{name: "cr.csv", content: swap("\n", "\r")},
		{name: "mixed.csv", content: swap("name\n", "name\r\n", "Ann\n", "Ann\r")},
		{name: "no-last-newline.csv", content: strings.TrimSpace(cleanCSV)},
		{name: "ctrl-z.csv", content: cleanCSV + "\x1a"},
		{name: "semicolons.csv", content: swap(",", ";")},
		{name: "tabs.tsv", content: swap(",", "\t")},
		{name: "pipes.csv", content: swap(",", "|")},
		{name: "declared.csv", content: swap(",", "¦"), in: config.Input{Delimiter: "¦"}},
		{name: "spaced.csv", content: swap(",", ", ")},
		{name: "sep.csv", content: "sep=:\r\n" + swap(",", ":")},
		{name: "title.csv", content: "Members, by name; all\n\n" + cleanCSV},
		{name: "padded-title.csv", content: "Members,\nExported:,2024-01-01\n,\n" + cleanCSV},
		{name: "title-over-semicolons.csv", content: "Members, all, 2024\n" + swap(",", ";")},
		{name: "empty-rows.csv", content: "\n" + swap("\n", "\n\n,\n \n,,,\n")},
		{name: "header-case.csv", content: " ID, Name \n" + rows},
		{name: "order.csv", content: "name,id\nAnn,007\n花子,12345678901234567890\n"},
		{name: "quoted.csv", content: "\"id\",\"name\"\n\"007\", \"Ann\" \n12345678901234567890,\"花子\""},
		{name: "trailing-columns.csv", content: swap("\n", ",,\n")},
		{name: "joined.csv", content: swap("Ann\n", "Ann\n\uFEFFid,name\n")},
		{name: "headerless.txt", content: strings.ReplaceAll(rows, ",", ";"), in: headerless},
		{name: "header-after-all.csv", content: cleanCSV, in: headerless},
		{name: "clean.jsonl", content: cleanJSON},
		{name: "lines.json", content: cleanJSON},
		{name: "windows.ndjson", content: "\uFEFF\r\n" + strings.ReplaceAll(cleanJSON, "\n", "\r\n\r\n")},
		{name: "array.json", content: "[" + strings.Replace(cleanJSON, "\n", ",", 1) + "]\n"},
		{name: "indented.json", content: strings.NewReplacer("{", "{\n ", ",", ",\n ").Replace(cleanJSON)},
		{name: "wrapped.json", content: strings.ReplaceAll(cleanJSON, ",", ",\n ")},
		{name: "keys.jsonl", content: `{"Name ":"Ann","ID":"007"}` + "\n" + `{"id":"12345678901234567890","name":"\u82b1\u5b50"}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := newJob(t, config.Pipeline{Input: c.in}, file(c.name, c.content))
			if diff := cmp.Diff([]string{"007 name=Ann", "12345678901234567890 name=花子"}, j.mustRows(t)); diff != "" || j.bad != nil {
				t.Error(diff, j.bad)
			}
		})
	}
}

func TestValues(t *testing.T) {
	list := config.Pipeline{SQL: "SELECT id, 'y' AS v FROM upload", Input: config.Input{Header: new(false), Names: []string{"id"}}}
	for _, c := range []struct {
		name, content string
		p             config.Pipeline
		want          []string
	}{
		{name: "quotes.csv", content: "id,v\n1,\"a,\"\"b\"\"\r\nc\"\n2,5\" disk\n3,\"\"\n4, x \n5,NULL\n#6,\\N",
			want: []string{"1 v=a,\"b\"\r\nc", `2 v=5" disk`, "3 v=NULL", "4 v= x ", "5 v=NULL", `#6 v=\N`}},
		{name: "raw.tsv", content: "id\tv\n1\t\"Hi\", she said\n", want: []string{`1 v="Hi", she said`}},
		{name: "spaces.csv", content: "id v w\n1  \"a b\"\n", p: config.Pipeline{Input: config.Input{Delimiter: " "}}, want: []string{"1 v=NULL w=a b"}},
		{name: "commas-in-values.csv", content: "id;v\n1;a,b,c\n2;1,5\n", want: []string{"1 v=a,b,c", "2 v=1,5"}},
		{name: "case-kept.csv", content: "id,firstName\n1,a\n", want: []string{"1 firstName=a"}},
		{name: "case-from-settings.csv", content: "ID,FIRSTNAME\n1,a\n", want: []string{"1 firstName=a"},
			p: config.Pipeline{Input: config.Input{Columns: declared{"firstName": config.TypeString}}}},
		{name: "odd-names.csv", content: "id,\"a\"\"; --'\"\n1,a\n", p: config.Pipeline{SQL: "FROM upload"}, want: []string{`1 a"; --'=a`}},
		{name: "title-by-sql.csv", content: "Report,,\nuser,n,x\nselect,from,as\n", want: []string{"select n=from"},
			p: config.Pipeline{SQL: "SELECT user AS id, n FROM upload"}},
		{name: "ids.txt", content: "007\r\na,b\n\nc;d\n", p: list, want: []string{"007 v=y", "a,b v=y", "c;d v=y"}},
		{name: "stray-spaces.txt", content: " 007\t\n008 \n\" 9\"\n", p: list, want: []string{"007 v=y", "008 v=y", " 9 v=y"}},
		{name: "empty-columns.csv", content: "007,,\r\n008,,\r\n", p: list, want: []string{"007 v=y", "008 v=y"}},
		{name: "composite-ids.txt", content: "a|1\nb|2\n", p: list, want: []string{"a|1 v=y", "b|2 v=y"}},
		{name: "total-is-data.csv", content: "id,v,n\nTotal,,1\ntotals,a,2\n", want: []string{"Total v=NULL n=1", "totals v=a n=2"}},
		{name: "total-expected.csv", content: "id,v,n\n1,a,2\nTotal,,2\n", p: config.Pipeline{SQL: "FROM upload WHERE id <> 'Total'"}, want: []string{"1 v=a n=2"}},
		{name: "one-column.csv", content: "id\na,b\nid\n", p: config.Pipeline{SQL: list.SQL}, want: []string{"a,b v=y", "id v=y"}},
		{name: "values.jsonl", content: `{"id":1.50,"v":{"a": [1e3, "\u00e9"]}}` + "\n" + `{"id":-0,"v":""}` + "\n" + `{"id":true,"v":null,"late":"a\nb"}`,
			want: []string{`1.50 v={"a":[1e3,"é"]} late=NULL`, "-0 v= late=NULL", "true v=NULL late=a\nb"}},
		{name: "optional.jsonl", content: `{"id":1}`, p: config.Pipeline{Input: config.Input{Columns: declared{"n": config.TypeInt64}}}, want: []string{"1 n=NULL"}},
		{name: "header-only.csv", content: "id,v"},
		{name: "empty.txt", p: list},
		{name: "empty.jsonl"},
		{name: "empty-with-sql.jsonl", p: config.Pipeline{SQL: "SELECT u.user AS id, v FROM upload u WHERE w > ''"}},
		{name: "empty-array.json", content: " [ ] "},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := newJob(t, c.p, file(c.name, c.content))
			if diff := cmp.Diff(c.want, j.mustRows(t)); diff != "" || j.bad != nil {
				t.Error(diff, j.bad)
			}
		})
	}
}

// Rows of every length cross the windows, blocks and vectors on their way.
func TestManyRows(t *testing.T) {
	var csv, objects, want []string
	for i := range 6000 {
		value := strings.Repeat("é", i%150)
		if i == 3000 {
			value = strings.Repeat("long", 300_000)
		}
		csv, objects = append(csv, fmt.Sprintf("%d,%s", i, value)), append(objects, fmt.Sprintf(`{"id":%d,"v":"%s"}`, i, value))
		if value == "" {
			value, objects[i] = "NULL", fmt.Sprintf(`{"id":%d}`, i)
		}
		want = append(want, fmt.Sprintf("%d v=%s", i, value))
	}
	for _, f := range []engine.File{
		file("a.csv", "id,v\r\n"+strings.Join(csv, "\r\n")),
		file("a.jsonl", strings.Join(objects, "\n")),
		file("a.json", "["+strings.Join(objects, " ,\r\n")+"]"),
	} {
		for _, sql := range []string{"", "FROM upload", "FROM upload ORDER BY id::INT"} {
			if got := newJob(t, config.Pipeline{SQL: sql}, f).mustRows(t); !slices.Equal(got, want) {
				t.Errorf("%s through %q: the rows differ", f.Name, sql)
			}
		}
	}
}

func TestDeclaredTypes(t *testing.T) {
	const bad, instant = "", "2024-01-02T03:04:00Z"
	for kind, values := range map[config.ColumnType]map[string]string{
		config.TypeInt64: {"-9223372036854775808": "int:-9223372036854775808", " +007 ": "int:7", "7.0": "int:7", " ": "NULL",
			"1.5": bad, "1,234": bad, "1.000": bad, "1e3": bad, "0x10": bad, "1_000": bad, "9223372036854775808": bad},
		config.TypeFloat64: {"+1.5": "float:1.5", ".5": "float:0.5", "5.": "float:5", "1E-3": "float:0.001", "-Infinity": "float:-Inf", "nan": "float:NaN",
			"1,5": bad, "1e999": bad, "0x1p2": bad, "5%": bad},
		config.TypeNumeric: {"001.2300000000": "1.23", "-.5": "-0.5", "-0": "0", "1e-9": "0.000000001", strings.Repeat("9", 29): strings.Repeat("9", 29),
			"0.0000000001": bad, "1e29": bad, "-": bad, "1.2.3": bad},
		config.TypeBool: {"TRUE": "bool:true", "0": "bool:false", "no": "bool:false", "2": bad},
		config.TypeDate: {"2024-02-29": "2024-02-29", "2024/1/2": "2024-01-02", "2024-01-02 00:00:00": "2024-01-02",
			"01/02/2024": bad, "2023-02-29": bad, "2024-01-02 03:04": bad, "45293": bad},
		config.TypeTimestamp: {instant: instant, "2024/1/2 3:04": instant, "2024-01-02 03:04:00 UTC": instant, "2024-01-02T12:04:00+09:00": instant,
			"2024-01-02 12:04:00 +0900": instant, "2024-01-02 12:04:00+09": instant, "2024-01-02": "2024-01-02T00:00:00Z",
			"2024-01-02 03:04:00.1234567": "2024-01-02T03:04:00.123456Z",
			"2024-01-02 12:04:00 JST":     bad, "2024-01-02 3:04 PM": bad, "1704164640": bad, "2024-01-02T": bad},
	} {
		t.Run(string(kind), func(t *testing.T) {
			content, want, wantBad := "id,v\n", []string(nil), 0
			for value, result := range values {
				content += fmt.Sprintf("\"[%s]\",\"%[1]s\"\n", value)
				if result == bad {
					wantBad++
				} else {
					want = append(want, "["+value+"] v="+result)
				}
			}
			j := newJob(t, config.Pipeline{Input: config.Input{Columns: declared{"v": kind}}}, file("a.csv", content))
			if diff := cmp.Diff(want, j.mustRows(t)); diff != "" || len(j.bad) != wantBad {
				t.Error(diff, j.bad)
			}
		})
	}
}

func TestBadRows(t *testing.T) {
	type badLine struct {
		line        int64
		cause, text string
	}
	for _, c := range []struct {
		name, content, charset string
		want                   []badLine
	}{
		{"a.csv", "Title\nid,v,n\n1,\"two\nlines\",1\n\n2,short\n3,long,1,\n4,a,1.5\n5,\xff,1\n6,\"a\"b,1\n7,\"open,1\n8,\"good\",1\n9,cut", "", []badLine{
			{6, "expected 3 fields, found 2", "2,short"}, {7, "found 4", "3,long,1,"}, {8, `"n" is declared int64`, "4,a,1.5"},
			{9, "input.charset", "5,\uFFFD,1"}, {10, "closing quote", `6,"a"b,1`}, {11, "never closed", `7,"open,1`}, {13, "found 2", "9,cut"}}},
		{"open.csv", "id,v,n\r1,a,1\r7,\"open,1\r8,a,1\r", "", []badLine{{3, "never closed", `7,"open,1`}}},
		{"sorted.csv", "0,a,1\nid,v,n\n1,a,1\n8,a,1\n", "", []badLine{{1, "above the header on line 2", "0,a,1"}}},
		{"footer.csv", "id,v,n\n1,a,1\n8,a,1\nGrand Total,,2\n,,\n", "", []badLine{{4, "looks like totals", "Grand Total,,2"}}},
		{"unnamed.csv", "id,v,n,\n1,a,1,\n7,a,1,x\n8,a,1\n", "", []badLine{{3, "no name", "7,a,1,x"}}},
		{"sjis.csv", "id,v,n\n1,a,1\n7,\x81,1\n8,a,1\n", "shift_jis", []badLine{{3, "input.charset", "7,\uFFFD,1"}}},
		{"a.jsonl", `{"id":1}` + "\n\n" + `{"id":2,` + "\n[3]\n" + `{"id":4,"ID":5}` + "\n" + `{"id":6,"n":1.5}` + "\n" + `{"id":7}{}` + "\n" + `{"id":"\ud800"}` + "\n" + `{"id":8}`, "", []badLine{
			{3, "malformed JSON", `{"id":2,`}, {4, "not a JSON object", "[3]"}, {5, "twice", `{"id":4,"ID":5}`},
			{6, "declared int64", `{"id":6,"n":1.5}`}, {7, "follows", `{"id":7}{}`}, {8, "malformed JSON", `{"id":"\ud800"}`}}},
		{"a.json", "[\n{\n\"id\":1},\n null,\n{\"id\":8}]", "", []badLine{{4, "not a JSON object", "null"}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := newJob(t, config.Pipeline{SQL: "SELECT id, 'y' AS v FROM upload LIMIT 2",
				Input: config.Input{Charset: c.charset, Columns: declared{"n": config.TypeInt64}}}, file(c.name, c.content))
			if diff := cmp.Diff([]string{"1 v=y", "8 v=y"}, j.mustRows(t)); diff != "" || len(j.bad) != len(c.want) {
				t.Fatal(diff, j.bad)
			}
			for i, want := range c.want {
				if got := j.bad[i]; got.File != c.name || got.Line != want.line || got.Text != want.text || !strings.Contains(got.Cause, want.cause) {
					t.Errorf("got %v (%q), want %v", got, got.Text, want)
				}
			}
		})
	}
}

func TestTableIsNotAListOfIDs(t *testing.T) {
	j := newJob(t, config.Pipeline{SQL: "SELECT id, 'y' AS v FROM upload", Input: config.Input{Header: new(false), Names: []string{"id"}}},
		file("ids.txt", "007,Ann\n008,Bob\n"))
	if rows := j.mustRows(t); rows != nil || len(j.bad) != 2 || !strings.Contains(j.bad[0].Cause, "has 2 fields, but input.names lists 1") {
		t.Errorf("got rows %q and bad rows %v", rows, j.bad)
	}
}

func TestRefusedFiles(t *testing.T) {
	long := "id,v\n" + strings.Repeat("1,a\n", 1000)
	var wideCSV, wideJSON strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&wideCSV, ",c%d", i)
		fmt.Fprintf(&wideJSON, `,"c%d":1`, i)
	}
	for _, c := range [][3]string{
		{"empty.csv", "", "empty.csv is empty"},
		{"blank.csv", "\r\n\n", "blank.csv is empty"},
		{"empty.json", "", "empty.json is empty"},
		{"a.dat", cleanCSV, "input.format"},
		{"workbook.csv", "PK\x03\x04", "Excel"},
		{"cut.csv.gz", gzipped(long)[:len(gzipped(long))-4], "truncated"},
		{"cut-early.csv.gz", gzipped(long)[:5], "truncated"},
		{"cut.parquet.gz", gzipped(long)[:12], "truncated"},
		{"cut.csv.zst", zstded(long)[:len(zstded(long))-4], "truncated"},
		{"twice.csv", "id,v, V\n", `columns 2 and 3 of the header are both named "V"`},
		{"unnamed.csv", "id,,v\n", "column 2 of the header has no name"},
		{"sjis.csv", "id,\x89\xd4\n", "input.charset"},
		{"utf16.csv", utf16("id,v\n", unicode.LittleEndian, unicode.IgnoreBOM), "input.charset"},
		{"no-key.csv", "user,v\n1,a\n", `the columns are "user", "v"`},
		{"wide.csv", "id" + wideCSV.String(), "the limit is 10000"},
		{"wider.csv", "id" + strings.Repeat(wideCSV.String(), 10), "the limit is 10000"},
		{"wide.jsonl", `{"id":1` + wideJSON.String() + "}", "limit of 10000"},
		{"long.csv", "id,v\n1," + strings.Repeat("a", input.MaxLineBytes+1<<20), "line 2: the row is longer than"},
		{"cut.json", `[{"id":1},`, "ends before"},
		{"broken.json", "[\n{\"id\":\n}]", "line 3: malformed JSON"},
		{"two.json", "[][]", "follows"},
	} {
		t.Run(c[0], func(t *testing.T) { newJob(t, config.Pipeline{}, file(c[0], c[1])).mustRefuse(t, c[2]) })
	}
	newJob(t, config.Pipeline{Input: config.Input{Columns: declared{"nickname": config.TypeInt64}}}, file("a.csv", cleanCSV)).mustRefuse(t, `no column "nickname"`)

	for _, content := range []string{gzipped("id,v\n" + strings.Repeat("\n", 2<<20)), "id,v\n" + strings.Repeat("1,a\n", 1<<19)} {
		j := newJob(t, config.Pipeline{}, file("big.csv", content))
		j.Scratch = newScratch(t, 1<<20)
		if _, err := j.rows(t.Context()); fault.ClassOf(err) != fault.ClassPermanent || !strings.Contains(err.Error(), "--scratch-limit") {
			t.Errorf("got %v past the scratch limit", err)
		}
	}
}

func streamed(name string, r io.Reader) engine.File {
	return engine.File{Name: name, Open: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(r), nil }}
}

type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestRejectStopsTheReading(t *testing.T) {
	j := newJob(t, config.Pipeline{}, streamed("a.csv", io.MultiReader(strings.NewReader("id,v\n"), endless("1\n"))))
	if _, err := j.rows(t.Context()); !errors.Is(err, errTooMany) || len(j.bad) != 101 {
		t.Errorf("got %v after %d bad rows", err, len(j.bad))
	}
}

type closeCounter struct {
	io.Reader
	closed *int
}

func (c closeCounter) Close() error {
	*c.closed++
	return nil
}

func TestClosingAnUnreadResultEndsItsDownload(t *testing.T) {
	var closed int
	j := newJob(t, config.Pipeline{}, engine.File{Name: "a.csv", Open: func(context.Context) (io.ReadCloser, error) {
		return closeCounter{io.MultiReader(strings.NewReader("id,v\n"), endless("1,a\n")), &closed}, nil
	}})
	result, err := duckdb.Query(t.Context(), j.Request)
	if err != nil {
		t.Fatal(err)
	}
	if err := result.Close(); err != nil || closed != 1 {
		t.Errorf("got %v, and the download was closed %d times", err, closed)
	}
}

func TestFailedDownloadIsTransient(t *testing.T) {
	dropped := fmt.Errorf("connection dropped: %w", io.EOF)
	for _, start := range []string{"", cleanCSV, gzipped(cleanCSV)[:20], zstded(cleanCSV)[:20]} {
		j := newJob(t, config.Pipeline{}, streamed("a.csv", io.MultiReader(strings.NewReader(start), iotest.ErrReader(dropped))))
		if _, err := j.rows(t.Context()); !errors.Is(err, dropped) || fault.ClassOf(err) != fault.ClassTransient {
			t.Errorf("after %q: got the %s error %v", start, fault.ClassOf(err), err)
		}
	}
}

func TestParts(t *testing.T) {
	a, empty := file("a.csv", "id,v\n1,a\n"), file("empty.csv", "")
	for _, c := range []struct {
		files []engine.File
		want  []string
	}{
		{[]engine.File{empty, a, file("b.csv", "id,v\n"), file("c.csv.gz", gzipped("V;ID\nb;2\n"))}, []string{"1 v=a", "2 v=b"}},
		{[]engine.File{file("a.json", `{"id":1}`), file("empty.json", ""), file("b.json", `{"v":"b","id":2}`)}, []string{"1 v=NULL", "2 v=b"}},
		{[]engine.File{empty, empty}, nil},
	} {
		if diff := cmp.Diff(c.want, newJob(t, config.Pipeline{}, c.files...).mustRows(t)); diff != "" {
			t.Error(diff)
		}
	}
	newJob(t, config.Pipeline{}, a, file("b.csv", "id,w\n")).mustRefuse(t, `b.csv lacks the column "v"`)
	newJob(t, config.Pipeline{}, a, file("b.csv", "id,v,w\n")).mustRefuse(t, `b.csv has a column "w"`)
	newJob(t, config.Pipeline{}, a, file("b.jsonl", cleanJSON)).mustRefuse(t, "mix JSON")
}

func TestLocate(t *testing.T) {
	text := []engine.File{
		file("a.csv", "Title\n\nid,v\n1,\"two\r\nlines\"\nbad\n\n2,b\n"),
		file("empty.csv", "id,v\n"),
		file("b.csv", "id,v\n"+strings.Repeat("3,c\n", 5000)),
	}
	parquet := []engine.File{parquetOf(t, "a.parquet", "SELECT 1 AS id, 2 AS v FROM range(2)"), parquetOf(t, "b.parquet", "SELECT 1 AS id, 2 AS v FROM range(5000)")}
	for _, c := range []struct {
		job  *job
		want string
	}{
		{newJob(t, config.Pipeline{}, text...), "a.csv:4 a.csv:8 a.csv:8 b.csv:2 b.csv:5001"},
		{newJob(t, config.Pipeline{}, parquet...), "a.parquet:0 a.parquet:0 a.parquet:0 b.parquet:0 b.parquet:0"},
		{newJob(t, config.Pipeline{SQL: "FROM upload"}, text...), ":0 :0 :0 :0 :0"},
	} {
		result, err := duckdb.Query(t.Context(), c.job.Request)
		if err != nil {
			t.Fatal(err)
		}
		c.job.count(t, result)
		rows := []*engine.BadRow{{Row: 1}, {Row: 2}, {Row: 2}, {Row: 3}, {Row: 5002}}
		if err := errors.Join(result.Locate(t.Context(), rows), result.Close()); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, row := range rows {
			got = append(got, fmt.Sprint(row.File, ":", row.Line))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestLocateThroughSQL(t *testing.T) {
	for sql, want := range map[string]int64{
		"SELECT user AS id, v FROM upload":                                             3,
		"-- note\nselect *, u.user AS ID, v AS w FROM upload u WHERE w <> 'a'; -- end": 4,
		"SELECT user AS id, unnest([1, 2]) AS v FROM upload WHERE v > $least":          3,
		"SELECT 'other' AS id, v FROM upload":                                          0,
		"SELECT user AS id, max(v) AS v FROM upload GROUP BY ALL":                      0,
		"SELECT user AS id, v FROM upload ORDER BY 2 DESC":                             0,
		"SELECT min(user) AS id, count(*) AS v FROM upload":                            0,
	} {
		j := newJob(t, config.Pipeline{SQL: sql}, file("a.csv", "user,v\nu1,a\n,b\n,c\n"))
		j.Captures = config.Captures{"least": "a"}
		result, err := duckdb.Query(t.Context(), j.Request)
		if err != nil {
			t.Fatal(err)
		}
		row := &engine.BadRow{Row: 2}
		if err := errors.Join(result.Locate(t.Context(), []*engine.BadRow{row}), result.Close()); err != nil || row.Line != want {
			t.Errorf("%s: got line %d and %v, want %d", sql, row.Line, err, want)
		}
	}
}
