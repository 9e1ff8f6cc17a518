package worker_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/sim/simbq"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

var (
	chaosFaults = flag.Int("faults", 21, "how many faults TestChaos injects")
	chaosSeed   = flag.Uint64("seed", 1, "TestChaos's seed")
)

const (
	chaosMaxJobs  = 3
	chaosReplicas = 3
	chaosKeys     = 900
	// chaosBacklog keeps more jobs waiting than there are slots.
	chaosBacklog = 12
	// maxRollouts is how many rolling restarts each add a pipeline.
	maxRollouts = 4
)

// chaos is a fleet of worker processes under a stream of uploads and faults.
type chaos struct {
	*world
	random   *rand.Rand
	replicas []*process
	rollouts int
	// recoveries undo the faults that last a while.
	recoveries sync.WaitGroup
	uploads    []chaosUpload
	// withheld are uploads whose messages are late.
	withheld []blob.Object
}

type chaosUpload struct {
	blob.Object
	column string
	file   values
}

func chaosPipelines(rollouts int) []string {
	const patient, anyChange = "max_attempts: 100", "max_delete_percent: 100"
	pipelines := []string{
		pipeline("duckdb", patient),
		pipeline("bigquery", patient, "engine: bigquery"),
		pipeline("export", patient, "engine: export"),
		pipeline("deleting", patient, "to.nulls: delete"),
		lists("snapduck", patient, anyChange),
		lists("snapquery", patient, anyChange, "engine: bigquery"),
	}
	for i := range min(rollouts, maxRollouts) {
		pipelines = append(pipelines, pipeline(fmt.Sprint("new", i), patient))
	}
	return pipelines
}

// TestChaos checks promises 1 to 4 from the services' side. For a long run:
//
//	go test ./internal/worker -run Chaos -v -timeout 1h -faults 1000 -seed 2
func TestChaos(t *testing.T) {
	t.Parallel()
	c := &chaos{world: newWorld(t, chaosMaxJobs, chaosPipelines(0)...), random: rand.New(rand.NewPCG(*chaosSeed, 4))}
	c.bigtable.beforeWrites(slowly)
	for range chaosReplicas {
		c.replicas = append(c.replicas, c.startProcess(impatient))
	}
	faults := []func(){c.kill, c.freeze, c.rollOut, c.repeatMessages, c.withholdMessage, c.takeLedgerAway, c.loseReplies}
	for i := range *chaosFaults {
		if i%len(faults) == 0 {
			c.random.Shuffle(len(faults), func(a, b int) { faults[a], faults[b] = faults[b], faults[a] })
		}
		// Each fault lands among writes, often while the last is still in force.
		next := len(c.bigtable.log()) + 1 + c.random.IntN(24)
		c.until("more is written", func() bool {
			c.feed()
			return len(c.bigtable.log()) >= next
		})
		faults[i%len(faults)]()
	}

	c.recoveries.Wait()
	c.rollouts = maxRollouts
	c.rollOut()
	c.recoveries.Wait()
	c.sendWithheld()
	c.expectTable(c.sequentialLoad())
	c.awaitAllAcked()
	c.until("every slot is free", func() bool { return len(c.pool().Slots) == 0 })
	peak := c.expectAtMost(chaosMaxJobs)
	c.expectEachExportOnce()
	t.Logf("%d faults, %d uploads, %d spells of writing or BigQuery jobs, at most %d at once", *chaosFaults, len(c.uploads), len(c.spells()), peak)
}

// newUpload stores a file for one of the pipelines, perhaps one that is not yet deployed.
func (c *chaos) newUpload() blob.Object {
	folders := []string{
		"duckdb", "duckdb", "bigquery", "export", "export", "deleting", "snapduck/x", "snapduck/y", "snapquery/x",
		fmt.Sprint("new", min(c.rollouts, maxRollouts-1)),
	}
	folder := folders[c.random.IntN(len(folders))]
	name, list, _ := strings.Cut(folder, "/")
	file := randomValues(c.random, chaosKeys)
	for key, value := range file {
		if name == "deleting" && value == "0" {
			file[key] = ""
		} else if list == "" {
			file[key] = fmt.Sprint("upload", len(c.uploads))
		}
	}
	if list == "" { // later uploads would hide a row that this one lost
		for i := range 100 {
			file[fmt.Sprint("only", len(c.uploads), "-", i)] = "1"
		}
	}
	object := c.put(fmt.Sprintf("%s/%d.csv", folder, c.random.IntN(5)), file.csv())
	c.uploads = append(c.uploads, chaosUpload{object, name + ":" + cmp.Or(list, "v"), file})
	return object
}

