package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"regexp"
	"slices"
)

// section is one table. Its name is also that of its markers in the doc.
type section struct {
	name, title string
	header      row
	cases       []benchmark
	// partial is set if some of its cases were left out.
	partial bool
}

// benchmark is one case, which gives rows of its section's table.
type benchmark struct {
	name string
	run  func(context.Context, *suite) ([]row, error)
}

func sections() []section {
	return []section{
		csvSection(), formatsSection(), enginesSection(), largeSection(), snapshotsSection(),
		latencySection(), burstSection(), soakSection(), writerSection(), librarySection(),
	}
}

func choose(all []section, only *regexp.Regexp) (chosen []section) {
	for _, s := range all {
		cases := len(s.cases)
		s.cases = slices.DeleteFunc(s.cases, func(c benchmark) bool { return !only.MatchString(s.name + "/" + c.name) })
		if s.partial = len(s.cases) < cases; len(s.cases) > 0 {
			chosen = append(chosen, s)
		}
	}
	return chosen
}

// run returns the table of the cases that succeeded, and the errors of the others.
func (sec section) run(ctx context.Context, s *suite) (string, error) {
	var rows []row
	var failures []error
	for _, c := range sec.cases {
		if ctx.Err() != nil {
			break
		}
		s.current = sec.name + "/" + c.name
		log.Print(s.current)
		more, err := c.run(ctx, s)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", s.current, err))
			continue
		}
		rows = append(rows, more...)
	}
	return markdown(sec.header, rows), errors.Join(failures...)
}
