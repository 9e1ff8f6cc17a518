package ledger

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"cloud.google.com/go/bigtable"

	"github.com/jaguchi/jaguchi/internal/blob"
)

const fixtureID = "9e39a5f2e16679cf170a"

// put stores a row without the ledger's help.
func put(t *testing.T, l *Ledger, key, revision string, document []byte) {
	row := bigtable.NewMutation()
	row.Set("ledger", "revision", bigtable.Now(), []byte(revision))
	row.Set("ledger", "document", bigtable.Now(), document)
	got(0, l.table.Apply(t.Context(), key, row))(t)
}

// TestFormat1KeepsOpening fails for any change that would strand a deployed
// ledger. The fixture sets every field, and must never be edited to pass.
func TestFormat1KeepsOpening(t *testing.T) {
	l := newWorld(t).ledger(t)
	var documents map[string]json.RawMessage
	got(0, json.Unmarshal(got(os.ReadFile("testdata/format1.json"))(t), &documents))(t)
	for key, document := range documents {
		put(t, l, key, "7", document)
	}
	job := got(l.Job(t.Context(), fixtureID))(t)
	for key, opened := range map[string]any{
		"job#" + fixtureID:        job,
		"parts#" + job.RunID():    got(l.Parts(t.Context(), job))(t),
		"series#audiences/sports": got(l.Series(t.Context(), job.Series))(t),
		"controls":                got(l.Controls(t.Context()))(t),
	} {
		var stored, again struct{ Value any }
		got(0, json.Unmarshal(documents[key], &stored))(t)
		got(0, json.Unmarshal(got(json.Marshal(opened))(t), &again.Value))(t)
		equal(t, again, stored)
	}

	equal(t, NewJob(job.Pipeline, blob.Object{Ref: job.Ref()}).ID, fixtureID)
	const age = "7ff9b8b7b9d07dbd#" + fixtureID
	equal(t, indexKeys(job), []string{
		"all#" + age,
		"state#running#audiences#" + age,
		"object#gs://uploads/lists/sports.txt\n" + age,
		"state-object#running#audiences#gs://uploads/lists/sports.txt\n" + age,
		"waiting#audiences/sports#0006474846204000#" + fixtureID,
	})
	equal(t, got(l.Update(t.Context(), fixtureID, moveTo(Done)))(t).State, Done)
}

func TestUnusableRowIsRefusedAndLeftAlone(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct{ revision, document, want string }{
		{"1", `{"format": 2, "value": ["of", "another", "shape"]}`, "format 2, from a newer Jaguchi"},
		{"1", `{"format": 1, "val`, "decode ledger row"},
		{"1", `{}`, "damaged"},
		{"one", `{"format": 1, "value": {}}`, "damaged"},
	} {
		l, job := w.ledger(t), jobAt("p", "a", 0)
		put(t, l, jobPrefix+job.ID, c.revision, []byte(c.document))
		if _, _, err := l.Record(t.Context(), job); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", c.document, err)
		}
		equal(t, w.ReadTable("main", l.name)[jobPrefix+job.ID]["ledger:document"], c.document)
	}
}
