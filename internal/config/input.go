package config

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
)

func checkInput(s *setting, in *Input) {
	if in.Files == FilesNone {
		s.forbid("has no effect with `files: none`, where no file is read", "format", "delimiter", "charset", "header", "names", "columns")
		return
	}
	switch in.Format {
	case FormatParquet:
		s.forbid("does not apply to parquet", "delimiter", "charset", "header", "names")
	case FormatJSON, FormatJSONL:
		s.forbid("does not apply to "+string(in.Format), "delimiter", "header", "names")
	}
	checkDelimiter(s.at("delimiter"), in)
	if charset := s.at("charset"); charset.written() {
		// WHATWG maps some labels to a decoder that discards the whole text.
		if found, err := htmlindex.Get(in.Charset); err != nil || found == encoding.Replacement {
			charset.failf("unknown charset %.80q; %s", in.Charset, suggest(in.Charset, commonCharsets))
		}
	}
	checkColumns(s, in)
	checkFiles(s.at("files"), in.Files)
}

var commonCharsets = []string{"utf-8", "utf-16le", "shift_jis", "euc-jp", "euc-kr", "gbk", "big5", "windows-1252"}

func checkDelimiter(s *setting, in *Input) {
	if in.Delimiter == `\t` || strings.EqualFold(in.Delimiter, "tab") {
		in.Delimiter = "\t"
	}
	switch {
	case !s.written():
	case utf8.RuneCountInString(in.Delimiter) != 1 || strings.ContainsAny(in.Delimiter, "\"\r\n\x00"):
		s.failf(`want tab, or one character such as ";" that is not a quote or line end; got %.80q`, in.Delimiter)
	case in.Format == FormatTSV && in.Delimiter != "\t":
		s.failf("contradicts `format: tsv`; use `format: csv` for any other delimiter")
	}
}

func checkColumns(s *setting, in *Input) {
	names := s.at("names")
	switch {
	case s.at("header").broken():
	case !in.HasHeader() && len(in.Names) == 0:
		names.failf("is required with `header: false`: list the file's columns in order")
	case in.HasHeader() && names.written():
		names.failf("is for a file with no header line; add `header: false`, or rename columns in `sql`")
	}
	known := checkColumnNames(names, in.Names)
	declared := slices.Sorted(maps.Keys(in.Columns))
	checkColumnNames(s.at("columns"), declared)
	for _, column := range declared {
		if len(known) > 0 && !known[strings.ToLower(column)] && !names.broken() {
			s.at("columns").failf("%.80q is not in `names`; %s", column, suggest(column, in.Names))
			return
		}
	}
}

// checkColumnNames fails s if a name is blank or repeats another, as SQL sees
// names. It returns them in lower case.
func checkColumnNames(s *setting, names []string) map[string]bool {
	seen := map[string]bool{}
	for _, name := range names {
		if strings.TrimSpace(name) == "" {
			s.failf("a column's name is empty")
		} else if seen[strings.ToLower(name)] {
			s.failf("names the column %.80q twice; case does not tell columns apart", name)
		}
		seen[strings.ToLower(name)] = true
	}
	return seen
}

func checkFiles(s *setting, glob string) {
	if !s.written() {
		return
	}
	if glob == "" || strings.HasPrefix(glob, "/") || strings.Contains(glob, "://") ||
		slices.ContainsFunc(strings.Split(glob, "/"), func(part string) bool { return part == "." || part == ".." }) {
		s.failf("want none, or a glob that starts in the marker's folder, such as part-*.csv; got %.80q", glob)
	} else if strings.ContainsAny(glob, "{}") {
		s.failf("cannot use captures; give each marker a folder of its own")
	} else if _, err := CompileGlob(glob); err != nil {
		s.failf("%v", err)
	}
}
