// Package config turns jaguchi.yaml into checked settings. Every default has
// been applied to a Config that Load or Parse returns.
package config

import "time"

// DefaultPool exists without being written.
const DefaultPool = "default"

// Config is the whole of jaguchi.yaml.
type Config struct {
	// Project is the Google Cloud project that holds every resource named here.
	Project string `yaml:"project"`
	// Subscription is the Pub/Sub subscription that workers pull jobs from.
	Subscription string `yaml:"subscription"`
	// Topic feeds the subscription. It defaults to the same name.
	Topic string `yaml:"topic"`
	// Lease is how long a dead worker holds slots and messages. Default 30s, at least 10s.
	Lease time.Duration `yaml:"lease"`
	// State says where Jaguchi keeps its own records.
	State State `yaml:"state"`
	// BigQuery is needed by the bigquery and export engines.
	BigQuery BigQuery `yaml:"bigquery"`
	// Pools holds one pool for each thing to protect.
	Pools map[string]*Pool `yaml:"pools"`
	// Pipelines say which uploads become which cells.
	Pipelines map[string]*Pipeline `yaml:"pipelines"`

	// Dir is the absolute folder of the file; relative paths start there.
	Dir string `yaml:"-"`
}

// State locates the ledger, the slots and Jaguchi's own files.
type State struct {
	// Instance is the Bigtable instance of the state table.
	Instance string `yaml:"instance"`
	// Table holds the ledger and the slots. Default jaguchi_state.
	Table string `yaml:"table"`
	// AppProfile needs single-cluster routing and transactional writes.
	AppProfile string `yaml:"app_profile"`
	// Files is a gs:// prefix for snapshots, bad-row reports and staged Parquet.
	Files string `yaml:"files"`
}

// BigQuery says where queries run.
type BigQuery struct {
	// Location is the region or multi-region of the dataset.
	Location string `yaml:"location"`
	// Dataset holds the expiring staging tables.
	Dataset string `yaml:"dataset"`
	// Reservation is projects/P/locations/L/reservations/R. Default: the project's assignment.
	Reservation string `yaml:"reservation"`
	// MaxBytesBilled fails a query that would bill more. Default: no limit.
	MaxBytesBilled int64 `yaml:"max_bytes_billed"`
}

// Pool limits the jobs that share something worth protecting.
type Pool struct {
	// Name is the pool's key in Config.Pools.
	Name string `yaml:"-"`
	// MaxJobs is how many jobs the whole fleet runs at once. Default 3.
	MaxJobs int `yaml:"max_jobs"`
	// MaxRowsPerSecond is a hard ceiling for the whole fleet. Default: none.
	MaxRowsPerSecond int `yaml:"max_rows_per_second"`
	// MaxReadLatency also slows writes while probe reads take longer. Default: no probes.
	MaxReadLatency time.Duration `yaml:"max_read_latency"`
}

// Engine says where a pipeline's SQL runs and who writes its cells.
type Engine string

// The engines.
const (
	EngineDuckDB   Engine = "duckdb"
	EngineBigQuery Engine = "bigquery"
	EngineExport   Engine = "export"
)

// Mode says how an upload relates to the ones before it.
type Mode string

// The modes.
const (
	ModeMerge    Mode = "merge"
	ModeSnapshot Mode = "snapshot"
)

