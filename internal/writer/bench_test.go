//go:build unix

package writer

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"cloud.google.com/go/bigtable"
	"cloud.google.com/go/bigtable/bttest"
	"google.golang.org/grpc"

	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/sim/simtable"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

// sinkVariable holds a simtable.Config, and turns the test binary into that table.
const sinkVariable = "JAGUCHI_TEST_SINK"

func TestMain(m *testing.M) {
	config := os.Getenv(sinkVariable)
	if config == "" {
		os.Exit(m.Run())
	}
	if err := runSink(config); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runSink prints its address, serves until its input closes, and prints its counts.
func runSink(text string) error {
	var config simtable.Config
	if err := json.Unmarshal([]byte(text), &config); err != nil {
		return err
	}
	front := simtable.Front{Table: "t", Model: simtable.New(config), Start: time.Now(), Discard: true}
	server, err := bttest.NewServer("127.0.0.1:0", front.ServerOption(), grpc.MaxRecvMsgSize(cloud.MaxMessageBytes))
	if err != nil {
		return err
	}
	defer server.Close()
	go func() {
		for range time.Tick(10 * time.Millisecond) {
			front.Model.Read(time.Since(front.Start))
		}
	}()
	fmt.Println(server.Addr)
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(front.Report().Counts)
}

// sink is a modelled table in another process, whose CPU is not counted.
type sink struct {
	Table
	clients *cloud.Clients
	stop    func() simtable.Counts
}

func startSink(b *testing.B, config simtable.Config) sink {
	text, err := json.Marshal(config)
	testenv.Must(b, err)
	child := exec.CommandContext(b.Context(), os.Args[0])
	child.Env, child.Stderr = append(os.Environ(), sinkVariable+"="+string(text)), os.Stderr
	in, err := child.StdinPipe()
	testenv.Must(b, err)
	pipe, err := child.StdoutPipe()
	testenv.Must(b, err)
	testenv.Must(b, child.Start())
	out, clients := bufio.NewReader(pipe), &cloud.Clients{Project: "p"}
	b.Cleanup(func() { _, _ = clients.Close(), child.Wait() })
	_, err = fmt.Fscanln(out, &clients.Endpoints.Bigtable)
	testenv.Must(b, err)
	conn, err := clients.BigtableConn()
	testenv.Must(b, err)
	return sink{Table{Conn: conn, Project: "p", Instance: "i", Name: "t"}, clients, func() (counts simtable.Counts) {
		testenv.Must(b, in.Close())
		testenv.Must(b, json.NewDecoder(out).Decode(&counts))
		return counts
	}}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	testenv.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkWrite sends b.N rows of a key and five short cells to a table with
// no limit. Use -benchtime 10000000x.
func BenchmarkWrite(b *testing.B) {
	run := func(name string, write func(sink, *testing.B)) {
		b.Run(name, func(b *testing.B) {
			s := startSink(b, simtable.Config{})
			b.ResetTimer()
			before := cpuTime(b)
			write(s, b)
			b.StopTimer()
			b.ReportMetric(float64(b.N)/(cpuTime(b)-before).Seconds(), "rows/cpu-s")
			if got := s.stop().Accepted; got != int64(b.N) {
				b.Errorf("the sink got %d rows of %d", got, b.N)
			}
		})
	}
	run("unpaced", func(s sink, b *testing.B) { testenv.Must(b, Write(b.Context(), repeated(s.Table, nil, b.N))) })
	run("paced", func(s sink, b *testing.B) {
		testenv.Must(b, Write(b.Context(), repeated(s.Table, NewTap(TapOptions{}), b.N)))
	})
	run("ApplyBulk", applyBulk)
}

// applyBulk writes the same rows as repeated does, eight batches of 1,000 at a time.
func applyBulk(s sink, b *testing.B) {
	client, err := s.clients.Bigtable("i", "")
	testenv.Must(b, err)
	table, plan, value := client.Open("t"), textPlan(5), []byte("12345678")
	keys := slices.Repeat([]string{"user-0123456789"}, 1000)
	together(8, func(lane int) {
		for first := lane * 1000; first < b.N; first += 8000 {
			mutations := make([]*bigtable.Mutation, min(1000, b.N-first))
			for i := range mutations {
				mutations[i] = bigtable.NewMutation()
				for _, c := range plan.Columns {
					mutations[i].Set(c.Family, c.Qualifier, bigtable.Timestamp(plan.Micros), value)
				}
			}
			if errs, err := table.ApplyBulk(b.Context(), keys[:len(mutations)], mutations); err != nil || errs != nil {
				b.Error(err, errs)
			}
		}
	})
}

// BenchmarkChangingTable checks the fake-clock results on the real one, for
// 20 s a case. Use -benchtime 1x.
func BenchmarkChangingTable(b *testing.B) {
	for _, queue := range []time.Duration{time.Second, 10 * time.Millisecond} {
		for _, replicas := range []int{1, 4} {
			b.Run(fmt.Sprintf("queue=%v/replicas=%d", queue, replicas), func(b *testing.B) {
				s := startSink(b, simtable.Config{Capacity: []float64{140e3, 56e3}, Step: 10 * time.Second, QueueTime: queue, Base: trip, Noise: 0.2})
				together(replicas, func(int) { writeFor(b, 20*time.Second, repeated(s.Table, NewTap(TapOptions{}), math.MaxInt)) })
				counts := s.stop()
				b.ReportMetric(100*counts.Used, "used-%")
				b.ReportMetric(100*counts.RefusedShare(), "refused-%")
				b.ReportMetric(counts.ReadP99.Seconds()*1000, "read-p99-ms")
			})
		}
	}
}

// BenchmarkCeiling writes under a ceiling for 12 s. Use -benchtime 1x.
func BenchmarkCeiling(b *testing.B) {
	const ceiling, seconds = 50_000, 12
	s, start := startSink(b, simtable.Config{Base: trip, Noise: 0.2}), time.Now()
	var tenths [10*seconds + 10]int64
	var acked, most int64
	job := repeated(s.Table, NewTap(TapOptions{Ceiling: func() (float64, bool) { return ceiling, true }}), math.MaxInt)
	job.Acked = func(rows int64) {
		tenths[min(int(10*time.Since(start).Seconds()), len(tenths)-1)] += rows - acked
		acked = rows
	}
	writeFor(b, seconds*time.Second, job)
	for first := range len(tenths) - 50 {
		var window int64
		for _, rows := range tenths[first : first+50] {
			window += rows
		}
		most = max(most, window)
	}
	b.ReportMetric(100*float64(acked)/(seconds*ceiling), "mean-%")
	b.ReportMetric(100*float64(most)/(5*ceiling), "fullest-5s-%")
}

// BenchmarkBusyWorker writes for 6 s a case, while other
// goroutines want every CPU. Replies are then noticed late, which a Tap must not
// take for the table's queue. Use -benchtime 1x.
func BenchmarkBusyWorker(b *testing.B) {
	const span = 6 * time.Second
	for _, perCPU := range []int{0, 1, 3} {
		for _, c := range []struct {
			name     string
			paced    bool
			capacity []float64
		}{{"unpaced", false, nil}, {"paced", true, nil}, {"limited", true, []float64{30e3}}} {
			b.Run(fmt.Sprintf("rivals=%d/%s", perCPU, c.name), func(b *testing.B) {
				s := startSink(b, simtable.Config{Capacity: c.capacity, Base: 2 * time.Millisecond})
				job := repeated(s.Table, nil, math.MaxInt)
				if c.paced {
					job.Tap = NewTap(TapOptions{})
				}
				start := time.Now()
				var late int64 // rows written once the rivals have had a second
				var acked int64
				job.Acked = func(rows int64) {
					if time.Since(start) > 2*time.Second {
						late += rows - acked
					}
					acked = rows
				}
				together(1+perCPU*runtime.GOMAXPROCS(0), func(i int) {
					if i == 0 {
						writeFor(b, span, job)
					}
					time.Sleep(time.Until(start.Add(time.Second))) // the Tap first sees a quiet worker
					for time.Since(start) < span {
						_ = sha256.Sum256(make([]byte, 1024))
					}
				})
				b.ReportMetric(s.stop().ReadP99.Seconds()*1000, "read-p99-ms")
				b.ReportMetric(float64(late)/(span-2*time.Second).Seconds(), "rows/s")
			})
		}
	}
}
