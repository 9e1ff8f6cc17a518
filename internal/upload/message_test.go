package upload

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/ledger"
)

const (
	created  = "2026-01-02T03:04:05.678Z"
	metadata = `{"kind": "storage#object", "bucket": "uploads", "name": "a/b.csv", "generation": "1767323045678901", "size": "12", "timeCreated": "` + created + `"}`
)

func cloudEvent(eventType, data string) string {
	return `{"specversion": "1.0", "id": "1", "type": "` + eventType + `", "data": ` + data + `}`
}

func notification(eventType, name string) map[string]string {
	return map[string]string{"eventType": eventType, "bucketId": "uploads", "objectId": name, "objectGeneration": "1767323045678901", "eventTime": created}
}

func named(name string) string {
	data, _ := json.Marshal(map[string]string{"bucket": "uploads", "name": name})
	return string(data)
}

type message struct {
	data       string
	attributes map[string]string
}

func (m message) parse() (Event, error) { return Parse([]byte(m.data), m.attributes) }

var (
	live   = blob.Ref{Bucket: "uploads", Name: "a/b.csv"}
	pinned = blob.Ref{Bucket: "uploads", Name: "a/b.csv", Generation: 1767323045678901}
	whole  = Event{Object: blob.Object{Ref: pinned, Created: time.Date(2026, 1, 2, 3, 4, 5, 678e6, time.UTC)}}
)

var readable = []struct {
	message
	want Event
}{
	{message{cloudEvent(finalizedEvent, metadata), nil}, whole},
	{message{metadata, map[string]string{"ce-type": finalizedEvent}}, whole},
	{message{metadata, notification("OBJECT_FINALIZE", "a/b.csv")}, whole},
	{message{"", notification("OBJECT_FINALIZE", "a/b.csv")}, whole},
	{message{named("a/b.csv"), nil}, Event{Object: blob.Object{Ref: live}}},
	{message{"\ufeff" + named("a/b.csv") + "\r\n", nil}, Event{Object: blob.Object{Ref: live}}},
	{message{`{"bucket": "uploads", "name": "a/b.csv", "generation": 1767323045678901, "pipeline": "p"}`, nil}, Event{Object: blob.Object{Ref: pinned}, Pipeline: "p"}},
	{message{`{"bucket": "uploads", "name": "a/b.csv", "timeCreated": "9999-12-31T23:59:59-24:00"}`, nil}, Event{Object: blob.Object{Ref: live}}},
}

func TestEveryShapeNamesTheSameUpload(t *testing.T) {
	for _, c := range readable {
		if got, err := c.parse(); err != nil || got != c.want {
			t.Errorf("%v gave %+v (%v), want %+v", c.message, got, err, c.want)
		}
	}
}

func TestIgnoredKinds(t *testing.T) {
	const deleted = "google.cloud.storage.object.v1.deleted"
	for want, messages := range map[string][]message{
		"other_event": {
			{cloudEvent(deleted, metadata), nil},
			{metadata, map[string]string{"ce-type": deleted}},
			{metadata, notification("OBJECT_ARCHIVE", "a/b.csv")},
		},
		"folder":         {{named("a/"), nil}, {"", notification("OBJECT_FINALIZE", "a_$folder$")}},
		"composite_part": {{named("gcloud/tmp/parallel_composite_uploads/see_gcloud_storage_cp_help_for_details/1_a_0"), nil}},
	} {
		for _, m := range messages {
			if got, err := m.parse(); err != nil || got.Ignored != want {
				t.Errorf("%v gave %+v (%v), want it ignored as %s", m, got, err, want)
			}
		}
	}
}

func TestRubbishIsRefusedWithItsCause(t *testing.T) {
	for want, m := range map[string]message{
		"not a JSON object":       {"hello", nil},
		"needs both":              {"null", nil},
		"not a bucket name":       {`{"bucket": "../x", "name": "a"}`, nil},
		"at most 1024 bytes":      {named(strings.Repeat("a", 1025)), nil},
		"must be UTF-8":           {"", notification("OBJECT_FINALIZE", "a\xff")},
		`"-1" is not a gen`:       {`{"bucket": "b", "name": "a", "generation": -1}`, nil},
		`"1.7e15" is not a gen`:   {`{"bucket": "b", "name": "a", "generation": 1.7e15}`, nil},
		"not a pipeline name":     {`{"bucket": "b", "name": "a", "pipeline": "p#"}`, nil},
		`has no "type"`:           {cloudEvent("", metadata), nil},
		`"data" is not an object`: {cloudEvent(finalizedEvent, `"text"`), nil},
	} {
		if _, err := m.parse(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, want %q", m, err, want)
		}
	}
}

var hostileNames = []string{
	"../../etc/passwd", "a'; DROP TABLE x;--", "<script>&\"\\", "a#1?b=%2F", " a  b ", "\x1b[2J\x00", "a//b", "視聴者\u2028😀", strings.Repeat("a", 1024),
}

func TestHostileNamesStayAsWritten(t *testing.T) {
	for _, name := range hostileNames {
		for _, m := range []message{{named(name), nil}, {cloudEvent(finalizedEvent, named(name)), nil}, {"", notification("OBJECT_FINALIZE", name)}} {
			if got, err := m.parse(); err != nil || ledger.NewJob("p", got.Object).Ref().Name != name {
				t.Errorf("%q became %q (%v)", name, got.Object.Name, err)
			}
		}
	}
}

// FuzzParse checks that any message makes a job that the ledger can store,
// and that publishing the job again leads back to it.
func FuzzParse(f *testing.F) {
	for _, c := range readable {
		f.Add([]byte(c.data), c.attributes["eventType"], c.attributes["objectId"], c.attributes["objectGeneration"], c.attributes["eventTime"])
	}
	f.Fuzz(func(t *testing.T, data []byte, eventType, name, generation, at string) {
		attributes := map[string]string{"eventType": eventType, "bucketId": "uploads", "objectId": name, "objectGeneration": generation, "eventTime": at}
		event, err := Parse(data, attributes)
		job := ledger.NewJob(event.Pipeline, event.Object)
		if err != nil {
			job = ledger.NewUnreadable(data, attributes, err)
		}
		if _, err := json.Marshal(job); err != nil {
			t.Fatal(err)
		}
		if err != nil || event.Ignored != "" {
			return
		}
		published, err := json.Marshal(requestFor(job))
		if err != nil {
			t.Fatal(err)
		}
		if again, err := Parse(published, nil); err != nil || ledger.NewJob(again.Pipeline, again.Object).ID != job.ID {
			t.Fatalf("%+v came back as %+v (%v)", event, again, err)
		}
	})
}
