package config

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Problem is one mistake in a config file.
type Problem struct {
	File string
	Line int
	// Setting is a path such as pipelines.profiles.to.table, or empty for the file as a whole.
	Setting string
	Message string
}

func (p Problem) String() string {
	if p.Setting == "" {
		return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
	}
	return fmt.Sprintf("%s:%d: %s: %s", p.File, p.Line, p.Setting, p.Message)
}

// Problems is every mistake in a file, by line.
type Problems []Problem

// Error gives each problem a line of its own.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// report gathers a file's problems, and knows where each setting was written.
type report struct {
	file     string
	lines    map[string]int
	failed   map[string]bool
	problems Problems
}

func newReport(file string) *report {
	return &report{file: file, lines: map[string]int{}, failed: map[string]bool{}}
}

func (r *report) top(line int) *setting {
	r.lines[""] = line
	return &setting{report: r}
}

func (r *report) sorted() Problems {
	slices.SortStableFunc(r.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return r.problems
}

// setting is a place in the file, whether or not anything is written there.
type setting struct {
	report *report
	parent *setting
	path   string
}

var plainKey = regexp.MustCompile(`^[\pL\pN_-]{1,80}$`)

// at returns the setting that keys lead to from s.
func (s *setting) at(keys ...string) *setting {
	for _, key := range keys {
		if !plainKey.MatchString(key) {
			key = fmt.Sprintf("%.80q", key)
		}
		s = &setting{s.report, s, strings.TrimPrefix(s.path+"."+key, ".")}
	}
	return s
}

func (s *setting) written() bool { return s.report.lines[s.path] > 0 }

// line is where s is written, or else where it belongs.
func (s *setting) line() int {
	for !s.written() {
		s = s.parent
	}
	return s.report.lines[s.path]
}

// broken reports whether s, or something around it, already has a problem.
func (s *setting) broken() bool {
	return s != nil && (s.report.failed[s.path] || s.parent.broken())
}

// excuse keeps s from being blamed for a mistake that is reported elsewhere.
func (s *setting) excuse() { s.report.failed[s.path] = true }

// failf records a problem, unless it may only follow from an earlier one.
func (s *setting) failf(format string, args ...any) {
	if !s.broken() {
		s.notef(s.line(), format, args...)
		s.excuse()
	}
}

// notef records a problem that leaves the rest of s worth checking.
func (s *setting) notef(line int, format string, args ...any) {
	s.report.problems = append(s.report.problems, Problem{s.report.file, line, s.path, fmt.Sprintf(format, args...)})
}

// forbid fails each of the keys that is written.
func (s *setting) forbid(why string, keys ...string) {
	for _, key := range keys {
		if child := s.at(key); child.written() {
			child.failf("%s", why)
		}
	}
}

// nearest returns the choice that word is probably a misspelling of.
func nearest(word string, choices []string) (string, bool) {
	best, limit := "", 1+min(len(word)/4, 2)
	for _, choice := range choices {
		if max(len(word)-len(choice), len(choice)-len(word)) > limit {
			continue
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice)); distance <= limit {
			best, limit = choice, distance-1
		}
	}
	return best, best != ""
}

// suggest ends a message about a word that is not among the choices.
func suggest(word string, choices []string) string {
	if choice, ok := nearest(word, choices); ok {
		return fmt.Sprintf("did you mean %q?", choice)
	}
	if len(choices) == 0 {
		return "there are none"
	}
	return "want one of " + strings.Join(choices, ", ")
}
