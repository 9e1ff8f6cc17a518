// Package googlesql_test checks the generated statements with Google's own SQL
// analyser. It is a module apart because building that takes minutes and 6 GB.
//
// TestStatements in internal/engine/bigquery keeps testdata up to date. The
// analyser checks syntax, names and types, but not an export's OPTIONS.
package googlesql_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-googlesql"
)

const stagedTable = "test-project.staging.jaguchi_JOB_stage"

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// commentsOnly matches what may follow a script's last statement.
var commentsOnly = regexp.MustCompile(`^(\s|--.*)*$`)

// analyse analyses a script. Its first statement's columns are those of both
// `upload` and the staged table. It returns how many exports the script has.
func analyse(script string) (exports int, err error) {
	check(googlesql.Init())
	language := must(googlesql.NewLanguageOptions())
	check(language.EnableMaximumLanguageFeatures())
	check(language.SetSupportsAllStatementKinds())
	check(language.SetProductMode(googlesql.ProductModeProductExternal))
	catalog := must(googlesql.NewSimpleCatalog("catalog", nil))
	check(catalog.AddBuiltinFunctionsAndTypes(&googlesql.BuiltinFunctionOptions{LanguageOptions: language}))
	types := must(googlesql.NewTypeFactory())
	options := must(googlesql.NewAnalyzerOptions2())
	check(options.SetLanguage(language))
	check(options.AddQueryParameter("segment", must(types.GetString())))
	check(options.AddQueryParameter("oldest_micros", must(types.GetInt64())))

	position := must(googlesql.NewParseResumeLocationFromString(script))
	for first := true; !commentsOnly.MatchString(script[must(position.BytePosition()):]); first = false {
		output, err := googlesql.AnalyzeNextStatement(position, options, catalog, types)
		if err != nil {
			return exports, err
		}
		switch statement := must(output.ResolvedStatement()).(type) {
		case *googlesql.ResolvedCreateTableAsSelectStmt:
			if first {
				addTable(catalog, "upload", must(statement.OutputColumnList()))
				addTable(catalog, stagedTable, must(statement.OutputColumnList()))
			}
		case *googlesql.ResolvedExportDataStmt:
			exports++
		case *googlesql.ResolvedQueryStmt:
		default:
			return exports, fmt.Errorf("unexpected statement %T", statement)
		}
	}
	return exports, nil
}

func addTable(catalog *googlesql.SimpleCatalog, name string, columns []*googlesql.ResolvedOutputColumn) {
	table := must(googlesql.NewSimpleTable(name, 0))
	for _, column := range columns {
		columnType := must(must(column.Column()).Type())
		check(table.AddColumn2(must(googlesql.NewSimpleColumn(name, must(column.Name()), columnType, false, true)), false))
	}
	check(catalog.AddTable(table))
}

func TestGeneratedStatements(t *testing.T) {
	paths := must(filepath.Glob("testdata/*.sql"))
	if len(paths) == 0 {
		t.Fatal("no statements in testdata")
	}
	for _, path := range paths {
		if exports, err := analyse(string(must(os.ReadFile(path)))); err != nil || exports == 0 {
			t.Errorf("%s: %d exports, %v", path, exports, err)
		}
	}
}

func TestAnalyserCatchesAWrongType(t *testing.T) {
	script := strings.ReplaceAll(string(must(os.ReadFile("testdata/text.sql"))), ", b'')", ", 0)")
	if _, err := analyse(script); err == nil || !strings.Contains(err.Error(), "IFNULL") {
		t.Errorf("got %v, want a complaint about IFNULL", err)
	}
}
