package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// goBenchmark runs one of the packages' own benchmarks, and returns its median in each unit.
func (s *suite) goBenchmark(ctx context.Context, pkg, name string, iterations, runs int, units ...string) ([]float64, error) {
	out, err := s.goTool(ctx, "test", "-run=^$", "-bench="+name, fmt.Sprintf("-benchtime=%dx", iterations), fmt.Sprint("-count=", runs), pkg)
	if err != nil {
		return nil, err
	}
	figures, words := map[string][]float64{}, strings.Fields(out)
	for i := 1; i < len(words); i++ {
		if figure, err := strconv.ParseFloat(words[i-1], 64); err == nil {
			figures[words[i]] = append(figures[words[i]], figure)
		}
	}
	var medians []float64
	for _, unit := range units {
		if len(figures[unit]) != runs {
			return nil, fmt.Errorf("benchmark %s gave %d figures in %s, not %d:\n%s", name, len(figures[unit]), unit, runs, out)
		}
		medians = append(medians, median(figures[unit]))
	}
	return medians, nil
}

func writerSection() section {
	compare := func(ctx context.Context, s *suite) (rows []row, _ error) {
		var unpaced float64
		for _, c := range []struct {
			name, label string
			rows, runs  int
		}{
			{"unpaced", "Jaguchi, unpaced", 10 * million, 3},
			{"paced", "Jaguchi, paced", 10 * million, 3},
			{"ApplyBulk", "`ApplyBulk`", million, 3},
		} {
			m, err := s.goBenchmark(ctx, "./internal/writer", "^BenchmarkWrite$/^"+c.name+"$", c.rows, c.runs, "ns/op", "rows/cpu-s")
			if err != nil {
				return nil, err
			}
			perSecond := 1e9 / m[0]
			if len(rows) == 0 {
				unpaced = perSecond
			}
			rows = append(rows, row{c.label, count(c.rows), rate(perSecond), percent(perSecond, unpaced), rate(m[1])})
		}
		return rows, nil
	}
	return section{
		name: "writer", title: "The writer, and the cost of pacing",
		header: row{"Writer", "Rows", "Rows/s", "Against unpaced", "Rows/CPU-s"},
		cases:  []benchmark{{"pacing", compare}},
	}
}

func librarySection() section {
	figure := func(name, label, pkg, benchmarkName string, iterations int, unit, layout string) benchmark {
		return benchmark{name, func(ctx context.Context, s *suite) ([]row, error) {
			m, err := s.goBenchmark(ctx, pkg, "^"+benchmarkName+"$", iterations, 1, unit)
			if err != nil {
				return nil, err
			}
			return []row{{label, fmt.Sprintf(layout, m[0])}}, nil
		}}
	}
	return section{
		name: "library", title: "The library",
		header: row{"Measure", "Result"},
		cases: []benchmark{
			figure("dispatch", "Speed of `workerpool.Run` on empty jobs, against bare `Receive`", "./workerpool", "BenchmarkDispatch", 20, "ratio", "%.2fx"),
			figure("slots", "Time that 3 slots are busy, with 1 s jobs on 4 members", "./workerpool/fleet", "BenchmarkSlotUse", 1, "busy-%", "%.1f%%"),
		},
	}
}
