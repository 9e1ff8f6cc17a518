package input

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/jaguchi/jaguchi/internal/config"
)

// sampleRecords is how far down a header may be, not counting empty rows.
const sampleRecords = 50

// dialect is how a delimited file is laid out.
type dialect struct {
	delimiter string // "" for one column
	header    int64  // the header's line
}

// sampled is one of a file's first records, as one delimiter would cut it.
type sampled struct {
	dialect
	fields int
	filled int // the fields that are not blank
	// configured and mentioned count the fields that are names from the
	// pipeline's settings, and from those or its SQL.
	configured, mentioned int
}

// findDialect looks at the window, and reads only Excel's `sep=;` line.
func (l *loader) findDialect(t *text, format config.Format) dialect {
	in := l.req.Pipeline.Input
	candidates := []string{",", ";", "\t", "|"}
	if format == config.FormatTSV {
		candidates = []string{"\t", ",", ";", "|"}
	}
	if sep := readSepLine(t); sep != "" {
		candidates = []string{sep}
	}
	if in.Delimiter != "" {
		candidates = []string{in.Delimiter}
	}
	var samples []sampled
	for _, delimiter := range candidates {
		samples = append(samples, l.sample(t, delimiter)...)
	}

	found := dialect{delimiter: candidates[0]}
	fields := len(in.Names)
	if !in.HasHeader() {
		found.delimiter = commonest(samples, candidates, fields)
	} else if len(samples) > 0 {
		header := findHeader(samples)
		found, fields = header.dialect, header.fields
	}
	// An ID list whose IDs hold commas is still one column. Unless it is meant
	// to have tabs or a declared delimiter: then such a row is ragged.
	if fields == 1 && len(candidates) > 1 && format != config.FormatTSV {
		found.delimiter = ""
		if !in.HasHeader() {
			found.delimiter = inEveryRow(samples)
		}
	}
	return found
}

// inEveryRow returns the delimiter that splits every record, or "". With one,
// the file is a table and not a list. But | is common within IDs.
func inEveryRow(samples []sampled) string {
	for _, delimiter := range []string{",", ";", "\t"} {
		seen := slices.ContainsFunc(samples, func(r sampled) bool { return r.delimiter == delimiter && r.fields > 1 })
		if seen && !slices.ContainsFunc(samples, func(r sampled) bool { return r.delimiter == delimiter && r.fields == 1 }) {
			return delimiter
		}
	}
	return ""
}

func readSepLine(t *text) string {
	end, next, _ := t.lineEnd(t.pos)
	line := bytes.Trim(t.buf[t.pos:end], `"`)
	if len(line) < 5 || !bytes.EqualFold(line[:4], []byte("sep=")) {
		return ""
	}
	_, size := utf8.DecodeRune(line[4:])
	sep := string(line[4 : 4+size])
	if len(bytes.Trim(line[4:], sep)) > 0 {
		return ""
	}
	t.skip(next - t.pos)
	return sep
}

func (l *loader) sample(t *text, delimiter string) []sampled {
	window := *t
	window.done = true
	s := splitter{text: &window, delimiter: []byte(delimiter)}
	var samples []sampled
	for len(samples) < sampleRecords && s.next() == nil {
		if s.isEmpty() {
			continue
		}
		r := sampled{dialect: dialect{delimiter, s.start}, fields: len(s.fields), filled: s.filled()}
		if s.flaw == tooWide { // not a reason to prefer another delimiter
			r.fields = maxFields
		}
		for _, field := range s.fields {
			name := fold(string(field))
			if _, ok := l.names.spelling[name]; ok {
				r.configured++
				r.mentioned++
			} else if l.names.mentioned[name] {
				r.mentioned++
			}
		}
		samples = append(samples, r)
	}
	return samples
}

// findHeader picks the first record that holds a name the pipeline knows, and
// takes what is above it for a title. Failing that, the header is on top.
func findHeader(samples []sampled) sampled {
	slices.SortStableFunc(samples, func(a, b sampled) int { return int(a.header - b.header) })
	best := samples[0]
	widest := map[string]int{} // of the records above, by delimiter
	for _, r := range samples {
		above := widest[r.delimiter]
		widest[r.delimiter] = max(above, r.filled)
		switch {
		case r.header == best.header:
			if r.mentioned > best.mentioned || r.mentioned == best.mentioned && r.fields > best.fields {
				best = r
			}
		case best.mentioned > 0 && best.filled > 1:
			return best
		// Any word of the SQL could also be a value, so it must not be
		// enough to skip records that are as wide as this one.
		case r.mentioned > best.mentioned && (r.configured > 0 || r.filled > above):
			best = r
		}
	}
	return best
}

// commonest returns the delimiter that most often gives so many fields.
func commonest(samples []sampled, candidates []string, fields int) string {
	fits := map[string]int{}
	for _, r := range samples {
		if r.fields == fields {
			fits[r.delimiter]++
		}
	}
	return slices.MaxFunc(candidates, func(a, b string) int { return fits[a] - fits[b] })
}
