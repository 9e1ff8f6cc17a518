package worker_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/ledger"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

func quoted(t *testing.T, text string) []byte {
	encoded, err := json.Marshal(text)
	must(t, err)
	return encoded
}

func TestWorkerCommandLoadsEachMessageShape(t *testing.T) {
	t.Parallel()
	const maxJobs = 2
	w := newWorld(t, maxJobs, pipeline("a"))
	w.bigtable.beforeWrites(slowly)
	fields := func(o blob.Object) string { return fmt.Sprintf(`"bucket":%q,"name":%s`, o.Bucket, quoted(t, o.Name)) }
	publish := func(body string) { w.PubSubServer.Publish(topic, []byte(body), nil) }
	shapes := map[string]func(blob.Object){
		"cloudevent": func(o blob.Object) {
			publish(fmt.Sprintf(`{"specversion":"1.0","type":"google.cloud.storage.object.v1.finalized","data":{%s,"generation":"%d"}}`, fields(o), o.Generation))
		},
		"notification": func(o blob.Object) { w.notify(o) },
		"payload": func(o blob.Object) {
			w.PubSubServer.Publish(topic, fmt.Appendf(nil, `{"kind":"storage#object",%s}`, fields(o)), map[string]string{
				"eventType": "OBJECT_FINALIZE", "bucketId": o.Bucket, "objectId": o.Name, "objectGeneration": fmt.Sprint(o.Generation),
			})
		},
		"plain": func(o blob.Object) { publish("{" + fields(o) + "}") },
		"pinned": func(o blob.Object) {
			publish(fmt.Sprintf(`{%s,"generation":%d,"pipeline":"a"}`, fields(o), o.Generation))
		},
	}
	names := []string{"plain.csv", `会員 "a"+b?#%2F.csv`, "it's; DROP TABLE upload--*[1].csv", "\x1b[31m<b>.CSV"}

	want := testenv.Rows{}
	var uploads []blob.Object
	for shape, send := range shapes {
		for i, name := range names {
			key := fmt.Sprint(shape, i, "-")
			uploads = append(uploads, w.put("a/"+shape+"/"+name, csvOf(key, 300, shape)))
			send(uploads[len(uploads)-1])
			for row := range 300 {
				want[fmt.Sprint(key, row)] = map[string]string{"a:v": shape}
			}
		}
	}
	p := w.startProcess(asReleased)
	for _, object := range uploads {
		w.expect(object, ledger.Done)
	}
	w.awaitAllAcked()
	w.expectTable(want)
	w.expectAtMost(maxJobs)
	if status := p.end(syscall.SIGTERM); status != 0 {
		t.Errorf("exit status %d after SIGTERM", status)
	}
}

func TestHopelessMessagesFailOnceAndClearly(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, pipeline("a"),
		strings.Replace(pipeline("notable"), "table: "+liveTable, "table: absent", 1),
		strings.Replace(pipeline("nofamily"), "family: nofamily", "family: absent", 1))
	gone := w.put("a/gone.csv", csvOf("k", 1, "x"))
	gone.Generation++
	w.notify(gone)
	w.upload("notable/1.csv", csvOf("k", 1, "x"))
	w.upload("nofamily/1.csv", csvOf("k", 1, "x"))
	w.upload("a/picture.png", "\x89PNG\r\n\x1a\n\x00\x00")
	w.put("a/1.csv", csvOf("k", 1, "x"))
	for _, body := range []string{
		"\xff\x00 rubbish",
		`{"bucket":"uploads"}`,
		`{"bucket":"uploads","name":"a/never.csv"}`,
		`{"bucket":"uploads","name":"a/1.csv","pipeline":"typo"}`,
		`{"bucket":"uploads","name":"a/1.csv","pipeline":"notable"}`,
	} {
		w.PubSubServer.Publish(topic, []byte(body), nil)
	}
	causes := []string{
		"gone.csv", "table absent does not exist", "family", "input.format", "not a JSON object", `"name"`,
		"never.csv", `no pipeline "typo"`, "does not match pipeline notable",
	}
	w.startProcess(asReleased)
	w.awaitAllAcked()

	failed := w.bigtable.jobsIn(ledger.Failed)
	var errors string
	for _, job := range failed {
		if errors += job.Error + "\n"; job.Attempts > 1 {
			t.Errorf("retried: %s", describe(job))
		}
		if strings.Contains(job.Error, "not a JSON object") && string(job.Payload.Data) != "\xff\x00 rubbish" {
			t.Errorf("the payload was not kept: %+v", job.Payload)
		}
	}
	for _, cause := range causes {
		if len(failed) != len(causes) || !strings.Contains(errors, cause) {
			t.Fatalf("want %d failed jobs, one naming %q; got:\n%s", len(causes), cause, errors)
		}
	}
	w.expectTable(testenv.Rows{})
}

func TestMessagesThatAreNotJobsAreAcknowledged(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, pipeline("a"))
	w.PubSubServer.Publish(topic, nil, map[string]string{"eventType": "OBJECT_DELETE", "bucketId": "uploads", "objectId": "a/1.csv"})
	w.PubSubServer.Publish(topic, []byte(`{"bucket":"uploads","name":"a/folder/"}`), nil)
	w.startWorker()
	w.awaitAllAcked()
	if jobs := w.bigtable.jobsIn(ledger.States()...); len(jobs) > 0 {
		t.Errorf("recorded %s", describe(jobs[0]))
	}
}

func TestUnmatchedUploadLoadsOnceAPipelineMatchesIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, pipeline("a"))
	stopOld := w.startWorker()
	early := w.upload("b/early.csv", csvOf("k", 1, "x"))
	w.awaitAllAcked()
	if unmatched := w.bigtable.jobsIn(ledger.Unmatched); len(unmatched) != 1 {
		t.Fatalf("%d unmatched jobs", len(unmatched))
	}

	w.configure(3, pipeline("a"), pipeline("b"))
	w.startWorker(withShortLease)
	w.expect(early, ledger.Done)
	stopOld()
	w.expectTable(testenv.Rows{"k0": {"b:v": "x"}})
}

func TestSweepRescuesAJobWhoseMessageIsGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, pipeline("a"))
	object := w.put("a/1.csv", csvOf("k", 1, "x"))
	_, _, err := w.Ledger.Record(t.Context(), ledger.NewJob("a", object))
	must(t, err)
	w.startWorker(withShortLease)
	w.expect(object, ledger.Done)
}

func TestPartFilesLoadWithTheirMarker(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, strings.Replace(pipeline("a", "input: {files: 'part-*.csv'}"), "a/**", "a/*/_SUCCESS", 1))
	w.startWorker()
	w.upload("a/whole/part-1.csv", csvOf("one", 1, "x"))
	w.upload("a/whole/part-2.csv", csvOf("two", 1, "y"))
	w.expect(w.upload("a/whole/_SUCCESS", ""), ledger.Done)
	w.expect(w.upload("a/empty/_SUCCESS", ""), ledger.Failed)
	marker := w.put("a/late/_SUCCESS", "")
	w.put("a/late/part-1.csv", csvOf("late", 1, "z"))
	w.notify(marker)
	w.expect(marker, ledger.Failed)
	w.expectTable(testenv.Rows{"one0": {"a:v": "x"}, "two0": {"a:v": "y"}})
}