// Pipeline turns matching uploads into cells.
type Pipeline struct {
	// Name is the pipeline's key in Config.Pipelines.
	Name string `yaml:"-"`
	// Match is a gs:// pattern: * within a folder, ** across folders, {name} to capture.
	Match Pattern `yaml:"match"`
	// Engine is duckdb (the default), bigquery or export.
	Engine Engine `yaml:"engine"`
	// SQL is one SELECT over the table upload. Default: copy each column.
	SQL string `yaml:"sql"`
	// SQLFile names a file to read SQL from.
	SQLFile string `yaml:"sql_file"`
	// Key is the result column that holds the row key. Default rowkey.
	Key string `yaml:"key"`
	// Pool names the pool whose limits apply. Default "default".
	Pool string `yaml:"pool"`
	// Priority orders pipelines within a pool: higher goes first.
	Priority int `yaml:"priority"`
	// Mode is merge (the default), or snapshot when each upload is the whole truth.
	Mode Mode `yaml:"mode"`
	// Series lists the captures that tell one series of uploads from another.
	Series []string `yaml:"series"`
	// MaxDeletePercent fails a snapshot that would delete more of its series. Default 30.
	MaxDeletePercent float64 `yaml:"max_delete_percent"`
	// Input says how to read the upload.
	Input Input `yaml:"input"`
	// To says where and how cells are written.
	To Destination `yaml:"to"`
	// MaxBadRows is how many rows may be left out before the job fails. Default 0.
	MaxBadRows int `yaml:"max_bad_rows"`
	// MaxAttempts bounds crashes and transient failures. Default 5.
	MaxAttempts int `yaml:"max_attempts"`
	// Timeout bounds one attempt. Default 6h.
	Timeout time.Duration `yaml:"timeout"`

	// OwnStatement is set when SQL is a whole EXPORT DATA statement.
	OwnStatement bool `yaml:"-"`
}

// Deletes reports whether the pipeline removes cells, and so must run each
// series one job at a time.
func (p *Pipeline) Deletes() bool { return p.Mode == ModeSnapshot || p.To.Nulls == NullsDelete }

// Format is a kind of file.
type Format string

// The formats. The empty Format means "by the file's extension".
const (
	FormatCSV     Format = "csv"
	FormatTSV     Format = "tsv"
	FormatJSONL   Format = "jsonl"
	FormatJSON    Format = "json"
	FormatParquet Format = "parquet"
)

// ColumnType is a type that an input column can be declared to have.
type ColumnType string

// The column types.
const (
	TypeString    ColumnType = "string"
	TypeInt64     ColumnType = "int64"
	TypeFloat64   ColumnType = "float64"
	TypeBool      ColumnType = "bool"
	TypeNumeric   ColumnType = "numeric"
	TypeDate      ColumnType = "date"
	TypeTimestamp ColumnType = "timestamp"
)

// FilesNone is the Input.Files of a pipeline whose upload is only a trigger.
const FilesNone = "none"

// Input describes the uploaded files.
type Input struct {
	// Format is csv, tsv, jsonl, json or parquet. Default: from the extension.
	Format Format `yaml:"format"`
	// Delimiter separates fields. Default: found from the header.
	Delimiter string `yaml:"delimiter"`
	// Charset is a WHATWG label such as shift_jis. Default UTF-8, or what a BOM says.
	Charset string `yaml:"charset"`
	// Header is false for a file with no header line; give names then. Default true.
	Header *bool `yaml:"header"`
	// Names are the columns of a file with no header line.
	Names []string `yaml:"names"`
	// Columns declares types. Other text columns stay text.
	Columns map[string]ColumnType `yaml:"columns"`
	// Files is a glob of part files beside a marker, or none when the upload is only a trigger.
	Files string `yaml:"files"`
}

// HasHeader reports whether delimited files start with their column names.
func (in Input) HasHeader() bool { return in.Header == nil || *in.Header }

// Encoding is how numbers and booleans become bytes.
type Encoding string

// The encodings of EXPORT DATA.
const (
	EncodingText   Encoding = "text"
	EncodingBinary Encoding = "binary"
)

// Nulls is what a NULL does to its cell.
type Nulls string

// The ways to treat NULL.
const (
	NullsEmpty  Nulls = "empty"
	NullsSkip   Nulls = "skip"
	NullsDelete Nulls = "delete"
)

// Destination is the table that a pipeline writes.
type Destination struct {
	// Instance is the Bigtable instance.
	Instance string `yaml:"instance"`
	// Table must already exist.
	Table string `yaml:"table"`
	// AppProfile should have low priority. The export engine requires one.
	AppProfile string `yaml:"app_profile"`
	// Family takes each result column as a qualifier. Without it, each column is a family.
	Family string `yaml:"family"`
	// Qualifiers renames result columns; a name may hold {captures}.
	Qualifiers map[string]string `yaml:"qualifiers"`
	// Encoding is text (the default) or binary.
	Encoding Encoding `yaml:"encoding"`
	// Nulls is empty (the default), skip or delete.
	Nulls Nulls `yaml:"nulls"`
}
