//go:build unix

package bigquery

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb"
	"github.com/jaguchi/jaguchi/internal/sim/simbq"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

// bucketsVariable makes the test binary serve the model, over the buckets in that folder.
const bucketsVariable = "JAGUCHI_TEST_MODEL_BUCKETS"

// TestServeModel is the benchmark's other process. It runs until its input ends.
func TestServeModel(t *testing.T) {
	if os.Getenv(bucketsVariable) == "" {
		t.Skip("only BenchmarkEngines runs this")
	}
	model, err := simbq.Start(simbq.Options{Store: bucketsIn(t, os.Getenv(bucketsVariable)), Dir: t.TempDir()})
	must(t, err)
	defer model.Close()
	fmt.Println(model.Addr, model.StorageAddr)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// BenchmarkEngines measures the CPU that a worker spends to deliver a CSV
// file's rows. BigQuery's share is in another process, and there is no TLS.
func BenchmarkEngines(b *testing.B) {
	const rows = 1_000_000
	var csv strings.Builder
	csv.WriteString("rowkey,segment,score,country,updated,tag\n")
	for i := range rows {
		fmt.Fprintf(&csv, "user-%09d,segment-%03d,%[2]d,JP,2024-01-02T03:04:05Z,abcdefgh\n", i, i%997)
	}
	env, dir := testenv.Start(b), b.TempDir()
	env.Buckets = bucketsIn(b, dir)
	model := exec.Command(os.Args[0], "-test.run=^TestServeModel$")
	model.Env = append(os.Environ(), bucketsVariable+"="+dir)
	input, err := model.StdinPipe()
	must(b, err)
	output, err := model.StdoutPipe()
	must(b, err)
	must(b, model.Start())
	defer func() {
		_ = input.Close()
		_ = model.Wait()
	}()
	_, err = fmt.Fscanln(bufio.NewReader(output), &env.Endpoints.BigQuery, &env.Endpoints.BigQueryStorage)
	must(b, err)

	e, j := New(env.Clients, testConfig()), newJob(b, "bench", csv.String())
	staged, err := e.Stage(b.Context(), j.attempt())
	must(b, err)
	measure := func(name string, open func() (engine.Result, error)) {
		b.Run(name, func(b *testing.B) {
			start := cpuSeconds(b)
			for b.Loop() {
				result, err := open()
				must(b, err)
				plan, err := j.plan(result)
				must(b, err)
				read := 0
				must(b, result.Read(b.Context(), plan, func(batch *cells.Batch) error { read += batch.Rows; return nil }))
				if must(b, result.Close()); read != rows {
					b.Fatalf("read %d rows of %d", read, rows)
				}
			}
			b.ReportMetric(float64(b.N*rows)/(cpuSeconds(b)-start), "rows/cpu-s")
		})
	}
	measure("duckdb", func() (engine.Result, error) { return duckdb.Query(b.Context(), j.attempt().Request) })
	measure("bigquery read", func() (engine.Result, error) { return staged, nil })
	measure("bigquery stage and read", func() (engine.Result, error) {
		must(b, e.Cleanup(b.Context(), j.id))
		return e.Stage(b.Context(), j.attempt())
	})
}

func cpuSeconds(b *testing.B) float64 {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}
