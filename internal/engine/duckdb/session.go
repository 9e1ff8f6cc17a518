package duckdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb/capi"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb/input"
	"github.com/jaguchi/jaguchi/internal/fault"
)

// DuckDB's memory for one job, in MiB. Past it, DuckDB spills to scratch. A
// query that cannot spill enough, such as a sort of wide rows, starts again
// with memoryStep times as much, up to mostMemory.
const (
	leastMemory = 96
	memoryStep  = 3
	mostMemory  = leastMemory * memoryStep * memoryStep
)

// session is one upload in scratch and, if needed, a database that sees only it.
type session struct {
	req    engine.Request
	folder string
	upload *input.Upload // nil under `files: none`
	db     *capi.DB
	memory int // in MiB
	// output is the one file that the database may write, or "".
	output string
	// querying is set once errors may come from the pipeline's SQL.
	querying bool
}

// newSession reads the request's files. With asIs, no database will need text
// that has no declared types.
func newSession(ctx context.Context, req engine.Request, asIs bool) (*session, error) {
	folder, err := os.MkdirTemp(req.Scratch.Path(""), "upload-")
	if err != nil {
		return nil, fmt.Errorf("make scratch folder: %w", err)
	}
	s := &session{req: req, folder: folder, memory: leastMemory}
	if len(req.Files) == 0 {
		return s, nil
	}
	if asIs {
		s.upload, err = input.Open(ctx, req, filepath.Base(folder))
	} else {
		s.upload, err = input.Load(ctx, req, filepath.Base(folder), namesIn(req.Pipeline.SQL))
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	if u := s.upload; u.Shapeless && (len(u.Columns) == 0 || len(u.Columns) == 1 && req.Pipeline.SQL == "") {
		// Neither a table nor a plan can do without columns.
		u.Columns = append(u.Columns, input.Column{Name: cells.NoRowsColumn, Type: config.TypeString})
	}
	return s, nil
}

// Close implements engine.Result.
func (s *session) Close() error {
	s.closeDB()
	if s.upload != nil {
		s.upload.Close()
	}
	return os.RemoveAll(s.folder)
}

func (s *session) closeDB() {
	if s.db != nil {
		s.db.Close()
		s.db = nil
	}
}

func (s *session) isPlainText() bool {
	return s.upload != nil && s.upload.Rows != nil &&
		!slices.ContainsFunc(s.upload.Columns, func(c input.Column) bool { return c.Type != config.TypeString })
}

// open starts a new database that has the view `upload`, and can reach no file
// but the upload's and the output.
func (s *session) open(ctx context.Context) (err error) {
	s.closeDB()
	s.db, err = capi.Open(map[string]string{
		"autoinstall_known_extensions": "false",
		"autoload_known_extensions":    "false",
		"allow_community_extensions":   "false",
		"allow_persistent_secrets":     "false",
		"enable_external_file_cache":   "false",
		// Jobs run side by side, so more threads would only cost memory. One
		// also gives a retry its rows in the same order.
		"threads":        "1",
		"async_threads":  "0",
		"memory_limit":   fmt.Sprint(s.memory, "MiB"),
		"temp_directory": filepath.Join(s.folder, "spill"),
		// Row groups can be bounded in bytes only without this promise.
		"preserve_insertion_order": fmt.Sprint(s.output == ""),
	}, s.req.Captures)
	if err != nil {
		return err
	}
	var allowed []string
	if s.output != "" {
		allowed = append(allowed, s.output)
	}
	if s.upload != nil {
		allowed = append(allowed, s.upload.Parquet...)
	}
	// Given at opening, max_temp_directory_size is reported but not enforced.
	err = s.db.Exec(ctx, fmt.Sprintf(`
		SET TimeZone = 'UTC';
		SET Calendar = 'gregorian';
		SET streaming_buffer_size = '256KiB';
		SET max_temp_directory_size = '%dB';
		SET allowed_paths = %s;
		SET enable_external_access = false;
		SET lock_configuration = true`, max(s.req.Scratch.Left(), 0), list(allowed)))
	switch {
	case err != nil || s.upload == nil:
		return err
	case s.upload.Rows != nil:
		return s.viewText(ctx)
	}
	return s.viewParquet(ctx)
}

var unknownColumn = regexp.MustCompile(`(?:Referenced column|does not have a column named) "([^"]+)"`)

// checkSelect fails unless sql is one valid SELECT. An upload with neither rows
// nor a header has whichever columns the SQL asks for.
func (s *session) checkSelect(ctx context.Context, sql string) error {
	s.querying = true
	for {
		err := s.db.CheckSelect(ctx, sql)
		if err == nil || s.upload == nil || !s.upload.Shapeless {
			return err
		}
		match := unknownColumn.FindStringSubmatch(err.Error())
		if match == nil || slices.ContainsFunc(s.upload.Columns, func(c input.Column) bool { return c.Name == match[1] }) {
			return err
		}
		s.upload.Columns = append(s.upload.Columns, input.Column{Name: match[1], Type: config.TypeString})
		if err := s.open(ctx); err != nil {
			return err
		}
	}
}

// withEnoughMemory calls run again, on a new and larger database, for as long
// as it runs out of memory before it has passed anything on.
func (s *session) withEnoughMemory(ctx context.Context, run func() (started bool, err error)) error {
	for {
		started, err := run()
		if started || !isOutOfMemory(err) || s.memory >= mostMemory {
			return err
		}
		s.memory *= memoryStep
		if err := s.open(ctx); err != nil {
			return err
		}
	}
}

func isOutOfMemory(err error) bool {
	message, _ := errors.AsType[capi.Error](err)
	return strings.HasPrefix(string(message), "Out of Memory") && !isOutOfScratch(message)
}

func isOutOfScratch(message capi.Error) bool {
	return strings.Contains(string(message), "max_temp_directory_size")
}

// explain classes an error of DuckDB's, and puts it in the user's terms.
func (s *session) explain(err error) error {
	message, ok := errors.AsType[capi.Error](err)
	switch {
	case !ok:
		return err
	case isOutOfScratch(message):
		return fault.Permanentf("the query needs more scratch disk than the job has left: split the upload, or raise the worker's --scratch-limit")
	case isOutOfMemory(err):
		return fault.Permanentf("the query needs more memory than a job may use, for a step that cannot spill to disk, such as a list of a large group or a sort of very wide rows: split the upload, or use the bigquery engine")
	}
	text := requote(string(message), s.req.Pipeline.SQL)
	if s.upload != nil {
		for i, path := range s.upload.Parquet {
			text = strings.ReplaceAll(text, path, s.upload.Parts[i].Name)
		}
	}
	text = strings.ReplaceAll(text, filepath.Dir(s.folder), "scratch")
	subject := "run the pipeline's SQL"
	if !s.querying {
		subject = "read the upload"
	}
	err = fmt.Errorf("%s: %.2000s", subject, text)
	for _, trouble := range []string{"No space left on device", "Disk quota exceeded", "Too many open files", "Input/output error"} {
		if strings.HasPrefix(text, "IO Error") && strings.Contains(text, trouble) {
			return err
		}
	}
	return fault.Permanent(err)
}
