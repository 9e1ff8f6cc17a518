package config

import (
	"encoding/json"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite "+SchemaFileName)

// jsonSchema is the part of JSON Schema that the settings need.
type jsonSchema struct {
	Dialect     string                 `json:"$schema,omitempty"`
	Title       string                 `json:"title,omitempty"`
	Description string                 `json:"description,omitempty"`
	Type        string                 `json:"type,omitempty"`
	Enum        []string               `json:"enum,omitempty"`
	Pattern     string                 `json:"pattern,omitempty"`
	Items       *jsonSchema            `json:"items,omitempty"`
	Required    []string               `json:"required,omitempty"`
	Properties  map[string]*jsonSchema `json:"properties,omitempty"`
	// Others is false or a schema.
	Others any `json:"additionalProperties,omitempty"`
}

var required = map[string][]string{
	"Config":   {"project", "subscription", "state", "pipelines"},
	"State":    {"instance", "files"},
	"Pipeline": {"match"},
}

// fieldComments maps Type.Field to its comment in config.go.
func fieldComments(t *testing.T) map[string]string {
	file, err := parser.ParseFile(token.NewFileSet(), "config.go", nil, parser.ParseComments)
	if err != nil {
		t.Fatal(err)
	}
	comments, typeName := map[string]string{}, ""
	for node := range ast.Preorder(file) {
		switch n := node.(type) {
		case *ast.TypeSpec:
			typeName = n.Name.Name
		case *ast.Field:
			if n.Tag != nil {
				comments[typeName+"."+n.Names[0].Name] = strings.Join(strings.Fields(n.Doc.Text()), " ")
			}
		}
	}
	return comments
}

func schemaOf(t *testing.T, typ reflect.Type, comments map[string]string) *jsonSchema {
	switch v := reflect.Zero(typ).Interface().(type) {
	case Pattern:
		return &jsonSchema{Type: "string", Pattern: `^gs://[^/]+/.`}
	case time.Duration:
		return &jsonSchema{Type: "string", Pattern: `^([0-9.]+(ns|us|µs|ms|s|m|h))+$`}
	case enum:
		values := v.choices()
		if a, ok := v.(aliased); ok {
			values = append(values, slices.Sorted(maps.Keys(a.aliases()))...)
			for _, value := range values { // Types and formats are often written in capitals.
				values = append(values, strings.ToUpper(value))
			}
		}
		return &jsonSchema{Enum: values}
	}
	switch typ.Kind() {
	case reflect.Pointer:
		return schemaOf(t, typ.Elem(), comments)
	case reflect.Slice:
		return &jsonSchema{Type: "array", Items: schemaOf(t, typ.Elem(), comments)}
	case reflect.Map:
		return &jsonSchema{Type: "object", Others: schemaOf(t, typ.Elem(), comments)}
	case reflect.Struct:
		s := &jsonSchema{Type: "object", Required: required[typ.Name()], Properties: map[string]*jsonSchema{}, Others: false}
		for name, field := range settingsOf(typ) {
			rest, ok := strings.CutPrefix(comments[typ.Name()+"."+field.Name], field.Name)
			if !ok {
				t.Errorf("%s.%s needs a comment that starts with its name", typ.Name(), field.Name)
			}
			s.Properties[name] = schemaOf(t, field.Type, comments)
			s.Properties[name].Description = "`" + name + "`" + rest
		}
		return s
	}
	name, ok := map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Int64: "integer", reflect.Float64: "number",
	}[typ.Kind()]
	if !ok {
		t.Errorf("a setting cannot have type %s", typ)
	}
	return &jsonSchema{Type: name}
}

func TestSchemaIsCurrent(t *testing.T) {
	s := schemaOf(t, reflect.TypeFor[Config](), fieldComments(t))
	s.Dialect, s.Title = "http://json-schema.org/draft-07/schema#", FileName
	want, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	want = append(want, '\n')
	if *update {
		if err := os.WriteFile(SchemaFileName, want, 0o666); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(want), string(Schema())); diff != "" {
		t.Errorf("the schema is out of date; run `go generate ./internal/config`:\n%s", diff)
	}
}

func TestReferenceNamesEverySetting(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for typ, prefix := range map[reflect.Type]string{
		reflect.TypeFor[Config](): "", reflect.TypeFor[Pool](): "", reflect.TypeFor[Pipeline](): "",
		reflect.TypeFor[State](): "state.", reflect.TypeFor[BigQuery](): "bigquery.",
		reflect.TypeFor[Input](): "input.", reflect.TypeFor[Destination](): "to.",
	} {
		for name := range settingsOf(typ) {
			if !strings.Contains(string(page), "`"+prefix+name+"`") {
				t.Errorf("the reference does not mention `%s%s`", prefix, name)
			}
		}
	}
}
