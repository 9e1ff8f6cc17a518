package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jaguchi/jaguchi/internal/blob"
)

func mustPattern(t *testing.T, text string) Pattern {
	t.Helper()
	p, err := ParsePattern(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// An empty want means no match.
var matches = []struct{ glob, name, want string }{
	{"a/*.csv", "a/x.csv", "map[]"},
	{"a/*.csv", "a/X.CSV", "map[]"},
	{"a/*.csv", "a/line\nbreak.csv", "map[]"},
	{"a/*.csv", "A/x.csv", ""},
	{"a/*.csv", "a/b/x.csv", ""},
	{"a/*.csv", "a/x.csv.gz", ""},
	{"a/*.csv", "a/x.csv\n", ""},
	{"a/**/*.csv", "a/x.csv", "map[]"},
	{"a/**/*.csv", "a/b/c/x.csv", "map[]"},
	{"a/**", "a/b/c", "map[]"},
	{"?.csv", "日.csv", "map[]"},
	{"a?b", "a/b", ""},
	{"a+(b)[c].csv", "a+(b)[c].csv", "map[]"},
	{"a.b/x", "aXb/x", ""},
	{"{segment}.txt", "cars.v2.txt", "map[segment:cars.v2]"},
	{"{segment}.txt", ".txt", ""},
	{"{segment}.txt", "a/b.txt", ""},
	{"{s}/dt={day}/_SUCCESS", "cars/dt=01/_SUCCESS", "map[day:01 s:cars]"},
}

func TestMatch(t *testing.T) {
	for _, c := range matches {
		p := mustPattern(t, "gs://b/"+c.glob)
		if captures, ok := p.Match("b", c.name); ok != (c.want != "") || ok && fmt.Sprint(captures) != c.want {
			t.Errorf("%s on %q gave %v, %v; want %q", p, c.name, captures, ok, c.want)
		}
		if _, ok := p.Match("other", c.name); ok {
			t.Errorf("%s matched in another bucket", p)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for text, want := range map[string]string{
		"b/*.csv":                             "want a pattern",
		"gs://b":                              "want a pattern",
		"gs://b/in/":                          "names a folder",
		"gs://*/x":                            "not a bucket name",
		"gs://b/*.{csv,tsv}":                  "braces hold",
		"gs://b/{a}/{a}":                      "captured twice",
		"gs://b/\xff":                         "not UTF-8",
		"gs://b/" + strings.Repeat("x", 1025): "longer than",
	} {
		if _, err := ParsePattern(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v; want %q", text, err, want)
		}
	}
}

func TestExpandLeavesValuesAlone(t *testing.T) {
	if got := (Captures{"a": "{b}$1", "b": "x"}).Expand("{a}-{b}-{ }"); got != "{b}$1-x-{ }" {
		t.Errorf("got %q", got)
	}
}

func TestReaches(t *testing.T) {
	for glob, want := range map[string]bool{
		"**": true, "**.csv": true, "**/*.csv": true, "own/state/x": true, "*/*/x": true, "{a}/st*/b/c": true, "own/**/x": true,
		"*": false, "*/*": false, "own/state": false, "own/state2/*": false, "in/**": false, "own/*.csv": false,
	} {
		if got := mustPattern(t, "gs://b/"+glob).reaches(blob.Ref{Bucket: "b", Name: "own/state/"}); got != want {
			t.Errorf("%s: got %v", glob, got)
		}
	}
}

func FuzzPattern(f *testing.F) {
	for _, c := range matches {
		f.Add(c.glob, c.name)
	}
	f.Fuzz(func(t *testing.T, glob, name string) {
		p, err := ParsePattern("gs://b/" + glob)
		if err != nil {
			return
		}
		if _, ok := p.Match("b", glob); !ok && !strings.ContainsAny(glob, "*?{") {
			t.Error("a plain name does not match itself")
		}
		captures, ok := p.Match("b", name)
		if !ok {
			return
		}
		for _, capture := range p.Names() {
			if v := captures[capture]; v == "" || strings.Contains(v, "/") || !strings.Contains(name, v) {
				t.Errorf("{%s} captured %q", capture, v)
			}
		}
		if folder := name[:strings.LastIndex(name, "/")+1]; !p.reaches(blob.Ref{Bucket: "b", Name: folder}) {
			t.Errorf("matches in %q, but is said not to reach it", folder)
		}
	})
}
