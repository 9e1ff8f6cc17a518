package duckdb

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb/capi"
	"github.com/jaguchi/jaguchi/internal/fault"
)

// token cuts SQL finely enough to tell names from strings and comments. Only
// hints and messages rest on it: what may run is for DuckDB's parser to say.
var token = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/|[eE]'(?:[^'\\]|\\.|'')*'|'(?:[^']|'')*'|\$\$.*?\$\$|"(?:[^"]|"")*"|` +
	"`[^`]*`" + `|[@$]?[\pL\pN\pM_]+|\S`)

func isComment(word string) bool {
	return strings.HasPrefix(word, "--") || strings.HasPrefix(word, "/*")
}

// namesIn returns the words of sql that could name a column.
func namesIn(sql string) []string {
	var names []string
	for _, word := range token.FindAllString(sql, -1) {
		switch c := word[0]; {
		case (c == '"' || c == '`') && len(word) > 2:
			names = append(names, strings.ReplaceAll(word[1:len(word)-1], `""`, `"`))
		case c == '_' || c >= 'A' && c <= 'Z' || c >= 'a' && c <= 'z' || c >= 0x80:
			names = append(names, word)
		}
	}
	return names
}

// checkCaptures refuses BigQuery's way to write a parameter, which DuckDB reads as abs().
func checkCaptures(sql string, captures config.Captures) error {
	for _, word := range token.FindAllString(sql, -1) {
		for name := range captures {
			if strings.EqualFold(word, "@"+name) {
				return fault.Permanentf("the pipeline's SQL has %s, which on the duckdb engine means abs(%s); write $%[2]s for the capture", word, name)
			}
		}
	}
	return nil
}

// withoutTerminator cuts the semicolons and comments from the end of a
// statement, so that it can be a subquery.
func withoutTerminator(sql string) string {
	for _, at := range slices.Backward(token.FindAllStringIndex(sql, -1)) {
		if word := sql[at[0]:at[1]]; word != ";" && !isComment(word) {
			return sql[:at[1]]
		}
	}
	return sql
}

// respell gives a column that the SQL selects by name the SQL's spelling, as
// BigQuery does. DuckDB would keep the file's, and the qualifier would follow it.
func respell(ctx context.Context, db *capi.DB, sql string, columns []column) error {
	words := namesIn(sql)
	if !slices.ContainsFunc(columns, func(c column) bool {
		return slices.ContainsFunc(words, func(word string) bool { return word != c.Name && strings.EqualFold(word, c.Name) })
	}) {
		return nil
	}
	selected, err := db.Strings(ctx, `
		SELECT coalesce(nullif(value ->> 'alias', ''), value ->> '$.column_names[#-1]', '')
		FROM json_tree(json_serialize_sql(`+literal(sql)+`))
		WHERE path LIKE '%.select_list' ORDER BY length(path), id`, 1)
	for i, c := range columns {
		if j := slices.IndexFunc(selected, func(row []string) bool { return strings.EqualFold(row[0], c.Name) }); j >= 0 {
			columns[i].Name = selected[j][0]
		}
	}
	return err
}

// requote corrects the line of SQL that DuckDB quotes below a message. What ran
// was the user's SQL within ours: its lines have moved, and ours are of no use.
func requote(message, sql string) string {
	message, quote, _ := strings.Cut(message, "\n\nLINE ")
	_, quote, _ = strings.Cut(quote, ": ")
	line, _, _ := strings.Cut(quote, "\n")
	before, _, found := strings.Cut(sql, strings.Trim(line, "."))
	if line == "" || !found {
		return message
	}
	return fmt.Sprintf("%s\n\nLINE %d: %s", message, 1+strings.Count(before, "\n"), quote)
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func cast(value, sqlType string) string { return "CAST(" + value + " AS " + sqlType + ")" }

func list(texts []string) string {
	var literals []string
	for _, text := range texts {
		literals = append(literals, literal(text))
	}
	return "[" + strings.Join(literals, ", ") + "]"
}
