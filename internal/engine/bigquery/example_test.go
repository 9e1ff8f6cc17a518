package bigquery

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/sim/simbq"
	"github.com/jaguchi/jaguchi/internal/testenv"
)

func TestTalkExample(t *testing.T) {
	t.Parallel()
	cfg, err := config.Load(filepath.Join("..", "..", "..", "examples", "talk", "jaguchi.yaml"))
	must(t, err)
	w := newWorld(t, simbq.Options{})
	w.CreateTable("serving", "users", "seg")
	for name, pipeline := range map[string]string{
		"segments/sports/monday.csv": "segments", "segments/drama/monday.csv": "segments", "frequency/monday.csv": "frequency",
	} {
		content, err := os.ReadFile(filepath.Join(cfg.Dir, "buckets", "acme-uploads", name))
		must(t, err)
		j := w.newJob(string(content))
		j.pipeline, j.families = cfg.Pipelines[pipeline], cells.Families{"seg": 0}
		j.captures, _ = j.pipeline.Match.Match("acme-uploads", name)
		if j.pipeline.OwnStatement {
			err = w.engine.RunStatement(t.Context(), j.attempt())
		} else {
			_, err = j.export(t.Context(), w.engine)
		}
		must(t, err)
	}
	want := testenv.Rows{
		"u001": {"seg:sports": "87", "seg:drama": "34", "freq:impressions": "3", "freq:campaigns": "2"},
		"u002": {"seg:drama": "93", "freq:impressions": "1", "freq:campaigns": "1"},
		"u003": {"seg:sports": "61"},
		"u004": {"seg:drama": "58"},
	}
	if diff := cmp.Diff(want, w.ReadTable("serving", "users")); diff != "" {
		t.Error(diff)
	}
}
