package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const docPath = "docs/performance.md"

// row is a line of a table.
type row []string

func markdown(header row, rows []row) string {
	var text strings.Builder
	rule := append(row{"---"}, slices.Repeat(row{"---:"}, len(header)-1)...)
	for _, r := range append([]row{header, rule}, rows...) {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(r, " | "))
	}
	return text.String()
}

// rewrite replaces what lies between each named pair of markers in a file.
func rewrite(path string, blocks map[string]string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text := string(content)
	for name, block := range blocks {
		start, end := "<!-- bench:"+name+" -->\n", "<!-- /bench:"+name+" -->"
		before, rest, _ := strings.Cut(text, start)
		_, after, found := strings.Cut(rest, end)
		if !found {
			return fmt.Errorf("%s has no pair of markers for bench:%s", path, name)
		}
		text = before + start + "\n" + block + "\n" + end + after
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

func describeMachine() (string, error) {
	memory, err := procBytes("/proc/meminfo", "MemTotal")
	if err != nil {
		return "", err
	}
	model, err := procField("/proc/cpuinfo", "model name")
	if err != nil {
		model = "an unnamed CPU" // as on most arm64 kernels
	}
	return fmt.Sprintf("Measured on %s with %d cores and %s of memory, %s on %s/%s.",
		model, runtime.NumCPU(), humanize.IBytes(uint64(memory)), runtime.Version(), runtime.GOOS, runtime.GOARCH), nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func count(n int) string             { return humanize.Comma(int64(n)) }
func mebibytes(n int64) string       { return count(int(n>>20)) + " MiB" }
func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
func millis(seconds float64) string  { return fmt.Sprintf("%.1f ms", 1000*seconds) }
func ratio(a, b float64) string      { return fmt.Sprintf("%.2fx", a/b) }
func percent(a, b float64) string    { return fmt.Sprintf("%.1f%%", 100*a/b) }

// rate rounds to thousands, since no figure here is surer than that.
func rate(perSecond float64) string { return count(int(perSecond/1000+0.5) * 1000) }
