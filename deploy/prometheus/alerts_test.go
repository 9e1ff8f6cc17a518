package prometheus_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/jaguchi/jaguchi/internal/testenv"
)

const manual = "../../docs/monitoring.md"

type rule struct {
	Alert       string
	Expr        string
	Annotations struct{ Runbook string }
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	testenv.Must(t, err)
	return string(text)
}

func rules(t *testing.T) []rule {
	t.Helper()
	var file struct{ Groups []struct{ Rules []rule } }
	testenv.Must(t, yaml.Unmarshal([]byte(read(t, "alerts.yaml")), &file))
	if len(file.Groups) != 1 || len(file.Groups[0].Rules) == 0 {
		t.Fatal("alerts.yaml should have one group of rules")
	}
	return file.Groups[0].Rules
}

func TestRulesWithPromtool(t *testing.T) {
	promtool, err := exec.LookPath("promtool")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI must have promtool: %v", err)
	} else if err != nil {
		t.Skip("put promtool, from Prometheus, on PATH to test the rules")
	}
	// Reading the files tells go test's cache that they matter.
	tests := read(t, "alerts_test.yaml")
	for _, r := range rules(t) {
		if !strings.Contains(tests, r.Annotations.Runbook) {
			t.Errorf("no test makes %s fire", r.Alert)
		}
	}
	if out, err := exec.CommandContext(t.Context(), promtool, "test", "rules", "alerts_test.yaml").CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
}

func TestEachAlertHasARunbookEntry(t *testing.T) {
	text := read(t, manual)
	for _, r := range rules(t) {
		if !strings.Contains(text, "\n### "+r.Alert+"\n") || r.Annotations.Runbook != "docs/monitoring.md#"+strings.ToLower(r.Alert) {
			t.Errorf("%s needs a heading in the manual, and a runbook annotation that points to it", r.Alert)
		}
	}
	if entries := strings.Count(text, "\n### Jaguchi"); entries != len(rules(t)) {
		t.Errorf("the manual has %d entries for %d alerts", entries, len(rules(t)))
	}
}
