package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	latencyTrials = 20
	// idle is the pause before a trial or a sample, in which the worker comes to rest.
	idle = 500 * time.Millisecond
)

var tiny = six(10, plainCSV)

func latencySection() section {
	upload := func(pipeline, label string) benchmark {
		return benchmark{pipeline, func(ctx context.Context, s *suite) (rows []row, err error) {
			job := single(pipeline, six(1000, plainCSV))
			err = s.inWorld(ctx, []file{job.file}, func(w *world) error {
				return w.withLoader(ctx, jaguchi, func(l *loader) (err error) {
					rows, err = trials(label, func() (time.Duration, error) {
						time.Sleep(idle)
						c, err := l.run(ctx, job)
						return c.wall, err
					})
					return err
				})
			})
			return rows, err
		}}
	}
	help := func(ctx context.Context, s *suite) ([]row, error) {
		return trials("`jaguchi --help`", func() (time.Duration, error) {
			start := time.Now()
			err := exec.CommandContext(ctx, s.jaguchi, "--help").Run()
			return time.Since(start), err
		})
	}
	return section{
		name: "latency", title: "Latency",
		header: row{"From start to end", "Median", fmt.Sprint("Worst of ", latencyTrials)},
		cases:  []benchmark{upload("copy", "A 1,000-row upload"), upload("sql", "A 1,000-row upload, with SQL"), {"help", help}},
	}
}

func trials(label string, try func() (time.Duration, error)) ([]row, error) {
	var times []float64
	for range latencyTrials {
		took, err := try()
		if err != nil {
			return nil, err
		}
		times = append(times, took.Seconds())
	}
	return []row{{label, millis(median(times)), millis(slices.Max(times))}}, nil
}

func burstSection() section {
	const uploads = 5000
	burst := func(name, label string, p program) benchmark {
		return benchmark{name, func(ctx context.Context, s *suite) ([]row, error) {
			c, err := s.measure(ctx, load{p, "copy", tiny, 1, uploads})
			return []row{{label, seconds(c.wall), millis(c.cpu.Seconds() / uploads), mebibytes(c.peak)}}, err
		}}
	}
	return section{
		name: "burst", title: "A burst of tiny uploads",
		header: row{count(uploads) + " uploads of 10 rows", "Time", "CPU a job", "Peak RSS"},
		cases:  []benchmark{burst("jaguchi", "Jaguchi", jaguchi), burst("baseline", "Baseline", plain)},
	}
}

func soakSection() section {
	return section{
		name: "soak", title: "A long run",
		header: row{"Jobs done", "RSS", "Heap goal", "Goroutines", "Open files", "Scratch files"},
		cases: []benchmark{{"10k", func(ctx context.Context, s *suite) ([]row, error) {
			return soak(ctx, s, 0, 1000, 2500, 5000, 7500, 10_000)
		}}},
	}
}

// soak runs waves of jobs on one worker, and samples it at rest at each stop.
// One job in ten has SQL, so that memory outside Go is tried too.
func soak(ctx context.Context, s *suite, stops ...int) (rows []row, err error) {
	wave := []load{single("copy", tiny).together(45), single("sql", tiny).together(5)}
	err = s.inWorld(ctx, []file{tiny}, func(w *world) error {
		return w.withLoader(ctx, jaguchi, func(l *loader) error {
			var done int
			for _, stop := range stops {
				for i := 0; done < stop; i++ {
					job := wave[i%len(wave)]
					if _, err := l.run(ctx, job); err != nil {
						return err
					}
					done += job.atOnce
				}
				time.Sleep(idle)
				sample, err := l.sample(ctx)
				if err != nil {
					return err
				}
				rows = append(rows, append(row{count(done)}, sample...))
			}
			return nil
		})
	})
	return rows, err
}

func (l *loader) sample(ctx context.Context) (row, error) {
	m, err := l.scrape(ctx, "process_resident_memory_bytes", "go_memstats_next_gc_bytes", "go_goroutines", "process_open_fds")
	if err != nil {
		return nil, err
	}
	entries := -1 // the folder itself is not one
	err = filepath.WalkDir(l.scratch, func(_ string, _ fs.DirEntry, err error) error { entries++; return err })
	return row{mebibytes(m[0]), mebibytes(m[1]), count(int(m[2])), count(int(m[3])), count(entries)}, err
}

// scrape returns the values of metrics that have no labels.
func (l *loader) scrape(ctx context.Context, names ...string) ([]int64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+l.address+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	var values []int64
	for _, name := range names {
		_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
		text, _, _ := strings.Cut(rest, "\n")
		value, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, fmt.Errorf("read the metric %s: %w", name, err)
		}
		values = append(values, int64(value))
	}
	return values, nil
}