func (c *chaos) feed() {
	var waiting int
	for _, upload := range c.uploads {
		name, _, _ := strings.Cut(upload.Name, "/")
		if job := c.bigtable.job(idOf(upload.Object)); c.Config.Pipelines[name] != nil && (job == nil || !job.State.Final()) {
			waiting++
		}
	}
	for ; waiting < chaosBacklog+len(c.withheld); waiting++ {
		c.notify(c.newUpload())
	}
}

func (c *chaos) recoverAfter(d time.Duration, undo func()) {
	c.recoveries.Add(1)
	time.AfterFunc(d, func() {
		defer c.recoveries.Done()
		undo()
	})
}

func (c *chaos) kill() {
	i := c.random.IntN(len(c.replicas))
	c.replicas[i].end(syscall.SIGKILL)
	c.replicas[i] = c.startProcess(impatient)
}

func (c *chaos) freeze() {
	p := c.replicas[c.random.IntN(len(c.replicas))]
	must(c.t, p.Process.Signal(syscall.SIGSTOP))
	c.recoverAfter(shortLease*3/2, func() { _ = p.Process.Signal(syscall.SIGCONT) }) // it may have been killed since
}

// rollOut replaces each worker with one that has another limit and more pipelines.
func (c *chaos) rollOut() {
	c.rollouts++
	c.configure(chaosMaxJobs-c.rollouts%4/3, chaosPipelines(c.rollouts)...)
	for i, old := range c.replicas {
		c.replicas[i] = c.startProcess(impatient)
		// Old and new run side by side for a while, and the old one may be frozen.
		c.recoverAfter(time.Duration(i+1)*shortLease/4, func() { old.end(syscall.SIGTERM) })
	}
}

func (c *chaos) repeatMessages() {
	for range 5 {
		recent := c.uploads[max(0, len(c.uploads)-2*chaosBacklog):]
		c.notify(recent[c.random.IntN(len(recent))].Object)
	}
}

// withholdMessage delivers the late messages of last time, after many newer ones.
func (c *chaos) withholdMessage() {
	c.sendWithheld()
	c.withheld = []blob.Object{c.newUpload(), c.newUpload()}
}

func (c *chaos) sendWithheld() {
	for _, object := range slices.Backward(c.withheld) {
		c.notify(object)
	}
	c.withheld = nil
}

func (c *chaos) takeLedgerAway() {
	c.bigtable.outages.Add(1)
	c.recoverAfter(time.Duration(c.random.Int64N(int64(shortLease*3/2))), func() { c.bigtable.outages.Add(-1) })
}

func (c *chaos) loseReplies() {
	c.bigtable.repliesToLose.Add(8)
	c.bigquery.Inject(simbq.Fault{At: simbq.AtInsertReply})
}

// sequentialLoad waits for every upload to end, and returns the table that
// loading them one by one, oldest first, would give.
func (c *chaos) sequentialLoad() testenv.Rows {
	c.t.Helper()
	table, newest := testenv.Rows{}, map[string]values{}
	for _, upload := range c.uploads {
		job := c.await(upload.Object, "final", func(j *ledger.Job) bool { return j.State.Final() })
		switch snapshot := strings.HasPrefix(job.Pipeline, "snap"); {
		case snapshot && (job.State == ledger.Done || job.State == ledger.Superseded):
			newest[upload.column] = upload.file
		case job.State == ledger.Done:
			load(table, upload.column, upload.file)
		case job.Pipeline != "deleting" || !strings.Contains(job.Error, "a newer upload"): // too late to run safely
			c.t.Errorf("ended badly: %s", describe(job))
		}
	}
	for column, file := range newest {
		load(table, column, file)
	}
	return table
}

func (c *chaos) expectEachExportOnce() {
	c.t.Helper()
	ran := map[string]string{}
	for _, export := range c.exports() {
		if job := export.Labels["jaguchi-job"]; export.Error == "" {
			if earlier, ok := ran[job]; ok {
				c.t.Errorf("both %s and %s exported", earlier, export.ID)
			}
			ran[job] = export.ID
		}
	}
}
