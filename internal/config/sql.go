package config

import (
	"path/filepath"
	"regexp"
	"strings"
)

// sqlGap is white space or a comment.
const sqlGap = `(?:\s|(?:--|#)[^\n]*\n|/\*(?:[^*]|\*+[^*/])*\*+/)`

var exportStatement = regexp.MustCompile(`(?i)^` + sqlGap + `*EXPORT` + sqlGap + `+DATA\b`)

// loadSQL settles p.SQL and p.OwnStatement.
func loadSQL(s *setting, dir string, p *Pipeline) {
	source := s.at("sql")
	if file := s.at("sql_file"); file.written() && !file.broken() {
		if source.written() {
			file.failf("cannot be used with `sql`; keep one of them")
		} else {
			source, p.SQL = file, readSQL(file, dir, p.SQLFile)
		}
	}
	if source.written() && strings.TrimSpace(p.SQL) == "" {
		source.failf("holds no SQL; remove the setting to copy each column")
	}
	p.OwnStatement = exportStatement.MatchString(p.SQL)
}

// readSQL returns the text that the same SQL would have inside the config.
func readSQL(s *setting, dir, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	data, err := readFile(path)
	if err != nil {
		s.failf("%v", err)
	}
	sql, err := decodeText(data)
	if err != nil {
		s.failf("%s: %v", path, err)
	}
	return sql
}

// sqlUnknown reports whether a pipeline's SQL could not be had.
func sqlUnknown(s *setting) bool { return s.at("sql").broken() || s.at("sql_file").broken() }

// sqlParameter also matches comments and strings, to pass over what is in them.
var sqlParameter = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/|'[^'\n]*'|[$@](\w+)`)

// usesParameter reports whether sql has $name or @name, in any case.
func usesParameter(sql, name string) bool {
	for _, found := range sqlParameter.FindAllStringSubmatch(sql, -1) {
		if strings.EqualFold(found[1], name) {
			return true
		}
	}
	return false
}
