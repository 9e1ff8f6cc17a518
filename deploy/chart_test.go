// Package deploy_test ties the deployment's pieces to the code that they feed.
package deploy_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/jaguchi/jaguchi/internal/config"
)

const withSQL = `--set-file=files.sql/segments\.sql=testdata/segments.sql`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// manifest has the fields that the tests read, of any kind of resource.
type manifest struct {
	Kind string
	Data map[string]string
	Spec struct {
		Endpoints           []struct{ Port string }
		PodMetricsEndpoints []struct{ Port string } `yaml:"podMetricsEndpoints"`
		Template            struct {
			Metadata struct{ Annotations map[string]string }
			Spec     struct {
				Containers []struct{ Ports []struct{ Name string } }
				Volumes    []struct {
					ConfigMap struct{ Items []struct{ Key, Path string } } `yaml:"configMap"`
				}
			}
		}
	}
}

// helmTemplate renders the chart from a user's values on top of Terraform's.
// .ci/deploy checks that terraform-values.yaml is what the module gives.
func helmTemplate(t *testing.T, args ...string) ([]byte, error) {
	t.Helper()
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("helm is not on PATH; .ci/deploy installs it and runs this test")
	}
	return exec.CommandContext(t.Context(), "helm", append([]string{
		"template", "jaguchi", "helm", "--kubeconfig", os.DevNull, "-f", "testdata/terraform-values.yaml", "-f", "testdata/values.yaml",
	}, args...)...).CombinedOutput()
}

// render returns the chart's resources by kind.
func render(t *testing.T, args ...string) map[string]manifest {
	t.Helper()
	out, err := helmTemplate(t, args...)
	if err != nil {
		t.Fatalf("helm template: %v\n%s", err, out)
	}
	kinds := map[string]manifest{}
	for documents := yaml.NewDecoder(bytes.NewReader(out)); ; {
		var m manifest
		err := documents.Decode(&m)
		if errors.Is(err, io.EOF) {
			return kinds
		}
		must(t, err)
		kinds[m.Kind] = m
	}
}

// mount lays out the config volume as a kubelet would.
func mount(t *testing.T, kinds map[string]manifest) string {
	dir := t.TempDir()
	for _, volume := range kinds["Deployment"].Spec.Template.Spec.Volumes {
		for _, item := range volume.ConfigMap.Items {
			path := filepath.Join(dir, item.Path)
			must(t, os.MkdirAll(filepath.Dir(path), 0o700))
			must(t, os.WriteFile(path, []byte(kinds["ConfigMap"].Data[item.Key]), 0o600))
		}
	}
	return dir
}

func TestRenderedConfigLoads(t *testing.T) {
	dir := mount(t, render(t, withSQL))
	cfg, err := config.Parse(read(t, filepath.Join(dir, config.FileName)), dir)
	must(t, err)

	sql := read(t, "testdata/segments.sql")
	for _, c := range []struct{ got, want any }{
		{[]string{cfg.Project, cfg.Topic, cfg.Subscription}, []string{"acme-ads", "jaguchi-jobs", "jaguchi-jobs"}},
		{cfg.State, config.State{Instance: "serving", Table: "jaguchi_state", AppProfile: "jaguchi-state", Files: "gs://acme-ads-jaguchi-state/jaguchi"}},
		// Helm holds numbers as floats, which can come out as 1e+12.
		{cfg.BigQuery, config.BigQuery{Location: "asia-northeast1", Dataset: "jaguchi_staging", MaxBytesBilled: 1e12}},
		{cfg.Pools[config.DefaultPool].MaxRowsPerSecond, 5_000_000},
		{cfg.Pipelines["profiles"].Input.Delimiter, "\t"},
		{strings.TrimSpace(cfg.Pipelines["segments"].SQL), strings.TrimSpace(string(sql))},
	} {
		if diff := cmp.Diff(c.want, c.got); diff != "" {
			t.Errorf("loaded config (-want +got):\n%s", diff)
		}
	}
}

func TestOnlyAChangeOfConfigRollsThePods(t *testing.T) {
	checksum := func(args ...string) string {
		return render(t, args...)["Deployment"].Spec.Template.Metadata.Annotations["checksum/config"]
	}
	base := checksum(withSQL)
	if checksum(withSQL, "--set=replicas=5") != base {
		t.Error("scaling rolls the Pods")
	}
	if checksum(withSQL, "--set=config.pools.default.max_jobs=4") == base {
		t.Error("a new limit does not roll the Pods")
	}
	if checksum(`--set=files.sql/segments\.sql=SELECT 1`) == base {
		t.Error("new SQL does not roll the Pods")
	}
}

func TestScrapersNameTheWorkersPort(t *testing.T) {
	for scraper, kind := range map[string]string{"gke": "PodMonitoring", "operator": "PodMonitor"} {
		kinds := render(t, withSQL, "--set=metrics.scraper="+scraper)
		endpoints := kinds[kind].Spec.Endpoints
		if scraper == "operator" {
			endpoints = kinds[kind].Spec.PodMetricsEndpoints
		}
		port := kinds["Deployment"].Spec.Template.Spec.Containers[0].Ports[0].Name
		if len(endpoints) != 1 || endpoints[0].Port != port {
			t.Errorf("%s scrapes %v, want port %q", kind, endpoints, port)
		}
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for want, args := range map[string][]string{
		"sql/segments.sql, which is not in files": nil,
		"replicaCount":                  {withSQL, "--set=replicaCount=3"},
		"repository":                    {withSQL, "--set=image.repository="},
		"terminationGracePeriodSeconds": {withSQL, "--set=terminationGracePeriodSeconds=5"},
		"jaguchi.yaml":                  {withSQL, `--set=files.jaguchi\.yaml=x`},
	} {
		if out, err := helmTemplate(t, args...); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("helm template %q: %v, want a refusal naming %q\n%s", args, err, want, out)
		}
	}
}
