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

	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/engine"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb/capi"
	"github.com/jaguchi/jaguchi/internal/engine/duckdb/input"
	"github.com/jaguchi/jaguchi/internal/fault"
)

// DuckDB's memory for one job. Past memoryLimit it spills to scratch. A query
// that cannot, such as string_agg over large groups, runs again with the larger.
const (
	memoryLimit      = "128MiB"
	largeMemoryLimit = "1GiB"
)

// session is one upload in scratch and, if needed, a database that sees only it.
type session struct {
	req    engine.Request
	folder string
	upload *input.Upload // nil under `files: none`
	db     *capi.DB
	// querying is set once errors may come from the pipeline's SQL.
	querying bool
}

func newSession(ctx context.Context, req engine.Request) (*session, error) {
	folder, err := os.MkdirTemp(req.Scratch.Path(""), "upload-")
	if err != nil {
		return nil, fmt.Errorf("make scratch folder: %w", err)
	}
	s := &session{req: req, folder: folder}
	if len(req.Files) == 0 {
		return s, nil
	}
	if s.upload, err = input.Load(ctx, req, filepath.Base(folder), namesIn(req.Pipeline.SQL)); err != nil {
		_ = s.Close()
		return nil, err
	}
	if u := s.upload; u.Shapeless && (len(u.Columns) == 0 || len(u.Columns) == 1 && req.Pipeline.SQL == "") {
		// Neither a table nor a plan can do without columns. No cell comes of this one.
		u.Columns = append(u.Columns, input.Column{Name: "no_rows", Type: config.TypeString})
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
// but the upload's and those in writable.
func (s *session) open(ctx context.Context, memory string, writable ...string) (err error) {
	s.closeDB()
	s.db, err = capi.Open(map[string]string{
		"autoinstall_known_extensions": "false",
		"autoload_known_extensions":    "false",
		"allow_community_extensions":   "false",
		"allow_persistent_secrets":     "false",
		// Jobs run side by side, so more threads would only cost memory. One
		// also gives a retry its rows in the same order.
		"threads":                    "1",
		"memory_limit":               memory,
		"temp_directory":             filepath.Join(s.folder, "spill"),
		"max_temp_directory_size":    fmt.Sprint(max(s.req.Scratch.Left(), 0), "B"),
		"enable_external_file_cache": "false",
	}, s.req.Captures)
	if err != nil {
		return err
	}
	if s.upload != nil {
		writable = append(writable, s.upload.Parquet...)
	}
	err = s.db.Exec(ctx, `SET TimeZone = 'UTC'; SET Calendar = 'gregorian';
		SET allowed_paths = `+list(writable)+`;
		SET enable_external_access = false;
		SET lock_configuration = true`)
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
		if err := s.open(ctx, memoryLimit); err != nil {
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
		return fault.Permanentf("the query needs more memory than a job may use, for a step that cannot spill to disk, such as list or string_agg: split the upload, or use the bigquery engine")
	}
	text := string(message)
	// DuckDB quotes the statement, which is of use only if the user wrote it.
	if before, quoted, ok := strings.Cut(text, "\n\nLINE "); ok {
		_, line, _ := strings.Cut(quoted, ": ")
		line, _, _ = strings.Cut(line, "\n")
		if !strings.Contains(s.req.Pipeline.SQL, strings.Trim(line, ".")) {
			text = before
		}
	}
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
