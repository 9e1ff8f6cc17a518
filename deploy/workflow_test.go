package deploy_test

import (
	"encoding/base64"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/types"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/jaguchi/jaguchi/internal/blob"
	"github.com/jaguchi/jaguchi/internal/upload"
)

// workflow has the fields of workflow.yaml that make the message.
type workflow struct {
	Main struct {
		Params []string
		Steps  []map[string]struct {
			Try struct {
				Call string
				Args struct {
					Topic string
					Body  struct{ Messages []struct{ Data string } }
				}
			}
		}
	}
}

// An evaluator runs the part of the Workflows expression language that is also
// Go's syntax. Each function takes and gives the types that Workflows documents.
type evaluator struct {
	t         *testing.T
	variables map[string]any
	env       map[string]string
}

func (e evaluator) text(field string) string {
	source, ok := strings.CutPrefix(field, "${")
	if !ok {
		return field
	}
	expr, err := parser.ParseExpr(strings.TrimSuffix(source, "}"))
	must(e.t, err)
	return evaluate[string](e, expr)
}

func evaluate[T any](e evaluator, expr ast.Expr) T {
	value, ok := e.value(expr).(T)
	if !ok {
		e.t.Fatalf("cannot evaluate %s as %T", types.ExprString(expr), value)
	}
	return value
}

func (e evaluator) value(expr ast.Expr) any {
	switch expr := expr.(type) {
	case *ast.Ident:
		return e.variables[expr.Name]
	case *ast.SelectorExpr:
		return evaluate[map[string]any](e, expr.X)[expr.Sel.Name]
	case *ast.BasicLit:
		text, err := strconv.Unquote(expr.Value)
		must(e.t, err)
		return text
	case *ast.CallExpr:
		switch types.ExprString(expr.Fun) {
		case "sys.get_env":
			return e.env[evaluate[string](e, expr.Args[0])]
		case "base64.encode":
			return base64.StdEncoding.EncodeToString(evaluate[[]byte](e, expr.Args[0]))
		case "json.encode":
			data, err := json.Marshal(evaluate[any](e, expr.Args[0]))
			must(e.t, err)
			return data
		}
	}
	return nil
}

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func TestWorkflowsMessageBecomesAJob(t *testing.T) {
	var w workflow
	must(t, yaml.Unmarshal(read(t, "terraform/workflow.yaml"), &w))
	var event map[string]any
	must(t, json.Unmarshal(read(t, "testdata/event.json"), &event))
	const topic = "projects/acme-ads/topics/jaguchi-jobs"
	variable := regexp.MustCompile(`user_env_vars\s*= \{ (\w+) = local.topic_id \}`).FindSubmatch(read(t, "terraform/trigger.tf"))
	if variable == nil {
		t.Fatal("trigger.tf does not give the workflow its topic")
	}
	e := evaluator{t, map[string]any{w.Main.Params[0]: event}, map[string]string{string(variable[1]): topic}}

	publish := w.Main.Steps[0]["publish"].Try
	if publish.Call != "googleapis.pubsub.v1.projects.topics.publish" || e.text(publish.Args.Topic) != topic || len(publish.Args.Body.Messages) != 1 {
		t.Fatalf("the first step is %+v, want one message published to the topic", publish)
	}
	data, err := base64.StdEncoding.DecodeString(e.text(publish.Args.Body.Messages[0].Data))
	must(t, err)
	got, err := upload.Parse(data, nil)
	must(t, err)

	want := blob.Ref{Bucket: "acme-uploads", Name: `profiles/2027/会員 "a"+b?.csv`, Generation: 1799055000250123}
	created := time.Date(2027, 1, 4, 9, 30, 0, 250e6, time.UTC)
	if got.Object.Ref != want || !got.Object.Created.Equal(created) || got.Ignored != "" || got.Pipeline != "" {
		t.Errorf("got %+v, want a job for %+v created at %s", got, want, created)
	}
}
