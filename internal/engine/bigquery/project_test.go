package bigquery

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"cloud.google.com/go/bigtable"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/cloud"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/sim/simbq"
)

// TestRealProject runs the three engines on Google Cloud, and costs money.
// docs/bigquery.md says what it needs.
func TestRealProject(t *testing.T) {
	if os.Getenv("JAGUCHI_TEST_PROJECT") == "" {
		t.Skip("JAGUCHI_TEST_PROJECT is not set")
	}
	setting := func(name string) string {
		value := os.Getenv("JAGUCHI_TEST_" + name)
		if value == "" {
			t.Fatalf("JAGUCHI_TEST_%s is not set", name)
		}
		return value
	}
	cfg := &config.Config{
		Project:  setting("PROJECT"),
		State:    config.State{Files: setting("FILES")},
		BigQuery: config.BigQuery{Location: setting("LOCATION"), Dataset: setting("DATASET")},
	}
	instance, appProfile := setting("INSTANCE"), setting("APP_PROFILE")
	clients := &cloud.Clients{Project: cfg.Project}
	t.Cleanup(func() { _ = clients.Close() })
	testProject(t, New(clients, cfg), instance, appProfile)
}

// TestModelProject keeps TestRealProject's steps working.
func TestModelProject(t *testing.T) {
	t.Parallel()
	testProject(t, newWorld(t, simbq.Options{}).engine, "serving", "batch")
}

func testProject(t *testing.T, e *Engine, instance, appProfile string) {
	const upload = `rowkey,s,i,b,n,d,t,_CHANGE_TIMESTAMP
a,蛇口,-300,true,10.50,2024-02-29,2024-01-02T03:04:05.1Z,2026-01-01T00:00:00.001999Z
b,,,,,,,
b,,,,,,,
c,007,9223372036854775807,false,100,1969-12-31,1970-01-01T00:00:00Z,
d,one,,,,,,
d,two,,,,,,
`
	admin, err := e.clients.BigtableAdmin(instance)
	must(t, err)
	fresh := func() *testJob {
		j := newJob(t, "jaguchi-test-"+strings.ToLower(rand.Text()), upload)
		j.pipeline.To.Instance, j.pipeline.To.AppProfile = instance, appProfile
		must(t, admin.CreateTableFromConf(t.Context(), &bigtable.TableConf{TableID: j.id, ColumnFamilies: map[string]bigtable.Family{"f": {GCPolicy: bigtable.NoGcPolicy()}}}))
		t.Cleanup(func() {
			must(t, admin.DeleteTable(context.Background(), j.id))
			must(t, e.Cleanup(context.Background(), j.id))
		})
		return j
	}
	for _, encoding := range []config.Encoding{config.EncodingText, config.EncodingBinary} {
		j := fresh()
		j.captures = config.Captures{"segment": "it's \"蛇口\""}
		j.pipeline.MaxBadRows, j.pipeline.To.Encoding, j.pipeline.To.Qualifiers = 2, encoding, map[string]string{"s": "{segment}"}
		j.pipeline.Input.Columns = map[string]config.ColumnType{
			"i": config.TypeInt64, "b": config.TypeBool, "n": config.TypeNumeric, "d": config.TypeDate,
			"t": config.TypeTimestamp, cells.TimestampColumn: config.TypeTimestamp,
		}
		if out := j.agree(t, e); out.Good != 4 || len(out.Cells) != 18 {
			t.Errorf("%s: got %v, want 4 good rows and 18 cells", encoding, out)
		}
	}

	j := fresh()
	j.captures, j.pipeline.OwnStatement = config.Captures{"segment": "sports"}, true
	j.pipeline.SQL = "EXPORT DATA OPTIONS (format = 'CLOUD_BIGTABLE', uri = 'https://bigtable.googleapis.com/projects/" + e.config.Project +
		"/instances/" + instance + "/appProfiles/" + appProfile + "/tables/" + j.id + "') AS SELECT rowkey, @segment AS f FROM upload"
	must(t, e.RunStatement(t.Context(), j.attempt()))
	client, err := e.clients.Bigtable(instance, appProfile)
	must(t, err)
	if row, err := client.Open(j.id).ReadRow(t.Context(), "a"); err != nil || len(row["f"]) != 1 || string(row["f"][0].Value) != "sports" {
		t.Errorf("a statement of one's own wrote %v, %v", row, err)
	}
}
