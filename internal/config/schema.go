package config

import _ "embed" // for the schema

// SchemaFileName is what the schema is called beside a project's config.
const SchemaFileName = "jaguchi.schema.json"

//go:generate go test -run TestSchemaIsCurrent -update
//go:embed jaguchi.schema.json
var schema string

// Schema returns the JSON Schema of jaguchi.yaml, for editors. It covers each
// setting by itself; only Load checks them against each other.
func Schema() []byte { return []byte(schema) }
