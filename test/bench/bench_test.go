//go:build linux

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jaguchi/jaguchi/internal/testenv"
)

func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) != "" {
		main()
		return
	}
	m.Run()
}

func TestTinyLoads(t *testing.T) {
	s, err := newSuite(t.Context(), options{})
	testenv.Must(t, err)
	t.Cleanup(s.close)

	const rows = 1000
	for _, job := range []load{
		single("copy", six(rows, quotedCSV)).times(2),
		single("copy", six(rows, jsonLines)),
		single("bigquery", six(rows, parquet)),
		{plain, "copy", six(rows, gzipCSV), 1, 2},
	} {
		c, err := s.measure(t.Context(), job)
		testenv.Must(t, err)
		if c.rows != rows*job.rounds*job.atOnce || c.cpu <= 0 || c.peak <= 0 {
			t.Errorf("%s cost %+v", job.file.name(), c)
		}
	}

	table, err := snapshots(t.Context(), s, rows)
	testenv.Must(t, err)
	if got := table[1][2]; got != "2.0%" {
		t.Errorf("the second snapshot wrote %s of the rows, want 2.0%%", got)
	}

	_, err = s.measure(t.Context(), single("sql", file{shape: oneValue, rows: rows, format: plainCSV}))
	if err == nil || !strings.Contains(err.Error(), "segment") {
		t.Errorf("a job whose SQL names a missing column gave %v, want its cause", err)
	}
}

func TestEachSectionHasItsPlaceInTheDoc(t *testing.T) {
	doc, err := os.ReadFile(filepath.Join("..", "..", docPath))
	testenv.Must(t, err)
	path := filepath.Join(t.TempDir(), "doc.md")
	testenv.Must(t, os.WriteFile(path, doc, 0o644))

	for _, prefix := range []string{"stale ", "fresh "} {
		for _, section := range sections() {
			testenv.Must(t, rewrite(path, map[string]string{section.name: prefix + "table\n"}))
		}
	}
	doc, err = os.ReadFile(path)
	testenv.Must(t, err)
	if stale, fresh := strings.Count(string(doc), "stale table"), strings.Count(string(doc), "fresh table"); stale != 0 || fresh != len(sections()) {
		t.Errorf("the doc has %d stale and %d fresh tables, want 0 and %d", stale, fresh, len(sections()))
	}
	if rewrite(path, map[string]string{"unknown": ""}) == nil {
		t.Error("a table with no markers was accepted")
	}
}

func TestChooseMarksPartialSections(t *testing.T) {
	chosen := choose(sections(), regexp.MustCompile(`^csv/3m$|^formats/`))
	if len(chosen) != 2 || !chosen[0].partial || len(chosen[0].cases) != 1 || chosen[1].partial {
		t.Errorf("chose %+v, want one case of csv and all of formats", chosen)
	}
}
