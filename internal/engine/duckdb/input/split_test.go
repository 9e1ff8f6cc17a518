package input

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

type splitRecord struct {
	Line   int64
	Fields []string
	Flaw   string
}

func splitAll(t *rapid.T, content string, window int) []splitRecord {
	s := splitter{text: &text{r: strings.NewReader(content), line: 1, buf: make([]byte, 0, window)}, delimiter: []byte(",")}
	err := s.fill()
	var records []splitRecord
	for err == nil {
		if err = s.next(); err == nil {
			r := splitRecord{Line: s.start, Flaw: s.flaw}
			for _, field := range s.fields {
				r.Fields = append(r.Fields, string(field))
			}
			records = append(records, r)
		}
	}
	if !atEnd(err) {
		t.Fatal(err)
	}
	return records
}

var awkward = rapid.StringOf(rapid.RuneFrom([]rune("aé ,\"\r\n")))

func TestSplitReadsWhatWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var content string
		var want []splitRecord
		for _, fields := range rapid.SliceOf(rapid.SliceOfN(awkward, 2, 4)).Draw(t, "records") {
			want = append(want, splitRecord{Line: 1 + countLines([]byte(content)), Fields: slices.Clone(fields)})
			for i, field := range fields {
				if strings.ContainsAny(field, ",\"\r\n") || rapid.Bool().Draw(t, "quote") {
					fields[i] = `"` + strings.ReplaceAll(field, `"`, `""`) + `"`
				}
			}
			content += strings.Join(fields, ",") + rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "end")
		}
		if diff := cmp.Diff(want, splitAll(t, content, rapid.IntRange(1, 64).Draw(t, "window"))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestSplitDoesNotDependOnTheWindow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		content := strings.Join(rapid.SliceOf(awkward).Draw(t, "pieces"), "")
		if diff := cmp.Diff(splitAll(t, content, len(content)+1), splitAll(t, content, rapid.IntRange(1, 16).Draw(t, "window"))); diff != "" {
			t.Fatal(diff)
		}
	})
}
