package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jaguchi/jaguchi/internal/blob"
)

// Captures holds the values of a pattern's {names} for one object.
type Captures map[string]string

var placeholder = regexp.MustCompile(`\{([A-Za-z_][A-Za-z0-9_]*)\}`)

// Expand replaces each {name} in template. Values are never expanded again.
func (c Captures) Expand(template string) string {
	return placeholder.ReplaceAllStringFunc(template, func(m string) string { return c[m[1:len(m)-1]] })
}

// Pattern matches the objects of one bucket.
type Pattern struct {
	text   string
	bucket string
	names  *regexp.Regexp
}

const (
	bucketID = `[a-z0-9][a-z0-9._-]{0,221}`
	// maxGlobBytes is the longest that an object's name can be.
	maxGlobBytes = 1024
)

var bucketName = regexp.MustCompile(`^` + bucketID + `$`)

// ParsePattern parses gs://BUCKET/GLOB.
func ParsePattern(text string) (Pattern, error) {
	rest, ok := strings.CutPrefix(text, "gs://")
	bucket, glob, _ := strings.Cut(rest, "/")
	if !ok || glob == "" {
		return Pattern{}, errors.New("want a pattern such as gs://BUCKET/folder/*.csv")
	}
	if !bucketName.MatchString(bucket) {
		return Pattern{}, fmt.Errorf("%q is not a bucket name; wildcards and captures come after the bucket", bucket)
	}
	if strings.HasSuffix(glob, "/") {
		return Pattern{}, errors.New("the pattern names a folder; end it with * or ** to match the files there")
	}
	names, err := CompileGlob(glob)
	if err != nil {
		return Pattern{}, err
	}
	return Pattern{text, bucket, names}, nil
}

var (
	globToken     = regexp.MustCompile(`\*\*/|\*\*|\*|\?|` + placeholder.String() + `|[{}]|[^*?{}]+`)
	globExtension = regexp.MustCompile(`(\.[A-Za-z0-9]+)+$`)
)

// CompileGlob compiles a pattern for whole object names. Its closing extension
// matches in any case, since DATA.CSV is the same kind of file as data.csv.
func CompileGlob(glob string) (*regexp.Regexp, error) {
	if !utf8.ValidString(glob) {
		return nil, errors.New("the pattern is not UTF-8")
	}
	if len(glob) > maxGlobBytes {
		return nil, fmt.Errorf("the pattern is longer than %d bytes", maxGlobBytes)
	}
	extension := globExtension.FindString(glob)
	var expr strings.Builder
	var seen []string
	for _, token := range globToken.FindAllString(strings.TrimSuffix(glob, extension), -1) {
		switch {
		case token == "**/":
			expr.WriteString(`(?:.*/)?`)
		case token == "**":
			expr.WriteString(`.*`)
		case token == "*":
			expr.WriteString(`[^/]*`)
		case token == "?":
			expr.WriteString(`[^/]`)
		case token == "{" || token == "}":
			return nil, errors.New("braces hold the name of a capture, such as {segment}")
		case token[0] == '{':
			if slices.Contains(seen, token) {
				return nil, fmt.Errorf("%s is captured twice", token)
			}
			seen = append(seen, token)
			fmt.Fprintf(&expr, `(?P<%s>[^/]+)`, token[1:len(token)-1])
		default:
			expr.WriteString(regexp.QuoteMeta(token))
		}
	}
	return regexp.Compile(`(?s)^` + expr.String() + `(?i:` + regexp.QuoteMeta(extension) + `)$`)
}

func (p Pattern) String() string { return p.text }

// Bucket returns the bucket that the pattern looks in.
func (p Pattern) Bucket() string { return p.bucket }

// Names returns the names of the captures, in order.
func (p Pattern) Names() []string {
	if p.names == nil {
		return nil
	}
	return p.names.SubexpNames()[1:]
}

// Match reports whether the object matches, and what it captures.
func (p Pattern) Match(bucket, name string) (Captures, bool) {
	if bucket != p.bucket || p.names == nil {
		return nil, false
	}
	values := p.names.FindStringSubmatch(name)
	if values == nil {
		return nil, false
	}
	captures := Captures{}
	for i, capture := range p.Names() {
		captures[capture] = values[i+1]
	}
	return captures, true
}

// reaches reports whether the pattern can match anything under folder, whose
// name is empty or ends in a slash. It can if some start of it matches folder.
func (p Pattern) reaches(folder blob.Ref) bool {
	if p.bucket != folder.Bucket {
		return false
	}
	glob := strings.TrimPrefix(p.text, "gs://"+p.bucket+"/")
	for end := range len(glob) + 1 {
		if start := glob[:end]; start == "" || strings.HasSuffix(start, "/") || strings.HasSuffix(start, "**") {
			if names, err := CompileGlob(start); err == nil && names.MatchString(folder.Name) {
				return true
			}
		}
	}
	return false
}
